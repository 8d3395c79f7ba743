/* common/query/search_selectors.h: the "any of these" constraints of an itemset search. */
#pragma once

#include "common/query/item_selector.h"

/* The part of a pattern that must contain an item of a selector. */
typedef enum {
    SELECTOR_ITEMSET,
    SELECTOR_ANTECEDENT,
    SELECTOR_CONSEQUENT,
    N_SELECTOR_SCOPES
} SelectorScope;

/* The flag of an excluded item. The flag of a required selector is 1 << SelectorScope. */
constexpr uint8_t SELECTOR_FLAG_EXCLUDED = 1 << N_SELECTOR_SCOPES;

/* Each pointer is borrowed from a Query, and is nullptr if the query has no such constraint. */
typedef struct {
    /* An itemset must contain at least one item of each of these selectors. */
    const ItemSelector *required[N_SELECTOR_SCOPES];
    const ItemSelector *excluded; /* An itemset must not contain any item of this selector. */
} SearchSelectors;

struct Query;
SearchSelectors search_selectors_from_query(const struct Query *query);

/*
 * Returns the flags of the required selectors. An itemset satisfies `selectors` if the bitwise OR
 * of its items' flags equals this mask.
 */
uint8_t search_selectors_get_required_mask(const SearchSelectors *selectors);

static inline bool search_selectors_are_set(const SearchSelectors *selectors)
{
    return selectors->excluded != nullptr || search_selectors_get_required_mask(selectors) != 0;
}

/*
 * Returns the flags of each entry of `items`, or nullptr if `budget` is exhausted. Free the array
 * with budget_free().
 */
[[nodiscard]] uint8_t *search_selectors_flag_items(const SearchSelectors *selectors,
                                                   const Dictionary *items, Budget *budget);

/* Returns the bitwise OR of `item_flags` over the `n_items` ids in `items`. */
static inline uint8_t combine_item_flags(const uint8_t *item_flags, const uint32_t *items,
                                         uint32_t n_items)
{
    uint8_t combined_flags = 0;
    for (uint32_t i = 0; i < n_items; i++)
        combined_flags |= item_flags[items[i]];
    return combined_flags;
}
