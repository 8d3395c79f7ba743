#include "agent/uploads/upload_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/crypto/secret.h"
#include "common/crypto/sha256.h"
#include "common/storage/state_directory.h"
#include "common/storage/store.h"

struct UploadStore {
    Store *store;
    int directory_fd;
    UploadStoreLimits limits;
    /* Total size of all uploads, including those still being received. */
    _Atomic uint64_t used_bytes;
};

static const char directory_name[] = "uploads";

/*
 * The SQL expression for a row's checksum, over the columns that determine an upload's file,
 * dataset and options.
 */
#define CHECKED_COLUMNS "file || ' ' || target || ' ' || sha256"
#define ROW_CHECKSUM "checksum(" CHECKED_COLUMNS " || iif(uses_legacy_rules, '', ' current'))"

static const StoreMigration migrations[] = {
    {.sql = "ALTER TABLE uploads ADD checksum INTEGER; UPDATE uploads SET checksum = "
            "checksum(" CHECKED_COLUMNS ")"},
    {.sql = "ALTER TABLE uploads ADD uses_legacy_rules INTEGER NOT NULL DEFAULT 1"},
};

static const StoreSchema index_schema = {
    .name = "uploads",
    .create_sql = "CREATE TABLE uploads (file TEXT NOT NULL UNIQUE, target TEXT NOT NULL,"
                  "  sha256 TEXT NOT NULL, size INTEGER NOT NULL, baskets INTEGER NOT NULL,"
                  "  time_us INTEGER NOT NULL, notes TEXT NOT NULL)",
    .is_durable = true,
    STORE_MIGRATIONS(migrations),
};

static bool set_storage_error(GError **error)
{
    return error_set(error, ERROR_IO, "cannot store uploads: %s", g_strerror(errno));
}

static bool read_index(UploadStore *upload_store, GPtrArray *uploads, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(upload_store->store, STORE_READ);
    sqlite3_stmt *rows =
        store_query(transaction,
                    "SELECT target, file, sha256, size, baskets, time_us, notes,"
                    " checksum IS " ROW_CHECKSUM ", uses_legacy_rules FROM uploads ORDER BY rowid",
                    "");
    while (store_next_row(transaction, rows)) {
        /*
         * Fail the entire index rather than one dataset, because the dataset name itself may be
         * corrupt.
         */
        if (sqlite3_column_int(rows, 7) == 0)
            return error_set(
                error, ERROR_IO,
                "%s is corrupt (the row of %s fails its checksum); restore a backup, or move "
                "%s.db* and %s/ to another directory and upload the files again",
                sqlite3_db_filename(store_get_connection(transaction), "main"),
                store_get_text(rows, 1), index_schema.name, directory_name);
        Upload upload = {.request = upload_request_parse(store_get_text(rows, 0), error)};
        if (upload.request == nullptr)
            return false;
        upload.stored_name = g_strdup(store_get_text(rows, 1));
        upload.sha256 = g_strdup(store_get_text(rows, 2));
        upload.size = (uint64_t)sqlite3_column_int64(rows, 3);
        upload.n_baskets = (uint64_t)sqlite3_column_int64(rows, 4);
        upload.time_us = sqlite3_column_int64(rows, 5);
        upload.notes = g_strsplit(store_get_text(rows, 6), "\n", -1);
        upload.uses_legacy_rules = sqlite3_column_int(rows, 8) != 0;
        upload_store->used_bytes += upload.size;
        g_ptr_array_add(uploads, g_memdup2(&upload, sizeof upload));
    }
    return store_check_status(transaction, error);
}

static char *format_pending_name(const char *file_name)
{
    return g_strconcat(file_name, UPLOAD_STORE_PENDING_SUFFIX, nullptr);
}

/*
 * Renames `file_name` to its pending name if `is_pending` is true, otherwise to its final name. A
 * missing file is not an error.
 */
