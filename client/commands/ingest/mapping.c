#include "client/commands/ingest/mapping.h"

#include "client/cli/interrupt.h"
#include "client/cli/output.h"
#include "common/base/error.h"
#include "common/sources/graph_mapping/mapping_generator.h"
#include "common/sources/mapping_source.h"
#include "common/sources/site_operand.h"

static void clear_database(void *data)
{
    DatabaseDescription *database = data;
    g_strfreev(database->settings);
    g_ptr_array_unref(database->tables);
}

/*
 * Returns the settings of `spec`, with paths relative to the mapping file's directory. Paths are
 * absolute if `output_path` is nullptr.
 */
static GStrv build_settings(const SourceSpec *spec, const char *output_path)
{
    GStrv settings = source_spec_list_settings(spec);
    g_autofree char *base_directory =
        output_path != nullptr ? g_canonicalize_filename(output_path, nullptr) : nullptr;
    if (base_directory != nullptr)
        strrchr(base_directory, '/')[1] = '\0';
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if (!source_spec_is_path(pair[0], pair[1]))
            continue;
        g_autofree char *path = g_canonicalize_filename(pair[1], nullptr);
        g_free(pair[1]);
        pair[1] =
            g_strdup(path + (base_directory != nullptr && g_str_has_prefix(path, base_directory)
                                 ? strlen(base_directory)
                                 : 0));
    }
    return settings;
}

static GArray *read_catalogs(const GArray *operands, const char *path, Budget *budget,
                             GError **error)
{
    g_autoptr(GArray) databases = g_array_new(false, false, sizeof(DatabaseDescription));
    g_array_set_clear_func(databases, clear_database);
    for (guint i = 0; i < operands->len; i++) {
        const SiteOperand *operand = &g_array_index(operands, SiteOperand, i);
        const char *name = operand->site;
        /* A server URL may contain credentials, which must not appear in a message. */
        const char *display_name = database_is_server(operand->path) ? name : operand->path;
        GPtrArray *tables = mapping_source_read_catalog(operand->spec, display_name, budget, error);
        if (tables == nullptr)
            return nullptr;
        g_array_append_vals(
            databases, &(DatabaseDescription){name, build_settings(operand->spec, path), tables},
            1);
        if (tables->len == 0) {
            error_set(error, ERROR_BAD_DATA, "%s contains no readable table", display_name);
            return nullptr;
        }
    }
    return g_steal_pointer(&databases);
}

bool mapping_run(const Arguments *arguments, GError **error)
{
    const char *path = arguments->settings[OPTION_OUTPUT];
    if (g_strcmp0(path, "-") == 0)
        path = nullptr;
    if (arguments->n_operands == 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify the databases to map, such as erp.sqlite");
    if (path != nullptr && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_set(error, ERROR_BAD_REQUEST,
                         "%s already exists and may contain manual edits; remove it, or specify "
                         "another --output",
                         path);
    if (path != nullptr && !mapping_source_is_mapping_path(path))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--output: a mapping's file name must end in .mapping");
    g_autoptr(Budget) budget = budget_new(0, 0);
    interrupt_install_handlers(budget);
    g_autoptr(GArray) operands = site_operands_parse(arguments->operands, arguments->n_operands,
                                                     arguments->source_spec, error);
    g_autoptr(GArray) databases =
        operands != nullptr ? read_catalogs(operands, path, budget, error) : nullptr;
    g_autoptr(Output) output = databases != nullptr ? output_open(path, budget, error) : nullptr;
    if (output == nullptr)
        return false;
    g_autofree char *text = mapping_generator_generate((void *)databases->data, databases->len);
    return byte_sink_write_string(output_get_sink(output), text, error) &&
           output_commit(output, error);
}
