#include "common/mining/compare/pattern_union.h"

#include "common/base/sort.h"
#include "common/mining/compare/comparison_storage.h"
#include "common/query/itemset_storage.h"

/* The count of an itemset on a side that has not counted it yet. */
constexpr uint32_t UNKNOWN_COUNT = UINT32_MAX;
constexpr uint32_t NO_INDEX = UINT32_MAX;

/* The indexes in ComparisonStorage.itemsets of the parts of a pattern. */
typedef struct {
    uint32_t antecedent_index, consequent_index;
    uint32_t union_index; /* The index of the itemset that contains all items of the pattern. */
} PatternIndexes;

typedef struct {
    PatternIndexes indexes;
    uint32_t next_rule_index; /* The next rule with the same union_index, or NO_INDEX. */
} RuleNode;

typedef struct {
    uint32_t side_counts[N_COMPARISON_SIDES];
    uint32_t first_rule_index; /* The first rule that has this itemset as its union, or NO_INDEX. */
} ItemsetNode;

typedef struct {
    QueryResult *result;
    ItemsetList *itemsets;
    Dictionary *itemset_keys;   /* The ids of this dictionary are the indexes of `itemsets`. */
    ItemsetNode *itemset_nodes; /* One node for each entry of `itemsets`. */
    RuleNode *rules;
    size_t itemset_node_capacity, rule_count, rule_capacity;
    ComparisonSide side;   /* The side whose patterns are being added. */
    uint32_t *item_map;    /* Maps the item ids of `side` to ids in `result->items`. */
    uint32_t *item_buffer; /* Scratch space for the items of one itemset. */
} PatternUnion;

static void clear_pattern_union(PatternUnion *pattern_union)
{
    dictionary_free(pattern_union->itemset_keys);
    budget_free(pattern_union->itemset_nodes);
    budget_free(pattern_union->rules);
    budget_free(pattern_union->item_map);
    budget_free(pattern_union->item_buffer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PatternUnion, clear_pattern_union)

static uint32_t copy_item(Dictionary *target, const Dictionary *source, uint32_t item)
{
    return dictionary_add(target, dictionary_get_text(source, item),
                          dictionary_get_length(source, item));
}

/* Sets `result->items` to the items of `side_results` in lexicographic order. */
static bool merge_items(QueryResult *result, QueryResult *const *side_results)
{
    g_autoptr(Dictionary) unsorted_items = dictionary_new(result->budget);
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        for (uint32_t item = 0; item < dictionary_get_size(side_results[side]->items); item++)
            copy_item(unsorted_items, side_results[side]->items, item);
    }
    budget_auto uint32_t *sorted_ids = sort_dictionary_ids(unsorted_items, result->budget);
    result->items = dictionary_new(result->budget);
    for (uint32_t i = 0; sorted_ids != nullptr && i < dictionary_get_size(unsorted_items); i++)
        copy_item(result->items, unsorted_items, sorted_ids[i]);
    return !budget_is_stopped(result->budget);
}

/*
 * Returns the index of the union of `first_itemset` and `second_itemset`, which is added if it is
 * new, and records its `count` on the current side. Returns zero if the budget is exhausted.
 */
static uint32_t intern_itemset(PatternUnion *pattern_union, Itemset first_itemset,
                               Itemset second_itemset, uint32_t count)
{
    uint32_t *items = pattern_union->item_buffer;
    uint32_t size = 0;
    for (uint32_t i = 0; i < first_itemset.size; i++)
        items[size++] = pattern_union->item_map[first_itemset.items[i]];
    for (uint32_t i = 0; i < second_itemset.size; i++)
        items[size++] = pattern_union->item_map[second_itemset.items[i]];
    sort_with_insertion_sort(items, size);
    uint32_t index =
        dictionary_add(pattern_union->itemset_keys, (const char *)items, size * sizeof *items);
    if (index == pattern_union->itemsets->length) {
        if (!budget_grow(pattern_union->result->budget, &pattern_union->itemset_nodes,
                         &pattern_union->itemset_node_capacity, (size_t)index + 1,
                         sizeof *pattern_union->itemset_nodes) ||
            !itemset_list_add(pattern_union->itemsets, items, size, 0))
            return 0;
        pattern_union->itemset_nodes[index] =
            (ItemsetNode){{UNKNOWN_COUNT, UNKNOWN_COUNT}, NO_INDEX};
    }
    if (index >= pattern_union->itemsets->length)
        return 0;
    pattern_union->itemset_nodes[index].side_counts[pattern_union->side] = count;
    return index;
}

/* Adds the rule with `indexes`, unless the other side has already added it. */
static void add_rule(PatternUnion *pattern_union, PatternIndexes indexes)
{
    uint32_t *first_rule_index =
        &pattern_union->itemset_nodes[indexes.union_index].first_rule_index;
    for (uint32_t i = *first_rule_index; i != NO_INDEX;
         i = pattern_union->rules[i].next_rule_index) {
        if (pattern_union->rules[i].indexes.consequent_index == indexes.consequent_index)
            return;
    }
    if (!budget_grow(pattern_union->result->budget, &pattern_union->rules,
                     &pattern_union->rule_capacity, pattern_union->rule_count + 1,
                     sizeof(RuleNode)))
        return;
    pattern_union->rules[pattern_union->rule_count] = (RuleNode){indexes, *first_rule_index};
    *first_rule_index = (uint32_t)pattern_union->rule_count++;
}

