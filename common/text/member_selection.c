#include "common/text/member_selection.h"

#include <string.h>

#include "common/base/error.h"
#include "common/text/option_choices.h"

static bool contains_path(const GPtrArray *paths, const char *path)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)paths, path, g_str_equal, nullptr);
}

bool member_selection_is_office_document(const GPtrArray *paths)
{
    return contains_path(paths, "[Content_Types].xml") && contains_path(paths, "_rels/.rels");
}

/* Returns whether `path` is hidden, is created by an operating system, or is documentation. */
static bool is_metadata_path(const char *path)
{
    return g_regex_match_simple("(^|/)(__MACOSX/|\\.[^./]|~\\$|(Thumbs\\.db|desktop\\.ini|"
                                "(README|LICEN[CS]E)(\\.txt|\\.md)?)$)",
                                path, G_REGEX_CASELESS, 0);
}

/* Returns whether `path` is the edge list NAME_A.txt of a TUDataset directory among `paths`. */
static bool is_tudataset_edge_list(const GPtrArray *paths, const char *path)
{
    if (!g_str_has_suffix(path, "_A.txt"))
        return false;
    g_autofree char *indicator_path =
        g_strdup_printf("%.*s_graph_indicator.txt", (int)(strlen(path) - strlen("_A.txt")), path);
    return contains_path(paths, indicator_path);
}

/* Returns the elements of `paths` that can be the data file. The array borrows the strings. */
static GPtrArray *list_data_paths(const GPtrArray *paths)
{
    g_autoptr(GPtrArray) data_paths = g_ptr_array_new();
    g_autoptr(GPtrArray) edge_lists = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        if (is_metadata_path(paths->pdata[i]))
            continue;
        g_ptr_array_add(data_paths, paths->pdata[i]);
        if (is_tudataset_edge_list(paths, paths->pdata[i]))
            g_ptr_array_add(edge_lists, paths->pdata[i]);
    }
    return g_ptr_array_ref(edge_lists->len > 0 ? edge_lists : data_paths);
}

/* Returns the elements of `paths` that `name` refers to. The array borrows the strings. */
static GPtrArray *list_matching_paths(const GPtrArray *paths, const char *name)
{
    g_autoptr(GPtrArray) path_matches = g_ptr_array_new();
    g_autoptr(GPtrArray) base_name_matches = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        char *path = paths->pdata[i];
        const char *last_slash = strrchr(path, '/');
        if (g_str_has_prefix(name, path) &&
            (name[strlen(path)] == '\0' || name[strlen(path)] == '/'))
            g_ptr_array_add(path_matches, path);
        else if (last_slash != nullptr && strcmp(last_slash + 1, name) == 0)
            g_ptr_array_add(base_name_matches, path);
    }
    return g_ptr_array_ref(path_matches->len > 0 ? path_matches : base_name_matches);
}

const char *member_selection_find_path(const GPtrArray *paths, const char **requested_name,
                                       const char *archive_name, GError **error)
{
    const char *name = *requested_name;
    g_autoptr(GPtrArray) matches =
        name != nullptr ? list_matching_paths(paths, name) : list_data_paths(paths);
    if (name == nullptr && contains_path(paths, "mimetype") &&
        contains_path(paths, "content.xml")) {
        error_set(error, ERROR_BAD_DATA,
                  "%s is an OpenDocument file, which is not supported; save it as xlsx or CSV",
                  archive_name);
        return nullptr;
    }
    if (matches->len == 1) {
        const char *path = matches->pdata[0];
        bool has_remainder =
            name != nullptr && g_str_has_prefix(name, path) && name[strlen(path)] == '/';
        *requested_name = has_remainder ? name + strlen(path) + 1 : nullptr;
        return path;
    }
    if (matches->len > 1)
        error_set(error, ERROR_BAD_DATA, "%s contains %u %s files; select one with --member PATH",
                  archive_name, matches->len, name != nullptr ? "matching" : "data");
    else if (name != nullptr)
        error_set(error, ERROR_BAD_DATA, "%s has no member \"%s\"; correct --member", archive_name,
                  name);
    else
        error_set(error, ERROR_BAD_DATA, "%s contains no data file", archive_name);
    option_choices_append(error, "--member", matches->len > 1 ? matches : paths);
    return nullptr;
}
