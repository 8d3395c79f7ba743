#include <pthread.h>
#include <semaphore.h>

#include "common/base/error.h"
#include "common/sources/connectors/driver.h"
#include "common/sources/connectors/odbc_connection.h"
#include "common/sources/connectors/odbc_rows.h"
#include "common/sources/connectors/postgres_catalog.h"

enum { WATCHDOG_INTERVAL_US = 100000 };

static bool append_postgres_type(void *types, Row row, [[maybe_unused]] GError **error)
{
    ColumnType type = postgres_parse_type(row_get_cell(row, 0), row_get_cell(row, 1));
    g_array_append_val((GArray *)types, type);
    return true;
}

/*
 * Queries the server for the column types of `sql` and updates the array columns in `types`,
 * because psqlODBC describes an array as VARCHAR.
 */
static bool detect_postgres_arrays(const OdbcConnection *connection, const SourceRequest *request,
                                   const char *sql, GArray *types, GError **error)
{
    g_autoptr(GString) aliases = g_string_new("c0");
    g_autoptr(GString) oids = g_string_new("pg_typeof(c0)");
    for (guint i = 1; i < types->len; i++) {
        g_string_append_printf(aliases, ", c%u", i);
        g_string_append_printf(oids, ", pg_typeof(c%u)", i);
    }
    g_autofree char *subquery = driver_format_subquery(sql);
    g_autofree char *oid_array = g_strdup_printf(
        "SELECT ARRAY[%s] FROM (SELECT) one LEFT JOIN (SELECT * FROM %s LIMIT 0) r(%s) ON true",
        oids->str, subquery, aliases->str);
    g_autofree char *oid_subquery = g_strdup_printf("(%s)", oid_array);
    g_autofree char *types_sql = postgres_build_types_query(oid_subquery);
    g_autoptr(GArray) server_types = g_array_new(false, false, sizeof(ColumnType));
    if (!odbc_execute(connection, request, types_sql, append_postgres_type, server_types, error))
        return false;
    for (guint i = 0; i < MIN(types->len, server_types->len); i++) {
        if (g_array_index(server_types, ColumnType, i).array_delimiter != '\0')
            g_array_index(types, ColumnType, i) = g_array_index(server_types, ColumnType, i);
    }
    return true;
}

static bool execute_statement(OdbcConnection *connection, SQLHANDLE statement,
                              const SourceRequest *request, const char *sql, const RowSink *sink,
                              GError **error)
{
    g_autofree SQLWCHAR *utf16_text = odbc_to_utf16(sql);
    SQLSMALLINT n_columns = 0;
    int64_t remaining_s = (request->deadline_us - g_get_monotonic_time()) / G_USEC_PER_SEC;
    odbc.SQLSetStmtAttr(statement, SQL_ATTR_QUERY_TIMEOUT,
                        odbc_encode_integer(MAX(remaining_s, 0) + 1), 0);
    if (!SQL_SUCCEEDED(odbc.SQLPrepareW(statement, utf16_text, SQL_NTS)) ||
        !SQL_SUCCEEDED(odbc.SQLNumResultCols(statement, &n_columns)))
        return odbc_set_error(request, SQL_HANDLE_STMT, statement, "the query was rejected", error);
    if (n_columns <= 0)
        return source_request_set_error(request, ERROR_BAD_CONFIG,
                                        "sql must be a single read-only statement", nullptr, error);
    /*
     * Check for cancellation here, because SQLCancel() has no effect while no ODBC call is running.
     */
    if (!source_request_check(request, error))
        return false;
    if (!SQL_SUCCEEDED(odbc.SQLExecute(statement)))
        return odbc_set_error(request, SQL_HANDLE_STMT, statement, "the query failed", error);
    bool has_unknown_type = false;
    g_clear_pointer(&connection->column_types, g_array_unref);
    connection->column_types = odbc_describe_columns(statement, &has_unknown_type);
    if (connection->dialect == DIALECT_POSTGRES && has_unknown_type &&
        !detect_postgres_arrays(connection, request, sql, connection->column_types, error))
        return false;
    return odbc_fetch_rows(statement, request, connection->column_types, sink, error);
}

static const ColumnType *get_column_types(const void *connection)
{
    return &g_array_index(((const OdbcConnection *)connection)->column_types, ColumnType, 0);
}

