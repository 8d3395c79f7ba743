#include "common/mining/itemsets/prefix_class.h"

enum { MIN_DEEP_SEARCH_MEMBERS = 12, MAX_LATTICE_COUNTS = 512 };

typedef int32_t Int32x4 __attribute__((vector_size(4 * sizeof(int32_t)), aligned(4), may_alias));

/*
 * Splits `selection` into columns and perfect extensions without branch instructions. Handles the
 * common case of a search without generators, leaves or a hierarchy.
 */
static inline uint32_t split_basic_selection(const PrefixClass *parent, const Selection *selection,
                                             PrefixClass *child, uint32_t *perfect_extensions)
{
    uint32_t *restrict parent_columns = child->parent_columns;
    uint32_t *restrict items = child->items;
    uint32_t *restrict counts = child->counts;
    uint32_t prefix_count = child->count;
    uint32_t n_perfect_extensions = 0;
    uint32_t n_retained_columns = 0;
    for (uint32_t i = 0, length = selection->length; i < length; i++) {
        uint32_t column = selection->columns[i];
        uint32_t count = selection->counts[i];
        perfect_extensions[n_perfect_extensions] = items[n_retained_columns] =
            parent->items[column];
        parent_columns[n_retained_columns] = column;
        counts[n_retained_columns] = count;
        n_perfect_extensions += count == prefix_count;
        n_retained_columns += count != prefix_count;
    }
    child->first_witness = child->n_columns = n_retained_columns;
    return n_perfect_extensions;
}

static bool is_selected_item(const Plan *plan, uint32_t item)
{
    return plan->selected_item_flags != nullptr && plan->selected_item_flags[item] != 0;
}

static bool has_related_fixed_item(const AncestorTable *ancestors, const PathNode *branch,
                                   uint32_t item)
{
    for (uint32_t i = 0; ancestors != nullptr && i < branch->n_fixed; i++) {
        if (ancestor_table_has_group(ancestors, branch->items[i], item) ||
            ancestor_table_has_group(ancestors, item, branch->items[i]))
            return true;
    }
    return false;
}

/*
 * Splits `selection` into columns and perfect extensions in a search with generators, leaves or a
 * hierarchy.
 */
static uint32_t split_constrained_selection(const Plan *plan, const PrefixClass *parent,
                                            const Selection *selection, PrefixClass *child,
                                            uint32_t *perfect_extensions)
{
    uint32_t n_perfect_extensions = 0;
    for (uint32_t i = 0; i < selection->length; i++) {
        uint32_t column = selection->columns[i];
        uint32_t count = selection->counts[i];
        uint32_t item = parent->items[column];
        bool is_leaf = column < parent->first_member;
        /* If one of two items implies the other, no generator contains both. */
        if (plan->kind == KIND_GENERATORS &&
            (count == child->count || count == parent->counts[column]))
            continue;
        if (has_related_fixed_item(plan->ancestors, &child->branch, item))
            continue;
        /*
         * Optional items (perfect extensions) are output in all combinations, which is invalid for
         * leaf columns and for items related in a hierarchy.
         */
        if (count == child->count && !is_leaf && plan->ancestors == nullptr &&
            !(child == &plan->root && is_selected_item(plan, item))) {
            perfect_extensions[n_perfect_extensions++] = item;
            continue;
        }
        child->parent_columns[child->n_columns] = column;
        child->items[child->n_columns] = item;
        child->counts[child->n_columns++] = count;
        child->first_member += is_leaf;
    }
    child->first_witness = child->n_columns;
    return n_perfect_extensions;
}

/*
 * Splits `selection` into members and witnesses, and adds the closure to the fixed items. Returns
 * false if a witness occurs in every basket.
 */
static inline bool split_selection_with_witnesses(const PrefixClass *parent, uint32_t member,
                                                  const Selection *selection, PrefixClass *child,
                                                  uint32_t *fixed_items)
{
    uint32_t *restrict parent_columns = child->parent_columns;
    uint32_t *restrict items = child->items;
    uint32_t *restrict counts = child->counts;
    uint32_t prefix_count = child->count;
    uint32_t n_fixed = child->branch.n_fixed;
    uint32_t n_members = 0;
    uint32_t n_retained_columns = 0;
    for (uint32_t i = 0, length = selection->length; i < length; i++) {
        uint32_t column = selection->columns[i];
        uint32_t count = selection->counts[i];
        uint32_t is_perfect_extension = count == prefix_count;
        if (is_perfect_extension & (column > member))
            return false;
        fixed_items[n_fixed] = items[n_retained_columns] = parent->items[column];
        parent_columns[n_retained_columns] = column;
        counts[n_retained_columns] = count;
        n_fixed += is_perfect_extension & (column < member);
        n_members += !is_perfect_extension & (column < member);
        n_retained_columns += !is_perfect_extension & (column != member);
    }
    child->branch.n_fixed = n_fixed;
    child->first_witness = n_members;
    child->n_columns = n_retained_columns;
    return true;
}

