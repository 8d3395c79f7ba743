#include "common/formats/xlsx_writer.h"

#include <inttypes.h>
#include <math.h>

#include "common/formats/flat_columns.h"
#include "common/formats/value_format.h"
#include "common/formats/xlsx_workbook.h"
#include "common/graph/graph.h"
#include "common/query/query_line.h"
#include "common/query/result_privacy.h"

/* Column widths in characters. */
enum { LIST_COLUMN_WIDTH = 48, MIN_COLUMN_WIDTH = 14, HEADING_PADDING = 2 };

/* Appends `item` to `cell`, in CSV-style quotes if it is empty or contains a separator or a quote.
 */
static void append_item(GString *cell, const char *item)
{
    if (*item != '\0' && strpbrk(item, ",\"") == nullptr && strstr(item, " -> ") == nullptr) {
        g_string_append(cell, item);
        return;
    }
    g_autoptr(GString) escaped_item = g_string_new(item);
    g_string_replace(escaped_item, "\"", "\"\"", 0);
    g_string_append_printf(cell, "\"%s\"", escaped_item->str);
}

/* Sets `cell` to the elements of the list `column` in `record`, separated by ", ". */
static void format_list(GString *cell, const QueryResult *result, const FlatColumn *column,
                        const PatternRecord *record)
{
    Itemset list = column_get_list(&column->column, result, record);
    g_string_truncate(cell, 0);
    for (size_t i = 0; i < list.size; i++) {
        bool is_event_list = column->column.kind == COLUMN_EVENTS;
        bool is_event_start = is_event_list && sequence_element_is_event_start(list.items[i]);
        g_string_append(cell, i == 0 ? "" : is_event_start ? " -> " : ", ");
        if (column->column.kind != COLUMN_EDGES) {
            uint32_t item =
                is_event_list ? sequence_element_get_item(list.items[i]) : list.items[i];
            append_item(cell, flat_column_get_item_text(column, result, item));
            continue;
        }
        const GraphEdge *edge = (const GraphEdge *)list.items + i;
        g_autofree char *edge_text =
            g_strdup_printf("%u-%s%u:%s", edge->from, result->query->is_directed ? ">" : "",
                            edge->to, flat_column_get_item_text(column, result, edge->label));
        append_item(cell, edge_text);
    }
}

static void add_pattern_row(XlsxWorkbook *workbook, const QueryResult *result,
                            const GArray *columns, size_t row, GString *cell)
{
    PatternRecord record;
    columns_load_record(result, row, &record);
    for (guint i = 0; i < columns->len; i++) {
        const FlatColumn *flat_column = &g_array_index(columns, FlatColumn, i);
        const Column *column = &flat_column->column;
        if (column_is_list(column)) {
            format_list(cell, result, flat_column, &record);
            xlsx_workbook_add_text(workbook, cell->str);
        } else if (column->kind < COLUMN_COUNT) {
            size_t name_index = (size_t)column_get_value(column, &record);
            xlsx_workbook_add_text(workbook, column_get_name_by_index(column, result, name_index));
        } else {
            xlsx_workbook_add_number(workbook, column_get_value(column, &record));
        }
    }
}

static void add_pattern_sheet(XlsxWorkbook *workbook, const QueryResult *result)
{
    g_autoptr(GArray) columns = flat_columns_from_result(result);
    g_autoptr(GString) cell = g_string_new(nullptr);
    xlsx_workbook_begin_sheet(workbook, (uint32_t)query_result_get_size(result) + 1);
    for (guint i = 0; i < columns->len; i++) {
        const FlatColumn *column = &g_array_index(columns, FlatColumn, i);
        size_t width = column_is_list(&column->column)
                           ? LIST_COLUMN_WIDTH
                           : MAX(value_format_get_display_width(column->heading) + HEADING_PADDING,
                                 MIN_COLUMN_WIDTH);
        xlsx_workbook_add_heading(workbook, column->heading, width);
    }
    for (size_t row = 0; row < query_result_get_size(result) && !budget_is_stopped(result->budget);
         row++) {
        xlsx_workbook_end_row(workbook);
        add_pattern_row(workbook, result, columns, row, cell);
    }
    xlsx_workbook_end_sheet(workbook);
}

