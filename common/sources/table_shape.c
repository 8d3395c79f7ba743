#include "common/sources/table_shape.h"

#include "common/base/dictionary.h"
#include "common/sources/comment_row.h"
#include "common/sources/file_format.h"
#include "common/sources/row_filter.h"
#include "common/sources/total_row.h"
#include "common/text/list_syntax.h"

enum { MIN_ROWS_FOR_OUTLIER = 10 };

/* Returns the columns that the options specify by name. */
static GPtrArray *list_named_columns(const SourceSpec *spec)
{
    const SourceOptionId options[] = {
        SETTING_BASKET_COLUMN, SETTING_ITEM_COLUMN,   SETTING_LABEL_COLUMN,    SETTING_SITE_COLUMN,
        SETTING_VALUE_COLUMN,  SETTING_PERSON_COLUMN, SETTING_SEQUENCE_COLUMN, SETTING_TIME_COLUMN,
        SETTING_IGNORE_COLUMN, SETTING_WHERE};
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        for (const char *const *value = source_option_get_list(spec, options[i]); *value != nullptr;
             value++) {
            g_autofree char *name =
                options[i] == SETTING_WHERE ? row_filter_get_column_name(*value) : g_strdup(*value);
            if (name != nullptr && !column_is_position(name))
                g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
    return names;
}

/* Returns the index of the first row that contains the largest number of `names`. */
static size_t find_row_with_column_names(const TableSample *sample, const GPtrArray *names)
{
    size_t best_row = row_list_find_table_start(sample->rows, sample->n_rows);
    size_t max_match_count = 0;
    for (size_t i = 0; i < MIN(sample->n_rows, MAX_TITLE_ROWS) && max_match_count < names->len;
         i++) {
        size_t match_count = 0;
        for (unsigned name = 0; name < names->len; name++)
            match_count += column_find(sample->rows[i], names->pdata[name], nullptr) != NO_COLUMN;
        best_row = match_count > max_match_count ? i : best_row;
        max_match_count = MAX(max_match_count, match_count);
    }
    return best_row;
}

static size_t find_top_row(const TableSample *sample, const SourceSpec *spec,
                           const GPtrArray *names)
{
    if (sample->has_names || sample->is_space_separated)
        return 0;
    if (names->len > 0)
        return find_row_with_column_names(sample, names);
    /* A single name above rows with many cells is a header, not a title. */
    if ((table_layout_from_spec(spec) == LAYOUT_BASKETS &&
         source_option_get_choice(spec, SETTING_HEADER) == HEADER_PRESENT) ||
        (row_get_used_column_count(sample->rows[0]) == 1 &&
         table_layout_get_column_role(sample->rows[0].cells[0]) == ROLE_ITEM))
        return 0;
    /* A title may contain a delimiter, so a later row with well-known names takes precedence. */
    for (size_t i = 0; i < MIN(sample->n_rows, MAX_TITLE_ROWS); i++) {
        if (table_layout_find_unique_column(sample->rows[i], ROLE_BASKET) != NO_COLUMN &&
            table_layout_find_unique_column(sample->rows[i], ROLE_ITEM) != NO_COLUMN)
            return i;
    }
    return row_list_find_table_start(sample->rows, sample->n_rows);
}

/* Returns whether every cell of `row` is empty or one of `keywords`, or else a list of values. */
static bool has_only_keywords(Row row, const char *const *keywords, bool allows_value_lists)
{
    for (size_t i = 0; i < row.n_cells; i++) {
        Cell cell = row.cells[i];
        if (cell.length > 0 && !cell_matches_keyword(cell, keywords) &&
            !(allows_value_lists && memchr(cell.text, ' ', cell.length) != nullptr))
            return false;
    }
    return true;
}

/* Counts the rows of types and flags below an Orange header. Only .tab files may abbreviate. */
static size_t count_annotation_rows(const TableShape *shape, const char *file_name)
{
    static const char *const types[] = {"d",          "c",      "s",    "t",    "discrete",
                                        "continuous", "string", "time", nullptr};
    static const char *const flags[] = {"c",    "m",      "i",      "w",    "class",
                                        "meta", "ignore", "weight", nullptr};
    const Row *rows = shape->sample->rows + shape->top_index + 1;
    size_t n_rows = shape->sample->n_rows - shape->top_index - 1;
    bool is_tab_file = file_format_has_extension(file_name, ".tab");
    if (n_rows == 0 || rows[0].n_cells != shape->top_row.n_cells ||
        !has_only_keywords(rows[0], is_tab_file ? types : types + 4, is_tab_file) ||
        !cell_matches_keyword(
            rows[0].cells[0],
            is_tab_file ? types : (const char *[]){"discrete", "continuous", "string", nullptr}) ||
        (!is_tab_file && rows[0].n_cells < 2))
        return 0;
    return n_rows > 1 && has_only_keywords(rows[1], flags, false) ? 2 : 1;
}

bool table_shape_is_annotated_metadata(const TableShape *shape, size_t column)
{
    return shape->n_annotation_rows == 2 &&
           cell_matches_keyword(
               row_get_cell(shape->sample->rows[shape->top_index + 2], column),
               (const char *[]){"m", "i", "w", "meta", "ignore", "weight", nullptr});
}

TableBody table_shape_get_body(const TableShape *shape, bool has_header)
{
    const TableSample *sample = shape->sample;
    size_t first_row = has_header ? shape->top_index + 1 + shape->n_annotation_rows
                       : comment_row_is_mark_literal(shape->spec)
                           ? 0
                           : row_list_count_comments(sample->rows, sample->n_rows);
    TableBody body = {.names = has_header ? shape->top_row : (Row){},
                      .rows = sample->rows + first_row,
                      .n_rows = sample->n_rows - first_row,
                      .is_rectangular = true,
                      .missing_value_rule = missing_value_rule_from_spec(shape->spec),
                      .budget = sample->budget};
    Row last_row = sample->rows[sample->n_rows - 1];
    body.n_rows -= has_header && body.n_rows > 1 && !source_spec_uses_legacy_rules(shape->spec) &&
                   (total_row_has_label(last_row) || total_row_has_margin_label(last_row));
    body.n_columns = row_get_used_column_count(body.names);
    for (const Row *row = body.rows; row < body.rows + body.n_rows; row++) {
        body.n_columns = MAX(body.n_columns, row_get_used_column_count(*row));
        body.is_rectangular &= row->n_cells == body.rows[0].n_cells;
    }
    return body;
}

static void measure_widths(TableShape *shape)
{
    Row top_row = shape->top_row;
    size_t top_width = row_get_used_column_count(top_row);
    size_t n_rows = shape->sample->n_rows - shape->top_index;
    size_t n_equal_width_rows = 0;
    size_t n_complete_rows = 0;
    shape->are_rows_identical = true;
    for (size_t i = shape->top_index; i < shape->sample->n_rows; i++) {
        Row row = shape->sample->rows[i];
        n_equal_width_rows += row.n_cells == top_row.n_cells && top_row.n_cells > 1;
        n_complete_rows += row_get_used_column_count(row) == top_width;
        for (size_t column = 0; shape->are_rows_identical && column < row.n_cells; column++)
            shape->are_rows_identical =
                cell_equal(row.cells[column], row_get_cell(top_row, column));
    }
    shape->has_uniform_width = n_equal_width_rows == n_rows;
    shape->has_no_empty_cells = shape->has_uniform_width && n_complete_rows == n_rows;
    shape->has_mostly_uniform_width = 5 * n_equal_width_rows >= 4 * n_rows;
}

TableShape table_shape_measure(const TableSample *sample, const SourceSpec *spec,
                               const char *file_name)
{
    g_autoptr(GPtrArray) names = list_named_columns(spec);
    TableShape shape = {.sample = sample,
                        .spec = spec,
                        .top_index = find_top_row(sample, spec, names),
                        .declared_header = source_option_get_choice(spec, SETTING_HEADER)};
    shape.top_row = sample->rows[shape.top_index];
    shape.is_orange_basket_file =
        !source_spec_uses_legacy_rules(spec) && (file_format_has_extension(file_name, ".basket") ||
                                                 file_format_has_extension(file_name, ".bsk"));
    if (!sample->has_names && shape.declared_header != HEADER_ABSENT &&
        !source_spec_uses_legacy_rules(spec))
        shape.n_annotation_rows = count_annotation_rows(&shape, file_name);
    /* A command's --header describes its CSV files, and not its FIMI baskets. */
    if (sample->is_space_separated && table_layout_from_spec(spec) <= LAYOUT_BASKETS &&
        shape.declared_header == HEADER_PRESENT)
        shape.declared_header = HEADER_UNKNOWN;
    if (sample->has_names || (shape.declared_header == HEADER_UNKNOWN &&
                              (names->len > 0 || shape.n_annotation_rows > 0)))
        shape.declared_header = HEADER_PRESENT;
    shape.body = table_shape_get_body(&shape, true);
    measure_widths(&shape);
    return shape;
}

typedef struct {
    size_t row, column;
} CellPosition;

bool table_shape_compare_values(TableShape *shape, GError **error)
{
    const TableSample *sample = shape->sample;
    g_autoptr(Dictionary) values = dictionary_new(sample->budget);
    budget_auto CellPosition *last_positions = nullptr; /* The last position of each value. */
    size_t capacity = 0;
    size_t n_cells = 0;
    for (size_t i = shape->top_index; i < sample->n_rows; i++) {
        for (size_t column = 0; column < sample->rows[i].n_cells; column++) {
            Cell cell = sample->rows[i].cells[column];
            if (cell.length == 0)
                continue;
            uint32_t n_known_values = dictionary_get_size(values);
            uint32_t id = dictionary_add(values, cell.text, cell.length);
            if (id == DICTIONARY_NONE ||
                !budget_grow(sample->budget, &last_positions, &capacity, (size_t)n_known_values + 1,
                             sizeof *last_positions))
                return budget_check(sample->budget, error);
            if (id < n_known_values) {
                shape->has_repeated_top_row_value |=
                    last_positions[id].row == shape->top_index && i > shape->top_index;
                shape->has_cross_column_value |= last_positions[id].column != column;
                shape->has_duplicate_in_row |= last_positions[id].row == i;
            }
            last_positions[id] = (CellPosition){i, column};
            n_cells++;
        }
    }
    shape->has_mostly_duplicate_values = 2 * (size_t)dictionary_get_size(values) < n_cells;
    return true;
}

bool table_shape_has_position_names(const TableShape *shape)
{
    for (size_t column = 0; column < shape->top_row.n_cells; column++) {
        g_autofree char *number = g_strdup_printf("%zu", column);
        if (!cell_equal(shape->top_row.cells[column], cell_from_string(number)))
            return false;
    }
    return shape->has_uniform_width && shape->body.n_rows > 0;
}

static bool has_conventional_names(const TableShape *shape)
{
    size_t width = row_get_used_column_count(shape->top_row);
    size_t n_named_columns = 0;
    for (size_t column = 0; column < width; column++) {
        ColumnRole role = table_layout_get_column_role(shape->top_row.cells[column]);
        n_named_columns += role != ROLE_OTHER &&
                           !(role == ROLE_NUMBERED_ITEM && shape->has_repeated_top_row_value);
    }
    /* A header row also recurs where files were concatenated. */
    if (shape->has_repeated_top_row_value)
        return n_named_columns >= 2 && shape->has_uniform_width;
    return n_named_columns > 0 &&
           (2 * n_named_columns >= width || shape->has_uniform_width ||
            table_layout_from_names(shape->spec, shape->top_row) != LAYOUT_UNKNOWN);
}

static bool is_list_literal(Cell cell)
{
    return list_parser_start(cell).kind != LIST_NONE;
}

/* Returns whether the top row differs in kind from the cells below it, as only names do. */
static bool has_generated_names(const TableShape *shape)
{
    const TableBody *body = &shape->body;
    Row top_row = shape->top_row;
    size_t n_numbered_names = 0;
    bool has_name_above_lists = false;
    for (size_t column = 0; column < top_row.n_cells; column++) {
        Cell name = top_row.cells[column];
        n_numbered_names += !cell_is_integer(name) && table_layout_is_numbered_name(name);
        has_name_above_lists |= name.length > 0 && !is_list_literal(name) && body->is_rectangular &&
                                top_row.n_cells == body->rows[0].n_cells &&
                                table_body_all_match(body, column, is_list_literal);
    }
    bool has_name_above_integers =
        shape->has_uniform_width && !cell_has_digit(top_row.cells[0]) && body->n_rows > 1 &&
        table_body_count_matches(body, 0, cell_is_integer) == body->n_rows;
    if (has_name_above_lists || cell_equal(top_row.cells[0], cell_from_string("Unnamed: 0")) ||
        (has_name_above_integers && top_row.cells[0].length == 0))
        return true;
    return shape->has_uniform_width && !shape->has_repeated_top_row_value &&
           ((n_numbered_names > 1 && 2 * n_numbered_names >= top_row.n_cells) ||
            (has_name_above_integers && !table_body_all_match(body, 1, cell_has_digit)));
}

static HeaderState detect_long_header(const TableShape *shape)
{
    const char *position = source_option_get_string(shape->spec, SETTING_BASKET_COLUMN);
    size_t column = position != nullptr ? g_ascii_strtoull(position, nullptr, 10) - 1 : 0;
    Cell first_id = row_get_cell(shape->top_row, column);
    if (first_id.length > 0 && !cell_has_digit(first_id) &&
        table_body_all_match(&shape->body, column, cell_has_digit))
        return HEADER_PRESENT;
    return cell_has_digit(first_id) || shape->has_repeated_top_row_value || shape->body.n_rows == 0
               ? HEADER_ABSENT
               : HEADER_UNKNOWN;
}

static HeaderState detect_onehot_header(const TableShape *shape)
{
    size_t n_flags = 0;
    for (size_t column = 0; column < shape->top_row.n_cells; column++)
        n_flags += cell_is_boolean(shape->top_row.cells[column]);
    /* Two names could be 0 and 1, but a third flag would be a duplicate name. */
    return n_flags > 2 && !source_spec_uses_legacy_rules(shape->spec) ? HEADER_ABSENT
                                                                      : HEADER_PRESENT;
}

HeaderState table_shape_detect_header(const TableShape *shape, TableLayout layout)
{
    if (shape->declared_header != HEADER_UNKNOWN)
        return shape->declared_header;
    if (layout == LAYOUT_ONEHOT)
        return detect_onehot_header(shape);
    if (layout == LAYOUT_BASKETS && shape->sample->is_space_separated)
        return HEADER_ABSENT;
    if (layout == LAYOUT_ATTRIBUTES || has_conventional_names(shape) ||
        (table_shape_has_position_names(shape) && !shape->has_repeated_top_row_value &&
         !table_body_all_match(&shape->body, 0, cell_has_digit)) ||
        (shape->body.n_rows > 0 && !source_spec_uses_legacy_rules(shape->spec) &&
         has_generated_names(shape)))
        return HEADER_PRESENT;
    if (layout != LAYOUT_BASKETS)
        return layout == LAYOUT_LONG ? detect_long_header(shape) : HEADER_UNKNOWN;
    bool is_top_row_outlier = !shape->has_repeated_top_row_value && shape->has_uniform_width &&
                              shape->has_mostly_duplicate_values &&
                              shape->body.n_rows >= MIN_ROWS_FOR_OUTLIER &&
                              row_get_used_column_count(shape->top_row) == shape->top_row.n_cells;
    return is_top_row_outlier ? HEADER_UNKNOWN : HEADER_ABSENT;
}

static bool starts_with_ids(const TableShape *shape)
{
    const TableBody *body = &shape->body;
    if (shape->top_row.n_cells < 2 || !table_body_all_match(body, 0, cell_has_digit))
        return false;
    size_t n_words = 0;
    for (const Row *row = body->rows - 1; row < body->rows + body->n_rows; row++)
        n_words += row_get_cell(*row, 1).length > 0 && !cell_has_digit(row_get_cell(*row, 1));
    return 2 * n_words > body->n_rows ||
           (shape->has_mostly_uniform_width && shape->top_row.n_cells == 2) ||
           (table_body_is_counter(body, 0) &&
            (body->n_rows > 2 || (cell_has_digit(shape->top_row.cells[0]) &&
                                  cell_extract_number(shape->top_row.cells[0]) + 1 ==
                                      cell_extract_number(body->rows[0].cells[0]))));
}

bool table_shape_resembles_baskets(const TableShape *shape)
{
    if (shape->are_rows_identical || shape->is_orange_basket_file)
        return true;
    if ((!shape->has_repeated_top_row_value && shape->has_mostly_uniform_width) ||
        starts_with_ids(shape))
        return false;
    return !shape->has_no_empty_cells ||
           (shape->has_cross_column_value && !shape->has_duplicate_in_row);
}