/*
 * Removes the witness columns (used only for the closure test) that cannot occur in every basket of
 * any descendant prefix. Adding a member removes at most the baskets that lack that member, which
 * gives a lower bound on a descendant's count.
 */
static inline void prune_witnesses(PrefixClass *prefix_class)
{
    int64_t min_descendant_count = prefix_class->count;
    for (uint32_t i = 0; i < prefix_class->first_witness && min_descendant_count > 0; i++)
        min_descendant_count -= prefix_class->count - prefix_class->counts[i];
    uint32_t n_retained_columns = prefix_class->first_witness;
    for (uint32_t i = n_retained_columns, n_columns = prefix_class->n_columns; i < n_columns; i++) {
        uint32_t count = prefix_class->counts[n_retained_columns] = prefix_class->counts[i];
        prefix_class->items[n_retained_columns] = prefix_class->items[i];
        prefix_class->parent_columns[n_retained_columns] = prefix_class->parent_columns[i];
        n_retained_columns += count >= min_descendant_count;
    }
    prefix_class->n_columns = n_retained_columns;
}

/*
 * Sorts the members by descending count. The least frequent members then have the most candidate
 * columns, and retain the fewest columns.
 */
static void sort_members(PrefixClass *prefix_class)
{
    uint32_t first = prefix_class->first_member;
    uint32_t n_members = prefix_class->first_witness - first;
    int32_t counts[MAX_DENSE_COLUMNS + 4];
    uint32_t items[MAX_DENSE_COLUMNS];
    uint32_t columns[MAX_DENSE_COLUMNS];
    *(Int32x4 *)(counts + n_members) = (Int32x4){};
    for (uint32_t i = 0; i < n_members; i++) {
        counts[i] = (int32_t)prefix_class->counts[first + i];
        items[i] = prefix_class->items[first + i];
        columns[i] = prefix_class->parent_columns[first + i];
    }
    /* A member's rank is the number of members that precede it, which is counted without branches.
     */
    for (uint32_t start = 0; start < n_members; start += 4) {
        Int32x4 member_counts = *(const Int32x4 *)(counts + start);
        Int32x4 indexes = (Int32x4){0, 1, 2, 3} + (int32_t)start;
        Int32x4 ranks = {};
        for (int32_t i = 0; i < (int32_t)n_members; i++)
            ranks -= member_counts + (indexes > i) < counts[i];
        for (uint32_t lane = 0; lane < MIN(n_members - start, 4); lane++) {
            uint32_t position = first + (uint32_t)ranks[lane];
            prefix_class->counts[position] = (uint32_t)counts[start + lane];
            prefix_class->items[position] = items[start + lane];
            prefix_class->parent_columns[position] = columns[start + lane];
        }
    }
}

static inline bool is_lattice_eligible(const Plan *plan, const PrefixClass *prefix_class)
{
    if (prefix_class->first_witness > LATTICE_MAX_ITEMS || plan->ancestors != nullptr ||
        !algorithm_supports_lattices(plan->algorithm, plan->has_witnesses) ||
        prefix_class->branch.parent == nullptr)
        return false;
    return prefix_class->first_witness >= 2 && prefix_class->n_columns <= MAX_DENSE_COLUMNS &&
           prefix_class_get_lattice_size(prefix_class) <= MAX_LATTICE_COUNTS;
}

