/*
 * common/sources/graph_mapping/label_path.h: a label and its ancestor groups, encoded as one
 * NUL-separated string.
 */
#pragma once

#include "common/sources/graph_mapping/table_loader.h"

/* Returns the most specific level of the label path `id`. */
static inline Cell label_path_get_label(const Dictionary *label_paths, uint32_t id)
{
    return cell_from_string(dictionary_get_text(label_paths, id));
}

/*
 * Returns the parent of `level`, which must be a level of the label path `id`. The returned text is
 * nullptr at the root.
 */
static inline Cell label_path_get_parent(const Dictionary *label_paths, uint32_t id, Cell level)
{
    const char *end = dictionary_get_text(label_paths, id) + dictionary_get_length(label_paths, id);
    return level.text + level.length < end ? cell_from_string(level.text + level.length + 1)
                                           : (Cell){0};
}

/* Fails if a label is invalid or has inconsistent parent groups. The error names the class. */
bool label_paths_check(const MappedRows *rows, GError **error);
