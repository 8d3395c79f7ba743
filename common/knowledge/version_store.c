#include "common/knowledge/version_store.h"

#include <xxhash.h>
#include <zlib.h>

#include "common/base/error.h"
#include "common/base/out_of_memory.h"
#include "common/formats/columns.h"
#include "common/query/case_folding.h"
#include "common/query/result_privacy.h"
#include "xml/container_reader.h"

enum { CHUNK_BYTES = 256 << 10, COMPRESSED_CHUNK_BYTES = CHUNK_BYTES + (4 << 10) };

static const StoreMigration migrations[] = {
    {.sql = "CREATE TABLE page(owner INTEGER NOT NULL REFERENCES version ON DELETE CASCADE,"
            "  number INTEGER NOT NULL, bytes BLOB NOT NULL, checksum INTEGER NOT NULL,"
            "  PRIMARY KEY(owner, number))"},
};

const StoreSchema version_store_schema = {
    .name = "knowledge",
    STORE_MIGRATIONS(migrations),
    .is_durable = true,
    .create_sql =
        "CREATE TABLE container(path TEXT PRIMARY KEY, last_number INTEGER NOT NULL DEFAULT 0);"
        "CREATE TABLE version(id INTEGER PRIMARY KEY AUTOINCREMENT,"
        "  path TEXT NOT NULL REFERENCES container ON DELETE CASCADE, number INTEGER NOT NULL,"
        "  kind TEXT NOT NULL, size INTEGER NOT NULL, baskets INTEGER NOT NULL,"
        "  min_count INTEGER NOT NULL, complete INTEGER NOT NULL,"
        "  user TEXT NOT NULL, saved TEXT NOT NULL, imported_by TEXT, dataset TEXT,"
        "  algorithm TEXT, period_start TEXT, period_end TEXT,"
        "  digest INTEGER, first_number INTEGER NOT NULL, folded INTEGER NOT NULL,"
        "  job TEXT UNIQUE, UNIQUE(path, number));"
        "CREATE INDEX version_by_digest ON version(path, digest, saved, first_number);"
        "CREATE TABLE piece(version INTEGER NOT NULL REFERENCES version ON DELETE CASCADE,"
        "  number INTEGER NOT NULL, zlib BLOB NOT NULL, PRIMARY KEY(version, number));"
        "CREATE TABLE item(version INTEGER REFERENCES version ON DELETE CASCADE, name TEXT,"
        "  PRIMARY KEY(version, name)) WITHOUT ROWID;"
        "CREATE TABLE option(version INTEGER REFERENCES version ON DELETE CASCADE, name TEXT,"
        "  value TEXT, PRIMARY KEY(version, name, value)) WITHOUT ROWID;",
};

/*
 * The SQL column list of a version. The provenance columns are last, in the order of
 * ProvenanceField.
 */
#define VERSION_COLUMNS                                                                            \
    "path, number, kind, size, baskets, min_count, complete, user, saved, imported_by, dataset, "  \
    "algorithm, period_start, period_end"
#define SELECT_VERSIONS "SELECT id, " VERSION_COLUMNS " FROM version v WHERE "
/*
 * SQL condition that matches the path ?1 and its descendants. The upper bound uses "0" because it
 * follows "/" in ASCII. The first two terms let SQLite use the index on the path; a blob sorts
 * after all text.
 */
#define SUBTREE_CONDITION_SQL                                                                      \
    "path >= ?1 AND path < iif(?1 = '', x'00', ?1 || '0') AND (?1 = '' OR path = ?1 OR path > ?1 " \
    "|| '/')"
#define SCOPE_CONDITION_SQL                                                                        \
    " AND (?2 = 0 OR (path = ?1 AND number = ?2))"                                                 \
    " AND (NOT ?3 OR number = (SELECT max(number) FROM version WHERE path = v.path))"
#define ORDER_BY_PATH_SQL " ORDER BY replace(path, '/', char(1))"

bool version_ref_parse(const char *text, VersionRef *version_ref, GError **error)
{
    version_ref->path =
        save_target_parse_path(text != nullptr ? text : "", &version_ref->number, error);
    return version_ref->path != nullptr;
}

void version_ref_clear(VersionRef *version_ref)
{
    g_clear_pointer(&version_ref->path, g_free);
}

void version_clear(Version *version)
{
    g_clear_pointer(&version->path, g_free);
    g_clear_pointer(&version->kind, g_free);
    provenance_clear(&version->provenance);
}

