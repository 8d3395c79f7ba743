#include "common/formats/json_writer.h"

#include <inttypes.h>

#include "common/formats/row_writer.h"
#include "common/formats/text_encoder.h"
#include "common/formats/value_format.h"
#include "common/query/estimate.h"
#include "common/query/query_line.h"

static const RowStyle json_row_style = {escape_json,    escape_json, ", ",  ",",
                                        "\"Infinity\"", "null",      false, "], ["};

static void append_site(GString *out, const ResultSite *site)
{
    g_string_append(out, "{\"name\": ");
    escape_json(out, site->name);
    if (site->missing_reason != nullptr) {
        g_string_append(out, ", \"missing\": ");
        escape_json(out, site->missing_reason);
    } else {
        g_autofree char *snapshot_time = value_format_time(site->snapshot_time_us);
        if (!site->is_masked)
            g_string_append_printf(out, ", \"baskets\": %u", site->baskets);
        g_string_append(out, ", \"version\": ");
        escape_json(out, site->version);
        g_string_append_printf(out, ", \"as_of\": \"%s\"", snapshot_time);
    }
    g_string_append_c(out, '}');
}

static void append_labels(GString *out, const QueryResult *result)
{
    g_autoptr(GPtrArray) item_label_pairs =
        columns_collect_labels(result, 0, query_result_get_size(result), result->budget);
    g_string_append(out, ",\n \"labels\": {");
    for (guint i = 0; i < item_label_pairs->len; i += 2) {
        escape_json(g_string_append(out, i > 0 ? ",\n  " : "\n  "), item_label_pairs->pdata[i]);
        escape_json(g_string_append(out, ": "), item_label_pairs->pdata[i + 1]);
    }
    g_string_append_c(out, '}');
}

static void append_categories(GString *out, const Categories *categories)
{
    g_string_append_printf(out, ", \"tests\": %" PRIu64 ",\n \"categories\": [",
                           categories->n_tests);
    for (uint32_t c = 0; c < categories->length; c++) {
        const Category *category = &categories->entries[c];
        g_string_append_printf(out, "%s\n  {\"name\": ", c > 0 ? "," : "");
        escape_json(out, category->name);
        g_string_append_printf(out, ", \"graphs\": %u, \"min_count\": %u}", category->n_graphs,
                               category->min_count);
    }
    g_string_append_c(out, ']');
}

static void append_number(GString *out, const char *prefix, double value)
{
    char text[TEXT_NUMBER_BYTES];
    g_string_append_len(g_string_append(out, prefix), text,
                        value_format_double(text, value) - text);
}

static void append_privacy(GString *out, const QueryResult *result)
{
    const ResultPrivacy *privacy = result->privacy;
    g_autofree char *release_time = value_format_time(privacy->released_us);
    Interval baskets = estimate_compute_baskets_interval(result);
    append_number(out, "\"privacy\": {\"epsilon\": ", privacy->epsilon);
    append_number(out, ", \"delta\": ", privacy->delta);
    g_string_append_printf(out,
                           "},\n \"release\": {\"number\": %u, \"released\": \"%s\", \"unit\": "
                           "\"%s\", \"min_count\": %u},\n"
                           " \"baskets_low\": %u, \"baskets_high\": %u,\n ",
                           privacy->release_number, release_time, estimate_get_unit_name(privacy),
                           privacy->min_count, (uint32_t)baskets.low, (uint32_t)baskets.high);
}

/* Appends to `out` the object members that describe `result`. */
static void append_metadata(GString *out, const QueryResult *result, bool includes_labels)
{
    if (result->privacy != nullptr)
        append_privacy(out, result);
    g_string_append_printf(out,
                           "\"baskets\": %u, \"min_count\": %u, \"complete\": %s, \"cached\": %s, "
                           "\"access_count\": %" PRIu64 ",\n \"rounds\": %" PRIu64
                           ", \"wire_bytes\": %" PRIu64 ",\n \"sites\": [",
                           result->baskets, result->min_count,
                           result->is_complete ? "true" : "false",
                           result->is_cached ? "true" : "false", result->access_count,
                           result->n_rounds, result->wire_bytes);
    for (uint32_t site = 0; site < result->n_sites; site++) {
        g_string_append(out, site > 0 ? ",\n  " : "\n  ");
        append_site(out, &result->sites[site]);
    }
    g_string_append(out, "],\n \"notes\": [");
    for (guint i = 0; i < result->notes->len; i++) {
        g_string_append(out, i > 0 ? ",\n  " : "\n  ");
        escape_json(out, result->notes->pdata[i]);
    }
    g_string_append_c(out, ']');
    if (includes_labels && result->labels != nullptr)
        append_labels(out, result);
    if (query_find_option("directed")->scope & result->query->type->option_groups)
        g_string_append_printf(out, ", \"directed\": %s",
                               result->query->is_directed ? "true" : "false");
    if (query_result_get_categories(result) != nullptr)
        append_categories(out, query_result_get_categories(result));
}

char *json_writer_format_metadata(const QueryResult *result)
{
    g_autofree char *query_line = query_to_line(result->query);
    GString *out = g_string_new("{\"query\": ");
    escape_json(out, query_line);
    append_metadata(g_string_append(out, ",\n "), result, false);
    return g_string_free(g_string_append_c(out, '}'), FALSE);
}

static void append_trailing_metadata(GString *out, const QueryResult *result)
{
    append_metadata(out, result, true);
    g_string_append(out, "}\n");
}

RowEncoder *json_encoder_new(const QueryResult *result, bool is_streamed, ByteSink sink)
{
    RowTemplate *row_template = row_template_new(
        result, &json_row_style, list_formatter_new(result, LIST_SYNTAX_JSON, result->budget));
    g_autoptr(GArray) columns = columns_from_result(result);
    GString *row = row_template_get_literal(row_template);
    bool is_in_count_object = false;
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        g_string_append(row, i > 0 ? ", " : "\n  {");
        if (column_get_grouping_name(column) != nullptr && !is_in_count_object) {
            g_string_append_printf(row, "\"%s_counts\": {", column_get_grouping_name(column));
            is_in_count_object = true;
        }
        escape_json(row, column->name);
        int array_depth = column_is_list(column) + (column->kind == COLUMN_EVENTS);
        g_string_append_printf(row, ": %.*s", array_depth, "[[");
        row_template_add_column(row_template, column, 0);
        g_string_append_len(row, "]]", array_depth);
    }
    g_string_append(row, is_in_count_object ? "}}" : "}");
    g_autoptr(GString) header = g_string_new("{");
    if (!is_streamed) {
        append_metadata(header, result, true);
        g_string_append(header, ",\n ");
    }
    g_string_append_printf(header, "\"%ss\": [", result->query->type->payload_type->noun);
    TextFrame frame = is_streamed ? (TextFrame){header->str, "],\n ", append_trailing_metadata}
                                  : (TextFrame){header->str, "]}\n", nullptr};
    return text_encoder_new(row_template, frame, is_streamed, sink);
}

bool json_writer_write(const QueryResult *result, ByteSink sink, GError **error)
{
    return row_writer_write(result, json_encoder_new(result, false, sink), error);
}