static bool set_file_pending(const UploadStore *upload_store, const char *file_name,
                             bool is_pending)
{
    g_autofree char *pending_name = format_pending_name(file_name);
    int result = renameat(upload_store->directory_fd, is_pending ? file_name : pending_name,
                          upload_store->directory_fd, is_pending ? pending_name : file_name);
    return result == 0 ? fsync(upload_store->directory_fd) == 0 : errno == ENOENT;
}

static GStrv list_directory(const char *path)
{
    g_autoptr(GStrvBuilder) file_names = g_strv_builder_new();
    g_autoptr(GDir) directory = g_dir_open(path, 0, nullptr);
    for (const char *name; directory != nullptr && (name = g_dir_read_name(directory)) != nullptr;)
        g_strv_builder_add(file_names, name);
    return g_strv_builder_end(file_names);
}

/*
 * Fails if an upload file in `file_names` exists but is not in `indexed_files`. `file_names` must
 * be listed before the index is read, so that concurrent changes by a running agent cause no false
 * error.
 */
static bool check_all_files_indexed(const UploadStore *upload_store, const char *path,
                                    GStrv file_names, GHashTable *indexed_files, GError **error)
{
    unsigned unindexed_count = 0;
    const char *example_name = nullptr;
    for (GStrv name = file_names; *name != nullptr; name++) {
        if (g_str_has_suffix(*name, ".upload") && !g_hash_table_contains(indexed_files, *name) &&
            faccessat(upload_store->directory_fd, *name, F_OK, 0) == 0) {
            unindexed_count++;
            example_name = *name;
        }
    }
    return unindexed_count == 0 ||
           error_set(error, ERROR_IO,
                     "%s.db does not list %u of the uploads in %s, such as %s, so the index is "
                     "outdated or was lost; restore the current index file, restore a backup, or "
                     "move those files to another directory and upload them again",
                     path, unindexed_count, path, example_name);
}

/* Completes the additions and removals that a crash interrupted. */
static void resolve_pending_files(const UploadStore *upload_store, GStrv file_names,
                                  GHashTable *indexed_files)
{
    for (GStrv name = file_names; *name != nullptr; name++) {
        if (!g_str_has_suffix(*name, ".upload" UPLOAD_STORE_PENDING_SUFFIX))
            continue;
        g_autofree char *file_name =
            g_strndup(*name, strlen(*name) - strlen(UPLOAD_STORE_PENDING_SUFFIX));
        if (g_hash_table_contains(indexed_files, file_name))
            set_file_pending(upload_store, file_name, false);
        else
            unlinkat(upload_store->directory_fd, *name, 0);
    }
}

static bool load_index(UploadStore *upload_store, const char *path, GPtrArray *uploads,
                       GError **error)
{
    g_auto(GStrv) file_names = list_directory(path);
    if (!read_index(upload_store, uploads, error))
        return false;
    g_autoptr(GHashTable) indexed_files = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < uploads->len; i++)
        g_hash_table_add(indexed_files, ((Upload *)uploads->pdata[i])->stored_name);
    if (!check_all_files_indexed(upload_store, path, file_names, indexed_files, error))
        return false;
    if (state_directory_get_role() == STATE_ROLE_OWNER)
        resolve_pending_files(upload_store, file_names, indexed_files);
    return true;
}

static bool open_directory(UploadStore *upload_store, const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0700) == 0)
        upload_store->directory_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return upload_store->directory_fd >= 0 || set_storage_error(error);
}

bool upload_store_exists(const char *state_directory)
{
    g_autofree char *path = g_build_filename(state_directory, directory_name, nullptr);
    return g_file_test(path, G_FILE_TEST_EXISTS) || store_exists(state_directory, &index_schema);
}

