#include "common/dataset/read_report.h"

#include <inttypes.h>

ReadReport *read_report_new(const char *file_name, const char *format)
{
    ReadReport report = {.file_name = g_strdup(file_name),
                         .format = format,
                         .details = g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&report, sizeof report);
}

ReadReport *read_report_copy(const ReadReport *report)
{
    ReadReport *copy = g_memdup2(report, sizeof *report);
    copy->file_name = g_strdup(report->file_name);
    copy->details = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < report->details->len; i++)
        g_ptr_array_add(copy->details, g_strdup(report->details->pdata[i]));
    return copy;
}

void read_report_free(ReadReport *report)
{
    if (report == nullptr)
        return;
    g_free(report->file_name);
    g_ptr_array_unref(report->details);
    g_free(report);
}

void read_report_add_detail(ReadReport *report, const char *format, ...)
{
    if (report == nullptr)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(report->details, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void append_count(GString *line, uint64_t count, const char *noun)
{
    g_string_append_printf(line, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

char *read_report_format_line(const ReadReport *report)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    g_string_printf(line, "read as %s", report->format);
    if (report->layout != nullptr)
        g_string_append_printf(line, ", %s layout", report->layout);
    for (guint i = 0; i < report->details->len; i++)
        g_string_append_printf(line, ", %s", (const char *)report->details->pdata[i]);
    g_string_append(line, ": ");
    if (report->n_rows > 0) {
        append_count(line, report->n_rows, "row");
        g_string_append(line, " into ");
    }
    append_count(line, report->n_baskets, report->has_graphs ? "graph" : "basket");
    for (size_t i = 0; i < line->len; i++) {
        if (g_ascii_iscntrl(line->str[i]))
            line->str[i] = ' ';
    }
    return g_utf8_make_valid(line->str, (gssize)line->len);
}
