#include "common/graph/pattern_extension.h"

static bool allocate_pattern_arrays(ExtendablePattern *pattern, size_t max_candidates, Arena *arena)
{
    pattern->edges = arena_alloc(arena, pattern->n_edges, sizeof *pattern->edges);
    pattern->path = arena_alloc(arena, pattern->path_length, sizeof *pattern->path);
    pattern->candidates = arena_alloc(arena, max_candidates, sizeof *pattern->candidates);
    return pattern->edges != nullptr && pattern->path != nullptr && pattern->candidates != nullptr;
}

static inline void add_candidate(ExtendablePattern *pattern, uint32_t arc, uint32_t sibling,
                                 uint16_t path_index, bool is_backward)
{
    pattern->candidates[pattern->n_candidates] = (Candidate){arc, sibling, path_index, is_backward};
    pattern->n_candidates += arc != ARC_NONE;
}

static void add_rightmost_candidates(const ArcTable *table, uint32_t label,
                                     ExtendablePattern *pattern)
{
    const ArcLabel *arcs = &table->labels[label];
    for (uint32_t arc = arcs->first_arc; arc < arcs->first_duplicate_arc; arc++) {
        if (table->arcs[arc].to >= pattern->label)
            add_candidate(pattern, arc, NO_SIBLING, pattern->path_length - 1,
                          arc >= arcs->first_loop_arc);
    }
}

static size_t count_arcs(const ArcTable *table, uint32_t label)
{
    return table->labels[label].first_duplicate_arc - table->labels[label].first_arc;
}

bool pattern_extension_init_vertex(const ArcTable *table, uint32_t label,
                                   ExtendablePattern *pattern, Arena *arena)
{
    *pattern = (ExtendablePattern){.label = label, .n_vertices = 1, .path_length = 1};
    if (!allocate_pattern_arrays(pattern, count_arcs(table, label), arena))
        return false;
    pattern->path[0] = 0;
    add_rightmost_candidates(table, label, pattern);
    return true;
}

/*
 * Adds to `child` the candidate that `parent_candidate` yields after a backward edge was added.
 * Back edges from the rightmost vertex are ordered by target vertex, and then by arc.
 */
static void inherit_backward_candidates(const ArcTable *table, const Candidate *added_candidate,
                                        uint32_t index, const Candidate *parent_candidate,
                                        ExtendablePattern *child)
{
    const Arc *arcs = table->arcs;
    if (parent_candidate == added_candidate)
        add_candidate(child, arcs[added_candidate->arc].next_copy, NO_SIBLING,
                      added_candidate->path_index, true);
    else if (!parent_candidate->is_backward ||
             parent_candidate->path_index > added_candidate->path_index ||
             (parent_candidate->path_index == added_candidate->path_index &&
              arcs[parent_candidate->arc].first_copy > arcs[added_candidate->arc].first_copy))
        add_candidate(child, parent_candidate->arc, index, parent_candidate->path_index,
                      parent_candidate->is_backward);
}

/*
 * Adds to `child` the candidates that `parent_candidate` yields after a forward edge was added. The
 * candidate's edge may lead to another new vertex, or close a cycle at the vertex just added.
 */
static void inherit_forward_candidates(const ArcTable *table, const Candidate *added_candidate,
                                       uint32_t index, const Candidate *parent_candidate,
                                       ExtendablePattern *child)
{
    if (parent_candidate->is_backward ||
        parent_candidate->path_index > added_candidate->path_index ||
        (parent_candidate->path_index == added_candidate->path_index &&
         parent_candidate->arc < added_candidate->arc))
        return;
    const Arc *arc = &table->arcs[parent_candidate->arc];
    add_candidate(child, parent_candidate->arc, index, parent_candidate->path_index, false);
    if (arc->to != table->arcs[added_candidate->arc].to ||
        (parent_candidate->path_index == added_candidate->path_index && !table->has_parallel_edges))
        return;
    add_candidate(child,
                  parent_candidate == added_candidate ? table->arcs[arc->reverse_arc].next_copy
                                                      : arc->reverse_arc,
                  index, parent_candidate->path_index, true);
}

bool pattern_extension_extend(const ArcTable *table, const ExtendablePattern *parent,
                              uint32_t candidate_index, const uint64_t *frequent_set,
                              ExtendablePattern *child, Arena *arena)
{
    const Candidate *added_candidate = &parent->candidates[candidate_index];
    uint32_t label = table->arcs[added_candidate->arc].to;
    *child = (ExtendablePattern){
        .label = parent->label,
        .n_edges = parent->n_edges + 1,
        .n_vertices = parent->n_vertices + !added_candidate->is_backward,
        .path_length =
            added_candidate->is_backward ? parent->path_length : added_candidate->path_index + 2,
    };
    if (!allocate_pattern_arrays(
            child, 2 * (size_t)parent->n_candidates + count_arcs(table, label) + 1, arena))
        return false;
    memcpy(child->edges, parent->edges, parent->n_edges * sizeof *child->edges);
    child->edges[parent->n_edges] = pattern_extension_get_edge(parent, added_candidate);
    memcpy(child->path, parent->path, (child->path_length - 1U) * sizeof *child->path);
    child->path[child->path_length - 1] = child->n_vertices - 1;

    for (size_t word = 0; word < candidate_set_count_words(parent->n_candidates); word++) {
        for (uint64_t remaining_bits = frequent_set[word]; remaining_bits != 0;
             remaining_bits &= remaining_bits - 1) {
            uint32_t index = (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(remaining_bits);
            if (added_candidate->is_backward)
                inherit_backward_candidates(table, added_candidate, index,
                                            &parent->candidates[index], child);
            else
                inherit_forward_candidates(table, added_candidate, index,
                                           &parent->candidates[index], child);
        }
    }
    if (!added_candidate->is_backward)
        add_rightmost_candidates(table, label, child);
    arena_trim(arena, child->candidates + child->n_candidates);
    return true;
}
