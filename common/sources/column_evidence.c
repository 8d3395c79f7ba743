#include "common/sources/column_evidence.h"

#include <math.h>

#include "common/sources/onehot_cell.h"

enum {
    MAX_LEADING_COLUMNS = 4,
    /* The row counts below which a pattern in the values can be a coincidence. */
    MIN_ROWS_FOR_SUMS = 3,
    MIN_ROWS_FOR_IDS = 5,
    MIN_ROWS_FOR_NUMERIC_IDS = 10,
};

const char *column_evidence_get_noun(ColumnUse use)
{
    return use == COLUMN_USE_INDEX   ? "row index"
           : use == COLUMN_USE_ID    ? "id"
           : use == COLUMN_USE_SIZE  ? "basket size"
           : use == COLUMN_USE_TOTAL ? "row total"
                                     : "metadata";
}

static bool matches_column_name(const TableBody *body, size_t column, const char *pattern)
{
    Cell name = row_get_cell(body->names, column);
    g_autofree char *text = g_strndup(name.text, name.length);
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool has_id_role(const TableBody *body, size_t column)
{
    ColumnRole role = table_layout_get_column_role(row_get_cell(body->names, column));
    return role == ROLE_BASKET || role == ROLE_ID;
}

static bool is_distinct(const TableBody *body, size_t column)
{
    return table_body_count_distinct(body, column) == body->n_rows;
}

/* Returns whether `column` has the name and the values of an index that pandas or R has written. */
static bool is_named_index(const TableBody *body, size_t column)
{
    if (body->names.n_cells == 0)
        return false;
    if (column == 0 && row_get_cell(body->names, 0).length == 0)
        return row_get_cell(body->names, 1).length > 0;
    if (cell_matches_keyword(row_get_cell(body->names, column),
                             (const char *[]){"(index)", "__index_level_0__", nullptr}))
        return true;
    if (!table_body_all_match(body, column, cell_is_integer))
        return false;
    return matches_column_name(body, column, "^(Unnamed: [0-9.]+|\\.\\.\\.1)$") ||
           (body->n_rows >= MIN_ROWS_FOR_SUMS && table_body_is_counter(body, column) &&
            matches_column_name(body, column, "^(?i)(index|x|x\\.1|row|level_0|#)$"));
}

/* Returns the number of items in `row`, in the columns from `first_column` on except `column`. */
static size_t count_row_items(const TableBody *body, const ColumnEvidence *columns, size_t row,
                              size_t first_column, size_t column)
{
    size_t count = 0;
    for (size_t i = first_column; i < MIN(body->rows[row].n_cells, body->n_columns); i++)
        count += i != column && column_evidence_has_items(columns[i]) &&
                 !table_body_is_missing(body, body->rows[row].cells[i]);
    return count;
}

/* Returns whether `column` counts the items in the other columns from `first_column` on. */
static bool is_basket_size(const TableBody *body, const ColumnEvidence *columns,
                           size_t first_column, size_t column)
{
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (!cell_is_integer(cell) ||
            cell_extract_number(cell) != count_row_items(body, columns, row, first_column, column))
            return false;
    }
    return true;
}

/* Returns whether most non-empty cells after `column` contain no digit. */
static bool precedes_words(const TableBody *body, size_t column)
{
    size_t n_words = 0;
    size_t n_cells = 0;
    for (const Row *row = body->rows; row < body->rows + body->n_rows; row++) {
        for (size_t i = column + 1; i < MIN(row->n_cells, column + 1 + MAX_LEADING_COLUMNS); i++) {
            n_cells += row->cells[i].length > 0;
            n_words += row->cells[i].length > 0 && !cell_is_integer(row->cells[i]) &&
                       (!cell_has_digit(row->cells[i]) ||
                        table_body_all_match(body, column, cell_is_integer));
        }
        if (n_cells > 100)
            break;
    }
    return 2 * n_words > n_cells;
}

bool column_evidence_has_sorted_rows(const TableBody *body)
{
    for (const Row *row = body->rows; row < body->rows + body->n_rows; row++) {
        for (size_t i = 1; i < row->n_cells; i++) {
            if (row->cells[i].length > 0 &&
                cell_extract_number(row->cells[i]) < cell_extract_number(row->cells[i - 1]))
                return false;
        }
    }
    return true;
}

/*
 * Finds a size column that follows ids, as in the rows "customer transaction size item..." of the
 * IBM Quest generator.
 */
