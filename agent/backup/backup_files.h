/*
 * agent/backup/backup_files.h: the files of a site's backup.
 *
 * A backup is a directory with the layout of a state directory (NAME.db, uploads/NAME.upload) and
 * the manifest SHA256SUMS, which `sha256sum --check` reads. Names are relative to that directory.
 */
#pragma once

#include <glib.h>

#define BACKUP_UPLOADS_DIRECTORY "uploads"

/* Returns an empty manifest, which maps file names to their SHA-256 and owns both. */
[[nodiscard]] GHashTable *backup_manifest_new(void);

[[nodiscard]] bool backup_manifest_write(GHashTable *manifest, const char *directory,
                                         GError **error);

/*
 * Reads the manifest of the backup in `directory`. Fails if the manifest is missing, is truncated,
 * or lists a file name that is not valid in a backup.
 */
[[nodiscard]] GHashTable *backup_manifest_read(const char *directory, GError **error);

/*
 * Returns the sorted names of the databases in `directory`, including databases whose marker file
 * exists but whose database file is missing.
 */
GStrv backup_list_databases(const char *directory);

/* Creates `directory` and its uploads subdirectory. Fails if `directory` already exists. */
[[nodiscard]] bool backup_create_directory(const char *directory, GError **error);

/*
 * Calls fsync() on `directory` and its uploads subdirectory, and renames `directory` to `new_path`.
 */
[[nodiscard]] bool backup_commit_directory(const char *directory, const char *new_path,
                                           GError **error);

/*
 * Deletes `path` recursively, without following symbolic links. Succeeds if `path` does not exist.
 */
bool backup_remove_tree(const char *path, GError **error);

/*
 * Returns the SHA-256 of `source_path`, which the caller frees with g_free(). Unless
 * `destination_path` is nullptr, also copies the file there and flushes it. Fails as
 * ERROR_NOT_FOUND if `source_path` does not exist.
 */
[[nodiscard]] char *backup_copy_file(const char *source_path, const char *destination_path,
                                     GError **error);

/* Sets `error` to "cannot VERB PATH" with the text of errno, and returns false. */
bool backup_report_errno(const char *verb, const char *path, GError **error);
