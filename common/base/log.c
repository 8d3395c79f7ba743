#include "common/base/log.h"

#include <stdio.h>
#include <time.h>

#include "common/base/error.h"

#define FIELD_PREFIX "FEDMINE_"

/*
 * The log levels, in order of decreasing severity. The first entry is for GLib's fatal errors and
 * criticals.
 */
static const struct {
    GLogLevelFlags flags;
    const char *name, *label, *syslog_priority;
} level_descriptors[] = {
    {G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL, nullptr, "CRITICAL", "2"},
    {(GLogLevelFlags)LOG_LEVEL_ERROR, "error", "ERROR", "3"},
    {(GLogLevelFlags)LOG_LEVEL_WARNING, "warning", "WARNING", "4"},
    {(GLogLevelFlags)LOG_LEVEL_INFO, "info", "INFO", "6"},
    {(GLogLevelFlags)LOG_LEVEL_DEBUG, "debug", "DEBUG", "7"},
};

static _Atomic LogLevel current_level = LOG_LEVEL_INFO;

static size_t find_level_index(GLogLevelFlags flags)
{
    size_t index = 0;
    while (index + 1 < G_N_ELEMENTS(level_descriptors) &&
           (level_descriptors[index].flags & flags) == 0)
        index++;
    return index;
}

void log_write(LogLevel level, LogFields fields, const char *format, ...)
{
    if (level > current_level)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GLogField entries[] = {
        {"GLIB_DOMAIN", "fedmine", -1},
        {"PRIORITY", level_descriptors[find_level_index((GLogLevelFlags)level)].syslog_priority,
         -1},
        {"MESSAGE", message, -1},
        {FIELD_PREFIX "JOB", fields.job, -1},
        {FIELD_PREFIX "SITE", fields.site, -1},
        {FIELD_PREFIX "USER", fields.user, -1},
    };
    size_t n_entries = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        if (entries[i].value != nullptr)
            entries[n_entries++] = entries[i];
    }
    g_log_structured_array((GLogLevelFlags)level, entries, n_entries);
}

static GLogWriterOutput write_event(GLogLevelFlags flags, const GLogField *fields, gsize n_fields,
                                    [[maybe_unused]] void *context)
{
    if ((unsigned)(flags & G_LOG_LEVEL_MASK) > current_level)
        return G_LOG_WRITER_HANDLED;
    struct tm utc_time;
    char timestamp[32];
    (void)strftime(timestamp, sizeof timestamp, "%FT%TZ ",
                   gmtime_r(&(time_t){time(nullptr)}, &utc_time));
    g_autoptr(GString) line = g_string_append(g_string_sized_new(255), timestamp);
    g_string_append(line, level_descriptors[find_level_index(flags)].label);
    GLogField message = {.value = ""};
    for (const GLogField *field = fields; field < fields + n_fields; field++) {
        if (g_str_equal(field->key, "MESSAGE")) {
            message = *field;
        } else if (g_str_has_prefix(field->key, FIELD_PREFIX)) {
            g_string_append(line, " [");
            for (const char *cursor = field->key + strlen(FIELD_PREFIX); *cursor != '\0'; cursor++)
                g_string_append_c(line, g_ascii_tolower(*cursor));
            g_string_append_c(line, '=');
            g_string_append_len(line, field->value, field->length);
            g_string_append_c(line, ']');
        }
    }
    g_string_append_c(line, ' ');
    g_string_append_len(line, message.value, message.length);
    for (size_t i = 0; i < line->len; i++) {
        if (g_ascii_iscntrl(line->str[i]))
            line->str[i] = ' ';
    }
    g_string_append_c(line, '\n');
    (void)fputs(line->str, stderr);
    return G_LOG_WRITER_HANDLED;
}

void log_install_writer(void)
{
    g_log_set_writer_func(write_event, nullptr, nullptr);
}

bool log_parse_level(const char *name, LogLevel *level, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(level_descriptors); i++) {
        if (g_strcmp0(name, level_descriptors[i].name) == 0) {
            *level = (LogLevel)level_descriptors[i].flags;
            return true;
        }
    }
    return error_set(error, ERROR_BAD_CONFIG,
                     "log-level: expected error, warning, info or debug, not \"%s\"", name);
}

void log_set_level(LogLevel level)
{
    current_level = level;
}

char *log_format_status(const GError *error)
{
    if (error == nullptr)
        return g_strdup("done");
    if (error_get_site(error) == nullptr)
        return g_strdup_printf("%s: %s", error_get_code_name(error), error->message);
    return g_strdup_printf("%s: site %s: %s", error_get_code_name(error), error_get_site(error),
                           error->message);
}
