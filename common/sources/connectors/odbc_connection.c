#include "common/sources/connectors/odbc_connection.h"

#include "common/base/error.h"
#include "common/sources/connectors/database.h"
#include "common/sources/connectors/odbc_rows.h"
#include "common/sources/connectors/postgres_catalog.h"

constexpr unsigned CONNECT_TIMEOUT_S = 10;

/* These are SQL_COPT_SS_TXN_ISOLATION and SQL_TXN_SS_SNAPSHOT in Microsoft's msodbcsql.h. */
constexpr SQLINTEGER SQL_SERVER_ISOLATION_ATTRIBUTE = 1227;
constexpr uintptr_t SQL_SERVER_SNAPSHOT = 0x20;

static bool set_attribute(const OdbcConnection *connection, SQLINTEGER attribute, uintptr_t value)
{
    return SQL_SUCCEEDED(odbc.SQLSetConnectAttr(connection->connection_handle, attribute,
                                                odbc_encode_integer(value), SQL_IS_UINTEGER));
}

/* Appends `key`=`value`, with the value in braces only if it matches `special_character_pattern`.
 */
static void append_keyword(GString *text, const char *key, const char *value,
                           const char *special_character_pattern)
{
    if (value == nullptr)
        return;
    g_autoptr(GString) escaped_value = g_string_new(value);
    if (g_regex_match_simple(special_character_pattern, value, G_REGEX_RAW, 0)) {
        g_string_replace(escaped_value, "}", "}}", 0);
        g_string_append_c(g_string_prepend_c(escaped_value, '{'), '}');
    }
    g_string_append_printf(text, "%s%s=%s", g_str_has_suffix(text->str, ";") ? "" : ";", key,
                           escaped_value->str);
}

static OdbcDialect detect_dialect(const OdbcConnection *connection)
{
    char name[64] = "";
    odbc.SQLGetInfo(connection->connection_handle, SQL_DBMS_NAME, name, sizeof name / 2, nullptr);
    if (g_str_equal(name, "PostgreSQL"))
        return DIALECT_POSTGRES;
    if (g_str_equal(name, "MariaDB") || g_str_equal(name, "MySQL"))
        return DIALECT_MYSQL;
    return g_str_equal(name, "Microsoft SQL Server") ? DIALECT_SQL_SERVER : DIALECT_OTHER;
}

OdbcConnection *odbc_connect(const SourceRequest *request, char *quote, GError **error)
{
    g_autofree char *password = nullptr;
    if (!dynamic_loader_load(&odbc_library, error) ||
        !source_request_get_password(request, &password, error))
        return nullptr;
    g_autoptr(GString) connection_string =
        g_string_new(request->endpoint->address + strlen("odbc:"));
    /*
     * psqlODBC does not strip braces from a user name, and percent-decodes a password that is not
     * enclosed in braces.
     */
    append_keyword(connection_string, "UID", request->endpoint->user, "[;{}]|^\\s|\\s$");
    append_keyword(connection_string, "PWD", password, "[^A-Za-z0-9_.-]");
    g_autofree SQLWCHAR *utf16_text = odbc_to_utf16(connection_string->str);

    OdbcConnection *connection = g_new0(OdbcConnection, 1);
    odbc.SQLAllocHandle(SQL_HANDLE_ENV, nullptr, &connection->environment);
    odbc.SQLSetEnvAttr(connection->environment, SQL_ATTR_ODBC_VERSION,
                       odbc_encode_integer(SQL_OV_ODBC3), 0);
    odbc.SQLAllocHandle(SQL_HANDLE_DBC, connection->environment, &connection->connection_handle);
    set_attribute(connection, SQL_ATTR_LOGIN_TIMEOUT,
                  MIN(request->endpoint->timeout_s, CONNECT_TIMEOUT_S));
    if (!SQL_SUCCEEDED(odbc.SQLDriverConnectW(connection->connection_handle, nullptr, utf16_text,
                                              SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT))) {
        odbc_set_error(request, SQL_HANDLE_DBC, connection->connection_handle, "cannot connect",
                       error);
        odbc_disconnect(connection);
        return nullptr;
    }
    connection->dialect = detect_dialect(connection);
    char quote_characters[4] = "";
    odbc.SQLGetInfo(connection->connection_handle, SQL_IDENTIFIER_QUOTE_CHAR, quote_characters,
                    sizeof quote_characters, nullptr);
    if (quote_characters[0] > ' ')
        *quote = quote_characters[0];
    return connection;
}

void odbc_disconnect(OdbcConnection *connection)
{
    odbc.SQLEndTran(SQL_HANDLE_DBC, connection->connection_handle, SQL_ROLLBACK);
    odbc.SQLDisconnect(connection->connection_handle);
    odbc.SQLFreeHandle(SQL_HANDLE_DBC, connection->connection_handle);
    odbc.SQLFreeHandle(SQL_HANDLE_ENV, connection->environment);
    g_clear_pointer(&connection->column_types, g_array_unref);
    g_free(connection);
}

