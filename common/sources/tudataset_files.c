#include "common/sources/tudataset_files.h"

#include <string.h>

constexpr unsigned MAX_DIRECTORY_DEPTH = 2;

/* The first entries are indexed by TudatasetFileKind. Attribute files are never read. */
static const char *const file_suffixes[] = {"_A.txt",
                                            "_graph_indicator.txt",
                                            "_node_labels.txt",
                                            "_edge_labels.txt",
                                            "_graph_labels.txt",
                                            "_node_attributes.txt",
                                            "_edge_attributes.txt",
                                            "_graph_attributes.txt"};

void tudataset_files_clear(TudatasetFiles *files)
{
    for (TudatasetFileKind kind = 0; kind < N_TUDATASET_FILES; kind++)
        g_clear_pointer(&files->paths[kind], g_free);
}

/* Returns `path` without its suffix, or nullptr if `path` has none of `file_suffixes`. */
static char *get_dataset_prefix(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(file_suffixes); i++) {
        if (g_str_has_suffix(path, file_suffixes[i]))
            return g_strndup(path, strlen(path) - strlen(file_suffixes[i]));
    }
    return nullptr;
}

unsigned tudataset_files_select(const char *const *paths, TudatasetFiles *files)
{
    g_autoptr(GHashTable) path_set = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *const *path = paths; *path != nullptr; path++)
        g_hash_table_add(path_set, (void *)*path);
    g_autofree char *selected_prefix = nullptr;
    unsigned n_datasets = 0;
    for (const char *const *path = paths; *path != nullptr; path++) {
        /* macOS adds a metadata file named "._NAME" for each file of an archive. */
        if (!g_str_has_suffix(*path, file_suffixes[TUDATASET_GRAPH_INDICATOR]) ||
            g_str_has_prefix(*path, "._") || strstr(*path, "/._") != nullptr)
            continue;
        g_autofree char *prefix = get_dataset_prefix(*path);
        g_autofree char *edge_path = g_strconcat(prefix, file_suffixes[TUDATASET_EDGES], nullptr);
        if (g_hash_table_contains(path_set, edge_path) && n_datasets++ == 0)
            selected_prefix = g_steal_pointer(&prefix);
    }
    for (TudatasetFileKind kind = 0; n_datasets == 1 && kind < N_TUDATASET_FILES; kind++) {
        g_autofree char *path = g_strconcat(selected_prefix, file_suffixes[kind], nullptr);
        if (g_hash_table_contains(path_set, path))
            files->paths[kind] = g_steal_pointer(&path);
    }
    return n_datasets;
}

static void list_directory(const char *directory_path, unsigned depth, GStrvBuilder *paths)
{
    g_autoptr(GDir) directory = g_dir_open(directory_path, 0, nullptr);
    for (const char *name;
         directory != nullptr && (name = g_dir_read_name(directory)) != nullptr;) {
        g_autofree char *path = g_build_filename(directory_path, name, nullptr);
        if (g_str_has_suffix(name, ".txt"))
            g_strv_builder_add(paths, path);
        else if (depth < MAX_DIRECTORY_DEPTH && name[0] != '.')
            list_directory(path, depth + 1, paths);
    }
}

unsigned tudataset_files_find(const char *path, TudatasetFiles *files)
{
    g_autofree char *prefix = get_dataset_prefix(path);
    if (prefix == nullptr ? !g_file_test(path, G_FILE_TEST_IS_DIR)
                          : !g_file_test(path, G_FILE_TEST_EXISTS))
        return 0;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (prefix == nullptr)
        list_directory(path, 0, builder);
    for (TudatasetFileKind kind = 0; prefix != nullptr && kind < N_TUDATASET_FILES; kind++) {
        g_autofree char *sibling_path = g_strconcat(prefix, file_suffixes[kind], nullptr);
        if (g_file_test(sibling_path, G_FILE_TEST_EXISTS))
            g_strv_builder_add(builder, sibling_path);
    }
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    return tudataset_files_select((const char *const *)paths, files);
}

bool tudataset_files_detect(const char *name, const char *head)
{
    g_autofree char *prefix = get_dataset_prefix(name);
    /* A file of baskets may also be named store_A.txt, so its lines must all be pairs of ids. */
    return prefix != nullptr &&
           (!g_str_has_suffix(name, file_suffixes[TUDATASET_EDGES]) ||
            g_regex_match_simple("\\A(\\d+, ?\\d+[\\r\\n]+)++[\\d, ]*\\z", head, G_REGEX_RAW, 0));
}