static void find_size_after_ids(const TableBody *body, ColumnEvidence *columns)
{
    bool has_unique_id = false;
    for (size_t column = 1;
         column < MIN(body->n_columns, MAX_LEADING_COLUMNS) &&
         table_body_is_ascending(body, column - 1) && columns[column - 1].use != COLUMN_USE_KEPT;
         column++) {
        has_unique_id |= is_distinct(body, column - 1);
        if (!has_unique_id || body->n_rows < MIN_ROWS_FOR_SUMS + (column == 1) ||
            columns[column].use != COLUMN_USE_ITEMS ||
            !is_basket_size(body, columns, column, column) ||
            (table_body_count_distinct(body, column) == 1 &&
             body->n_rows < MIN_ROWS_FOR_NUMERIC_IDS))
            continue;
        columns[column].use = COLUMN_USE_SIZE;
        for (size_t i = 0; i < column; i++) {
            if (columns[i].use == COLUMN_USE_ITEMS && !has_id_role(body, i))
                columns[i].use = COLUMN_USE_INDEX;
        }
        return;
    }
}

static ColumnEvidence classify_size_column(const TableBody *body, const ColumnEvidence *columns,
                                           size_t column)
{
    if (!is_basket_size(body, columns, 0, column))
        return (ColumnEvidence){};
    size_t n_sizes = table_body_count_distinct(body, column);
    if (body->names.n_cells > 0 && body->n_rows > 1)
        return (ColumnEvidence){.use = COLUMN_USE_SIZE};
    if (n_sizes > 1 && (precedes_words(body, column) ||
                        (column > 0 && !table_body_all_match(body, column - 1, cell_has_digit))))
        return (ColumnEvidence){.use = COLUMN_USE_SIZE};
    if (n_sizes == 1 || body->n_rows < MIN_ROWS_FOR_IDS ||
        (n_sizes < MIN_ROWS_FOR_IDS && body->n_rows - n_sizes > 0 &&
         column_evidence_has_sorted_rows(body) &&
         table_body_count_distinct(body, column + 1) <= n_sizes))
        return (ColumnEvidence){};
    return (ColumnEvidence){COLUMN_USE_SIZE, body->n_rows < MIN_ROWS_FOR_NUMERIC_IDS};
}

/* Classifies a column that precedes all item columns of the baskets layout, by its values. */
static ColumnEvidence classify_leading_column(const TableBody *body, size_t column,
                                              bool expects_only_items)
{
    CellPredicate is_id = expects_only_items ? cell_is_integer : cell_has_digit;
    if (column + 1 >= body->n_columns ||
        body->n_rows < (expects_only_items ? MIN_ROWS_FOR_IDS : MIN_ROWS_FOR_SUMS) ||
        table_body_count_matches(body, column, is_id) < body->n_rows)
        return (ColumnEvidence){};
    bool is_counter = table_body_is_counter(body, column);
    if (!precedes_words(body, column)) {
        bool is_suspect = is_counter && body->n_rows >= MIN_ROWS_FOR_NUMERIC_IDS &&
                          !column_evidence_has_sorted_rows(body);
        return is_suspect ? (ColumnEvidence){COLUMN_USE_INDEX, true} : (ColumnEvidence){};
    }
    if (is_counter || is_distinct(body, column))
        return (ColumnEvidence){.use = COLUMN_USE_INDEX};
    return !expects_only_items && body->n_rows >= MIN_ROWS_FOR_IDS
               ? (ColumnEvidence){COLUMN_USE_METADATA, true}
               : (ColumnEvidence){};
}

/*
 * Returns the column of `body` that is filled in every row although the preceding cells are
 * baskets that are padded with empty cells, or SIZE_MAX if no such column exists.
 */
static size_t find_column_after_padding(const TableBody *body)
{
    size_t column = 0;
    while (column < body->n_columns && table_body_count_nonempty(body, column) == body->n_rows)
        column++;
    while (column < body->n_columns && table_body_count_nonempty(body, column) < body->n_rows)
        column++;
    if (column < 2 || column == body->n_columns)
        return SIZE_MAX;
    size_t n_padded_rows = 0;
    for (const Row *row = body->rows; row < body->rows + body->n_rows; row++) {
        size_t width = row_get_used_column_count((Row){row->cells, column});
        for (size_t i = 0; i < width; i++) {
            if (row->cells[i].length == 0)
                return SIZE_MAX;
        }
        n_padded_rows += width < column;
    }
    return n_padded_rows >= MIN_ROWS_FOR_SUMS ? column : SIZE_MAX;
}

static bool has_numbered_name(const TableBody *body, size_t column)
{
    return table_layout_is_numbered_name(row_get_cell(body->names, column));
}

