/*
 * A bucket is a list of segments. A segment consists of its basket count and entry count, the names
 * of its items, and each basket's length and item ids. Timestamps, sequence ids and graphs follow,
 * preceded by presence flags.
 */
#include "agent/workers/bucket.h"

#include "common/base/error.h"
#include "common/dataset/graph_store.h"

enum { MAX_VARINT32_BYTES = 5 };
enum { GRAPHS_HAVE_CATEGORIES = 1, GRAPHS_ARE_UNDIRECTED = 2 };
enum { HAS_TIMES = 1, HAS_SEQUENCE_IDS = 2 };

static size_t sum_lengths(const BasketSelection *selection, const uint32_t *starts)
{
    size_t total = 0;
    for (uint32_t selected = 0; selected < selection->count; selected++) {
        uint32_t index = selection->indexes[selected];
        total += starts[index + 1] - starts[index];
    }
    return total;
}

static void pack_baskets(const BasketSelection *selection, Buffer *out)
{
    const Segment *segment = selection->segment;
    uint32_t n_items = dictionary_get_size(segment->items);
    /* Maps each item to its id in the bucket plus one, or to zero if it is unused. */
    budget_auto uint32_t *item_id_map = budget_alloc0(out->budget, n_items, sizeof *item_id_map);
    if (item_id_map == nullptr)
        return;
    for (uint32_t selected = 0; selected < selection->count; selected++) {
        uint32_t basket = selection->indexes[selected];
        for (uint32_t position = segment->starts[basket]; position < segment->starts[basket + 1];
             position++)
            item_id_map[segment->entries[position]] = 1;
    }
    uint32_t n_used_items = 0;
    for (uint32_t item = 0; item < n_items; item++)
        item_id_map[item] = item_id_map[item] != 0 ? ++n_used_items : 0;
    buffer_put_varint(out, selection->count);
    buffer_put_varint(out, sum_lengths(selection, segment->starts));
    buffer_put_varint(out, n_used_items);
    for (uint32_t item = 0; item < n_items; item++) {
        if (item_id_map[item] != 0)
            buffer_put_string(out, dictionary_get_text(segment->items, item));
    }
    for (uint32_t selected = 0; selected < selection->count; selected++) {
        uint32_t basket = selection->indexes[selected];
        const uint32_t *entries = segment->entries + segment->starts[basket];
        size_t length = segment->starts[basket + 1] - segment->starts[basket];
        uint8_t *cursor = buffer_reserve(out, (length + 1) * MAX_VARINT32_BYTES);
        if (cursor == nullptr)
            return;
        cursor = varint_encode(cursor, length);
        for (size_t i = 0; i < length; i++)
            cursor = varint_encode(cursor, item_id_map[entries[i]] - 1);
        buffer_commit(out, cursor);
    }
}

/*
 * Every bucket includes all labels and categories, so that all buckets agree on the parent labels.
 */
static void pack_graphs(const BasketSelection *selection, const GraphStore *store, Buffer *out)
{
    dictionary_pack(store->labels, out);
    for (uint32_t label = 0; label < dictionary_get_size(store->labels); label++)
        buffer_put_varint(out, graph_store_get_parent(store, label) + 1);
    buffer_put_varint(out, (store->category_names != nullptr ? GRAPHS_HAVE_CATEGORIES : 0) |
                               (store->is_undirected ? GRAPHS_ARE_UNDIRECTED : 0));
    if (store->category_names != nullptr)
        dictionary_pack(store->category_names, out);
    buffer_put_varint(out, sum_lengths(selection, store->vertex_starts));
    buffer_put_varint(out, sum_lengths(selection, store->edge_starts));
    for (uint32_t selected = 0; selected < selection->count; selected++) {
        uint32_t index = selection->indexes[selected];
        Graph graph = graph_store_get_graph(store, index);
        buffer_put_varint(out, graph_store_get_category(store, index) + 1);
        buffer_put_varint(out, graph.n_vertices);
        buffer_put_varint(out, graph.n_edges);
        for (uint32_t v = 0; v < graph.n_vertices; v++)
            buffer_put_varint(out, graph.labels[v]);
        for (uint32_t e = 0; e < graph.n_edges; e++) {
            buffer_put_varint(out, graph.edges[e].from);
            buffer_put_varint(out, graph.edges[e].to);
            buffer_put_varint(out, graph.edges[e].label);
        }
    }
}

