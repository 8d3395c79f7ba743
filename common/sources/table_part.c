#include "common/sources/table_part.h"

#include "common/base/error.h"
#include "common/sources/comment_row.h"
#include "common/sources/onehot_cell.h"
#include "common/sources/sample_repair.h"
#include "common/sources/total_row.h"
#include "common/sources/typed_cell_text.h"
#include "common/text/row_list.h"

static bool are_names_equal(Cell a, Cell b)
{
    return a.length == b.length &&
           (a.length == 0 || g_ascii_strncasecmp(a.text, b.text, a.length) == 0);
}

static bool is_repeated_header(Row header, Row row)
{
    for (size_t column = 0; column < header.n_cells; column++) {
        if (!are_names_equal(row_get_cell(header, column), row_get_cell(row, column)))
            return false;
    }
    return header.n_cells > 1;
}

/*
 * Returns whether `row` is the header of a second, concatenated export that has the id or the item
 * in a different column.
 */
static bool is_reordered_header(const TableJob *job, Row row)
{
    if (job->plan->layout != LAYOUT_LONG || job->header.n_cells == 0)
        return false;
    Cell id = row_get_cell(job->header, job->plan->basket_columns[0]);
    Cell item = row_get_cell(job->header, job->plan->items[0].column);
    bool has_id = false;
    bool has_item = false;
    for (size_t column = 0; column < row.n_cells; column++) {
        has_id |= id.length > 0 && are_names_equal(id, row_get_cell(row, column));
        has_item |= item.length > 0 && are_names_equal(item, row_get_cell(row, column));
    }
    return has_id && has_item;
}

static bool has_label_column(const TablePlan *plan)
{
    return plan->n_items > 0 && plan->items[0].column > 0;
}

/* Returns whether `row` could contain the column sums of a one-hot table that `part` belongs to. */
static bool may_contain_sums(const TablePart *part, Row row)
{
    const TablePlan *plan = part->job->plan;
    const double *sums = table_importer_get_column_sums(part->importer);
    bool has_count = false;
    for (size_t i = 0; i < plan->n_items; i++) {
        double quantity = 0;
        if (!onehot_cell_parse(row_get_cell(row, plan->items[i].column), &quantity) ||
            quantity < sums[i])
            return false;
        has_count |= quantity > 1;
    }
    return has_count;
}

typedef enum { ROW_KIND_DATA, ROW_KIND_TOTAL, ROW_KIND_TOTAL_IF_LAST } RowKind;

static RowKind classify_row(const TablePart *part, Row row)
{
    const TablePlan *plan = part->job->plan;
    bool is_legacy = plan->missing_value_rule.uses_legacy_rules;
    bool has_label = total_row_has_label(row);
    if (plan->layout == LAYOUT_LONG) {
        if (has_label && (row_get_cell(row, plan->items[0].column).length == 0 ||
                          row_get_cell(row, plan->basket_columns[0]).length == 0))
            return ROW_KIND_TOTAL;
        return has_label && !is_legacy && plan->basket_columns[0] == 0 ? ROW_KIND_TOTAL_IF_LAST
                                                                       : ROW_KIND_DATA;
    }
    if (is_legacy || plan->layout == LAYOUT_ATTRIBUTES)
        return has_label && plan->layout != LAYOUT_BASKETS ? ROW_KIND_TOTAL_IF_LAST : ROW_KIND_DATA;
    if (has_label && has_label_column(plan))
        return ROW_KIND_TOTAL;
    if (plan->layout == LAYOUT_BASKETS)
        return ROW_KIND_DATA;
    return has_label || total_row_has_margin_label(row) || may_contain_sums(part, row)
               ? ROW_KIND_TOTAL_IF_LAST
               : ROW_KIND_DATA;
}

/* Returns whether `row`, the last row of `parts`, has a total's label or equals the column sums. */
static bool is_final_total(const TablePart *parts, unsigned n_parts, Row row)
{
    enum { MIN_ROWS_FOR_SUMS = 4 };
    const TablePlan *plan = parts->job->plan;
    if (total_row_has_label(row) || total_row_has_margin_label(row))
        return true;
    uint64_t n_rows = 0;
    for (const TablePart *part = parts; part < parts + n_parts; part++)
        n_rows += part->n_rows;
    for (size_t i = 0; i < plan->n_items; i++) {
        double difference = 0;
        onehot_cell_parse(row_get_cell(row, plan->items[i].column), &difference);
        double tolerance = 1e-9 * difference;
        for (const TablePart *part = parts; part < parts + n_parts; part++)
            difference -= table_importer_get_column_sums(part->importer)[i];
        if (ABS(difference) > tolerance)
            return false;
    }
    return n_rows >= MIN_ROWS_FOR_SUMS;
}

