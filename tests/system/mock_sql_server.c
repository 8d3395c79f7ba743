/*
 * A mock ODBC driver that implements SQL Server's documented behavior for isolation levels and
 * derived tables.
 *
 * Every query returns one row in which each value is 1, except that an item or label column
 * contains the name of the current isolation level. The connection string may contain "snapshot" or
 * "versioning" to enable ALLOW_SNAPSHOT_ISOLATION or READ_COMMITTED_SNAPSHOT, and "standard" to
 * reject Microsoft's connection attribute.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): ODBC abbreviates names */
#include <sql.h>
#include <sqlext.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr SQLINTEGER SQL_COPT_SS_TXN_ISOLATION = 1227;
constexpr uintptr_t SQL_TXN_SS_SNAPSHOT = 0x20;
constexpr int MAX_COLUMNS = 3;

typedef struct MockHandle {
    struct MockHandle *parent;
    char text[4096]; /* The connection string or the statement. */
    uintptr_t isolation_level;
    const char *error_message;
    int column_count;
    char column_names[MAX_COLUMNS][16];
    const char *row[MAX_COLUMNS];
    SQLWCHAR *column_buffers[MAX_COLUMNS];
    SQLLEN *byte_counts[MAX_COLUMNS];
} MockHandle;

static void store_text(MockHandle *handle, const SQLWCHAR *text)
{
    for (size_t i = 0; i + 1 < sizeof handle->text && text[i] != 0; i++)
        handle->text[i] = (char)text[i];
}

static SQLSMALLINT write_utf16(SQLWCHAR *output, const char *text)
{
    for (size_t i = 0; i <= strlen(text); i++)
        output[i] = (unsigned char)text[i];
    return (SQLSMALLINT)strlen(text);
}

static bool contains_text(const MockHandle *handle, const char *text)
{
    return strstr(handle->text, text) != nullptr;
}

static const char *get_isolation_name(const MockHandle *connection)
{
    switch (connection->isolation_level) {
    case SQL_TXN_SS_SNAPSHOT:
        return "snapshot";
    case SQL_TXN_SERIALIZABLE:
        return "serializable";
    case SQL_TXN_REPEATABLE_READ:
        return "repeatable read";
    default:
        return "read committed";
    }
}

SQLRETURN SQLAllocHandle(SQLSMALLINT, SQLHANDLE parent, SQLHANDLE *output)
{
    MockHandle *handle = *output = calloc(1, sizeof *handle);
    handle->parent = parent;
    return SQL_SUCCESS;
}

SQLRETURN SQLFreeHandle(SQLSMALLINT, SQLHANDLE handle)
{
    free(handle);
    return SQL_SUCCESS;
}

SQLRETURN SQLDriverConnectW(SQLHDBC connection, SQLHWND, SQLWCHAR *text, SQLSMALLINT, SQLWCHAR *,
                            SQLSMALLINT, SQLSMALLINT *, SQLUSMALLINT)
{
    store_text(connection, text);
    return SQL_SUCCESS;
}

SQLRETURN SQLGetInfoW(SQLHDBC, SQLUSMALLINT type, SQLPOINTER output, SQLSMALLINT, SQLSMALLINT *)
{
    if (type == SQL_DBMS_NAME || type == SQL_DRIVER_ODBC_VER)
        write_utf16(output, type == SQL_DBMS_NAME ? "Microsoft SQL Server" : "03.00");
    else if (type == SQL_TXN_ISOLATION_OPTION)
        *(SQLUINTEGER *)output = 0xf | SQL_TXN_SS_SNAPSHOT;
    else
        return SQL_ERROR;
    return SQL_SUCCESS;
}

SQLRETURN SQLSetConnectAttrW(SQLHDBC connection, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER)
{
    if (attribute == SQL_COPT_SS_TXN_ISOLATION && contains_text(connection, "standard"))
        return SQL_ERROR;
    if (attribute == SQL_COPT_SS_TXN_ISOLATION || attribute == SQL_ATTR_TXN_ISOLATION)
        ((MockHandle *)connection)->isolation_level = (uintptr_t)value;
    return SQL_SUCCESS;
}

