#include "common/sources/connectors/odbc_api.h"

#include "common/base/error.h"

LIBRARY_DEFINE_SHARED(odbc, "libodbc.so.2", "libodbc2", ODBC_FUNCTIONS);

/* MySQL and MariaDB report this error for a table that was rebuilt after the snapshot. */
constexpr SQLINTEGER MYSQL_TABLE_DEFINITION_CHANGED = 1412;

SQLPOINTER odbc_encode_integer(uintptr_t value)
{
    return (SQLPOINTER)value; /* NOLINT(performance-no-int-to-ptr): how ODBC passes numbers */
}

SQLWCHAR *odbc_to_utf16(const char *text)
{
    g_autofree char *valid_utf8 = g_utf8_make_valid(text, -1);
    return g_utf8_to_utf16(valid_utf8, -1, nullptr, nullptr, nullptr);
}

bool odbc_set_error(const SourceRequest *request, SQLSMALLINT type, SQLHANDLE handle,
                    const char *cause, GError **error)
{
    SQLWCHAR sql_state[SQL_SQLSTATE_SIZE + 1] = {};
    SQLWCHAR utf16_message[ODBC_MESSAGE_CODE_UNITS] = {};
    SQLINTEGER native_code = 0;
    odbc.SQLGetDiagRecW(type, handle, 1, sql_state, &native_code, utf16_message,
                        ODBC_MESSAGE_CODE_UNITS - 1, &(SQLSMALLINT){0});
    g_autofree char *message = g_utf16_to_utf8(utf16_message, -1, nullptr, nullptr, nullptr);
    /* SQLSTATE class 40 is a rollback after a serialization failure or a deadlock. */
    if ((sql_state[0] == '4' && sql_state[1] == '0') ||
        native_code == MYSQL_TABLE_DEFINITION_CHANGED)
        return source_request_set_error(
            request, ERROR_BUSY, "the query conflicted with another transaction", message, error);
    bool is_connection_lost = type == SQL_HANDLE_STMT &&
                              ((sql_state[0] == '0' && sql_state[1] == '8') ||
                               (sql_state[0] == '5' && sql_state[1] == '7' && sql_state[2] == 'P'));
    bool is_config_error = sql_state[0] == '4' || sql_state[0] == 'I';
    return source_request_set_error(
        request, is_config_error ? ERROR_BAD_CONFIG : ERROR_IO,
        is_connection_lost ? "the connection was lost during the read" : cause, message, error);
}
