/*
 * common/mining/itemsets/prefix_class.h: the search logic shared by single-site and multi-site
 * mining.
 *
 * A prefix class is a prefix and the frequent items that may extend it, which are its columns.
 * Extending it by one member yields a child class, whose columns are those that remain frequent:
 * this is Eclat's search (Zaki, 2000). Closed and maximal itemsets follow LCM (Uno, Kiyomi and
 * Arimura, 2004): columns that may no longer be added are retained as witnesses, and a witness that
 * occurs in every basket of a prefix proves that its closure is generated in another branch. No
 * earlier result is needed, so classes can be processed in any order, by any thread.
 */
#pragma once

#include "common/query/miner.h"
#include "common/query/tree_writer.h"

/*
 * The maximum column count for which every site stores a prefix class as a bit matrix and sends all
 * counts of the class.
 */
enum { MAX_DENSE_COLUMNS = 64 };

/* Lists of selected columns are read in full vectors, so they need this many padding elements. */
enum { SELECTED_PADDING = 8 };

typedef struct {
    PathNode branch;
    uint32_t count;
    /*
     * Columns below `first_member` are leaves, which end an itemset; columns from `first_witness`
     * on are witnesses; the members lie in between. A member's child selects from the columns
     * before that member or, in a search for closed or maximal itemsets, from all columns.
     */
    uint32_t first_member, first_witness, n_columns;
    /*
     * The index of the first member that has enough preceding columns to form an itemset of the
     * minimum size.
     */
    uint32_t start_member;
    uint32_t *items, *counts;
    uint32_t *parent_columns; /* The index of each column in the parent. */
} PrefixClass;

/* The columns that are frequent together with one member, in ascending order, with their counts. */
typedef struct {
    uint32_t *columns, *counts;
    uint32_t length;
} Selection;

typedef enum {
    COUNTING_DONE,    /* All itemsets of the class have been reported. */
    COUNTING_LATTICE, /* The class has few members, so all their subsets are counted in one pass. */
    COUNTING_PAIRS,   /* Count the columns that occur together with each member. */
} CountingAction;

typedef struct Plan {
    PatternClass kind;
    Algorithm algorithm;
    unsigned n_threads;
    bool has_witnesses; /* Whether the search is for closed or maximal itemsets. */
    /*
     * Whether prefix classes of more than MAX_DENSE_COLUMNS columns also send all their counts, as
     * masking requires.
     */
    bool is_dense;
    Dictionary *items;
    AncestorTable *ancestors;
    uint32_t *required_items; /* The items that every itemset must contain. */
    uint32_t n_required_items;
    /*
     * Optional. Flags the items of which every itemset must contain at least one. Those items are
     * the last members of the root, so that only their subtrees have to be searched.
     */
    const uint8_t *selected_item_flags;
    struct SiteCountTable *site_count_table; /* See SearchSpec.site_count_table. */
    PrefixClass root;
    TreeOutput output;
    Arena arena;
} Plan;

/* Returns the current threshold, which never decreases. */
static inline uint32_t plan_get_min_count(const Plan *plan)
{
    return atomic_load_explicit(&plan->output.sink->min_count, memory_order_relaxed);
}

static inline bool prefix_class_is_sparse(const Plan *plan, const PrefixClass *prefix_class)
{
    return prefix_class->n_columns > MAX_DENSE_COLUMNS && !plan->is_dense;
}

/* Returns whether `algorithm` can perform COUNTING_LATTICE. */
static inline bool algorithm_supports_lattices(Algorithm algorithm, bool has_witnesses)
{
    return algorithm == ALGORITHM_AUTO || (algorithm == ALGORITHM_FP_GROWTH && !has_witnesses);
}

/* Returns the number of columns from which the child of `member` selects. */
static inline uint32_t prefix_class_get_width(bool has_witnesses, uint32_t n_columns,
                                              uint32_t member)
{
    return has_witnesses ? n_columns : member;
}

/*
 * Returns the total number of counts in the rows of the members from `first_member` to `end_member`
 * (exclusive).
 */
static inline size_t prefix_class_get_rows_size(bool has_witnesses, uint32_t n_columns,
                                                uint32_t first_member, uint32_t end_member)
{
    size_t n_members = end_member - first_member;
    return has_witnesses ? n_members * n_columns : n_members * (first_member + end_member - 1) / 2;
}

/*
 * Builds the child of `member` in `arena`, reports the itemsets that need no further counting, and
 * returns the counting action that the child still needs. If the child is the root, which contains
 * the required items, `parent` has no path node.
 */
CountingAction prefix_class_derive(const Plan *plan, const PrefixClass *parent, uint32_t member,
                                   const Selection *selection, PrefixClass *child, Arena *arena,
                                   TreeWriter *writer);

/*
 * Returns the number of counts in a lattice: one per subset of the members, repeated for each
 * witness.
 */
static inline size_t prefix_class_get_lattice_size(const PrefixClass *prefix_class)
{
    return ((size_t)prefix_class->n_columns - prefix_class->first_witness + 1)
           << prefix_class->first_witness;
}

/* Reports the lattice subsets in `frequent_mask` that belong to the plan's pattern class. */
void prefix_class_report_lattice(const Plan *plan, const PrefixClass *prefix_class,
                                 uint64_t frequent_mask, const uint32_t *counts,
                                 TreeWriter *writer);

/*
 * Returns the first member that can yield a maximal itemset. prefix_counts[j] is the joint count of
 * members 0 to j. If members 0 to j are frequent together, every itemset under a member before j is
 * a subset of that frequent itemset.
 */
uint32_t prefix_class_prune_by_lookahead(const PrefixClass *prefix_class,
                                         const uint32_t *prefix_counts, uint32_t min_count);

/*
 * Returns whether the search below `prefix_class` is likely to be deep enough to amortize the cost
 * of merging identical baskets.
 */
bool prefix_class_needs_deep_search(const PrefixClass *prefix_class, uint32_t min_count);
