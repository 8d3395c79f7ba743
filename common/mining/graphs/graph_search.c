#include "common/mining/graphs/graph_search.h"

#include "common/mining/graphs/embeddings.h"
#include "common/mining/graphs/extension_counter.h"
#include "common/mining/graphs/label_projection.h"
#include "common/protocol/count_vector.h"
#include "common/protocol/site_batches.h"

enum { BYTES_PER_OCCURRENCE = 64 };

struct SiteGraphSearch {
    Budget *budget;
    unsigned n_threads;
    ArcTable *table;
    /* The graphs to search. Only `bag.weights` is owned; the other arrays are borrowed. */
    GraphBag bag;
    /* The projection on the current label, or nullptr if all labels are searched at once. */
    LabelProjection *projection;
    uint32_t next_label; /* The label of the current projection, plus one. */
    GraphIndex *index;
    SiteBatches *batches;
    _Atomic uint64_t total_steps;
};

typedef struct {
    Embedder embedder;
    CountVector counts;
} GraphSearchScratch;

static void free_search_scratch(void *data)
{
    GraphSearchScratch *scratch = data;
    arena_clear(&scratch->embedder.scratch);
    budget_free(scratch->embedder.matcher.is_vertex_used);
    count_vector_clear(&scratch->counts);
    g_free(scratch);
}

static GraphSearchScratch *acquire_scratch(SiteGraphSearch *search)
{
    GraphSearchScratch *scratch = site_batches_acquire_scratch(search->batches);
    if (scratch != nullptr)
        return scratch;
    scratch = g_new(GraphSearchScratch, 1);
    bool *is_vertex_used =
        budget_alloc0(search->budget, search->index->max_vertices, sizeof *is_vertex_used);
    *scratch = (GraphSearchScratch){{search->index,
                                     search->table,
                                     {.budget = search->budget},
                                     {is_vertex_used, &search->total_steps, search->budget},
                                     nullptr},
                                    {.budget = search->budget}};
    return scratch;
}

static uint32_t translate_text_id(const Dictionary *target, const Dictionary *texts, uint32_t id)
{
    return dictionary_find(target, dictionary_get_text(texts, id),
                           dictionary_get_length(texts, id));
}

/*
 * Sets the root labels in the arc table, and appends each label's parent to `reply` unless `reply`
 * is nullptr.
 */
static void resolve_label_hierarchy(SiteGraphSearch *search, const SiteLabels *site_labels,
                                    Buffer *reply)
{
    ArcTable *table = search->table;
    budget_auto uint32_t *ids = site_labels_map_ids(site_labels, table->texts, search->budget);
    budget_auto uint32_t *ranks =
        budget_alloc0(search->budget, dictionary_get_size(site_labels->texts), 2 * sizeof *ranks);
    if (budget_is_stopped(search->budget))
        return;
    /* `ranks` and `root_labels` store label ranks plus one, so that zero means no label. */
    uint32_t *root_labels = ranks + dictionary_get_size(site_labels->texts);
    for (uint32_t label = 0; label < table->n_labels; label++) {
        uint32_t id = ids[table->labels[label].text_id];
        table->labels[label].root_label = label;
        if (id == DICTIONARY_NONE)
            continue;
        ranks[id] = label + 1;
        while (site_labels->labels[id].parent != DICTIONARY_NONE)
            id = site_labels->labels[id].parent;
        root_labels[id] = root_labels[id] > 0 ? root_labels[id] : label + 1;
        table->labels[label].root_label = root_labels[id] - 1;
    }
    for (uint32_t label = 0; reply != nullptr && label < table->n_labels; label++) {
        uint32_t id = ids[table->labels[label].text_id];
        uint32_t parent = id != DICTIONARY_NONE ? site_labels->labels[id].parent : DICTIONARY_NONE;
        buffer_put_varint(reply, id == DICTIONARY_NONE       ? PARENT_UNKNOWN
                                 : parent == DICTIONARY_NONE ? PARENT_NONE
                                                             : PARENT_INFREQUENT + ranks[parent]);
    }
}

static bool assign_category_weights(SiteGraphSearch *search, const EdgeTypes *edge_types,
                                    const Dictionary *categories)
{
    GraphBag *bag = &search->bag;
    *bag = edge_types->bag;
    if (dictionary_get_size(categories) == 0)
        return edge_types->categories == nullptr;
    if (dictionary_get_size(categories) > GRAPH_MAX_CATEGORIES)
        return false;
    bag->width = dictionary_get_size(categories);
    bag->weights = budget_alloc0(search->budget, bag->n_graphs, bag->width * sizeof(uint32_t));
    for (size_t graph = 0;
         bag->weights != nullptr && edge_types->categories != nullptr && graph < bag->n_graphs;
         graph++) {
        if (edge_types->categories[graph] == 0)
            continue;
        uint32_t id = translate_text_id(categories, edge_types->category_names,
                                        edge_types->categories[graph] - 1U);
        if (id == DICTIONARY_NONE)
            return false;
        bag->weights[graph * bag->width + id] = 1;
    }
    return true;
}

