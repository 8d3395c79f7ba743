/*
 * common/sources/duckdb_session.h: an in-memory DuckDB instance that can access one Parquet source
 * only.
 *
 * The instance cannot install or load extensions, use the network, or write temporary files.
 */
#pragma once

#include "common/sources/duckdb_api.h"
#include "common/sources/duckdb_vector.h"
#include "common/text/text_file.h"

typedef struct {
    const TextFile *file;
    bool is_directory;     /* True if `file->fd` refers to a directory of part files. */
    char *path_list_sql;   /* An SQL list of the only paths that queries may read. */
    char *table_sql;       /* The SQL table function that yields the rows of `file`. */
    void *reserved_memory; /* An unused block that charges DuckDB's memory limit to the budget. */
    DuckHandle database;
} DuckSession;

/*
 * Opens the zero-initialized `session`, which must be closed even if this function fails. DuckDB
 * may use `memory_limit_bytes`, which are charged to `budget` until the session is closed.
 */
[[nodiscard]] bool duck_session_open(DuckSession *session, const TextFile *file,
                                     size_t memory_limit_bytes, Budget *budget, GError **error);
void duck_session_close(DuckSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DuckSession, duck_session_close)

/* A streaming query. Each query has its own connection, so queries may run concurrently. */
typedef struct {
    const DuckSession *session;
    DuckHandle connection, statement, arrow_options;
    DuckResult result;
    /* The latest batch, which has `row_count` rows in each of its `column_count` `columns`. */
    struct ArrowArray **columns;
    size_t column_count;
    int64_t row_count;
    /* The storage of `columns`, which is either `chunk` with `views`, or `converted_chunk`. */
    DuckHandle chunk;
    DuckVectorView *views;
    struct ArrowArray converted_chunk;
} DuckQuery;

/* Starts the zero-initialized `query`, which must be closed even if this function fails. */
[[nodiscard]] bool duck_query_start(DuckQuery *query, const DuckSession *session, const char *sql,
                                    GError **error);
void duck_query_close(DuckQuery *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DuckQuery, duck_query_close)

/* Stores the type of the batches in `schema`, which the caller must release. */
[[nodiscard]] bool duck_query_get_schema(DuckQuery *query, struct ArrowSchema *schema,
                                         GError **error);

/* Fetches the next batch into `query`, whose `row_count` is zero at the end of the result. */
[[nodiscard]] bool duck_query_fetch_batch(DuckQuery *query, GError **error);
