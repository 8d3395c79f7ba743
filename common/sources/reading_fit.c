#include "common/sources/reading_fit.h"

#include "common/sources/cell_evidence.h"
#include "common/sources/onehot_cell.h"

enum { MIN_MATRIX_COLUMNS = 3, MIN_TABLE_ROWS = 4, MIN_PAIR_ROWS = 20, MIN_PAIR_IDS = 5 };

static bool is_mark(Cell cell)
{
    return cell_matches_keyword(cell, (const char *[]){"t", "x", "y", "yes", nullptr});
}

/* Release 0.1.0 recognizes a flag with at most one decimal digit, and without an exponent. */
static bool is_legacy_boolean(Cell cell)
{
    return cell_is_boolean(cell) && (cell.length <= 3 || !cell_has_digit(cell));
}

/*
 * Returns whether `column` contains only booleans and missing values. A mark such as x counts as a
 * boolean if it equals `*mark`, which the first mark of the table sets.
 */
static bool is_flag_column(const TableBody *body, size_t column, Cell *mark)
{
    if (body->missing_value_rule.uses_legacy_rules)
        return table_body_all_match(body, column, is_legacy_boolean);
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if ((cell.length == 1 && (cell.text[0] | 1) == '1') || table_body_is_missing(body, cell) ||
            cell_is_boolean(cell) || cell_equal(cell, cell_from_string("f")))
            continue;
        if (!is_mark(cell) || (mark->length > 0 && !cell_equal(cell, *mark)))
            return false;
        *mark = cell;
    }
    return body->n_rows > 0;
}

/* Returns the number of columns that release 0.1.0 allows beside the flags of a one-hot table. */
static size_t count_legacy_excluded_columns(const TableShape *shape)
{
    const SourceOptionId options[] = {
        SETTING_BASKET_COLUMN,   SETTING_SITE_COLUMN, SETTING_VALUE_COLUMN, SETTING_PERSON_COLUMN,
        SETTING_SEQUENCE_COLUMN, SETTING_TIME_COLUMN, SETTING_IGNORE_COLUMN};
    ColumnRole role = table_layout_get_column_role(shape->top_row.cells[0]);
    size_t count = !table_body_all_match(&shape->body, 0, cell_is_boolean) &&
                   (role == ROLE_BASKET || role == ROLE_ID || shape->top_row.cells[0].length == 0);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        count += g_strv_length((GStrv)source_option_get_list(shape->spec, options[i]));
    return count;
}

static bool has_value(const TableBody *body, size_t column)
{
    for (size_t row = 0; row < body->n_rows; row++) {
        if (!table_body_is_missing(body, table_body_get_cell(body, row, column)))
            return true;
    }
    return false;
}

static bool has_onehot_names(const TableShape *shape)
{
    for (size_t column = 0; column < shape->top_row.n_cells; column++) {
        Cell name = shape->top_row.cells[column];
        if (cell_is_boolean(name) || (shape->sample->is_space_separated && cell_is_integer(name)))
            return (shape->top_row.n_cells >= MIN_MATRIX_COLUMNS ||
                    !table_body_all_match(&shape->body, 0, cell_has_digit)) &&
                   table_shape_has_position_names(shape) &&
                   !source_spec_uses_legacy_rules(shape->spec);
    }
    return true;
}

static bool has_onehot_values(const TableShape *shape, bool has_header)
{
    if (!shape->has_uniform_width ||
        (has_header && !shape->sample->has_names && !has_onehot_names(shape)))
        return false;
    TableBody body = table_shape_get_body(shape, has_header);
    g_autofree bool *flag_columns = g_new(bool, body.n_columns + 1);
    Cell mark = {};
    size_t n_flag_columns = 0;
    for (size_t column = 0; column < body.n_columns; column++) {
        flag_columns[column] = is_flag_column(&body, column, &mark);
        n_flag_columns += flag_columns[column] && has_value(&body, column);
    }
    if (n_flag_columns < (has_header ? 2 : MIN_MATRIX_COLUMNS))
        return false;
    if (source_spec_uses_legacy_rules(shape->spec))
        return has_header && n_flag_columns + count_legacy_excluded_columns(shape) >=
                                 row_get_used_column_count(shape->top_row);
    /* Without a header, or in a file of baskets, a mark such as x is an item. */
    if (mark.length > 0 && (!has_header || shape->sample->is_space_separated || body.n_rows < 2 ||
                            shape->has_repeated_top_row_value))
        return false;
    if (!has_header)
        return n_flag_columns == body.n_columns && table_body_all_match(&body, 0, cell_is_boolean);
    g_autoptr(TableReading) reading = table_reading_new(shape, LAYOUT_ONEHOT, true);
    for (size_t column = 0; column < body.n_columns; column++) {
        ColumnEvidence evidence = reading->columns[column];
        if (evidence.is_uncertain || (column_evidence_has_items(evidence) && !flag_columns[column]))
            return false;
    }
    return true;
}