void bucket_pack(const BasketSelection *selection, Buffer *out)
{
    const Segment *segment = selection->segment;
    pack_baskets(selection, out);
    buffer_put_varint(out, (segment->times_us != nullptr ? HAS_TIMES : 0) |
                               (segment->sequence_ids != nullptr ? HAS_SEQUENCE_IDS : 0));
    for (uint32_t i = 0; segment->times_us != nullptr && i < selection->count; i++)
        buffer_put_varint(out, (uint64_t)segment->times_us[selection->indexes[i]]);
    /* Adjacent baskets usually belong to one sequence, so their XOR takes one byte. */
    uint64_t previous_id = 0;
    for (uint32_t i = 0; segment->sequence_ids != nullptr && i < selection->count; i++) {
        uint64_t id = segment->sequence_ids[selection->indexes[i]];
        buffer_put_varint(out, id ^ previous_id);
        previous_id = id;
    }
    buffer_put_varint(out, segment->graphs != nullptr);
    if (segment->graphs != nullptr)
        pack_graphs(selection, segment->graphs, out);
}

static inline uint32_t read_bounded_index(ByteReader *in, uint32_t limit)
{
    uint32_t value = byte_reader_read_bounded(in, UINT32_MAX);
    if (G_LIKELY(value < limit))
        return value;
    byte_reader_set_failed(in);
    return 0;
}

static bool unpack_baskets(ByteReader *in, Segment *segment, Budget *budget)
{
    segment->n_baskets = byte_reader_read_length(in);
    uint32_t n_entries = byte_reader_read_length(in);
    segment->items = dictionary_unpack(in, budget);
    if (segment->items == nullptr)
        return false;
    uint32_t n_items = dictionary_get_size(segment->items);
    budget_auto uint32_t *last_baskets = budget_alloc0(budget, n_items, sizeof *last_baskets);
    segment->item_counts = budget_alloc0(budget, n_items, sizeof(uint32_t));
    segment->entries = budget_alloc(budget, n_entries, sizeof(uint32_t));
    segment->starts = budget_alloc(budget, (size_t)segment->n_baskets + 1, sizeof(uint32_t));
    if (budget_is_stopped(budget))
        return false;
    uint32_t position = segment->starts[0] = 0;
    for (uint32_t basket = 1; basket <= segment->n_baskets; basket++) {
        for (uint32_t n_remaining = byte_reader_read_bounded(in, n_entries - position);
             n_remaining > 0; n_remaining--) {
            uint32_t item = read_bounded_index(in, n_items);
            if (in->has_failed || last_baskets[item] == basket)
                return false;
            last_baskets[item] = basket;
            segment->item_counts[item]++;
            segment->entries[position++] = item;
        }
        segment->starts[basket] = position;
    }
    return !in->has_failed;
}

static bool unpack_times(ByteReader *in, Segment *segment, Budget *budget)
{
    segment->times_us = budget_alloc(budget, segment->n_baskets, sizeof(int64_t));
    for (uint32_t basket = 0; segment->times_us != nullptr && basket < segment->n_baskets; basket++)
        segment->times_us[basket] = (int64_t)byte_reader_read_varint(in);
    return segment->times_us != nullptr;
}

static bool unpack_sequence_ids(ByteReader *in, Segment *segment, Budget *budget)
{
    uint64_t *ids = segment->sequence_ids = budget_alloc(budget, segment->n_baskets, sizeof *ids);
    for (uint32_t basket = 0; ids != nullptr && basket < segment->n_baskets; basket++)
        ids[basket] = byte_reader_read_varint(in) ^ (basket > 0 ? ids[basket - 1] : 0);
    return ids != nullptr;
}

