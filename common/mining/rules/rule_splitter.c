/*
 * Agrawal and Srikant, "Fast algorithms for mining association rules" (1994): moving an item from
 * the antecedent to the consequent never raises confidence, so a consequent is extended only while
 * the rule meets the minimum confidence. Redundancy follows Bayardo, Agrawal and Gunopulos,
 * "Constraint-based rule mining in large, dense databases" (1999): a rule must improve on every
 * rule whose antecedent is a subset of its own.
 */
#include "common/mining/rules/rule_splitter.h"

#include "common/mining/rules/rule_filter.h"

enum { MAX_CANDIDATES = 512, PREFETCH_DISTANCE = 16 };

/* The value of RuleSide.count for a subset that has not been counted. */
constexpr uint32_t UNKNOWN_COUNT = UINT32_MAX;

static RuleSide find_listed_subset(const ItemsetSplit *split, uint8_t sides, uint64_t hash)
{
    const ItemsetIndex *index = split->subset_finder->index;
    const IndexSlot *slot = nullptr;
    if (split->splitter->has_all_subsets && !index->has_collisions) {
        slot = itemset_index_find(index, hash, nullptr, 0);
    } else {
        uint32_t *restrict subset_items = split->subset_items;
        uint32_t size = 0;
        for (uint32_t i = 0; i < split->itemset.size; i++) {
            subset_items[size] = split->itemset.items[i];
            size += (split->sides[i] & sides) != 0;
        }
        slot = subsets_find_slot(split->subset_finder, hash, subset_items, size);
    }
    return slot != nullptr ? (RuleSide){slot->position, slot->count} : (RuleSide){0, UNKNOWN_COUNT};
}

/* Looks up the itemset that consists of the items on `sides`. */
static inline RuleSide find_subset(const ItemsetSplit *split, uint8_t sides, uint64_t hash)
{
    if (split->count_index == nullptr)
        return find_listed_subset(split, sides, hash);
    uint32_t count = tree_count_index_find(split->count_index, hash)->count;
    return (RuleSide){0, count > 0 ? count : UNKNOWN_COUNT};
}

static inline void prefetch_subset(const ItemsetSplit *split, uint64_t hash)
{
    if (split->count_index != nullptr)
        __builtin_prefetch(tree_count_index_get_home_slot(split->count_index, hash));
    else
        itemset_index_prefetch(split->subset_finder->index, hash);
}

static inline uint64_t get_item_hash(const ItemsetSplit *split, uint32_t position)
{
    return split->item_hashes[split->itemset.items[position]];
}

/* Returns the consequent's item in a recommendation query, and zero in any other query. */
static inline uint32_t get_recommended_item(const ItemsetSplit *split)
{
    if (split->cutoff->item_ranks == nullptr)
        return 0;
    uint32_t position = 0;
    while (split->sides[position] != SIDE_CONSEQUENT)
        position++;
    return split->itemset.items[position];
}

/*
 * Returns whether removing more antecedent items, from `first_index` on, yields a rule whose
 * confidence is at least that of `counts`.
 */
static bool is_rule_redundant(const ItemsetSplit *split, const RuleCounts *counts,
                              uint32_t first_index, uint32_t size, uint64_t antecedent_hash,
                              uint64_t consequent_hash)
{
    uint8_t *sides = split->sides;
    bool is_dominated = false;
    /*
     * Test the removal of single items first, since a single removal nearly always determines
     * whether the rule is redundant.
     */
    for (int is_recursive_pass = 0; is_recursive_pass < 2 && size > 1U + is_recursive_pass;
         is_recursive_pass++) {
        if (is_recursive_pass &&
            ((split->subset_finder != nullptr && split->subset_finder->has_missing_subset) ||
             budget_is_stopped(split->splitter->budget)))
            break;
        for (uint32_t position = first_index; position < split->itemset.size && !is_dominated;
             position++) {
            if (sides[position] != SIDE_ANTECEDENT)
                continue;
            uint64_t hash = antecedent_hash - get_item_hash(split, position);
            sides[position] = SIDE_NONE;
            if (is_recursive_pass) {
                is_dominated =
                    is_rule_redundant(split, counts, position + 1, size - 1, hash, consequent_hash);
            } else {
                uint64_t antecedent_count = find_subset(split, SIDE_ANTECEDENT, hash).count;
                uint64_t joint_count =
                    find_subset(split, SIDE_ANTECEDENT | SIDE_CONSEQUENT, hash + consequent_hash)
                        .count;
                is_dominated =
                    antecedent_count != UNKNOWN_COUNT && joint_count != UNKNOWN_COUNT &&
                    joint_count * counts->antecedent >= counts->joint_count * antecedent_count;
            }
            sides[position] = SIDE_ANTECEDENT;
        }
    }
    return is_dominated;
}