/* Returns whether zeros outnumber other numbers and recur between them, as in a quantity matrix. */
static bool has_sparse_quantities(const TableShape *shape)
{
    size_t n_zeros = 0;
    size_t n_cells = 0;
    bool has_inner_zeros = false;
    for (size_t i = 0; shape->has_uniform_width && i < shape->sample->n_rows; i++) {
        Row row = shape->sample->rows[i];
        size_t n_row_zeros = 0;
        for (size_t column = 0; column < row.n_cells; column++) {
            bool is_zero = cell_equal(row.cells[column], cell_from_string("0"));
            has_inner_zeros |= !is_zero && n_row_zeros > 1;
            n_row_zeros += is_zero;
        }
        n_zeros += n_row_zeros;
        n_cells += row.n_cells;
    }
    return has_inner_zeros && 3 * n_zeros > n_cells;
}

bool reading_fit_has_grouped_rows(const TableShape *shape)
{
    const TableBody *body = &shape->body;
    size_t width = shape->top_row.n_cells;
    if (!shape->has_uniform_width || width > 3 || !table_body_is_ascending(body, 0) ||
        !table_body_is_ascending(body, width - 2))
        return false;
    size_t n_ids = 1;
    size_t n_duplicate_rows = 0;
    bool has_repeated_id = width == 3;
    for (size_t row = 1; row < body->n_rows; row++) {
        const Cell *cells = body->rows[row].cells;
        const Cell *previous_cells = body->rows[row - 1].cells;
        bool has_same_id = cell_equal(cells[width - 2], previous_cells[width - 2]);
        n_ids += !has_same_id;
        n_duplicate_rows += has_same_id && cell_equal(cells[width - 1], previous_cells[width - 1]);
        has_repeated_id &= cell_equal(cells[0], cells[1]);
    }
    if (n_ids >= body->n_rows || 4 * n_duplicate_rows >= body->n_rows - n_ids)
        return false;
    /* The IBM Quest generator writes each id twice, whereas a basket does not repeat an item. */
    return has_repeated_id || (body->n_rows >= MIN_PAIR_ROWS && n_ids >= MIN_PAIR_IDS &&
                               !(table_body_all_match(body, width - 1, cell_is_integer) &&
                                 column_evidence_has_sorted_rows(body)));
}

bool reading_fit_has_mostly_flags(const TableShape *shape)
{
    size_t n_flag_columns = 0;
    for (size_t column = 0; column < shape->body.n_columns; column++)
        n_flag_columns += table_body_all_match(&shape->body, column, cell_is_boolean);
    return shape->has_uniform_width && n_flag_columns >= 2 &&
           2 * n_flag_columns >= shape->body.n_columns;
}

size_t reading_fit_find_list_column(const TableBody *body)
{
    size_t list_column = NO_COLUMN;
    for (size_t column = 0; body->is_rectangular && column < body->n_columns; column++) {
        if (!cell_evidence_has_lists(body, column, LAYOUT_BASKETS, true))
            continue;
        if (list_column != NO_COLUMN)
            return NO_COLUMN;
        list_column = column;
    }
    return list_column;
}

static bool has_padding(const TableReading *reading)
{
    g_autoptr(TableReading) planned_reading = table_reading_copy(reading);
    return table_reading_build_plan(planned_reading, nullptr) &&
           planned_reading->plan->padding.length > 0;
}

/* Returns whether, apart from an index, id or size, the columns are interchangeable item slots. */
static bool has_interchangeable_columns(const TableShape *shape, bool has_header)
{
    g_autoptr(TableReading) reading = table_reading_new(shape, LAYOUT_BASKETS, has_header);
    const TableBody *body = &reading->body;
    if (source_option_get_string(shape->spec, SETTING_ITEM_SYNTAX) == nullptr &&
        reading_fit_find_list_column(body) != NO_COLUMN)
        return true;
    if (!has_header)
        return reading->columns[0].use >= COLUMN_USE_INDEX && !shape->has_mostly_uniform_width;
    size_t n_item_columns = 0;
    bool has_item_names = true;
    for (size_t column = 0; column < body->n_columns; column++) {
        Cell name = row_get_cell(body->names, column);
        if (!column_evidence_has_items(reading->columns[column]))
            continue;
        if (!table_layout_is_numbered_name(name))
            return false;
        has_item_names &= table_layout_get_column_role(name) == ROLE_NUMBERED_ITEM;
        n_item_columns++;
    }
    /* Generic names such as V1 and V2 can also belong to attributes, which are never padding. */
    return n_item_columns > 1 && (has_item_names || has_padding(reading) ||
                                  (!shape->has_duplicate_in_row && shape->has_cross_column_value &&
                                   !shape->has_no_empty_cells));
}

