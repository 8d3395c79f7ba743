/*
 * common/sources/graph_mapping/scanner.h: the tokenizer for the values in a mapping file.
 *
 * A name consists of letters, digits and _, or is any text in [brackets]. A string is in 'quotes'.
 * In both, the closing delimiter is escaped by doubling it. Errors are ERROR_BAD_CONFIG.
 */
#pragma once

#include <glib.h>

typedef struct {
    const char *cursor;
} Scanner;

/* Skips whitespace and returns the next character, or NUL at the end. */
char scanner_peek(Scanner *scanner);

/*
 * Consumes `token` if it is the next token of `scanner`, and returns whether it was consumed. A
 * keyword must match an entire identifier, ignoring case.
 */
bool scanner_accept(Scanner *scanner, const char *token);
bool scanner_expect(Scanner *scanner, const char *token, GError **error);
bool scanner_expect_end(Scanner *scanner, GError **error);

/*
 * Reads a bare or bracketed name. This function and scanner_read_string() return a newly allocated
 * string, or nullptr on failure.
 */
char *scanner_read_name(Scanner *scanner, GError **error);
char *scanner_read_string(Scanner *scanner, GError **error);

/* Appends `name` to `out`, quoted if necessary so that scanner_read_name() can parse it. */
void scanner_write_name(GString *out, const char *name);
