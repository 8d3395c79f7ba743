/* common/dataset/code_map.h: maps a site's local item codes to the federation's common codes. */
#pragma once

#include "common/base/dictionary.h"

typedef struct CodeMap CodeMap;

/*
 * Reads a code map from the CSV file at `path`. The file has the columns "local" and "common", or
 * exactly two columns in that order. `name` identifies the file in errors.
 */
CodeMap *code_map_read(const char *path, const char *name, bool fold_case, Budget *budget,
                       GError **error);
void code_map_free(CodeMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeMap, code_map_free)

/*
 * Returns the common code for the normalised `item`, or `item` itself if the map does not contain
 * it.
 */
const char *code_map_apply(const CodeMap *map, const char *item);

/* Returns whether code_map_apply() has found any item in `map`. */
bool code_map_has_matched_item(const CodeMap *map);