static bool add_data_row(TablePart *part, Row row, const TypedCell *typed_cells, GError **error)
{
    const TableJob *job = part->job;
    size_t width = job->plan->n_columns;
    if (row.n_cells != width && !job->plan->allows_extra_item_columns &&
        (row.n_cells < width || row_get_used_column_count(row) > width)) {
        error_set(error, ERROR_BAD_DATA,
                  "the row has %zu cell%s, but the table has %zu columns; %s", row.n_cells,
                  row.n_cells == 1 ? "" : "s", width,
                  row.n_cells < width
                      ? "the row may be truncated, or be a note or a total"
                      : "quote cells that contain the delimiter, or specify --layout baskets");
        return error_append_row(error, "row", row);
    }
    if (!job->is_header_valid_data && is_repeated_header(job->header, row)) {
        table_importer_count_skipped(part->importer, SKIP_HEADER, 1);
        return true;
    }
    if (!job->is_header_valid_data && is_reordered_header(job, row))
        return error_set(error, ERROR_BAD_DATA,
                         "a second header has other columns than the first; split the two parts "
                         "into separate files");
    if (job->inspect_row != nullptr) {
        job->inspect_row(job->inspector_context, row);
        return true;
    }
    return typed_cells != nullptr
               ? table_importer_add_typed_row(part->importer, row, typed_cells, error)
               : table_importer_add_row(part->importer, row, error);
}

/* Copies `row` to `part->deferred_row`. The text of any `typed_cells` replaces its placeholders. */
static bool defer_row(TablePart *part, Row row, const TypedCell *typed_cells, GError **error)
{
    g_autofree Cell *cells = g_memdup2(row.cells, row.n_cells * sizeof *cells);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(sizeof(ValueBuffer));
    g_autoptr(GString) list_text = g_string_new(nullptr);
    for (size_t i = 0; typed_cells != nullptr && i < row.n_cells; i++) {
        if (cells[i].length == 0)
            continue;
        ValueBuffer buffer;
        if (typed_cells[i].type == CELL_LIST)
            typed_cell_append_list(g_string_truncate(list_text, 0), &typed_cells[i]);
        Cell text = typed_cells[i].type == CELL_LIST
                        ? (Cell){list_text->str, list_text->len}
                        : typed_cell_format_scalar(&typed_cells[i], &buffer);
        cells[i] =
            (Cell){g_string_chunk_insert_len(texts, text.text, (gssize)text.length), text.length};
    }
    return row_copy((Row){cells, row.n_cells}, part->job->read_context->budget, &part->deferred_row,
                    error);
}

static bool add_deferred_row(TablePart *part, GError **error)
{
    bool ok = part->deferred_row.cells == nullptr ||
              add_data_row(part, part->deferred_row, nullptr, error);
    budget_free((void *)part->deferred_row.cells);
    part->deferred_row = (Row){};
    return ok;
}

/* Skips the comment `row`, unless its cells also fit the columns of the table. */
static bool skip_comment(TablePart *part, Row row, GError **error)
{
    const TablePlan *plan = part->job->plan;
    if (part->job->delimiter != ' ' && !plan->allows_extra_item_columns &&
        row.n_cells == plan->n_columns && row_get_used_column_count(row) > 1) {
        error_set(error, ERROR_BAD_DATA,
                  "the row starts with # but has a cell for each column, so it could be a comment "
                  "or data; delete the comment, or specify --literal-value '#'");
        return error_append_row(error, "row", row);
    }
    part->n_rows--;
    table_importer_count_skipped(part->importer, SKIP_COMMENT, 1);
    return true;
}

G_GNUC_NO_INLINE static bool add_row_slow_path(TablePart *part, Row row,
                                               const TypedCell *typed_cells, GError **error)
{
    const TableJob *job = part->job;
    if (job->skips_comments && row_is_comment(row, job->delimiter))
        return skip_comment(part, row, error);
    if (!add_deferred_row(part, error))
        return false;
    if (job->split_list_column != NO_COLUMN && row.n_cells > job->split_list_column + 1) {
        row =
            row_join_trailing_cells(row, job->split_list_column, job->delimiter, &part->joined_row);
        if (row.n_cells == 0)
            return budget_check(part->joined_row.budget, error);
    }
    RowKind kind = classify_row(part, row);
    /* Whether a row is the last one depends on other baskets, so that test is inference. */
    if (kind == ROW_KIND_TOTAL_IF_LAST && source_spec_allows_inference(job->read_context->spec))
        return defer_row(part, row, typed_cells, error);
    if (kind == ROW_KIND_TOTAL) {
        table_importer_count_skipped(part->importer, SKIP_TOTAL, 1);
        return true;
    }
    return add_data_row(part, row, typed_cells, error);
}

