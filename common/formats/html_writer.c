#include "common/formats/html_writer.h"

#include "common/formats/escape.h"
#include "common/formats/html_charts.h"
#include "common/formats/table_writer.h"
#include "common/formats/value_format.h"
#include "common/query/query_line.h"
#include "common/query/result_privacy.h"

/* The table ends at whichever limit it reaches first, so that a browser can open and print it. */
enum { MAX_TABLE_ROWS = 1000, MAX_TABLE_BYTES = 4 << 20 };

static const unsigned char style_sheet[] = {
#embed "common/formats/html_report.css"
    , '\0'};

/* The definitions of columns for non-specialists. "@" stands for the plural of the input noun. */
static const struct {
    const char *column_name, *definition;
} column_definitions[] = {
    {"count", "The number of @ that contain the whole pattern."},
    {"support", "The share of the @ that contain the whole pattern."},
    {"confidence", "Of the @ that contain the part before ⇒, the share that also contain the part "
                   "after it."},
    {"lift", "How many times more likely the part after ⇒ is, given the part before it, than in "
             "all @. A lift of 1 means no association. An association need not be a cause."},
    {"value", "The total amount of the pattern's own items, in the @ that contain all of them."},
    {"support_here", "The share of the named site's @ that contain the pattern."},
    {"support_elsewhere", "The share of the other sites' @ that contain the pattern."},
    {"baseline_count",
     "The baseline columns describe the earlier period, or the sites that are compared against. "
     "The other columns describe the later period, or the examined sites."},
    {"change", "The difference from the baseline, in percentage points. Change low and change high "
               "bound its confidence interval."},
    {"hit_rate", "The share of the test @ for which a hidden item was among the recommendations."},
    {"precision", "The share of the recommendations that were hidden items."},
    {"recall", "The share of the hidden items that were recommended."},
    {"coverage",
     "The share of the sufficiently frequent items that were recommended at least once."},
    {"chi_square", "A test statistic. The larger it is, the less plausible chance is as a cause."},
    {"p_value", "The probability of evidence at least this strong if only chance is at work."},
    {"adjusted_p", "The p-value, corrected for the number of patterns that were tested."},
};

static void append_time(GString *out, int64_t unix_us)
{
    g_autofree char *text = value_format_time(unix_us);
    g_string_append_printf(out, "<time datetime=\"%s\">%.10s %.8s UTC</time>", text, text,
                           text + strlen("YYYY-MM-DDT"));
}

static void append_header(GString *out, const HtmlReport *report)
{
    const QueryResult *result = report->result;
    uint32_t site_count = 0;
    int64_t oldest_snapshot_us = INT64_MAX;
    for (uint32_t i = 0; i < result->n_sites; i++) {
        if (result->sites[i].missing_reason != nullptr)
            continue;
        site_count++;
        oldest_snapshot_us = MIN(oldest_snapshot_us, result->sites[i].snapshot_time_us);
    }
    g_autoptr(GString) title = g_string_new(nullptr);
    html_append_count(title, query_result_get_size(result), report->pattern_noun);
    g_string_append(title, result->privacy != nullptr ? " from about " : " from ");
    html_append_count(title, result->baskets, report->input_noun);
    g_string_append(title, result->is_complete ? "" : " (incomplete)");
    g_string_append(title, result->privacy != nullptr ? " (estimates)" : "");
    g_string_append_printf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" "
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>%s</title>\n<style>\n%s</style></head>\n<body><header><h1>%s</h1>\n<p>Data from ",
        title->str, (const char *)style_sheet, title->str);
    html_append_count(out, site_count, "site");
    if (site_count > 0)
        append_time(g_string_append(out, ", as of "), oldest_snapshot_us);
    g_string_append_c(out, '.');
    if (!result->query->type->has_explicit_patterns && result->min_count > 1 &&
        column_is_list(html_report_get_column(report, 0)) && !result->query->type->compares_sides &&
        query_result_get_categories(result) == nullptr) {
        g_string_append_printf(out, " Each %s occurs in at least ", report->pattern_noun);
        html_append_count(out, result->min_count, report->input_noun);
        g_string_append_c(out, '.');
    }
    g_autofree char *query_line = query_to_line(result->query);
    escape_xml(g_string_append(out, "</p>\n<p>Query: <code id=\"query\">"), query_line);
    g_string_append(out, "</code></p></header>\n");
}

