/*
 * The compact tree gives the count of each itemset, and the count of a one-item consequent is
 * known, so only the antecedent's count is missing. Its lower bound is the itemset's count, which
 * yields an optimistic rank for the rule. The few itemsets whose optimistic rank reaches the cutoff
 * are collected in batches. Each batch is split into rules, with subset counts from the miner, and
 * tightens the cutoff. If the bounds prune too little, a compact index supplies exact antecedent
 * counts to the scan. If that is insufficient too, tree_rules.h splits every itemset with that
 * index. If the tree lacks subsets, no index is possible, and the batches grow instead.
 */
#include "common/mining/rules/top_rules.h"

#include "common/mining/rules/tree_rules.h"
#include "common/query/rule_itemsets.h"
#include "common/query/singletons.h"
#include "common/query/tree_cursor.h"

enum {
    /* A tree below either limit is not pruned, since each batch requires a scan of the data. */
    MIN_PRUNED_ITEMSETS = 1 << 14,
    MIN_PRUNED_ITEMSETS_PER_BASKET = 8,
    /* The cost of counting one itemset with the miner, relative to indexing or splitting one. */
    COUNTING_TO_INDEXING_COST = 16,
    COUNTING_TO_SPLITTING_COST = 8,
    INITIAL_BATCH_SIZE = 1 << 7,
    MAX_BATCH_SIZE = 1 << 13,
    TEST_CACHE_BITS = 16,
};

/* A cached test of the rules with these counts and at least `min_size` items. */
typedef struct {
    uint32_t joint_count, antecedent_count, consequent_item, min_size;
} BoundTest;

typedef struct {
    uint32_t count; /* The count of a tree node, or zero if the current block omits it. */
    uint32_t n_optional_items;
} NodeSummary;

typedef struct {
    QueryResult *result;
    const Tree *tree;
    RuleSource source;
    RuleCutoff cutoff;
    Correction correction;
    bool has_single_consequent;
    TreeCursor cursor;
    ItemsetList *singletons; /* Element i is the itemset that consists of item i. */
    bool *is_consequent_item;
    uint32_t *candidate_items; /* Scratch space for has_admitted_rule(). */
    NodeSummary *path;         /* The nodes on the cursor's path, by depth. */
    /* The item that the current record adds to a parent of known count, or DICTIONARY_NONE. */
    uint32_t leaf_item;
    BoundTest *rejections;
    BoundTest *admissions; /* The tests that passed since the cutoff last changed. */
    ItemsetList *batch;
    size_t batch_size;
    uint64_t n_counted_itemsets;
    TreeCountIndex count_index; /* Has no slots until the scan requires it. */
    bool requires_full_derivation;
    bool is_aborted;
} RuleScan;

static bool evaluate_bounds(const RuleScan *scan, const BoundTest *key)
{
    uint32_t n_baskets = scan->result->baskets;
    uint32_t count = key->joint_count;
    RuleBounds bounds = {{count, count, count, n_baskets,
                          correction_get_log_factor(&scan->correction, key->min_size)},
                         n_baskets,
                         n_baskets,
                         key->min_size,
                         key->consequent_item};
    for (uint32_t size = key->min_size + 1; size <= scan->correction.length; size++)
        bounds.min_counts.log_correction = fmin(bounds.min_counts.log_correction,
                                                correction_get_log_factor(&scan->correction, size));
    if (key->antecedent_count > 0)
        bounds.min_counts.antecedent = bounds.max_antecedent_count = key->antecedent_count;
    if (key->consequent_item != DICTIONARY_NONE)
        bounds.min_counts.consequent = bounds.max_consequent_count =
            scan->singletons->sets[key->consequent_item].count;
    return rule_cutoff_admits_bounds(&scan->cutoff, &bounds);
}

/* Tests `key` against the cutoff. A rejection is cached, because the cutoff only tightens. */
static inline bool is_admitted(RuleScan *scan, BoundTest key)
{
    uint32_t hash = (key.antecedent_count * 0x85EBCA6BU + key.joint_count) * 0x9E3779B1U;
    BoundTest *rejection =
        &scan->rejections[((hash >> (32 - TEST_CACHE_BITS)) + key.consequent_item) %
                          (1U << TEST_CACHE_BITS)];
    if (rejection->joint_count == key.joint_count &&
        rejection->antecedent_count == key.antecedent_count &&
        rejection->consequent_item == key.consequent_item && rejection->min_size <= key.min_size)
        return false;
    BoundTest *admission = &scan->admissions[rejection - scan->rejections];
    if (memcmp(admission, &key, 3 * sizeof(uint32_t)) == 0 && admission->min_size >= key.min_size)
        return true;
    bool passes_cutoff = evaluate_bounds(scan, &key);
    *(passes_cutoff ? admission : rejection) = key;
    return passes_cutoff;
}

