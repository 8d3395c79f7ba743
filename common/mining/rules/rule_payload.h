/*
 * common/mining/rules/rule_payload.h: a result's rules, whose antecedents and consequents are
 * stored in the result's itemset list.
 */
#pragma once

#include "common/query/query_result.h"

extern const PayloadType rule_payload;
