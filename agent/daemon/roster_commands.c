#include "agent/daemon/roster_commands.h"

#include <limits.h>

#include "agent/daemon/agent_config.h"
#include "agent/daemon/standard_output.h"
#include "common/base/error.h"
#include "common/base/item.h"
#include "common/base/parallel.h"
#include "common/privacy/item_catalog.h"
#include "common/privacy/roster_config.h"
#include "common/text/csv_records.h"

/* State for reading the items of one list file. */
typedef struct {
    Dictionary *items;
    const char *column_name; /* The value of --column; nullptr for a file without a header. */
    size_t column_index;     /* NO_COLUMN until the header row has been read. */
} ItemListReader;

static bool read_list_row(void *context, Row row, GError **error)
{
    ItemListReader *reader = context;
    if (reader->column_index == NO_COLUMN)
        return (reader->column_index = column_find(row, reader->column_name, error)) != NO_COLUMN;
    if (reader->column_name == nullptr && row_get_used_column_count(row) > 1)
        return error_set(error, ERROR_BAD_DATA,
                         "the row has several columns; select the item column with --column");
    Cell cell = row_get_cell(row, reader->column_index);
    g_autofree char *item = item_normalize(cell.text, cell.length, false, error);
    if (item != nullptr && *item != '\0')
        dictionary_add(reader->items, item, strlen(item));
    return item != nullptr;
}

static bool add_listed_items(const Invocation *invocation, Dictionary *items, Budget *budget,
                             GError **error)
{
    const char *column_name = invocation_get_value(invocation, "column");
    for (char **path = invocation->operands; *path != nullptr; path++) {
        g_autoptr(TextFile) file = text_file_open(*path, *path, (TextOptions){}, budget, error);
        if (file == nullptr)
            return false;
        ItemListReader reader = {items, column_name, column_name != nullptr ? NO_COLUMN : 0};
        CsvScan scan = {file,          ',',     file->begin,     file->end,
                        read_list_row, &reader, .budget = budget};
        if (!csv_records_scan(&scan, error))
            return false;
    }
    return true;
}

static SourceSpec *read_dataset_spec(const ConfigFile *file, const char *dataset, GError **error)
{
    const ConfigSection *section = config_file_find(file, "dataset", dataset);
    if (section != nullptr)
        return agent_config_read_source_spec(section, error);
    error_set(error, ERROR_BAD_REQUEST, "--dataset: %s has no section [dataset %s]", file->path,
              dataset);
    return nullptr;
}

static bool add_frequent_items(const Invocation *invocation, Dictionary *items, Budget *budget,
                               GError **error)
{
    int min_count = 0;
    if (!invocation_parse_integer(invocation, "min-count", INT_MAX, &min_count, error))
        return false;
    const char *config_path = invocation_get_value(invocation, "config");
    const char *dataset = invocation_get_value(invocation, "dataset");
    if (config_path == nullptr || dataset == nullptr || min_count == 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--from-data requires --config FILE, --dataset NAME and --min-count N");
    g_autoptr(ConfigFile) file = config_file_read(config_path, error);
    g_autoptr(SourceSpec) spec =
        file != nullptr ? read_dataset_spec(file, dataset, error) : nullptr;
    if (spec != nullptr && disclosure_is_differentially_private(file))
        source_spec_disable_inference(spec);
    g_autoptr(GPtrArray) parts =
        spec != nullptr ? source_read(spec, parallel_get_thread_count(0), budget, error) : nullptr;
    if (parts == nullptr)
        return false;
    for (guint i = 0; i < parts->len; i++) {
        const Snapshot *snapshot = ((const SourcePart *)parts->pdata[i])->snapshot;
        for (uint32_t item = 0; item < dictionary_get_size(snapshot->items); item++) {
            if (snapshot->item_counts[item] >= (uint32_t)min_count)
                dictionary_add(items, dictionary_get_text(snapshot->items, item),
                               dictionary_get_length(snapshot->items, item));
        }
    }
    g_printerr("%s: this draft is not differentially private: it reveals exactly which items occur "
               "in at least %d of the site's baskets; review it before it leaves the site\n",
               g_get_prgname(), min_count);
    return true;
}

static bool run_catalog(const Invocation *invocation, GError **error)
{
    bool reads_site_data = invocation_get_value(invocation, "from-data") != nullptr;
    if (!reads_site_data && invocation->n_operands == 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify a public list of items, such as a product or code list; a draft "
                         "from the site's data (--from-data) reveals which items occur in it");
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(Dictionary) items = dictionary_new(budget);
    if (!add_listed_items(invocation, items, budget, error) ||
        (reads_site_data && !add_frequent_items(invocation, items, budget, error)))
        return false;
    if (dictionary_get_size(items) == 0)
        return error_set(error, ERROR_BAD_DATA, "the input yields no item for the catalogue");
    g_autofree char *catalog_csv = item_catalog_to_csv(items, budget, error);
    return catalog_csv != nullptr && byte_sink_write_string(stdout_sink, catalog_csv, error);
}

/* Appends the "SITE PUBLIC-KEY" part of each line in the file at `path` to `members`. */
static bool read_member_file(const char *path, GPtrArray *members, GError **error)
{
    static const char line_prefix[] = "member = ";
    g_autofree char *text = nullptr;
    g_autoptr(GError) cause = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, &cause))
        return error_set(error, ERROR_IO, "%s", cause->message);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint initial_count = members->len;
    bool is_valid = true;
    for (GStrv line = lines; *line != nullptr; line++) {
        if (g_str_has_prefix(g_strstrip(*line), line_prefix))
            g_ptr_array_add(members, g_strdup(*line + strlen(line_prefix)));
        else
            is_valid &= **line == '\0';
    }
    return (is_valid && members->len > initial_count) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "%s must contain only lines that `fedmine-agent make-key` prints", path);
}

