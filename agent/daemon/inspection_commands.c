#include "agent/daemon/inspection_commands.h"

#include "agent/daemon/privacy_statement.h"
#include "agent/daemon/standard_output.h"
#include "agent/daemon/stream_handlers.h"
#include "common/base/error.h"
#include "common/daemon/daemon.h"
#include "common/engine/federation.h"
#include "common/engine/local_site.h"
#include "common/formats/escape.h"
#include "common/query/floor.h"
#include "common/storage/state_directory.h"

enum { DEFAULT_ITEM_COUNT = 20 };

typedef struct {
    const char *dataset, *user, *start_time;
    int max_rows; /* Maximum number of items (preview) or log entries (audit) to list. */
    bool use_csv;
} CommandOptions;

/* State shared by the preview and audit commands. */
typedef struct {
    const CommandOptions *options;
    ConfigFile *file;
    const char *state_directory;
    Budget *budget;
} InspectionContext;

/* An agent's datasets and streams, opened in the same way as by the running agent. */
typedef struct {
    AgentConfig config;
    DatasetRegistry *datasets;
    Collector *collector;
} AgentData;

static bool show_audit(const InspectionContext *inspection, GError **error)
{
    const CommandOptions *options = inspection->options;
    AuditFilter filter = {options->user, options->dataset, options->start_time, options->max_rows};
    g_autoptr(Audit) audit = audit_open(inspection->file, inspection->state_directory, error);
    g_autoptr(DataTable) table =
        audit != nullptr ? audit_read(audit, &filter, inspection->budget, error) : nullptr;
    return table != nullptr && (options->use_csv ? data_table_write_csv : data_table_write_aligned)(
                                   table, stdout_sink, error);
}

static DatasetStatistics *compute_statistics(const InspectionContext *inspection,
                                             Snapshot *snapshot, GError **error)
{
    g_autoptr(Query) query = query_new(QUERY_KIND_ITEMSETS);
    query->top = (uint32_t)inspection->options->max_rows;
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    g_ptr_array_add(sites, local_site_new("site", snapshot, false, 1, inspection->budget));
    g_autoptr(Federation) federation = federation_open(sites, query, inspection->budget, error);
    return federation != nullptr ? federation_describe(federation, error) : nullptr;
}

static bool show_items(const GArray *items, uint32_t floor, Budget *budget, GError **error)
{
    static const DataTableColumn columns[] = {{"count", CELL_TYPE_NUMBER},
                                              {"seen by", CELL_TYPE_TEXT},
                                              {"item", CELL_TYPE_TEXT},
                                              {"label", CELL_TYPE_TEXT},
                                              {0}};
    g_autoptr(DataTable) table = data_table_new("items", columns, budget);
    for (guint i = 0; i < items->len; i++) {
        const ItemStatistics *item = &g_array_index(items, ItemStatistics, i);
        data_table_add_integer(table, item->count);
        data_table_add_text(table, floor_suppresses_count(floor, item->count) ? "proxy"
                                                                              : "proxy, clients");
        data_table_add_text(table, item->item);
        data_table_add_text(table, item->label);
    }
    return budget_check(budget, error) && data_table_write_aligned(table, stdout_sink, error);
}

static bool pin_full_dataset(const AgentData *agent_data, const char *name, Budget *budget,
                             SourcePin *pin, GError **error)
{
    Stream *stream = streams_find(stream_handlers_get_streams(agent_data->collector), name);
    g_autoptr(Query) unfiltered_query = query_new(QUERY_KIND_ITEMSETS);
    return stream != nullptr
               ? stream_handlers_pin_window(stream, unfiltered_query, budget, pin, error)
               : dataset_registry_pin_snapshot(agent_data->datasets, name, budget, pin, error);
}

