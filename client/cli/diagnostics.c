#include "client/cli/diagnostics.h"

#include <stdio.h>

#include "common/base/error.h"
#include "common/formats/escape.h"

void diagnostics_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    /* Messages quote files and remote hosts, so terminal control characters are escaped. */
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) escaped_message = g_string_new("fedmine: ");
    for (char **line = lines; *line != nullptr; line++) {
        escape_terminal(escaped_message, *line);
        g_string_append_c(escaped_message, '\n');
    }
    (void)fputs(escaped_message->str, stderr);
}

void diagnostics_print_error(const GError *error)
{
    if (error_get_site(error) != nullptr)
        diagnostics_print("site %s: %s", error_get_site(error), error->message);
    else
        diagnostics_print("%s", error->message);
}

void diagnostics_print_warnings(const QueryResult *result)
{
    for (uint32_t i = 0; i < result->n_sites; i++) {
        const ResultSite *site = &result->sites[i];
        if (site->missing_reason != nullptr)
            diagnostics_print("the result excludes site %s: %s", site->name, site->missing_reason);
    }
    for (guint i = 0; i < result->notes->len; i++)
        diagnostics_print("%s", (const char *)result->notes->pdata[i]);
}

void diagnostics_print_read_report([[maybe_unused]] void *context, const ReadReport *report)
{
    g_autofree char *line = read_report_format_line(report);
    diagnostics_print("%s: %s", report->file_name, line);
}
