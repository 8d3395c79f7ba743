#include "common/sources/parquet_directory.h"

#include <errno.h>
#include <stdlib.h>

#include "common/base/error.h"
#include "common/sources/file_format.h"
#include "common/text/rows.h"

static bool add_parts(const char *root_directory, const char *subdirectory, GPtrArray *part_paths,
                      GError **error)
{
    g_autofree char *directory = g_build_filename(root_directory, subdirectory, nullptr);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, nullptr);
    if (listing == nullptr)
        return error_set(error, ERROR_BAD_DATA, "cannot list it or a subdirectory: %s",
                         g_strerror(errno));
    for (const char *entry = nullptr; (entry = g_dir_read_name(listing)) != nullptr;) {
        /* The directory of a Delta table also contains the files of deleted rows. */
        if (g_str_equal(entry, "_delta_log"))
            return error_set(error, ERROR_BAD_DATA,
                             "Delta Lake tables are not supported; export the table as Parquet");
        /* A partition column may start with an underscore. */
        if (*entry == '.' || (*entry == '_' && strchr(entry, '=') == nullptr))
            continue;
        g_autofree char *path = g_build_filename(directory, entry, nullptr);
        g_autofree char *relative_path = g_build_filename(subdirectory, entry, nullptr);
        if (g_file_test(path, G_FILE_TEST_IS_DIR) && !g_file_test(path, G_FILE_TEST_IS_SYMLINK)) {
            if (!add_parts(root_directory, relative_path, part_paths, error))
                return false;
            continue;
        }
        /* DuckDB would expand a wildcard character in the path. */
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
            !file_format_has_extension(entry, ".parquet") ||
            strpbrk(relative_path, "*?[") != nullptr) {
            error_set(error, ERROR_BAD_DATA,
                      "it must contain a TUDataset, or only .parquet files without *, ? or [ in "
                      "their paths; specify a file instead");
            return error_append_cell(error, "path", cell_from_string(relative_path));
        }
        g_ptr_array_add(part_paths, g_steal_pointer(&relative_path));
    }
    return true;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GStrv parquet_directory_list_parts(const char *directory, const char *name, GError **error)
{
    g_autoptr(GPtrArray) part_paths = g_ptr_array_new_null_terminated(0, g_free, true);
    if (!add_parts(directory, "", part_paths, error) ||
        (part_paths->len == 0 &&
         !error_set(error, ERROR_BAD_DATA,
                    "it contains no TUDataset and no .parquet file; specify a file instead"))) {
        g_prefix_error(error, "%s is a directory: ", name);
        return nullptr;
    }
    qsort(part_paths->pdata, part_paths->len, sizeof *part_paths->pdata, compare_paths);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&part_paths), false);
}
