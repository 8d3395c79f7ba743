/*
 * common/append/event_lines.h: parses events from unbounded text input, one per line.
 *
 * If neither columns nor a delimiter are configured, a line is a list of whitespace-separated
 * items. Otherwise it is CSV.
 */
#pragma once

#include "common/append/event_rows.h"

enum { EVENT_LINE_MAX_BYTES = 1 << 20 };

typedef struct EventLines EventLines;

/*
 * Creates a line parser. `format` and `writer` must outlive the parser. Fails with
 * ERROR_BAD_REQUEST or ERROR_BAD_DATA.
 */
[[nodiscard]] EventLines *event_lines_new(const EventFormat *format, BatchWriter *writer,
                                          GError **error);
void event_lines_free(EventLines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventLines, event_lines_free)

/* Returns whether the next non-blank line will be parsed as the header. */
bool event_lines_needs_header(const EventLines *lines);

/* Returns the header line, or nullptr if there is none. */
const char *event_lines_get_header(const EventLines *lines);

/*
 * Makes the parser treat the next line as a header if that line shares a column name with the
 * current header, and otherwise as an event.
 */
void event_lines_expect_header(EventLines *lines);

/* Returns the first unquoted line feed or carriage return between `line` and `end`, or nullptr. */
const char *event_lines_find_line_end(const EventLines *lines, const char *line, const char *end);

/*
 * Parses `line`, which excludes the line terminator. On failure no event is written; after an
 * invalid header, a header is still expected.
 */
bool event_lines_add(EventLines *lines, Cell line, GError **error);

/* Returns whether the line that was just rejected as a header has a single cell. */
bool event_lines_has_title_line(const EventLines *lines);
