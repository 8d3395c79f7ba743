/*
 * common/mining/values/value_node.h: the pruning and output rules of the high-utility itemset
 * search, which the depth-first search and the rounds with sites share.
 */
#pragma once

#include "common/mining/values/value_projection.h"
#include "common/mining/values/value_sink.h"
#include "common/query/tree_sink.h"

/* With more candidates than this, a cheap scan of the bounds precedes a projection. */
constexpr uint32_t VALUE_MAX_UNSCANNED_COLUMNS = VALUE_MATRIX_MAX_COLUMNS;

typedef struct {
    ValueSink *sink;
    Budget *budget;
    uint32_t min_count;
    SizeRange sizes;
    /* The required items, which are the first columns of the root. */
    const uint32_t *required_items;
    uint32_t required_count;
    /* Optional. An itemset must contain an item whose element of this array is nonzero. */
    const uint8_t *selector_flags;
    unsigned thread_count;
    /* The number of itemsets, apart from those that the workers have not added yet. */
    _Atomic uint64_t itemset_count;
} ValueSearch;

/* The state of one thread of a search. */
typedef struct {
    alignas(64) Arena arena;
    ValueSearch *search;
    unsigned index;
    uint32_t pending_itemset_count;
} ValueWorker;

/* One prefix, with the totals of its extensions over all sites. */
typedef struct {
    Itemset prefix;
    const uint32_t *items; /* The item of each column. */
    const ColumnTotals *totals;
    uint32_t column_count;
    /* The columns that may occur in a result; set by value_node_select_columns(). */
    ColumnList viable_columns;
} ValueNode;

static inline int64_t value_search_get_minimum(const ValueSearch *search)
{
    return atomic_load_explicit(&search->sink->min_value, memory_order_relaxed);
}

static inline bool value_search_is_viable(const ValueSearch *search, const ColumnTotals *totals)
{
    return totals->count >= search->min_count &&
           totals->local_bound >= value_search_get_minimum(search);
}

/*
 * Passes the `extensions` that satisfy ValueSearch.selector_flags to the sink, and applies the
 * result limit. May overwrite `extensions`.
 */
void value_worker_add_itemsets(ValueWorker *worker, Itemset prefix, ValuedExtension *extensions,
                               uint32_t extension_count);

/* Adds the pending itemsets of `worker` to the search's count, and frees its arena. */
void value_worker_clear(ValueWorker *worker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ValueWorker, value_worker_clear)

/*
 * Sets `node->viable_columns`. Returns true if so many columns were removed that the bounds should
 * be recomputed without them before the node is used.
 */
bool value_node_select_columns(ValueNode *node, ValueWorker *worker);

/* Passes the results among the one-item extensions of the prefix of `node` to the sink. */
void value_node_write_itemsets(const ValueNode *node, ValueWorker *worker);

/* Returns whether the subtree of element `index` of `node->viable_columns` may contain results. */
bool value_node_is_expandable(const ValueNode *node, uint32_t index, const ValueSearch *search);

/* Returns the viable columns of `node` after element `index`. */
static inline ColumnList value_node_get_later_columns(const ValueNode *node, uint32_t index)
{
    return (ColumnList){node->viable_columns.columns + index + 1,
                        node->viable_columns.length - index - 1};
}

/* Removes from `*list` the columns of `node` that are not viable. */
void value_node_filter_columns(const ValueNode *node, ColumnList *list, const ValueSearch *search);

/*
 * Initializes `child`, except for its totals, in the manner of value_projection_create_child().
 * The array `child->items` directly follows the items of `child->prefix`.
 * Returns false if the budget of `arena` is exhausted.
 */
bool value_node_init_child(ValueNode *child, const ValueNode *parent, uint32_t column,
                           ColumnList retained_columns, Arena *arena);