/* Returns the flags of the required selectors that the current rule does not satisfy. */
static uint8_t find_unsatisfied_selectors(const ItemsetSplit *split)
{
    const RuleSplitter *splitter = split->splitter;
    uint8_t unsatisfied_mask = splitter->required_selector_mask;
    for (uint32_t i = 0; i < split->itemset.size && unsatisfied_mask != 0; i++) {
        SelectorScope side_scope =
            split->sides[i] == SIDE_ANTECEDENT ? SELECTOR_ANTECEDENT : SELECTOR_CONSEQUENT;
        unsatisfied_mask &= (uint8_t)~(splitter->selector_flags[split->itemset.items[i]] &
                                       (1 << SELECTOR_ITEMSET | 1 << side_scope));
    }
    return unsatisfied_mask;
}

/* Returns bounds that cover every rule of the current itemset. */
static inline RuleBounds get_itemset_bounds(const ItemsetSplit *split)
{
    const RuleSplitter *splitter = split->splitter;
    uint32_t count = split->itemset.count;
    return (RuleBounds){{count, count, count, splitter->n_baskets,
                         correction_get_log_factor(&splitter->correction, split->itemset.size)},
                        .max_antecedent_count = splitter->n_baskets,
                        .max_consequent_count = splitter->n_baskets,
                        .min_size = split->itemset.size};
}

/*
 * Returns whether any rule of the current itemset whose antecedent has a count of at least
 * `min_antecedent_count` may reach the cutoff.
 */
static bool can_reach_cutoff(const ItemsetSplit *split, uint32_t min_antecedent_count)
{
    RuleBounds bounds = get_itemset_bounds(split);
    bounds.min_counts.antecedent = min_antecedent_count;
    return rule_cutoff_admits_bounds(split->cutoff, &bounds);
}

/*
 * Returns whether the current rule, whose consequent is the one item with `hash`, may reach the
 * cutoff with any antecedent count. This test avoids counting most missing antecedents.
 */
static bool can_consequent_reach_cutoff(const ItemsetSplit *split, uint64_t hash)
{
    RuleSide consequent = find_subset(split, SIDE_CONSEQUENT, hash);
    if (consequent.count == UNKNOWN_COUNT)
        return true;
    RuleBounds bounds = get_itemset_bounds(split);
    bounds.min_counts.consequent = bounds.max_consequent_count = consequent.count;
    bounds.consequent_item = get_recommended_item(split);
    return rule_cutoff_admits_bounds(split->cutoff, &bounds);
}

/*
 * Adds the current rule if it meets the query's conditions. Returns whether a consequent with more
 * items could still meet the minimum confidence and the cutoff.
 */
static bool try_add_rule(const ItemsetSplit *split, uint32_t size, uint64_t hash)
{
    const RuleSplitter *splitter = split->splitter;
    const Query *query = splitter->query;
    uint32_t antecedent_size = split->itemset.size - size;
    uint32_t count = split->itemset.count;
    uint8_t unsatisfied_mask = find_unsatisfied_selectors(split);
    /* Extending the consequent can satisfy only the consequent's selector. */
    if (unsatisfied_mask != 0 &&
        (unsatisfied_mask != 1 << SELECTOR_CONSEQUENT || size == splitter->consequent_sizes.max))
        return false;
    if (split->cutoff != nullptr && !splitter->has_all_subsets &&
        splitter->consequent_sizes.max == 1 && !can_consequent_reach_cutoff(split, hash))
        return false;
    RuleSide antecedent = find_subset(split, SIDE_ANTECEDENT, split->hash - hash);
    if (antecedent.count == UNKNOWN_COUNT ||
        !rule_filter_meets_min_confidence(query, count, antecedent.count))
        return false;
    /* A bound on the p-value is expensive, and rarely prunes a consequent of several items. */
    if (split->cutoff != nullptr && size < splitter->consequent_sizes.max &&
        (size == 1 || !measure_is_p_value(query->sort_measure)) &&
        !can_reach_cutoff(split, antecedent.count))
        return false;
    if (unsatisfied_mask != 0 || size < splitter->consequent_sizes.min ||
        antecedent_size > splitter->antecedent_sizes.max)
        return true;
    RuleSide consequent = find_subset(split, SIDE_CONSEQUENT, hash);
    if (consequent.count == UNKNOWN_COUNT)
        return true;
    RuleCounts counts = {count, antecedent.count, consequent.count, splitter->n_baskets,
                         correction_get_log_factor(&splitter->correction, split->itemset.size)};
    if (split->cutoff != nullptr &&
        !rule_cutoff_admits_rule(split->cutoff, &counts, split->itemset.size,
                                 get_recommended_item(split)))
        return true;
    if (rule_filter_meets_conditions(query, &counts) &&
        !(query->omits_redundant_rules &&
          is_rule_redundant(split, &counts, 0, antecedent_size, split->hash - hash, hash)))
        split->add_rule(split, &counts, antecedent, consequent);
    return true;
}

