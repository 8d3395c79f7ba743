/* common/mining/values/column_list.h: the encoding of a ColumnList in steps and replies. */
#pragma once

#include "common/mining/values/value_projection.h"

/* Appends the length of `list`, and the gap before each of its columns. */
static inline void column_list_pack(ColumnList list, Buffer *out)
{
    buffer_put_varint(out, list.length);
    for (uint32_t i = 0, next_column = 0; i < list.length; next_column = list.columns[i++] + 1)
        buffer_put_varint(out, list.columns[i] - next_column);
}

/*
 * Reads a list into `arena`. Sets the error flag of `in` unless every column is at least
 * `first_column` and below `column_count`.
 */
static inline ColumnList column_list_unpack(ByteReader *in, uint32_t first_column,
                                            uint32_t column_count, Arena *arena)
{
    ColumnList list = {.length = byte_reader_read_length(in)};
    list.columns = arena_alloc(arena, list.length, sizeof *list.columns);
    if (list.columns == nullptr)
        byte_reader_set_failed(in);
    for (uint64_t i = 0, column = 0; i < list.length && !in->has_failed; i++, column++) {
        column += byte_reader_read_bounded(in, column_count);
        list.columns[i] = (uint32_t)column;
        if (column < first_column || column >= column_count)
            byte_reader_set_failed(in);
    }
    return in->has_failed ? (ColumnList){} : list;
}

/* Removes the columns of `*list` up to and including `column`. */
static inline void column_list_skip_through(ColumnList *list, uint32_t column)
{
    for (; list->length > 0 && *list->columns <= column; list->length--)
        list->columns++;
}
