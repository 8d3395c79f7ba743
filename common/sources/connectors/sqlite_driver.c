#include <sqlite3.h>

#include "common/base/error.h"
#include "common/sources/connectors/driver.h"
#include "common/sources/connectors/file_fingerprint.h"
#include "common/sources/connectors/sqlite_vfs.h"

enum { PROGRESS_STEPS = 20000, BUSY_SLEEP_US = 5000, INTEGER_BYTES = 24 };

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *version_statement;
    /*
     * The fingerprint of the database file when it was opened, or nullptr if that fingerprint was
     * not stable.
     */
    char *file_fingerprint;
    uint64_t serial_number;
    const SourceRequest *request;
    /* True if a query has read the current time, so its result can change without a write. */
    bool is_time_dependent;
} Connection;

static int should_stop_query(void *connection)
{
    return !source_request_check(((Connection *)connection)->request, nullptr);
}

static int handle_progress(void *connection)
{
    return should_stop_query(connection) || !sqlite_vfs_yield_lock(((Connection *)connection)->db);
}

static void set_current_request(Connection *connection, const SourceRequest *request)
{
    connection->request = request;
    sqlite_vfs_set_request(connection->db, request);
}

static int wait_for_writer(void *connection, [[maybe_unused]] int attempt_count)
{
    g_usleep(BUSY_SLEEP_US);
    return !should_stop_query(connection);
}

static void close_connection(void *data)
{
    Connection *connection = data;
    sqlite3_finalize(connection->version_statement);
    sqlite3_close(connection->db);
    g_free(connection->file_fingerprint);
    g_free(connection);
}

static bool set_sqlite_error(const Connection *connection, const char *cause, GError **error)
{
    int code = sqlite3_errcode(connection->db) == SQLITE_ERROR ? ERROR_BAD_CONFIG : ERROR_IO;
    return source_request_set_error(connection->request, code, cause,
                                    sqlite3_errmsg(connection->db), error);
}

static void *open_connection(const SourceRequest *request, [[maybe_unused]] char *quote,
                             GError **error)
{
    static _Atomic uint64_t n_opened_connections;
    Connection *connection = g_new(Connection, 1);
    bool is_stable = false;
    g_autofree char *fingerprint = file_fingerprint_compute(request->endpoint->address, &is_stable);
    *connection = (Connection){.file_fingerprint = is_stable ? g_strdup(fingerprint) : nullptr,
                               .serial_number = ++n_opened_connections,
                               .request = request};
    if (fingerprint == nullptr) {
        source_request_set_error(request, ERROR_NOT_FOUND, "database file not found", nullptr,
                                 error);
        error_append_cell(error, "path", cell_from_string(request->endpoint->address));
    } else if (sqlite3_open_v2(request->endpoint->address, &connection->db,
                               SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                               sqlite_vfs_get_name()) != SQLITE_OK) {
        set_sqlite_error(connection, "cannot open the database", error);
    } else {
        sqlite3_busy_handler(connection->db, wait_for_writer, connection);
        sqlite3_progress_handler(connection->db, PROGRESS_STEPS, handle_progress, connection);
        /*
         * Disable double-quoted string literals; otherwise a misspelt "column" identifier would be
         * parsed as a string.
         */
        sqlite3_db_config(connection->db, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
        return connection;
    }
    close_connection(connection);
    return nullptr;
}

/* A column's most recent integer value and its decimal representation. */
typedef struct {
    int64_t value;
    size_t length;
    char digits[INTEGER_BYTES];
} IntegerText;

/*
 * Formats `value` in decimal, reusing `cached_integer` if the value is unchanged. SQLite's
 * conversion takes as long as finding the row, and a basket id usually equals that of the previous
 * row.
 */
static Cell format_integer(int64_t value, IntegerText *cached_integer)
{
    char *end = cached_integer->digits + INTEGER_BYTES;
    if (value != cached_integer->value || cached_integer->length == 0) {
        char *cursor = end;
        uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
        do {
            *--cursor = (char)('0' + magnitude % 10);
        } while ((magnitude /= 10) > 0);
        if (value < 0)
            *--cursor = '-';
        cached_integer->value = value;
        cached_integer->length = (size_t)(end - cursor);
    }
    return (Cell){end - cached_integer->length, cached_integer->length};
}

typedef struct {
    bool is_boolean; /* SQLite stores a column that is declared BOOLEAN as integers. */
    IntegerText cached_integer;
    ValueBuffer buffer;
    GString *hex_text;
} ColumnFormatter;

static void clear_column(void *data)
{
    g_string_free(((ColumnFormatter *)data)->hex_text, true);
}

static GArray *describe_columns(sqlite3_stmt *statement)
{
    GArray *columns = g_array_new(false, false, sizeof(ColumnFormatter));
    g_array_set_clear_func(columns, clear_column);
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *declared_type = sqlite3_column_decltype(statement, i);
        ColumnFormatter column = {.is_boolean = declared_type != nullptr &&
                                                sqlite3_strlike("bool%", declared_type, 0) == 0,
                                  .hex_text = g_string_new(nullptr)};
        g_array_append_val(columns, column);
    }
    return columns;
}

