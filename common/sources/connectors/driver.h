/*
 * common/sources/connectors/driver.h: the interface that database.c requires from each kind of
 * database.
 */
#pragma once

#include "common/sources/connectors/column_type.h"
#include "common/sources/connectors/source_request.h"

/*
 * Column indexes in the rows of database_list_keys(). A schema is empty if the unqualified table
 * name suffices.
 */
enum {
    KEY_CELL_SCHEMA,
    KEY_CELL_TABLE,
    /* The constraint name, which distinguishes a table's foreign keys. */
    KEY_CELL_CONSTRAINT_NAME,
    KEY_CELL_COLUMN, /* The name of the key column. Empty in the row that lists only the table. */
    KEY_CELL_TARGET_SCHEMA,
    /* The table that a foreign key references. Empty for a primary key column. */
    KEY_CELL_TARGET_TABLE,
    KEY_CELL_TARGET_COLUMN,
    N_KEY_CELLS
};

typedef struct {
    /*
     * Opens a connection. Sets `*quote` if the identifier quote character differs from standard
     * SQL.
     */
    void *(*open)(const SourceRequest *request, char *quote, GError **error);
    void (*close)(void *connection);
    bool (*query)(void *connection, const SourceRequest *request, const char *sql,
                  const RowSink *sink, GError **error);
    /*
     * Sets `*fingerprint`, or leaves it nullptr if changes cannot be detected. Returns false if the
     * connection is no longer usable. If this member is nullptr, each query uses a new connection.
     */
    bool (*get_fingerprint)(void *connection, const SourceRequest *request, const char *sql,
                            char **fingerprint);
    /*
     * Begins or ends a transaction that spans several queries. If the driver has no
     * `get_fingerprint`, `is_enabled` is always true.
     */
    bool (*set_snapshot)(void *connection, const SourceRequest *request, bool is_enabled,
                         GError **error);
    bool (*list_keys)(void *connection, const SourceRequest *request, const RowSink *sink,
                      GError **error);
    /* Implements database_get_column_types(). Optional for a database without arrays. */
    const ColumnType *(*get_column_types)(const void *connection);
} Driver;

extern const Driver sqlite_driver, postgres_driver, odbc_driver;

/*
 * Passes `row` to `sink`. `row_number` starts at 1, and 0 denotes the column names. Periodically
 * checks the request's limits.
 */
bool driver_emit_row(const SourceRequest *request, const RowSink *sink, uint64_t row_number,
                     Row row, GError **error);

/* A RowHandler that does nothing. */
bool driver_ignore_row(void *context, Row row, GError **error);

/* Returns `sql` without trailing semicolons, to embed it in a statement. Free it with g_free(). */
char *driver_strip_semicolon(const char *sql);

/* Returns `sql` as a subquery with the alias q. Free it with g_free(). */
char *driver_format_subquery(const char *sql);
