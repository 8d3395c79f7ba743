/*
 * A query can be derived from a basis only if it names every item that the basis requires. Each
 * entry is therefore filed under its first required item, or under "" if it has none.
 */
#include "proxy/cache/basis_index.h"

GHashTable *basis_index_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)g_hash_table_unref);
}

static char *format_bucket_name(const CacheKey *key, const char *item)
{
    return g_strdup_printf("%s/%zu:%s%s", key->dataset->name, strlen(key->scope), key->scope, item);
}

static char *format_entry_bucket_name(const CacheEntry *entry)
{
    const char *item = *entry->key->query->itemset.required_items;
    return format_bucket_name(entry->key, item != nullptr ? item : "");
}

void basis_index_add(GHashTable *index, CacheEntry *entry)
{
    g_autofree char *name = format_entry_bucket_name(entry);
    GHashTable *bucket = g_hash_table_lookup(index, name);
    if (bucket == nullptr) {
        bucket = g_hash_table_new(nullptr, nullptr);
        g_hash_table_insert(index, g_steal_pointer(&name), bucket);
    }
    g_hash_table_add(bucket, entry);
}

void basis_index_remove(GHashTable *index, const CacheEntry *entry)
{
    g_autofree char *name = format_entry_bucket_name(entry);
    GHashTable *bucket = g_hash_table_lookup(index, name);
    if (bucket != nullptr && g_hash_table_remove(bucket, entry) && g_hash_table_size(bucket) == 0)
        g_hash_table_remove(index, name);
}

static void add_items(GHashTable *item_set, GStrv items)
{
    for (; *items != nullptr; items++)
        g_hash_table_add(item_set, *items);
}

GList *basis_index_find(GHashTable *index, const CacheKey *key)
{
    const Query *query = key->query;
    g_autoptr(GHashTable) item_set = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(item_set, (char *)"");
    add_items(item_set, query->itemset.required_items);
    /* A basis covers a count query only if it contains the first of the requested itemsets. */
    if (query->itemsets_to_count->len > 0)
        add_items(item_set, query->itemsets_to_count->pdata[0]);
    GList *entries = nullptr;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, item_set);
    for (void *item = nullptr; g_hash_table_iter_next(&iter, &item, nullptr);) {
        g_autofree char *name = format_bucket_name(key, item);
        GHashTable *bucket = g_hash_table_lookup(index, name);
        if (bucket != nullptr)
            entries = g_list_concat(g_hash_table_get_keys(bucket), entries);
    }
    return entries;
}