/* In a FIMI file, baskets are the default, and only a regular structure competes with them. */
static ReadingFit find_support_in_words(const TableShape *shape, TableLayout layout,
                                        bool has_header)
{
    if (layout == LAYOUT_BASKETS)
        return has_header ? FIT_NONE : FIT_SHAPE;
    if (layout == LAYOUT_ONEHOT)
        return has_sparse_quantities(shape) &&
                       has_header != cell_is_integer(shape->top_row.cells[0])
                   ? FIT_SHAPE
                   : FIT_NONE;
    if (layout != LAYOUT_LONG || !shape->has_uniform_width)
        return FIT_NONE;
    if (!has_header)
        return reading_fit_has_grouped_rows(shape) ? FIT_SHAPE : FIT_NONE;
    return table_body_all_match(&shape->body, 0, cell_is_integer) &&
                   table_layout_from_names(shape->spec, shape->top_row) == LAYOUT_LONG
               ? FIT_NAMES
               : FIT_NONE;
}

ReadingFit reading_fit_find_support(const TableShape *shape, TableLayout layout, bool has_header)
{
    if (shape->declared_header == (has_header ? HEADER_ABSENT : HEADER_PRESENT))
        return FIT_NONE;
    if (layout == LAYOUT_ONEHOT && has_onehot_values(shape, has_header))
        return FIT_VALUES;
    if (shape->sample->is_space_separated)
        return find_support_in_words(shape, layout, has_header);
    if (layout > LAYOUT_LONG ||
        has_header != (table_shape_detect_header(shape, LAYOUT_UNKNOWN) == HEADER_PRESENT))
        return FIT_NONE;
    if (has_header && table_layout_from_names(shape->spec, shape->top_row) == layout)
        return FIT_NAMES;
    if (layout != LAYOUT_BASKETS)
        return FIT_NONE;
    bool has_basket_shape =
        has_header
            ? shape->top_row.n_cells == 1 ||
                  (table_shape_has_position_names(shape) && !shape->has_repeated_top_row_value &&
                   !table_body_all_match(&shape->body, 0, cell_has_digit))
            : table_shape_resembles_baskets(shape);
    return has_basket_shape || (!source_spec_uses_legacy_rules(shape->spec) &&
                                has_interchangeable_columns(shape, has_header))
               ? FIT_SHAPE
               : FIT_NONE;
}

static bool is_onehot_value(Cell cell)
{
    return onehot_cell_parse(cell, &(double){});
}

static bool has_mostly_quantities(const TableReading *reading)
{
    const TableBody *body = &reading->body;
    size_t n_item_columns = 0;
    size_t n_text_columns = 0;
    for (size_t column = 0; column < body->n_columns; column++) {
        n_item_columns += column_evidence_has_items(reading->columns[column]);
        n_text_columns += reading->columns[column].is_uncertain &&
                          !table_body_all_match(body, column, is_onehot_value);
    }
    return n_item_columns > MAX(2 * n_text_columns, 1);
}

/* Returns whether `names` include a basket id and an item, and no numbered item. */
static bool has_order_line_names(Row names)
{
    unsigned role_mask = 0;
    for (size_t column = 0; column < names.n_cells; column++)
        role_mask |= 1U << table_layout_get_column_role(row_get_cell(names, column));
    return (role_mask & ~(1U << ROLE_OTHER | 1U << ROLE_ID)) ==
           (1U << ROLE_BASKET | 1U << ROLE_ITEM);
}

bool reading_fit_is_possible(const TableReading *reading)
{
    const TableShape *shape = reading->shape;
    bool has_header = table_reading_has_header(reading);
    HeaderState header = table_shape_detect_header(shape, LAYOUT_UNKNOWN);
    if (header == HEADER_UNKNOWN && reading->layout == LAYOUT_LONG)
        header = table_shape_detect_header(shape, LAYOUT_LONG);
    else if (header == HEADER_UNKNOWN &&
             (shape->has_repeated_top_row_value || cell_is_integer(shape->top_row.cells[0])))
        header = HEADER_ABSENT;
    if (header == (has_header ? HEADER_ABSENT : HEADER_PRESENT))
        return false;
    if (reading->layout == LAYOUT_BASKETS &&
        (reading_fit_has_mostly_flags(shape) || has_order_line_names(reading->body.names)))
        return false;
    /* If no value ever changes its column, the columns have distinct meanings. */
    if (reading->layout == LAYOUT_BASKETS)
        return !shape->has_no_empty_cells || shape->has_cross_column_value ||
               reading->body.n_rows < MIN_TABLE_ROWS;
    if (!shape->has_mostly_uniform_width)
        return false;
    return reading->layout == LAYOUT_LONG ||
           (has_header && (reading->layout == LAYOUT_ATTRIBUTES || has_mostly_quantities(reading)));
}
