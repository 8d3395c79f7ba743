/*
 * common/text/list_syntax.h: parses a list in one cell, as SQL, Spark, Python and R print lists:
 * {a,b}, ARRAY['a'], [a, b], WrappedArray(a, b), ['a' 'b'], frozenset({'a'}), ('a',), c("a", "b").
 */
#pragma once

#include "common/text/rows.h"

typedef enum {
    LIST_NONE,
    LIST_BRACKETED, /* Text in brackets, such as [a, b], which could also be a single value. */
    LIST_EXPLICIT,  /* A list with a constructor name or a quoted first element. */
} ListKind;

typedef struct {
    ListKind kind;
    Cell unread_text;
    bool has_quotes;         /* True if the list contains a quotation mark. */
    bool is_space_separated; /* True for unquoted numbers without commas, as in [1 2 3]. */
} ListParser;

/* Starts parsing the trimmed `cell`. The result's `kind` is LIST_NONE if `cell` is not a list. */
ListParser list_parser_start(Cell cell);

typedef enum { ELEMENT_END, ELEMENT_QUOTED, ELEMENT_UNQUOTED, ELEMENT_MALFORMED } ElementKind;

/*
 * Reads the next element, flattening nested lists, and points `element` at its unescaped text.
 * `buffer` may be used for that text, and must have as many bytes as the cell.
 */
ElementKind list_parser_read_element(ListParser *parser, char *buffer, Cell *element);
