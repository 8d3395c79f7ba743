/* Text is fetched as UTF-16, the only encoding that all ODBC drivers handle consistently. */
#include "common/sources/connectors/odbc_rows.h"

#include "common/base/error.h"
#include "common/sources/connectors/driver.h"

constexpr size_t CELL_MAX_CODE_UNITS = 32768;

/* The buffer that is bound to one column. */
typedef struct {
    SQLSMALLINT c_type;
    ValueKind kind;
    SQLLEN byte_count;
    ValueBuffer buffer;
    union {
        SQLWCHAR units[CELL_MAX_CODE_UNITS];
        SQLCHAR bit;
        SQLREAL float32;
        SQLDOUBLE float64;
    } value;
} ColumnBinding;

static ValueKind get_value_kind(SQLSMALLINT sql_type)
{
    switch (sql_type) {
    case SQL_BIT:
        return VALUE_BOOLEAN;
    case SQL_NUMERIC:
    case SQL_DECIMAL:
        return VALUE_DECIMAL;
    case SQL_REAL:
        return VALUE_FLOAT32;
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return VALUE_FLOAT64;
    case SQL_GUID:
        return VALUE_UUID;
    case SQL_BINARY:
        return VALUE_BINARY;
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
        return VALUE_BINARY_OR_TEXT;
    default:
        return VALUE_TEXT;
    }
}

GArray *odbc_describe_columns(SQLHANDLE statement, bool *has_unknown_type)
{
    GArray *types = g_array_new(false, false, sizeof(ColumnType));
    SQLSMALLINT column_count = 0;
    odbc.SQLNumResultCols(statement, &column_count);
    for (SQLUSMALLINT column = 1; column <= column_count; column++) {
        SQLLEN sql_type = SQL_UNKNOWN_TYPE;
        char type_name[64] = "";
        odbc.SQLColAttribute(statement, column, SQL_DESC_CONCISE_TYPE, nullptr, 0, nullptr,
                             &sql_type);
        odbc.SQLColAttribute(statement, column, SQL_DESC_TYPE_NAME, type_name, sizeof type_name / 2,
                             &(SQLSMALLINT){0}, nullptr);
        ColumnType type = {.kind = get_value_kind((SQLSMALLINT)sql_type)};
        /*
         * psqlODBC describes a boolean as VARCHAR by default. A bytea is always formatted in
         * hexadecimal, to match the libpq driver.
         */
        if (g_str_equal(type_name, "bool"))
            type.kind = VALUE_BOOLEAN;
        else if (g_str_equal(type_name, "bytea"))
            type.kind = VALUE_BINARY;
        *has_unknown_type |= g_str_equal(type_name, "unknown");
        g_array_append_val(types, type);
    }
    return types;
}

/*
 * Returns the C type in which to fetch values of `kind`. A driver's conversion to text would round
 * floating-point numbers and reject binary data.
 */
static SQLSMALLINT get_c_type(ValueKind kind)
{
    if (kind == VALUE_BOOLEAN)
        return SQL_C_BIT;
    if (kind == VALUE_FLOAT32 || kind == VALUE_FLOAT64)
        return kind == VALUE_FLOAT32 ? SQL_C_FLOAT : SQL_C_DOUBLE;
    return kind == VALUE_BINARY || kind == VALUE_BINARY_OR_TEXT ? SQL_C_BINARY : SQL_C_WCHAR;
}

