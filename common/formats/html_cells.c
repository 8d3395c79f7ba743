#include "common/formats/html_cells.h"

#include <math.h>

#include "common/formats/escape.h"
#include "common/formats/value_format.h"
#include "common/graph/graph.h"

enum { MAX_PADDED_DECIMALS = 6 };

double html_report_get_value(const HtmlReport *report, const Column *column, size_t row)
{
    PatternRecord record;
    columns_load_record(report->result, row, &record);
    return column_get_value(column, &record);
}

void html_append_text(GString *out, const char *text)
{
    escape_xml(g_string_append(out, "<bdi>"), text);
    g_string_append(out, "</bdi>");
}

/* Appends the number `text` to `out`, with a comma between groups of three integer digits. */
static void append_grouped_digits(GString *out, const char *text)
{
    if (*text == '-')
        g_string_append_c(out, *text++);
    size_t digit_count = strspn(text, "0123456789");
    for (size_t i = 0; text[i] != '\0'; i++) {
        if (i > 0 && i < digit_count && (digit_count - i) % 3 == 0)
            g_string_append_c(out, ',');
        g_string_append_c(out, text[i]);
    }
}

void html_append_number(GString *out, double value, unsigned decimal_count)
{
    char text[TEXT_NUMBER_BYTES + 1] = "";
    if (!isfinite(value)) {
        g_string_append(out, isnan(value) ? "n/a" : value > 0 ? "∞" : "-∞");
        return;
    }
    if (decimal_count == 0 && value >= 0 && value <= UINT32_MAX)
        *value_format_integer(text, (uint64_t)llround(value)) = '\0';
    else
        *value_format_rounded(text, value, decimal_count) = '\0';
    append_grouped_digits(out, text);
}

void html_append_count(GString *out, uint64_t count, const char *noun)
{
    char text[TEXT_NUMBER_BYTES + 1];
    *value_format_integer(text, count) = '\0';
    append_grouped_digits(out, text);
    g_string_append_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void html_append_heading(GString *out, const Column *column)
{
    if (column_get_grouping_name(column) != nullptr) {
        g_string_append(out, column->kind == COLUMN_SITE_COUNT ? "Count at " : "Count in ");
        html_append_text(out, column->name);
        return;
    }
    g_autofree char *title = g_strdelimit(g_strdup(column->name), "_", ' ');
    title[0] = g_ascii_toupper(title[0]);
    escape_xml(out, title);
}

void html_append_cell(GString *out, const HtmlReport *report, const Column *column, size_t row)
{
    double value = html_report_get_value(report, column, row);
    if (column->kind < COLUMN_COUNT) {
        html_append_text(out, column_get_name_by_index(column, report->result, (size_t)value));
    } else if (column->kind == COLUMN_VALUE) {
        char text[DECIMAL_TEXT_BYTES];
        *decimal_format(text, column->values[row], MIN(column->index, MAX_PADDED_DECIMALS)) = '\0';
        append_grouped_digits(out, text);
    } else if (column_is_ratio(column) && isfinite(value)) {
        html_append_number(out, 100 * value, value != 0 && fabs(value) < 0.001 ? 4 : 2);
        g_string_append_c(out, '%');
    } else {
        html_append_number(out, value, column->kind < COLUMN_MEASURE ? 0 : fabs(value) < 1 ? 4 : 2);
    }
}

static void append_item(GString *out, const QueryResult *result, uint32_t item)
{
    const char *name = dictionary_get_text(result->items, item);
    const char *label = query_result_get_label(result, item);
    html_append_text(g_string_append(out, "<span class=\"item\">"),
                     label != nullptr ? label : name);
    if (label != nullptr) {
        html_append_text(g_string_append(out, " <small>"), name);
        g_string_append(out, "</small>");
    }
    g_string_append(out, "</span>");
}

static void append_operator(GString *out, const char *text)
{
    g_string_append_printf(out, " <span class=\"operator\">%s</span> ", text);
}

/* Appends each of `edges` with its endpoints, whose subscripts identify the vertices. */
static void append_edges(GString *out, const QueryResult *result, Itemset vertices, Itemset edges)
{
    for (uint32_t i = 0; i < edges.size; i++) {
        const GraphEdge *edge = (const GraphEdge *)edges.items + i;
        const char *edge_label = dictionary_get_text(result->items, edge->label);
        html_append_text(g_string_append(out, " <span class=\"item\">"),
                         dictionary_get_text(result->items, vertices.items[edge->from]));
        g_string_append_printf(out, "<sub>%u</sub> ", edge->from);
        if (*edge_label != '\0') {
            html_append_text(g_string_append(out, "—<small>"), edge_label);
            g_string_append(out, "</small>");
        }
        html_append_text(g_string_append(out, result->query->is_directed ? "→ " : "— "),
                         dictionary_get_text(result->items, vertices.items[edge->to]));
        g_string_append_printf(out, "<sub>%u</sub></span>", edge->to);
    }
}

static void append_items(GString *out, const QueryResult *result, Itemset list, bool has_events)
{
    for (uint32_t i = 0; i < list.size; i++) {
        uint32_t element = list.items[i];
        if (i > 0)
            append_operator(out,
                            has_events && sequence_element_is_event_start(element) ? "then" : "+");
        append_item(out, result, has_events ? sequence_element_get_item(element) : element);
    }
}

void html_append_pattern(GString *out, const HtmlReport *report, size_t row)
{
    if (!column_is_list(html_report_get_column(report, 0))) {
        html_append_cell(out, report, html_report_get_column(report, 0), row);
        return;
    }
    const QueryResult *result = report->result;
    PatternRecord record;
    columns_load_record(result, row, &record);
    Itemset previous_list = {};
    for (guint i = 0; i < report->columns->len; i++) {
        const Column *column = html_report_get_column(report, i);
        if (!column_is_list(column))
            continue;
        Itemset list = column_get_list(column, result, &record);
        if (column->kind == COLUMN_CONSEQUENT && previous_list.size > 0 && list.size > 0)
            g_string_append(out, " <br/><span class=\"operator\">⇒</span>\u00a0");
        if (column->kind == COLUMN_EDGES && previous_list.items != nullptr)
            append_edges(out, result, previous_list, list);
        else if (column->kind != COLUMN_VERTICES && column->kind != COLUMN_EDGES)
            append_items(out, result, list, column->kind == COLUMN_EVENTS);
        previous_list = list;
    }
}