/* Returns whether the width and first byte of `row` prove that it is neither header nor total. */
static inline bool is_ordinary_row(const TablePart *part, Row row)
{
    Cell first_cell = row.cells[0];
    return row.n_cells == part->job->plan->n_columns && first_cell.length > 0 &&
           !part->job->is_keyword_first_byte[(uint8_t)first_cell.text[0]] &&
           part->deferred_row.cells == nullptr;
}

bool table_part_add_row(void *context, Row row, GError **error)
{
    TablePart *part = context;
    part->n_rows++;
    return is_ordinary_row(part, row) ? table_importer_add_row(part->importer, row, error)
                                      : add_row_slow_path(part, row, nullptr, error);
}

bool table_part_add_typed_row(TablePart *part, Row row, const TypedCell *typed_cells,
                              GError **error)
{
    part->n_rows++;
    /* The long layout may not use the first column, whose cell is then empty in every row. */
    bool is_unused = row.cells[0].length == 0 && part->job->has_defined_names &&
                     part->job->plan->layout == LAYOUT_LONG && part->deferred_row.cells == nullptr;
    if (is_ordinary_row(part, row) || (is_unused && row.n_cells == part->job->plan->n_columns))
        return table_importer_add_typed_row(part->importer, row, typed_cells, error);
    return add_row_slow_path(part, row, typed_cells, error);
}

bool table_parts_finish(TablePart *parts, unsigned n_parts, GError **error)
{
    TablePart *last_part = &parts[n_parts - 1];
    while (last_part > parts && last_part->n_rows == 0)
        last_part--;
    for (TablePart *part = parts; part < parts + n_parts; part++) {
        if (part == last_part && part->deferred_row.cells != nullptr &&
            is_final_total(parts, n_parts, part->deferred_row))
            table_importer_count_skipped(part->importer, SKIP_TOTAL, 1);
        else if (!add_deferred_row(part, error))
            return false;
        /*
         * In the one-hot and attributes layouts an empty row may be intentional, so skipped empty
         * rows are reported. In other layouts an empty row is only a spreadsheet's blank line.
         */
        TableLayout layout = part->job->plan->layout;
        if (layout == LAYOUT_ONEHOT || layout == LAYOUT_ATTRIBUTES)
            table_importer_count_skipped(part->importer, SKIP_EMPTY, part->n_empty_rows);
    }
    return true;
}

void table_part_clear(TablePart *part)
{
    table_importer_free(part->importer);
    buffer_clear(&part->joined_row);
    budget_free((void *)part->deferred_row.cells);
}

static void flag_keyword_first_byte(TableJob *job, const char *keyword)
{
    job->is_keyword_first_byte[(uint8_t)g_ascii_tolower(keyword[0])] = true;
    job->is_keyword_first_byte[(uint8_t)g_ascii_toupper(keyword[0])] = true;
}

void table_job_mark_special_bytes(TableJob *job)
{
    flag_keyword_first_byte(job, " ");
    flag_keyword_first_byte(job, "\t");
    flag_keyword_first_byte(job, "#");
    flag_keyword_first_byte(job, "\ufeff");
    for (const char *const *keyword = total_row_labels; *keyword != nullptr; keyword++)
        flag_keyword_first_byte(job, *keyword);
    /* A row of column sums can have any label except a number, or no label at all. */
    for (unsigned byte = 0; job->plan->layout == LAYOUT_ONEHOT && byte <= UINT8_MAX; byte++)
        job->is_keyword_first_byte[byte] = !has_label_column(job->plan) || !g_ascii_isdigit(byte);
    size_t n_names = job->plan->layout == LAYOUT_LONG ? job->header.n_cells : 1;
    for (size_t column = 0; column < n_names; column++)
        flag_keyword_first_byte(job, row_get_cell(job->header, column).text);
}

void table_job_set_row_inspector(TableJob *job, RowInspector inspect_row, void *context)
{
    job->inspect_row = inspect_row;
    job->inspector_context = context;
    /* Only the slow path calls `inspect_row`. */
    memset(job->is_keyword_first_byte, true, sizeof job->is_keyword_first_byte);
}
