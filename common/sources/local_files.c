#include "common/sources/local_files.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/sources/file_source.h"
#include "common/sources/graph_csv.h"
#include "common/sources/parquet_directory.h"
#include "common/sources/tudataset.h"

/* Returns the number of TUDatasets at `path`, or zero if `spec` selects another format. */
static unsigned find_tudataset(const char *path, const SourceSpec *spec, TudatasetFiles *files)
{
    const char *format = source_option_get_string(spec, SETTING_SOURCE_FORMAT);
    return format == nullptr || g_str_equal(format, "tudataset") ? tudataset_files_find(path, files)
                                                                 : 0;
}

GStrv local_files_list_paths(const SourceSpec *spec)
{
    const char *path = source_option_get_string(spec, SETTING_SOURCE);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_auto(TudatasetFiles) files = {};
    bool is_tudataset = find_tudataset(path, spec, &files) == 1;
    g_auto(GStrv) part_paths = !is_tudataset && g_file_test(path, G_FILE_TEST_IS_DIR)
                                   ? parquet_directory_list_parts(path, path, nullptr)
                                   : nullptr;
    for (GStrv part_path = part_paths; part_path != nullptr && *part_path != nullptr; part_path++) {
        g_autofree char *full_path = g_build_filename(path, *part_path, nullptr);
        g_strv_builder_add(paths, full_path);
    }
    if (!is_tudataset && part_paths == nullptr) {
        g_autofree char *vertex_path = graph_csv_find_vertex_path(spec);
        g_strv_builder_add_many(paths, path, vertex_path, nullptr);
    }
    for (TudatasetFileKind kind = 0; kind < N_TUDATASET_FILES; kind++) {
        if (files.paths[kind] != nullptr)
            g_strv_builder_add(paths, files.paths[kind]);
    }
    return g_strv_builder_end(paths);
}

static TextFile *open_tudataset_file(void *context, const char *path, GError **error)
{
    const ReadContext *read_context = context;
    g_autofree char *name = g_filename_display_basename(path);
    return text_file_open(path, name, read_context_get_text_options(read_context),
                          read_context->budget, error);
}

/* Reads the part files below `directory_fd` as one table, and closes `directory_fd`. */
static GPtrArray *read_parquet_directory(int directory_fd, ReadContext *read_context,
                                         GError **error)
{
    uint64_t max_bytes = read_context_get_text_options(read_context).max_bytes;
    g_autoptr(TextFile) directory = g_new(TextFile, 1);
    *directory =
        (TextFile){.name = g_strdup(read_context->name),
                   .fd = directory_fd,
                   .max_expanded_bytes = max_bytes > 0 ? max_bytes : TEXT_FILE_DEFAULT_MAX_BYTES};
    return file_source_read_as(&parquet_file_format, directory, read_context, error);
}

GPtrArray *local_files_read(const char *path, ReadContext *read_context, GError **error)
{
    g_auto(TudatasetFiles) files = {};
    unsigned n_datasets = find_tudataset(path, read_context->spec, &files);
    if (n_datasets == 1)
        return tudataset_read(&files, open_tudataset_file, read_context, read_context, error);
    if (n_datasets > 1) {
        error_set(error, ERROR_BAD_REQUEST,
                  "the directory %s contains %u TUDatasets; specify the NAME_A.txt file of one",
                  read_context->name, n_datasets);
        return nullptr;
    }
    int directory_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd >= 0)
        return read_parquet_directory(directory_fd, read_context, error);
    g_autoptr(TextFile) file =
        text_file_open(path, read_context->name, read_context_get_text_options(read_context),
                       read_context->budget, error);
    return file != nullptr ? file_source_read(file, read_context, error) : nullptr;
}
