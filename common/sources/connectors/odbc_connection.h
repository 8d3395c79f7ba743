/* common/sources/connectors/odbc_connection.h: an ODBC connection and its read-only transaction. */
#pragma once

#include "common/sources/connectors/odbc_api.h"
#include "common/text/rows.h"

typedef enum { DIALECT_OTHER, DIALECT_POSTGRES, DIALECT_MYSQL, DIALECT_SQL_SERVER } OdbcDialect;

typedef struct {
    SQLHANDLE environment, connection_handle;
    OdbcDialect dialect;
    bool in_transaction;
    GArray *column_types; /* The ColumnType of each column of the latest query, or nullptr. */
} OdbcConnection;

/*
 * Connects to the ODBC data source of `request`. Sets `*quote` to the identifier quote character,
 * if the database has one.
 */
[[nodiscard]] OdbcConnection *odbc_connect(const SourceRequest *request, char *quote,
                                           GError **error);

/* Rolls back the transaction and frees `connection`. */
void odbc_disconnect(OdbcConnection *connection);

/*
 * Begins a transaction in which each statement reads a consistent state or, if `is_multi_statement`
 * is set, all statements read the same state. Selects the isolation level that minimizes blocking
 * of writers.
 */
[[nodiscard]] bool odbc_begin_transaction(OdbcConnection *connection, const SourceRequest *request,
                                          bool is_multi_statement, GError **error);

/*
 * Fails with ERROR_BUSY if the transaction has read a table whose contents are not visible in the
 * transaction's snapshot.
 */
[[nodiscard]] bool odbc_validate_snapshot(const OdbcConnection *connection,
                                          const SourceRequest *request, GError **error);

/*
 * Executes the short internal statement `sql` and passes each row to `handler`. `handler` is
 * nullptr for a statement that returns no rows.
 */
bool odbc_execute(const OdbcConnection *connection, const SourceRequest *request, const char *sql,
                  RowHandler handler, void *context, GError **error);