static bool show_dataset(const InspectionContext *inspection, const AgentData *agent_data,
                         const char *name, GError **error)
{
    const AgentConfig *config = &agent_data->config;
    Policy *policy = config->policy;
    g_autoptr(GString) text = g_string_new("\nDataset ");
    escape_terminal(text, name);
    if (!policy_check(policy, name, nullptr, nullptr))
        return byte_sink_write_string(stdout_sink, g_string_append(text, " is not offered.\n")->str,
                                      error);
    if (private_datasets_contains(config->private_datasets, name))
        return byte_sink_write_string(
            stdout_sink,
            g_string_append(text,
                            " is private: only masked counts of its catalogue are disclosed.\n")
                ->str,
            error);
    g_auto(SourcePin) pin = {0};
    g_autoptr(DatasetStatistics) description =
        pin_full_dataset(agent_data, name, inspection->budget, &pin, error)
            ? compute_statistics(inspection, pin.snapshot, error)
            : nullptr;
    if (description == nullptr)
        return false;
    const BasketStatistics *statistics = &description->basket_statistics;
    uint32_t floor = policy_get_floor(policy);
    if (statistics->n_baskets > 0 && floor_suppresses_count(floor, statistics->n_baskets))
        return byte_sink_write_string(
            stdout_sink,
            g_string_append(text, " is smaller than the floor; no data is disclosed.\n")->str,
            error);
    g_string_append_printf(text,
                           " has %" G_GUINT64_FORMAT
                           " baskets. The names and counts of its %" G_GUINT64_FORMAT
                           " items can be disclosed,\nas can counts of their combinations. The %u "
                           "most frequent (--items):\n",
                           statistics->n_baskets, statistics->n_items, description->top_items->len);
    g_autoptr(GString) notes = g_string_new(nullptr);
    for (guint i = 0; i < pin.snapshot->notes->len; i++) {
        g_string_append(notes, floor > 1 ? "Note (not disclosed): " : "Note (disclosed): ");
        escape_terminal(notes, pin.snapshot->notes->pdata[i]);
        g_string_append_c(notes, '\n');
    }
    if (streams_find(stream_handlers_get_streams(agent_data->collector), name) != nullptr &&
        policy_check(policy, nullptr, "aggregate", nullptr))
        g_string_append(notes,
                        "Its keys, and sums and extremes of its fields, can also be disclosed.\n");
    return byte_sink_write_string(stdout_sink, text->str, error) &&
           show_items(description->top_items, floor, inspection->budget, error) &&
           byte_sink_write_string(stdout_sink, notes->str, error);
}

/*
 * Returns the sorted names of the configured datasets and of those created by uploads or appends.
 */
static GList *list_dataset_names(const InspectionContext *inspection, const AgentData *agent_data)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < inspection->file->sections->len; i++) {
        const ConfigSection *section = inspection->file->sections->pdata[i];
        if (g_str_equal(section->kind, "dataset"))
            g_hash_table_add(names, section->name);
    }
    dataset_registry_add_names(agent_data->datasets, names);
    g_autoptr(GPtrArray) streams = streams_list(stream_handlers_get_streams(agent_data->collector));
    for (guint i = 0; i < streams->len; i++)
        g_hash_table_add(names, (char *)stream_get_name(streams->pdata[i]));
    return g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
}

static bool show_datasets(const InspectionContext *inspection, const AgentData *agent_data,
                          GError **error)
{
    g_autofree char *operations = policy_format_operations(agent_data->config.policy);
    uint32_t floor = policy_get_floor(agent_data->config.policy);
    g_autofree char *header = g_strdup_printf("Operations: %s\nFloor: %u%s\n", operations, floor,
                                              floor > 1 ? "" : ", so clients may see every count");
    char *requested_dataset = (char *)inspection->options->dataset;
    g_autoptr(GList) names = requested_dataset != nullptr
                                 ? g_list_append(nullptr, requested_dataset)
                                 : list_dataset_names(inspection, agent_data);
    bool ok = byte_sink_write_string(stdout_sink, header, error);
    for (const GList *name = names; name != nullptr && ok; name = name->next)
        ok = show_dataset(inspection, agent_data, name->data, error);
    return ok;
}

