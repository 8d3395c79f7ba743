#include "common/mining/graphs/extension_slots.h"

ExtensionSlots *extension_slots_new(const ArcTable *table, Budget *budget)
{
    uint16_t *label_counts = budget_alloc0(budget, table->n_labels, 2 * sizeof *label_counts);
    if (label_counts == nullptr)
        return nullptr;
    ExtensionSlots *slots = g_new0(ExtensionSlots, 1);
    slots->table = table;
    slots->arena.budget = budget;
    slots->label_counts = label_counts;
    slots->last_vertex_by_label = label_counts + table->n_labels;
    return slots;
}

void extension_slots_free(ExtensionSlots *slots)
{
    if (slots == nullptr)
        return;
    arena_clear(&slots->arena);
    budget_free(slots->label_counts);
    g_free(slots);
}

static void add_vertex(ExtensionSlots *slots, uint32_t label)
{
    uint16_t vertex = (uint16_t)slots->n_vertices++;
    slots->labels[vertex] = label;
    slots->ranks_in_label[vertex] = slots->label_counts[label]++;
    slots->previous_vertices[vertex] = slots->last_vertex_by_label[label];
    slots->last_vertex_by_label[label] = vertex;
}

static bool load_vertices(ExtensionSlots *slots, const EdgeListPattern *pattern)
{
    const ArcTable *table = slots->table;
    while (slots->n_vertices > 0)
        slots->label_counts[slots->labels[--slots->n_vertices]] = 0;
    if (pattern->root_label >= table->n_labels || pattern->n_edges > PATTERN_MAX_EDGES)
        return false;
    add_vertex(slots, pattern->root_label);
    for (const CodeEdge *edge = pattern->edges; edge < pattern->edges + pattern->n_edges; edge++) {
        if (edge->arc >= table->n_arcs || edge->from >= slots->n_vertices ||
            edge->from > edge->to || edge->to > slots->n_vertices)
            return false;
        const Arc *arc = &table->arcs[edge->arc];
        if (edge->to == slots->n_vertices)
            add_vertex(slots, arc->to);
        if (arc->from != slots->labels[edge->from] || arc->to != slots->labels[edge->to] ||
            arc->is_loop != (edge->from == edge->to))
            return false;
    }
    return true;
}

static bool allocate_rows(ExtensionSlots *slots)
{
    const ArcTable *table = slots->table;
    size_t n_rows = 0;
    for (uint32_t vertex = 0; vertex < slots->n_vertices; vertex++) {
        const ArcLabel *label = &table->labels[slots->labels[vertex]];
        /* The subtraction may wrap around; adding an arc id of `label` reverses the wraparound. */
        slots->first_rows[vertex] = n_rows - label->first_arc;
        n_rows += label->first_duplicate_arc - label->first_arc;
    }
    arena_rewind(&slots->arena, (ArenaMark){0});
    size_t *row_offset = slots->row_offsets =
        arena_alloc(&slots->arena, n_rows, sizeof *slots->row_offsets);
    if (row_offset == nullptr)
        return false;
    slots->n_slots = 0;
    for (uint32_t vertex = 0; vertex < slots->n_vertices; vertex++) {
        const ArcLabel *label = &table->labels[slots->labels[vertex]];
        for (uint32_t arc = label->first_arc; arc < label->first_duplicate_arc; arc++) {
            *row_offset++ = slots->n_slots;
            slots->n_slots += 1U + slots->label_counts[table->arcs[arc].to];
        }
    }
    slots->edges = arena_alloc(&slots->arena, slots->n_slots, sizeof *slots->edges);
    return slots->edges != nullptr;
}

static void fill_row(ExtensionSlots *slots, uint16_t from, uint32_t arc_id)
{
    const Arc *arc = &slots->table->arcs[arc_id];
    CodeEdge *row =
        slots->edges + extension_slots_get_index(slots, from, arc_id, slots->n_vertices);
    row[0] = (CodeEdge){from, (uint16_t)slots->n_vertices, arc->is_loop ? ARC_NONE : arc_id};
    uint16_t to = slots->last_vertex_by_label[arc->to];
    for (uint32_t position = slots->label_counts[arc->to]; position > 0; position--) {
        bool is_valid_target = arc->is_loop ? to == from : to > from;
        row[position] = (CodeEdge){from, to, is_valid_target ? arc_id : ARC_NONE};
        to = slots->previous_vertices[to];
    }
}

bool extension_slots_load_pattern(ExtensionSlots *slots, const EdgeListPattern *pattern)
{
    const ArcTable *table = slots->table;
    if (!load_vertices(slots, pattern) || !allocate_rows(slots))
        return false;
    for (uint32_t vertex = 0; vertex < slots->n_vertices; vertex++) {
        const ArcLabel *label = &table->labels[slots->labels[vertex]];
        for (uint32_t arc = label->first_arc; arc < label->first_duplicate_arc; arc++)
            fill_row(slots, (uint16_t)vertex, arc);
    }
    /* The slot of an edge of `pattern` denotes the next parallel copy of that edge. */
    for (const CodeEdge *edge = pattern->edges; edge < pattern->edges + pattern->n_edges; edge++)
        slots->edges[extension_slots_get_index(slots, edge->from, edge->arc, edge->to)].arc =
            table->arcs[edge->arc].next_copy;
    return true;
}
