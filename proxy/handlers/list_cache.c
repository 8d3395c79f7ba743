#include "proxy/handlers/list_cache.h"

#include "common/base/error.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"

enum { DEFAULT_ENTRY_LIMIT = 20, MAX_ENTRY_LIMIT = 10000 };

/* The access count of a query or an item. The strings are borrowed from a cache entry. */
typedef struct {
    const char *dataset, *text;
    uint64_t access_count;
    const CacheEntry *entry;
} AccessCount;

static int compare_dataset_and_text(const void *a, const void *b)
{
    const AccessCount *left = a;
    const AccessCount *right = b;
    int order = strcmp(left->dataset, right->dataset);
    return order != 0 ? order : strcmp(left->text, right->text);
}

static int compare_count_descending(const void *a, const void *b)
{
    uint64_t left = ((const AccessCount *)a)->access_count;
    uint64_t right = ((const AccessCount *)b)->access_count;
    return left != right ? (left < right) - (left > right) : compare_dataset_and_text(a, b);
}

/* Appends each distinct item in the query of `entry` to `items`. */
static void append_query_items(GArray *items, const CacheEntry *entry)
{
    g_autoptr(GPtrArray) lists = query_get_item_lists(entry->key->query);
    g_autoptr(GHashTable) seen_items = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < lists->len; i++) {
        for (GStrv item = *(GStrv *)lists->pdata[i]; *item != nullptr; item++) {
            AccessCount item_count = {entry->key->dataset->name, *item, entry->access_count, entry};
            if (g_hash_table_add(seen_items, *item))
                g_array_append_val(items, item_count);
        }
    }
}

static void sum_equal_items(GArray *items)
{
    g_array_sort(items, compare_dataset_and_text);
    guint n_distinct = 0;
    for (guint i = 0; i < items->len; i++) {
        const AccessCount *item = &g_array_index(items, AccessCount, i);
        if (n_distinct > 0 &&
            compare_dataset_and_text(&g_array_index(items, AccessCount, n_distinct - 1), item) == 0)
            g_array_index(items, AccessCount, n_distinct - 1).access_count += item->access_count;
        else
            g_array_index(items, AccessCount, n_distinct++) = *item;
    }
    g_array_set_size(items, n_distinct);
}

static int sort_and_limit_counts(GArray *counts, int top)
{
    g_array_sort(counts, compare_count_descending);
    return (int)MIN(counts->len, (guint)top);
}

/*
 * Returns whether `entry`, a copy of a cache entry, is visible to the caller. Only the dataset's
 * administrators may view all users' requests; for other users, `entry` is reduced to the caller's
 * usage.
 */
static bool restrict_entry_to_caller(const ServerCall *call, CacheEntry *entry)
{
    const Proxy *proxy = call->context;
    const char *dataset = entry->key->dataset->name;
    if (!authorization_can_read(call, dataset))
        return false;
    if (accounts_check_dataset(proxy->accounts, call->user, PERMISSION_ADMINISTER, dataset,
                               nullptr))
        return true;
    const UsageRecord *usage = entry_find_usage(entry, call->user);
    if (usage == nullptr)
        return false;
    cache_key_unref(entry->key);
    entry->key = cache_key_ref(usage->key);
    entry->access_count = usage->access_count;
    entry->last_used_us = usage->last_used_us;
    return true;
}

bool list_cache(ServerCall *call, const struct _fm__ListCache *request,
                struct _fm__ListCacheResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    struct soap *soap = call->soap;
    int top = request->top != nullptr ? *request->top : DEFAULT_ENTRY_LIMIT;
    if (top < 1 || top > MAX_ENTRY_LIMIT)
        return error_set(error, ERROR_BAD_REQUEST, "top must be from 1 to %d", MAX_ENTRY_LIMIT);
    const Dataset *requested_dataset = nullptr;
    if (request->dataset != nullptr) {
        requested_dataset =
            authorization_get_dataset(call, request->dataset, PERMISSION_READ, error);
        if (requested_dataset == nullptr)
            return false;
    }
    g_autoptr(GPtrArray) entries = cache_list(proxy->cache, requested_dataset, call->user);
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(AccessCount));
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(AccessCount));
    for (guint i = 0; i < entries->len; i++) {
        CacheEntry *entry = entries->pdata[i];
        if (!restrict_entry_to_caller(call, entry))
            continue;
        response->entries++;
        AccessCount query_count = {entry->key->dataset->name, entry->key->query_line,
                                   entry->access_count, entry};
        response->bytes += (LONG64)entry->result.size_bytes;
        if (entry->access_count == 0)
            continue;
        g_array_append_val(queries, query_count);
        append_query_items(items, entry);
    }
    sum_equal_items(items);

    response->__sizequestion = sort_and_limit_counts(queries, top);
    response->question =
        soap_types_alloc(soap, response->__sizequestion, sizeof *response->question);
    for (int i = 0; i < response->__sizequestion; i++) {
        const AccessCount *row = &g_array_index(queries, AccessCount, i);
        response->question[i] = (struct fm__CachedQuestion){
            soap_types_copy_string(soap, row->dataset), soap_types_copy_string(soap, row->text),
            (LONG64)row->access_count, row->entry->last_used_us / G_USEC_PER_SEC,
            (LONG64)row->entry->result.size_bytes};
    }
    response->__sizeitem = sort_and_limit_counts(items, top);
    response->item = soap_types_alloc(soap, response->__sizeitem, sizeof *response->item);
    for (int i = 0; i < response->__sizeitem; i++) {
        const AccessCount *row = &g_array_index(items, AccessCount, i);
        response->item[i] = (struct fm__AskedItem){soap_types_copy_string(soap, row->dataset),
                                                   soap_types_copy_string(soap, row->text),
                                                   (LONG64)row->access_count};
    }
    return true;
}
