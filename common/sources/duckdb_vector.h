/*
 * common/sources/duckdb_vector.h: presents a flat DuckDB vector as an Arrow array, with the type
 * that DuckDB's Arrow schema declares. DuckDB's own conversion is several times slower.
 */
#pragma once

#include <stddef.h>

#include "common/sources/arrow_abi.h"

/* The contents of a flat vector. */
typedef struct {
    int type_id; /* A value of DuckDB's `duckdb_type` enumeration. */
    const void *values;
    const uint64_t *validity; /* Has a set bit for each non-null value, or is nullptr. */
    size_t length;
} DuckVector;

/* An Arrow array and its storage, which is reused for each vector. Zero-initialize it. */
typedef struct {
    struct ArrowArray array;
    const void *buffers[3];
    int32_t *string_storage; /* The offsets of the strings, followed by their bytes. */
    size_t storage_bytes;
} DuckVectorView;

/*
 * Sets `view->array`, which borrows from `vector` and has no release callback. Returns false if the
 * type of `vector` is unsupported or its strings are too long.
 */
[[nodiscard]] bool duck_vector_view_assign(DuckVectorView *view, DuckVector vector);

void duck_vector_view_clear(DuckVectorView *view);
