#include "common/text/number.h"

#include <math.h>

#include "common/base/error.h"

enum { NUMBER_MAX_BYTES = 64, MAX_EXACT_DIGITS = 15, DIGITS_PER_GROUP = 3 };

static bool parse_integer(Cell cell, double *number)
{
    bool is_negative = cell.length > 1 && cell.text[0] == '-';
    int64_t value = 0;
    if (cell.length == 0 || cell.length > MAX_EXACT_DIGITS)
        return false;
    for (size_t i = is_negative; i < cell.length; i++) {
        if (!g_ascii_isdigit(cell.text[i]))
            return false;
        value = 10 * value + (cell.text[i] - '0');
    }
    *number = (double)(is_negative ? -value : value);
    return true;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/*
 * Returns the decimal mark of `text`, or zero if its only separator could also be a thousands
 * separator.
 */
static char detect_decimal_mark(const char *text, DecimalMark mark)
{
    if (mark == DECIMAL_POINT || mark == DECIMAL_COMMA)
        return mark == DECIMAL_POINT ? '.' : ',';
    const char *first_separator = strpbrk(text, ".,");
    if (first_separator == nullptr)
        return '.';
    const char *second_separator = strpbrk(first_separator + 1, ".,");
    if (second_separator != nullptr) /* With two separators, the first is a thousands separator. */
        return *first_separator == '.' ? ',' : '.';
    const char *digits = text + strspn(text, "+-");
    bool may_be_thousands_separator =
        count_digits(first_separator + 1) == DIGITS_PER_GROUP &&
        first_separator[1 + DIGITS_PER_GROUP] == '\0' && first_separator > digits &&
        first_separator - digits <= DIGITS_PER_GROUP && *digits != '0';
    if (may_be_thousands_separator && (*first_separator == ',' || mark == DECIMAL_UNKNOWN))
        return '\0';
    return *first_separator;
}

/* Rewrites `text` in C number syntax. */
static void normalize_separators(char *text, char mark)
{
    char *out = text;
    bool in_integer_part = true;
    for (const char *cursor = text; *cursor != '\0'; cursor++) {
        if (*cursor == mark) {
            *out++ = '.';
            in_integer_part = false;
        } else if (strchr(".,' ", *cursor) == nullptr) {
            *out++ = *cursor;
        } else if (!in_integer_part || out == text ||
                   count_digits(cursor + 1) != DIGITS_PER_GROUP) {
            *out++ = '?';
        }
    }
    *out = '\0';
}

/* Replaces the Unicode minus sign and no-break spaces by their ASCII equivalents. */
static void replace_typographic_chars(char *text)
{
    static const char *const replacements[][2] = {
        {"\u2212", "-"}, {"\u00a0", " "}, {"\u202f", " "}};
    for (size_t i = 0; i < G_N_ELEMENTS(replacements); i++) {
        for (char *cursor = text; (cursor = strstr(cursor, replacements[i][0])) != nullptr;) {
            const char *remainder = cursor + strlen(replacements[i][0]);
            *cursor = replacements[i][1][0];
            memmove(cursor + 1, remainder, strlen(remainder) + 1);
        }
    }
}

static bool set_syntax_error(Cell cell, GError **error)
{
    error_set(error, ERROR_BAD_DATA, "a value is not a number");
    return error_append_cell(error, "value", cell);
}

/*
 * Copies `cell` in C number syntax to `text`, which has NUMBER_MAX_BYTES zeroed bytes, and adds the
 * NUMBER_HAS flags that apply to `*mark_evidence`.
 */
static bool normalize_number(Cell cell, DecimalMark mark, char *text, unsigned *mark_evidence,
                             GError **error)
{
    if (cell.length < NUMBER_MAX_BYTES)
        memcpy(text, cell.text, cell.length);
    bool has_valid_chars = cell.length > 0 && strlen(text) == cell.length;
    replace_typographic_chars(text);
    has_valid_chars &= text[strspn(text, "0123456789+-.,' eE")] == '\0';
    char decimal_mark = detect_decimal_mark(text, mark);
    if (has_valid_chars && decimal_mark == '\0') {
        error_set(error, ERROR_BAD_DATA,
                  "a number's separator could be a decimal mark or a thousands separator; specify "
                  "--decimal-mark");
        return error_append_cell(error, "value", cell);
    }
    if (decimal_mark == ',')
        *mark_evidence |= NUMBER_HAS_DECIMAL_COMMA;
    else if (mark == DECIMAL_PREFER_POINT && detect_decimal_mark(text, DECIMAL_UNKNOWN) == '\0')
        *mark_evidence |= NUMBER_HAS_AMBIGUOUS_POINT;
    normalize_separators(text, decimal_mark);
    return has_valid_chars || set_syntax_error(cell, error);
}

bool number_parse(Cell cell, DecimalMark mark, double *number, GError **error)
{
    if (parse_integer(cell, number))
        return true;
    char text[NUMBER_MAX_BYTES] = "";
    if (!normalize_number(cell, mark, text, &(unsigned){0}, error))
        return false;
    char *end = nullptr;
    *number = g_ascii_strtod(text, &end);
    return (end > text && *end == '\0' && isfinite(*number)) || set_syntax_error(cell, error);
}

bool number_parse_decimal(Cell cell, DecimalMark mark, Decimal *number, unsigned *mark_evidence,
                          GError **error)
{
    /* A number needs no normalization unless its point could be a thousands separator. */
    const char *point = memchr(cell.text, '.', cell.length);
    bool is_unambiguous =
        point == nullptr ||
        (mark != DECIMAL_COMMA && cell.text + cell.length - point != 1 + DIGITS_PER_GROUP);
    if (is_unambiguous && decimal_parse(cell.text, cell.length, number))
        return true;
    char text[NUMBER_MAX_BYTES] = "";
    if (!normalize_number(cell, mark, text, mark_evidence, error))
        return false;
    if (decimal_parse(text, strlen(text), number))
        return true;
    return number_parse(cell, mark, &(double){0}, error) &&
           (decimal_set_overflow_error(error) || error_append_cell(error, "value", cell));
}