bool version_has_item_lists(const Version *version, bool has_consequent)
{
    QueryKind query_kind = 0;
    return query_kind_from_name(version->kind, &query_kind, nullptr) &&
           pattern_types[query_kind]->payload_type->get_structured_list == nullptr &&
           pattern_types[query_kind]->payload_type->has_consequent == has_consequent;
}

char *version_format_name(const Version *version)
{
    return g_strdup_printf("%s@%" G_GINT64_FORMAT, version->path, version->provenance.number);
}

void version_store_ensure_container(Transaction *transaction, const char *path)
{
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        g_autofree char *ancestor_path = g_strndup(path, (size_t)(end - path));
        store_execute_sql(transaction, "INSERT OR IGNORE INTO container(path) VALUES (?)", "t",
                          ancestor_path);
    }
}

typedef struct {
    Transaction *transaction;
    int64_t version_id, n_chunks;
    uint64_t digest;
    size_t size;
    Bytef uncompressed_data[CHUNK_BYTES], compressed_data[COMPRESSED_CHUNK_BYTES];
} ChunkWriter;

static bool flush_chunk(ChunkWriter *writer, GError **error)
{
    uLongf size = sizeof writer->compressed_data;
    if (compress2(writer->compressed_data, &size, writer->uncompressed_data, writer->size,
                  Z_BEST_SPEED) != Z_OK)
        return out_of_memory_report(error, "compressing a container");
    store_execute_sql(writer->transaction, "INSERT INTO piece VALUES (?, ?, ?)", "iib",
                      writer->version_id, writer->n_chunks++, writer->compressed_data,
                      (size_t)size);
    writer->digest = XXH3_64bits_withSeed(writer->uncompressed_data, writer->size, writer->digest);
    writer->size = 0;
    return store_check_status(writer->transaction, error);
}

static bool write_in_chunks(void *context, const void *bytes, size_t size, GError **error)
{
    ChunkWriter *writer = context;
    for (size_t offset = 0; offset < size;) {
        if (writer->size == CHUNK_BYTES && !flush_chunk(writer, error))
            return false;
        size_t copy_size = MIN(size - offset, CHUNK_BYTES - writer->size);
        memcpy(writer->uncompressed_data + writer->size, (const char *)bytes + offset, copy_size);
        writer->size += copy_size;
        offset += copy_size;
    }
    return true;
}

static bool add_chunks(Transaction *transaction, int64_t version_id,
                       const ContainerContent *content, GError **error)
{
    g_autofree ChunkWriter *writer = g_try_new0(ChunkWriter, 1);
    if (writer == nullptr)
        return out_of_memory_report(error, "saving a container");
    writer->transaction = transaction;
    writer->version_id = version_id;
    if (!container_write_content(content, (ByteSink){write_in_chunks, writer}, error) ||
        !flush_chunk(writer, error))
        return false;
    store_execute_sql(transaction, "UPDATE version SET digest = ? WHERE id = ?", "ii",
                      (int64_t)writer->digest, version_id);
    return true;
}

static bool add_search_keys(Transaction *transaction, int64_t version_id, const QueryResult *result,
                            GError **error)
{
    g_auto(GStrv) setting_pairs = query_get_settings(result->query);
    for (GStrv pair = setting_pairs; *pair != nullptr; pair += 2)
        store_execute_sql(transaction, "INSERT OR IGNORE INTO option VALUES (?, ?, ?)", "itt",
                          version_id, pair[0], pair[1]);
    char epsilon_text[G_ASCII_DTOSTR_BUF_SIZE];
    if (result->privacy != nullptr)
        store_execute_sql(
            transaction, "INSERT INTO option VALUES (?, 'epsilon', ?)", "it", version_id,
            g_ascii_formatd(epsilon_text, sizeof epsilon_text, "%g", result->privacy->epsilon));
    budget_auto bool *is_item_used = columns_find_used_items(result);
    for (uint32_t item = 0; is_item_used != nullptr && item < dictionary_get_size(result->items);
         item++) {
        if (!is_item_used[item])
            continue;
        /* An item can also be looked up by its label. */
        const char *name = dictionary_get_text(result->items, item);
        const char *label = query_result_get_label(result, item);
        g_autofree char *labeled_name =
            label != nullptr ? item_labels_format(label, name) : nullptr;
        const char *const keys[] = {name, label, labeled_name};
        for (size_t i = 0; i < G_N_ELEMENTS(keys) && keys[i] != nullptr; i++) {
            g_autofree char *folded_name =
                result->is_case_folded ? fold_item_case(keys[i]) : nullptr;
            store_execute_sql(transaction, "INSERT OR IGNORE INTO item VALUES (?, ?)", "it",
                              version_id, i > 0 && folded_name != nullptr ? folded_name : keys[i]);
        }
    }
    return budget_check(result->budget, error);
}

