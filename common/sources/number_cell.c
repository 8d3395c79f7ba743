#include "common/sources/number_cell.h"

#include <math.h>
#include <stdckdint.h>

#include "common/sources/connectors/column_type.h"

/* Spreadsheets round numbers from this magnitude on, and write them with an exponent. */
constexpr double MIN_ROUNDED_MAGNITUDE = 1e15;

static bool parse_integer(Cell literal, int64_t *integer)
{
    int sign = literal.length > 0 && literal.text[0] == '-' ? -1 : 1;
    size_t first_digit = sign < 0;
    *integer = 0;
    for (size_t i = first_digit; i < literal.length; i++) {
        if (!g_ascii_isdigit(literal.text[i]) || ckd_mul(integer, *integer, 10) ||
            ckd_add(integer, *integer, sign * (literal.text[i] - '0')))
            return false;
    }
    return literal.length > first_digit;
}

TypedCell number_cell_parse_literal(Cell literal)
{
    int64_t integer = 0;
    if (parse_integer(literal, &integer))
        return (TypedCell){.type = CELL_INTEGER, .integer = integer};
    ValueBuffer buffer = {};
    char *end = nullptr;
    if (literal.length == 0 || literal.length >= sizeof buffer.text)
        return (TypedCell){.type = CELL_TEXT, .text = literal};
    double number = g_ascii_strtod(memcpy(buffer.text, literal.text, literal.length), &end);
    if (*end == '\0' && fabs(number) < MIN_ROUNDED_MAGNITUDE)
        return (TypedCell){.type = CELL_NUMBER, .number = number};
    literal.length -= g_str_has_suffix(buffer.text, ".0") ? strlen(".0") : 0;
    return (TypedCell){.type = CELL_TEXT, .text = literal};
}
