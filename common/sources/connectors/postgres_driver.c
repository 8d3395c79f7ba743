/* Rows are fetched with COPY, which streams them without libpq building a result for each. */
#include "common/sources/connectors/postgres_driver.h"

#include <poll.h>
#include <postgresql/libpq-fe.h>
#include <pthread.h>

#include "common/base/dynamic_loader.h"
#include "common/base/error.h"
#include "common/sources/connectors/postgres_catalog.h"
#include "common/sources/connectors/postgres_plan.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(PQconnectdbParams) X(PQstatus) X(PQfinish) X(PQerrorMessage) X(PQsetNoticeProcessor) \
    X(PQsocket) X(PQsendQuery) X(PQsendQueryParams) X(PQsendPrepare) X(PQsendDescribePrepared) \
    X(PQconsumeInput) X(PQisBusy) X(PQgetResult) X(PQresultStatus) X(PQresultErrorField) \
    X(PQclear) X(PQnfields) X(PQfname) X(PQntuples) X(PQgetvalue) X(PQgetCopyData) X(PQfreemem) \
    X(PQftype) X(PQtransactionStatus) X(PQgetCancel) X(PQcancel) X(PQfreeCancel) X(PQserverVersion)
/* clang-format on */
LIBRARY_DEFINE(pq, "libpq.so.5", "libpq5", FUNCTIONS);

enum { POLL_INTERVAL_MS = 100, CONNECT_TIMEOUT_S = 10 };

constexpr int64_t PROBE_TIMEOUT_US = 2 * G_USEC_PER_SEC;
constexpr int64_t CANCEL_TIMEOUT_US = 2 * G_USEC_PER_SEC;

/*
 * A query whose result changes whenever a write transaction ends or the server restarts. A
 * standby's snapshot lists no transactions in progress, so the query also includes the WAL replay
 * position.
 */
static const char server_state_sql[] =
    "SELECT concat_ws(' ', txid_current_snapshot(), pg_postmaster_start_time(), "
    "pg_last_wal_replay_lsn())";

/* Makes the server abort a query whose client was killed. PostgreSQL 14 added the setting. */
static const char client_check_sql[] =
    "SELECT set_config('client_connection_check_interval', '1000', true)";
constexpr int CLIENT_CHECK_MIN_VERSION = 140000;

/*
 * The query for database_list_keys(). It lists the readable tables, with a partitioned table as one
 * entry.
 */
static const char keys_sql[] =
    "WITH t AS (SELECT c.oid, relname, CASE WHEN pg_table_is_visible(c.oid) THEN '' "
    "ELSE nspname END AS home FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
    "WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ "
    "'^(pg_|information_schema$)' "
    "AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')) "
    "SELECT home, own, id, col, target_home, target, target_col FROM ("
    "SELECT home, relname, NULL, NULL, NULL, NULL, NULL, 0 FROM t "
    "UNION ALL SELECT t.home, t.relname, conname, a.attname, u.home, u.relname, b.attname, p.place "
    "FROM pg_constraint k JOIN t ON t.oid = conrelid LEFT JOIN t u ON u.oid = confrelid "
    "CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS p(own, other, place) "
    "JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = p.own "
    "LEFT JOIN pg_attribute b ON b.attrelid = confrelid AND b.attnum = p.other "
    "WHERE contype = 'p' OR (contype = 'f' AND u.oid IS NOT NULL)"
    ") q(home, own, id, col, target_home, target, target_col, place) ORDER BY home, own, id, place";

typedef struct {
    PGconn *server;
    const SourceRequest *request;
    char *plan; /* The last query plan that was checked for volatility. */
    bool is_plan_immutable;
    bool in_snapshot; /* True inside a transaction that spans several queries. */
    bool supports_client_check;
    /* True if a statement from the caller may still be running on the server. */
    bool needs_cancel;
    ColumnType *column_types; /* The types of the latest query's columns. */
} Connection;

static void clear_result(PGresult *result)
{
    pq.PQclear(result);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, clear_result)

static void ignore_notice([[maybe_unused]] void *context, [[maybe_unused]] const char *message)
{
}