/* Starts a row of the metadata sheet with the cell `key`. */
static void begin_property(XlsxWorkbook *workbook, const char *key)
{
    xlsx_workbook_end_row(workbook);
    xlsx_workbook_add_text(workbook, key);
}

static void add_site_row(XlsxWorkbook *workbook, const ResultSite *site)
{
    begin_property(workbook, site->missing_reason != nullptr ? "missing site" : "site");
    xlsx_workbook_add_text(workbook, site->name);
    if (site->missing_reason != nullptr) {
        g_autofree char *reason = g_utf8_make_valid(site->missing_reason, -1);
        for (int skipped_column = 0; skipped_column < 3; skipped_column++)
            xlsx_workbook_add_number(workbook, NAN);
        xlsx_workbook_add_text(workbook, reason);
        return;
    }
    g_autofree char *snapshot_time = value_format_time(site->snapshot_time_us);
    xlsx_workbook_add_number(workbook, site->is_masked ? NAN : (double)site->baskets);
    xlsx_workbook_add_text(workbook, snapshot_time);
    xlsx_workbook_add_text(workbook, site->version);
}

static void add_metadata_sheet(XlsxWorkbook *workbook, const QueryResult *result)
{
    static const char *const headings[] = {"key",   "value",   "baskets",
                                           "as_of", "version", "missing"};
    xlsx_workbook_begin_sheet(workbook, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        xlsx_workbook_add_heading(workbook, headings[i],
                                  i == 1 ? LIST_COLUMN_WIDTH : LIST_COLUMN_WIDTH / 2);
    g_autofree char *query_line = query_to_line(result->query);
    begin_property(workbook, "query");
    xlsx_workbook_add_text(workbook, query_line);
    begin_property(workbook, "baskets");
    xlsx_workbook_add_number(workbook, result->baskets);
    begin_property(workbook, "min_count");
    xlsx_workbook_add_number(workbook, result->min_count);
    begin_property(workbook, "complete");
    xlsx_workbook_add_text(workbook, result->is_complete ? "true" : "false");
    if (result->privacy != nullptr) {
        begin_property(workbook, "epsilon");
        xlsx_workbook_add_number(workbook, result->privacy->epsilon);
        begin_property(workbook, "delta");
        xlsx_workbook_add_number(workbook, result->privacy->delta);
    }
    for (uint32_t site = 0; site < result->n_sites; site++)
        add_site_row(workbook, &result->sites[site]);
    const Categories *categories = query_result_get_categories(result);
    for (uint32_t i = 0; categories != nullptr && i < categories->length; i++) {
        begin_property(workbook, "category");
        xlsx_workbook_add_text(workbook, categories->entries[i].name);
        xlsx_workbook_add_number(workbook, categories->entries[i].n_graphs);
    }
    for (guint i = 0; i < result->notes->len; i++) {
        begin_property(workbook, "note");
        xlsx_workbook_add_text(workbook, result->notes->pdata[i]);
    }
    xlsx_workbook_end_sheet(workbook);
}

bool xlsx_writer_check_row_count(const QueryResult *result, GError **error)
{
    uint64_t n_patterns = query_result_get_size(result);
    if (result->query->top > 0)
        n_patterns = MIN(n_patterns, result->query->top);
    return n_patterns < XLSX_MAX_ROWS ||
           error_set(error, ERROR_RESULT_LIMIT,
                     "the result has %" PRIu64 " rows, which exceeds the xlsx limit of %d; set "
                     "--top, raise the minimum support, or use --format parquet or csv",
                     n_patterns, XLSX_MAX_ROWS - 1);
}

bool xlsx_writer_write(const QueryResult *result, ByteSink sink, GError **error)
{
    if (!xlsx_writer_check_row_count(result, error))
        return false;
    g_autofree char *pattern_sheet_name =
        g_strconcat(result->query->type->payload_type->noun, "s", nullptr);
    g_autoptr(XlsxWorkbook) workbook = xlsx_workbook_new(
        (const char *[]){pattern_sheet_name, "metadata", nullptr}, result->budget);
    add_pattern_sheet(workbook, result);
    add_metadata_sheet(workbook, result);
    return xlsx_workbook_write(workbook, sink, error);
}
