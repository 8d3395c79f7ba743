#include "common/mining/graphs/label_projection.h"

#include <pthread.h>

#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"

enum { MIN_GRAPHS_PER_PARTITION = 4096 };

struct LabelProjection {
    const ArcTable *table;
    unsigned n_threads;
    Budget *budget;
    const GraphBag *bag; /* The current graphs: initially the caller's bag, later `merged_bag`. */
    GraphBag merged_bag;
    /*
     * The arc of each edge type of `bag`, or ARC_NONE if the type has a vertex label lower than
     * `label`.
     */
    uint32_t *arcs;
    uint32_t n_types;
    uint32_t label;
    /* Whether the last projection merged more than half of its graphs. */
    bool is_merging_effective;
    Buffer *label_graphs; /* The ids of the graphs of each label. */
};

static void clear_label_index(LabelProjection *projection)
{
    for (uint32_t label = 0;
         projection->label_graphs != nullptr && label < projection->table->n_labels; label++)
        buffer_clear(&projection->label_graphs[label]);
}

static void build_label_index(LabelProjection *projection)
{
    const GraphBag *bag = projection->bag;
    const ArcTable *table = projection->table;
    budget_auto uint32_t *last_seen_graphs =
        budget_alloc0(projection->budget, table->n_labels, sizeof *last_seen_graphs);
    clear_label_index(projection);
    for (uint32_t graph = 0; graph < bag->n_graphs && !budget_is_stopped(projection->budget);
         graph++) {
        for (size_t e = bag->starts[graph]; e < bag->starts[graph + 1]; e++) {
            uint32_t arc = projection->arcs[bag->edges[e].type];
            if (arc == ARC_NONE)
                continue;
            uint32_t label = MIN(table->arcs[arc].from, table->arcs[arc].to);
            if (last_seen_graphs[label] != graph + 1)
                buffer_append(&projection->label_graphs[label], &graph, sizeof graph);
            last_seen_graphs[label] = graph + 1;
        }
    }
}

LabelProjection *label_projection_new(const GraphBag *bag, const uint32_t *arcs, uint32_t n_types,
                                      const ArcTable *table, unsigned n_threads, Budget *budget)
{
    LabelProjection *projection = g_new(LabelProjection, 1);
    *projection = (LabelProjection){table, n_threads, budget, bag, .n_types = n_types};
    projection->arcs = budget_alloc(budget, MAX(n_types, table->n_arcs), sizeof *arcs);
    projection->label_graphs = budget_alloc0(budget, table->n_labels, sizeof(Buffer));
    if (budget_is_stopped(budget))
        return projection;
    memcpy(projection->arcs, arcs, n_types * sizeof *arcs);
    for (uint32_t label = 0; label < table->n_labels; label++)
        projection->label_graphs[label].budget = budget;
    build_label_index(projection);
    return projection;
}

void label_projection_free(LabelProjection *projection)
{
    if (projection == nullptr)
        return;
    clear_label_index(projection);
    graph_bag_clear(&projection->merged_bag);
    budget_free(projection->label_graphs);
    budget_free(projection->arcs);
    g_free(projection);
}

static GraphBagSubset get_label_subset(const LabelProjection *projection)
{
    const Buffer *graph_ids = &projection->label_graphs[projection->label];
    return (GraphBagSubset){projection->bag, (const void *)graph_ids->data,
                            graph_ids->size / sizeof(uint32_t), projection->arcs};
}

/*
 * Merges the identical graphs of the entire multiset. The infrequent labels, which made most graphs
 * distinct, have already been removed when this function is called.
 */
static void merge_all_graphs(LabelProjection *projection)
{
    GraphBag merged_bag;
    GraphBagSubset all_graphs = {projection->bag, nullptr, projection->bag->n_graphs,
                                 projection->arcs};
    graph_bag_merge(&all_graphs, projection->table, projection->n_threads, &merged_bag,
                    projection->budget);
    graph_bag_clear(&projection->merged_bag);
    projection->merged_bag = merged_bag;
    projection->bag = &projection->merged_bag;
    projection->n_types = projection->table->n_arcs;
    for (uint32_t arc = 0; arc < projection->n_types; arc++)
        projection->arcs[arc] = arc;
    build_label_index(projection);
}

