#include "common/sources/cell_evidence.h"

#include "common/base/dictionary.h"
#include "common/text/list_syntax.h"
#include "common/text/number.h"

enum { MAX_CODE_LENGTH = 5, UUID_LENGTH = 36 };

bool cell_is_attribute_interval(Cell cell, TableLayout layout)
{
    return layout == LAYOUT_ATTRIBUTES && cell.text[0] != '{' && cell_has_digit(cell);
}

bool cell_evidence_has_lists(const TableBody *body, size_t column, TableLayout layout,
                             bool is_only_item_column)
{
    size_t n_lists = 0;
    bool has_other_value = false;
    bool has_comma = false;
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        ListParser parser = list_parser_start(cell);
        if (parser.kind == LIST_EXPLICIT)
            return true;
        if (parser.kind == LIST_NONE) {
            has_other_value |= !table_body_is_missing(body, cell);
            continue;
        }
        bool is_multiple = memchr(cell.text, ',', cell.length) != nullptr;
        /* R prints a vector of one element without c(). */
        if (cell.text[0] == 'c' && is_multiple)
            return true;
        /* Windows prints a UUID in braces. */
        bool is_uuid =
            !is_multiple && parser.unread_text.length == UUID_LENGTH && cell.text[9] == '-';
        has_other_value |= cell_is_attribute_interval(cell, layout) || is_uuid;
        has_comma |= is_multiple;
        n_lists++;
    }
    return n_lists > 0 && !has_other_value && (has_comma || is_only_item_column);
}

bool cell_remove_quantity(Cell *item, double *quantity)
{
    const char *equals_sign = memrchr(item->text, '=', item->length);
    if (equals_sign == nullptr || equals_sign == item->text)
        return false;
    size_t name_length = (size_t)(equals_sign - item->text);
    if (!number_parse(cell_trim((Cell){equals_sign + 1, item->length - name_length - 1}),
                      DECIMAL_POINT, quantity, nullptr))
        return false;
    *item = cell_trim((Cell){item->text, name_length});
    return true;
}

bool cell_evidence_has_quantities(const TableBody *body)
{
    g_autoptr(Dictionary) counted_items = dictionary_new(body->budget);
    const Row *end = body->rows + body->n_rows;
    for (const Row *row = body->rows; row < end; row++) {
        for (size_t i = 0; i < row->n_cells; i++) {
            Cell item = row->cells[i];
            if (cell_remove_quantity(&item, &(double){}))
                dictionary_add(counted_items, item.text, item.length);
        }
    }
    for (const Row *row = body->rows; dictionary_get_size(counted_items) > 0 && row < end; row++) {
        for (size_t i = 0; i < row->n_cells; i++) {
            if (dictionary_find(counted_items, row->cells[i].text, row->cells[i].length) !=
                DICTIONARY_NONE)
                return true;
        }
    }
    return false;
}

static bool is_letter_code(Cell cell)
{
    for (size_t i = 0; i < cell.length; i++) {
        if (!g_ascii_isupper(cell.text[i]))
            return false;
    }
    return cell.length >= 2 && cell.length <= MAX_CODE_LENGTH &&
           !cell_matches_keyword(cell, (const char *[]){"YES", "TRUE", "FALSE", nullptr});
}

static bool has_letter_codes(const TableBody *body, size_t column)
{
    bool has_code = false;
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (table_body_is_missing(body, cell))
            continue;
        if (!is_letter_code(cell))
            return false;
        has_code = true;
    }
    return has_code;
}

bool cell_evidence_is_geographic(const TableBody *body, size_t column)
{
    g_autofree char *name = column_normalize_name(row_get_cell(body->names, column));
    return g_regex_match_simple("region|country|continent|territory|^(geo|iso|market|zone)(code)?$",
                                name, G_REGEX_RAW, 0);
}

static bool is_na_marker(Cell cell)
{
    return cell_equal(cell, cell_from_string("NA"));
}

bool cell_evidence_has_ambiguous_na(const TableBody *body, size_t column)
{
    const MissingValueRule *rule = &body->missing_value_rule;
    Cell marker = cell_from_string("NA");
    size_t n_values = 0;
    for (size_t row = 0; row < body->n_rows; row++)
        n_values += !table_body_is_missing(body, table_body_get_cell(body, row, column));
    return n_values > 0 && !missing_value_is_literal(rule, marker) &&
           !missing_value_is_declared(rule, marker) &&
           table_body_count_matches(body, column, is_na_marker) > 0 &&
           has_letter_codes(body, column) != cell_evidence_is_geographic(body, column);
}

Cell cell_remove_single_quotes(Cell cell)
{
    bool is_quoted = cell.length >= 2 && cell.text[0] == '\'' &&
                     memchr(cell.text + 1, '\'', cell.length - 1) == cell.text + cell.length - 1;
    return is_quoted ? cell_trim((Cell){cell.text + 1, cell.length - 2}) : cell;
}

bool cell_is_single_quoted(Cell cell)
{
    return cell_remove_single_quotes(cell).length < cell.length;
}

bool cell_evidence_has_blank_repeats(const TableBody *body, size_t column)
{
    size_t n_ids = table_body_count_nonempty(body, column);
    size_t n_blank_cells = body->n_rows - n_ids;
    return n_blank_cells >= 2 && 4 * n_blank_cells >= body->n_rows &&
           table_body_get_cell(body, 0, column).length > 0 &&
           10 * table_body_count_distinct(body, column) >= 9 * n_ids;
}
