/* common/mining/compare/comparison_payload.h: the PayloadType of ComparisonStorage. */
#pragma once

#include "common/query/pattern_type.h"

extern const PayloadType comparison_payload;
