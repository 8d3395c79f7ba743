#include "common/query/itemset_filter.h"

#include "common/query/subsets.h"

enum { ITEM_REQUIRED = 1, ITEM_EXCLUDED = 2 };

/*
 * The largest subset that is stored on the stack. A generator of n items has 2^n subsets that are
 * generators too, so longer generators cannot be enumerated in practice.
 */
enum { MAX_STACK_SUBSET_SIZE = 64 };

typedef struct {
    const ItemsetList *list;
    const uint8_t *item_flags;
    uint32_t n_baskets, min_size;
    bool *is_generator;
} GeneratorFilter;

void itemset_filter_flag_items(uint8_t *item_flags, const Dictionary *items,
                               const char *const *names, uint8_t flag)
{
    for (; names != nullptr && *names != nullptr; names++) {
        uint32_t item = dictionary_find(items, *names, strlen(*names));
        if (item != DICTIONARY_NONE)
            item_flags[item] |= flag;
    }
}

static void evaluate_generator(void *context, uint32_t itemset_index, SubsetFinder *finder)
{
    const GeneratorFilter *filter = context;
    const Itemset *itemset = &filter->list->sets[itemset_index];
    uint32_t size = itemset->size - 1;
    uint32_t stack_subset[MAX_STACK_SUBSET_SIZE];
    g_autofree uint32_t *heap_subset =
        size > MAX_STACK_SUBSET_SIZE ? g_new(uint32_t, size) : nullptr;
    uint32_t *subset = memcpy(heap_subset != nullptr ? heap_subset : stack_subset,
                              itemset->items + 1, size * sizeof *subset);
    uint64_t hash = itemset_index_hash(finder->index, itemset->items, itemset->size);
    bool is_less_frequent = itemset->count < filter->n_baskets;
    for (uint32_t omitted_index = 0; is_less_frequent && size > 0 && omitted_index <= size;
         omitted_index++) {
        uint32_t item = itemset->items[omitted_index];
        uint64_t subset_hash = hash - finder->index->item_hashes[item];
        /*
         * The search returned every generator that has at least `min_size` items and contains the
         * required items, so only other subsets may need counting.
         */
        bool is_outside_search_space = filter->item_flags[item] || size < filter->min_size;
        const IndexSlot *slot = is_outside_search_space
                                    ? subsets_find_slot(finder, subset_hash, subset, size)
                                    : itemset_index_find(finder->index, subset_hash, subset, size);
        is_less_frequent = slot != nullptr ? slot->count > itemset->count : is_outside_search_space;
        /*
         * Most long candidates are not generators, so stop at the first uncounted subset instead of
         * requesting counts for all subsets.
         */
        is_less_frequent &= slot != nullptr || size >= filter->min_size;
        if (omitted_index < size)
            subset[omitted_index] = item;
    }
    filter->is_generator[itemset_index] = is_less_frequent;
}

bool itemset_filter_retain_generators(ItemsetList *list, const Dictionary *items,
                                      const SearchSpec *search, Miner *miner)
{
    size_t length = list->length;
    budget_auto uint8_t *item_flags = budget_alloc0(miner->budget, dictionary_get_size(items), 1);
    budget_auto bool *is_generator = budget_alloc(miner->budget, length, sizeof *is_generator);
    if (item_flags == nullptr || is_generator == nullptr)
        return false;
    itemset_filter_flag_items(item_flags, items, search->required_items, ITEM_REQUIRED);
    for (SelectorScope scope = 0; scope < N_SELECTOR_SCOPES; scope++)
        item_selector_flag_items(search->selectors.required[scope], items, item_flags,
                                 ITEM_REQUIRED);
    GeneratorFilter filter = {list, item_flags, miner->n_baskets, search->sizes.min, is_generator};
    if (!subsets_visit_itemsets(list, items, miner, evaluate_generator, &filter))
        return false;
    list->length = 0;
    for (size_t i = 0; i < length; i++) {
        list->sets[list->length] = list->sets[i];
        list->length += is_generator[i];
    }
    return true;
}

bool itemset_filter_remove_ancestors(ItemsetList *list, const Dictionary *items,
                                     const Hierarchy *hierarchy)
{
    Budget *budget = list->arena.budget;
    budget_auto AncestorTable *ancestors = ancestor_table_new(hierarchy, items, budget);
    budget_auto size_t *last_descendant_itemset =
        budget_alloc0(budget, dictionary_get_size(items), sizeof(size_t));
    if (ancestors == nullptr || last_descendant_itemset == nullptr)
        return false;
    for (size_t i = 0; i < list->length; i++) {
        Itemset *itemset = &list->sets[i];
        uint32_t *members = (uint32_t *)itemset->items;
        for (size_t j = 0; j < (size_t)itemset->size * ancestors->n_levels; j++) {
            size_t member = members[j / ancestors->n_levels];
            uint32_t group =
                ancestors->groups[member * ancestors->n_levels + j % ancestors->n_levels];
            if (group != DICTIONARY_NONE)
                last_descendant_itemset[group] = i + 1;
        }
        uint32_t size = 0;
        for (uint32_t j = 0; j < itemset->size; j++) {
            members[size] = members[j];
            size += last_descendant_itemset[members[j]] != i + 1;
        }
        itemset->size = size;
    }
    return true;
}

bool itemset_filter_apply_constraints(ItemsetList *list, const Dictionary *items,
                                      const SearchSpec *search)
{
    budget_auto uint8_t *item_flags =
        budget_alloc0(list->arena.budget, dictionary_get_size(items), 1);
    budget_auto uint8_t *selector_flags =
        search_selectors_flag_items(&search->selectors, items, list->arena.budget);
    if (item_flags == nullptr || selector_flags == nullptr)
        return false;
    uint8_t required_mask = search_selectors_get_required_mask(&search->selectors);
    itemset_filter_flag_items(item_flags, items, search->required_items, ITEM_REQUIRED);
    itemset_filter_flag_items(item_flags, items, search->excluded_items, ITEM_EXCLUDED);
    uint32_t n_required =
        search->required_items != nullptr ? g_strv_length((GStrv)search->required_items) : 0;
    size_t length = list->length;
    list->length = 0;
    for (size_t i = 0; i < length; i++) {
        Itemset itemset = list->sets[i];
        uint32_t n_required_present = 0;
        uint8_t combined_flags = 0;
        for (uint32_t j = 0; j < itemset.size; j++) {
            n_required_present += item_flags[itemset.items[j]] & ITEM_REQUIRED;
            combined_flags |= item_flags[itemset.items[j]];
        }
        if (n_required_present == n_required && (combined_flags & ITEM_EXCLUDED) == 0 &&
            itemset.size >= search->sizes.min && itemset.size <= search->sizes.max &&
            combine_item_flags(selector_flags, itemset.items, itemset.size) == required_mask)
            list->sets[list->length++] = itemset;
    }
    return true;
}
