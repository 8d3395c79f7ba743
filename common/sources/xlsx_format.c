#include "common/sources/xlsx_format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/sources/number_cell.h"
#include "common/sources/time_of_day.h"

/* The serial numbers of 1970-01-01 in the two date systems. */
constexpr int64_t UNIX_EPOCH_SERIAL_1900 = 25569;
constexpr int64_t UNIX_EPOCH_SERIAL_1904 = 24107;
/* The 1900 system has a serial number for 1900-02-29, a date that does not exist. */
constexpr double FALSE_LEAP_DAY_SERIAL = 60;
constexpr double YEAR_10000_SERIAL = 2958466;
constexpr int64_t MS_PER_DAY = G_TIME_SPAN_DAY / G_TIME_SPAN_MILLISECOND;
constexpr size_t MAX_PADDED_DIGITS = 30;

/* The ids from 27 to 36, from 50 to 58 and from 71 to 81 are East Asian and Thai formats. */
static XlsxStyleKind get_builtin_kind(uint32_t id)
{
    if (id == 46 || id == 79)
        return XLSX_STYLE_DURATION;
    if ((id >= 18 && id <= 21) || id == 32 || id == 33 || id == 45 || id == 47)
        return XLSX_STYLE_TIME;
    bool is_date = (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ||
                   (id >= 71 && id <= 81);
    return is_date ? XLSX_STYLE_DATE : XLSX_STYLE_NUMBER;
}

/* Returns the end of the literal text, color or locale at `cursor`, or else `cursor`. */
static const char *skip_format_literal(const char *cursor)
{
    if (*cursor == '"' || *cursor == '[') {
        const char *end = strchr(cursor + 1, *cursor == '"' ? '"' : ']');
        return end != nullptr ? end + 1 : cursor + strlen(cursor);
    }
    return strchr("\\_*", *cursor) != nullptr && cursor[1] != '\0' ? cursor + 2 : cursor;
}

XlsxStyle xlsx_format_get_style(uint32_t format_id, const char *code)
{
    if (code == nullptr)
        return (XlsxStyle){.kind = get_builtin_kind(format_id)};
    if (code[strspn(code, "0")] == '\0')
        return (XlsxStyle){.min_digits = (uint8_t)MIN(strlen(code), MAX_PADDED_DIGITS)};
    bool has_date = false;
    bool has_time = false;
    bool has_month_or_minute = false;
    bool has_digit_placeholder = false;
    for (const char *cursor = code; *cursor != '\0' && *cursor != ';';) {
        size_t unit_length = *cursor == '[' ? strspn(cursor + 1, "hHmMsS") : 0;
        if (unit_length > 0 && cursor[unit_length + 1] == ']')
            return (XlsxStyle){.kind = XLSX_STYLE_DURATION};
        const char *literal_end = skip_format_literal(cursor);
        if (literal_end != cursor) {
            cursor = literal_end;
            continue;
        }
        char symbol = g_ascii_tolower(*cursor++);
        has_date |= symbol == 'y' || symbol == 'd';
        has_time |= symbol == 'h' || symbol == 's';
        has_month_or_minute |= symbol == 'm';
        /* Zeros after the seconds denote their fraction; elsewhere they denote a number. */
        has_digit_placeholder |= symbol == '#' || (symbol == '0' && !has_time);
    }
    if (has_digit_placeholder)
        return (XlsxStyle){};
    if (has_date || (has_month_or_minute && !has_time))
        return (XlsxStyle){.kind = XLSX_STYLE_DATE};
    return (XlsxStyle){.kind = has_time ? XLSX_STYLE_TIME : XLSX_STYLE_NUMBER};
}

TypedCell xlsx_format_convert_number(Cell literal, XlsxStyle style, bool uses_1904_epoch,
                                     ValueBuffer *buffer)
{
    TypedCell cell = number_cell_parse_literal(literal);
    if (cell.type == CELL_INTEGER && style.min_digits > 1 && cell.integer >= 0) {
        (void)snprintf(buffer->text, sizeof buffer->text, "%0*" PRId64,
                       (int)MIN(style.min_digits, MAX_PADDED_DIGITS), cell.integer);
        return (TypedCell){.type = CELL_TEXT, .text = cell_from_string(buffer->text)};
    }
    if (style.kind == XLSX_STYLE_NUMBER || cell.type == CELL_TEXT)
        return cell;
    double serial = cell.type == CELL_INTEGER ? (double)cell.integer : cell.number;
    if (fabs(serial) >= YEAR_10000_SERIAL || (serial < 0 && style.kind != XLSX_STYLE_DATE))
        return cell;
    /* A serial number has a precision of about one microsecond, and Excel displays milliseconds. */
    int64_t time_ms = llround(serial * (double)MS_PER_DAY);
    if (style.kind == XLSX_STYLE_DURATION || (style.kind == XLSX_STYLE_TIME && serial < 1))
        return (TypedCell){.type = CELL_TEXT,
                           .text = time_of_day_format(time_ms * G_TIME_SPAN_MILLISECOND, buffer)};
    int64_t epoch_serial =
        uses_1904_epoch ? UNIX_EPOCH_SERIAL_1904
                        : UNIX_EPOCH_SERIAL_1900 - (serial >= 1 && serial < FALSE_LEAP_DAY_SERIAL);
    return (TypedCell){.type = CELL_TIMESTAMP,
                       .time_us = (time_ms - epoch_serial * MS_PER_DAY) * G_TIME_SPAN_MILLISECOND};
}

constexpr size_t ESCAPE_BYTES = sizeof "_x0000_" - 1;

/* Returns the character that the escape at `text` denotes, or zero if `text` is no valid escape. */
static gunichar decode_escape(const char text[static ESCAPE_BYTES])
{
    gunichar character = 0;
    if (text[0] != '_' || text[1] != 'x' || text[ESCAPE_BYTES - 1] != '_')
        return 0;
    for (size_t i = 2; i < ESCAPE_BYTES - 1; i++) {
        if (!g_ascii_isxdigit(text[i]))
            return 0;
        character = character << 4 | (gunichar)g_ascii_xdigit_value(text[i]);
    }
    return g_unichar_validate(character) ? character : 0;
}

void xlsx_format_unescape_text(Buffer *text, size_t offset)
{
    char *bytes = (char *)text->data;
    size_t output_size = offset;
    while (offset < text->size) {
        gunichar character =
            text->size - offset >= ESCAPE_BYTES ? decode_escape(bytes + offset) : 0;
        if (character == 0) {
            bytes[output_size++] = bytes[offset++];
        } else {
            output_size += (size_t)g_unichar_to_utf8(character, bytes + output_size);
            offset += ESCAPE_BYTES;
        }
    }
    text->size = output_size;
}
