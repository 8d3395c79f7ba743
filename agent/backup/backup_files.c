#include "agent/backup/backup_files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/directory.h"
#include "common/base/error.h"
#include "common/crypto/sha256.h"
#include "common/storage/store.h"

#define MANIFEST_NAME "SHA256SUMS"
/*
 * The last line of a manifest, which makes truncation detectable. sha256sum skips the line as a
 * comment.
 */
#define MANIFEST_TRAILER "# fedmine site backup, format 1\n"
#define MANIFEST_LINE_PATTERN                                                                      \
    "^[0-9a-f]{64}  ([\\w-]+\\.db|" BACKUP_UPLOADS_DIRECTORY "/\\w+\\.upload)$"

static constexpr size_t HASH_DIGITS = 64;

bool backup_report_errno(const char *verb, const char *path, GError **error)
{
    return error_set(error, ERROR_IO, "cannot %s %s: %s", verb, path, g_strerror(errno));
}

GHashTable *backup_manifest_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static GList *list_sorted_keys(GHashTable *table)
{
    return g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)strcmp);
}

bool backup_manifest_write(GHashTable *manifest, const char *directory, GError **error)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    g_autoptr(GList) names = list_sorted_keys(manifest);
    for (const GList *name = names; name != nullptr; name = name->next)
        g_string_append_printf(text, "%s  %s\n", (char *)g_hash_table_lookup(manifest, name->data),
                               (char *)name->data);
    g_string_append(text, MANIFEST_TRAILER);
    g_autofree char *path = g_build_filename(directory, MANIFEST_NAME, nullptr);
    return g_file_set_contents_full(path, text->str, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

GHashTable *backup_manifest_read(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, MANIFEST_NAME, nullptr);
    g_autofree char *text = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, error)) {
        g_prefix_error(error, "%s is not a site backup: ", directory);
        return nullptr;
    }
    if (!g_utf8_validate(text, -1, nullptr) || !g_str_has_suffix(text, MANIFEST_TRAILER)) {
        error_set(error, ERROR_BAD_DATA,
                  "%s is corrupt, or has the format of a newer fedmine version", path);
        return nullptr;
    }
    text[strlen(text) - strlen(MANIFEST_TRAILER)] = '\0';
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    g_autoptr(GHashTable) manifest = backup_manifest_new();
    for (size_t i = 0; lines[i] != nullptr; i++) {
        if (!g_regex_match_simple(MANIFEST_LINE_PATTERN, lines[i], 0, 0)) {
            error_set(error, ERROR_BAD_DATA,
                      "%s, line %zu: expected a SHA-256 and the name of a database or upload", path,
                      i + 1);
            return nullptr;
        }
        g_hash_table_insert(manifest, g_strdup(lines[i] + HASH_DIGITS + strlen("  ")),
                            g_strndup(lines[i], HASH_DIGITS));
    }
    return g_steal_pointer(&manifest);
}

GStrv backup_list_databases(const char *directory)
{
    g_autoptr(GHashTable) unique_names =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GDir) directory_stream = g_dir_open(directory, 0, nullptr);
    for (const char *name;
         directory_stream != nullptr && (name = g_dir_read_name(directory_stream)) != nullptr;) {
        if (g_str_has_suffix(name, ".db"))
            g_hash_table_add(unique_names, g_strdup(name));
        else if (g_str_has_suffix(name, ".db" STORE_MARKER_SUFFIX))
            g_hash_table_add(unique_names,
                             g_strndup(name, strlen(name) - strlen(STORE_MARKER_SUFFIX)));
    }
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GList) sorted_names = list_sorted_keys(unique_names);
    for (const GList *name = sorted_names; name != nullptr; name = name->next)
        g_strv_builder_add(names, name->data);
    return g_strv_builder_end(names);
}

bool backup_create_directory(const char *directory, GError **error)
{
    g_autofree char *uploads_directory =
        g_build_filename(directory, BACKUP_UPLOADS_DIRECTORY, nullptr);
    return (g_mkdir(directory, 0700) == 0 && g_mkdir(uploads_directory, 0700) == 0) ||
           backup_report_errno("create", directory, error);
}

bool backup_commit_directory(const char *directory, const char *new_path, GError **error)
{
    g_autofree char *uploads = g_build_filename(directory, BACKUP_UPLOADS_DIRECTORY, nullptr);
    g_autofree char *parent = g_path_get_dirname(new_path);
    return (directory_sync(uploads) && directory_sync(directory) &&
            g_rename(directory, new_path) == 0 && directory_sync(parent)) ||
           backup_report_errno("create", new_path, error);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

bool backup_remove_tree(const char *path, GError **error)
{
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           backup_report_errno("remove", path, error);
}

/*
 * Copies `input_fd` to the new file `path`, and returns the SHA-256 of the contents. Returns
 * nullptr with errno set on failure.
 */
static char *copy_file_to_path(int input_fd, const char *path)
{
    int output_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (output_fd < 0)
        return nullptr;
    g_autofree char *sha256 = sha256_hash_file(input_fd, output_fd, nullptr);
    bool is_flushed = sha256 != nullptr && fsync(output_fd) == 0;
    return close(output_fd) == 0 && is_flushed ? g_steal_pointer(&sha256) : nullptr;
}

char *backup_copy_file(const char *source_path, const char *destination_path, GError **error)
{
    int input_fd = open(source_path, O_RDONLY | O_CLOEXEC);
    if (input_fd < 0) {
        error_set(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO, "cannot read %s: %s",
                  source_path, g_strerror(errno));
        return nullptr;
    }
    char *sha256 = destination_path != nullptr ? copy_file_to_path(input_fd, destination_path)
                                               : sha256_hash_file(input_fd, -1, nullptr);
    if (sha256 == nullptr && destination_path != nullptr)
        error_set(error, ERROR_IO, "cannot copy %s to %s: %s", source_path, destination_path,
                  g_strerror(errno));
    else if (sha256 == nullptr)
        backup_report_errno("read", source_path, error);
    close(input_fd);
    return sha256;
}
