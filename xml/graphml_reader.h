/* xml/graphml_reader.h: reads each <graph> of a GraphML document as a labelled multigraph. */
#pragma once

#include "common/text/rows.h"
#include "common/text/text_file.h"

typedef struct {
    /*
     * The names or ids of the GraphML keys that hold the vertex and edge labels. If a field is
     * nullptr, the reader selects the key automatically and fails if the choice is ambiguous.
     */
    const char *vertex_key, *edge_key;
    bool (*on_vertex)(void *context, Cell id, Cell label, GError **error);
    bool (*on_edge)(void *context, Cell from, Cell to, Cell label, uint64_t line, GError **error);
    /*
     * Called at the end of each graph. On failure, the callback may set `*line` to the line number
     * of the invalid edge.
     */
    bool (*on_graph_end)(void *context, uint64_t *line, GError **error);
    void *context;
    /* If a flag is set, the sink does not use those labels, so the reader selects no key. */
    bool ignores_vertex_labels, ignores_edge_labels;
    bool ignores_undeclared_keys; /* If true, only keys with a <key> element provide labels. */
} GraphmlSink;

/*
 * Parses `file` and passes its graphs to `sink`. Errors include the file name, line number and
 * cause.
 */
bool graphml_read(const TextFile *file, const GraphmlSink *sink, Budget *budget, GError **error);
