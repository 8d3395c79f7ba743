/* common/query/comparison.h: the options and output values of a comparison of two sides. */
#pragma once

#include "common/query/query_value.h"

/* The two disjoint sets of baskets that a comparison counts. */
typedef enum {
    COMPARISON_GROUP,    /* The sites of --group, or the period from --split-at on. */
    COMPARISON_BASELINE, /* The sites of --against, or the period before --split-at. */
    N_COMPARISON_SIDES
} ComparisonSide;

/* The options that define the sides. A query sets either `group_sites` or `split_time`. */
typedef struct {
    GStrv group_sites;
    GStrv baseline_sites; /* If this list is empty, all other sites form the baseline. */
    TimeBound split_time;
} ComparisonOptions;

/*
 * The numeric fields of a compared pattern. A ratio is the support of an itemset or the confidence
 * of a rule, and its denominator is the basket count or the antecedent count.
 */
typedef enum {
    COMPARISON_FIELD_COUNT,
    COMPARISON_FIELD_DENOMINATOR,
    COMPARISON_FIELD_RATIO,
    COMPARISON_FIELD_BASELINE_COUNT,
    COMPARISON_FIELD_BASELINE_DENOMINATOR,
    COMPARISON_FIELD_BASELINE_RATIO,
    COMPARISON_FIELD_CHANGE,
    COMPARISON_FIELD_CHANGE_LOW,
    COMPARISON_FIELD_CHANGE_HIGH,
    COMPARISON_FIELD_P_VALUE,
    COMPARISON_FIELD_ADJUSTED_P,
    N_COMPARISON_FIELDS
} ComparisonField;
