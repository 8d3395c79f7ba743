#include "common/mining/graphs/vertex_lists.h"

static inline bool is_vertex_used(const uint32_t *mapped_vertices, uint32_t n_vertices,
                                  uint32_t vertex)
{
    bool is_used = false;
    for (uint32_t i = 0; i < n_vertices; i++)
        is_used |= mapped_vertices[i] == vertex;
    return is_used;
}

/* Extends each embedding by `edge`. If `out` is nullptr, only counts the extensions. */
static inline __attribute__((always_inline)) uint32_t
extend_embeddings_by_edge(const VertexLists *lists, CodeEdge edge, uint32_t max_count,
                          uint32_t *out, bool *are_embeddings_complete)
{
    const IndexedGraph *graph = lists->graph;
    uint32_t n_vertices = lists->n_vertices;
    bool is_forward = edge.to == n_vertices;
    uint32_t length = 0;
    const uint32_t *mapped_vertices = lists->mapped_vertices;
    for (uint32_t i = 0; i < lists->n_embeddings; i++, mapped_vertices += n_vertices) {
        if ((graph->arc_bits[mapped_vertices[edge.from]] >> edge.arc % 32 & 1) == 0) {
            *are_embeddings_complete = false;
            continue;
        }
        const Neighbour *end =
            graph->neighbours + graph->neighbour_starts[mapped_vertices[edge.from] + 1];
        uint32_t previous_length = length;
        Neighbour first_neighbour = {edge.arc, is_forward ? 0 : mapped_vertices[edge.to]};
        for (const Neighbour *neighbour =
                 indexed_graph_seek_neighbour(graph, mapped_vertices[edge.from], first_neighbour);
             neighbour < end && neighbour->arc == edge.arc &&
             (is_forward || neighbour->vertex == first_neighbour.vertex);
             neighbour++) {
            if (is_forward && is_vertex_used(mapped_vertices, n_vertices, neighbour->vertex))
                continue;
            if (length++ == max_count)
                return length;
            for (uint32_t v = 0; out != nullptr && v < n_vertices + is_forward; v++)
                *out++ = v < n_vertices ? mapped_vertices[v] : neighbour->vertex;
        }
        *are_embeddings_complete &= length > previous_length;
    }
    return length;
}

bool vertex_lists_has_extension(const VertexLists *lists, CodeEdge edge)
{
    return extend_embeddings_by_edge(lists, edge, 0, nullptr, &(bool){true}) > 0;
}

uint32_t vertex_lists_extend(const VertexLists *lists, CodeEdge edge, uint32_t max_count,
                             uint32_t *out, bool *are_embeddings_complete)
{
    uint32_t length =
        extend_embeddings_by_edge(lists, edge, max_count, out, are_embeddings_complete);
    return length <= max_count ? length : 0;
}

void vertex_lists_find_candidates(const VertexLists *lists, uint32_t first_arc, uint32_t n_arcs,
                                  const uint32_t *candidates, uint64_t *candidate_set)
{
    const IndexedGraph *graph = lists->graph;
    uint32_t n_vertices = lists->n_vertices;
    const uint32_t *mapped_vertices = lists->mapped_vertices;
    for (uint32_t i = 0; i < lists->n_embeddings; i++, mapped_vertices += n_vertices) {
        uint32_t rightmost_vertex = mapped_vertices[n_vertices - 1];
        for (uint32_t position = graph->neighbour_starts[rightmost_vertex];
             position < graph->neighbour_starts[rightmost_vertex + 1]; position++) {
            Neighbour neighbour = graph->neighbours[position];
            uint32_t candidate = neighbour.arc - first_arc < n_arcs
                                     ? candidates[neighbour.arc - first_arc]
                                     : ARC_NONE;
            if (candidate != ARC_NONE && !candidate_set_contains(candidate_set, candidate))
                candidate_set[candidate / 64] |=
                    (uint64_t)!is_vertex_used(mapped_vertices, n_vertices - 1, neighbour.vertex)
                    << candidate % 64;
        }
    }
}
