#include "proxy/cache/margin_search.h"

#include <math.h>

#include "common/query/itemset_storage.h"

enum {
    /* The margin is abandoned once the search has found this many itemsets. */
    MAX_MARGIN_ITEMSETS = 1 << 20,
    /* The tree of the basis may use the job's memory limit divided by this value. */
    MEMORY_LIMIT_DIVISOR = 8,
    /*
     * A first query has no margin if its minimum count exceeds the number of baskets divided by
     * this value. Such thresholds are used for dense data, which is faster to mine than to update.
     */
    DENSE_DATA_DIVISOR = 20,
    /* A first query has no margin below this number of baskets, which are quick to mine again. */
    MIN_FIRST_MARGIN_BASKETS = 2000,
    /* The maximum margin is the minimum count divided by these values. */
    FIRST_MARGIN_DIVISOR = 10,
    REPEATED_MARGIN_DIVISOR = 3,
    /*
     * At a low minimum count, the first margin may instead be the minimum count divided by
     * LOW_COUNT_MARGIN_DIVISOR, up to MAX_LOW_COUNT_MARGIN, which usually covers 0.1% more baskets.
     */
    LOW_COUNT_MARGIN_DIVISOR = 5,
    MAX_LOW_COUNT_MARGIN = 3,
    /* Any two added baskets with a common uncached itemset would exhaust a smaller margin. */
    MIN_FIRST_MARGIN = 2,
};

/* The fractions of added baskets for which the margin is sized. */
constexpr double FIRST_CHANGE_FRACTION = 0.002;
constexpr double REPEATED_CHANGE_FRACTION = 0.02;

uint32_t margin_search_compute_margin(uint32_t min_count, uint32_t n_baskets, bool has_data_changed)
{
    double change_fraction = has_data_changed ? REPEATED_CHANGE_FRACTION : FIRST_CHANGE_FRACTION;
    /* The maximum of many Poisson counts with the mean `expected_count` rarely exceeds `margin`. */
    double expected_count = min_count * change_fraction;
    uint32_t margin = (uint32_t)fmin(ceil(expected_count + 4.5 * sqrt(expected_count)) + 3,
                                     n_baskets * change_fraction);
    if (has_data_changed)
        return MIN(margin, min_count / REPEATED_MARGIN_DIVISOR);
    uint32_t low_count_margin = MIN(min_count / LOW_COUNT_MARGIN_DIVISOR, MAX_LOW_COUNT_MARGIN);
    uint32_t max_margin = MAX(min_count / FIRST_MARGIN_DIVISOR, low_count_margin);
    margin = MIN(margin, max_margin);
    return margin >= MIN_FIRST_MARGIN && min_count <= n_baskets / DENSE_DATA_DIVISOR &&
                   n_baskets >= MIN_FIRST_MARGIN_BASKETS
               ? margin
               : 0;
}

/* A sink that forwards its blocks to `tree`, and raises its minimum count as `tree` grows. */
typedef struct {
    TreeSink sink;
    Tree *tree;
    uint32_t required_min_count;
    uint64_t result_limit;
    _Atomic size_t n_bytes;
} MarginSink;

/* The minimum count that prunes the remainder of a search. */
constexpr uint32_t ABORT_MIN_COUNT = INT32_MAX;

static bool margin_sink_begin(TreeSink *sink, const Dictionary *items, SizeRange sizes,
                              unsigned n_workers)
{
    TreeSink *tree_sink = &((MarginSink *)sink)->tree->sink;
    return tree_sink->begin(tree_sink, items, sizes, n_workers);
}

static void raise_min_count(TreeSink *sink, uint32_t min_count)
{
    uint32_t old_min_count = sink->min_count;
    while (old_min_count < min_count &&
           !atomic_compare_exchange_weak(&sink->min_count, &old_min_count, min_count))
        continue;
}

static bool margin_sink_write_block(TreeSink *sink, unsigned worker, const uint8_t *block,
                                    size_t size)
{
    MarginSink *margin_sink = (MarginSink *)sink;
    Tree *tree = margin_sink->tree;
    uint64_t n_itemsets = tree->budget->pattern_count;
    size_t n_bytes = margin_sink->n_bytes += size;
    if (n_itemsets > margin_sink->result_limit ||
        n_bytes > tree->budget->memory_limit_bytes / MEMORY_LIMIT_DIVISOR)
        raise_min_count(sink, ABORT_MIN_COUNT);
    else if (n_itemsets > MAX_MARGIN_ITEMSETS)
        raise_min_count(sink, margin_sink->required_min_count);
    return sink->min_count == ABORT_MIN_COUNT ||
           tree->sink.write_block(&tree->sink, worker, block, size);
}

static bool margin_sink_end(TreeSink *sink)
{
    TreeSink *tree_sink = &((MarginSink *)sink)->tree->sink;
    return tree_sink->end(tree_sink);
}

QueryResult *margin_search_run(Federation *federation, const SearchSpec *search, uint32_t margin)
{
    Miner *miner = federation_get_miner(federation);
    g_autoptr(Query) query = query_new(QUERY_KIND_ITEMSETS);
    g_autoptr(QueryResult) basis = federation_create_result(federation, query);
    Tree *tree = itemset_storage_get(basis)->tree = tree_new(miner->budget);
    MarginSink margin_sink = {{margin_sink_begin, margin_sink_write_block, .end = margin_sink_end},
                              .tree = tree,
                              .required_min_count = search->min_count,
                              .result_limit = miner->budget->result_limit};
    SearchSpec lowered_search = {KIND_ALL, search->min_count - margin,
                                 .sizes = {1, search->sizes.max}};
    /* The itemsets in the margin must not make the job exceed its result limit. */
    miner->budget->result_limit = UINT64_MAX;
    basis->items = miner->search(miner, &lowered_search, &margin_sink.sink, &tree->n_itemsets);
    miner->budget->result_limit = margin_sink.result_limit;
    basis->min_count = margin_sink.sink.min_count;
    return basis->items != nullptr && basis->min_count != ABORT_MIN_COUNT ? g_steal_pointer(&basis)
                                                                          : nullptr;
}
