#include "common/sources/site_operand.h"

#include <string.h>

#include "common/base/error.h"
#include "common/sources/memory_table.h"

/* Returns FILE if `argument` is SITE=FILE for `site`, or nullptr. */
static const char *match_site_file(const char *argument, const char *site)
{
    size_t length = strlen(site);
    return strncmp(argument, site, length) == 0 && argument[length] == '=' ? argument + length + 1
                                                                           : nullptr;
}

static bool set_category_file(SiteOperand *operand, const char *file, GError **error)
{
    g_auto(GStrv) settings = source_spec_list_settings(operand->spec);
    source_spec_free(operand->spec);
    operand->spec = source_spec_new();
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if (!g_str_equal(pair[0], "categories"))
            source_spec_set(operand->spec, pair[0], pair[1], nullptr);
    }
    return file == nullptr || source_spec_set(operand->spec, "categories", file, error);
}

/*
 * Distributes the --categories files among `operands`, each of which initially has all of the
 * files. Three forms are accepted: SITE=FILE for every file, one file per operand in order, or a
 * single file for all operands, which is stored in `shared_category_path`.
 */
static bool assign_category_files(GArray *operands, GError **error)
{
    if (operands->len == 0)
        return true;
    SiteOperand *elements = &g_array_index(operands, SiteOperand, 0);
    g_auto(GStrv) arguments =
        g_strdupv((GStrv)source_option_get_list(elements->spec, SETTING_CATEGORIES));
    guint n_arguments = g_strv_length(arguments);
    g_autofree const char **files = g_new0(const char *, operands->len);
    guint n_site_files = 0;
    for (guint i = 0; i < operands->len; i++) {
        for (GStrv argument = arguments; *argument != nullptr && files[i] == nullptr; argument++)
            files[i] = match_site_file(*argument, elements[i].site);
        n_site_files += files[i] != nullptr;
    }
    bool is_positional = n_site_files == 0 && n_arguments == operands->len;
    bool is_shared_file = n_site_files == 0 && n_arguments == 1 && !is_positional;
    if (n_site_files < n_arguments && !is_positional && !is_shared_file)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify --categories once for each source, either in the order of the "
                         "sources or each as SITE=FILE with the site's name");
    for (guint i = 0; n_arguments > 0 && i < operands->len; i++) {
        elements[i].shared_category_path = is_shared_file ? g_strdup(arguments[0]) : nullptr;
        if (!set_category_file(&elements[i], is_positional ? arguments[i] : files[i], error))
            return false;
    }
    return true;
}

static void clear_operand(void *element)
{
    SiteOperand *operand = element;
    g_free(operand->site);
    g_free(operand->shared_category_path);
    source_spec_free(operand->spec);
    snapshot_unref(operand->snapshot);
    memory_table_free(operand->table);
}

GArray *site_operands_new(void)
{
    GArray *operands = g_array_new(FALSE, FALSE, sizeof(SiteOperand));
    g_array_set_clear_func(operands, clear_operand);
    return operands;
}

/*
 * Returns the SOURCE part of `argument`. An "=" does not always follow a site name: a path such as
 * year=2024/sales.csv or an address such as odbc:DSN=shop also contains one.
 */
static const char *find_source_path(const char *argument)
{
    size_t length = strcspn(argument, "=/");
    bool has_site_prefix = length > 0 && argument[length] == '=' &&
                           !g_str_has_prefix(argument, "odbc:") &&
                           !g_file_test(argument, G_FILE_TEST_EXISTS);
    return has_site_prefix ? argument + length + 1 : argument;
}

static char *get_file_stem(const char *path)
{
    char *name = g_filename_display_basename(path);
    char *extension = strrchr(name, '.');
    if (extension != nullptr && extension != name)
        *extension = '\0';
    return name;
}

static char *get_directory_name(const char *path)
{
    g_autofree char *absolute_path = g_canonicalize_filename(path, nullptr);
    g_autofree char *directory = g_path_get_dirname(absolute_path);
    return g_filename_display_basename(directory);
}

/*
 * Names each unnamed site by calling `derive_name` on its path. Returns a name that two sites then
 * share, or nullptr if all names are unique.
 */
static const char *assign_site_names(GArray *operands, const char *const *arguments,
                                     char *(*derive_name)(const char *))
{
    g_autoptr(GHashTable) seen_names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < operands->len; i++) {
        SiteOperand *operand = &g_array_index(operands, SiteOperand, i);
        g_free(operand->site);
        operand->site = operand->path == arguments[i]
                            ? derive_name(operand->path)
                            : g_utf8_make_valid(arguments[i], operand->path - arguments[i] - 1);
        if (!g_hash_table_add(seen_names, operand->site))
            return operand->site;
    }
    return nullptr;
}

GArray *site_operands_parse(const char *const *arguments, size_t n_arguments,
                            const SourceSpec *shared_spec, GError **error)
{
    g_autoptr(GArray) operands = site_operands_new();
    for (size_t i = 0; i < n_arguments; i++) {
        SiteOperand operand = {.path = find_source_path(arguments[i]),
                               .spec = source_spec_copy(shared_spec)};
        g_array_append_val(operands, operand);
        if (!source_spec_set(operand.spec, "source", operand.path, error))
            return nullptr;
    }
    g_auto(GStrv) settings = source_spec_list_settings(shared_spec);
    for (GStrv pair = settings; n_arguments > 1 && *pair != nullptr; pair += 2) {
        if (!g_str_equal(*pair, "vertex-file"))
            continue;
        error_set(error, ERROR_BAD_REQUEST,
                  "--vertex-file applies to a single source; for several, name each pair of files "
                  "like north-edges.csv and north-vertices.csv");
        return nullptr;
    }
    g_autofree char *duplicate_name =
        g_strdup(assign_site_names(operands, arguments, get_file_stem));
    if (duplicate_name == nullptr ||
        assign_site_names(operands, arguments, g_filename_display_basename) == nullptr ||
        assign_site_names(operands, arguments, get_directory_name) == nullptr)
        return assign_category_files(operands, error) ? g_steal_pointer(&operands) : nullptr;
    error_set(error, ERROR_BAD_REQUEST,
              "two sites are named '%s'; specify a unique name for each source, as SITE=SOURCE",
              duplicate_name);
    return nullptr;
}
