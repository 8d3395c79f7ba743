#include "common/sources/typed_cell_text.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

static Cell format_integer(int64_t integer, ValueBuffer *buffer)
{
    char *end = buffer->text + sizeof buffer->text;
    char *start = end;
    uint64_t magnitude = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do {
        *--start = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (integer < 0)
        *--start = '-';
    return (Cell){start, (size_t)(end - start)};
}

static Cell format_timestamp(int64_t time_us, ValueBuffer *buffer)
{
    int fraction_us = (int)(time_us % G_USEC_PER_SEC);
    time_t seconds = time_us / G_USEC_PER_SEC - (fraction_us < 0);
    fraction_us += fraction_us < 0 ? G_USEC_PER_SEC : 0;
    struct tm fields = {};
    gmtime_r(&seconds, &fields);
    size_t length = time_us % G_TIME_SPAN_DAY == 0
                        ? strftime(buffer->text, sizeof buffer->text, "%F", &fields)
                        : strftime(buffer->text, sizeof buffer->text, "%F %T", &fields);
    if (fraction_us > 0)
        length += (size_t)snprintf(buffer->text + length, sizeof buffer->text - length, ".%06d",
                                   fraction_us);
    return (Cell){buffer->text, length};
}

Cell typed_cell_format_scalar(const TypedCell *cell, ValueBuffer *buffer)
{
    switch (cell->type) {
    case CELL_TEXT:
        return cell->text;
    case CELL_INTEGER:
        return format_integer(cell->integer, buffer);
    case CELL_NUMBER:
        if (fabs(cell->number) < 0x1p63 && cell->number == trunc(cell->number))
            return format_integer((int64_t)cell->number, buffer);
        return isnan(cell->number) ? cell_from_string("")
                                   : value_format_float(VALUE_FLOAT64, cell->number, buffer);
    case CELL_BOOLEAN:
        return cell_from_string(cell->boolean ? "true" : "false");
    case CELL_TIMESTAMP:
        return format_timestamp(cell->time_us, buffer);
    default:
        return cell_from_string("");
    }
}

static void append_quoted_text(GString *text, Cell element)
{
    g_string_append_c(text, '\'');
    for (size_t i = 0; i < element.length; i++) {
        if (element.text[i] == '\'' || element.text[i] == '\\')
            g_string_append_c(text, '\\');
        g_string_append_c(text, element.text[i]);
    }
    g_string_append_c(text, '\'');
}

void typed_cell_append_list(GString *text, const TypedCell *cell)
{
    g_string_append_c(text, '[');
    for (size_t i = 0; i < cell->list.n_elements; i++) {
        const TypedCell *element = &cell->list.elements[i];
        g_string_append(text, i > 0 ? ", " : "");
        if (element->type == CELL_LIST)
            typed_cell_append_list(text, element);
        else
            append_quoted_text(text, typed_cell_format_scalar(element, &(ValueBuffer){}));
    }
    g_string_append_c(text, ']');
}
