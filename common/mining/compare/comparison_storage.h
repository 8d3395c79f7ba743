/* common/mining/compare/comparison_storage.h: the patterns of a comparison result. */
#pragma once

#include "common/base/proportion.h"
#include "common/query/itemset_list.h"
#include "common/query/query_result.h"

/* One itemset or rule with its support or confidence on each ComparisonSide. */
typedef struct {
    /* Indexes into ComparisonStorage.itemsets. `consequent_index` is unused for an itemset. */
    uint32_t antecedent_index, consequent_index;
    Proportion samples[N_COMPARISON_SIDES];
    double log_p; /* The natural logarithm of the unadjusted p-value. */
} ComparedPattern;

typedef struct {
    ItemsetList *itemsets; /* The item lists of `patterns`. Their counts are unused. */
    ComparedPattern *patterns;
    size_t length, capacity;
    Correction correction;
} ComparisonStorage;

static inline ComparisonStorage *comparison_storage_get(const QueryResult *result)
{
    return result->payload;
}

/* Returns whether the comparison `query` compares rules instead of itemsets. */
static inline bool comparison_is_rule_query(const Query *query)
{
    return query->sequence.generates_rules || fraction_is_set(query->min_confidence) ||
           fraction_is_set(query->min_lift);
}

/* Sets `pattern->log_p` from `pattern->samples`. */
static inline void compared_pattern_update_p_value(ComparedPattern *pattern)
{
    pattern->log_p = proportion_compute_two_sided_log_p(pattern->samples[COMPARISON_GROUP],
                                                        pattern->samples[COMPARISON_BASELINE]);
}

/* Appends `pattern` to `result`. On failure, records the error in `result->budget`. */
bool comparison_storage_add_pattern(QueryResult *result, const ComparedPattern *pattern);

/* Returns the items of `pattern`, which belongs to `result`. An itemset has an empty consequent. */
Rule comparison_storage_get_items(const QueryResult *result, const ComparedPattern *pattern);

/* Returns the natural logarithm of the adjusted p-value of `pattern`, without the cap at 1. */
double comparison_storage_get_adjusted_log_p(const QueryResult *result,
                                             const ComparedPattern *pattern);

/* Stores in `values` each ComparisonField of pattern `index` of `result`. */
void comparison_storage_compute_fields(const QueryResult *result, size_t index,
                                       double values[N_COMPARISON_FIELDS]);

/* Returns the name of `field` in the output formats for the comparison `query`. */
const char *comparison_get_field_name(const Query *query, ComparisonField field);
