#include "common/graph/graph_tree.h"

typedef struct {
    uint16_t n_vertices, n_edges;
} NodeSize;

GraphTree *graph_tree_new(const ArcTable *table, Budget *budget)
{
    g_autoptr(GraphTree) tree = g_new0(GraphTree, 1);
    tree->budget = budget;
    tree->n_arcs = table->n_arcs;
    tree->arcs = budget_alloc(budget, table->n_arcs, sizeof *tree->arcs);
    if (tree->arcs == nullptr)
        return nullptr;
    for (uint32_t id = 0; id < table->n_arcs; id++) {
        const Arc *arc = &table->arcs[id];
        tree->arcs[id] =
            (GraphTreeArc){table->labels[arc->from].text_id, arc->label,
                           table->labels[arc->to].text_id, arc->is_reversed && table->is_directed};
        tree->edge_kind_count += arc->first_copy == id && arc->reverse_arc >= id;
        tree->max_arc_count = MAX(tree->max_arc_count, id + 1 - table->labels[arc->from].first_arc);
    }
    return g_steal_pointer(&tree);
}

void graph_tree_free(GraphTree *tree)
{
    if (tree == nullptr)
        return;
    budget_free(tree->nodes);
    budget_free(tree->arcs);
    budget_free(tree->label_parents);
    budget_free(tree->category_counts);
    g_free(tree);
}

Graph graph_tree_get_pattern(const GraphTree *tree, size_t node, GraphBuffer *scratch)
{
    GraphEdge *first_edge = scratch->edges + PATTERN_MAX_EDGES;
    uint32_t n_vertices = 0;
    for (size_t index = node; index != GRAPH_NO_PARENT; index = tree->nodes[index].parent) {
        CodeEdge edge = tree->nodes[index].edge;
        const GraphTreeArc *arc = &tree->arcs[edge.arc];
        scratch->labels[edge.from] = arc->from;
        scratch->labels[edge.to] = arc->to;
        n_vertices = MAX(n_vertices, edge.to + 1U);
        *--first_edge = (GraphEdge){arc->is_reversed ? edge.to : edge.from,
                                    arc->is_reversed ? edge.from : edge.to, arc->label};
    }
    return (Graph){scratch->labels,
                   first_edge,
                   n_vertices,
                   (uint32_t)(scratch->edges + PATTERN_MAX_EDGES - first_edge),
                   tree->nodes[node].count,
                   tree->n_categories > 0 ? tree->category_counts + node * tree->n_categories
                                          : nullptr};
}

void graph_tree_pack(const GraphTree *tree, Buffer *out)
{
    buffer_put_varint(out, tree->n_arcs);
    for (const GraphTreeArc *arc = tree->arcs; arc < tree->arcs + tree->n_arcs; arc++) {
        const uint32_t fields[] = {arc->from, arc->label, arc->to, arc->is_reversed};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            buffer_put_varint(out, fields[i]);
    }
    buffer_put_varint(out, tree->n_nodes);
    for (uint32_t index = 0; index < tree->n_nodes; index++) {
        const GraphNode *node = &tree->nodes[index];
        const uint32_t fields[] = {node->parent == GRAPH_NO_PARENT ? 0 : index - node->parent,
                                   node->count, node->edge.from, node->edge.to, node->edge.arc};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            buffer_put_varint(out, fields[i]);
    }
}

static void read_node(GraphTree *tree, ByteReader *in, NodeSize *sizes)
{
    uint32_t index = (uint32_t)tree->n_nodes++;
    uint32_t distance = byte_reader_read_bounded(in, index);
    NodeSize size = distance > 0 ? sizes[index - distance] : (NodeSize){1, 0};
    GraphNode *node = &tree->nodes[index];
    node->parent = distance > 0 ? index - distance : GRAPH_NO_PARENT;
    node->count = byte_reader_read_bounded(in, INT32_MAX);
    node->edge.from = (uint16_t)byte_reader_read_bounded(in, size.n_vertices - 1U);
    node->edge.to = (uint16_t)byte_reader_read_bounded(in, size.n_vertices);
    node->edge.arc = byte_reader_read_bounded(in, UINT32_MAX);
    if (node->edge.arc >= tree->n_arcs || size.n_edges == PATTERN_MAX_EDGES)
        byte_reader_set_failed(in);
    sizes[index] = (NodeSize){(uint16_t)MAX(size.n_vertices, node->edge.to + 1), size.n_edges + 1};
    tree->n_patterns += node->count > 0;
}

GraphTree *graph_tree_unpack(ByteReader *in, uint32_t n_labels, Budget *budget)
{
    GraphTree *tree = g_new0(GraphTree, 1);
    tree->budget = budget;
    tree->n_arcs = byte_reader_read_length(in);
    tree->arcs = budget_alloc(budget, tree->n_arcs, sizeof *tree->arcs);
    if (tree->arcs == nullptr || (n_labels == 0 && tree->n_arcs > 0))
        byte_reader_set_failed(in);
    for (uint32_t id = 0; id < tree->n_arcs && !in->has_failed; id++) {
        tree->arcs[id].from = byte_reader_read_bounded(in, n_labels - 1);
        tree->arcs[id].label = byte_reader_read_bounded(in, n_labels - 1);
        tree->arcs[id].to = byte_reader_read_bounded(in, n_labels - 1);
        tree->arcs[id].is_reversed = byte_reader_read_bounded(in, 1);
    }
    tree->capacity = byte_reader_read_length(in);
    tree->nodes = budget_alloc(budget, tree->capacity, sizeof *tree->nodes);
    budget_auto NodeSize *sizes = budget_alloc(budget, tree->capacity, sizeof *sizes);
    if (tree->nodes == nullptr || sizes == nullptr)
        byte_reader_set_failed(in);
    while (tree->n_nodes < tree->capacity && !in->has_failed)
        read_node(tree, in, sizes);
    return tree;
}
