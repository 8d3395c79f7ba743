/* common/base/item.h: the canonical form of an item, used for both data and queries. */
#pragma once

#include "common/base/dictionary.h"

enum { ITEM_MAX_BYTES = 4096 };

/*
 * Trims white space, replaces no-break spaces, folds case if `fold_case` is set, and composes to
 * Unicode NFC. The result may be empty; free it with g_free(). Fails with ERROR_BAD_DATA if `text`
 * is too long, is not UTF-8, or contains a character that is invalid in XML.
 */
char *item_normalize(const char *text, size_t length, bool fold_case, GError **error);

/* These functions detect no-break spaces, which the items of release 0.1.0 can contain. */
bool item_has_no_break_space(const char *text);
bool item_dictionary_has_no_break_space(const Dictionary *items);