static bool set_postgres_error(const Connection *connection, const PGresult *result, GError **error)
{
    const char *sql_state =
        result != nullptr ? pq.PQresultErrorField(result, PG_DIAG_SQLSTATE) : nullptr;
    /*
     * These SQLSTATE codes denote a serialization failure or recovery conflict, a deadlock and a
     * lock timeout.
     */
    if (sql_state != nullptr &&
        g_strv_contains((const char *[]){"40001", "40P01", "55P03", nullptr}, sql_state))
        return source_request_set_error(connection->request, ERROR_BUSY,
                                        "the query conflicted with another transaction",
                                        pq.PQerrorMessage(connection->server), error);
    bool is_connection_lost = sql_state == nullptr || g_str_has_prefix(sql_state, "57P") ||
                              g_str_has_prefix(sql_state, "08");
    return source_request_set_error(
        connection->request, is_connection_lost ? ERROR_IO : ERROR_BAD_CONFIG,
        is_connection_lost ? "the connection was lost during the read" : "the query failed",
        pq.PQerrorMessage(connection->server), error);
}

static bool wait_for_input(const Connection *connection, GError **error)
{
    struct pollfd socket = {.fd = pq.PQsocket(connection->server), .events = POLLIN};
    poll(&socket, 1, POLL_INTERVAL_MS);
    return source_request_check(connection->request, error) &&
           (pq.PQconsumeInput(connection->server) ||
            set_postgres_error(connection, nullptr, error));
}

/*
 * Returns the last result of the command, or the result that starts its COPY. `was_sent` is the
 * return value of the libpq send call.
 */
static PGresult *wait_for_result(const Connection *connection, bool was_sent, GError **error)
{
    g_autoptr(PGresult) last_result = nullptr;
    while (was_sent) {
        while (pq.PQisBusy(connection->server)) {
            if (!wait_for_input(connection, error))
                return nullptr;
        }
        PGresult *result = pq.PQgetResult(connection->server);
        if (result == nullptr)
            break;
        pq.PQclear(last_result);
        last_result = result;
        if (pq.PQresultStatus(last_result) == PGRES_FATAL_ERROR ||
            pq.PQresultStatus(last_result) == PGRES_COPY_OUT)
            break;
    }
    if (last_result != nullptr && pq.PQresultStatus(last_result) != PGRES_FATAL_ERROR)
        return g_steal_pointer(&last_result);
    set_postgres_error(connection, last_result, error);
    return nullptr;
}

static bool wait_for_success(const Connection *connection, bool was_sent, GError **error)
{
    g_autoptr(PGresult) result = wait_for_result(connection, was_sent, error);
    return result != nullptr;
}

/* Executes `sql`, which must be a single statement, with an optional `parameter`. */
static PGresult *execute_statement(const Connection *connection, const char *sql,
                                   const char *parameter, GError **error)
{
    return wait_for_result(connection,
                           pq.PQsendQueryParams(connection->server, sql, parameter != nullptr,
                                                nullptr, &parameter, nullptr, nullptr, 0),
                           error);
}

bool postgres_driver_execute(void *connection, SqlStatement *statement, GError **error)
{
    Connection *postgres = connection;
    postgres->needs_cancel = true;
    bool was_sent =
        pq.PQsendQueryParams(postgres->server, statement->sql, statement->parameter_count, nullptr,
                             statement->parameters, nullptr, nullptr, 0);
    g_autoptr(PGresult) result = wait_for_result(postgres, was_sent, error);
    if (result == nullptr)
        return false;
    statement->has_rows = pq.PQntuples(result) > 0;
    for (int i = 0; statement->column_names != nullptr && i < pq.PQnfields(result); i++)
        g_strv_builder_add(statement->column_names, pq.PQfname(result, i));
    return true;
}

/*
 * Begins a read-only transaction, unless a snapshot is active. Fails if the server has not replied
 * by `reply_deadline_us`.
 */
