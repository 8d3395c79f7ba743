/*
 * common/mining/graphs/extension_slots.h: numbers every one-edge extension of a pattern, at any of
 * its vertices. The coordinator and the sites derive the same numbers, so a step transmits only the
 * pattern.
 */
#pragma once

#include "common/graph/pattern_extension.h"

/*
 * A connected pattern whose vertices are numbered in order of first appearance in `edges`. Every
 * edge has `from` <= `to`, and the copies of a parallel edge are listed in ascending order.
 */
typedef struct {
    CodeEdge *edges;
    uint32_t n_edges;
    uint32_t root_label; /* The label of vertex 0. */
} EdgeListPattern;

typedef struct {
    const ArcTable *table;
    Arena arena;
    uint32_t n_vertices;
    uint32_t labels[PATTERN_MAX_VERTICES];
    /*
     * The extension edge of each slot. `to` equals `n_vertices` if the edge leads to a new vertex,
     * and `arc` is ARC_NONE if the slot is unused.
     */
    CodeEdge *edges;
    size_t n_slots;
    /* For each label, the number of pattern vertices with that label. */
    uint16_t *label_counts;
    /* The following fields are private. A row is the slots of one pattern vertex and one arc. */
    uint16_t *last_vertex_by_label;
    uint16_t ranks_in_label[PATTERN_MAX_VERTICES], previous_vertices[PATTERN_MAX_VERTICES];
    size_t first_rows[PATTERN_MAX_VERTICES], *row_offsets;
} ExtensionSlots;

/* Borrows `table`. Returns nullptr if `budget` is exhausted. */
[[nodiscard]] ExtensionSlots *extension_slots_new(const ArcTable *table, Budget *budget);
void extension_slots_free(ExtensionSlots *slots);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExtensionSlots, extension_slots_free)

/*
 * Replaces the contents of `slots` with the extensions of `pattern`. Returns false if the budget is
 * exhausted or an edge of `pattern` is inconsistent with the arc table or the preceding edges.
 */
[[nodiscard]] bool extension_slots_load_pattern(ExtensionSlots *slots,
                                                const EdgeListPattern *pattern);

/* Returns the slot of the edge that leaves vertex `from` by any copy of `arc` and ends at `to`. */
static inline size_t extension_slots_get_index(const ExtensionSlots *slots, uint32_t from,
                                               uint32_t arc, uint32_t to)
{
    size_t row = slots->first_rows[from] + slots->table->arcs[arc].first_copy;
    return slots->row_offsets[row] + (to < slots->n_vertices ? 1U + slots->ranks_in_label[to] : 0);
}

/* The two counts of each slot in a reply to STEP_COUNT_EXTENSIONS. */
enum { SLOT_SUPPORT_COUNT, SLOT_PERFECT_COUNT, COUNTS_PER_SLOT };

/* The two counts that end a reply to STEP_COUNT_EXTENSIONS. */
enum { TRAILER_WORK_UNITS, TRAILER_IS_TRUNCATED, TRAILER_LENGTH };

/* The number of visited adjacency entries, or of slots, that count as one work unit. */
enum { OPERATIONS_PER_WORK_UNIT = 1024 };