typedef struct {
    SQLHANDLE statement;
    const SourceRequest *request;
    sem_t finished_semaphore;
} Watchdog;

/*
 * Cancels the statement when the request times out or is cancelled. Not every driver enforces the
 * query timeout, and no driver can detect the cancellation of the request's budget.
 */
static void *run_watchdog(void *data)
{
    Watchdog *watchdog = data;
    while (source_request_check(watchdog->request, nullptr)) {
        struct timespec wake_time = timespec_from_us(g_get_monotonic_time() + WATCHDOG_INTERVAL_US);
        if (sem_clockwait(&watchdog->finished_semaphore, CLOCK_MONOTONIC, &wake_time) == 0)
            return nullptr;
    }
    odbc.SQLCancel(watchdog->statement);
    return nullptr;
}

static bool execute_query(void *data, const SourceRequest *request, const char *sql,
                          const RowSink *sink, GError **error)
{
    OdbcConnection *connection = data;
    SQLHANDLE statement = nullptr;
    if (!connection->in_transaction && !odbc_begin_transaction(connection, request, false, error))
        return false;
    if (!SQL_SUCCEEDED(
            odbc.SQLAllocHandle(SQL_HANDLE_STMT, connection->connection_handle, &statement)))
        return odbc_set_error(request, SQL_HANDLE_DBC, connection->connection_handle,
                              "the query failed", error);
    Watchdog watchdog = {.statement = statement, .request = request};
    pthread_t watchdog_thread;
    sem_init(&watchdog.finished_semaphore, false, 0);
    bool has_watchdog = pthread_create(&watchdog_thread, nullptr, run_watchdog, &watchdog) == 0;
    /*
     * A cancelled query may return a success status, so the request is checked again after
     * execution.
     */
    bool ok = execute_statement(connection, statement, request, sql, sink, error) &&
              source_request_check(request, error);
    sem_post(&watchdog.finished_semaphore);
    if (has_watchdog)
        pthread_join(watchdog_thread, nullptr);
    sem_destroy(&watchdog.finished_semaphore);
    odbc.SQLFreeHandle(SQL_HANDLE_STMT, statement);
    return ok && (sink->on_row == driver_ignore_row ||
                  odbc_validate_snapshot(connection, request, error));
}

static bool set_snapshot(void *connection, const SourceRequest *request,
                         [[maybe_unused]] bool is_enabled, GError **error)
{
    return odbc_begin_transaction(connection, request, true, error);
}

static void *open_connection(const SourceRequest *request, char *quote, GError **error)
{
    return odbc_connect(request, quote, error);
}

static void close_connection(void *connection)
{
    odbc_disconnect(connection);
}

/* Column indexes in the results of SQLTables, SQLPrimaryKeys and SQLForeignKeys. */
enum {
    CATALOG_SCHEMA = 1,
    CATALOG_TABLE = 2,
    CATALOG_COLUMN = 3,
    FOREIGN_KEY_COLUMN = 7,
    FOREIGN_KEY_SEQUENCE = 8,
    FOREIGN_KEY_NAME = 11
};

typedef struct {
    SQLHANDLE statement;
    const SourceRequest *request;
    const RowSink *sink;
    GPtrArray *tables; /* Alternating schema and table names. */
    const char *schema, *table;
    unsigned n_foreign_keys;
} KeyListing;

static bool on_table_row(void *context, Row row, [[maybe_unused]] GError **error)
{
    for (size_t i = CATALOG_SCHEMA; i <= CATALOG_TABLE && row.n_cells > CATALOG_TABLE; i++)
        g_ptr_array_add(((KeyListing *)context)->tables,
                        g_strndup(row.cells[i].text, row.cells[i].length));
    return true;
}

static bool emit_key_row(const KeyListing *listing, Cell name, Cell column, Row target,
                         GError **error)
{
    Cell cells[N_KEY_CELLS] = {cell_from_string(listing->schema),
                               cell_from_string(listing->table),
                               name,
                               column,
                               row_get_cell(target, CATALOG_SCHEMA),
                               row_get_cell(target, CATALOG_TABLE),
                               row_get_cell(target, CATALOG_COLUMN)};
    return listing->sink->on_row(listing->sink->context, (Row){cells, N_KEY_CELLS}, error);
}

