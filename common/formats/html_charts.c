#include "common/formats/html_charts.h"

#include <math.h>

#include "common/base/interval.h"

enum { MAX_BAR_ROWS = 10, MAX_SERIES = 2, MIN_SCATTER_ROWS = 5, AXIS_INTERVAL_COUNT = 4 };

/* The plot area of the scatter plot, in the units of its viewBox. */
enum { PLOT_LEFT = 70, PLOT_TOP = 15, PLOT_WIDTH = 500, PLOT_HEIGHT = 220 };

static bool is_chartable_column(const Column *column)
{
    return column->kind >= COLUMN_COUNT && column->kind != COLUMN_RANK &&
           column->estimated_result == nullptr && column_get_grouping_name(column) == nullptr;
}

static const Column *find_measure_column(const HtmlReport *report, Measure measure)
{
    for (guint i = 0; i < report->columns->len; i++) {
        const Column *column = html_report_get_column(report, i);
        if (column->kind == COLUMN_MEASURE && column->index == measure)
            return column;
    }
    return nullptr;
}

static bool is_descending_column(const HtmlReport *report, const Column *column)
{
    for (size_t row = 1; row < report->row_count; row++) {
        if (html_report_get_value(report, column, row) >
            html_report_get_value(report, column, row - 1))
            return false;
    }
    return true;
}

static const Column *find_named_column(const HtmlReport *report, const char *name)
{
    for (guint i = 0; i < report->columns->len; i++) {
        const Column *column = html_report_get_column(report, i);
        if (is_chartable_column(column) && g_strcmp0(column->name, name) == 0)
            return column;
    }
    return nullptr;
}

/* Returns the numeric column that ranks the rows of `report`, or else its first numeric column. */
static const Column *find_ranking_column(const HtmlReport *report)
{
    const Query *query = report->result->query;
    const Column *sort_column = query->value.is_sort_key
                                    ? find_named_column(report, "value")
                                    : find_measure_column(report, query->sort_measure);
    if (sort_column != nullptr && is_descending_column(report, sort_column))
        return sort_column;
    const Column *first_column = nullptr;
    for (guint i = 0; i < report->columns->len; i++) {
        const Column *column = html_report_get_column(report, i);
        if (is_chartable_column(column) && is_descending_column(report, column))
            return column;
        if (is_chartable_column(column) && first_column == nullptr)
            first_column = column;
    }
    return first_column;
}

/* Stores the columns of the bar chart in `series`, and returns their number. */
static size_t select_series(const HtmlReport *report, const Column *series[static MAX_SERIES])
{
    /* These columns, or pairs of columns, are the main finding of any result that has them. */
    static const char *const preferred_names[][MAX_SERIES] = {{"support", "baseline_support"},
                                                              {"confidence", "baseline_confidence"},
                                                              {"support_here", "support_elsewhere"},
                                                              {"hit_rate"},
                                                              {"score"}};
    for (size_t i = 0; i < G_N_ELEMENTS(preferred_names); i++) {
        size_t series_count = preferred_names[i][1] != nullptr ? MAX_SERIES : 1;
        series[0] = find_named_column(report, preferred_names[i][0]);
        series[1] = find_named_column(report, preferred_names[i][1]);
        if (series[0] != nullptr && series[series_count - 1] != nullptr)
            return series_count;
    }
    series[0] = find_ranking_column(report);
    return series[0] != nullptr;
}

/* Returns the range of zero and the finite values of `column` in the first `row_count` rows. */
static Interval compute_range(const HtmlReport *report, const Column *column, size_t row_count)
{
    Interval range = {};
    for (size_t row = 0; row < row_count; row++) {
        double value = html_report_get_value(report, column, row);
        if (isfinite(value))
            range = (Interval){MIN(range.low, value), MAX(range.high, value)};
    }
    return range;
}

/* Appends the SVG attribute `name` to `out`. The number does not depend on the locale. */
static void append_coordinate(GString *out, const char *name, double value, const char *unit)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(out, " %s=\"%s%s\"", name,
                           g_ascii_formatd(text, sizeof text, "%.1f", value), unit);
}

static void append_bar(GString *out, double value, Interval range, size_t series_index)
{
    double scale = range.high > range.low ? 100 / (range.high - range.low) : 0;
    double bar_value = isnan(value) ? 0 : CLAMP(value, range.low, range.high);
    g_string_append_printf(out, "<svg aria-hidden=\"true\"><rect class=\"series%zu\"",
                           series_index);
    append_coordinate(out, "x", (MIN(bar_value, 0) - range.low) * scale, "%");
    append_coordinate(out, "width", fabs(bar_value) * scale, "%");
    g_string_append(out, " height=\"100%\" rx=\"2\"/></svg>");
}