static void append_warnings(GString *out, const HtmlReport *report)
{
    const QueryResult *result = report->result;
    if (!result->is_complete) {
        g_string_append(out, "<p class=\"warning\" id=\"incomplete\"><b>Incomplete.</b> All "
                             "figures omit the data of these sites:");
        for (uint32_t i = 0, missing_count = 0; i < result->n_sites; i++) {
            if (result->sites[i].missing_reason != nullptr)
                html_append_text(g_string_append(out, missing_count++ > 0 ? ", " : " "),
                                 result->sites[i].name);
        }
        g_string_append(out, ".</p>\n");
    }
    if (result->privacy != nullptr) {
        char epsilon[TEXT_NUMBER_BYTES + 1];
        char delta[TEXT_NUMBER_BYTES + 1];
        *value_format_double(epsilon, result->privacy->epsilon) = '\0';
        *value_format_double(delta, result->privacy->delta) = '\0';
        g_string_append_printf(
            out,
            "<p class=\"warning\" id=\"estimates\"><b>Estimates.</b> The counts contain random "
            "noise for differential privacy (epsilon %s, delta %s). The low and high columns "
            "bound 95%% intervals.</p>\n",
            epsilon, delta);
    }
    if (report->row_count < query_result_get_size(result)) {
        g_string_append(out, "<p class=\"warning\" id=\"truncated\"><b>Excerpt.</b> This report "
                             "shows only the first ");
        html_append_number(out, (double)report->row_count, 0);
        html_append_count(g_string_append(out, " of "), query_result_get_size(result),
                          report->pattern_noun);
        g_string_append(out, ". The CSV and Parquet formats contain all of them.</p>\n");
    }
    for (guint i = 0; i < result->notes->len; i++) {
        /* Only a note indicates that `result` is one page of a larger result. */
        bool is_page_note = g_str_has_prefix(result->notes->pdata[i], "this page contains");
        g_string_append(out, is_page_note ? "<p class=\"warning\"><b>Excerpt:</b> "
                                          : "<p class=\"note\"><b>Note:</b> ");
        html_append_text(out, result->notes->pdata[i]);
        g_string_append(out, "</p>\n");
    }
}

/* Appends a table row to `out` for each pattern within the limits, and returns the row count. */
static size_t append_pattern_rows(GString *out, const HtmlReport *report)
{
    uint64_t max_row_count = MIN(query_result_get_size(report->result), MAX_TABLE_ROWS);
    size_t row = 0;
    for (; row < max_row_count && out->len < MAX_TABLE_BYTES; row++) {
        g_string_append_printf(out, "<tr><td>%zu</td><td class=\"text\">", row + 1);
        html_append_pattern(out, report, row);
        for (guint i = 1; i < report->columns->len; i++) {
            const Column *column = html_report_get_column(report, i);
            if (!column_is_list(column))
                html_append_cell(g_string_append(out, "</td><td>"), report, column, row);
        }
        g_string_append(out, "</td></tr>\n");
    }
    return row;
}

static void append_pattern_table(GString *out, const HtmlReport *report, const GString *rows)
{
    uint64_t pattern_count = query_result_get_size(report->result);
    g_string_append(out, "<h2>");
    if (report->row_count < pattern_count) {
        html_append_number(g_string_append(out, "The first "), (double)report->row_count, 0);
        g_string_append(out, " of ");
    }
    html_append_count(out, pattern_count, report->pattern_noun);
    g_string_append_printf(out,
                           " in rank order</h2>\n<div class=\"scroll\"><table id=\"patterns\">"
                           "<thead><tr><th>#</th><th class=\"text\">%c%s",
                           g_ascii_toupper(report->pattern_noun[0]), report->pattern_noun + 1);
    for (guint i = 1; i < report->columns->len; i++) {
        if (!column_is_list(html_report_get_column(report, i)))
            html_append_heading(g_string_append(out, "</th><th>"),
                                html_report_get_column(report, i));
    }
    g_string_append_printf(out, "</th></tr></thead>\n<tbody>\n%s</tbody></table></div>\n",
                           rows->str);
}

