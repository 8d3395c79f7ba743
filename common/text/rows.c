#include "common/text/rows.h"

#include "common/base/error.h"

enum { QUOTE_MAX_BYTES = 400 };

/*
 * Returns the byte length of the white space character at the start of `cell`, or at its end if
 * `is_trailing` is set; 0 if there is none.
 */
static size_t get_padding_char_length(Cell cell, bool is_trailing)
{
    static const char *const unicode_spaces[] = {"\u00a0", "\u202f", "\u3000", "\ufeff"};
    if (cell.length == 0)
        return 0;
    char boundary_byte = cell.text[is_trailing ? cell.length - 1 : 0];
    if ((signed char)boundary_byte >= 0)
        return g_ascii_isspace(boundary_byte) ? 1 : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(unicode_spaces); i++) {
        size_t length = strlen(unicode_spaces[i]);
        if (length <= cell.length && memcmp(cell.text + (is_trailing ? cell.length - length : 0),
                                            unicode_spaces[i], length) == 0)
            return length;
    }
    return 0;
}

Cell cell_trim_slow_path(Cell cell)
{
    for (size_t length = 0; (length = get_padding_char_length(cell, false)) > 0;)
        cell = (Cell){cell.text + length, cell.length - length};
    for (size_t length = 0; (length = get_padding_char_length(cell, true)) > 0;)
        cell.length -= length;
    return cell.length > 0 ? cell : (Cell){"", 0};
}

bool cell_matches_keyword(Cell cell, const char *const *keywords)
{
    for (; *keywords != nullptr; keywords++) {
        if (strlen(*keywords) == cell.length &&
            g_ascii_strncasecmp(*keywords, cell.text, cell.length) == 0)
            return true;
    }
    return false;
}

char *column_normalize_name(Cell name)
{
    g_autofree char *valid_utf8 = g_utf8_make_valid(name.text, (gssize)name.length);
    g_autofree char *folded_name = g_utf8_casefold(valid_utf8, -1);
    g_autofree char *composed_name = g_utf8_normalize(folded_name, -1, G_NORMALIZE_NFC);
    GString *key = g_string_new(nullptr);
    for (const char *cursor = composed_name; *cursor != '\0'; cursor = g_utf8_next_char(cursor)) {
        gunichar character = g_utf8_get_char(cursor);
        if (g_unichar_isalnum(character) || g_unichar_ismark(character))
            g_string_append_unichar(key, character);
    }
    return g_string_free(key, false);
}

bool column_is_position(const char *column_ref)
{
    return g_ascii_string_to_unsigned(column_ref, 10, 1, INT32_MAX, nullptr, nullptr);
}

typedef enum { MATCH_EXACT, MATCH_KEY, MATCH_LAST_PART, N_MATCH_MODES } MatchMode;

static bool is_name_match(Cell name, const char *column_ref, const char *normalized_ref,
                          MatchMode mode)
{
    if (mode == MATCH_EXACT)
        return cell_equal(name, cell_from_string(column_ref));
    const char *dot_position =
        mode == MATCH_LAST_PART ? memrchr(name.text, '.', name.length) : nullptr;
    if (dot_position != nullptr)
        name = (Cell){dot_position, name.length - (size_t)(dot_position - name.text)};
    g_autofree char *key = column_normalize_name(name);
    return *key != '\0' && strcmp(key, normalized_ref) == 0;
}

size_t column_find(Row names, const char *column_ref, GError **error)
{
    g_autofree char *key = column_normalize_name(cell_from_string(column_ref));
    bool is_position = column_is_position(column_ref);
    size_t matching_column = NO_COLUMN;
    size_t n_matches = 0;
    for (MatchMode mode = 0; mode < N_MATCH_MODES && n_matches == 0 && !is_position; mode++) {
        for (size_t column = 0; column < names.n_cells; column++) {
            if (is_name_match(row_get_cell(names, column), column_ref, key, mode)) {
                matching_column = column;
                n_matches++;
            }
        }
    }
    if (is_position && g_ascii_strtoull(column_ref, nullptr, 10) <= names.n_cells)
        return g_ascii_strtoull(column_ref, nullptr, 10) - 1;
    if (n_matches == 1)
        return matching_column;
    if (n_matches == 0)
        error_set(error, ERROR_BAD_DATA, "column \"%s\" not found", column_ref);
    else
        error_set(error, ERROR_BAD_DATA,
                  "%zu columns are named \"%s\"; specify the column's position instead", n_matches,
                  column_ref);
    error_append_row(error, "columns", names);
    return NO_COLUMN;
}

bool error_append_row(GError **error, const char *caption, Row row)
{
    if (error == nullptr || *error == nullptr)
        return false;
    g_autoptr(GString) line = g_string_new(nullptr);
    for (size_t i = 0; i < row.n_cells && line->len <= QUOTE_MAX_BYTES; i++) {
        Cell cell = row_get_cell(row, i);
        g_string_append(line, i > 0 ? " | " : "");
        g_string_append_len(line, cell.text, (gssize)MIN(cell.length, QUOTE_MAX_BYTES + 1));
    }
    if (line->len > QUOTE_MAX_BYTES)
        g_string_append(g_string_truncate(line, QUOTE_MAX_BYTES), "...");
    for (size_t i = 0; i < line->len; i++) {
        if (g_ascii_iscntrl(line->str[i]))
            line->str[i] = ' ';
    }
    g_autofree char *valid_utf8 = g_utf8_make_valid(line->str, (gssize)line->len);
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strdup_printf("%s\n  %s: %s", message, caption, valid_utf8);
    return false;
}

bool error_append_cell(GError **error, const char *caption, Cell cell)
{
    return error_append_row(error, caption, (Row){&cell, 1});
}

void error_strip_data_lines(GError *error)
{
    error->message[strcspn(error->message, "\n")] = '\0';
}
