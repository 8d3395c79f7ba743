/*
 * common/privacy/item_catalog.h: the items that the sites of a private dataset have agreed to
 * count.
 *
 * A catalog is a snapshot with one basket that contains all items in lexicographic order, so it can
 * be mapped to a hierarchy level in the same way as the data.
 */
#pragma once

#include "common/dataset/snapshot.h"

/* Reads a catalog from a single-column CSV file. Row order and duplicate rows are ignored. */
Snapshot *item_catalog_read(const char *path, bool fold_case, Budget *budget, GError **error);

/* Returns `items` in the catalog file format. Free the string with g_free(). */
char *item_catalog_to_csv(const Dictionary *items, Budget *budget, GError **error);

/*
 * Returns the number of items in `data` that are not in `catalog`, and appends up to MAX_EXAMPLES
 * of those items to `examples`.
 */
uint32_t item_catalog_count_unknown_items(const Snapshot *catalog, const Snapshot *data,
                                          GString *examples);

/* Returns the baskets of `data` without the items that are not in `catalog`. */
Snapshot *item_catalog_filter(const Snapshot *catalog, const Snapshot *data, Budget *budget,
                              GError **error);

/* Appends to `reply` a packed dictionary of the items whose catalog indexes remain in `indexes`. */
void item_catalog_write_names(const Snapshot *catalog, ByteReader *indexes, Buffer *reply);
