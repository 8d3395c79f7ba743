/* common/query/pattern_text.h: an itemset or rule as one string, for use as a key. */
#pragma once

#include "common/query/query_result.h"

/* Items cannot contain these control characters. */
#define PATTERN_ITEM_SEPARATOR "\x1f"
#define PATTERN_SIDE_SEPARATOR "\x1e"

void pattern_text_append(GString *text, const Dictionary *items, Itemset itemset);

/* Sets `text` to pattern `index` of a ranked `result`, and returns the pattern's count. */
uint32_t pattern_text_format(GString *text, const QueryResult *result, size_t index);

/* Returns the number of items in the pattern `text`, counting both sides of a rule. */
unsigned pattern_text_count_items(const char *text);

/*
 * Returns the items of the consequent of `text` if `is_consequent` is set, and otherwise the items
 * of the itemset or antecedent. Free the list with g_strfreev().
 */
GStrv pattern_text_get_side(const char *text, bool is_consequent);

/*
 * Returns the pattern `text` in human-readable form, such as "bread, jam => butter". Free the
 * string with g_free().
 */
char *pattern_text_to_display(const char *text);