SiteGraphSearch *graph_search_new(const EdgeTypes *edge_types, ByteReader *step, Buffer *reply,
                                  unsigned n_threads, Budget *budget)
{
    g_autoptr(Dictionary) names = dictionary_unpack(step, budget);
    g_autoptr(Dictionary) categories = dictionary_unpack(step, budget);
    bool has_mixed_levels = byte_reader_read_bounded(step, 1);
    bool is_projected_by_label = byte_reader_read_bounded(step, 1);
    SiteGraphSearch *search = g_new(SiteGraphSearch, 1);
    *search =
        (SiteGraphSearch){budget, n_threads, .batches = site_batches_new(free_search_scratch)};
    if (names != nullptr && categories != nullptr)
        search->table = arc_table_new(names, edge_types->is_directed, budget);
    if (search->table == nullptr || !assign_category_weights(search, edge_types, categories)) {
        byte_reader_set_failed(step);
        return search;
    }
    resolve_label_hierarchy(search, edge_types->labels, has_mixed_levels ? reply : nullptr);
    const Dictionary *local_types = edge_types->frequent_items->items;
    budget_auto uint32_t *arcs =
        budget_alloc(budget, dictionary_get_size(local_types), sizeof *arcs);
    if (budget_is_stopped(budget))
        return search;
    for (uint32_t type = 0; type < dictionary_get_size(local_types); type++) {
        uint32_t name = translate_text_id(names, local_types, type);
        arcs[type] = name != DICTIONARY_NONE ? search->table->type_arcs[name] : ARC_NONE;
    }
    if (is_projected_by_label)
        search->projection = label_projection_new(
            &search->bag, arcs, dictionary_get_size(local_types), search->table, n_threads, budget);
    else
        search->index = graph_index_new(&search->bag, arcs, search->table, n_threads, budget);
    return search;
}

void graph_search_free(SiteGraphSearch *search)
{
    if (search == nullptr)
        return;
    site_batches_free(search->batches);
    graph_index_free(search->index);
    label_projection_free(search->projection);
    arc_table_free(search->table);
    budget_free(search->bag.weights);
    g_free(search);
}

void graph_search_count_arcs(SiteGraphSearch *search, ByteReader *step, CountEncoding encoding,
                             Buffer *reply)
{
    uint32_t label = byte_reader_read_bounded(step, UINT32_MAX);
    if (search->projection == nullptr || label < search->next_label ||
        label >= search->table->n_labels) {
        byte_reader_set_failed(step);
        return;
    }
    search->next_label = label + 1;
    site_batches_free(search->batches);
    search->batches = site_batches_new(free_search_scratch);
    g_clear_pointer(&search->index, graph_index_free);
    g_auto(CountVector) counts = {.budget = search->budget, .encoding = encoding};
    if (!count_vector_reset(&counts, (size_t)search->table->n_arcs * search->bag.width))
        return;
    label_projection_count_arcs(search->projection, label, counts.counts);
    count_vector_pack(&counts, reply);
}

void graph_search_retain_arcs(SiteGraphSearch *search, ByteReader *step)
{
    if (search->next_label == 0 || search->index != nullptr) {
        byte_reader_set_failed(step);
        return;
    }
    budget_auto bool *is_retained =
        budget_alloc0(search->budget, search->table->n_arcs, sizeof *is_retained);
    while (is_retained != nullptr && byte_reader_get_remaining(step) > 0)
        is_retained[byte_reader_read_bounded(step, search->table->n_arcs - 1)] = true;
    g_auto(GraphBag) merged_bag = {0};
    if (is_retained != nullptr &&
        label_projection_build_bag(search->projection, is_retained, &merged_bag))
        search->index =
            graph_index_new(&merged_bag, nullptr, search->table, search->n_threads, search->budget);
}

/* Returns whether two labels of `table` have the same root in the site's label hierarchy. */
static bool has_shared_root_labels(const ArcTable *table)
{
    for (uint32_t label = 0; label < table->n_labels; label++) {
        if (table->labels[label].root_label != label)
            return true;
    }
    return false;
}

