/* common/sources/arrow_values.h: converts the values of Arrow arrays to typed cells. */
#pragma once

#include "common/base/arena.h"
#include "common/sources/arrow_abi.h"
#include "common/text/typed_cell.h"

typedef enum {
    ARROW_UNSUPPORTED,
    ARROW_NULL,
    ARROW_BOOLEAN,
    ARROW_SIGNED,
    ARROW_UNSIGNED,
    ARROW_FLOAT,
    ARROW_DECIMAL,
    ARROW_STRING,
    ARROW_BINARY,
    ARROW_TIMESTAMP,
    ARROW_TIME_OF_DAY,
    ARROW_LIST, /* A list or a map. */
    ARROW_STRUCT,
} ArrowKind;

/* A parsed Arrow data type. */
typedef struct ArrowType {
    ArrowKind kind; /* For a dictionary-encoded array, the kind of its indexes. */
    /* The bytes of a value or an offset; zero for a fixed-size list or binary and for a view. */
    unsigned width;
    int64_t fixed_length; /* The length of a fixed-size list or binary value, or -1. */
    int scale;            /* The number of fractional digits of a decimal. */
    int64_t unit_ns;      /* The time unit of a timestamp or a time of day. */
    struct ArrowType *children, *dictionary;
    size_t child_count;
    /* These flags are set if this type or a descendant has the property. */
    bool has_struct, has_unsupported_type;
} ArrowType;

/* Parses `schema` into `type`, which must be cleared with arrow_type_clear(). */
void arrow_type_parse(const struct ArrowSchema *schema, ArrowType *type);
void arrow_type_clear(ArrowType *type);

/* In the following functions, `index` does not include `array->offset`. */
static inline bool arrow_array_is_null(const struct ArrowArray *array, int64_t index)
{
    const uint8_t *validity =
        array->null_count != 0 && array->n_buffers > 0 ? array->buffers[0] : nullptr;
    index += array->offset;
    return validity != nullptr && (validity[index >> 3] >> (index & 7) & 1) == 0;
}

/* Returns the range of child indexes of the list at `index`, or the byte range of a string. */
void arrow_array_get_range(const ArrowType *type, const struct ArrowArray *array, int64_t index,
                           int64_t *begin, int64_t *end);

/*
 * Converts `count` values from `index` on, and stores them `stride` cells apart in `cells`. The
 * cells borrow memory from `array` and `storage`. A struct or an unsupported value becomes null.
 */
void arrow_array_get_cells(const ArrowType *type, const struct ArrowArray *array, int64_t index,
                           size_t count, TypedCell *cells, size_t stride, Arena *storage);