static bool begin_transaction(const Connection *connection, int64_t reply_deadline_us,
                              GError **error)
{
    if (connection->in_snapshot)
        return true;
    int64_t remaining_ms = (connection->request->deadline_us - g_get_monotonic_time()) / 1000;
    /*
     * The server's timeout is slightly longer than the client's, so that the error message names
     * the timeout setting.
     */
    g_autofree char *sql = g_strdup_printf(
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL datestyle = ISO; "
        "SET LOCAL extra_float_digits = 1; SET LOCAL bytea_output = hex; "
        "SET LOCAL statement_timeout = %d; %s",
        (int)CLAMP(remaining_ms + 2 * POLL_INTERVAL_MS, 1, INT32_MAX),
        connection->supports_client_check ? client_check_sql : "");
    SourceRequest request = *connection->request;
    request.deadline_us = MIN(request.deadline_us, reply_deadline_us);
    return wait_for_success(&(Connection){.server = connection->server, .request = &request},
                            pq.PQsendQuery(connection->server, sql), error);
}

static bool end_transaction(const Connection *connection, GError **error)
{
    return connection->in_snapshot ||
           wait_for_success(connection, pq.PQsendQuery(connection->server, "ROLLBACK"), error);
}

static void *send_cancel_request(void *request)
{
    char message[256];
    pq.PQcancel(request, message, sizeof message);
    pq.PQfreeCancel(request);
    return nullptr;
}

/*
 * Cancels the running statement. PQcancel() has no timeout, so it runs on a thread that is detached
 * after CANCEL_TIMEOUT_US.
 */
static void cancel_statement(const Connection *connection)
{
    PGcancel *request = pq.PQgetCancel(connection->server);
    pthread_t thread;
    if (request == nullptr || pthread_create(&thread, nullptr, send_cancel_request, request) != 0) {
        pq.PQfreeCancel(request);
        return;
    }
    struct timespec deadline = timespec_from_us(g_get_monotonic_time() + CANCEL_TIMEOUT_US);
    if (pthread_clockjoin_np(thread, nullptr, CLOCK_MONOTONIC, &deadline) != 0)
        pthread_detach(thread);
}

/*
 * Returns whether the server supports client_connection_check_interval. A server on Windows rejects
 * that setting.
 */
static bool detect_client_check(const Connection *connection)
{
    if (pq.PQserverVersion(connection->server) < CLIENT_CHECK_MIN_VERSION)
        return false;
    if (wait_for_success(connection, pq.PQsendQuery(connection->server, client_check_sql), nullptr))
        return true;
    /* Consume the remainder of the reply, so that the connection accepts another statement. */
    wait_for_success(connection, true, nullptr);
    return false;
}

static void close_connection(void *data)
{
    Connection *connection = data;
    if (connection->needs_cancel && pq.PQtransactionStatus(connection->server) == PQTRANS_ACTIVE)
        cancel_statement(connection);
    g_free(connection->column_types);
    pq.PQfinish(connection->server);
    g_free(connection->plan);
    g_free(connection);
}

static void *open_connection(const SourceRequest *request, [[maybe_unused]] char *quote,
                             GError **error)
{
    const SourceConnectionConfig *endpoint = request->endpoint;
    g_autofree char *password = nullptr;
    if (!dynamic_loader_load(&pq_library, error) ||
        !source_request_get_password(request, &password, error))
        return nullptr;
    g_autofree char *timeout_text =
        g_strdup_printf("%u", MIN(endpoint->timeout_s, CONNECT_TIMEOUT_S));
    /*
     * The connection URI, passed as dbname, overrides the parameters that precede it in this list.
     */
    const char *parameters[][2] = {
        {"connect_timeout", timeout_text},
        {"keepalives_idle", "30"},
        {"keepalives_interval", "10"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "60000"},
        {"fallback_application_name", "fedmine"},
        {"sslmode", endpoint->ca_file != nullptr ? "verify-full" : nullptr},
        {"sslrootcert", endpoint->ca_file},
        {"dbname", endpoint->address},
        {"client_encoding", "UTF8"},
        {"user", endpoint->user},
        {"password", password},
    };
    const char *keys[G_N_ELEMENTS(parameters) + 1] = {};
    const char *values[G_N_ELEMENTS(parameters) + 1] = {};
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        keys[i] = parameters[i][0];
        values[i] = parameters[i][1];
    }
    Connection *connection = g_new(Connection, 1);
    *connection =
        (Connection){.server = pq.PQconnectdbParams(keys, values, true), .request = request};
    if (pq.PQstatus(connection->server) == CONNECTION_OK) {
        pq.PQsetNoticeProcessor(connection->server, ignore_notice, nullptr);
        connection->supports_client_check = detect_client_check(connection);
        return connection;
    }
    source_request_set_error(request, ERROR_IO, "cannot connect",
                             pq.PQerrorMessage(connection->server), error);
    close_connection(connection);
    return nullptr;
}