static int64_t add_version(Transaction *transaction, const char *path, int64_t number,
                           int64_t original_number, char *const *fields,
                           const ContainerContent *content)
{
    const QueryResult *result = content->result != nullptr ? content->result : &(QueryResult){0};
    uint64_t size = content->table != nullptr ? data_table_count_rows(content->table)
                                              : query_result_get_size(result);
    return store_execute_sql(
        transaction,
        "INSERT INTO version(" VERSION_COLUMNS ", first_number, folded)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        "titiiiitttttttii", path, number, content_get_kind(content), (int64_t)size,
        (int64_t)result->baskets, (int64_t)result->min_count, (int64_t)result->is_complete,
        fields[PROVENANCE_USER], fields[PROVENANCE_SAVE_TIME], fields[PROVENANCE_IMPORTED_BY],
        fields[PROVENANCE_DATASET], fields[PROVENANCE_ALGORITHM], fields[PROVENANCE_PERIOD_START],
        fields[PROVENANCE_PERIOD_END], original_number, (int64_t)result->is_case_folded);
}

static bool is_duplicate_version(Transaction *transaction, int64_t version_id)
{
    return store_execute_sql(
               transaction,
               "SELECT 1 FROM version new JOIN version old USING (path, digest, saved, user)"
               " WHERE new.id = ? AND old.id <> new.id"
               " AND new.first_number IN (old.number, old.first_number)"
               " AND (new.dataset, new.period_start, new.period_end)"
               "  IS (old.dataset, old.period_start, old.period_end) LIMIT 1",
               "i", version_id) != 0;
}

bool version_store_add(Transaction *transaction, const char *path, Provenance *provenance,
                       const ContainerContent *content, AddMode mode, GError **error)
{
    if (*path == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "specify a path to save at, such as shop/rules");
    version_store_ensure_container(transaction, path);
    int64_t next_number = store_execute_sql(
        transaction, "SELECT last_number + 1 FROM container WHERE path = ?", "t", path);
    int64_t original_number = mode == ADD_AND_DEDUPLICATE ? provenance->number : next_number;
    provenance->number = MAX(next_number, original_number);
    int64_t id = add_version(transaction, path, provenance->number, original_number,
                             provenance->fields, content);
    if (!add_chunks(transaction, id, content, error) ||
        (content->result != nullptr && !add_search_keys(transaction, id, content->result, error)))
        return false;
    if (mode == ADD_AND_DEDUPLICATE && is_duplicate_version(transaction, id)) {
        store_execute_sql(transaction, "DELETE FROM version WHERE id = ?", "i", id);
        provenance->number = 0;
    } else {
        store_execute_sql(transaction, "UPDATE container SET last_number = ? WHERE path = ?", "it",
                          provenance->number, path);
    }
    return store_check_status(transaction, error);
}

bool version_store_can_access_path(const Transaction *transaction, const char *path, GError **error)
{
    const AccessFilter *filter = store_get_context(transaction);
    return filter == nullptr || filter->can_access_path(filter, path, error);
}

static bool can_read_version(const Transaction *transaction, const char *path, const char *dataset,
                             GError **error)
{
    const AccessFilter *filter = store_get_context(transaction);
    return filter == nullptr || filter->can_read_version(filter, path, dataset, error);
}

static bool read_version(Transaction *transaction, sqlite3_stmt *cursor, Version *version)
{
    enum { ID, PATH, NUMBER, KIND, SIZE, BASKETS, MIN_COUNT, COMPLETE, FIRST_PROVENANCE };
    version_clear(version);
    if (!store_next_row(transaction, cursor))
        return false;
    *version = (Version){.id = sqlite3_column_int64(cursor, ID),
                         .path = g_strdup(store_get_text(cursor, PATH)),
                         .provenance.number = sqlite3_column_int64(cursor, NUMBER),
                         .kind = g_strdup(store_get_text(cursor, KIND)),
                         .size = sqlite3_column_int64(cursor, SIZE),
                         .baskets = sqlite3_column_int64(cursor, BASKETS),
                         .min_count = sqlite3_column_int64(cursor, MIN_COUNT),
                         .is_complete = sqlite3_column_int(cursor, COMPLETE) != 0};
    for (int field = 0; field < N_PROVENANCE_FIELDS; field++)
        version->provenance.fields[field] =
            g_strdup(store_get_text(cursor, FIRST_PROVENANCE + field));
    return true;
}

