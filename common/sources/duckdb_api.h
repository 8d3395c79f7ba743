/*
 * common/sources/duckdb_api.h: the subset of DuckDB's C API, version 1.5 or later, that fedmine
 * uses. The declarations make DuckDB unnecessary at build time.
 */
#pragma once

#include <stdint.h>

#include "common/sources/arrow_abi.h"

/* An opaque handle, which is destroyed by passing its address to the matching function. */
typedef void *DuckHandle;

/* Only DuckDB accesses the fields of this struct. */
typedef struct {
    uint64_t counts[3];
    void *pointers[3];
} DuckResult;

/* A function that returns an int returns zero on success. */
int duckdb_create_config(DuckHandle *config);
int duckdb_set_config(DuckHandle config, const char *name, const char *value);
void duckdb_destroy_config(DuckHandle *config);
int duckdb_open_ext(const char *path, DuckHandle *database, DuckHandle config, char **message);
void duckdb_close(DuckHandle *database);
int duckdb_connect(DuckHandle database, DuckHandle *connection);
void duckdb_disconnect(DuckHandle *connection);

int duckdb_query(DuckHandle connection, const char *sql, DuckResult *result);
int duckdb_prepare(DuckHandle connection, const char *sql, DuckHandle *statement);
const char *duckdb_prepare_error(DuckHandle statement);
void duckdb_destroy_prepare(DuckHandle *statement);
int duckdb_execute_prepared_streaming(DuckHandle statement, DuckResult *result);
const char *duckdb_result_error(DuckResult *result);
void duckdb_destroy_result(DuckResult *result);
uint64_t duckdb_column_count(DuckResult *result);
const char *duckdb_column_name(DuckResult *result, uint64_t column);
int duckdb_column_type(DuckResult *result, uint64_t column);
DuckHandle duckdb_column_logical_type(DuckResult *result, uint64_t column);
void duckdb_destroy_logical_type(DuckHandle *type);
DuckHandle duckdb_fetch_chunk(DuckResult result);
void duckdb_destroy_data_chunk(DuckHandle *chunk);
uint64_t duckdb_data_chunk_get_size(DuckHandle chunk);
DuckHandle duckdb_data_chunk_get_vector(DuckHandle chunk, uint64_t column);
void *duckdb_vector_get_data(DuckHandle vector);
uint64_t *duckdb_vector_get_validity(DuckHandle vector);

/* The two conversions return an error handle, which is nullptr on success. */
void duckdb_connection_get_arrow_options(DuckHandle connection, DuckHandle *options);
void duckdb_destroy_arrow_options(DuckHandle *options);
DuckHandle duckdb_to_arrow_schema(DuckHandle options, DuckHandle *types, const char **names,
                                  uint64_t column_count, struct ArrowSchema *schema);
DuckHandle duckdb_data_chunk_to_arrow(DuckHandle options, DuckHandle chunk,
                                      struct ArrowArray *array);
const char *duckdb_error_data_message(DuckHandle error_data);
void duckdb_destroy_error_data(DuckHandle *error_data);

/* clang-format off */
#define DUCKDB_FUNCTIONS(X) \
    X(duckdb_create_config) X(duckdb_set_config) X(duckdb_destroy_config) X(duckdb_open_ext) \
    X(duckdb_close) X(duckdb_connect) X(duckdb_disconnect) X(duckdb_query) \
    X(duckdb_prepare) X(duckdb_prepare_error) X(duckdb_destroy_prepare) \
    X(duckdb_execute_prepared_streaming) X(duckdb_result_error) X(duckdb_destroy_result) \
    X(duckdb_column_count) X(duckdb_column_name) X(duckdb_column_logical_type) \
    X(duckdb_destroy_logical_type) X(duckdb_fetch_chunk) X(duckdb_destroy_data_chunk) \
    X(duckdb_column_type) X(duckdb_data_chunk_get_size) X(duckdb_data_chunk_get_vector) \
    X(duckdb_vector_get_data) X(duckdb_vector_get_validity) \
    X(duckdb_connection_get_arrow_options) X(duckdb_destroy_arrow_options) \
    X(duckdb_to_arrow_schema) X(duckdb_data_chunk_to_arrow) X(duckdb_error_data_message) \
    X(duckdb_destroy_error_data)
/* clang-format on */