/*
 * Returns `value` as canonical text. The `text` of the returned Cell is nullptr if SQLite has run
 * out of memory.
 */
static Cell format_value(sqlite3_value *value, ColumnFormatter *column)
{
    Cell cell;
    switch (sqlite3_value_type(value)) {
    case SQLITE_NULL:
        return cell_from_string("");
    case SQLITE_INTEGER:
        cell = format_integer(sqlite3_value_int64(value), &column->cached_integer);
        break;
    case SQLITE_FLOAT:
        return value_format_float(VALUE_FLOAT64, sqlite3_value_double(value), &column->buffer);
    case SQLITE_BLOB:
        cell.text = sqlite3_value_blob(value);
        cell.length = sqlite3_value_bytes(value);
        return cell.text == nullptr && cell.length > 0
                   ? cell
                   : value_format_binary(VALUE_BINARY_OR_TEXT, cell, column->hex_text);
    default:
        cell.text = (const char *)sqlite3_value_text(value);
        cell.length = cell.text != nullptr ? sqlite3_value_bytes(value) : 0;
    }
    return column->is_boolean ? value_normalize(VALUE_BOOLEAN, cell, &column->buffer) : cell;
}

static bool stream_rows(const Connection *connection, sqlite3_stmt *statement, const RowSink *sink,
                        GError **error)
{
    int n_columns = sqlite3_column_count(statement);
    g_autofree Cell *cells = g_new(Cell, n_columns);
    g_autoptr(GArray) columns = describe_columns(statement);
    for (int i = 0; i < n_columns; i++)
        cells[i] = cell_from_string(sqlite3_column_name(statement, i));
    for (uint64_t row_number = 0;; row_number++) {
        if (!driver_emit_row(connection->request, sink, row_number, (Row){cells, n_columns}, error))
            return false;
        int status = sqlite3_step(statement);
        if (status != SQLITE_ROW)
            return status == SQLITE_DONE || set_sqlite_error(connection, "the query failed", error);
        for (int i = 0; i < n_columns; i++) {
            cells[i] = format_value(sqlite3_column_value(statement, i),
                                    &g_array_index(columns, ColumnFormatter, i));
            if (cells[i].text == nullptr)
                return set_sqlite_error(connection, "the query failed", error);
        }
    }
}

