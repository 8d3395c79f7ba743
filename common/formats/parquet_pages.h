/* common/formats/parquet_pages.h: encodes the values of one Parquet column chunk as pages. */
#pragma once

#include "common/formats/parquet_metadata.h"

/*
 * Consecutive rows with the same value. In a site or category column, `value` is the index of the
 * name. NAN is written as null.
 */
typedef struct {
    double value;
    size_t length;
} ValueRun;

/* The scratch memory of one thread. On failure, the error is recorded in the result's budget. */
typedef struct {
    const QueryResult *result;
    Buffer dictionary, page; /* The contents of the dictionary page and the data page. */
    uint32_t n_dictionary_entries;
    /* For each item id, one plus its index in `dictionary`, or zero if the item is absent. */
    uint32_t *item_entries;
    Buffer dictionary_items; /* The ids whose element of `item_entries` is nonzero. */
} ParquetPageEncoder;

void parquet_page_encoder_init(ParquetPageEncoder *encoder, const QueryResult *result);
void parquet_page_encoder_clear(ParquetPageEncoder *encoder);

/*
 * Appends to `out` the column chunk of the list leaf `leaf`. Each of the `n_rows` `lists` has at
 * least one element, and its `size` counts elements of ParquetLeaf.n_members values.
 */
ParquetChunk parquet_encode_lists(ParquetPageEncoder *encoder, const ParquetLeaf *leaf,
                                  const Itemset *lists, size_t n_rows, Buffer *out);

/* Appends to `out` the column chunk of `leaf`, whose `n_runs` `runs` cover `n_rows` rows. */
ParquetChunk parquet_encode_runs(ParquetPageEncoder *encoder, const ParquetLeaf *leaf,
                                 const ValueRun *runs, size_t n_runs, size_t n_rows, Buffer *out);