/*
 * Returns whether a rule with `count`, at least `min_size` items and one of `items` in its
 * consequent may reach the cutoff.
 */
static inline bool has_admitted_consequent(RuleScan *scan, const uint32_t *items, uint32_t n_items,
                                           uint32_t count, uint32_t min_size)
{
    if (!scan->has_single_consequent)
        return n_items > 0 && is_admitted(scan, (BoundTest){count, 0, DICTIONARY_NONE, min_size});
    for (uint32_t i = 0; i < n_items; i++) {
        if (!scan->is_consequent_item[items[i]])
            continue;
        uint32_t antecedent_count =
            items[i] == scan->leaf_item ? scan->path[scan->cursor.depth - 1].count : 0;
        if (is_admitted(scan, (BoundTest){count, antecedent_count, items[i], min_size}))
            return true;
    }
    return false;
}

/* Replaces the rules of the result by the best rules of `list`, and takes ownership of `list`. */
static bool replace_rules(RuleScan *scan, ItemsetList *list)
{
    ItemsetStorage *storage = itemset_storage_get(scan->result);
    g_clear_pointer(&storage->rules, rule_list_free);
    itemset_list_free(storage->itemsets);
    RuleSource source = scan->source;
    source.list = storage->itemsets = list;
    source.has_all_subsets = false;
    source.cutoff = &scan->cutoff;
    uint64_t n_rules = 0;
    if (list != nullptr)
        storage->rules = rules_derive(&source, scan->result->query, nullptr, &n_rules);
    return storage->rules != nullptr;
}

/* Appends to the batch the distinct itemsets of the best rules so far, and all single items. */
static bool complete_batch(RuleScan *scan)
{
    g_autoptr(ItemsetList) list = itemset_storage_get(scan->result)->rules != nullptr
                                      ? rule_itemsets_list(scan->result)
                                      : itemset_list_new(scan->result->budget);
    if (!itemset_list_rank(list, scan->cutoff.n_items, 0, 1))
        return false;
    const ItemsetList *sources[] = {list, scan->singletons};
    for (size_t source = 0; source < G_N_ELEMENTS(sources); source++) {
        for (size_t i = 0; i < sources[source]->length; i++) {
            const Itemset *set = &sources[source]->sets[i];
            if ((i == 0 || itemset_compare(set, set - 1) != 0) &&
                !itemset_list_add(scan->batch, set->items, set->size, set->count))
                return false;
        }
    }
    return true;
}

static void evaluate_batch(RuleScan *scan)
{
    scan->is_aborted = !complete_batch(scan) || !replace_rules(scan, g_steal_pointer(&scan->batch));
    if (scan->is_aborted)
        return;
    scan->n_counted_itemsets += itemset_storage_get(scan->result)->itemsets->length;
    uint64_t n_itemsets = scan->tree->n_itemsets;
    bool can_index =
        scan->source.has_all_subsets && n_itemsets < scan->result->budget->memory_limit_bytes / 2 /
                                                         TREE_COUNT_INDEX_BYTES_PER_ITEMSET;
    bool are_bounds_weak = scan->n_counted_itemsets * COUNTING_TO_SPLITTING_COST > n_itemsets;
    if (can_index && scan->count_index.slots == nullptr && scan->has_single_consequent &&
        scan->n_counted_itemsets * COUNTING_TO_INDEXING_COST > n_itemsets) {
        scan->is_aborted =
            !tree_count_index_init(&scan->count_index, scan->tree, scan->cutoff.n_items);
        scan->n_counted_itemsets = 0;
    } else if (can_index && are_bounds_weak) {
        scan->is_aborted = scan->requires_full_derivation = true;
    }
    scan->batch = itemset_list_new(scan->result->budget);
    memset(scan->admissions, 0, sizeof *scan->admissions << TEST_CACHE_BITS);
    /* A batch with one itemset per basket amortizes the scan of the data. */
    size_t max_batch_size = MAX(MAX_BATCH_SIZE, are_bounds_weak ? scan->result->baskets : 0);
    scan->batch_size *= scan->batch_size < max_batch_size ? 2 : 1;
}

