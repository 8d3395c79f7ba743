/*
 * common/dataset/graph_builder.h: appends graphs to a segment, one at a time.
 *
 * A vertex id is an arbitrary string, and an edge may precede its endpoints. Labels are normalised
 * like items, except that they may be empty. Vertices and edges with an ignored label are omitted,
 * as are the edges of an omitted vertex.
 */
#pragma once

#include "common/dataset/segment.h"
#include "common/text/rows.h"

typedef struct GraphBuilder GraphBuilder;

constexpr size_t GRAPH_VERTEX_ID_BYTES = 10;

/*
 * Formats `number` in `digits` as a vertex id. A builder resolves consecutive numeric ids without a
 * hash table.
 */
static inline Cell graph_format_vertex_id(uint32_t number, char digits[GRAPH_VERTEX_ID_BYTES])
{
    char *cursor = digits + GRAPH_VERTEX_ID_BYTES;
    do {
        *--cursor = (char)('0' + number % 10);
    } while ((number /= 10) > 0);
    return (Cell){cursor, (size_t)(digits + GRAPH_VERTEX_ID_BYTES - cursor)};
}

/*
 * Creates a builder. `segment` must be empty and must outlive the builder. Call
 * segment_builder_finish() after the last graph.
 */
[[nodiscard]] GraphBuilder *graph_builder_new(SegmentBuilder *segment);
void graph_builder_free(GraphBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphBuilder, graph_builder_free)

/* Adds a vertex to the open graph. A vertex may be repeated, but only with the same label. */
bool graph_builder_add_vertex(GraphBuilder *builder, Cell id, Cell label, GError **error);

/*
 * Adds an edge to the open graph. `location`, such as a line number, identifies the edge in errors.
 */
bool graph_builder_add_edge(GraphBuilder *builder, Cell from, Cell to, Cell label,
                            uint64_t location, GError **error);

/*
 * Sets the category of the open graph. A source that has categories must call this for every graph,
 * with an empty `name` for an uncategorised graph.
 */
bool graph_builder_set_category(GraphBuilder *builder, Cell name, GError **error);

/*
 * Declares that a vertex labelled `label` also matches `parent`, which may itself have a parent.
 * May be called at any time and repeatedly. Fails on a second parent or a cycle.
 */
bool graph_builder_set_parent(GraphBuilder *builder, Cell label, Cell parent, GError **error);

/*
 * Closes the open graph, which may be empty. If an edge has an undeclared endpoint, fails and sets
 * `*location` to the edge's location.
 */
bool graph_builder_end_graph(GraphBuilder *builder, uint64_t *location, GError **error);
