/*
 * common/query/query_result.h: the result of a query, as used by the output writers and the proxy.
 */
#pragma once

#include "common/base/dictionary.h"
#include "common/graph/categories.h"
#include "common/query/item_labels.h"
#include "common/query/query.h"

typedef struct {
    char *name;
    uint32_t baskets;
    char *version;
    /*
     * The Unix time in microseconds at which the site last verified that its data source was
     * unchanged.
     */
    int64_t snapshot_time_us;
    /* The reason why the site is unavailable, or nullptr if the site is available. */
    char *missing_reason;
    /* Whether the dataset is private, in which case `baskets` is unknown and set to zero. */
    bool is_masked;
} ResultSite;

typedef struct QueryResult {
    Query *query;
    Budget *budget;
    uint32_t baskets;
    uint32_t min_count;
    /* The minimum cell size: the smallest count that may be disclosed. See floor.h. */
    uint32_t floor;
    bool is_complete, is_cached;
    bool is_case_folded; /* Whether every site case-folds its items. */
    uint64_t access_count, n_rounds, wire_bytes;
    ResultSite *sites;
    uint32_t n_sites;
    /*
     * Messages for the user, such as an automatically chosen threshold, the reason for an empty
     * result, or skipped rows.
     */
    GPtrArray *notes;
    Dictionary *items;
    ItemLabels *labels; /* The items' display labels, or nullptr if no site has a label column. */

    /* The pattern storage, whose type only the query's PayloadType knows; never nullptr. */
    void *payload;
    uint32_t *site_counts;
    /* The value of each pattern of a ranked result, if the query shows values; else nullptr. */
    Decimal *values;
    double *scores; /* One score per itemset in a plug-in's result; otherwise nullptr. */
    /*
     * Both fields are nullptr unless the counts are differentially private estimates. Such a result
     * is ranked, and has one element of `standard_errors` per pattern; see result_privacy.h.
     */
    struct ResultPrivacy *privacy;
    struct StandardErrors *standard_errors;
    bool is_ranked;
    /*
     * The buffer that result_unpack_buffer() is reading, and otherwise nullptr. PayloadType.unpack
     * may take ownership of the buffer's contents to avoid copying them.
     */
    Buffer *unpack_source;
} QueryResult;

[[nodiscard]] QueryResult *query_result_new(const Query *query, Budget *budget);
void query_result_free(QueryResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QueryResult, query_result_free)

void query_result_add_note(QueryResult *result, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Frees the patterns and their item dictionary. */
void query_result_clear_patterns(QueryResult *result);

/* Returns the display label of `item`, an id in QueryResult.items, or nullptr. */
const char *query_result_get_label(const QueryResult *result, uint32_t item);

/* Returns whether each pattern of `result` has a consequent. */
static inline bool query_result_has_consequent(const QueryResult *result)
{
    const PayloadType *payload_type = result->query->type->payload_type;
    return payload_type->is_rule_query != nullptr ? payload_type->is_rule_query(result->query)
                                                  : payload_type->has_consequent;
}

/* Returns the number of patterns. */
uint64_t query_result_get_size(const QueryResult *result);

/*
 * Sorts the patterns of `result` into their documented order, unless they are already ranked. The
 * per-pattern accessors require a ranked result, on which they are thread-safe.
 */
bool query_result_rank(QueryResult *result, GError **error);

/*
 * Reduces the ranked `result` to the `count` patterns from index `start`. The range must be within
 * bounds.
 */
void query_result_slice(QueryResult *result, size_t start, size_t count);

/* For PayloadType.slice: moves `count` elements from index `start` to the front of `array`. */
void query_result_slice_array(void *array, size_t start, size_t count, size_t element_size);

/* Returns the tree that stores the unranked itemsets of `result`, or nullptr. */
const struct Tree *query_result_get_itemset_tree(const QueryResult *result);

/*
 * Returns the count of pattern `index` at each site in `result->sites`, or nullptr if the query
 * does not set --per-site.
 */
const uint32_t *query_result_get_site_counts(const QueryResult *result, size_t index);

/*
 * Returns the multiple-testing correction of the rules or categories in `result`, or nullptr if
 * `result` has neither.
 */
Correction *query_result_get_correction(const QueryResult *result);

/* Returns RuleList.legacy_test_count, or 0 if the patterns have no such count. */
uint64_t query_result_get_legacy_test_count(const QueryResult *result);

/* Returns whether the adjusted p-values use the weaker correction that version 0.1.0 stored. */
bool query_result_has_legacy_correction(const QueryResult *result);

/* Returns the categories, or nullptr unless the patterns are counted by category. */
Categories *query_result_get_categories(const QueryResult *result);