/* Returns whether a rule of the itemset `items` reaches the cutoff, by `scan->count_index`. */
static bool has_admitted_rule(RuleScan *scan, const uint32_t *items, uint32_t size, uint32_t count)
{
    const TreeCountIndex *index = &scan->count_index;
    uint64_t hash = tree_count_index_hash(index, items, size);
    uint32_t n_candidates = 0;
    for (uint32_t i = 0; i < size; i++) {
        if (!has_admitted_consequent(scan, &items[i], 1, count, size))
            continue;
        scan->candidate_items[n_candidates++] = items[i];
        __builtin_prefetch(
            tree_count_index_get_home_slot(index, hash - index->item_hashes[items[i]]));
    }
    for (uint32_t i = 0; i < n_candidates; i++) {
        uint32_t item = scan->candidate_items[i];
        RuleCounts counts = {count,
                             tree_count_index_find(index, hash - index->item_hashes[item])->count,
                             scan->singletons->sets[item].count, scan->result->baskets,
                             correction_get_log_factor(&scan->correction, size)};
        if (counts.antecedent == 0 ||
            (rule_cutoff_admits_rule(&scan->cutoff, &counts, size, item) &&
             rules_meets_thresholds(scan->result->query, &counts)))
            return true;
    }
    return false;
}

static bool collect_itemset(void *context, const uint32_t *items, uint32_t size, uint32_t count)
{
    RuleScan *scan = context;
    if (scan->is_aborted)
        return false;
    if (!has_admitted_consequent(scan, items, size, count, size))
        return has_admitted_consequent(scan, scan->cursor.optional_items,
                                       scan->cursor.n_optional_items, count, size) &&
               !budget_is_stopped(scan->result->budget);
    if (scan->count_index.slots != nullptr && !has_admitted_rule(scan, items, size, count))
        return !budget_is_stopped(scan->result->budget);
    scan->is_aborted = !itemset_list_add(scan->batch, items, size, count);
    if (scan->batch->length >= scan->batch_size)
        evaluate_batch(scan);
    return true;
}

/* Returns whether lattice `subset` of the current record may yield an admitted rule. */
static inline bool is_subset_admitted(RuleScan *scan, unsigned subset, SizeRange sizes)
{
    const TreeCursor *cursor = &scan->cursor;
    uint32_t count = cursor->counts[subset];
    uint32_t subset_items[LATTICE_MAX_ITEMS] = {};
    uint32_t n_subset_items = 0;
    for (; subset != 0; subset &= subset - 1)
        subset_items[n_subset_items++] = cursor->lattice_items[__builtin_ctz(subset)];
    uint32_t base_size = cursor->n_fixed + n_subset_items;
    if (base_size > sizes.max || base_size + cursor->n_optional_items < sizes.min)
        return false;
    uint32_t min_size = MAX(base_size, sizes.min);
    return has_admitted_consequent(scan, cursor->fixed_items, cursor->n_fixed, count, min_size) ||
           has_admitted_consequent(scan, subset_items, n_subset_items, count, min_size) ||
           has_admitted_consequent(scan, cursor->optional_items, cursor->n_optional_items, count,
                                   MAX(base_size + 1, sizes.min));
}

/* Updates `path` and `leaf_item` for the current record. */
static inline void track_path(RuleScan *scan)
{
    const TreeCursor *cursor = &scan->cursor;
    scan->leaf_item = DICTIONARY_NONE;
    if (cursor->n_lattice_items > 0 || cursor->depth == 0)
        return;
    scan->path[cursor->depth] =
        (NodeSummary){cursor->subset_mask != 0 ? cursor->counts[0] : 0, cursor->n_optional_items};
    if (cursor->n_fixed == cursor->n_inherited_items + 1 &&
        cursor->n_optional_items == scan->path[cursor->depth - 1].n_optional_items)
        scan->leaf_item = cursor->fixed_items[cursor->n_fixed - 1];
}

