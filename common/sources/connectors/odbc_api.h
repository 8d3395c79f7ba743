/* common/sources/connectors/odbc_api.h: the ODBC driver manager's functions, and their argument
 * types. */
#pragma once

#include <sql.h>
#include <sqlext.h>

#include "common/base/dynamic_loader.h"
#include "common/sources/connectors/source_request.h"

/* clang-format off */
#define ODBC_FUNCTIONS(X) \
    X(SQLAllocHandle) X(SQLFreeHandle) X(SQLSetEnvAttr) X(SQLSetConnectAttr) X(SQLSetStmtAttr) \
    X(SQLDriverConnectW) X(SQLDisconnect) X(SQLGetInfo) X(SQLGetDiagRecW) X(SQLExecDirectW) \
    X(SQLPrepareW) X(SQLExecute) X(SQLNumResultCols) X(SQLDescribeColW) X(SQLBindCol) \
    X(SQLFetch) X(SQLEndTran) X(SQLCancel) X(SQLFreeStmt) X(SQLTablesW) \
    X(SQLPrimaryKeysW) X(SQLForeignKeysW) X(SQLGetConnectAttrW) X(SQLColAttribute)
/* clang-format on */
LIBRARY_DECLARE_SHARED(odbc, ODBC_FUNCTIONS);

/* The size of a buffer for a name or a diagnostic message, in UTF-16 code units. */
constexpr int ODBC_MESSAGE_CODE_UNITS = 512;

/* Casts an integer attribute to the pointer type in which ODBC passes it. */
[[nodiscard]] SQLPOINTER odbc_encode_integer(uintptr_t value);

/* Converts `text` to UTF-16, replacing invalid UTF-8. The caller frees the result with g_free(). */
[[nodiscard]] SQLWCHAR *odbc_to_utf16(const char *text);

/* Sets `error` to `cause` and the first diagnostic record of `handle`. Returns false. */
bool odbc_set_error(const SourceRequest *request, SQLSMALLINT type, SQLHANDLE handle,
                    const char *cause, GError **error);