/* Returns the definition of `column`, or nullptr if the report does not define it. */
static const char *find_column_definition(const HtmlReport *report, const Column *column)
{
    if (g_str_equal(column->name, "count") && !column_is_list(html_report_get_column(report, 0)))
        return nullptr;
    if (column_get_grouping_name(column) != nullptr)
        return nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(column_definitions); i++) {
        if (g_str_equal(column->name, column_definitions[i].column_name))
            return column_definitions[i].definition;
    }
    return column->kind == COLUMN_MEASURE ? measure_get_definition(column->index) : nullptr;
}

static void append_column_definitions(GString *out, const HtmlReport *report)
{
    g_autofree char *plural_noun = g_strconcat(report->input_noun, "s", nullptr);
    g_string_append(out, "<section><h2>Definitions</h2>\n<dl>\n");
    for (guint i = 0; i < report->columns->len; i++) {
        const Column *column = html_report_get_column(report, i);
        g_autoptr(GString) definition = g_string_new(find_column_definition(report, column));
        if (definition->len == 0)
            continue;
        g_string_replace(definition, "@", plural_noun, 0);
        html_append_heading(g_string_append(out, "<dt>"), column);
        escape_xml(g_string_append(out, "</dt><dd>"), definition->str);
        g_string_append(out, "</dd>\n");
    }
    g_string_append(out, "</dl></section>\n");
}

static void append_site_table(GString *out, const HtmlReport *report)
{
    g_string_append(out, "<section><h2>Data sources</h2>\n<table id=\"sites\"><thead><tr>"
                         "<th class=\"text\">Site</th><th>Size</th><th>Data as of</th></tr>"
                         "</thead>\n<tbody>\n");
    for (uint32_t i = 0; i < report->result->n_sites; i++) {
        const ResultSite *site = &report->result->sites[i];
        html_append_text(g_string_append(out, "<tr><td class=\"text\">"), site->name);
        if (site->missing_reason != nullptr) {
            g_string_append(out, "</td><td class=\"text\" colspan=\"2\"><b>Missing:</b> ");
            html_append_text(out, site->missing_reason);
        } else {
            g_string_append(out, site->is_masked ? "</td><td>private" : "</td><td>");
            if (!site->is_masked)
                html_append_count(out, site->baskets, report->input_noun);
            append_time(g_string_append(out, "</td><td>"), site->snapshot_time_us);
        }
        g_string_append(out, "</td></tr>\n");
    }
    g_string_append(out, "</tbody></table></section>\n");
}

bool html_writer_write(const QueryResult *result, ByteSink sink, GError **error)
{
    g_autoptr(GArray) columns = columns_from_result(result);
    HtmlReport report = {result, columns, .pattern_noun = table_writer_get_pattern_noun(result),
                         .input_noun = table_writer_get_input_noun(result)};
    g_autoptr(GString) rows = g_string_new(nullptr);
    report.row_count = append_pattern_rows(rows, &report);
    g_autoptr(GString) out = g_string_new(nullptr);
    append_header(out, &report);
    append_warnings(out, &report);
    if (report.row_count > 0) {
        append_column_definitions(out, &report);
        html_charts_append(out, &report);
    }
    append_site_table(out, &report);
    if (report.row_count > 0)
        append_pattern_table(out, &report, rows);
    g_string_append(out, "<footer>End of the report. Generated by fedmine " FEDMINE_VERSION
                         ".</footer></body></html>\n");
    return sink.write(sink.context, out->str, out->len, error);
}