UploadStore *upload_store_open(const char *state_directory, UploadStoreLimits limits,
                               GPtrArray *uploads, GError **error)
{
    g_autofree char *path = g_build_filename(state_directory, directory_name, nullptr);
    UploadStore *upload_store = g_new0(UploadStore, 1);
    upload_store->directory_fd = -1;
    upload_store->limits = limits;
    /*
     * Creating the index syncs the state directory, which also makes the uploads directory durable.
     */
    if (open_directory(upload_store, path, error))
        upload_store->store = store_open(state_directory, &index_schema, error);
    if (upload_store->store == nullptr || !load_index(upload_store, path, uploads, error)) {
        upload_store_free(upload_store);
        return nullptr;
    }
    return upload_store;
}

bool upload_store_read_index(const char *state_directory, GPtrArray *uploads, GError **error)
{
    if (!store_exists(state_directory, &index_schema))
        return true;
    g_autoptr(Store) store = store_open(state_directory, &index_schema, error);
    return store != nullptr && read_index(&(UploadStore){.store = store}, uploads, error);
}

void upload_store_free(UploadStore *upload_store)
{
    if (upload_store == nullptr)
        return;
    if (upload_store->directory_fd >= 0)
        close(upload_store->directory_fd);
    store_free(upload_store->store);
    g_free(upload_store);
}

static bool check_size_limits(const UploadStore *upload_store, uint64_t file_bytes,
                              uint64_t total_bytes, GError **error)
{
    bool is_too_large = file_bytes > upload_store->limits.max_file_bytes;
    if (!is_too_large && total_bytes <= upload_store->limits.max_total_bytes)
        return true;
    g_autofree char *limit_text = g_format_size_full(
        is_too_large ? upload_store->limits.max_file_bytes : upload_store->limits.max_total_bytes,
        G_FORMAT_SIZE_IEC_UNITS);
    if (is_too_large)
        return error_set(error, ERROR_BAD_DATA,
                         "the file exceeds the limit of %s (max-upload); gzip or split it",
                         limit_text);
    return error_set(error, ERROR_BAD_DATA,
                     "the uploads would exceed the limit of %s (max-stored); remove some uploads "
                     "or raise max-stored",
                     limit_text);
}

static bool copy_and_hash_file(UploadStore *upload_store, InputStream *in, FILE *out,
                               Upload *upload, GError **error)
{
    g_autoptr(EVP_MD_CTX) hash = sha256_create_context();
    for (size_t size = 1; size > 0;) {
        const char *bytes = "";
        if (!in->read_chunk(in, &bytes, &size, error))
            return false;
        upload->size += size;
        if (!check_size_limits(upload_store, upload->size,
                               atomic_fetch_add(&upload_store->used_bytes, size) + size, error))
            return false;
        if (fwrite(bytes, 1, size, out) != size)
            return set_storage_error(error);
        EVP_DigestUpdate(hash, bytes, size);
    }
    if (upload->size == 0)
        return error_set(error, ERROR_BAD_DATA, "the uploaded file is empty");
    upload->sha256 = sha256_finish(hash);
    return (fflush(out) == 0 && fsync(fileno(out)) == 0 &&
            fsync(upload_store->directory_fd) == 0) ||
           set_storage_error(error);
}