/* Splits a line of COPY's text format into `cells` and unescapes them, in place. */
static void split_copy_line(char *cursor, Cell *cells, size_t n_cells)
{
    static const char escapes[] = "b\bf\fn\nr\rt\tv\v";
    for (size_t i = 0; i < n_cells; i++) {
        char *start = cursor;
        char *out = cursor += strcspn(cursor, "\t\n\\");
        for (; *cursor != '\t' && *cursor != '\n' && *cursor != '\0'; cursor++) {
            if (*cursor != '\\' || cursor[1] == '\0') {
                *out++ = *cursor;
            } else if (*++cursor != 'N') {
                const char *escape = g_ascii_isalpha(*cursor) ? strchr(escapes, *cursor) : nullptr;
                *out++ = *(escape != nullptr ? escape + 1 : cursor);
            }
        }
        cells[i] = (Cell){start, (size_t)(out - start)};
        cursor += *cursor != '\0';
    }
}

static bool stream_rows(const Connection *connection, Cell *cells, size_t n_cells,
                        const RowSink *sink, GError **error)
{
    g_autofree ValueBuffer *buffers = g_new(ValueBuffer, n_cells);
    for (uint64_t row_number = 1;;) {
        char *line = nullptr;
        int size = pq.PQgetCopyData(connection->server, &line, true);
        if (size < 0)
            return wait_for_success(connection, size == -1, error);
        if (size > 0)
            split_copy_line(line, cells, n_cells);
        for (size_t i = 0; size > 0 && i < n_cells; i++) {
            ColumnType type = connection->column_types[i];
            if (type.kind != VALUE_TEXT && type.array_delimiter == '\0')
                cells[i] = value_normalize(type.kind, cells[i], &buffers[i]);
        }
        bool ok = size > 0 ? driver_emit_row(connection->request, sink, row_number++,
                                             (Row){cells, n_cells}, error)
                           : wait_for_input(connection, error);
        pq.PQfreemem(line);
        if (!ok)
            return false;
    }
}

static bool load_column_types(Connection *connection, const PGresult *columns, GError **error)
{
    int column_count = pq.PQnfields(columns);
    g_autoptr(GString) oids = g_string_new("ARRAY[");
    for (int i = 0; i < column_count; i++)
        g_string_append_printf(oids, "%u%c", pq.PQftype(columns, i),
                               i + 1 < column_count ? ',' : ']');
    g_autofree char *sql = postgres_build_types_query(oids->str);
    g_autoptr(PGresult) types = execute_statement(connection, sql, nullptr, error);
    if (types == nullptr)
        return false;
    g_free(connection->column_types);
    connection->column_types = g_new0(ColumnType, column_count);
    for (int i = 0; i < MIN(column_count, pq.PQntuples(types)); i++)
        connection->column_types[i] =
            postgres_parse_type(cell_from_string(pq.PQgetvalue(types, i, 0)),
                                cell_from_string(pq.PQgetvalue(types, i, 1)));
    return true;
}

static const ColumnType *get_column_types(const void *connection)
{
    return ((const Connection *)connection)->column_types;
}

static bool validate_snapshot(const Connection *connection, GError **error)
{
    g_autoptr(PGresult) rewritten_relations =
        execute_statement(connection, postgres_rewritten_relations_sql, nullptr, error);
    return rewritten_relations != nullptr &&
           (pq.PQntuples(rewritten_relations) == 0 ||
            source_request_set_error(connection->request, ERROR_BUSY,
                                     postgres_rewritten_relations_cause, nullptr, error));
}

static bool parse_statement(const Connection *connection, const char *sql, GError **error)
{
    return wait_for_success(connection, pq.PQsendPrepare(connection->server, "", sql, 0, nullptr),
                            error);
}

