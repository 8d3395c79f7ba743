#include "common/formats/description_writer.h"

#include <inttypes.h>

#include "common/formats/data_table_writer.h"
#include "common/formats/escape.h"
#include "common/formats/value_format.h"

static void add_statistic(DataTable *table, uint64_t value)
{
    if (value == STATISTIC_SUPPRESSED)
        data_table_add_text(table, "withheld");
    else
        data_table_add_integer(table, value);
}

static void add_statistics_row(DataTable *table, const char *name,
                               const BasketStatistics *statistics, uint64_t n_exclusive_items)
{
    char mean[TEXT_NUMBER_BYTES + 1];
    *value_format_rounded(mean, statistics->mean_length, 2) = '\0';
    data_table_add_text(table, name);
    data_table_add_integer(table, statistics->n_baskets);
    add_statistic(table, statistics->n_empty_baskets);
    data_table_add_integer(table, statistics->n_items);
    data_table_add_integer(table, n_exclusive_items);
    add_statistic(table, statistics->min_length);
    data_table_add_integer(table, statistics->median_length);
    data_table_add_text(table, mean);
    add_statistic(table, statistics->max_length);
}

static void append_site_note(GString *notes, const char *site, const char *prefix, const char *text)
{
    g_autofree char *line = g_strconcat(site, ": ", prefix, text, nullptr);
    g_string_append(notes, notes->len == 0 ? "\n" : "");
    escape_terminal(notes, line);
    g_string_append_c(notes, '\n');
}

static bool write_sites(const DatasetStatistics *dataset_statistics, Budget *budget, ByteSink sink,
                        GError **error)
{
    static const DataTableColumn columns[] = {
        {"site", CELL_TYPE_TEXT},        {"baskets", CELL_TYPE_NUMBER},
        {"empty", CELL_TYPE_NUMBER},     {"items", CELL_TYPE_NUMBER},
        {"only here", CELL_TYPE_NUMBER}, {"shortest", CELL_TYPE_NUMBER},
        {"median", CELL_TYPE_NUMBER},    {"mean", CELL_TYPE_NUMBER},
        {"longest", CELL_TYPE_NUMBER},   {0},
    };
    g_autoptr(DataTable) table = data_table_new("sites", columns, budget);
    g_autoptr(GString) notes = g_string_new(nullptr);
    uint64_t n_exclusive_items = 0;
    for (guint i = 0; i < dataset_statistics->sites->len; i++) {
        const SiteStatistics *site = &g_array_index(dataset_statistics->sites, SiteStatistics, i);
        n_exclusive_items += site->n_exclusive_items;
        if (site->missing_reason != nullptr)
            append_site_note(notes, site->name, "MISSING: ", site->missing_reason);
        else
            add_statistics_row(table, site->name, &site->basket_statistics,
                               site->n_exclusive_items);
        for (GStrv note = site->notes; *note != nullptr; note++)
            append_site_note(notes, site->name, "", *note);
    }
    if (dataset_statistics->floor > 0)
        g_string_append_printf(notes,
                               "\nCounts and items below the sites' floor of %u are withheld.\nA "
                               "site reports an item only if its local count reaches the floor.\n",
                               dataset_statistics->floor);
    if (data_table_count_rows(table) > 1)
        add_statistics_row(table, "(all)", &dataset_statistics->basket_statistics,
                           n_exclusive_items);
    return budget_check(budget, error) && data_table_write_aligned(table, sink, error) &&
           byte_sink_write_string(sink, notes->str, error);
}

static bool write_items(const char *heading, const GArray *item_statistics, bool include_site_names,
                        Budget *budget, ByteSink sink, GError **error)
{
    if (item_statistics->len == 0)
        return true;
    bool has_labels = false;
    for (guint i = 0; i < item_statistics->len; i++)
        has_labels |= g_array_index(item_statistics, ItemStatistics, i).label != nullptr;
    g_autoptr(DataTable) table = data_table_new("items", nullptr, budget);
    data_table_add_column(table, "count", CELL_TYPE_NUMBER);
    data_table_add_column(table, "item", CELL_TYPE_TEXT);
    if (has_labels)
        data_table_add_column(table, "label", CELL_TYPE_TEXT);
    if (include_site_names)
        data_table_add_column(table, "known at", CELL_TYPE_TEXT);
    for (guint i = 0; i < item_statistics->len; i++) {
        const ItemStatistics *entry = &g_array_index(item_statistics, ItemStatistics, i);
        g_autoptr(GString) sites = g_string_new(nullptr);
        for (guint site = 0; site < entry->site_names->len; site++)
            g_string_append(g_string_append(sites, site > 0 ? ", " : ""),
                            entry->site_names->pdata[site]);
        data_table_add_integer(table, entry->count);
        data_table_add_text(table, entry->item);
        if (has_labels)
            data_table_add_text(table, entry->label);
        if (include_site_names)
            data_table_add_text(table, sites->str);
    }
    return budget_check(budget, error) && byte_sink_write_string(sink, heading, error) &&
           data_table_write_aligned(table, sink, error);
}