/* Validates the new section of `dataset` in `file`, and returns the group that it defines. */
static AggregationGroup *validate_roster(ConfigFile *file, const char *dataset,
                                         const char *catalog_path, const GPtrArray *members,
                                         Budget *budget, GError **error)
{
    g_autoptr(SourceSpec) spec = read_dataset_spec(file, dataset, error);
    if (spec == nullptr)
        return nullptr;
    g_autofree char *absolute_path = g_canonicalize_filename(catalog_path, nullptr);
    roster_config_set_section(file, dataset, absolute_path, members);
    return aggregation_group_read(config_file_find(file, "private", dataset),
                                  g_strcmp0(source_spec_get_value(spec, "fold-case"), "true") == 0,
                                  disclosure_is_differentially_private(file), budget, error);
}

static bool run_roster(const Invocation *invocation, GError **error)
{
    const char *dataset = invocation_get_value(invocation, "dataset");
    const char *catalog_path = invocation_get_value(invocation, "catalogue");
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    for (char **path = invocation->operands; *path != nullptr; path++) {
        if (!read_member_file(*path, members, error))
            return false;
    }
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autofree char *catalog_csv = roster_config_read_catalog(catalog_path, budget, error);
    g_autoptr(ConfigFile) file =
        catalog_csv != nullptr ? config_file_read(invocation_get_value(invocation, "config"), error)
                               : nullptr;
    g_autoptr(AggregationGroup) group =
        file != nullptr ? validate_roster(file, dataset, catalog_path, members, budget, error)
                        : nullptr;
    if (group == nullptr ||
        !roster_config_save(file, dataset, catalog_csv, members, &(bool){}, error))
        return false;
    g_autofree char *fingerprint = aggregation_group_compute_version(group, RELEASE_OPERATION);
    g_autofree char *roster_text = group->n_members > 0
                                       ? g_strdup_printf("a roster of %u sites", group->n_members)
                                       : g_strdup("no roster");
    g_autofree char *text = g_strdup_printf(
        "Dataset %s has a catalogue of %u items and %s, with the fingerprint %s.\n"
        "Compare the fingerprint with the other members, if any, then start or reload the agent.\n",
        dataset, dictionary_get_size(group->catalog->items), roster_text, fingerprint);
    return byte_sink_write_string(stdout_sink, text, error);
}

static const Option catalog_options[] = {
    {"column", "COLUMN", .help = "Read this column of CSV files that have a header row"},
    {"from-data", nullptr,
     .help = "Add the site's frequent items; the draft then reveals which items occur"},
    {"config", "FILE", .help = "With --from-data: the agent's configuration file"},
    {"dataset", "NAME", .help = "With --from-data: the dataset to read"},
    {"min-count", "N", .help = "With --from-data: omit items in fewer than N baskets"},
    {},
};

const Command catalog_command = {
    .name = "catalogue",
    .summary = "Print the item catalogue of a private dataset, drafted from public item lists",
    .usage = "FILE... [--column COLUMN]\n--from-data --config FILE --dataset NAME --min-count N",
    .examples = "  fedmine-agent catalogue products.csv --column sku > catalogue.csv\n",
    .options = catalog_options,
    .max_operands = UINT_MAX,
    .invoke = run_catalog,
};

static const Option roster_options[] = {
    {"config", "FILE", "The agent's configuration file", .is_required = true},
    {"dataset", "NAME", "The dataset to make private", .is_required = true},
    {"catalogue", "FILE", "The items to count, identical at all sites", .is_required = true},
    {},
};

const Command roster_command = {
    .name = "roster",
    .summary = "Set a private dataset's catalogue and members, from each site's make-key output",
    .usage = "--config FILE --dataset NAME --catalogue FILE [MEMBER-FILE...]",
    .examples = "  fedmine-agent roster --config north/agent.conf --dataset shop --catalogue "
                "catalogue.csv *.member\n",
    .options = roster_options,
    .max_operands = UINT_MAX,
    .invoke = run_roster,
};
