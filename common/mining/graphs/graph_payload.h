/* common/mining/graphs/graph_payload.h: a result's graph patterns, as a tree or as a list. */
#pragma once

#include "common/query/query_result.h"

extern const PayloadType graph_payload;