static void classify_basket_columns(const TableBody *body, bool expects_only_items,
                                    ColumnEvidence *columns)
{
    size_t n_numbered_names = 0;
    for (size_t column = 0; column < body->names.n_cells; column++)
        n_numbered_names += has_numbered_name(body, column);
    find_size_after_ids(body, columns);
    size_t column_after_padding = expects_only_items ? SIZE_MAX : find_column_after_padding(body);
    bool is_leading = true;
    for (size_t column = 0; column < body->n_columns; column++) {
        bool is_extra = n_numbered_names > 1 && !has_numbered_name(body, column) &&
                        row_get_cell(body->names, column).length > 0;
        bool is_last = column + 1 == body->n_columns && body->is_rectangular && !expects_only_items;
        ColumnEvidence *evidence = &columns[column];
        if (evidence->use == COLUMN_USE_ITEMS && (is_leading || is_extra || is_last))
            *evidence = classify_size_column(body, columns, column);
        /* An id that repeats merges rows, which the name of the column alone does not justify. */
        if (evidence->use == COLUMN_USE_ITEMS && has_id_role(body, column))
            *evidence =
                (ColumnEvidence){COLUMN_USE_ID, table_body_count_distinct(body, column) <
                                                    table_body_count_nonempty(body, column)};
        if (evidence->use == COLUMN_USE_ITEMS && is_leading && !has_numbered_name(body, column))
            *evidence = classify_leading_column(body, column, expects_only_items);
        if (evidence->use == COLUMN_USE_ITEMS && (is_extra || column == column_after_padding))
            *evidence = (ColumnEvidence){COLUMN_USE_METADATA, true};
        is_leading &= !column_evidence_has_items(*evidence) && column + 1 < MAX_LEADING_COLUMNS;
    }
}

typedef struct {
    double max_value;
    size_t n_positive_cells;
    bool has_text;
} QuantitySummary;

static double get_quantity(const TableBody *body, size_t row, size_t column)
{
    double quantity = 0;
    Cell cell = table_body_get_cell(body, row, column);
    if (table_body_is_missing(body, cell))
        return 0;
    return onehot_cell_parse(cell, &quantity) ? quantity : NAN;
}

static QuantitySummary summarize_quantities(const TableBody *body, size_t column)
{
    QuantitySummary summary = {};
    for (size_t row = 0; row < body->n_rows; row++) {
        double quantity = get_quantity(body, row, column);
        summary.has_text |= isnan(quantity);
        summary.n_positive_cells += quantity > 0;
        summary.max_value = fmax(summary.max_value, quantity);
    }
    return summary;
}

/* Returns whether `column` contains the sum or the number of each row's other quantities. */
static bool is_row_total(const TableBody *body, const ColumnEvidence *columns, size_t column)
{
    bool is_sum = true;
    bool is_count = true;
    for (size_t row = 0; row < body->n_rows && (is_sum || is_count); row++) {
        double sum = 0;
        size_t count = 0;
        for (size_t i = 0; i < body->n_columns; i++) {
            double quantity = i != column && column_evidence_has_items(columns[i])
                                  ? get_quantity(body, row, i)
                                  : 0;
            sum += quantity;
            count += quantity > 0;
        }
        double total = get_quantity(body, row, column);
        is_sum &= fabs(total - sum) <= 1e-9 * fabs(sum);
        is_count &= total == (double)count;
    }
    return is_sum || is_count;
}

static const char total_name_pattern[] =
    "^(?i)(all|(grand |row ?)?(totals?|sum)|summe|gesamt|size|count|n|n_?items|length)$";
static const char id_name_pattern[] = "(^|[^a-zA-Z])(?i:id|no|nr|number|key)\\.?$|[a-z](ID|Id|No)$";

/* Classifies a column of a one-hot table in which `n_flag_columns` contain only zeros and ones. */
static ColumnEvidence classify_quantity_column(const TableBody *body, size_t column,
                                               QuantitySummary summary, size_t n_flag_columns)
{
    if (summary.has_text)
        return (ColumnEvidence){COLUMN_USE_METADATA, true};
    if (summary.max_value <= 1)
        return (ColumnEvidence){};
    bool is_counter = table_body_is_counter(body, column);
    if (!is_counter && summary.n_positive_cells < body->n_rows)
        return (ColumnEvidence){};
    if (matches_column_name(body, column, id_name_pattern))
        return (ColumnEvidence){COLUMN_USE_INDEX, !is_distinct(body, column)};
    if (is_counter && body->n_rows >= MIN_ROWS_FOR_IDS)
        return (ColumnEvidence){COLUMN_USE_ID, true};
    /* An item is absent from some baskets, and has quantities only if the other items have. */
    bool is_unlike_items = n_flag_columns >= 2 && 2 * n_flag_columns >= body->n_columns &&
                           body->n_rows >= MIN_ROWS_FOR_SUMS;
    return is_unlike_items || matches_column_name(body, column, total_name_pattern) ||
                   (body->n_rows >= MIN_ROWS_FOR_IDS && column < MAX_LEADING_COLUMNS &&
                    table_body_is_ascending(body, column) && is_distinct(body, column))
               ? (ColumnEvidence){COLUMN_USE_METADATA, true}
               : (ColumnEvidence){};
}

