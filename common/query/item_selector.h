/*
 * common/query/item_selector.h: a set of items that is specified by names and wildcard patterns.
 *
 * In a pattern, "*" matches any text, "\*" is an asterisk and "\\" is a backslash.
 */
#pragma once

#include "common/base/dictionary.h"
#include "common/query/query_value.h"

/* Both lists are sorted and free of duplicates. */
typedef struct {
    GStrv items;     /* The values without a wildcard, unescaped. */
    GStrv wildcards; /* The values with at least one wildcard, such as "age=*". */
} ItemSelector;

/* The value type of options whose Query field is an ItemSelector. */
extern const ValueType value_selector;

void item_selector_clear(ItemSelector *selector);

static inline bool item_selector_is_empty(const ItemSelector *selector)
{
    return *selector->items == nullptr && *selector->wildcards == nullptr;
}

/* Returns whether the entire text of `item` matches the pattern `wildcard`. */
bool wildcard_matches_item(const char *wildcard, const char *item);

/*
 * Sets `flag` in `item_flags[id]` for each entry of `items` that `selector` contains. `selector`
 * may be nullptr.
 */
void item_selector_flag_items(const ItemSelector *selector, const Dictionary *items,
                              uint8_t *item_flags, uint8_t flag);
