#include "common/sources/connectors/driver.h"

#include <inttypes.h>
#include <string.h>

enum { CHECK_INTERVAL_ROWS = 1024 };

bool driver_emit_row(const SourceRequest *request, const RowSink *sink, uint64_t number, Row row,
                     GError **error)
{
    if ((number > 0 ? sink->on_row : sink->on_header)(sink->context, row, error))
        return number % CHECK_INTERVAL_ROWS != 0 || source_request_check(request, error);
    if (number > 0)
        g_prefix_error(error, "%s, row %" PRIu64 ": ", request->endpoint->name, number);
    else
        g_prefix_error(error, "%s: ", request->endpoint->name);
    return false;
}

bool driver_ignore_row([[maybe_unused]] void *context, [[maybe_unused]] Row row,
                       [[maybe_unused]] GError **error)
{
    return true;
}

char *driver_strip_semicolon(const char *sql)
{
    size_t length = strlen(sql);
    while (length > 0 && (sql[length - 1] == ';' || g_ascii_isspace(sql[length - 1])))
        length--;
    return g_strndup(sql, length);
}

char *driver_format_subquery(const char *sql)
{
    g_autofree char *statement = driver_strip_semicolon(sql);
    return g_strdup_printf("(%s\n) q", statement);
}
