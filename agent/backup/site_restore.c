#include "agent/backup/site_restore.h"

#include <glib/gstdio.h>

#include "agent/backup/backup_files.h"
#include "agent/backup/database_copy.h"
#include "agent/publication/block_store.h"
#include "common/base/directory.h"
#include "common/base/error.h"
#include "common/privacy/privacy_ledger.h"
#include "common/storage/store.h"

/*
 * The subdirectory with the verified copy of the backup. It exists only while the state files are
 * being replaced.
 */
#define VERIFIED_DIRECTORY "restore"
#define PARTIAL_DIRECTORY "restore.partial"

/*
 * The database that records which data the site has disclosed under its minimum cell size. A
 * restore preserves this database, because restoring older data does not undo a disclosure.
 */
#define PUBLICATIONS_DATABASE "publications.db"

static bool has_entry(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool site_restore_check_complete(const char *state_directory, GError **error)
{
    return !has_entry(state_directory, VERIFIED_DIRECTORY) ||
           error_set(
               error, ERROR_IO,
               "a restore into %s was interrupted; run `fedmine-agent restore --replace` again",
               state_directory);
}

static bool copy_verified_files(const char *backup_directory, const char *output_directory,
                                GError **error)
{
    g_autoptr(GHashTable) manifest = backup_manifest_read(backup_directory, error);
    if (manifest == nullptr || !backup_create_directory(output_directory, error))
        return false;
    g_autoptr(GList) names = g_hash_table_get_keys(manifest);
    for (const GList *name = names; name != nullptr; name = name->next) {
        g_autofree char *source_path = g_build_filename(backup_directory, name->data, nullptr);
        g_autofree char *destination_path = g_build_filename(output_directory, name->data, nullptr);
        g_autofree char *sha256 = backup_copy_file(source_path, destination_path, error);
        if (sha256 == nullptr)
            return false;
        if (strcmp(sha256, g_hash_table_lookup(manifest, name->data)) != 0)
            return error_set(error, ERROR_BAD_DATA,
                             "%s is corrupt (SHA-256 mismatch); restore another backup",
                             source_path);
    }
    return true;
}

/*
 * Deletes the databases and uploads in `directory`, except for the database `retained_database`,
 * which may be nullptr. If `keeps_ledger` is true, the privacy ledger is retained too.
 */
static bool remove_state_files(const char *directory, const char *retained_database,
                               bool keeps_ledger, GError **error)
{
    g_auto(GStrv) names = backup_list_databases(directory);
    for (GStrv name = names; *name != nullptr; name++) {
        g_autofree char *path = g_build_filename(directory, *name, nullptr);
        bool is_retained = g_strcmp0(*name, retained_database) == 0 ||
                           (keeps_ledger && g_str_equal(*name, PRIVACY_LEDGER_DATABASE));
        if (!is_retained && !store_remove_files(path, error))
            return false;
    }
    g_autofree char *uploads = g_build_filename(directory, BACKUP_UPLOADS_DIRECTORY, nullptr);
    return backup_remove_tree(uploads, error);
}

static bool move_entry(const char *source_directory, const char *name, const char *directory,
                       GError **error)
{
    g_autofree char *source_path = g_build_filename(source_directory, name, nullptr);
    g_autofree char *destination_path = g_build_filename(directory, name, nullptr);
    return g_rename(source_path, destination_path) == 0 ||
           backup_report_errno("restore", destination_path, error);
}

static bool move_state_files(const char *source_directory, const char *directory, GError **error)
{
    g_auto(GStrv) names = backup_list_databases(source_directory);
    for (GStrv name = names; *name != nullptr; name++) {
        if (!move_entry(source_directory, *name, directory, error))
            return false;
    }
    return move_entry(source_directory, BACKUP_UPLOADS_DIRECTORY, directory, error) &&
           ((directory_sync(directory) && g_rmdir(source_directory) == 0 &&
             directory_sync(directory)) ||
            backup_report_errno("remove", source_directory, error));
}

/* Merges the backup's privacy ledger, if any, into the site's ledger, and deletes the copy. */
static bool merge_ledger(const char *verified_directory, const char *state_directory,
                         GError **error)
{
    g_autofree char *current_path =
        g_build_filename(state_directory, PRIVACY_LEDGER_DATABASE, nullptr);
    g_autofree char *backup_path =
        g_build_filename(verified_directory, PRIVACY_LEDGER_DATABASE, nullptr);
    return !has_entry(verified_directory, PRIVACY_LEDGER_DATABASE) ||
           ((database_is_intact(current_path) || store_remove_files(current_path, error)) &&
            privacy_ledger_merge_backup(state_directory, verified_directory, error) &&
            store_remove_files(backup_path, error));
}

static bool replace_state_files(const char *verified_directory, const char *state_directory,
                                GError **error)
{
    g_autofree char *current_path =
        g_build_filename(state_directory, PUBLICATIONS_DATABASE, nullptr);
    g_autofree char *backup_path =
        g_build_filename(verified_directory, PUBLICATIONS_DATABASE, nullptr);
    const char *retained_database =
        database_is_intact(current_path) ? PUBLICATIONS_DATABASE : nullptr;
    return (retained_database == nullptr ||
            (block_store_reset_stream_versions(state_directory, error) &&
             store_remove_files(backup_path, error))) &&
           merge_ledger(verified_directory, state_directory, error) &&
           remove_state_files(state_directory, retained_database, true, error) &&
           move_state_files(verified_directory, state_directory, error);
}

bool site_restore_run(const char *state_directory, const char *backup_directory, bool replaces_data,
                      GError **error)
{
    g_auto(GStrv) databases = backup_list_databases(state_directory);
    if (!replaces_data &&
        (*databases != nullptr || has_entry(state_directory, BACKUP_UPLOADS_DIRECTORY)))
        return error_set(error, ERROR_BAD_REQUEST,
                         "%s already contains databases or uploads; add --replace to delete them, "
                         "or move them to another directory",
                         state_directory);
    g_autofree char *partial_directory =
        g_build_filename(state_directory, PARTIAL_DIRECTORY, nullptr);
    g_autofree char *verified_directory =
        g_build_filename(state_directory, VERIFIED_DIRECTORY, nullptr);
    /*
     * Empty the directory of an interrupted restore first, because rename() can replace only an
     * empty directory.
     */
    bool is_staged = backup_remove_tree(partial_directory, error) &&
                     copy_verified_files(backup_directory, partial_directory, error) &&
                     remove_state_files(verified_directory, nullptr, false, error) &&
                     backup_commit_directory(partial_directory, verified_directory, error);
    if (!is_staged)
        backup_remove_tree(partial_directory, nullptr);
    return is_staged && replace_state_files(verified_directory, state_directory, error);
}