bool version_store_next(Transaction *transaction, sqlite3_stmt *cursor, Version *version)
{
    while (read_version(transaction, cursor, version)) {
        if (can_read_version(transaction, version->path,
                             version->provenance.fields[PROVENANCE_DATASET], nullptr))
            return true;
        ((AccessFilter *)store_get_context(transaction))->has_skipped_versions = true;
    }
    return false;
}

sqlite3_stmt *version_store_walk(Transaction *transaction, VersionScope scope)
{
    static const char *const statements[] = {
        [WALK_NON_RECURSIVE] = SELECT_VERSIONS "path = ?1" SCOPE_CONDITION_SQL " ORDER BY number",
        [WALK_BY_PATH] =
            SELECT_VERSIONS SUBTREE_CONDITION_SQL SCOPE_CONDITION_SQL ORDER_BY_PATH_SQL ", number",
        [WALK_BY_TIME] = SELECT_VERSIONS SUBTREE_CONDITION_SQL SCOPE_CONDITION_SQL
        " ORDER BY coalesce(period_start, period_end, saved), saved, id",
    };
    return store_query(transaction, statements[scope.walk_mode], "tii", scope.version_ref->path,
                       scope.version_ref->number,
                       (int64_t)(scope.is_latest_only && scope.version_ref->number == 0));
}

sqlite3_stmt *version_store_query_paths(Transaction *transaction, const char *path)
{
    return store_query(transaction,
                       "SELECT path FROM container WHERE " SUBTREE_CONDITION_SQL ORDER_BY_PATH_SQL,
                       "t", path);
}

bool version_store_check_exists(Transaction *transaction, const VersionRef *version_ref,
                                GError **error)
{
    if (!version_store_can_access_path(transaction, version_ref->path, error))
        return false;
    bool container_exists = *version_ref->path == '\0' ||
                            store_execute_sql(transaction, "SELECT 1 FROM container WHERE path = ?",
                                              "t", version_ref->path);
    bool has_version =
        version_ref->number == 0 ||
        store_execute_sql(transaction, "SELECT 1 FROM version WHERE path = ? AND number = ?", "ti",
                          version_ref->path, version_ref->number);
    if (!store_check_status(transaction, error))
        return false;
    if (!container_exists)
        return error_set(error, ERROR_NOT_FOUND, "container \"%s\" not found", version_ref->path);
    return has_version ||
           error_set(error, ERROR_NOT_FOUND, "\"%s\" has no version %" G_GINT64_FORMAT,
                     version_ref->path, version_ref->number);
}

static bool find_version_before(Transaction *transaction, const char *path, int64_t number,
                                Version *version, GError **error)
{
    sqlite3_stmt *rows =
        store_query(transaction, SELECT_VERSIONS "path = ? AND number < ? ORDER BY number DESC",
                    "ti", path, number);
    if (read_version(transaction, rows, version))
        return can_read_version(transaction, path, version->provenance.fields[PROVENANCE_DATASET],
                                error);
    return store_check_status(transaction, error) &&
           error_set(error, ERROR_NOT_FOUND, "\"%s\" has no %s", path,
                     number == INT64_MAX ? "versions at that exact path" : "earlier version");
}

static bool advance_to_readable_path(Transaction *transaction, sqlite3_stmt *rows)
{
    while (store_next_row(transaction, rows)) {
        if (can_read_version(transaction, store_get_text(rows, 0), nullptr, nullptr))
            return true;
    }
    return false;
}

static char *find_unique_path(Transaction *transaction, GError **error)
{
    sqlite3_stmt *rows = store_query(transaction, "SELECT DISTINCT path FROM version", "");
    g_autofree char *path =
        advance_to_readable_path(transaction, rows) ? g_strdup(store_get_text(rows, 0)) : nullptr;
    if (path != nullptr && advance_to_readable_path(transaction, rows))
        error_set(error, ERROR_BAD_REQUEST, "multiple containers exist; specify a path such as %s",
                  path);
    else if (store_check_status(transaction, error) &&
             (path != nullptr ||
              error_set(error, ERROR_NOT_FOUND, "the knowledge base has no saved versions")))
        return g_steal_pointer(&path);
    return nullptr;
}