SQLRETURN SQLPrepareW(SQLHSTMT handle, SQLWCHAR *sql, SQLINTEGER)
{
    MockHandle *statement = handle;
    MockHandle *connection = statement->parent;
    store_text(statement, sql);
    statement->column_count =
        sscanf(statement->text, "SELECT %15[^, ], %15[^, ], %15[^, ]", statement->column_names[0],
               statement->column_names[1], statement->column_names[2]);
    for (int i = 0; i < statement->column_count; i++) {
        bool is_text = strcmp(statement->column_names[i], "item") == 0 ||
                       strcmp(statement->column_names[i], "label") == 0;
        statement->row[i] = is_text ? get_isolation_name(connection) : "1";
    }
    if (contains_text(statement, "snapshot_isolation_state"))
        statement->row[0] = contains_text(connection, "snapshot") ? "1" : "0";
    else if (contains_text(statement, "is_read_committed_snapshot_on"))
        statement->row[0] = contains_text(connection, "versioning") ? "1" : "0";
    else if (contains_text(statement, "ISOLATION LEVEL SNAPSHOT"))
        connection->isolation_level = SQL_TXN_SS_SNAPSHOT;
    else if (contains_text(statement, "READ ONLY"))
        statement->error_message = "Incorrect syntax near the keyword 'READ'";
    else if (contains_text(statement, "FROM (") && contains_text(statement, "ORDER BY"))
        statement->error_message = "The ORDER BY clause is invalid in derived tables";
    return statement->error_message != nullptr ? SQL_ERROR : SQL_SUCCESS;
}

SQLRETURN SQLExecDirectW(SQLHSTMT statement, SQLWCHAR *sql, SQLINTEGER length)
{
    return SQLPrepareW(statement, sql, length);
}

SQLRETURN SQLGetDiagRecW(SQLSMALLINT, SQLHANDLE handle, SQLSMALLINT record, SQLWCHAR *state,
                         SQLINTEGER *native_code, SQLWCHAR *message, SQLSMALLINT,
                         SQLSMALLINT *length)
{
    const char *text = ((MockHandle *)handle)->error_message;
    if (text == nullptr || record != 1)
        return SQL_NO_DATA;
    write_utf16(state, "42000");
    *native_code = 0;
    *length = write_utf16(message, text);
    return SQL_SUCCESS;
}

/* unixODBC calls SQLGetDiagRecW() only if the driver also exports SQLGetDiagFieldW(). */
SQLRETURN SQLGetDiagFieldW(SQLSMALLINT, SQLHANDLE, SQLSMALLINT, SQLSMALLINT, SQLPOINTER,
                           SQLSMALLINT, SQLSMALLINT *)
{
    return SQL_NO_DATA;
}

SQLRETURN SQLNumResultCols(SQLHSTMT statement, SQLSMALLINT *count)
{
    *count = (SQLSMALLINT)((MockHandle *)statement)->column_count;
    return SQL_SUCCESS;
}

SQLRETURN SQLDescribeColW(SQLHSTMT statement, SQLUSMALLINT column, SQLWCHAR *name, SQLSMALLINT,
                          SQLSMALLINT *length, SQLSMALLINT *, SQLULEN *, SQLSMALLINT *,
                          SQLSMALLINT *)
{
    *length = write_utf16(name, ((MockHandle *)statement)->column_names[column - 1]);
    return SQL_SUCCESS;
}

SQLRETURN SQLBindCol(SQLHSTMT statement, SQLUSMALLINT column, SQLSMALLINT, SQLPOINTER target,
                     SQLLEN, SQLLEN *byte_count)
{
    ((MockHandle *)statement)->column_buffers[column - 1] = target;
    ((MockHandle *)statement)->byte_counts[column - 1] = byte_count;
    return SQL_SUCCESS;
}

SQLRETURN SQLFetch(SQLHSTMT handle)
{
    MockHandle *statement = handle;
    if (statement->row[0] == nullptr)
        return SQL_NO_DATA;
    for (int i = 0; i < statement->column_count; i++)
        *statement->byte_counts[i] =
            (SQLLEN)sizeof(SQLWCHAR) * write_utf16(statement->column_buffers[i], statement->row[i]);
    statement->row[0] = nullptr;
    return SQL_SUCCESS;
}

SQLRETURN SQLExecute(SQLHSTMT)
{
    return SQL_SUCCESS;
}

SQLRETURN SQLSetEnvAttr(SQLHENV, SQLINTEGER, SQLPOINTER, SQLINTEGER)
{
    return SQL_SUCCESS;
}

SQLRETURN SQLEndTran(SQLSMALLINT, SQLHANDLE, SQLSMALLINT)
{
    return SQL_SUCCESS;
}

SQLRETURN SQLDisconnect(SQLHDBC)
{
    return SQL_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
