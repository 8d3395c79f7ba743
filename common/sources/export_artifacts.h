/*
 * common/sources/export_artifacts.h: detects the artifacts that spreadsheets and export tools
 * introduce into ids and items.
 */
#pragma once

#include "common/base/error.h"
#include "common/dataset/snapshot.h"
#include "common/text/rows.h"

/*
 * Returns whether `text` is a long number that a spreadsheet has rounded to scientific notation,
 * such as 4.00638E+12.
 */
static inline bool export_artifacts_is_rounded(Cell text)
{
    const char *chars = text.text;
    size_t length = text.length;
    return length >= strlen("1E+12") && chars[length - 3] == '+' &&
           g_ascii_toupper(chars[length - 4]) == 'E' && g_ascii_isdigit(chars[0]) &&
           (length == strlen("1E+12") || chars[1] == '.' || chars[1] == ',');
}

/*
 * Fails if `id`, which is a basket id or one column of a composite id, has been rounded to
 * scientific notation.
 */
static inline bool export_artifacts_check_id(Cell id, GError **error)
{
    return !export_artifacts_is_rounded(id) ||
           error_set(error, ERROR_BAD_DATA,
                     "a basket id looks like 1.23E+15: a spreadsheet has rounded it, which merges "
                     "distinct baskets; export the ids as text");
}

/*
 * Adds a warning to `snapshot` for each kind of artifact in its items. The items are left
 * unchanged, because they may be intentional.
 */
void export_artifacts_check_items(Snapshot *snapshot);
