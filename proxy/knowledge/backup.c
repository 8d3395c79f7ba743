#include "proxy/knowledge/backup.h"

#include <sqlite3.h>
#include <xxhash.h>

#include "common/base/error.h"
#include "proxy/sites/site_store.h"

#define MAGIC "fedmine backup\n"

enum { BACKUP_FORMAT = 1, BUSY_TIMEOUT_MS = 30000 };

/* SQLite header bytes that enable the write-ahead log, which an in-memory database cannot use. */
enum { JOURNAL_KIND_OFFSET = 18, JOURNAL_KIND_BYTES = 2, ROLLBACK_JOURNAL = 1 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Returns the first column of the first row of `sql`, or nullptr. */
static char *query_single_text(sqlite3 *database, const char *sql)
{
    g_autoptr(sqlite3_stmt) statement = nullptr;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, nullptr) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return nullptr;
    return g_strdup((const char *)sqlite3_column_text(statement, 0));
}

static int64_t query_single_integer(sqlite3 *database, const char *sql)
{
    g_autofree char *text = query_single_text(database, sql);
    return text != nullptr ? g_ascii_strtoll(text, nullptr, 10) : 0;
}

/*
 * Opens the store file `name` read-only and starts a read transaction. A failure is reported by the
 * first statement that uses the connection.
 */
static sqlite3 *open_live_database(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    sqlite3 *database = nullptr;
    if (sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, nullptr) == SQLITE_OK) {
        sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
        sqlite3_exec(database, "BEGIN; SELECT count(*) FROM sqlite_schema", nullptr, nullptr,
                     nullptr);
    }
    return database;
}

/* Opens an in-memory database backed by the caller's `bytes`. */
static sqlite3 *open_in_memory(uint8_t *bytes, size_t size, size_t capacity, unsigned flags)
{
    sqlite3 *database = nullptr;
    if (sqlite3_open(":memory:", &database) == SQLITE_OK)
        sqlite3_deserialize(database, "main", bytes, (sqlite3_int64)size, (sqlite3_int64)capacity,
                            flags);
    return database;
}

static void close_database(void *database)
{
    sqlite3_close(database);
}

/*
 * Orders store file names alphabetically, with the site store first. The site store records
 * completed purges, so its snapshot must be taken before the others.
 */
static int compare_store_names(const void *a, const void *b)
{
    const char *left_name = *(char *const *)a;
    const char *right_name = *(char *const *)b;
    int order =
        g_str_equal(right_name, SITE_STORE ".db") - g_str_equal(left_name, SITE_STORE ".db");
    return order != 0 ? order : strcmp(left_name, right_name);
}

static const BackupSelection *find_selection(const BackupSelection *selection, const char *name)
{
    while (selection->name != nullptr && !g_str_equal(selection->name, name))
        selection++;
    return selection->name != nullptr ? selection : nullptr;
}

static GPtrArray *list_store_files(const char *directory, const BackupSelection *selection)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory_stream = g_dir_open(directory, 0, nullptr);
    for (const char *name = nullptr;
         directory_stream != nullptr && (name = g_dir_read_name(directory_stream)) != nullptr;) {
        if (selection != nullptr ? find_selection(selection, name) != nullptr
                                 : g_str_has_suffix(name, ".db"))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, compare_store_names);
    return names;
}

/*
 * Runs `delete_sql` on the database image in `bytes` and overwrites the deleted content. The size
 * of the image does not change.
 */
static int delete_rows(uint8_t *bytes, size_t size, const char *delete_sql)
{
    g_autoptr(sqlite3) database_copy = open_in_memory(bytes, size, size, 0);
    int status = sqlite3_exec(database_copy, "PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON",
                              nullptr, nullptr, nullptr);
    return status == SQLITE_OK ? sqlite3_exec(database_copy, delete_sql, nullptr, nullptr, nullptr)
                               : status;
}

static bool append_store(Buffer *out, const char *name, sqlite3 *live_database,
                         const char *delete_sql, GError **error)
{
    size_t size = (size_t)(query_single_integer(live_database, "PRAGMA page_count") *
                           query_single_integer(live_database, "PRAGMA page_size"));
    if (size == 0)
        return error_set(error, ERROR_IO, "cannot read %s: %s", name,
                         sqlite3_errmsg(live_database));
    buffer_put_string(out, name);
    buffer_put_varint(out, size);
    uint8_t *bytes = buffer_reserve(out, size + sizeof(XXH64_canonical_t));
    if (bytes == nullptr)
        return budget_check(out->budget, error);
    g_autoptr(sqlite3) database_copy = open_in_memory(bytes, 0, size, 0);
    sqlite3_backup *backup = sqlite3_backup_init(database_copy, "main", live_database, "main");
    int status = backup != nullptr ? sqlite3_backup_step(backup, -1) : SQLITE_NOMEM;
    sqlite3_backup_finish(backup);
    if (status != SQLITE_DONE)
        return error_set(error, ERROR_IO, "cannot copy %s: %s", name, sqlite3_errstr(status));
    memset(bytes + JOURNAL_KIND_OFFSET, ROLLBACK_JOURNAL, JOURNAL_KIND_BYTES);
    if (delete_sql != nullptr && (status = delete_rows(bytes, size, delete_sql)) != SQLITE_OK)
        return error_set(error, ERROR_IO, "cannot copy %s: %s", name, sqlite3_errstr(status));
    buffer_commit(out, bytes + size);
    return true;
}

