/*
 * common/sources/connectors/database.h: read-only queries on SQLite, PostgreSQL and ODBC.
 *
 * The endpoint's address selects the driver: "postgresql://host/name", "odbc:DSN=name", or the path
 * of an SQLite file.
 */
#pragma once

#include "common/sources/connectors/driver.h"

/* A database handle. Not thread-safe. It connects on demand, and reconnects after any failure. */
typedef struct Database Database;

/* Returns whether `address` names a server rather than a file. */
bool database_is_server(const char *address);

[[nodiscard]] Database *database_new(const char *address);
void database_free(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_free)

/*
 * Waits for a concurrency permit, then streams the rows of `sql` to `sink`. The statement sees one
 * consistent state of the data. Scalar values have the canonical text of column_type.h. Fails with
 * ERROR_BUSY after a conflict with a writer; the caller may then discard the rows and retry.
 */
bool database_query(Database *database, const SourceRequest *request, const char *sql,
                    const RowSink *sink, GError **error);

/*
 * Returns the type of each column of the running query, or nullptr if the database has no array
 * types. Call it only from the query's sink; the result is valid until the query returns.
 */
[[nodiscard]] const ColumnType *database_get_column_types(const Database *database);

/*
 * Returns a fingerprint that changes whenever the result of `sql` changes, provided that the
 * fingerprint is obtained before the query runs. Returns nullptr if the database cannot detect
 * changes. Free the result with g_free().
 */
char *database_get_fingerprint(Database *database, const SourceRequest *request, const char *sql);

/* Returns a hash of the result of `sql`, or nullptr if the query fails. Free it with g_free(). */
char *database_compute_digest(Database *database, const SourceRequest *request, const char *sql,
                              GError **error);

/*
 * Starts a snapshot in which all queries read the same state of the data, until
 * database_end_snapshot(), which is safe to call even if this function fails. The caller must end
 * the snapshot after a failed query.
 */
bool database_begin_snapshot(Database *database, const SourceRequest *request, GError **error);
void database_end_snapshot(Database *database, const SourceRequest *request);

/*
 * Sends to `sink` one row per table, and one per key column in key order. Requires an active
 * database_begin_snapshot().
 */
bool database_list_keys(Database *database, const SourceRequest *request, const RowSink *sink,
                        GError **error);

/*
 * These functions return SQL fragments, to be freed with g_free(). A server's quote character is
 * known only after connecting.
 */
char *database_quote_identifier(const Database *database, const char *name);
char *database_format_table_name(const Database *database, const char *schema, const char *name);

/*
 * Returns a SELECT of `select_list` from the subquery `sql`, with the condition `column`
 * `comparison` `value`.
 */
char *database_format_select(const Database *database, const char *select_list, const char *sql,
                             const char *column, const char *comparison, int64_t value);

/* Returns a SELECT of the number of rows of the subquery `sql` whose `column` is at most `value`.
 */
char *database_format_count_up_to(const Database *database, const char *sql, const char *column,
                                  int64_t value);
