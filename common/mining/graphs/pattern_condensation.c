/*
 * Each pattern eliminates its immediate generalizations: all of them for maximal or most specific
 * patterns, and only the equally frequent generalizations for closed patterns.
 */
#include "common/mining/graphs/pattern_condensation.h"

#include "common/mining/graphs/pattern_relations.h"

typedef struct {
    const Graph *graphs;
    bool requires_equal_count;
    _Atomic bool *is_subsumed;
} CondensationState;

static void mark_subsumed_pattern(void *context, size_t specific_index, size_t general_index,
                                  [[maybe_unused]] PatternRelation relation)
{
    const CondensationState *state = context;
    if (!state->requires_equal_count ||
        state->graphs[general_index].count == state->graphs[specific_index].count)
        atomic_store_explicit(&state->is_subsumed[general_index], true, memory_order_relaxed);
}

static bool remove_subsumed_patterns(GraphList *list, PatternRelationWalk walk,
                                     bool requires_equal_count)
{
    budget_auto _Atomic bool *is_subsumed =
        budget_alloc0(list->arena.budget, list->length, sizeof *is_subsumed);
    walk.on_related_pair = mark_subsumed_pattern;
    walk.context = &(CondensationState){list->graphs, requires_equal_count, is_subsumed};
    if (is_subsumed == nullptr || !pattern_relations_walk(&walk))
        return false;
    for (size_t i = 0; i < list->length; i++)
        list->graphs[i].count *= !is_subsumed[i];
    graph_list_remove_zero_counts(list);
    return true;
}

bool pattern_condensation_filter_class(GraphList *list, PatternClass kind, bool is_directed,
                                       unsigned n_threads)
{
    return remove_subsumed_patterns(
        list, (PatternRelationWalk){list, is_directed, n_threads, .includes_edge_removal = true},
        kind == KIND_CLOSED);
}

bool pattern_condensation_filter_levels(GraphList *list, const uint32_t *label_parents,
                                        bool is_directed, unsigned n_threads)
{
    return remove_subsumed_patterns(
        list, (PatternRelationWalk){list, is_directed, n_threads, .label_parents = label_parents},
        false);
}