/* Converts the bound value to `*cell`, and adds any memory that the cell needs to `allocations`. */
static bool convert_value(const SourceRequest *request, ColumnBinding *binding,
                          GPtrArray *allocations, Cell *cell, GError **error)
{
    *cell = cell_from_string("");
    if (binding->byte_count == SQL_NULL_DATA)
        return true;
    if (binding->c_type == SQL_C_BIT) {
        *cell = cell_from_string(binding->value.bit != 0 ? "true" : "false");
        return true;
    }
    if (binding->c_type == SQL_C_FLOAT || binding->c_type == SQL_C_DOUBLE) {
        double number =
            binding->c_type == SQL_C_FLOAT ? binding->value.float32 : binding->value.float64;
        *cell = value_format_float(binding->kind, number, &binding->buffer);
        return true;
    }
    if (binding->byte_count < 0 || (size_t)binding->byte_count >= sizeof binding->value)
        return source_request_set_error(
            request, ERROR_BAD_DATA,
            "a value exceeds the limit of 32767 characters; remove its column from the query",
            nullptr, error);
    if (binding->c_type == SQL_C_BINARY) {
        GString *hex_text = g_string_new(nullptr);
        *cell = value_format_binary(
            binding->kind, (Cell){(const char *)&binding->value, binding->byte_count}, hex_text);
        g_ptr_array_add(allocations, g_string_free(hex_text, false));
        return true;
    }
    glong code_unit_count = 0;
    glong length = 0;
    char *text = g_utf16_to_utf8(binding->value.units, binding->byte_count / 2, &code_unit_count,
                                 &length, nullptr);
    g_ptr_array_add(allocations, text);
    if (text == nullptr || code_unit_count != binding->byte_count / 2)
        return source_request_set_error(request, ERROR_BAD_DATA, "a value is not valid text",
                                        nullptr, error);
    *cell = value_normalize(binding->kind, (Cell){text, length}, &binding->buffer);
    return true;
}

static bool emit_row(const SourceRequest *request, ColumnBinding *bindings, guint column_count,
                     uint64_t row_number, const RowSink *sink, GError **error)
{
    g_autofree Cell *cells = g_new(Cell, column_count);
    g_autoptr(GPtrArray) allocations = g_ptr_array_new_full(column_count, g_free);
    for (guint i = 0; i < column_count; i++) {
        if (!convert_value(request, &bindings[i], allocations, &cells[i], error))
            return false;
    }
    return driver_emit_row(request, sink, row_number, (Row){cells, column_count}, error);
}

static bool load_column_name(SQLHANDLE statement, guint index, ColumnBinding *binding)
{
    SQLSMALLINT code_unit_count = 0;
    SQLRETURN status = odbc.SQLDescribeColW(statement, (SQLUSMALLINT)(index + 1),
                                            binding->value.units, ODBC_MESSAGE_CODE_UNITS,
                                            &code_unit_count, nullptr, nullptr, nullptr, nullptr);
    binding->c_type = SQL_C_WCHAR;
    binding->byte_count = 2 * (SQLLEN)MIN(code_unit_count, ODBC_MESSAGE_CODE_UNITS - 1);
    return SQL_SUCCEEDED(status);
}

static bool bind_column(SQLHANDLE statement, guint index, ColumnType type, ColumnBinding *binding)
{
    binding->kind = type.array_delimiter == '\0' ? type.kind : VALUE_TEXT;
    binding->c_type = get_c_type(binding->kind);
    return SQL_SUCCEEDED(odbc.SQLBindCol(statement, (SQLUSMALLINT)(index + 1), binding->c_type,
                                         &binding->value, sizeof binding->value,
                                         &binding->byte_count));
}

bool odbc_fetch_rows(SQLHANDLE statement, const SourceRequest *request, const GArray *types,
                     const RowSink *sink, GError **error)
{
    budget_auto ColumnBinding *bindings =
        budget_alloc0(request->budget, types->len, sizeof *bindings);
    if (bindings == nullptr)
        return budget_check(request->budget, error);
    bool is_successful = types->len > 0;
    for (guint i = 0; is_successful && i < types->len; i++)
        is_successful = load_column_name(statement, i, &bindings[i]);
    if (is_successful && !emit_row(request, bindings, types->len, 0, sink, error))
        return false;
    for (guint i = 0; is_successful && i < types->len; i++)
        is_successful =
            bind_column(statement, i, g_array_index(types, ColumnType, i), &bindings[i]);
    if (!is_successful)
        return odbc_set_error(request, SQL_HANDLE_STMT, statement, "the query failed", error);
    for (uint64_t row_number = 1;; row_number++) {
        SQLRETURN status = odbc.SQLFetch(statement);
        if (!SQL_SUCCEEDED(status))
            return status == SQL_NO_DATA || odbc_set_error(request, SQL_HANDLE_STMT, statement,
                                                           "fetching a row failed", error);
        if (!emit_row(request, bindings, types->len, row_number, sink, error))
            return false;
    }
}
