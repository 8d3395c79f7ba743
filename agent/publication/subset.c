#include "agent/publication/subset.h"

#include "common/dataset/graph_store.h"
#include "common/mining/sketches/segment_filter.h"

/*
 * Returns a copy of the selected 64-bit `values`, of which `segment` has one per basket. Returns
 * nullptr if `values` is nullptr or `budget` is exhausted.
 */
static void *copy_basket_values(const void *values, const Segment *segment, uint32_t selected_count,
                                const bool *is_selected, Budget *budget)
{
    uint64_t *copy =
        values != nullptr ? budget_alloc(budget, selected_count, sizeof *copy) : nullptr;
    for (uint32_t i = 0, count = 0; copy != nullptr && i < segment->n_baskets; i++) {
        if (is_selected[i])
            copy[count++] = ((const uint64_t *)values)[i];
    }
    return copy;
}

/*
 * Copies all graph labels of `store`, preserving their ids. Labels that occur in no selected graph
 * have a count of zero and are never reported.
 */
static bool copy_graph_labels(GraphStore *copy, const GraphStore *store, Budget *budget)
{
    copy->labels = dictionary_new(budget);
    for (uint32_t label = 0; label < dictionary_get_size(store->labels); label++)
        dictionary_add(copy->labels, dictionary_get_text(store->labels, label),
                       dictionary_get_length(store->labels, label));
    copy->parents = budget_alloc(budget, store->n_parents, sizeof *copy->parents);
    for (; copy->parents != nullptr && copy->n_parents < store->n_parents; copy->n_parents++)
        copy->parents[copy->n_parents] = store->parents[copy->n_parents];
    return !budget_is_stopped(budget);
}

static bool copy_graphs(Segment *segment_copy, const Segment *segment, const bool *is_selected,
                        Budget *budget, GError **error)
{
    const GraphStore *store = segment->graphs;
    GraphStore *copy = segment_copy->graphs = g_new0(GraphStore, 1);
    copy->is_undirected = store->is_undirected;
    size_t start_count = (size_t)segment_copy->n_baskets + 1;
    copy->vertex_labels =
        budget_alloc(budget, store->vertex_starts[segment->n_baskets], sizeof(uint32_t));
    copy->edges = budget_alloc(budget, store->edge_starts[segment->n_baskets], sizeof(GraphEdge));
    copy->vertex_starts = budget_alloc0(budget, start_count, sizeof(uint32_t));
    copy->edge_starts = budget_alloc0(budget, start_count, sizeof(uint32_t));
    if (!copy_graph_labels(copy, store, budget))
        return budget_check(budget, error);
    for (uint32_t i = 0, index = 0; i < segment->n_baskets; i++) {
        if (!is_selected[i])
            continue;
        Graph graph = graph_store_get_graph(store, i);
        memcpy(copy->vertex_labels + copy->vertex_starts[index], graph.labels,
               graph.n_vertices * sizeof *graph.labels);
        memcpy(copy->edges + copy->edge_starts[index], graph.edges,
               graph.n_edges * sizeof *graph.edges);
        copy->vertex_starts[index + 1] = copy->vertex_starts[index] + graph.n_vertices;
        copy->edge_starts[index + 1] = copy->edge_starts[index] + graph.n_edges;
        uint32_t category = graph_store_get_category(store, i);
        const char *name =
            category != DICTIONARY_NONE ? dictionary_get_text(store->category_names, category) : "";
        if (store->category_names != nullptr &&
            !graph_store_set_category(copy, index, name, strlen(name), false, budget, error))
            return false;
        index++;
    }
    return true;
}

static Segment *copy_segment(const Segment *segment, const bool *is_selected, Budget *budget,
                             GError **error)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    g_autoptr(Segment) copy = segment_filter_add(builder, segment, is_selected, budget, error)
                                  ? segment_builder_finish(builder, error)
                                  : nullptr;
    if (copy == nullptr)
        return nullptr;
    copy->times_us =
        copy_basket_values(segment->times_us, segment, copy->n_baskets, is_selected, budget);
    copy->sequence_ids =
        copy_basket_values(segment->sequence_ids, segment, copy->n_baskets, is_selected, budget);
    if (!budget_check(budget, error) ||
        (segment->graphs != nullptr && !copy_graphs(copy, segment, is_selected, budget, error)))
        return nullptr;
    copy->is_case_folded = segment->is_case_folded;
    return g_steal_pointer(&copy);
}

Snapshot *subset_copy(const Snapshot *snapshot, const bool *is_selected, Budget *budget,
                      GError **error)
{
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        Segment *segment = copy_segment(snapshot->parts[i].segment, is_selected, budget, error);
        if (segment == nullptr)
            return nullptr;
        g_ptr_array_add(segments, segment);
        is_selected += snapshot->parts[i].segment->n_baskets;
    }
    g_autoptr(Snapshot) copy =
        snapshot_new((Segment **)segments->pdata, segments->len, budget, error);
    if (copy == nullptr)
        return nullptr;
    snapshot_copy_notes_and_bins(copy, snapshot);
    g_ptr_array_set_size(copy->notes, 0);
    return g_steal_pointer(&copy);
}
