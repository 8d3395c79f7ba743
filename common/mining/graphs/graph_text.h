/*
 * common/mining/graphs/graph_text.h: formats the vertices or edges of a result's patterns according
 * to a format string.
 */
#pragma once

#include "common/formats/escape.h"
#include "common/formats/list_formatter.h"

/*
 * Format strings for vertices and edges. They consist of literal text and these placeholders:
 * $n: the pattern's rank, starting at 1
 * $l: the label
 * $v, $V: the vertex or the edge's source vertex, and its label
 * $w, $W: the edge's target vertex, and its label
 * $>: ">" if edges are directed, otherwise empty
 */
typedef struct {
    const char *vertex, *edge;
    const char *separator;
    EscapeFunction escape;
} GraphFormats;

/*
 * Creates a formatter for the graph patterns of `result`, which is borrowed and must be ranked. If
 * the memory limit of `budget` is exceeded, the only valid operation on the returned object is
 * list_formatter_free().
 */
[[nodiscard]] ListFormatter *graph_text_new(const QueryResult *result, GraphFormats formats,
                                            Budget *budget);

/* Implements PayloadType.new_list_formatter for graphs. */
[[nodiscard]] ListFormatter *graph_text_from_syntax(const QueryResult *result, ListSyntax syntax,
                                                    Budget *budget);