/*
 * Evaluates the rule with the current consequent, and then extends the consequent by each item from
 * `first_index` on.
 */
static void extend_consequent(const ItemsetSplit *split, uint32_t first_index, uint32_t size,
                              uint64_t hash)
{
    const RuleSplitter *splitter = split->splitter;
    if ((size > 0 && !try_add_rule(split, size, hash)) || size == splitter->consequent_sizes.max ||
        split->itemset.size - size == splitter->antecedent_sizes.min ||
        budget_is_stopped(splitter->budget))
        return;
    uint8_t *sides = split->sides;
    for (uint32_t position = first_index; position < split->itemset.size; position++)
        prefetch_subset(split, split->hash - hash - get_item_hash(split, position));
    for (uint32_t position = first_index; position < split->itemset.size; position++) {
        if (splitter->excluded_sides[split->itemset.items[position]] != 0)
            continue;
        sides[position] = SIDE_CONSEQUENT;
        extend_consequent(split, position + 1, size + 1, hash + get_item_hash(split, position));
        sides[position] = SIDE_ANTECEDENT;
    }
}

/*
 * Sets `*n_required_items` to the number of items of `set` that must be in the consequent. Returns
 * false if `set` yields no rule that meets the query's constraints.
 */
static bool count_consequent_items(const RuleSplitter *splitter, const Itemset *set,
                                   uint32_t *n_required_items)
{
    bool is_assignable = true;
    *n_required_items = 0;
    for (uint32_t i = 0; i < set->size; i++) {
        uint8_t excluded_sides = splitter->excluded_sides[set->items[i]];
        *n_required_items += excluded_sides == SIDE_ANTECEDENT;
        is_assignable &= excluded_sides != (SIDE_ANTECEDENT | SIDE_CONSEQUENT);
    }
    return is_assignable && set->size >= splitter->query->itemset.min_size &&
           *n_required_items <= splitter->consequent_sizes.max &&
           set->size >= MAX(*n_required_items, splitter->consequent_sizes.min) +
                            splitter->antecedent_sizes.min;
}

void itemset_split_visit_rules(ItemsetSplit *split, Itemset itemset)
{
    uint32_t n_required_items = 0;
    if (!count_consequent_items(split->splitter, &itemset, &n_required_items))
        return;
    split->itemset = itemset;
    split->item_hashes = split->count_index != nullptr ? split->count_index->item_hashes
                                                       : split->subset_finder->index->item_hashes;
    uint64_t hash = 0;
    uint64_t required_items_hash = 0;
    for (uint32_t i = 0; i < itemset.size; i++) {
        bool is_required_in_consequent =
            split->splitter->excluded_sides[itemset.items[i]] == SIDE_ANTECEDENT;
        uint64_t item_hash = get_item_hash(split, i);
        split->sides[i] = is_required_in_consequent ? SIDE_CONSEQUENT : SIDE_ANTECEDENT;
        hash += item_hash;
        required_items_hash += is_required_in_consequent ? item_hash : 0;
    }
    split->hash = hash;
    extend_consequent(split, 0, n_required_items, required_items_hash);
}

/* A rule with one consequent item, whose antecedent has not been looked up yet. */
typedef struct {
    uint64_t antecedent_hash;
    const Itemset *itemset;
    uint32_t consequent_position;
} RuleCandidate;

static void evaluate_candidates(ItemsetSplit *split, const RuleCandidate *candidates,
                                size_t n_candidates)
{
    const RuleSplitter *splitter = split->splitter;
    const TreeCountIndex index = *split->count_index;
    for (size_t i = 0; i < MIN(PREFETCH_DISTANCE, n_candidates); i++)
        prefetch_subset(split, candidates[i].antecedent_hash);
    for (size_t i = 0; i < n_candidates; i++) {
        __builtin_prefetch(tree_count_index_get_home_slot(
            &index, candidates[MIN(i + PREFETCH_DISTANCE, n_candidates - 1)].antecedent_hash));
        const Itemset *itemset = candidates[i].itemset;
        uint32_t position = candidates[i].consequent_position;
        RuleCounts counts = {itemset->count,
                             tree_count_index_find(&index, candidates[i].antecedent_hash)->count,
                             index.item_counts[itemset->items[position]], splitter->n_baskets,
                             correction_get_log_factor(&splitter->correction, itemset->size)};
        if (counts.antecedent == 0 ||
            !rule_filter_meets_min_confidence(splitter->query, itemset->count, counts.antecedent) ||
            !rule_filter_meets_conditions(splitter->query, &counts))
            continue;
        split->itemset = *itemset;
        split->sides[position] = SIDE_CONSEQUENT;
        split->add_rule(split, &counts, (RuleSide){0, counts.antecedent},
                        (RuleSide){0, counts.consequent});
        split->sides[position] = SIDE_ANTECEDENT;
    }
}

