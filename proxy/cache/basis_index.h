/*
 * proxy/cache/basis_index.h: the cache entries from whose results more specific queries can be
 * derived, grouped so that a lookup skips those with another scope or an unrelated required item.
 */
#pragma once

#include "proxy/cache/entry.h"

/* An index is a hash table that borrows its entries. Free it with g_hash_table_unref(). */
[[nodiscard]] GHashTable *basis_index_new(void);

void basis_index_add(GHashTable *index, CacheEntry *entry);

/* Removes `entry` from `index` if it is present. */
void basis_index_remove(GHashTable *index, const CacheEntry *entry);

/*
 * Returns the entries with the dataset and scope of `key` whose item constraints may cover its
 * query. Free the list with g_list_free().
 */
[[nodiscard]] GList *basis_index_find(GHashTable *index, const CacheKey *key);