static bool on_primary_key_row(void *listing, Row row, GError **error)
{
    return emit_key_row(listing, cell_from_string(""), row_get_cell(row, CATALOG_COLUMN), (Row){0},
                        error);
}

static bool on_foreign_key_row(void *context, Row row, GError **error)
{
    KeyListing *listing = context;
    listing->n_foreign_keys +=
        cell_equal(row_get_cell(row, FOREIGN_KEY_SEQUENCE), cell_from_string("1"));
    g_autofree char *generated_name = g_strdup_printf("%u", listing->n_foreign_keys);
    Cell name = row_get_cell(row, FOREIGN_KEY_NAME);
    return emit_key_row(listing, name.length > 0 ? name : cell_from_string(generated_name),
                        row_get_cell(row, FOREIGN_KEY_COLUMN), row, error);
}

/* Passes the rows of the catalog function that returned `status` to `handler`. */
static bool read_catalog_result(KeyListing *listing, SQLRETURN status, RowHandler handler,
                                GError **error)
{
    if (!SQL_SUCCEEDED(status))
        return odbc_set_error(listing->request, SQL_HANDLE_STMT, listing->statement,
                              "cannot list the tables and keys", error);
    g_autoptr(GArray) types = odbc_describe_columns(listing->statement, &(bool){false});
    bool ok = odbc_fetch_rows(listing->statement, listing->request, types,
                              &(RowSink){driver_ignore_row, handler, listing}, error);
    odbc.SQLFreeStmt(listing->statement, SQL_UNBIND);
    odbc.SQLFreeStmt(listing->statement, SQL_CLOSE);
    return ok;
}

static bool list_table_keys(KeyListing *listing, SQLWCHAR *catalog, GError **error)
{
    g_autofree SQLWCHAR *schema =
        *listing->schema != '\0' ? odbc_to_utf16(listing->schema) : nullptr;
    g_autofree SQLWCHAR *table = odbc_to_utf16(listing->table);
    return emit_key_row(listing, cell_from_string(""), cell_from_string(""), (Row){0}, error) &&
           read_catalog_result(listing,
                               odbc.SQLPrimaryKeysW(listing->statement, catalog, SQL_NTS, schema,
                                                    SQL_NTS, table, SQL_NTS),
                               on_primary_key_row, error) &&
           read_catalog_result(listing,
                               odbc.SQLForeignKeysW(listing->statement, nullptr, 0, nullptr, 0,
                                                    nullptr, 0, catalog, SQL_NTS, schema, SQL_NTS,
                                                    table, SQL_NTS),
                               on_foreign_key_row, error);
}

static bool list_keys(void *data, const SourceRequest *request, const RowSink *sink, GError **error)
{
    const OdbcConnection *connection = data;
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    KeyListing listing = {.request = request, .sink = sink, .tables = tables};
    if (!SQL_SUCCEEDED(odbc.SQLAllocHandle(SQL_HANDLE_STMT, connection->connection_handle,
                                           &listing.statement)))
        return odbc_set_error(request, SQL_HANDLE_DBC, connection->connection_handle,
                              "the query failed", error);
    SQLWCHAR current_catalog[ODBC_MESSAGE_CODE_UNITS] = {0};
    odbc.SQLGetConnectAttrW(connection->connection_handle, SQL_ATTR_CURRENT_CATALOG,
                            current_catalog, sizeof current_catalog - sizeof *current_catalog,
                            &(SQLINTEGER){0});
    SQLWCHAR *catalog = *current_catalog != 0 ? current_catalog : nullptr;
    g_autofree SQLWCHAR *type = odbc_to_utf16("TABLE");
    bool ok = read_catalog_result(
        &listing,
        odbc.SQLTablesW(listing.statement, catalog, SQL_NTS, nullptr, 0, nullptr, 0, type, SQL_NTS),
        on_table_row, error);
    for (guint i = 0; ok && i < tables->len; i += 2) {
        listing.schema = tables->pdata[i];
        listing.table = tables->pdata[i + 1];
        ok = list_table_keys(&listing, catalog, error);
    }
    odbc.SQLFreeHandle(SQL_HANDLE_STMT, listing.statement);
    return ok;
}

const Driver odbc_driver = {open_connection, close_connection, execute_query,   nullptr,
                            set_snapshot,    list_keys,        get_column_types};