static bool unpack_graph_labels(ByteReader *in, GraphStore *store, Budget *budget)
{
    store->labels = dictionary_unpack(in, budget);
    if (store->labels == nullptr)
        return false;
    store->n_parents = dictionary_get_size(store->labels);
    store->parents = budget_alloc(budget, store->n_parents, sizeof *store->parents);
    for (uint32_t label = 0; store->parents != nullptr && label < store->n_parents; label++) {
        store->parents[label] = byte_reader_read_bounded(in, store->n_parents);
        if (dictionary_get_length(store->labels, label) > GRAPH_LABEL_MAX_BYTES)
            return false;
    }
    uint32_t flags = byte_reader_read_bounded(in, GRAPHS_HAVE_CATEGORIES | GRAPHS_ARE_UNDIRECTED);
    store->is_undirected = (flags & GRAPHS_ARE_UNDIRECTED) != 0;
    if ((flags & GRAPHS_HAVE_CATEGORIES) == 0)
        return true;
    store->category_names = dictionary_unpack(in, budget);
    return store->category_names != nullptr &&
           dictionary_get_size(store->category_names) <= GRAPH_MAX_CATEGORIES;
}

static bool unpack_graphs(ByteReader *in, Segment *segment, Budget *budget)
{
    GraphStore *store = segment->graphs = g_new0(GraphStore, 1);
    if (!unpack_graph_labels(in, store, budget))
        return false;
    uint32_t n_labels = dictionary_get_size(store->labels);
    uint32_t n_categories =
        store->category_names != nullptr ? dictionary_get_size(store->category_names) : 0;
    uint32_t total_vertices = byte_reader_read_length(in);
    uint32_t total_edges = byte_reader_read_length(in);
    store->vertex_labels = budget_alloc(budget, total_vertices, sizeof(uint32_t));
    store->edges = budget_alloc(budget, total_edges, sizeof(GraphEdge));
    store->vertex_starts = budget_alloc0(budget, (size_t)segment->n_baskets + 1, sizeof(uint32_t));
    store->edge_starts = budget_alloc0(budget, (size_t)segment->n_baskets + 1, sizeof(uint32_t));
    store->categories = budget_alloc(budget, store->n_categorized_graphs = segment->n_baskets, 1);
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t index = 0, vertex = 0, edge = 0; index < segment->n_baskets; index++) {
        store->categories[index] = (uint8_t)byte_reader_read_bounded(in, n_categories);
        uint32_t n_vertices = byte_reader_read_bounded(in, total_vertices - vertex);
        uint32_t n_edges = byte_reader_read_bounded(in, total_edges - edge);
        for (uint32_t v = 0; v < n_vertices; v++)
            store->vertex_labels[vertex++] = read_bounded_index(in, n_labels);
        for (uint32_t e = 0; e < n_edges; e++, edge++) {
            store->edges[edge].from = read_bounded_index(in, n_vertices);
            store->edges[edge].to = read_bounded_index(in, n_vertices);
            store->edges[edge].label = read_bounded_index(in, n_labels);
        }
        store->vertex_starts[index + 1] = vertex;
        store->edge_starts[index + 1] = edge;
    }
    return true;
}

static bool unpack_segment(ByteReader *in, Segment *segment, Budget *budget)
{
    if (!unpack_baskets(in, segment, budget))
        return false;
    uint32_t flags = byte_reader_read_bounded(in, HAS_TIMES | HAS_SEQUENCE_IDS);
    return ((flags & HAS_TIMES) == 0 || unpack_times(in, segment, budget)) &&
           ((flags & HAS_SEQUENCE_IDS) == 0 || unpack_sequence_ids(in, segment, budget)) &&
           (!byte_reader_read_bounded(in, 1) || unpack_graphs(in, segment, budget));
}

Snapshot *bucket_unpack(ByteReader in, Budget *budget, GError **error)
{
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    do {
        Segment *segment = g_new0(Segment, 1);
        segment->ref_count = 1;
        g_ptr_array_add(segments, segment);
        if (!unpack_segment(&in, segment, budget))
            byte_reader_set_failed(&in);
    } while (byte_reader_get_remaining(&in) > 0);
    return budget_check(budget, error) &&
                   byte_reader_check_complete(&in, error, ERROR_PROTOCOL, "bucket")
               ? snapshot_new((Segment **)segments->pdata, segments->len, budget, error)
               : nullptr;
}
