/*
 * common/sources/connectors/column_type.h: canonical text for typed values, so that equal values
 * are the same item or basket id whichever database returns them, and distinct values stay
 * distinct.
 */
#pragma once

#include "common/text/rows.h"

typedef enum {
    VALUE_TEXT,
    VALUE_BOOLEAN,
    VALUE_DECIMAL,
    VALUE_FLOAT32,
    VALUE_FLOAT64,
    VALUE_UUID,
    VALUE_BINARY,
    VALUE_BINARY_OR_TEXT, /* A variable-length binary type, in which applications also store text.
                           */
} ValueKind;

typedef struct {
    ValueKind kind; /* For an array, the kind of its elements. */
    /* Nonzero if the values are PostgreSQL array literals with this element delimiter. */
    char array_delimiter;
} ColumnType;

/*
 * Storage for one formatted value. A Cell that points into the buffer is valid until the buffer is
 * reused.
 */
typedef struct {
    char text[48];
} ValueBuffer;

/*
 * Converts a database's text for a value to the canonical text: "true" or "false", a number without
 * trailing fractional zeros, or a lower-case UUID. Other kinds are returned unchanged.
 */
[[nodiscard]] Cell value_normalize(ValueKind kind, Cell cell, ValueBuffer *buffer);

/*
 * Formats `number` in `buffer`: an integral value as an integer, and any other value with the
 * fewest digits that round-trip.
 */
[[nodiscard]] Cell value_format_float(ValueKind kind, double number, ValueBuffer *buffer);

/*
 * Formats `bytes` as "\x" and hexadecimal digits in `buffer`. For VALUE_BINARY_OR_TEXT, returns
 * `bytes` itself if it is printable UTF-8 that trimming would not change.
 */
[[nodiscard]] Cell value_format_binary(ValueKind kind, Cell bytes, GString *buffer);

/*
 * Removes the first non-NULL element from `literal`, the unread part of a PostgreSQL array of any
 * dimension. Unescapes the element into `output`, which must have a capacity of `literal->length`
 * bytes, and points `element` at that text. Returns false at the end of the array.
 */
[[nodiscard]] bool array_pop_element(Cell *literal, char delimiter, char *output, Cell *element);
