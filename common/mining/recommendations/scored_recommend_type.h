/*
 * common/mining/recommendations/scored_recommend_type.h: the variant of `recommend` for --ranking
 * combined and --ranking popularity.
 */
#pragma once

#include "common/query/pattern_type.h"

extern const PatternType pattern_type_scored_recommend;