static inline CountingAction choose_counting_action(const Plan *plan, PrefixClass *prefix_class,
                                                    TreeWriter *writer)
{
    const PathNode *branch = &prefix_class->branch;
    SizeRange sizes = plan->output.sizes;
    if (plan->kind != KIND_MAXIMAL || prefix_class->n_columns == 0)
        tree_writer_add_node(writer, branch, prefix_class->count);
    if (prefix_class->first_witness == 0 || branch->n_path_fixed >= sizes.max ||
        branch->n_path_fixed + branch->n_path_optional + prefix_class->first_witness < sizes.min)
        return COUNTING_DONE;

    bool is_last_level = !plan->has_witnesses && branch->n_path_fixed + 1 == sizes.max;
    if (prefix_class->n_columns == 1 || prefix_class->first_member == prefix_class->first_witness ||
        is_last_level) {
        tree_writer_add_leaves(writer, branch, prefix_class->items, prefix_class->counts,
                               prefix_class->first_witness);
        return COUNTING_DONE;
    }
    if (prefix_class->first_member > 0)
        tree_writer_add_leaves(writer, branch, prefix_class->items, prefix_class->counts,
                               prefix_class->first_member);
    else if (is_lattice_eligible(plan, prefix_class))
        return COUNTING_LATTICE;
    uint32_t size_with_member = branch->n_path_fixed + branch->n_path_optional + 1;
    prefix_class->start_member =
        MAX(prefix_class->first_member, sizes.min - MIN(sizes.min, size_with_member));
    if (prefix_class->first_witness <= MAX_DENSE_COLUMNS)
        sort_members(prefix_class);
    return COUNTING_PAIRS;
}

/*
 * Like choose_counting_action(), for a `root` whose itemsets must contain a selected item. Neither
 * the root itself nor the subtrees of its other members contain such an item.
 */
[[gnu::noinline]] static CountingAction
choose_selected_root_action(const Plan *plan, PrefixClass *root, TreeWriter *writer)
{
    const PathNode *branch = &root->branch;
    SizeRange sizes = plan->output.sizes;
    uint32_t n_members = root->first_witness;
    uint32_t first_selected = n_members;
    while (first_selected > 0 && is_selected_item(plan, root->items[first_selected - 1]))
        first_selected--;
    uint32_t root_size = branch->n_path_fixed + branch->n_path_optional;
    if (first_selected == n_members || branch->n_path_fixed >= sizes.max ||
        root_size + n_members < sizes.min)
        return COUNTING_DONE;
    if (root->n_columns == 1 || (!plan->has_witnesses && branch->n_path_fixed + 1 == sizes.max)) {
        tree_writer_add_leaves(writer, branch, root->items + first_selected,
                               root->counts + first_selected, n_members - first_selected);
        return COUNTING_DONE;
    }
    root->start_member = MAX(first_selected, sizes.min - MIN(sizes.min, root_size + 1));
    return COUNTING_PAIRS;
}

CountingAction prefix_class_derive(const Plan *plan, const PrefixClass *parent, uint32_t member,
                                   const Selection *selection, PrefixClass *child, Arena *arena,
                                   TreeWriter *writer)
{
    bool is_root = child == &plan->root;
    const PathNode *parent_branch = &parent->branch;
    if (selection->length == 0 && !is_root) {
        tree_writer_add_leaves(writer, parent_branch, &parent->items[member],
                               &parent->counts[member], 1);
        return COUNTING_DONE;
    }
    uint32_t n_added_items = is_root ? plan->n_required_items : 1;
    size_t capacity = (size_t)selection->length + 1;
    uint32_t *array_storage =
        arena_alloc(arena, 4 * capacity + n_added_items + SELECTED_PADDING, sizeof *array_storage);
    if (array_storage == nullptr)
        return COUNTING_DONE;
    uint32_t *added_items = array_storage + 3 * capacity;
    *child = (PrefixClass){
        .branch = {is_root ? nullptr : parent_branch, added_items, n_added_items,
                   .depth = is_root ? 0 : parent_branch->depth + 1},
        .count = parent->counts[member],
        .items = array_storage,
        .counts = array_storage + capacity,
        .parent_columns = array_storage + 2 * capacity,
    };
    if (is_root)
        memcpy(added_items, plan->required_items, n_added_items * sizeof *added_items);
    else
        added_items[0] = parent->items[member];

    PathNode *branch = &child->branch;
    bool is_selected_root = is_root && plan->selected_item_flags != nullptr;
    if (plan->has_witnesses) {
        if (!split_selection_with_witnesses(parent, member, selection, child, added_items))
            return COUNTING_DONE;
        if (plan->kind == KIND_CLOSED && child->first_witness > 0)
            prune_witnesses(child);
    } else if (plan->kind == KIND_ALL && parent->first_member == 0 && plan->ancestors == nullptr &&
               !is_selected_root) {
        branch->n_optional_items =
            split_basic_selection(parent, selection, child, added_items + n_added_items);
    } else {
        branch->n_optional_items = split_constrained_selection(plan, parent, selection, child,
                                                               added_items + n_added_items);
    }
    branch->n_path_fixed = parent_branch->n_path_fixed + branch->n_fixed;
    branch->n_path_optional = parent_branch->n_path_optional + branch->n_optional_items;
    tree_writer_truncate_path(writer, branch->depth);
    if (is_selected_root &&
        combine_item_flags(plan->selected_item_flags, branch->items, branch->n_fixed) == 0)
        return choose_selected_root_action(plan, child, writer);
    return choose_counting_action(plan, child, writer);
}

