/*
 * common/query/measure.h: the interest measures of a rule, defined once for filtering, sorting and
 * output.
 */
#pragma once

#include "common/base/fraction.h"

typedef enum {
    MEASURE_COUNT,
    MEASURE_SUPPORT,
    MEASURE_CONFIDENCE,
    MEASURE_LIFT,
    MEASURE_LEVERAGE,
    MEASURE_CONVICTION,
    MEASURE_JACCARD,
    MEASURE_KULCZYNSKI,
    MEASURE_IMBALANCE,
    MEASURE_CERTAINTY,
    MEASURE_ZHANG,
    MEASURE_COSINE,
    MEASURE_ODDS_RATIO,
    MEASURE_CHI_SQUARE,
    MEASURE_P_VALUE,
    MEASURE_ADJUSTED_P,
    MEASURE_ANTECEDENT_SUPPORT,
    MEASURE_CONSEQUENT_SUPPORT,
    N_MEASURES
} Measure;

/*
 * The basket counts of a rule: baskets that contain both sides, the antecedent, or the consequent,
 * and the total number of baskets.
 */
typedef struct {
    uint32_t joint_count, antecedent, consequent, baskets;
    double log_correction; /* The natural logarithm of adjusted_p / p_value; see correction.h. */
} RuleCounts;

/*
 * These functions return the name of `measure` used in options and output, such as "odds_ratio",
 * and its one-line definition.
 */
const char *measure_get_name(Measure measure);
const char *measure_get_definition(Measure measure);

/*
 * Parses `name`, ignoring case and accepting "-" for "_". Fails with ERROR_BAD_REQUEST, listing the
 * valid names.
 */
bool measure_from_name(const char *name, Measure *measure, GError **error);

/* Returns whether `measure` is a p-value, for which smaller values rank first. */
bool measure_is_p_value(Measure measure);

/*
 * Returns the value of `measure` for `counts`: INFINITY if the value is infinite, and NAN if it is
 * undefined.
 */
double measure_compute(Measure measure, const RuleCounts *counts);

enum { MEASURE_UNORDERED = 2 };

/*
 * Returns -1, 0 or 1 if the value of `measure` is below, equal to or above `bound`, or
 * MEASURE_UNORDERED if the value is undefined. The comparison is exact for all measures except the
 * p-values.
 */
int measure_compare_bound(Measure measure, const RuleCounts *counts, Fraction bound);

/*
 * Compares `measure` with `bound` like measure_compare_bound(), but in floating point, for a
 * `bound` that a Fraction cannot represent.
 */
int measure_compare_float(Measure measure, const RuleCounts *counts, long double bound);

/*
 * Returns a sort key for `measure` whose ascending order is rank order: larger values first or, for
 * p-values, smaller values first. Undefined values rank last.
 */
uint64_t measure_get_rank_key(Measure measure, const RuleCounts *counts);