void graph_search_count_extensions(SiteGraphSearch *search, ByteReader *step, Buffer *reply)
{
    if (search->index == nullptr || search->index->is_merged ||
        has_shared_root_labels(search->table))
        byte_reader_set_failed(step);
    else
        extension_counter_run_step(search->index, search->table, step, reply, search->budget);
}

static void store_pattern(const PatternEmbeddings *pattern, SiteBatch *batch,
                          GraphSearchScratch *scratch)
{
    PatternEmbeddings *entry = site_batch_add(batch, sizeof *entry);
    const GraphIndex *index = scratch->embedder.index;
    size_t n_counts = (size_t)pattern->extendable_pattern.n_candidates * index->width;
    uint32_t *counts = count_vector_extend(&scratch->counts, n_counts + 1);
    if (entry == nullptr || counts == nullptr)
        return;
    *entry = *pattern;
    memcpy(counts, scratch->embedder.counts, n_counts * sizeof *counts);
    size_t bytes = pattern->size_bytes +
                   (index->is_merged ? (size_t)pattern->n_occurrences * BYTES_PER_OCCURRENCE : 0);
    counts[n_counts] = (uint32_t)MIN((bytes + 512) >> 10, UINT16_MAX);
}

static void run_extension_task(ByteReader *step, const SiteBatch *source_batch, SiteBatch *batch,
                               GraphSearchScratch *scratch)
{
    uint64_t position = byte_reader_read_varint(step);
    uint32_t candidate_index = byte_reader_read_bounded(step, UINT32_MAX);
    uint32_t max_misses = byte_reader_read_bounded(step, UINT32_MAX);
    const PatternEmbeddings *parent =
        position < source_batch->length
            ? (const PatternEmbeddings *)source_batch->entries + position
            : nullptr;
    if (parent == nullptr || candidate_index >= parent->extendable_pattern.n_candidates ||
        parent->extendable_pattern.n_edges >= PATTERN_MAX_EDGES ||
        byte_reader_read_varint(step) !=
            candidate_set_count_words(parent->extendable_pattern.n_candidates)) {
        byte_reader_set_failed(step);
        return;
    }
    uint32_t n_candidates = parent->extendable_pattern.n_candidates;
    size_t n_words = candidate_set_count_words(n_candidates);
    uint64_t *frequent_set = arena_alloc(&scratch->embedder.scratch, n_words, sizeof *frequent_set);
    if (frequent_set == nullptr)
        return;
    for (size_t word = 0; word < n_words; word++)
        frequent_set[word] = byte_reader_read_varint(step);
    frequent_set[n_words - 1] &= UINT64_MAX >> (-n_candidates % 64);
    PatternEmbeddings child;
    if (pattern_extension_extend(scratch->embedder.table, &parent->extendable_pattern,
                                 candidate_index, frequent_set, &child.extendable_pattern,
                                 &batch->arena) &&
        embeddings_extend(&scratch->embedder, parent, candidate_index, max_misses, &child,
                          &batch->arena))
        store_pattern(&child, batch, scratch);
}

void graph_search_extend_patterns(SiteGraphSearch *search, ByteReader *step, CountEncoding encoding,
                                  Buffer *reply)
{
    if (search->index == nullptr) {
        byte_reader_set_failed(step);
        return;
    }
    uint32_t batch_id = site_batches_begin_step(search->batches, step);
    GraphSearchScratch *scratch = acquire_scratch(search);
    SiteBatch *batch = site_batch_new(search->budget);
    uint32_t label = byte_reader_read_bounded(step, search->table->n_labels);
    for (uint32_t end_label = byte_reader_read_bounded(step, search->table->n_labels);
         label < end_label && !budget_is_stopped(search->budget); label++) {
        PatternEmbeddings pattern;
        if (pattern_extension_init_vertex(search->table, label, &pattern.extendable_pattern,
                                          &batch->arena) &&
            embeddings_init_vertex(&scratch->embedder, &pattern, &batch->arena))
            store_pattern(&pattern, batch, scratch);
    }
    while (byte_reader_get_remaining(step) > 0 && !budget_is_stopped(search->budget)) {
        g_autoptr(SiteBatch) source_batch = site_batches_find(search->batches, step);
        for (uint32_t n_remaining_tasks = byte_reader_read_length(step);
             n_remaining_tasks > 0 && !step->has_failed && !budget_is_stopped(search->budget);
             n_remaining_tasks--)
            run_extension_task(step, source_batch, batch, scratch);
    }
    scratch->counts.encoding = encoding;
    if (!budget_is_stopped(search->budget))
        count_vector_pack(&scratch->counts, reply);
    scratch->counts.length = 0;
    site_batches_release_scratch(search->batches, scratch);
    site_batches_insert(search->batches, batch_id, batch);
}
