#include "common/query/search_selectors.h"

#include "common/query/query.h"

static const ItemSelector *get_nonempty_selector(const ItemSelector *selector)
{
    return item_selector_is_empty(selector) ? nullptr : selector;
}

SearchSelectors search_selectors_from_query(const Query *query)
{
    return (SearchSelectors){
        .required = {[SELECTOR_ITEMSET] = get_nonempty_selector(&query->itemset.with_any),
                     [SELECTOR_ANTECEDENT] = get_nonempty_selector(&query->antecedent.with_any),
                     [SELECTOR_CONSEQUENT] = get_nonempty_selector(&query->consequent.with_any)},
        .excluded = get_nonempty_selector(&query->itemset.without_any)};
}

uint8_t search_selectors_get_required_mask(const SearchSelectors *selectors)
{
    uint8_t mask = 0;
    for (SelectorScope scope = 0; scope < N_SELECTOR_SCOPES; scope++)
        mask |= (uint8_t)((selectors->required[scope] != nullptr) << scope);
    return mask;
}

uint8_t *search_selectors_flag_items(const SearchSelectors *selectors, const Dictionary *items,
                                     Budget *budget)
{
    uint8_t *item_flags = budget_alloc0(budget, dictionary_get_size(items), 1);
    if (item_flags == nullptr)
        return nullptr;
    for (SelectorScope scope = 0; scope < N_SELECTOR_SCOPES; scope++)
        item_selector_flag_items(selectors->required[scope], items, item_flags,
                                 (uint8_t)(1 << scope));
    item_selector_flag_items(selectors->excluded, items, item_flags, SELECTOR_FLAG_EXCLUDED);
    return item_flags;
}
