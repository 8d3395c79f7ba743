#include "proxy/releases/release_store.h"

#include <pthread.h>

#include "common/base/scoped_lock.h"
#include "common/storage/store.h"

struct ReleaseStore {
    Store *store;
    pthread_mutex_t lock;
    GHashTable *releases_by_dataset;
};

static const StoreSchema releases_schema = {
    .name = RELEASE_STORE,
    .format = 1,
    .create_sql = "CREATE TABLE releases (dataset TEXT PRIMARY KEY, number INTEGER NOT NULL,"
                  " content BLOB NOT NULL, checksum INTEGER NOT NULL)",
    .is_durable = true,
};

Release *release_store_find(ReleaseStore *release_store, const char *dataset)
{
    MUTEX_LOCK_SCOPED(&release_store->lock);
    Release *release = g_hash_table_lookup(release_store->releases_by_dataset, dataset);
    return release != nullptr ? release_ref(release) : nullptr;
}

static void publish_release(ReleaseStore *release_store, const char *dataset, Release *release)
{
    MUTEX_LOCK_SCOPED(&release_store->lock);
    g_hash_table_insert(release_store->releases_by_dataset, g_strdup(dataset),
                        release_ref(release));
}

static bool write_release(Store *store, const char *dataset, const Release *release, GError **error)
{
    g_auto(Buffer) content = {.budget = release->budget};
    release_pack(release, &content);
    if (!budget_check(release->budget, error))
        return false;
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    store_execute_sql(transaction, "REPLACE INTO releases VALUES (?1, ?2, ?3, checksum(?3))", "tib",
                      dataset, (int64_t)release->number, content.data, content.size);
    return store_commit(transaction, error);
}

bool release_store_put(ReleaseStore *release_store, const char *dataset, Release *release,
                       GError **error)
{
    g_autoptr(Release) previous_release = release_store_find(release_store, dataset);
    release->number = previous_release != nullptr ? previous_release->number + 1 : 1;
    bool is_written = write_release(release_store->store, dataset, release, error);
    publish_release(release_store, dataset, release);
    return is_written;
}

static Release *read_release(sqlite3_stmt *row, const char *store_name, GError **error)
{
    const void *content = nullptr;
    size_t size = 0;
    if (!store_get_verified_blob(row, 2, &content, &size)) {
        error_set(error, ERROR_BAD_DATA,
                  "%s.db: the release of dataset \"%s\" does not match its checksum; restore the "
                  "file from a backup",
                  store_name, store_get_text(row, 0));
        return nullptr;
    }
    Release *release = release_unpack(content, size, error);
    if (release != nullptr)
        release->number = (uint32_t)sqlite3_column_int64(row, 1);
    return release;
}

/* Adopts each release in `source` that is newer than the current release of its dataset. */
static bool load_releases(ReleaseStore *release_store, Store *source, GError **error)
{
    bool is_backup = source != release_store->store;
    g_autoptr(Transaction) transaction = store_begin_transaction(source, STORE_READ);
    sqlite3_stmt *rows =
        store_query(transaction, "SELECT dataset, number, content, checksum FROM releases", "");
    while (store_next_row(transaction, rows)) {
        const char *dataset = store_get_text(rows, 0);
        g_autoptr(Release) release =
            read_release(rows, is_backup ? RELEASE_STORE_BACKUP : RELEASE_STORE, error);
        if (release == nullptr)
            return false;
        g_autoptr(Release) current_release = release_store_find(release_store, dataset);
        if (current_release != nullptr && current_release->created_us >= release->created_us)
            continue;
        if (is_backup && !write_release(release_store->store, dataset, release, error))
            return false;
        publish_release(release_store, dataset, release);
    }
    return store_check_status(transaction, error);
}

static bool merge_backup(ReleaseStore *release_store, const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, RELEASE_STORE_BACKUP ".db", nullptr);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    StoreSchema backup_schema = releases_schema;
    backup_schema.name = RELEASE_STORE_BACKUP;
    Store *backup = store_open(directory, &backup_schema, error);
    bool is_merged = backup != nullptr && load_releases(release_store, backup, error);
    store_free(backup);
    return is_merged && store_remove_files(path, error);
}

ReleaseStore *release_store_open(const char *directory, GError **error)
{
    g_autoptr(ReleaseStore) release_store = g_new(ReleaseStore, 1);
    *release_store = (ReleaseStore){
        store_open(directory, &releases_schema, error), PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)release_unref)};
    return release_store->store != nullptr &&
                   load_releases(release_store, release_store->store, error) &&
                   (directory == nullptr || merge_backup(release_store, directory, error))
               ? g_steal_pointer(&release_store)
               : nullptr;
}

void release_store_free(ReleaseStore *release_store)
{
    if (release_store == nullptr)
        return;
    g_hash_table_unref(release_store->releases_by_dataset);
    store_free(release_store->store);
    g_free(release_store);
}
