#include "proxy/delivery/table_delivery.h"

#include "common/base/error.h"
#include "common/sources/connectors/postgres_driver.h"
#include "proxy/delivery/table_rows.h"

enum { MAX_BATCH_PARAMETERS = 999, SQLITE_BUSY_POLL_MS = 20 };

/* The connection of one attempt. Exactly one of `sqlite` and `postgres` is open. */
typedef struct {
    SourceRequest request;
    sqlite3 *sqlite;
    void *postgres;
} TableConnection;

static int wait_for_sqlite_lock(void *request, [[maybe_unused]] int retry_count)
{
    sqlite3_sleep(SQLITE_BUSY_POLL_MS);
    return source_request_check(request, nullptr);
}

static bool set_sqlite_error(const TableConnection *connection, GError **error)
{
    return source_request_set_error(&connection->request, ERROR_IO,
                                    sqlite3_errstr(sqlite3_errcode(connection->sqlite)),
                                    sqlite3_errmsg(connection->sqlite), error);
}

static bool open_connection(TableConnection *connection, GError **error)
{
    const char *address = connection->request.endpoint->address;
    if (!g_path_is_absolute(address)) {
        connection->postgres = postgres_driver.open(&connection->request, nullptr, error);
        return connection->postgres != nullptr;
    }
    if (sqlite3_open_v2(address, &connection->sqlite, SQLITE_OPEN_READWRITE, nullptr) != SQLITE_OK)
        return set_sqlite_error(connection, error);
    sqlite3_busy_handler(connection->sqlite, wait_for_sqlite_lock, &connection->request);
    return true;
}

/* Executes `statement`, and fills its output fields. */
static bool execute_statement(const TableConnection *connection, SqlStatement *statement,
                              GError **error)
{
    if (!source_request_check(&connection->request, error))
        return false;
    if (connection->postgres != nullptr)
        return postgres_driver_execute(connection->postgres, statement, error);
    sqlite3_stmt *prepared_statement = nullptr;
    int status =
        sqlite3_prepare_v2(connection->sqlite, statement->sql, -1, &prepared_statement, nullptr);
    for (int i = 0; status == SQLITE_OK && i < statement->parameter_count; i++)
        status = sqlite3_bind_text(prepared_statement, i + 1, statement->parameters[i], -1,
                                   SQLITE_STATIC);
    if (status == SQLITE_OK)
        status = sqlite3_step(prepared_statement);
    statement->has_rows = status == SQLITE_ROW;
    bool ok = status == SQLITE_ROW || status == SQLITE_DONE || set_sqlite_error(connection, error);
    for (int i = 0;
         statement->column_names != nullptr && i < sqlite3_column_count(prepared_statement); i++)
        g_strv_builder_add(statement->column_names, sqlite3_column_name(prepared_statement, i));
    sqlite3_finalize(prepared_statement);
    return ok;
}

static void append_identifier(GString *sql, const char *name)
{
    g_autoptr(GString) escaped_name = g_string_new(name);
    g_string_replace(escaped_name, "\"", "\"\"", 0);
    g_string_append_printf(sql, "\"%s\"", escaped_name->str);
}

static bool insert_rows(const TableConnection *connection, const char *table_name,
                        const DataTable *rows, GError **error)
{
    size_t column_count = rows->n_columns;
    size_t batch_size = MAX(MAX_BATCH_PARAMETERS / column_count, 1) * column_count;
    for (size_t start = 0; start < rows->n_cells; start += batch_size) {
        size_t cell_count = MIN(batch_size, rows->n_cells - start);
        g_autoptr(GString) sql = g_string_new(nullptr);
        g_string_printf(sql, "INSERT INTO %s", table_name);
        for (size_t i = 0; i < column_count; i++)
            append_identifier(g_string_append(sql, i > 0 ? ", " : " ("), rows->columns[i].name);
        for (size_t i = 0; i < cell_count; i++) {
            g_string_append(sql, i == 0 ? ") VALUES (" : i % column_count == 0 ? "), (" : ", ");
            g_string_append_printf(sql, connection->postgres != nullptr ? "$%zu" : "?%zu", i + 1);
        }
        g_string_append_c(sql, ')');
        SqlStatement statement = {sql->str, rows->cells + start,
                                  .parameter_count = (int)cell_count};
        if (!execute_statement(connection, &statement, error))
            return false;
    }
    return true;
}

/* Runs the transaction. After a failure, closing `connection` rolls the transaction back. */
static bool write_delivery(const TableConnection *connection, const char *table_name,
                           const Delivery *delivery, GError **error)
{
    g_autoptr(GStrvBuilder) name_builder = g_strv_builder_new();
    g_autofree char *columns_sql = g_strdup_printf("SELECT * FROM %s LIMIT 0", table_name);
    if (!execute_statement(connection, &(SqlStatement){columns_sql, .column_names = name_builder},
                           error))
        return false;
    g_auto(GStrv) column_names = g_strv_builder_end(name_builder);
    g_autoptr(DataTable) rows =
        table_rows_build(delivery, column_names, connection->request.budget, error);
    g_autofree char *duplicate_sql =
        g_strdup_printf("SELECT 1 FROM %s WHERE " DELIVERY_ID_COLUMN " = $1 LIMIT 1", table_name);
    SqlStatement duplicate_query = {duplicate_sql, &delivery->id, .parameter_count = 1};
    /* The lock serializes this attempt with an earlier one whose commit is still in progress. */
    SqlStatement lock_statement = {"SELECT pg_advisory_xact_lock(hashtext($1))", &delivery->id,
                                   .parameter_count = 1};
    bool is_postgres = connection->postgres != nullptr;
    const char *begin_sql =
        is_postgres ? "BEGIN ISOLATION LEVEL READ COMMITTED" : "BEGIN IMMEDIATE";
    return rows != nullptr &&
           execute_statement(connection, &(SqlStatement){.sql = begin_sql}, error) &&
           (!is_postgres || execute_statement(connection, &lock_statement, error)) &&
           execute_statement(connection, &duplicate_query, error) &&
           (duplicate_query.has_rows || insert_rows(connection, table_name, rows, error)) &&
           execute_statement(connection, &(SqlStatement){.sql = "COMMIT"}, error);
}

bool table_delivery_send(const Destination *destination, const Delivery *delivery, Budget *budget,
                         GError **error)
{
    if (delivery->is_html)
        return error_set(error, ERROR_BAD_DATA, "an HTML report cannot be inserted into a table");
    SourceConnectionConfig endpoint = {
        destination->database,           destination->name,
        destination->database_user,      destination->password_file,
        .ca_file = destination->ca_file, .timeout_s = (unsigned)destination->timeout_s};
    TableConnection connection = {.request = source_request_start(&endpoint, budget, true)};
    g_autoptr(GString) table_name = g_string_new(nullptr);
    if (destination->schema != nullptr) {
        append_identifier(table_name, destination->schema);
        g_string_append_c(table_name, '.');
    }
    append_identifier(table_name, destination->table);
    bool ok = open_connection(&connection, error) &&
              write_delivery(&connection, table_name->str, delivery, error);
    sqlite3_close(connection.sqlite);
    if (connection.postgres != nullptr)
        postgres_driver.close(connection.postgres);
    return ok;
}
