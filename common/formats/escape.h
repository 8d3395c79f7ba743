/*
 * common/formats/escape.h: escapes untrusted text for each output format.
 *
 * Each function appends `text` to `out`. Invalid UTF-8, which a file name in a message may contain,
 * is replaced by U+FFFD.
 */
#pragma once

#include <glib.h>

typedef void (*EscapeFunction)(GString *out, const char *text);

/* Escapes control characters and bidirectional formatting characters in the form \u001b. */
void escape_terminal(GString *out, const char *text);

/*
 * Appends the item `text` like escape_terminal(), and adds CSV-style quotes if `text` could be
 * mistaken for two items or for a rule.
 */
void escape_terminal_item(GString *out, const char *text);

/*
 * Appends the graph label `text` like escape_terminal(). A label that could be mistaken for edge
 * syntax is written as a JSON string.
 */
void escape_terminal_label(GString *out, const char *text);

/* Appends `text` to `out` as a quoted string that Graphviz renders literally. */
void escape_dot(GString *out, const char *text);

/* Appends `text` to `out` as a quoted JSON string. */
void escape_json(GString *out, const char *text);

/* Escapes `text` for XML element content or attribute values. */
void escape_xml(GString *out, const char *text);

/*
 * Appends a complete quoted CSV cell. A backslash is inserted before each backslash, and wherever a
 * spreadsheet might detect the start of a formula. To unescape, drop each such backslash and retain
 * the next character.
 */
void escape_csv(GString *out, const char *text);

/*
 * Escapes one entry of a list inside a quoted CSV cell like escape_csv(), and also escapes commas
 * with a backslash.
 */
void escape_csv_entry(GString *out, const char *text);

/* Escapes `text` like escape_csv_entry(), and also its braces, which delimit nested lists. */
void escape_csv_nested_entry(GString *out, const char *text);