static bool execute_query(void *data, const SourceRequest *request, const char *sql,
                          const RowSink *sink, GError **error)
{
    Connection *connection = data;
    connection->request = request;
    connection->needs_cancel = true;
    /*
     * Parsing locks the tables, so the first parse waits for a running TRUNCATE to commit before
     * the snapshot is taken. As a result, validate_snapshot() rarely fails.
     */
    if ((!connection->in_snapshot && !parse_statement(connection, sql, error)) ||
        !begin_transaction(connection, request->deadline_us, error) ||
        !parse_statement(connection, sql, error))
        return false;
    g_autoptr(PGresult) columns =
        wait_for_result(connection, pq.PQsendDescribePrepared(connection->server, ""), error);
    if (columns == nullptr)
        return false;
    int n_columns = pq.PQnfields(columns);
    if (n_columns == 0)
        return source_request_set_error(request, ERROR_BAD_CONFIG,
                                        "sql must be a single read-only statement", nullptr, error);
    g_autofree Cell *cells = g_new(Cell, n_columns);
    for (int i = 0; i < n_columns; i++)
        cells[i] = cell_from_string(pq.PQfname(columns, i));
    if (!load_column_types(connection, columns, error) ||
        !driver_emit_row(request, sink, 0, (Row){cells, n_columns}, error))
        return false;
    g_autofree char *copy_sql = g_strdup_printf("COPY (%s\n) TO STDOUT", sql);
    g_autoptr(PGresult) copy_result = execute_statement(connection, copy_sql, nullptr, error);
    return copy_result != nullptr && stream_rows(connection, cells, n_columns, sink, error) &&
           (sink->on_row == driver_ignore_row || validate_snapshot(connection, error)) &&
           end_transaction(connection, error);
}

/* Returns the values of the first result column, one per line, or nullptr on failure. */
static char *query_first_column(const Connection *connection, const char *sql,
                                const char *parameter)
{
    g_autoptr(PGresult) result = execute_statement(connection, sql, parameter, nullptr);
    if (result == nullptr)
        return nullptr;
    GString *lines = g_string_new(nullptr);
    for (int row = 0; row < pq.PQntuples(result); row++)
        g_string_append_printf(lines, "%s\n", pq.PQgetvalue(result, row, 0));
    return g_string_free(lines, false);
}

/*
 * Implements Driver.get_fingerprint. The fingerprint includes the query plan, which expands views
 * and contains the values of constants such as 'today'.
 */
static bool get_fingerprint(void *data, const SourceRequest *request, const char *sql,
                            char **fingerprint)
{
    Connection *connection = data;
    connection->request = request;
    g_autofree char *explain_sql = g_strconcat("EXPLAIN (VERBOSE, COSTS OFF) ", sql, nullptr);
    /* A firewall may have dropped the idle connection without notifying either end. */
    connection->needs_cancel =
        begin_transaction(connection, g_get_monotonic_time() + PROBE_TIMEOUT_US, nullptr);
    g_autofree char *state = connection->needs_cancel
                                 ? query_first_column(connection, server_state_sql, nullptr)
                                 : nullptr;
    g_autofree char *plan =
        state != nullptr ? query_first_column(connection, explain_sql, nullptr) : nullptr;
    if (plan == nullptr)
        return false;
    if (g_strcmp0(plan, connection->plan) != 0) {
        g_autofree char *volatility =
            query_first_column(connection, postgres_plan_is_volatile_sql, plan);
        if (volatility == nullptr)
            return false;
        g_free(connection->plan);
        connection->plan = g_strdup(plan);
        connection->is_plan_immutable = *volatility == 'f';
    }
    if (!end_transaction(connection, nullptr))
        return false;
    *fingerprint = connection->is_plan_immutable ? g_strconcat(state, plan, nullptr) : nullptr;
    return true;
}

static bool set_snapshot(void *data, const SourceRequest *request, bool is_enabled, GError **error)
{
    Connection *connection = data;
    connection->request = request;
    connection->in_snapshot = false;
    bool ok = is_enabled ? begin_transaction(connection, request->deadline_us, error)
                         : end_transaction(connection, error);
    connection->in_snapshot = is_enabled;
    return ok;
}

static bool list_keys(void *connection, const SourceRequest *request, const RowSink *sink,
                      GError **error)
{
    return execute_query(connection, request, keys_sql, sink, error);
}

const Driver postgres_driver = {open_connection, close_connection, execute_query,   get_fingerprint,
                                set_snapshot,    list_keys,        get_column_types};
