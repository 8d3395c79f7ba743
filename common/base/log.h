/*
 * common/base/log.h: levelled, structured logging through GLib, in the log domain "fedmine". All
 * functions are thread-safe.
 */
#pragma once

#include <glib.h>

/*
 * Each value is the GLib level at which the event is logged. G_LOG_LEVEL_ERROR aborts and
 * G_LOG_LEVEL_CRITICAL denotes a programming error, so the scale starts at G_LOG_LEVEL_WARNING.
 */
typedef enum {
    LOG_LEVEL_ERROR = G_LOG_LEVEL_WARNING,   /* An operation failed and requires operator action. */
    LOG_LEVEL_WARNING = G_LOG_LEVEL_MESSAGE, /* Input was rejected, or a fallback is in use. */
    LOG_LEVEL_INFO = G_LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG = G_LOG_LEVEL_DEBUG,
} LogLevel;

/* The GLib fields FEDMINE_JOB, FEDMINE_SITE and FEDMINE_USER of an event. Each may be nullptr. */
typedef struct {
    const char *job, *site, *user;
} LogFields;

/* Passes an event to the process's GLib log writer, unless log_set_level() excludes `level`. */
void log_write(LogLevel level, LogFields fields, const char *format, ...) G_GNUC_PRINTF(3, 4);

#define log_error(...) log_write(LOG_LEVEL_ERROR, (LogFields){}, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, (LogFields){}, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, (LogFields){}, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, (LogFields){}, __VA_ARGS__)

/*
 * Installs a log writer that prints all events, including GLib's, to standard error as "TIME LEVEL
 * [job=ID] MESSAGE". Control characters are replaced, so that each event occupies one line. GLib
 * allows one writer per process, so only main() may call this function, once.
 */
void log_install_writer(void);

/* Parses "error", "warning", "info" or "debug". */
[[nodiscard]] bool log_parse_level(const char *name, LogLevel *level, GError **error);

/* Discards events that are less severe than `level`. The initial level is LOG_LEVEL_INFO. */
void log_set_level(LogLevel level);

/*
 * Formats `error` as "Code: site NAME: message", or returns "done" for nullptr. Free the result
 * with g_free().
 */
char *log_format_status(const GError *error);