static void scan_tree(RuleScan *scan, SizeRange sizes)
{
    TreeCursor *cursor = &scan->cursor;
    for (size_t i = 0; i < scan->tree->n_blocks && !scan->is_aborted; i++) {
        tree_cursor_start(cursor, scan->tree->blocks[i].data, scan->tree->blocks[i].size);
        while (!scan->is_aborted && tree_cursor_next(cursor)) {
            if (cursor->n_fixed > sizes.max)
                continue;
            track_path(scan);
            for (uint64_t mask = cursor->subset_mask; mask != 0; mask &= mask - 1) {
                if (!is_subset_admitted(scan, (unsigned)__builtin_ctzll(mask), sizes))
                    cursor->subset_mask &= ~(mask & -mask);
            }
            tree_cursor_expand(cursor, sizes, collect_itemset, scan);
        }
        scan->is_aborted |= budget_is_stopped(scan->result->budget);
    }
    if (!scan->is_aborted &&
        (scan->batch->length > 0 || itemset_storage_get(scan->result)->rules == nullptr))
        evaluate_batch(scan);
}

static bool prepare_scan(RuleScan *scan)
{
    const Query *query = scan->result->query;
    Budget *budget = scan->result->budget;
    uint32_t n_items = scan->cutoff.n_items;
    scan->has_single_consequent = rules_get_consequent_sizes(query).max == 1;
    scan->batch_size = MAX(INITIAL_BATCH_SIZE, query->top);
    scan->batch = itemset_list_new(budget);
    scan->singletons = itemset_list_new_singletons(n_items, budget);
    scan->is_consequent_item = rules_flag_single_consequents(query, scan->source.items, budget);
    scan->path = budget_alloc0(budget, (size_t)n_items + 2, sizeof *scan->path);
    scan->admissions = budget_alloc0(budget, 1 << TEST_CACHE_BITS, sizeof *scan->admissions);
    scan->candidate_items = budget_alloc(budget, n_items, sizeof *scan->candidate_items);
    scan->rejections = budget_alloc0(budget, 1 << TEST_CACHE_BITS, sizeof *scan->rejections);
    if (!tree_cursor_init(&scan->cursor, n_items, budget))
        return false;
    if (scan->source.rule_space != nullptr) {
        scan->source.max_itemset_size = tree_rules_find_max_itemset_size(scan->tree, n_items);
        if (!rule_space_compute_correction(scan->source.rule_space, scan->source.max_itemset_size,
                                           budget, &scan->correction))
            return false;
    }
    return scan->source.miner->count(scan->source.miner, scan->source.items, scan->singletons->sets,
                                     n_items, nullptr);
}

static void rule_scan_clear(RuleScan *scan)
{
    rule_cutoff_clear(&scan->cutoff);
    correction_clear(&scan->correction);
    tree_cursor_clear(&scan->cursor);
    itemset_list_free(scan->singletons);
    itemset_list_free(scan->batch);
    budget_free(scan->is_consequent_item);
    budget_free(scan->path);
    budget_free(scan->candidate_items);
    tree_count_index_clear(&scan->count_index);
    budget_free(scan->rejections);
    budget_free(scan->admissions);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RuleScan, rule_scan_clear)

bool top_rules_find(QueryResult *result, const Tree *tree, SizeRange rule_sizes,
                    const RuleSource *source)
{
    g_auto(RuleScan) scan = {result, tree, .source = *source};
    RuleCutoff initial_cutoff = {result->query, .n_items = dictionary_get_size(source->items)};
    if (!rule_cutoff_copy(&scan.cutoff, &initial_cutoff, result->budget))
        return false;
    if (tree->n_itemsets >= MIN_PRUNED_ITEMSETS &&
        tree->n_itemsets / MIN_PRUNED_ITEMSETS_PER_BASKET >= result->baskets) {
        if (!prepare_scan(&scan))
            return false;
        /* The shortest rules are few and often rank high, so they set the initial cutoff. */
        uint32_t min_size = rule_sizes.min;
        scan_tree(&scan, (SizeRange){min_size, MIN(min_size, rule_sizes.max)});
        scan_tree(&scan, (SizeRange){min_size + 1, rule_sizes.max});
        if (!scan.requires_full_derivation)
            return !scan.is_aborted;
    }
    if (!source->has_all_subsets)
        return replace_rules(&scan,
                             itemset_list_from_tree(tree, source->items, source->miner->n_threads));
    g_auto(TreeRules) rules = {.count_index = scan.count_index};
    scan.count_index = (TreeCountIndex){};
    return tree_rules_init(&rules, tree, source, result->query) &&
           tree_rules_find_top(&rules, &scan.cutoff, result);
}