static void append_bar_chart(GString *out, const HtmlReport *report)
{
    const Column *series[MAX_SERIES];
    size_t series_count = select_series(report, series);
    if (series_count == 0)
        return;
    size_t row_count = MIN(report->row_count, MAX_BAR_ROWS);
    Interval range = {};
    g_string_append(out, "<figure id=\"bar-chart\"><h2>");
    for (size_t i = 0; i < series_count; i++) {
        Interval series_range = compute_range(report, series[i], row_count);
        range = (Interval){MIN(range.low, series_range.low), MAX(range.high, series_range.high)};
        if (series_count > 1)
            g_string_append_printf(out, "%s<span class=\"series%zu\">■</span> ",
                                   i > 0 ? " and " : "", i);
        html_append_heading(out, series[i]);
    }
    g_string_append(out, report->result->privacy != nullptr ? " (estimated)" : "");
    g_string_append(out, row_count < query_result_get_size(report->result) ? " of the first "
                                                                           : " of the ");
    html_append_count(out, row_count, report->pattern_noun);
    g_string_append(out, "</h2>\n");
    for (size_t row = 0; row < row_count; row++) {
        html_append_pattern(g_string_append(out, "<div class=\"bar-row\"><div>"), report, row);
        g_string_append(out, "</div><div class=\"bars\">");
        for (size_t i = 0; i < series_count; i++) {
            append_bar(out, html_report_get_value(report, series[i], row), range, i);
            html_append_cell(g_string_append(out, "<b>"), report, series[i], row);
            g_string_append(out, "</b>");
        }
        g_string_append(out, "</div></div>\n");
    }
    g_string_append(out, "</figure>\n");
}

/* Returns a round tick interval, of which AXIS_INTERVAL_COUNT cover the positive `maximum`. */
static double compute_tick_interval(double maximum)
{
    static const double multipliers[] = {1, 2, 2.5, 5};
    double minimum_interval = maximum / AXIS_INTERVAL_COUNT;
    double magnitude = pow(10, floor(log10(minimum_interval)));
    for (size_t i = 0; i < G_N_ELEMENTS(multipliers); i++) {
        if (multipliers[i] * magnitude >= minimum_interval)
            return multipliers[i] * magnitude;
    }
    return 10 * magnitude;
}

static void append_axes(GString *out, double support_interval)
{
    for (int tick = 0; tick <= AXIS_INTERVAL_COUNT; tick++) {
        char label[G_ASCII_DTOSTR_BUF_SIZE];
        int x = PLOT_LEFT + PLOT_WIDTH * tick / AXIS_INTERVAL_COUNT;
        int y = PLOT_TOP + PLOT_HEIGHT - PLOT_HEIGHT * tick / AXIS_INTERVAL_COUNT;
        g_string_append_printf(
            out,
            "<path d=\"M%d %dv%dM%d %dh%d\"/><text x=\"%d\" y=\"%d\">%s%%</text>"
            "<text x=\"%d\" y=\"%d\">%d%%</text>\n",
            x, PLOT_TOP, PLOT_HEIGHT, PLOT_LEFT, y, PLOT_WIDTH, x, PLOT_TOP + PLOT_HEIGHT + 20,
            g_ascii_formatd(label, sizeof label, "%.4g", 100 * support_interval * tick),
            PLOT_LEFT - 24, y + 4, 100 * tick / AXIS_INTERVAL_COUNT);
    }
    g_string_append(out, "<text x=\"320\" y=\"280\">Support (how common)</text>"
                         "<text transform=\"translate(14 125) rotate(-90)\">"
                         "Confidence (how reliable)</text>\n");
}

static void append_scatter_plot(GString *out, const HtmlReport *report)
{
    const Column *support = find_measure_column(report, MEASURE_SUPPORT);
    const Column *confidence = find_measure_column(report, MEASURE_CONFIDENCE);
    if (support == nullptr || confidence == nullptr || report->row_count < MIN_SCATTER_ROWS)
        return;
    double max_support = compute_range(report, support, report->row_count).high;
    double support_interval = compute_tick_interval(max_support > 0 ? max_support : 1);
    g_string_append(out, "<figure id=\"scatter-plot\"><h2>Support and confidence of the ");
    html_append_count(out, report->row_count, report->pattern_noun);
    g_string_append(out, " in the table</h2>\n<svg viewBox=\"0 0 600 290\" role=\"img\" "
                         "aria-label=\"Scatter plot of confidence against support\">\n");
    append_axes(out, support_interval);
    for (size_t row = report->row_count; row-- > 0;) {
        double x = html_report_get_value(report, support, row) / support_interval;
        double y = html_report_get_value(report, confidence, row);
        if (!isfinite(x + y))
            continue;
        g_string_append_printf(out, "<circle r=\"4\" class=\"series%d\"", row >= MAX_BAR_ROWS);
        append_coordinate(out, "cx", PLOT_LEFT + PLOT_WIDTH * x / AXIS_INTERVAL_COUNT, "");
        append_coordinate(out, "cy", PLOT_TOP + PLOT_HEIGHT * (1 - y), "");
        g_string_append_printf(out, "><title>Row %zu</title></circle>\n", row + 1);
    }
    g_string_append(out, "</svg><figcaption>Each point is one row of the table. Points towards "
                         "the upper right are both common and reliable. Blue points are the rows "
                         "of the bar chart.</figcaption></figure>\n");
}

void html_charts_append(GString *out, const HtmlReport *report)
{
    append_bar_chart(out, report);
    append_scatter_plot(out, report);
}