bool description_write_table(const DatasetStatistics *dataset_statistics, Budget *budget,
                             ByteSink sink, GError **error)
{
    g_autofree char *partial_items_heading = g_strdup_printf(
        "\nItems present at only some sites, which often means that codes differ: %" PRIu64
        " of %" PRIu64 "\n",
        dataset_statistics->n_partial_items, dataset_statistics->basket_statistics.n_items);
    return write_sites(dataset_statistics, budget, sink, error) &&
           write_items("\nTop items\n", dataset_statistics->top_items, false, budget, sink,
                       error) &&
           write_items(partial_items_heading, dataset_statistics->partial_items, true, budget, sink,
                       error);
}

static void append_statistic(GString *out, const char *key, uint64_t value)
{
    if (value == STATISTIC_SUPPRESSED)
        g_string_append_printf(out, ", \"%s\": null", key);
    else
        g_string_append_printf(out, ", \"%s\": %" PRIu64, key, value);
}

static void append_statistics(GString *out, const BasketStatistics *statistics)
{
    char mean[TEXT_NUMBER_BYTES + 1];
    *value_format_double(mean, statistics->mean_length) = '\0';
    g_string_append_printf(out, "\"baskets\": %" PRIu64, statistics->n_baskets);
    append_statistic(out, "empty_baskets", statistics->n_empty_baskets);
    append_statistic(out, "items", statistics->n_items);
    append_statistic(out, "shortest", statistics->min_length);
    append_statistic(out, "median", statistics->median_length);
    g_string_append_printf(out, ", \"mean\": %s", mean);
    append_statistic(out, "longest", statistics->max_length);
}

static void append_string_array(GString *out, const char *key, char *const *strings,
                                size_t n_strings)
{
    g_string_append_printf(out, ", \"%s\": [", key);
    for (size_t i = 0; i < n_strings; i++)
        escape_json(g_string_append(out, i > 0 ? ", " : ""), strings[i]);
    g_string_append_c(out, ']');
}

static void append_site(GString *out, const SiteStatistics *site)
{
    escape_json(g_string_append(out, "{\"name\": "), site->name);
    if (site->missing_reason != nullptr) {
        escape_json(g_string_append(out, ", \"missing\": "), site->missing_reason);
    } else {
        append_statistics(g_string_append(out, ", "), &site->basket_statistics);
        g_string_append_printf(out, ", \"own_items\": %" PRIu64, site->n_exclusive_items);
        append_string_array(out, "notes", site->notes, g_strv_length(site->notes));
    }
    g_string_append_c(out, '}');
}

static void append_items(GString *out, const char *key, const GArray *item_statistics)
{
    g_string_append_printf(out, ",\n \"%s\": [", key);
    for (guint i = 0; i < item_statistics->len; i++) {
        const ItemStatistics *entry = &g_array_index(item_statistics, ItemStatistics, i);
        g_string_append(out, i > 0 ? ",\n  " : "\n  ");
        escape_json(g_string_append(out, "{\"item\": "), entry->item);
        if (entry->label != nullptr)
            escape_json(g_string_append(out, ", \"label\": "), entry->label);
        g_string_append_printf(out, ", \"count\": %" PRIu64, entry->count);
        append_string_array(out, "known_at", (char **)entry->site_names->pdata,
                            entry->site_names->len);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

bool description_write_json(const DatasetStatistics *dataset_statistics, ByteSink sink,
                            GError **error)
{
    g_autoptr(GString) out = g_string_new("{");
    append_statistics(out, &dataset_statistics->basket_statistics);
    g_string_append(out, ",\n \"sites\": [");
    bool is_complete = true;
    for (guint i = 0; i < dataset_statistics->sites->len; i++) {
        const SiteStatistics *site = &g_array_index(dataset_statistics->sites, SiteStatistics, i);
        append_site(g_string_append(out, i > 0 ? ",\n  " : "\n  "), site);
        is_complete &= site->missing_reason == nullptr;
    }
    g_string_append_printf(out, "],\n \"complete\": %s, \"partial_items\": %" PRIu64,
                           is_complete ? "true" : "false", dataset_statistics->n_partial_items);
    if (dataset_statistics->floor > 0)
        g_string_append_printf(out, ", \"withheld_below\": %u", dataset_statistics->floor);
    append_items(out, "top", dataset_statistics->top_items);
    append_items(out, "partial", dataset_statistics->partial_items);
    return byte_sink_write_string(sink, g_string_append(out, "}\n")->str, error);
}
