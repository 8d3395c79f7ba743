#include "proxy/cache/entry.h"

CachedResult cached_result_copy(const CachedResult *result)
{
    CachedResult copy = *result;
    copy.fingerprint = g_strdup(result->fingerprint);
    copy.site_versions = site_versions_ref(result->site_versions);
    copy.packed = result->packed != nullptr ? g_bytes_ref(result->packed) : nullptr;
    return copy;
}

void cached_result_clear(CachedResult *result)
{
    g_free(result->fingerprint);
    site_versions_unref(result->site_versions);
    g_bytes_unref(result->packed);
    *result = (CachedResult){0};
}

CacheEntry *cache_entry_copy(const CacheEntry *entry)
{
    CacheEntry *copy = g_memdup2(entry, sizeof *entry);
    copy->key = cache_key_ref(entry->key);
    copy->result = cached_result_copy(&entry->result);
    copy->usage_records = nullptr;
    copy->lru_link = (GList){0};
    return copy;
}

static void clear_usage(void *pointer)
{
    UsageRecord *usage = pointer;
    g_free(usage->user);
    cache_key_unref(usage->key);
}

UsageRecord *entry_add_usage(CacheEntry *entry, const UsageRecord *usage)
{
    if (entry->usage_records == nullptr) {
        entry->usage_records = g_array_new(false, false, sizeof(UsageRecord));
        g_array_set_clear_func(entry->usage_records, clear_usage);
    }
    UsageRecord copy = {g_strdup(usage->user), cache_key_ref(usage->key), usage->access_count,
                        usage->last_used_us};
    g_array_append_val(entry->usage_records, copy);
    return &g_array_index(entry->usage_records, UsageRecord, entry->usage_records->len - 1);
}

UsageRecord *entry_find_usage(const CacheEntry *entry, const char *user)
{
    for (guint i = 0; entry->usage_records != nullptr && i < entry->usage_records->len; i++) {
        if (g_str_equal(g_array_index(entry->usage_records, UsageRecord, i).user, user))
            return &g_array_index(entry->usage_records, UsageRecord, i);
    }
    return nullptr;
}

void cache_entry_free(void *entry)
{
    g_clear_pointer(&((CacheEntry *)entry)->usage_records, g_array_unref);
    cache_key_unref(((CacheEntry *)entry)->key);
    cached_result_clear(&((CacheEntry *)entry)->result);
    g_free(entry);
}
