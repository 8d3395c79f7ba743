/*
 * common/formats/parquet_metadata.h: the schema, page headers and footer of a Parquet file, as
 * defined by parquet.thrift in the Apache Parquet format specification.
 */
#pragma once

#include "common/formats/flat_columns.h"

#define PARQUET_MAGIC "PAR1"

typedef enum {
    PARQUET_INT32 = 1,
    PARQUET_INT64 = 2,
    PARQUET_DOUBLE = 5,
    PARQUET_BYTE_ARRAY = 6,
} ParquetType;

typedef enum { PARQUET_PLAIN = 0, PARQUET_RLE = 3, PARQUET_RLE_DICTIONARY = 8 } ParquetEncoding;

/* A primitive field of the schema. Each leaf has one column chunk in each row group. */
typedef struct {
    const FlatColumn *flat_column;
    guint column_index; /* The index of `flat_column` among the result's flat columns. */
    ParquetType type;
    /*
     * A list element consists of `n_members` uint32_t values, of which this leaf stores the one at
     * `member_index`. `member_name` is nullptr unless the element is a struct.
     */
    const char *member_name;
    unsigned member_index, n_members;
} ParquetLeaf;

/* Returns whether `leaf` is the item of a list of lists, which is stored as a SequenceElement. */
static inline bool parquet_leaf_is_nested(const ParquetLeaf *leaf)
{
    return leaf->flat_column->column.kind == COLUMN_EVENTS;
}

/* The layout of one column chunk: an optional dictionary page, followed by one data page. */
typedef struct {
    size_t n_values; /* The number of list elements or, for other columns, of rows. */
    size_t dictionary_page_bytes, total_bytes;
} ParquetChunk;

/* Returns the array of ParquetLeaf for the borrowed `flat_columns`. */
[[nodiscard]] GArray *parquet_list_leaves(const GArray *flat_columns);

/* These functions append to `out` the header of an uncompressed page of `page_bytes`. */
void parquet_put_dictionary_page_header(Buffer *out, uint32_t page_bytes, uint32_t n_entries);
void parquet_put_data_page_header(Buffer *out, uint32_t page_bytes, uint32_t n_values,
                                  ParquetEncoding encoding);

/* The row groups written so far. */
typedef struct {
    Buffer metadata; /* The encoded RowGroup structs. */
    size_t n_row_groups, n_rows;
    size_t data_bytes; /* The total size of the column chunks. */
} ParquetRowGroups;

/* Adds to `row_groups` a group of `n_rows`, which has one entry of `chunks` for each of `leaves`.
 */
void parquet_add_row_group(ParquetRowGroups *row_groups, const GArray *leaves,
                           const ParquetChunk *chunks, size_t n_rows);

/* Appends to the empty `out` the file's footer, with `metadata_json` as key-value metadata. */
void parquet_put_footer(Buffer *out, const GArray *leaves, const ParquetRowGroups *row_groups,
                        const char *metadata_json);
