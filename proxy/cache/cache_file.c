#include "proxy/cache/cache_file.h"

#include "common/base/steady_clock.h"
#include "common/query/query_line.h"

static const StoreMigration migrations[] = {
    {.sql = "CREATE TABLE usage (entry INTEGER NOT NULL REFERENCES entry ON DELETE CASCADE,"
            "  user TEXT NOT NULL, question TEXT NOT NULL, access_count INTEGER NOT NULL,"
            "  used_us INTEGER NOT NULL, PRIMARY KEY (entry, user))"},
    {.sql =
         "ALTER TABLE result ADD checksum INTEGER; UPDATE result SET checksum = checksum(packed)"},
};

/* Results are in a separate table, so that updating an access count does not rewrite a result. */
static const StoreSchema cache_schema = {
    .name = "cache",
    STORE_MIGRATIONS(migrations),
    .create_sql =
        "CREATE TABLE entry (id INTEGER PRIMARY KEY, dataset TEXT NOT NULL,"
        "  question TEXT NOT NULL, access_count INTEGER NOT NULL, heat REAL NOT NULL,"
        "  used_us INTEGER NOT NULL, is_basis INTEGER NOT NULL);"
        "CREATE TABLE result (entry INTEGER PRIMARY KEY REFERENCES entry ON DELETE CASCADE,"
        "  stamp TEXT NOT NULL, baskets INTEGER NOT NULL, mining_us INTEGER NOT NULL,"
        "  checked_us INTEGER NOT NULL, packed BLOB NOT NULL);",
    .is_rebuildable = true,
};

Store *cache_file_open(const char *directory, GError **error)
{
    return store_open(directory, &cache_schema, error);
}

/*
 * Converts the stored system time `system_us` to steady clock time. Returns zero, meaning unknown
 * age, if `system_us` is in the future.
 */
static int64_t convert_to_steady_time(int64_t system_us)
{
    return system_us > 0 && system_us <= g_get_real_time()
               ? system_us + steady_clock_get_correction_us()
               : 0;
}

static void read_usage_records(Transaction *transaction, CacheEntry *entry)
{
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT user, question, access_count, used_us FROM usage WHERE entry = ?", "i",
        entry->id);
    while (store_next_row(transaction, rows)) {
        bool is_same_query = g_str_equal(store_get_text(rows, 1), entry->key->query_line);
        g_autoptr(Query) query =
            is_same_query ? nullptr : query_line_parse(store_get_text(rows, 1), nullptr);
        g_autoptr(CacheKey) key =
            query != nullptr ? cache_key_new(entry->key->dataset, query) : nullptr;
        if (is_same_query || key != nullptr)
            entry_add_usage(entry, &(UsageRecord){(char *)store_get_text(rows, 0),
                                                  is_same_query ? entry->key : key,
                                                  (uint64_t)sqlite3_column_int64(rows, 2),
                                                  sqlite3_column_int64(rows, 3)});
    }
}

static CacheEntry *read_entry(sqlite3_stmt *row, const SiteRegistry *site_registry)
{
    const Dataset *dataset =
        site_registry_find_dataset(site_registry, store_get_text(row, 1), nullptr);
    g_autoptr(Query) query = query_line_parse(store_get_text(row, 2), nullptr);
    if (dataset == nullptr || query == nullptr)
        return nullptr;
    CacheEntry entry = {
        .id = sqlite3_column_int64(row, 0),
        .key = cache_key_new(dataset, query),
        .access_count = (uint64_t)sqlite3_column_int64(row, 3),
        .access_score = sqlite3_column_double(row, 4),
        .last_used_us = MIN(sqlite3_column_int64(row, 5), g_get_real_time()),
        .result = {.is_basis = sqlite3_column_int(row, 6) != 0,
                   .fingerprint = g_strdup(store_get_text(row, 7)),
                   .basket_count = (uint32_t)sqlite3_column_int64(row, 8),
                   .mining_time_us = sqlite3_column_int64(row, 9),
                   .checked_us = convert_to_steady_time(sqlite3_column_int64(row, 10)),
                   .size_bytes = (size_t)sqlite3_column_int64(row, 11)}};
    entry.is_refreshable = entry.access_count > 0;
    return g_memdup2(&entry, sizeof entry);
}