/* Finds the total columns. Another total may precede a total, so the search runs backwards. */
static void find_total_columns(const TableBody *body, const QuantitySummary *summaries,
                               ColumnEvidence *columns)
{
    size_t n_candidates = 0;
    for (size_t column = body->n_columns; column-- > 0;) {
        ColumnEvidence previous_evidence = columns[column];
        bool is_near_edge = column < MAX_LEADING_COLUMNS || n_candidates++ < MAX_LEADING_COLUMNS;
        if (!is_near_edge || summaries[column].has_text ||
            (previous_evidence.use != COLUMN_USE_ITEMS && !previous_evidence.is_uncertain) ||
            body->n_columns < 3 || !is_row_total(body, columns, column))
            continue;
        bool has_total_name = matches_column_name(body, column, total_name_pattern);
        if (has_total_name ||
            (summaries[column].max_value > 1 && body->n_rows >= MIN_ROWS_FOR_SUMS))
            columns[column] = (ColumnEvidence){
                COLUMN_USE_TOTAL, !has_total_name && body->n_rows == MIN_ROWS_FOR_SUMS};
    }
}

static void classify_onehot_columns(const TableBody *body, ColumnEvidence *columns)
{
    g_autofree QuantitySummary *summaries = g_new0(QuantitySummary, body->n_columns);
    size_t n_flag_columns = 0;
    for (size_t column = 0; column < body->n_columns; column++) {
        if (columns[column].use != COLUMN_USE_ITEMS)
            continue;
        summaries[column] = summarize_quantities(body, column);
        n_flag_columns += !summaries[column].has_text && summaries[column].max_value <= 1;
    }
    for (size_t column = 0; column < body->n_columns; column++) {
        if (columns[column].use != COLUMN_USE_ITEMS)
            continue;
        QuantitySummary summary = summaries[column];
        bool has_flags = !summary.has_text && summary.max_value <= 1;
        if (!has_id_role(body, column) ||
            (column > 0 && !summary.has_text && summary.n_positive_cells < body->n_rows &&
             !table_body_is_counter(body, column)))
            columns[column] = classify_quantity_column(body, column, summary, n_flag_columns);
        else if (has_flags && (column > 0 || body->n_rows >= MIN_ROWS_FOR_SUMS))
            columns[column].use = COLUMN_USE_KEPT; /* An item can be named "ticket" or "cart". */
        else
            columns[column] = (ColumnEvidence){.use = COLUMN_USE_ID};
    }
    find_total_columns(body, summaries, columns);
    /* A column named like an id is a total if it counts the items, as "Transaction" can. */
    for (size_t column = 0; column < MIN(body->n_columns, MAX_LEADING_COLUMNS); column++) {
        if (columns[column].use == COLUMN_USE_ID && body->n_rows > MIN_ROWS_FOR_SUMS &&
            !summaries[column].has_text && is_row_total(body, columns, column))
            columns[column] = (ColumnEvidence){.use = COLUMN_USE_TOTAL};
    }
}

void column_evidence_collect(const TableBody *body, TableLayout layout, bool expects_only_items,
                             ColumnEvidence *columns)
{
    /* In a long table of two columns, the index of an exploded pandas Series is the basket id. */
    if (body->n_rows == 0 || (layout == LAYOUT_LONG && body->n_columns <= 2))
        return;
    for (size_t column = 0; column < body->n_columns; column++) {
        if ((column < MAX_LEADING_COLUMNS || column + 1 == body->n_columns) &&
            columns[column].use == COLUMN_USE_ITEMS && is_named_index(body, column))
            columns[column].use = COLUMN_USE_INDEX;
    }
    if (layout == LAYOUT_BASKETS)
        classify_basket_columns(body, expects_only_items, columns);
    else if (layout == LAYOUT_ONEHOT)
        classify_onehot_columns(body, columns);
}
