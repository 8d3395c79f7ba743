#include "common/sources/connectors/column_type.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static bool copy_to_buffer(Cell cell, size_t offset, ValueBuffer *buffer)
{
    if (offset + cell.length >= sizeof buffer->text)
        return false;
    memcpy(buffer->text + offset, cell.text, cell.length);
    buffer->text[offset + cell.length] = '\0';
    return true;
}

static Cell normalize_boolean(Cell cell)
{
    if (cell_matches_keyword(cell, (const char *[]){"t", "1", "true", nullptr}))
        return cell_from_string("true");
    return cell_matches_keyword(cell, (const char *[]){"f", "0", "false", nullptr})
               ? cell_from_string("false")
               : cell;
}

static bool has_exponent(Cell cell)
{
    return memchr(cell.text, 'e', cell.length) != nullptr ||
           memchr(cell.text, 'E', cell.length) != nullptr;
}

static Cell normalize_decimal(Cell cell, ValueBuffer *buffer)
{
    const char *decimal_point = memchr(cell.text, '.', cell.length);
    if (decimal_point == nullptr || has_exponent(cell))
        return cell;
    while (cell.text[cell.length - 1] == '0')
        cell.length--;
    cell.length -= cell.text[cell.length - 1] == '.';
    /* SQL Server and Oracle omit the zero before the point. */
    size_t sign_length = cell.text[0] == '-';
    if (decimal_point != cell.text + sign_length || !copy_to_buffer(cell, 1, buffer))
        return cell;
    buffer->text[0] = '-';
    buffer->text[sign_length] = '0';
    return (Cell){buffer->text, cell.length + 1};
}

static Cell normalize_float(ValueKind kind, Cell cell, ValueBuffer *buffer)
{
    if (!cell_equal(cell, cell_from_string("-0")) && !has_exponent(cell))
        return normalize_decimal(cell, buffer);
    if (!copy_to_buffer(cell, 0, buffer))
        return cell;
    char *end = nullptr;
    double number = g_ascii_strtod(buffer->text, &end);
    return *end == '\0' ? value_format_float(kind, number, buffer) : cell;
}

static Cell normalize_uuid(Cell cell, ValueBuffer *buffer)
{
    if (!copy_to_buffer(cell, 0, buffer))
        return cell;
    for (size_t i = 0; i < cell.length; i++)
        buffer->text[i] = g_ascii_tolower(buffer->text[i]);
    return (Cell){buffer->text, cell.length};
}

Cell value_normalize(ValueKind kind, Cell cell, ValueBuffer *buffer)
{
    if (cell.length == 0)
        return cell;
    switch (kind) {
    case VALUE_BOOLEAN:
        return normalize_boolean(cell);
    case VALUE_DECIMAL:
        return normalize_decimal(cell, buffer);
    case VALUE_FLOAT32:
    case VALUE_FLOAT64:
        return normalize_float(kind, cell, buffer);
    case VALUE_UUID:
        return normalize_uuid(cell, buffer);
    default:
        return cell;
    }
}

Cell value_format_float(ValueKind kind, double number, ValueBuffer *buffer)
{
    bool is_single_precision = kind == VALUE_FLOAT32;
    if (is_single_precision)
        number = (float)number;
    if (!isfinite(number))
        return cell_from_string(isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    if (fabs(number) < 0x1p63 && number == rint(number)) {
        (void)snprintf(buffer->text, sizeof buffer->text, "%" PRId64, (int64_t)number);
        return cell_from_string(buffer->text);
    }
    for (int digits = is_single_precision ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG;
         digits++) {
        char format[16];
        (void)snprintf(format, sizeof format, "%%.%dg", digits);
        double parsed_number = g_ascii_strtod(
            g_ascii_formatd(buffer->text, sizeof buffer->text, format, number), nullptr);
        if ((is_single_precision ? (float)parsed_number : parsed_number) == number)
            break;
    }
    return cell_from_string(buffer->text);
}

static bool is_printable_text(Cell bytes)
{
    for (size_t i = 0; i < bytes.length; i++) {
        if (g_ascii_iscntrl(bytes.text[i]))
            return false;
    }
    return g_utf8_validate_len(bytes.text, bytes.length, nullptr) &&
           cell_trim(bytes).length == bytes.length;
}

Cell value_format_binary(ValueKind kind, Cell bytes, GString *buffer)
{
    static constexpr char digits[] = "0123456789abcdef";
    if (bytes.length == 0)
        return cell_from_string("");
    if (kind == VALUE_BINARY_OR_TEXT && is_printable_text(bytes))
        return bytes;
    g_string_assign(buffer, "\\x");
    for (size_t i = 0; i < bytes.length; i++) {
        g_string_append_c(buffer, digits[(uint8_t)bytes.text[i] >> 4]);
        g_string_append_c(buffer, digits[bytes.text[i] & 0xf]);
    }
    return (Cell){buffer->str, buffer->len};
}

bool array_pop_element(Cell *literal, char delimiter, char *output, Cell *element)
{
    const char *cursor = literal->text;
    const char *end = cursor + literal->length;
    /* Nondefault bounds precede the elements, as in "[0:1]={a,b}". */
    if (cursor < end && *cursor == '[') {
        while (cursor < end && *cursor != '{')
            cursor++;
    }
    while (cursor < end) {
        if (*cursor == '{' || *cursor == '}' || *cursor == delimiter) {
            cursor++;
            continue;
        }
        bool is_quoted = *cursor == '"';
        size_t length = 0;
        for (cursor += is_quoted;
             cursor < end && (is_quoted ? *cursor != '"' : *cursor != delimiter && *cursor != '}');
             cursor++) {
            cursor += *cursor == '\\' && cursor + 1 < end;
            output[length++] = *cursor;
        }
        cursor += is_quoted && cursor < end;
        *element = (Cell){output, length};
        *literal = (Cell){cursor, (size_t)(end - cursor)};
        if (is_quoted || !cell_equal(*element, cell_from_string("NULL")))
            return true;
    }
    return false;
}
