#include "agent/backup/site_backup.h"

#include <glib/gstdio.h>

#include "agent/backup/backup_files.h"
#include "agent/backup/database_copy.h"
#include "agent/streams/stream_store.h"
#include "agent/uploads/upload_store.h"
#include "common/base/error.h"
#include "common/crypto/secret.h"

typedef struct {
    const char *state_directory;
    const char *directory;
    GHashTable *manifest;
    /*
     * The set of names of the uploads that have been copied. The copies remain valid across
     * retries, because upload files are immutable.
     */
    GHashTable *copied_uploads;
    /* The set of names of the uploads whose file was missing in an earlier attempt. */
    GHashTable *missing_uploads;
} BackupState;

static bool verify_streams(const char *directory, GError **error)
{
    if (!stream_store_exists(directory))
        return true;
    g_autoptr(Store) store = stream_store_open(directory, error);
    if (store == nullptr)
        return false;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(Buffer) bytes = {.budget = budget};
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    g_autoptr(GPtrArray) names = stream_store_list_names(transaction);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autoptr(GArray) batches =
            stream_store_list_batches(transaction, name, (SequenceRange){0, UINT64_MAX}, -1);
        for (guint j = 0; j < batches->len; j++) {
            const BatchMetadata *batch = &g_array_index(batches, BatchMetadata, j);
            if (stream_store_is_tombstone(batch))
                continue;
            if (!batch->is_header_valid)
                return stream_store_report_corruption(name, batch, error);
            if (!stream_store_read_batch(transaction, name, batch, batch->size, &bytes, error))
                return false;
        }
    }
    return store_check_status(transaction, error);
}

/* Returns a manifest of the uploads that are listed in the upload index in `directory`. */
static GHashTable *list_uploads(const char *directory, GError **error)
{
    g_autoptr(GHashTable) uploads = backup_manifest_new();
    g_autoptr(GPtrArray) indexed_uploads =
        g_ptr_array_new_with_free_func((GDestroyNotify)upload_free);
    if (!upload_store_read_index(directory, indexed_uploads, error))
        return nullptr;
    for (guint i = 0; i < indexed_uploads->len; i++) {
        const Upload *upload = indexed_uploads->pdata[i];
        g_hash_table_insert(
            uploads, g_build_filename(BACKUP_UPLOADS_DIRECTORY, upload->stored_name, nullptr),
            g_strdup(upload->sha256));
    }
    return g_steal_pointer(&uploads);
}

/*
 * Copies the upload `name` into the backup and verifies its hash. Sets `needs_retry` if the file is
 * missing for the first time, because the agent may have removed the upload after the index was
 * copied.
 */
static bool copy_upload(const BackupState *backup, const char *name, const char *expected_sha256,
                        bool *needs_retry, GError **error)
{
    g_autofree char *path = g_build_filename(backup->state_directory, name, nullptr);
    g_autofree char *pending_path = g_strconcat(path, UPLOAD_STORE_PENDING_SUFFIX, nullptr);
    g_autofree char *destination = g_build_filename(backup->directory, name, nullptr);
    g_autoptr(GError) cause = nullptr;
    g_autofree char *sha256 = backup_copy_file(
        g_file_test(pending_path, G_FILE_TEST_EXISTS) ? pending_path : path, destination, &cause);
    if (g_error_matches(cause, FEDMINE_ERROR, ERROR_NOT_FOUND) &&
        g_hash_table_add(backup->missing_uploads, g_strdup(name))) {
        *needs_retry = true;
        return true;
    }
    if (sha256 == nullptr) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    g_hash_table_add(backup->copied_uploads, g_strdup(name));
    return strcmp(sha256, expected_sha256) == 0 ||
           error_set(
               error, ERROR_IO,
               "%s is corrupt (SHA-256 mismatch); upload its file again, or remove the upload",
               path);
}

/*
 * Copies the databases and the uploads in the upload index, and sets `backup->manifest` to the list
 * of those uploads.
 */
static bool copy_databases_and_uploads(BackupState *backup, bool *needs_retry, GError **error)
{
    g_clear_pointer(&backup->manifest, g_hash_table_unref);
    if (!database_copy_all_files(backup->state_directory, backup->directory, error) ||
        (backup->manifest = list_uploads(backup->directory, error)) == nullptr)
        return false;
    *needs_retry = false;
    g_autoptr(GList) names = g_hash_table_get_keys(backup->manifest);
    for (const GList *name = names; name != nullptr; name = name->next) {
        if (!g_hash_table_contains(backup->copied_uploads, name->data) &&
            !copy_upload(backup, name->data, g_hash_table_lookup(backup->manifest, name->data),
                         needs_retry, error))
            return false;
    }
    return true;
}

/* Deletes the copies of uploads that were removed before the last attempt. */
static bool remove_unlisted_uploads(const BackupState *backup, GError **error)
{
    g_autoptr(GList) names = g_hash_table_get_keys(backup->copied_uploads);
    for (const GList *name = names; name != nullptr; name = name->next) {
        g_autofree char *path = g_build_filename(backup->directory, name->data, nullptr);
        if (!g_hash_table_contains(backup->manifest, name->data) &&
            !backup_remove_tree(path, error))
            return false;
    }
    return true;
}

static bool add_databases_to_manifest(const BackupState *backup, GError **error)
{
    g_auto(GStrv) names = backup_list_databases(backup->directory);
    for (GStrv name = names; *name != nullptr; name++) {
        g_autofree char *path = g_build_filename(backup->directory, *name, nullptr);
        char *sha256 = backup_copy_file(path, nullptr, error);
        if (sha256 == nullptr)
            return false;
        g_hash_table_insert(backup->manifest, g_strdup(*name), sha256);
    }
    return true;
}

static bool write_backup_files(const char *state_directory, const char *directory, GError **error)
{
    g_autoptr(GHashTable) copied_uploads =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) missing_uploads =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    BackupState backup = {state_directory, directory, nullptr, copied_uploads, missing_uploads};
    bool ok = true;
    for (bool needs_retry = true; ok && needs_retry;)
        ok = copy_databases_and_uploads(&backup, &needs_retry, error);
    g_autoptr(GHashTable) manifest = backup.manifest;
    return ok && remove_unlisted_uploads(&backup, error) && verify_streams(directory, error) &&
           add_databases_to_manifest(&backup, error) &&
           backup_manifest_write(manifest, directory, error);
}

bool site_backup_create(const char *state_directory, const char *output_directory, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(output_directory, nullptr);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return error_set(error, ERROR_BAD_REQUEST,
                         "output directory %s already exists; specify a new directory",
                         output_directory);
    g_autofree char *token = secret_generate_token();
    g_autofree char *partial_path = g_strdup_printf("%s.partial-%.8s", path, token);
    if (!backup_create_directory(partial_path, error))
        return false;
    if (write_backup_files(state_directory, partial_path, error) &&
        backup_commit_directory(partial_path, path, error))
        return true;
    backup_remove_tree(partial_path, nullptr);
    return false;
}
