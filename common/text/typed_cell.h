/* common/text/typed_cell.h: the cells of table formats that store the type of each value. */
#pragma once

#include "common/text/rows.h"

typedef enum : uint8_t {
    CELL_NULL,
    CELL_TEXT,
    CELL_INTEGER,
    CELL_NUMBER, /* A floating-point number. NaN is equivalent to CELL_NULL. */
    CELL_BOOLEAN,
    CELL_TIMESTAMP,
    CELL_LIST,
} CellType;

/* One value, whose text and list elements are borrowed. A zero-initialized cell is null. */
typedef struct TypedCell {
    CellType type;
    /*
     * For dictionary-encoded text, the dictionary index plus one; otherwise zero. Within a column,
     * cells with the same nonzero code must have the same text.
     */
    uint32_t dictionary_code;
    union {
        Cell text;
        int64_t integer;
        double number;
        bool boolean;
        int64_t time_us; /* Microseconds since 1970 in UTC. */
        struct {
            const struct TypedCell *elements; /* Nested lists are flattened when they are read. */
            size_t n_elements;
        } list;
    };
} TypedCell;