static XXH64_canonical_t compute_checksum(const uint8_t *bytes, size_t size)
{
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(bytes, size));
    return checksum;
}

bool backup_create(const char *directory, const BackupSelection *selection, Buffer *out,
                   GError **error)
{
    g_autoptr(GPtrArray) names = list_store_files(directory, selection);
    if (names->len == 0)
        return error_set(error, ERROR_IO, "the state directory is empty or cannot be read");
    g_autoptr(GPtrArray) stores = g_ptr_array_new_with_free_func(close_database);
    for (guint i = 0; i < names->len; i++)
        g_ptr_array_add(stores, open_live_database(directory, names->pdata[i]));
    buffer_append(out, MAGIC, strlen(MAGIC));
    buffer_put_varint(out, BACKUP_FORMAT);
    for (guint i = 0; i < names->len; i++) {
        const char *delete_sql =
            selection != nullptr ? find_selection(selection, names->pdata[i])->delete_sql : nullptr;
        if (!append_store(out, names->pdata[i], stores->pdata[i], delete_sql, error))
            return false;
    }
    XXH64_canonical_t checksum = compute_checksum(out->data, out->size);
    buffer_append(out, &checksum, sizeof checksum);
    return budget_check(out->budget, error);
}

static bool reject_newer_format(const char *subject, int64_t format, int64_t supported_format,
                                GError **error)
{
    return error_set(error, ERROR_BAD_DATA,
                     "%s has format %" G_GINT64_FORMAT
                     ", and this version of fedmine reads format %" G_GINT64_FORMAT
                     "; use a newer version of fedmine",
                     subject, format, supported_format);
}

static bool check_backup_part(const BackupPart *part, const char *directory, GError **error)
{
    static const char schema_sql[] =
        "SELECT group_concat(sql, ';') FROM (SELECT sql FROM sqlite_schema ORDER BY name)";
    g_autoptr(sqlite3) live_database = open_live_database(directory, part->name);
    g_autoptr(sqlite3) database_copy =
        open_in_memory((uint8_t *)part->bytes, part->size, part->size, SQLITE_DESERIALIZE_READONLY);
    int64_t format = query_single_integer(database_copy, "PRAGMA user_version");
    int64_t supported_format = query_single_integer(live_database, "PRAGMA user_version");
    if (supported_format > 0 && format > supported_format)
        return reject_newer_format(part->name, format, supported_format, error);
    g_autofree char *expected_schema = query_single_text(live_database, schema_sql);
    g_autofree char *actual_schema = query_single_text(database_copy, schema_sql);
    /*
     * A store in an older format has a different schema, and is migrated when the proxy opens the
     * store.
     */
    if (format < 1 || expected_schema == nullptr || actual_schema == nullptr ||
        (format == supported_format && !g_str_equal(expected_schema, actual_schema)))
        return error_set(
            error, ERROR_BAD_DATA,
            "the schema of %s in the backup does not match the schema of this proxy's store",
            part->name);
    g_autofree char *integrity_status =
        query_single_text(database_copy, "PRAGMA integrity_check(1)");
    return g_strcmp0(integrity_status, "ok") == 0 ||
           error_set(error, ERROR_BAD_DATA, "%s is corrupt", part->name);
}

static bool read_backup_header(const Buffer *backup, ByteReader *in, GError **error)
{
    XXH64_canonical_t checksum;
    if (backup->size <= strlen(MAGIC) + sizeof checksum ||
        memcmp(backup->data, MAGIC, strlen(MAGIC)) != 0)
        return error_set(error, ERROR_BAD_DATA, "this file was not written by `fedmine backup`");
    size_t size = backup->size - sizeof checksum;
    *in = byte_reader_from_bytes(backup->data + strlen(MAGIC), size - strlen(MAGIC));
    uint32_t format = byte_reader_read_bounded(in, UINT32_MAX);
    if (format > BACKUP_FORMAT)
        return reject_newer_format("the backup", format, BACKUP_FORMAT, error);
    checksum = compute_checksum(backup->data, size);
    return memcmp(&checksum, backup->data + size, sizeof checksum) == 0 ||
           error_set(error, ERROR_BAD_DATA, "the backup is corrupt or truncated");
}

GArray *backup_check(const Buffer *backup, const char *directory, GError **error)
{
    ByteReader in = {0};
    if (!read_backup_header(backup, &in, error))
        return nullptr;
    g_autoptr(GPtrArray) names = list_store_files(directory, nullptr);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(BackupPart));
    do {
        BackupPart part = {.name = byte_reader_read_string(&in)};
        part.size = byte_reader_read_varint(&in);
        part.bytes = byte_reader_read_bytes(&in, part.size);
        if (in.has_failed && !byte_reader_check_complete(&in, error, ERROR_BAD_DATA, "backup body"))
            return nullptr;
        guint position = 0;
        if (!g_ptr_array_find_with_equal_func(names, part.name, g_str_equal, &position)) {
            error_set(error, ERROR_BAD_DATA,
                      "the backup contains \"%s\", which is not a store of this proxy", part.name);
            return nullptr;
        }
        if (!check_backup_part(&part, directory, error))
            return nullptr;
        g_ptr_array_remove_index(names, position);
        g_array_append_val(parts, part);
    } while (byte_reader_get_remaining(&in) > 0);
    return g_steal_pointer(&parts);
}
