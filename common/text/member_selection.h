/* common/text/member_selection.h: selects the member of an archive that contains the data. */
#pragma once

#include <glib.h>

/* Returns whether `paths` are the members of an Office Open XML file, such as a workbook. */
[[nodiscard]] bool member_selection_is_office_document(const GPtrArray *paths);

/*
 * Returns the element of `paths` that has the path or base name `*requested_name`. If
 * `*requested_name` is nullptr, returns the only element that is not metadata. Fails with
 * ERROR_BAD_DATA, listing the members of `archive_name`, unless exactly one element matches.
 *
 * `*requested_name` is then replaced by its remainder, such as "a.csv" for "inner.zip/a.csv", or by
 * nullptr.
 */
[[nodiscard]] const char *member_selection_find_path(const GPtrArray *paths,
                                                     const char **requested_name,
                                                     const char *archive_name, GError **error);