static bool show_privacy_statement(const InspectionContext *inspection, GError **error)
{
    AgentConfig config = {};
    g_autofree char *text =
        agent_config_read(&config, inspection->file, error)
            ? privacy_statement_format(&config, inspection->file, inspection->state_directory,
                                       inspection->options->dataset, error)
            : nullptr;
    agent_config_clear(&config);
    return text != nullptr && byte_sink_write_string(stdout_sink, text, error);
}

static bool show_preview(const InspectionContext *inspection, GError **error)
{
    if (disclosure_is_differentially_private(inspection->file))
        return show_privacy_statement(inspection, error);
    AgentData agent_data = {0};
    if (agent_config_read(&agent_data.config, inspection->file, error))
        agent_data.datasets =
            dataset_registry_open(&agent_data.config, inspection->state_directory, error);
    if (agent_data.datasets != nullptr)
        agent_data.collector =
            stream_handlers_open(inspection->file, inspection->state_directory, &agent_data.config,
                                 agent_data.datasets, nullptr, error);
    bool ok = agent_data.collector != nullptr && show_datasets(inspection, &agent_data, error);
    stream_handlers_free(agent_data.collector);
    dataset_registry_free(agent_data.datasets);
    agent_config_clear(&agent_data.config);
    return ok;
}

static bool run_inspection(const Invocation *invocation, const char *count_option,
                           int default_count,
                           bool (*show_report)(const InspectionContext *inspection, GError **error),
                           GError **error)
{
    CommandOptions options = {invocation_get_value(invocation, "dataset"),
                              invocation_get_value(invocation, "user"),
                              invocation_get_value(invocation, "since"), default_count,
                              invocation_get_value(invocation, "csv") != nullptr};
    if (!invocation_parse_integer(invocation, count_option, G_MAXINT, &options.max_rows, error))
        return false;
    state_directory_begin_inspection();
    ServerSettings settings = {0};
    g_autoptr(ConfigFile) file = daemon_read_config(
        agent_sections, invocation_get_value(invocation, "config"), &settings, error);
    g_autoptr(Budget) budget = budget_new(0, 0);
    InspectionContext inspection = {&options, file, settings.state, budget};
    bool ok = file != nullptr && show_report(&inspection, error);
    settings_clear(server_settings, &settings);
    return ok;
}

static bool run_preview(const Invocation *invocation, GError **error)
{
    return run_inspection(invocation, "items", DEFAULT_ITEM_COUNT, show_preview, error);
}

static bool run_audit(const Invocation *invocation, GError **error)
{
    return run_inspection(invocation, "last", AUDIT_DEFAULT_MAX_ROWS, show_audit, error);
}

static const Option preview_options[] = {
    {"config", "FILE", "The agent's configuration file", .is_required = true},
    {"dataset", "NAME", .help = "Preview only this dataset"},
    {"items", "N", .help = "Number of items to list (default 20)"},
    {0},
};

const Command preview_command = {
    .name = "preview",
    .summary = "Show which data the site can disclose, without sending any",
    .usage = "--config FILE [options]",
    .examples = "  fedmine-agent preview --config north/agent.conf --dataset shop\n",
    .options = preview_options,
    .invoke = run_preview,
};

static const Option audit_options[] = {
    {"config", "FILE", "The agent's configuration file", .is_required = true},
    {"dataset", "NAME", .help = "Show only the entries for this dataset"},
    {"user", "NAME", .help = "Show only the entries for this user"},
    {"since", "TIME", .help = "Show only the entries at or after this date or time"},
    {"last", "N", .help = "Show only the newest N entries (default 100)"},
    {"csv", nullptr, .help = "Write CSV instead of a table"},
    {0},
};

const Command audit_command = {
    .name = "audit",
    .summary = "Show the audit log: the user, query and bytes sent for each request",
    .usage = "--config FILE [options]",
    .examples = "  fedmine-agent audit --config north/agent.conf --since 2025-03-01 --csv\n",
    .options = audit_options,
    .invoke = run_audit,
};
