#include "common/mining/recommendations/pair_counts.h"

void pair_counts_clear(PairCounts *pair_counts)
{
    g_clear_pointer(&pair_counts->items, dictionary_free);
    g_clear_pointer(&pair_counts->item_counts, budget_free);
    g_clear_pointer(&pair_counts->row_starts, budget_free);
    g_clear_pointer(&pair_counts->entries, budget_free);
}

uint32_t pair_counts_get_count(const PairCounts *pair_counts, uint32_t row_item,
                               uint32_t column_item)
{
    const PairCount *entry = pair_counts->entries + pair_counts->row_starts[row_item];
    size_t length = pair_counts->row_starts[row_item + 1] - pair_counts->row_starts[row_item];
    /* Unlike bsearch(), this binary search has no unpredictable branch. */
    for (; length > 1; length -= length / 2)
        entry += entry[length / 2].item <= column_item ? length / 2 : 0;
    return length == 1 && entry->item == column_item ? entry->count : 0;
}

/* Sorts each row by transposing the matrix, which is symmetric. */
static bool sort_rows(PairCounts *pair_counts, Budget *budget)
{
    uint32_t item_count = dictionary_get_size(pair_counts->items);
    const size_t *row_starts = pair_counts->row_starts;
    budget_auto PairCount *unsorted_entries = pair_counts->entries;
    budget_auto uint32_t *row_lengths = budget_alloc0(budget, item_count, sizeof *row_lengths);
    pair_counts->entries = budget_alloc(budget, row_starts[item_count], sizeof(PairCount));
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t item = 0; item < item_count; item++) {
        for (size_t i = row_starts[item]; i < row_starts[item + 1]; i++) {
            PairCount entry = unsorted_entries[i];
            pair_counts->entries[row_starts[entry.item] + row_lengths[entry.item]++] =
                (PairCount){item, entry.count};
        }
    }
    return true;
}

/* Fills the counts and the unsorted rows from `itemsets`, omitting the items with a flag. */
static bool fill_rows(PairCounts *pair_counts, const ItemsetList *itemsets,
                      const uint8_t *exclusion_flags, Budget *budget)
{
    uint32_t item_count = dictionary_get_size(pair_counts->items);
    pair_counts->item_counts = budget_alloc0(budget, item_count, sizeof(uint32_t));
    pair_counts->entries = budget_alloc(budget, itemsets->length, 2 * sizeof(PairCount));
    size_t *row_starts = pair_counts->row_starts =
        budget_alloc0(budget, (size_t)item_count + 1, sizeof *row_starts);
    if (budget_is_stopped(budget))
        return false;
    const Itemset *end = itemsets->sets + itemsets->length;
    for (const Itemset *itemset = itemsets->sets; itemset < end; itemset++) {
        if (combine_item_flags(exclusion_flags, itemset->items, itemset->size) != 0)
            continue;
        if (itemset->size == 1)
            pair_counts->item_counts[itemset->items[0]] = itemset->count;
        for (size_t side = 0; itemset->size == 2 && side < 2; side++)
            row_starts[itemset->items[side]]++;
    }
    for (uint32_t item = 0; item < item_count; item++)
        row_starts[item + 1] += row_starts[item];
    for (const Itemset *itemset = itemsets->sets; itemset < end; itemset++) {
        if (itemset->size != 2 || combine_item_flags(exclusion_flags, itemset->items, 2) != 0)
            continue;
        for (size_t side = 0; side < 2; side++)
            pair_counts->entries[--row_starts[itemset->items[side]]] =
                (PairCount){itemset->items[1 - side], itemset->count};
    }
    return true;
}

bool pair_counts_mine(PairCounts *pair_counts, Miner *miner, const Query *query, uint32_t min_count)
{
    SearchSpec search = {KIND_ALL,
                         min_count,
                         {1, query->recommendation.ranking == RANKING_POPULARITY ? 1 : 2},
                         .excluded_items = (const char *const *)query->itemset.excluded_items,
                         .selectors = search_selectors_from_query(query)};
    g_autoptr(Tree) tree = tree_new(miner->budget);
    pair_counts->items = miner->search(miner, &search, &tree->sink, &tree->n_itemsets);
    if (pair_counts->items == nullptr)
        return false;
    g_autoptr(ItemsetList) itemsets =
        itemset_list_from_tree(tree, pair_counts->items, miner->n_threads);
    budget_auto uint8_t *exclusion_flags =
        search_selectors_flag_items(&search.selectors, pair_counts->items, miner->budget);
    if (itemsets == nullptr || exclusion_flags == nullptr ||
        !fill_rows(pair_counts, itemsets, exclusion_flags, miner->budget))
        return false;
    g_clear_pointer(&itemsets, itemset_list_free);
    return sort_rows(pair_counts, miner->budget);
}
