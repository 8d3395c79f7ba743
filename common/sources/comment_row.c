#include "common/sources/comment_row.h"

bool comment_row_is_mark_literal(const SourceSpec *spec)
{
    return g_strv_contains(source_option_get_list(spec, SETTING_LITERAL_VALUE), "#");
}

bool comment_row_is_skipping_enabled(const SourceSpec *spec)
{
    return source_spec_allows_inference(spec) && !source_spec_uses_legacy_rules(spec) &&
           !comment_row_is_mark_literal(spec);
}

static size_t measure_comment_mark(Cell cell)
{
    size_t length = 0;
    while (length < cell.length && cell.text[length] == '#')
        length++;
    return length;
}

bool cell_is_comment_mark(Cell cell)
{
    return cell.length > 0 && measure_comment_mark(cell) == cell.length;
}

bool row_is_comment(Row row, char delimiter)
{
    Cell first_cell = row_get_cell(row, 0);
    size_t mark_length = measure_comment_mark(first_cell);
    if (mark_length == 0)
        return false;
    /* A # before a delimiter is a cell, typically the name of an index column. */
    return mark_length < first_cell.length
               ? g_ascii_isspace(first_cell.text[mark_length])
               : delimiter == ' ' || row_get_used_column_count(row) == 1;
}

void comment_row_remove_from_sample(TableSample *sample, char delimiter, size_t *original_indexes)
{
    size_t leading_comment_count = row_list_count_comments(sample->rows, sample->n_rows);
    size_t data_row_count = 0;
    for (size_t i = 0; i < sample->n_rows; i++)
        data_row_count += !row_is_comment(sample->rows[i], delimiter);
    size_t remaining_row_count = 0;
    for (size_t i = 0; i < sample->n_rows; i++) {
        Row row = sample->rows[i];
        /* If only a header would remain, the rows may be data whose ids start with #. */
        if (i >= leading_comment_count && data_row_count > 1 && row_is_comment(row, delimiter)) {
            budget_free((void *)row.cells);
            continue;
        }
        original_indexes[remaining_row_count] = i;
        sample->rows[remaining_row_count++] = row;
    }
    sample->n_rows = remaining_row_count;
}