/* Derives rules with one consequent item, and overlaps the index lookups of many itemsets. */
static void visit_single_consequent_rules(ItemsetSplit *split, const Itemset *itemsets,
                                          size_t n_itemsets)
{
    const RuleSplitter *splitter = split->splitter;
    const TreeCountIndex index = *split->count_index;
    uint32_t min_count = split->min_consequent_count;
    uint32_t count_range = split->max_consequent_count - min_count;
    uint32_t min_size = MAX(splitter->query->itemset.min_size, splitter->antecedent_sizes.min + 1);
    RuleCandidate candidates[MAX_CANDIDATES];
    size_t n_candidates = 0;
    memset(split->sides, SIDE_ANTECEDENT, splitter->max_itemset_size);
    for (const Itemset *itemset = itemsets; itemset < itemsets + n_itemsets; itemset++) {
        if (itemset->size < min_size || itemset->size - 1 > splitter->antecedent_sizes.max)
            continue;
        uint64_t hash = tree_count_index_hash(&index, itemset->items, itemset->size);
        for (uint32_t position = 0; position < itemset->size; position++) {
            uint32_t item = itemset->items[position];
            candidates[n_candidates] =
                (RuleCandidate){hash - index.item_hashes[item], itemset, position};
            n_candidates += index.item_counts[item] - min_count <= count_range;
            if (n_candidates == MAX_CANDIDATES) {
                evaluate_candidates(split, candidates, n_candidates);
                n_candidates = 0;
            }
        }
    }
    evaluate_candidates(split, candidates, n_candidates);
}

void itemset_split_visit_batch(ItemsetSplit *split, const Itemset *itemsets, size_t n_itemsets)
{
    if (split->splitter->has_unconstrained_items && split->cutoff == nullptr &&
        split->splitter->consequent_sizes.max == 1 &&
        !split->splitter->query->omits_redundant_rules) {
        visit_single_consequent_rules(split, itemsets, n_itemsets);
        return;
    }
    for (size_t i = 0; i < n_itemsets; i++)
        itemset_split_visit_rules(split, itemsets[i]);
}

ItemsetSplit *itemset_split_new(const ItemsetSplit *settings)
{
    /* The padding prevents false sharing between threads. */
    size_t capacity = (size_t)settings->splitter->max_itemset_size + 64;
    ItemsetSplit *split = g_malloc(sizeof *split + capacity * (2 * sizeof(uint32_t) + 1));
    *split = *settings;
    if (split->max_consequent_count == 0)
        split->max_consequent_count = UINT32_MAX;
    split->subset_items = (uint32_t *)(split + 1);
    split->sides = (uint8_t *)(split->subset_items + 2 * capacity);
    return split;
}

bool rule_splitter_init(RuleSplitter *splitter, const RuleSource *source, const Query *query,
                        uint32_t max_itemset_size)
{
    Budget *budget = source->miner->budget;
    SearchSelectors selectors = search_selectors_from_query(query);
    *splitter = (RuleSplitter){
        query,
        budget,
        source->miner->n_baskets,
        max_itemset_size,
        rules_get_antecedent_sizes(query),
        rules_get_consequent_sizes(query),
        .excluded_sides = budget_alloc0(budget, dictionary_get_size(source->items), 1),
        .selector_flags = search_selectors_flag_items(&selectors, source->items, budget),
        .required_selector_mask = search_selectors_get_required_mask(&selectors),
        .has_all_subsets = source->has_all_subsets};
    if (splitter->excluded_sides == nullptr || splitter->selector_flags == nullptr)
        return false;
    rules_set_excluded_sides(splitter->excluded_sides, source->items, query);
    splitter->has_unconstrained_items = splitter->required_selector_mask == 0;
    for (uint32_t item = 0; item < dictionary_get_size(source->items); item++)
        splitter->has_unconstrained_items &= splitter->excluded_sides[item] == 0;
    return source->rule_space == nullptr ||
           rule_space_compute_correction(source->rule_space, max_itemset_size, budget,
                                         &splitter->correction);
}

void rule_splitter_clear(RuleSplitter *splitter)
{
    budget_free(splitter->excluded_sides);
    budget_free(splitter->selector_flags);
    correction_clear(&splitter->correction);
}