GPtrArray *cache_file_read(Store *store, const SiteRegistry *site_registry, GArray *deleted_ids,
                           GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(cache_entry_free);
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    sqlite3_stmt *rows = store_query(
        transaction,
        "SELECT id, dataset, question, access_count, heat, used_us, is_basis, stamp, baskets,"
        "  mining_us, checked_us, length(packed) FROM entry LEFT JOIN result ON entry = id",
        "");
    while (store_next_row(transaction, rows)) {
        CacheEntry *entry = read_entry(rows, site_registry);
        int64_t id = sqlite3_column_int64(rows, 0);
        if (entry != nullptr)
            g_ptr_array_add(entries, entry);
        else
            g_array_append_val(deleted_ids, id);
    }
    for (guint i = 0; i < entries->len; i++)
        read_usage_records(transaction, entries->pdata[i]);
    return store_check_status(transaction, error) ? g_steal_pointer(&entries) : nullptr;
}

GBytes *cache_file_read_result(Store *store, const CacheEntry *entry, Budget *budget)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT packed, checksum FROM result WHERE entry = ? AND stamp = ?", "it",
        entry->id, entry->result.fingerprint);
    const void *bytes = nullptr;
    size_t size = 0;
    if (!store_next_row(transaction, rows) || !store_get_verified_blob(rows, 0, &bytes, &size))
        return nullptr;
    void *copy = budget_alloc(budget, size, 1);
    return copy != nullptr
               ? g_bytes_new_with_free_func(memcpy(copy, bytes, size), size, budget_free, copy)
               : nullptr;
}

static void write_usage_records(Transaction *transaction, const CacheEntry *entry)
{
    store_execute_sql(transaction, "DELETE FROM usage WHERE entry = ?", "i", entry->id);
    for (guint i = 0; entry->usage_records != nullptr && i < entry->usage_records->len; i++) {
        const UsageRecord *usage = &g_array_index(entry->usage_records, UsageRecord, i);
        store_execute_sql(transaction, "INSERT INTO usage VALUES (?, ?, ?, ?, ?)", "ittii",
                          entry->id, usage->user, usage->key->query_line,
                          (int64_t)usage->access_count, usage->last_used_us);
    }
}

static void write_entry(Transaction *transaction, const CacheEntry *entry)
{
    const CachedResult *result = &entry->result;
    store_execute_sql(
        transaction,
        "INSERT INTO entry VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE"
        "  SET access_count = ?4, heat = ?5, used_us = ?6, is_basis = ?7",
        "ittidii", entry->id, entry->key->dataset->name, entry->key->query_line,
        (int64_t)entry->access_count, entry->access_score, entry->last_used_us,
        (int64_t)result->is_basis);
    write_usage_records(transaction, entry);
    if (entry->is_result_dirty)
        store_execute_sql(transaction, "DELETE FROM result WHERE entry = ?", "i", entry->id);
    if (entry->is_result_dirty && result->packed != nullptr)
        store_execute_sql(
            transaction, "INSERT INTO result VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum(?6))",
            "itiiib", entry->id, result->fingerprint, (int64_t)result->basket_count,
            result->mining_time_us, MAX(result->checked_us - steady_clock_get_correction_us(), 0),
            g_bytes_get_data(result->packed, nullptr), g_bytes_get_size(result->packed));
    if (!entry->is_result_dirty && result->checked_us == 0)
        store_execute_sql(transaction,
                          "UPDATE result SET checked_us = 0 WHERE entry = ? AND checked_us > 0",
                          "i", entry->id);
}

bool cache_file_write(Store *store, const GArray *deleted_ids, const GPtrArray *changed_entries,
                      GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(store, changed_entries->len > 0 ? STORE_WRITE : STORE_DELETE);
    for (guint i = 0; i < deleted_ids->len; i++)
        store_execute_sql(transaction, "DELETE FROM entry WHERE id = ?", "i",
                          g_array_index(deleted_ids, int64_t, i));
    for (guint i = 0; i < changed_entries->len; i++)
        write_entry(transaction, changed_entries->pdata[i]);
    return store_commit(transaction, error);
}