bool version_store_find(Transaction *transaction, const VersionRef *version_ref, Version *version,
                        GError **error)
{
    g_auto(VersionRef)
        resolved_ref = {*version_ref->path != '\0' ? g_strdup(version_ref->path)
                                                   : find_unique_path(transaction, error),
                        version_ref->number};
    return resolved_ref.path != nullptr &&
           version_store_check_exists(transaction, &resolved_ref, error) &&
           find_version_before(transaction, resolved_ref.path,
                               resolved_ref.number > 0 ? resolved_ref.number + 1 : INT64_MAX,
                               version, error);
}

bool version_store_find_previous(Transaction *transaction, const Version *next_version,
                                 Version *version, GError **error)
{
    return find_version_before(transaction, next_version->path, next_version->provenance.number,
                               version, error);
}

void version_store_record_job(Transaction *transaction, const Version *version, const char *job_id)
{
    store_execute_sql(transaction, "UPDATE version SET job = ? WHERE path = ? AND number = ?",
                      "tti", job_id, version->path, version->provenance.number);
}

bool version_store_find_by_job(Transaction *transaction, const char *job_id, Version *version)
{
    return read_version(transaction,
                        store_query(transaction, SELECT_VERSIONS "job = ?", "t", job_id), version);
}

bool version_store_has_item(Transaction *transaction, const Version *version, const char *item)
{
    g_autofree char *folded_name = fold_item_case(item);
    return store_execute_sql(transaction,
                             "SELECT 1 FROM item WHERE version = ?1"
                             " AND name = (SELECT iif(folded, ?2, ?3) FROM version WHERE id = ?1)",
                             "itt", version->id, folded_name, item) != 0;
}

bool version_store_has_option(Transaction *transaction, const Version *version, const char *name,
                              const char *value)
{
    return store_execute_sql(transaction,
                             "SELECT 1 FROM option WHERE version = ?1 AND name = ?2"
                             " AND (?3 IS NULL OR value = ?3) LIMIT 1",
                             "itt", version->id, name, value) != 0;
}

char *version_store_format_options(Transaction *transaction, const Version *version)
{
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT group_concat(name || '=' || value, ?) FROM option WHERE version = ?",
        "ti", DATA_TABLE_ITEM_SEPARATOR, version->id);
    return store_next_row(transaction, rows) ? g_strdup(store_get_text(rows, 0)) : nullptr;
}

bool version_store_write(Transaction *transaction, const Version *version, ByteSink sink,
                         GError **error)
{
    g_autofree Bytef *uncompressed_data = g_try_malloc(CHUNK_BYTES);
    if (uncompressed_data == nullptr)
        return out_of_memory_report(error, "reading a container");
    sqlite3_stmt *chunks = store_query(
        transaction, "SELECT zlib FROM piece WHERE version = ? ORDER BY number", "i", version->id);
    while (store_next_row(transaction, chunks)) {
        uLongf size = CHUNK_BYTES;
        const Bytef *compressed_data = sqlite3_column_blob(chunks, 0);
        if (uncompress(uncompressed_data, &size, compressed_data,
                       (uLong)sqlite3_column_bytes(chunks, 0)) != Z_OK)
            return error_set(error, ERROR_IO, "\"%s\" is corrupt; restore a backup", version->path);
        if (!sink.write(sink.context, uncompressed_data, size, error))
            return false;
    }
    return store_check_status(transaction, error);
}

typedef struct {
    Transaction *transaction;
    const Version *version;
} StoredVersion;

static bool write_stored_version(const void *context, ByteSink sink, GError **error)
{
    const StoredVersion *stored_version = context;
    return version_store_write(stored_version->transaction, stored_version->version, sink, error);
}

bool version_store_read(Transaction *transaction, const Version *version, ContainerContent *content,
                        Budget *budget, GError **error)
{
    g_autofree char *name = version_format_name(version);
    return container_read_content(write_stored_version, &(StoredVersion){transaction, version},
                                  name, content, budget, error);
}

void version_store_delete(Transaction *transaction, const VersionRef *version_ref)
{
    if (version_ref->number > 0)
        store_execute_sql(transaction, "DELETE FROM version WHERE path = ? AND number = ?", "ti",
                          version_ref->path, version_ref->number);
    else
        store_execute_sql(transaction, "DELETE FROM container WHERE " SUBTREE_CONDITION_SQL, "t",
                          version_ref->path);
}