typedef struct {
    const LabelProjection *projection;
    size_t n_partitions;
    uint32_t *counts;
    pthread_mutex_t lock;
} ArcCountJob;

static void count_arcs_in_partition(void *context, size_t partition,
                                    [[maybe_unused]] unsigned worker)
{
    ArcCountJob *job = context;
    const LabelProjection *projection = job->projection;
    GraphBagSubset subset = get_label_subset(projection);
    const GraphBag *bag = subset.bag;
    size_t n_arcs = projection->table->n_arcs;
    budget_auto uint32_t *last_seen_graphs =
        budget_alloc0(projection->budget, n_arcs, sizeof *last_seen_graphs);
    budget_auto uint32_t *counts =
        budget_alloc0(projection->budget, n_arcs * bag->width, sizeof *counts);
    size_t end = subset.n_graphs * (partition + 1) / job->n_partitions;
    for (size_t i = subset.n_graphs * partition / job->n_partitions;
         i < end && !budget_is_stopped(projection->budget); i++) {
        uint32_t graph = subset.graphs[i];
        graph_bag_prefetch(bag, subset.graphs + i, end - i);
        for (size_t e = bag->starts[graph]; e < bag->starts[graph + 1]; e++) {
            uint32_t arc = subset.arcs[bag->edges[e].type];
            if (arc == ARC_NONE || last_seen_graphs[arc] == graph + 1)
                continue;
            last_seen_graphs[arc] = graph + 1;
            graph_bag_add_weights(bag, graph, counts + (size_t)arc * bag->width);
        }
    }
    MUTEX_LOCK_SCOPED(&job->lock);
    for (size_t i = 0; counts != nullptr && i < n_arcs * bag->width; i++)
        job->counts[i] += counts[i];
}

void label_projection_count_arcs(LabelProjection *projection, uint32_t label, uint32_t *counts)
{
    const ArcTable *table = projection->table;
    projection->label = label;
    for (uint32_t *arc = projection->arcs; arc < projection->arcs + projection->n_types; arc++) {
        if (*arc != ARC_NONE && MIN(table->arcs[*arc].from, table->arcs[*arc].to) < label)
            *arc = ARC_NONE;
    }
    if (projection->is_merging_effective &&
        2 * get_label_subset(projection).n_graphs > projection->bag->n_graphs)
        merge_all_graphs(projection);
    size_t n_partitions = CLAMP(get_label_subset(projection).n_graphs / MIN_GRAPHS_PER_PARTITION, 1,
                                projection->n_threads);
    parallel_for(projection->n_threads, n_partitions, count_arcs_in_partition,
                 &(ArcCountJob){projection, n_partitions, counts, PTHREAD_MUTEX_INITIALIZER});
}

bool label_projection_build_bag(LabelProjection *projection, const bool *is_retained,
                                GraphBag *merged_bag)
{
    GraphBagSubset subset = get_label_subset(projection);
    budget_auto uint32_t *arcs =
        budget_alloc(projection->budget, projection->n_types, sizeof *arcs);
    if (arcs == nullptr)
        return false;
    for (uint32_t type = 0; type < projection->n_types; type++)
        arcs[type] = subset.arcs[type] != ARC_NONE && is_retained[subset.arcs[type]]
                         ? subset.arcs[type]
                         : ARC_NONE;
    subset.arcs = arcs;
    bool ok = graph_bag_merge(&subset, projection->table, projection->n_threads, merged_bag,
                              projection->budget);
    projection->is_merging_effective = 2 * (size_t)merged_bag->n_graphs < subset.n_graphs;
    return ok;
}