static bool execute_query(void *data, const SourceRequest *request, const char *sql,
                          const RowSink *sink, GError **error)
{
    Connection *connection = data;
    sqlite3_stmt *statement = nullptr;
    sqlite3_stmt *second_statement = nullptr;
    set_current_request(connection, request);
    sqlite_vfs_consume_clock_flag();
    bool ok = false;
    if (sqlite3_prepare_v2(connection->db, sql, -1, &statement, &sql) != SQLITE_OK)
        set_sqlite_error(connection, "the query was rejected", error);
    else if (statement == nullptr || !sqlite3_stmt_readonly(statement) ||
             sqlite3_column_count(statement) == 0 ||
             sqlite3_prepare_v2(connection->db, sql, -1, &second_statement, nullptr) != SQLITE_OK ||
             second_statement != nullptr)
        source_request_set_error(request, ERROR_BAD_CONFIG,
                                 "sql must be a single read-only statement", nullptr, error);
    else
        ok = stream_rows(connection, statement, sink, error);
    connection->is_time_dependent |= sqlite_vfs_consume_clock_flag();
    sqlite3_finalize(statement);
    sqlite3_finalize(second_statement);
    /*
     * Yield the lock here too, because a transaction of many short queries never triggers the
     * progress handler.
     */
    ok = ok && sqlite_vfs_yield_lock(connection->db);
    GError *cause = nullptr;
    if (sqlite_vfs_validate_read(connection->db, &cause))
        return ok;
    /*
     * The validation error replaces any earlier error, which inconsistent database pages may have
     * caused.
     */
    g_clear_error(error);
    g_propagate_error(error, cause);
    return false;
}

/*
 * PRAGMA data_version detects commits, including those still in the WAL. The file fingerprint
 * detects a replaced file.
 */
static bool get_fingerprint(void *data, const SourceRequest *request,
                            [[maybe_unused]] const char *sql, char **data_fingerprint)
{
    Connection *connection = data;
    bool is_stable = false;
    g_autofree char *fingerprint = file_fingerprint_compute(request->endpoint->address, &is_stable);
    set_current_request(connection, request);
    if (connection->file_fingerprint == nullptr ||
        g_strcmp0(fingerprint, connection->file_fingerprint) != 0)
        return false;
    if (connection->version_statement == nullptr)
        sqlite3_prepare_v2(connection->db, "PRAGMA data_version", -1,
                           &connection->version_statement, nullptr);
    bool has_version_row = sqlite3_step(connection->version_statement) == SQLITE_ROW;
    if (has_version_row && !connection->is_time_dependent)
        *data_fingerprint = g_strdup_printf("%" G_GUINT64_FORMAT " %lld", connection->serial_number,
                                            sqlite3_column_int64(connection->version_statement, 0));
    sqlite3_reset(connection->version_statement);
    return has_version_row;
}

static bool set_snapshot(void *data, const SourceRequest *request, bool is_enabled, GError **error)
{
    Connection *connection = data;
    set_current_request(connection, request);
    return sqlite3_exec(connection->db, is_enabled ? "BEGIN" : "ROLLBACK", nullptr, nullptr,
                        nullptr) == SQLITE_OK ||
           set_sqlite_error(connection, "cannot read the database", error);
}

/* A foreign key may name its target table in a different case, and may omit the target columns. */
static bool list_keys(void *connection, const SourceRequest *request, const RowSink *sink,
                      GError **error)
{
    static const char sql[] =
        "WITH t AS (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' "
        "AND name NOT LIKE 'sqlite!_%' ESCAPE '!') "
        "SELECT '', own, id, col, '', target, target_col FROM ("
        "SELECT name own, NULL id, NULL col, NULL target, NULL target_col, 0 place FROM t "
        "UNION ALL SELECT t.name, NULL, c.name, NULL, NULL, c.pk "
        "FROM t, pragma_table_info(t.name) c WHERE c.pk > 0 "
        "UNION ALL SELECT t.name, f.id, f.\"from\", u.name, (SELECT name "
        "FROM pragma_table_xinfo(u.name) WHERE name = f.\"to\" COLLATE NOCASE "
        "OR (f.\"to\" IS NULL AND pk = f.seq + 1)), f.seq "
        "FROM t, pragma_foreign_key_list(t.name) f, t u WHERE u.name = f.\"table\" COLLATE NOCASE"
        ") ORDER BY own, id, place";
    return execute_query(connection, request, sql, sink, error);
}

const Driver sqlite_driver = {open_connection, close_connection, execute_query, get_fingerprint,
                              set_snapshot,    list_keys,        nullptr};