static void add_side_rules(PatternUnion *pattern_union, const ItemsetStorage *side_storage)
{
    Budget *budget = pattern_union->result->budget;
    const Itemset *side_itemsets = side_storage->itemsets->sets;
    /* Many rules share an antecedent or consequent, so each interned index is cached, plus 1. */
    budget_auto uint32_t *cached_indexes =
        budget_alloc0(budget, side_storage->itemsets->length, sizeof *cached_indexes);
    for (size_t i = 0; i < side_storage->rules->length && !budget_is_stopped(budget); i++) {
        RuleEntry entry = side_storage->rules->entries[i];
        const uint32_t list_indexes[] = {entry.antecedent, entry.consequent};
        for (size_t part = 0; part < G_N_ELEMENTS(list_indexes); part++) {
            Itemset itemset = side_itemsets[list_indexes[part]];
            if (cached_indexes[list_indexes[part]] == 0)
                cached_indexes[list_indexes[part]] =
                    1 + intern_itemset(pattern_union, itemset, (Itemset){}, itemset.count);
        }
        uint32_t union_index = intern_itemset(pattern_union, side_itemsets[entry.antecedent],
                                              side_itemsets[entry.consequent], entry.count);
        if (!budget_is_stopped(budget))
            add_rule(pattern_union,
                     (PatternIndexes){cached_indexes[entry.antecedent] - 1,
                                      cached_indexes[entry.consequent] - 1, union_index});
    }
}

static void add_side_patterns(PatternUnion *pattern_union, const QueryResult *side_result)
{
    const Dictionary *items = side_result->items;
    for (uint32_t item = 0; item < dictionary_get_size(items); item++)
        pattern_union->item_map[item] =
            dictionary_find(pattern_union->result->items, dictionary_get_text(items, item),
                            dictionary_get_length(items, item));
    if (query_result_has_consequent(side_result)) {
        add_side_rules(pattern_union, itemset_storage_get(side_result));
        return;
    }
    size_t pattern_count = query_result_get_size(side_result);
    for (size_t i = 0; i < pattern_count && !budget_is_stopped(side_result->budget); i++) {
        Itemset itemset = query_result_get_itemset(side_result, i);
        intern_itemset(pattern_union, itemset, (Itemset){}, itemset.count);
    }
}

/* Counts with `miner` the itemsets whose count on `side` is unknown. */
static bool count_missing_itemsets(PatternUnion *pattern_union, ComparisonSide side, Miner *miner)
{
    const ItemsetList *itemsets = pattern_union->itemsets;
    budget_auto Itemset *missing_itemsets =
        budget_alloc(miner->budget, itemsets->length, sizeof *missing_itemsets);
    if (missing_itemsets == nullptr)
        return false;
    size_t missing_count = 0;
    for (size_t i = 0; i < itemsets->length; i++) {
        if (pattern_union->itemset_nodes[i].side_counts[side] == UNKNOWN_COUNT)
            missing_itemsets[missing_count++] = itemsets->sets[i];
    }
    if (!miner->count(miner, pattern_union->result->items, missing_itemsets, missing_count,
                      nullptr))
        return false;
    for (size_t i = 0, missing_index = 0; i < itemsets->length; i++) {
        if (pattern_union->itemset_nodes[i].side_counts[side] == UNKNOWN_COUNT)
            pattern_union->itemset_nodes[i].side_counts[side] =
                missing_itemsets[missing_index++].count;
    }
    return true;
}

static bool store_patterns(const PatternUnion *pattern_union, Miner *const *side_miners)
{
    QueryResult *result = pattern_union->result;
    bool has_rules = comparison_is_rule_query(result->query);
    size_t pattern_count = has_rules ? pattern_union->rule_count : pattern_union->itemsets->length;
    if (!budget_check_result_count(result->budget, pattern_count, "patterns"))
        return false;
    for (uint32_t i = 0; i < pattern_count; i++) {
        PatternIndexes indexes =
            has_rules ? pattern_union->rules[i].indexes : (PatternIndexes){i, i, i};
        ComparedPattern pattern = {.antecedent_index = indexes.antecedent_index,
                                   .consequent_index = indexes.consequent_index};
        for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++)
            pattern.samples[side] = (Proportion){
                pattern_union->itemset_nodes[indexes.union_index].side_counts[side],
                has_rules ? pattern_union->itemset_nodes[indexes.antecedent_index].side_counts[side]
                          : side_miners[side]->n_baskets};
        if (!comparison_storage_add_pattern(result, &pattern))
            return false;
    }
    return true;
}

bool pattern_union_build(QueryResult *result, QueryResult *const *side_results,
                         Miner *const *side_miners)
{
    if (!merge_items(result, side_results))
        return false;
    Budget *budget = result->budget;
    uint32_t item_count = dictionary_get_size(result->items);
    g_auto(PatternUnion)
        pattern_union = {result, comparison_storage_get(result)->itemsets, dictionary_new(budget),
                         .item_map = budget_alloc(budget, item_count, sizeof(uint32_t)),
                         .item_buffer = budget_alloc(budget, item_count, sizeof(uint32_t))};
    for (; pattern_union.side < N_COMPARISON_SIDES && !budget_is_stopped(budget);
         pattern_union.side++)
        add_side_patterns(&pattern_union, side_results[pattern_union.side]);
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        if (budget_is_stopped(budget) ||
            !count_missing_itemsets(&pattern_union, side, side_miners[side]))
            return false;
    }
    return store_patterns(&pattern_union, side_miners);
}