bool odbc_execute(const OdbcConnection *connection, const SourceRequest *request, const char *sql,
                  RowHandler handler, void *context, GError **error)
{
    SQLHANDLE statement = nullptr;
    if (!SQL_SUCCEEDED(
            odbc.SQLAllocHandle(SQL_HANDLE_STMT, connection->connection_handle, &statement)))
        return odbc_set_error(request, SQL_HANDLE_DBC, connection->connection_handle,
                              "the query failed", error);
    g_autofree SQLWCHAR *utf16_text = odbc_to_utf16(sql);
    bool is_successful =
        SQL_SUCCEEDED(odbc.SQLExecDirectW(statement, utf16_text, SQL_NTS)) ||
        odbc_set_error(request, SQL_HANDLE_STMT, statement, "the query failed", error);
    if (is_successful && handler != nullptr) {
        g_autoptr(GArray) types = odbc_describe_columns(statement, &(bool){false});
        is_successful = odbc_fetch_rows(statement, request, types,
                                        &(RowSink){driver_ignore_row, handler, context}, error);
    }
    odbc.SQLFreeHandle(SQL_HANDLE_STMT, statement);
    return is_successful;
}

/* Sets `*flag` if the first cell of the row is 1. */
static bool parse_flag_row(void *flag, Row row, [[maybe_unused]] GError **error)
{
    *(bool *)flag = cell_equal(row_get_cell(row, 0), cell_from_string("1"));
    return true;
}

static bool is_sql_server_option_enabled(const OdbcConnection *connection,
                                         const SourceRequest *request, const char *column)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT CAST(%s AS int) FROM sys.databases WHERE name = DB_NAME()", column);
    bool is_enabled = false;
    return odbc_execute(connection, request, sql, parse_flag_row, &is_enabled, nullptr) &&
           is_enabled;
}

/*
 * Sets the isolation level on SQL Server. Without row versioning, any level below SERIALIZABLE lets
 * even a single statement miss rows or read them twice.
 */
static bool set_sql_server_isolation(const OdbcConnection *connection, const SourceRequest *request,
                                     bool is_multi_statement)
{
    /*
     * SQL_SERVER_ISOLATION_ATTRIBUTE is an extension that not every driver supports, so the SQL
     * statement is the fallback.
     */
    if (is_sql_server_option_enabled(connection, request, "snapshot_isolation_state"))
        return set_attribute(connection, SQL_SERVER_ISOLATION_ATTRIBUTE, SQL_SERVER_SNAPSHOT) ||
               odbc_execute(connection, request, "SET TRANSACTION ISOLATION LEVEL SNAPSHOT",
                            nullptr, nullptr, nullptr);
    bool has_statement_snapshot =
        !is_multi_statement &&
        is_sql_server_option_enabled(connection, request, "is_read_committed_snapshot_on");
    return set_attribute(connection, SQL_ATTR_TXN_ISOLATION,
                         has_statement_snapshot ? SQL_TXN_READ_COMMITTED : SQL_TXN_SERIALIZABLE);
}

static bool set_isolation(const OdbcConnection *connection, const SourceRequest *request,
                          bool is_multi_statement)
{
    switch (connection->dialect) {
    case DIALECT_SQL_SERVER:
        return set_sql_server_isolation(connection, request, is_multi_statement);
    case DIALECT_POSTGRES:
    case DIALECT_MYSQL:
        /*
         * In PostgreSQL and MySQL, REPEATABLE READ is snapshot isolation, although the SQL standard
         * allows phantom rows at that level.
         */
        return set_attribute(connection, SQL_ATTR_TXN_ISOLATION, SQL_TXN_REPEATABLE_READ);
    default:
        return !is_multi_statement ||
               set_attribute(connection, SQL_ATTR_TXN_ISOLATION, SQL_TXN_SERIALIZABLE);
    }
}

bool odbc_begin_transaction(OdbcConnection *connection, const SourceRequest *request,
                            bool is_multi_statement, GError **error)
{
    /*
     * Each driver supports only some of the following read-only settings, so the transaction is
     * always rolled back.
     */
    set_attribute(connection, SQL_ATTR_ACCESS_MODE, SQL_MODE_READ_ONLY);
    if (!set_isolation(connection, request, is_multi_statement) ||
        !set_attribute(connection, SQL_ATTR_AUTOCOMMIT, SQL_AUTOCOMMIT_OFF))
        return odbc_set_error(request, SQL_HANDLE_DBC, connection->connection_handle,
                              "cannot begin a transaction with a consistent snapshot", error);
    if (connection->dialect != DIALECT_SQL_SERVER &&
        !odbc_execute(connection, request, "SET TRANSACTION READ ONLY", nullptr, nullptr, nullptr))
        odbc.SQLEndTran(SQL_HANDLE_DBC, connection->connection_handle, SQL_ROLLBACK);
    connection->in_transaction = true;
    return true;
}

bool odbc_validate_snapshot(const OdbcConnection *connection, const SourceRequest *request,
                            GError **error)
{
    bool has_rewritten_tables = false;
    if (connection->dialect == DIALECT_POSTGRES &&
        !odbc_execute(connection, request, postgres_rewritten_relations_sql, parse_flag_row,
                      &has_rewritten_tables, error))
        return false;
    return !has_rewritten_tables ||
           source_request_set_error(request, ERROR_BUSY, postgres_rewritten_relations_cause,
                                    nullptr, error);
}