/*
 * Returns the subsets in `frequent_mask` whose count falls below their entry in `thresholds` when
 * any further member or witness is added.
 */
static uint64_t remove_subsumed_subsets(const PrefixClass *prefix_class, uint64_t frequent_mask,
                                        const uint32_t *counts, const uint32_t *thresholds)
{
    size_t n_subsets = (size_t)1 << prefix_class->first_witness;
    const uint32_t *end = counts + prefix_class_get_lattice_size(prefix_class);
    Int32x4 witness_matches[LATTICE_MAX_SETS / 4];
    for (size_t first = 0; first < n_subsets; first += 4) {
        Int32x4 meets_threshold = {0};
        for (const uint32_t *witness_counts = counts + n_subsets; witness_counts < end;
             witness_counts += n_subsets)
            meets_threshold |= *(const Int32x4 *)(witness_counts + first) >=
                               *(const Int32x4 *)(thresholds + first);
        witness_matches[first / 4] = meets_threshold;
    }
    uint64_t retained_mask = 0;
    for (; frequent_mask != 0; frequent_mask &= frequent_mask - 1) {
        size_t subset = (size_t)__builtin_ctzll(frequent_mask);
        bool is_subsumed = witness_matches[subset / 4][subset % 4] != 0;
        for (size_t bit = 1; bit < n_subsets; bit *= 2)
            is_subsumed |= ((subset & bit) == 0) & (counts[subset | bit] >= thresholds[subset]);
        retained_mask |= (uint64_t)!is_subsumed << subset;
    }
    return retained_mask;
}

/*
 * Returns the subsets in `frequent_mask` in which no member is implied by the prefix and the other
 * members.
 */
static uint64_t remove_non_generators(uint64_t frequent_mask, const uint32_t *counts)
{
    uint64_t retained_mask = 0;
    for (; frequent_mask != 0; frequent_mask &= frequent_mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(frequent_mask);
        bool is_implied = false;
        for (unsigned remaining_bits = subset; remaining_bits != 0;
             remaining_bits &= remaining_bits - 1) {
            unsigned other_members = subset ^ (remaining_bits & -remaining_bits);
            is_implied |= (other_members != 0) & (counts[other_members] == counts[subset]);
        }
        retained_mask |= (uint64_t)!is_implied << subset;
    }
    return retained_mask;
}

void prefix_class_report_lattice(const Plan *plan, const PrefixClass *prefix_class,
                                 uint64_t frequent_mask, const uint32_t *counts, TreeWriter *writer)
{
    if (plan->kind == KIND_GENERATORS) {
        frequent_mask = remove_non_generators(frequent_mask, counts);
    } else if (plan->kind == KIND_CLOSED) {
        frequent_mask = remove_subsumed_subsets(prefix_class, frequent_mask, counts, counts);
    } else if (plan->kind == KIND_MAXIMAL) {
        uint32_t thresholds[LATTICE_MAX_SETS];
        for (uint32_t subset = 0, min_count = plan_get_min_count(plan); subset < LATTICE_MAX_SETS;
             subset++)
            thresholds[subset] = min_count;
        frequent_mask = remove_subsumed_subsets(prefix_class, frequent_mask, counts, thresholds);
    }
    tree_writer_add_lattice(writer, &prefix_class->branch, prefix_class->items,
                            prefix_class->first_witness, frequent_mask, counts);
}

uint32_t prefix_class_prune_by_lookahead(const PrefixClass *prefix_class,
                                         const uint32_t *prefix_counts, uint32_t min_count)
{
    uint32_t member = 0;
    while (member + 1 < prefix_class->first_witness && prefix_counts[member + 1] >= min_count)
        member++;
    return MAX(member, prefix_class->start_member);
}

bool prefix_class_needs_deep_search(const PrefixClass *prefix_class, uint32_t min_count)
{
    if (prefix_class->first_witness - prefix_class->first_member < MIN_DEEP_SEARCH_MEMBERS)
        return false;
    /*
     * Estimate whether four members of median count would be frequent together if they were
     * independent.
     */
    uint32_t middle = (prefix_class->first_member + prefix_class->first_witness) / 2;
    double relative_support = (double)prefix_class->counts[middle] / prefix_class->count;
    return relative_support * relative_support * relative_support * relative_support *
               prefix_class->count >=
           min_count;
}
