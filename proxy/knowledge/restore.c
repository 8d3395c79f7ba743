#include "proxy/knowledge/restore.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <pthread.h>

#include "common/base/directory.h"
#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "proxy/knowledge/backup.h"
#include "proxy/releases/release_store.h"
#include "proxy/sites/site_store.h"

#define PARTIAL_DIRECTORY "restore.partial"
#define STAGED_DIRECTORY "restore"

static bool set_io_error(const char *path, GError **error)
{
    return error_set(error, ERROR_IO, "cannot restore %s: %s", path, g_strerror(errno));
}

static void delete_partial_directory(const char *directory)
{
    g_autofree char *partial_path = g_build_filename(directory, PARTIAL_DIRECTORY, nullptr);
    g_autoptr(GDir) directory_stream = g_dir_open(partial_path, 0, nullptr);
    for (const char *name = nullptr;
         directory_stream != nullptr && (name = g_dir_read_name(directory_stream)) != nullptr;) {
        g_autofree char *path = g_build_filename(partial_path, name, nullptr);
        g_unlink(path);
    }
    g_rmdir(partial_path);
}

static bool write_backup_part(const char *partial_path, const BackupPart *part, GError **error)
{
    g_autofree char *path = g_build_filename(partial_path, part->name, nullptr);
    g_autoptr(GError) write_error = nullptr;
    return g_file_set_contents_full(path, (const char *)part->bytes, (gssize)part->size,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, &write_error) ||
           error_set(error, ERROR_IO, "cannot restore %s: %s", part->name, write_error->message);
}

/*
 * Writes the current knowledge, script and watch stores to replaced.backup, so that restoring the
 * wrong backup loses no data. Purges do not apply to replaced.backup, so the file omits all data
 * that a purge would erase.
 */
static bool back_up_replaced_stores(const char *directory, Budget *budget, GError **error)
{
    static const BackupSelection selection[] = {
        {"knowledge.db", nullptr},
        {"processes.db", nullptr},
        {"watches.db", "DELETE FROM event; DELETE FROM memory"},
        {0},
    };
    g_auto(Buffer) old_stores = {.budget = budget};
    return backup_create(directory, selection, &old_stores, error) &&
           write_backup_part(directory,
                             &(BackupPart){"replaced.backup", old_stores.data, old_stores.size},
                             error);
}

static bool stage_backup_parts(const char *directory, const GArray *parts, Budget *budget,
                               GError **error)
{
    g_autofree char *partial_path = g_build_filename(directory, PARTIAL_DIRECTORY, nullptr);
    g_autofree char *staged_path = g_build_filename(directory, STAGED_DIRECTORY, nullptr);
    if (restore_is_pending(directory))
        return error_set(error, ERROR_BUSY, "another backup is being restored");
    if (g_mkdir(partial_path, 0700) != 0)
        return set_io_error(PARTIAL_DIRECTORY, error);
    for (guint i = 0; i < parts->len; i++) {
        BackupPart part = g_array_index(parts, BackupPart, i);
        if (g_str_equal(part.name, SITE_STORE ".db"))
            part.name = SITE_STORE_BACKUP ".db";
        else if (g_str_equal(part.name, RELEASE_STORE ".db"))
            part.name = RELEASE_STORE_BACKUP ".db";
        if (!write_backup_part(partial_path, &part, error))
            return false;
    }
    if (!back_up_replaced_stores(directory, budget, error))
        return false;
    if (!directory_sync(partial_path) || g_rename(partial_path, staged_path) != 0)
        return set_io_error(STAGED_DIRECTORY, error);
    /*
     * The rename has committed the restore, so a failed sync must not be reported as a failed
     * restore.
     */
    directory_sync(directory);
    return true;
}

bool restore_prepare(const char *directory, const Buffer *backup, GError **error)
{
    static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER;
    g_autoptr(GArray) parts = backup_check(backup, directory, error);
    if (parts == nullptr)
        return false;
    MUTEX_LOCK_SCOPED(&write_lock);
    bool ok = stage_backup_parts(directory, parts, backup->budget, error);
    delete_partial_directory(directory);
    return ok;
}

bool restore_is_pending(const char *directory)
{
    g_autofree char *staged_path = g_build_filename(directory, STAGED_DIRECTORY, nullptr);
    return g_file_test(staged_path, G_FILE_TEST_IS_DIR);
}

/*
 * Moves the staged store file `name` into `directory`. Deletes the old journal files first, because
 * SQLite would apply them to the new file.
 */
static bool install_store_file(const char *directory, const char *name, GError **error)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    g_autofree char *source_path = g_build_filename(directory, STAGED_DIRECTORY, name, nullptr);
    g_autofree char *destination_path = g_build_filename(directory, name, nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *journal_path = g_strconcat(destination_path, suffixes[i], nullptr);
        if (g_unlink(journal_path) != 0 && errno != ENOENT)
            return set_io_error(journal_path, error);
    }
    return (directory_sync(directory) && g_rename(source_path, destination_path) == 0) ||
           set_io_error(destination_path, error);
}

bool restore_finish(const char *directory, GError **error)
{
    delete_partial_directory(directory);
    if (!restore_is_pending(directory))
        return true;
    g_autofree char *staged_path = g_build_filename(directory, STAGED_DIRECTORY, nullptr);
    g_autoptr(GDir) directory_stream = g_dir_open(staged_path, 0, nullptr);
    for (const char *name = nullptr;
         directory_stream != nullptr && (name = g_dir_read_name(directory_stream)) != nullptr;) {
        if (!install_store_file(directory, name, error))
            return false;
    }
    return (g_rmdir(staged_path) == 0 && directory_sync(directory)) ||
           set_io_error(staged_path, error);
}