bool upload_store_receive(UploadStore *upload_store, InputStream *input, Upload *upload,
                          GError **error)
{
    uint64_t expected_bytes = (uint64_t)MAX(input->size, 0);
    if (!check_size_limits(upload_store, expected_bytes, upload_store->used_bytes + expected_bytes,
                           error))
        return false;
    g_autofree char *token = secret_generate_token();
    upload->stored_name = g_strconcat(token, ".upload", nullptr);
    g_autofree char *pending_name = format_pending_name(upload->stored_name);
    int fd = openat(upload_store->directory_fd, pending_name,
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : nullptr;
    if (out == nullptr)
        return set_storage_error(error);
    setvbuf(out, nullptr, _IONBF, 0);
    bool ok = copy_and_hash_file(upload_store, input, out, upload, error);
    (void)fclose(out);
    return ok;
}

int upload_store_open_file(const UploadStore *upload_store, const Upload *upload)
{
    g_autofree char *pending_name = format_pending_name(upload->stored_name);
    int fd = openat(upload_store->directory_fd, upload->stored_name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 || errno != ENOENT
               ? fd
               : openat(upload_store->directory_fd, pending_name, O_RDONLY | O_CLOEXEC);
}

bool upload_store_verify(const UploadStore *upload_store, const Upload *upload,
                         const Budget *budget, GError **error)
{
    int fd = upload_store_open_file(upload_store, upload);
    g_autofree char *sha256 = fd >= 0 ? sha256_hash_file(fd, -1, budget) : nullptr;
    const char *cause = sha256 == nullptr ? g_strerror(errno) : "SHA-256 mismatch";
    if (fd >= 0)
        close(fd);
    if (!budget_check(budget, error))
        return false;
    return g_strcmp0(sha256, upload->sha256) == 0 ||
           error_set(error, ERROR_IO,
                     "the stored copy of %s, %s/%s, is corrupt (%s); upload the file again with "
                     "the same id and options, remove the upload, or restore a backup of the site",
                     upload->request->file_name, directory_name, upload->stored_name, cause);
}

bool upload_store_repair(UploadStore *upload_store, const Upload *indexed_upload,
                         const Upload *received_upload, GError **error)
{
    g_autofree char *pending_name = format_pending_name(received_upload->stored_name);
    return (renameat(upload_store->directory_fd, pending_name, upload_store->directory_fd,
                     indexed_upload->stored_name) == 0 &&
            fsync(upload_store->directory_fd) == 0) ||
           set_storage_error(error);
}

static bool update_index(UploadStore *upload_store, const Upload *old_upload,
                         const Upload *new_upload, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(
        upload_store->store, new_upload != nullptr ? STORE_WRITE : STORE_DELETE);
    if (old_upload != nullptr)
        store_execute_sql(transaction, "DELETE FROM uploads WHERE file = ?", "t",
                          old_upload->stored_name);
    if (new_upload != nullptr) {
        g_autofree char *target = upload_request_to_target(new_upload->request);
        g_autofree char *notes = g_strjoinv("\n", new_upload->notes);
        store_execute_sql(transaction, "INSERT INTO uploads VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)",
                          "tttiiiti", new_upload->stored_name, target, new_upload->sha256,
                          (int64_t)new_upload->size, (int64_t)new_upload->n_baskets,
                          new_upload->time_us, notes, (int64_t)new_upload->uses_legacy_rules);
        store_execute_sql(transaction,
                          "UPDATE uploads SET checksum = " ROW_CHECKSUM " WHERE file = ?", "t",
                          new_upload->stored_name);
    }
    return store_commit(transaction, error);
}

bool upload_store_replace_entry(UploadStore *upload_store, const Upload *old_upload,
                                const Upload *new_upload, GError **error)
{
    bool ok =
        (old_upload == nullptr || set_file_pending(upload_store, old_upload->stored_name, true) ||
         set_storage_error(error)) &&
        update_index(upload_store, old_upload, new_upload, error);
    /*
     * If the rename fails, the file remains readable under its pending name, and is renamed at the
     * next startup.
     */
    const Upload *indexed_upload = ok ? new_upload : old_upload;
    if (indexed_upload != nullptr)
        set_file_pending(upload_store, indexed_upload->stored_name, false);
    return ok;
}

void upload_store_discard(UploadStore *upload_store, Upload *upload)
{
    if (upload->stored_name == nullptr)
        return;
    g_autofree char *pending_name = format_pending_name(upload->stored_name);
    unlinkat(upload_store->directory_fd, pending_name, 0);
    upload_store->used_bytes -= upload->size;
    g_clear_pointer(&upload->stored_name, g_free);
}
