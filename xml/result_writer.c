/*
 * This writer does not use libxml2's xmlTextWriter, which would escape every item again in every
 * row and cannot format rows in parallel.
 */
#include "xml/result_writer.h"

#include <inttypes.h>

#include "common/formats/text_encoder.h"
#include "common/formats/value_format.h"
#include "xml/result_privacy_xml.h"

static const RowStyle row_style = {
    escape_xml, escape_xml, "</item><item>", "",
    "INF",      "NaN",      false,           "</item></event><event><item>"};

static void append_escaped(GString *out, const char *prefix, const char *text, const char *suffix)
{
    g_string_append(out, prefix);
    escape_xml(out, text);
    g_string_append(out, suffix);
}

static void append_site(GString *out, const ResultSite *site)
{
    append_escaped(out, "  <site name=\"", site->name, "\"");
    if (site->missing_reason != nullptr) {
        append_escaped(out, " missing=\"", site->missing_reason, "\"/>\n");
        return;
    }
    g_autofree char *snapshot_time_text = value_format_time(site->snapshot_time_us);
    if (!site->is_masked)
        g_string_append_printf(out, " baskets=\"%u\"", site->baskets);
    g_string_append_printf(out, " as_of=\"%s\"", snapshot_time_text);
    append_escaped(out, " version=\"", site->version, "\"/>\n");
}

static void append_header(GString *out, const QueryResult *result)
{
    g_string_append_printf(
        out,
        "<answer xmlns=\"urn:fedmine:answer:1\" question=\"%s\" baskets=\"%u\" min_count=\"%u\"\n"
        "        complete=\"%s\" cached=\"%s\" access_count=\"%" PRIu64 "\" rounds=\"%" PRIu64
        "\" wire_bytes=\"%" PRIu64 "\"",
        result->query->type->name, result->baskets, result->min_count,
        result->is_complete ? "true" : "false", result->is_cached ? "true" : "false",
        result->access_count, result->n_rounds, result->wire_bytes);
    if (query_result_get_legacy_test_count(result) > 0)
        g_string_append_printf(out, " rules_tested=\"%" PRIu64 "\"",
                               query_result_get_legacy_test_count(result));
    const Categories *categories = query_result_get_categories(result);
    if (categories != nullptr)
        g_string_append_printf(out, " tests=\"%" PRIu64 "\"", categories->n_tests);
    const Correction *correction = query_result_get_correction(result);
    if (correction != nullptr && correction->length > 0) {
        g_autofree char *log_corrections = correction_format(correction);
        g_string_append_printf(out, " log_corrections=\"%s\"", log_corrections);
    }
    g_string_append(out, result->is_case_folded ? " fold_case=\"true\">\n" : ">\n");
    result_privacy_xml_append(out, result);
    g_auto(GStrv) settings = query_get_settings(result->query);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        append_escaped(out, "  <option name=\"", pair[0], "\">");
        append_escaped(out, "", pair[1], "</option>\n");
    }
    for (uint32_t site = 0; site < result->n_sites; site++)
        append_site(out, &result->sites[site]);
    for (guint i = 0; i < result->notes->len; i++)
        append_escaped(out, "  <note>", result->notes->pdata[i], "</note>\n");
    for (uint32_t c = 0; categories != nullptr && c < categories->length; c++) {
        append_escaped(out, "  <category name=\"", categories->entries[c].name, "\"");
        g_string_append_printf(out, " graphs=\"%u\" min_count=\"%u\"/>\n",
                               categories->entries[c].n_graphs, categories->entries[c].min_count);
    }
    g_autoptr(GPtrArray) labels =
        columns_collect_labels(result, 0, query_result_get_size(result), result->budget);
    for (guint i = 0; i < labels->len; i += 2) {
        append_escaped(out, "  <label item=\"", labels->pdata[i], "\">");
        append_escaped(out, "", labels->pdata[i + 1], "</label>\n");
    }
}

static void add_child_element(RowTemplate *row_template, const Column *column)
{
    GString *row = row_template_get_literal(row_template);
    const char *grouping_name = column_get_grouping_name(column);
    if (grouping_name != nullptr) {
        g_string_append_printf(row, "<%s_count %s=\"", grouping_name, grouping_name);
        append_escaped(row, "", column->name, "\">");
        row_template_add_column(row_template, column, 0);
        g_string_append_printf(row, "</%s_count>", grouping_name);
    } else if (column_is_structured_list(column) && column->kind != COLUMN_EVENTS) {
        row_template_add_column(row_template, column, 0);
    } else {
        const char *name = column->kind == COLUMN_EVENTS ? "event" : column->name;
        g_string_append_printf(row, "<%s><item>", name);
        row_template_add_column(row_template, column, 0);
        g_string_append_printf(row, "</item></%s>", name);
    }
}

static bool is_child_element(const Column *column)
{
    return column_is_list(column) || column_get_grouping_name(column) != nullptr;
}

bool result_writer_write_element(const QueryResult *result, ByteSink sink, GError **error)
{
    const char *element = result->query->type->payload_type->noun;
    g_autoptr(RowTemplate) row_template = row_template_new(
        result, &row_style, list_formatter_new(result, LIST_SYNTAX_XML, result->budget));
    g_autoptr(GArray) columns = columns_from_result(result);
    columns_add_standard_errors(columns, result);
    GString *row = row_template_get_literal(row_template);
    g_string_append_printf(row, "  <%s", element);
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        if (is_child_element(column))
            continue;
        g_string_append_printf(row, " %s=\"", column->name);
        row_template_add_column(row_template, column, 0);
        g_string_append_c(row, '"');
    }
    g_string_append_c(row, '>');
    for (guint i = 0; i < columns->len; i++) {
        if (is_child_element(&g_array_index(columns, Column, i)))
            add_child_element(row_template, &g_array_index(columns, Column, i));
    }
    g_string_append_printf(row, "</%s>\n", element);
    g_autoptr(GString) header = g_string_new(nullptr);
    append_header(header, result);
    return text_encoder_write(g_steal_pointer(&row_template), header->str, "</answer>\n", sink,
                              error);
}

bool result_writer_write_document(const QueryResult *result, ByteSink sink, GError **error)
{
    return byte_sink_write_string(sink, RESULT_XML_DECLARATION, error) &&
           result_writer_write_element(result, sink, error);
}
