#include "common/sources/read_context.h"

#include "common/base/parallel.h"
#include "common/dataset/graph_store.h"

typedef struct {
    const ReadContext *read_context;
    PartReader part_reader;
    void *context;
    size_t n_parts;
    Segment *segments[PARALLEL_MAX_THREADS];
    GError *errors[PARALLEL_MAX_THREADS];
} ParallelRead;

ReadContext *read_context_new(const SourceSpec *spec, const char *name, unsigned threads,
                              Budget *budget, GError **error)
{
    ReadContext read_context = {.spec = spec,
                                .name = name,
                                .threads = parallel_get_thread_count(threads),
                                .date_order = source_option_get_choice(spec, SETTING_DATE_ORDER)};
    if (read_context.date_order == DATE_ORDER_UNKNOWN && !source_spec_allows_inference(spec))
        read_context.date_order = DATE_ORDER_YMD;
    read_context.rules =
        (ItemRules){.fold_case = source_option_get_flag(spec, SETTING_FOLD_CASE),
                    .ignored_items = source_option_get_list(spec, SETTING_IGNORE_ITEM)};
    read_context.rules.graph_label_rules = (GraphLabelRules){
        .ignores_edge_labels = source_option_get_flag(spec, SETTING_IGNORE_EDGE_LABELS),
        .uses_vertex_ids = source_option_get_flag(spec, SETTING_VERTEX_IDS_AS_LABELS)};
    const char *map_path = source_option_get_string(spec, SETTING_CODE_MAP);
    if (map_path != nullptr) {
        g_autofree char *map_name = g_filename_display_basename(map_path);
        read_context.rules.code_map =
            code_map_read(map_path, map_name, read_context.rules.fold_case, budget, error);
        if (read_context.rules.code_map == nullptr)
            return nullptr;
    }
    read_context.budget = budget_ref(budget);
    return g_memdup2(&read_context, sizeof read_context);
}

void read_context_free(ReadContext *read_context)
{
    if (read_context == nullptr)
        return;
    code_map_free((CodeMap *)read_context->rules.code_map);
    g_free(read_context->vertex_path);
    budget_unref(read_context->budget);
    g_free(read_context);
}

TextOptions read_context_get_text_options(const ReadContext *read_context)
{
    return (TextOptions){source_option_get_string(read_context->spec, SETTING_ENCODING),
                         source_option_get_number(read_context->spec, SETTING_MAX_SOURCE_MIB, 0)
                             << 20,
                         source_option_get_string(read_context->spec, SETTING_MEMBER)};
}

static void read_part(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    ParallelRead *parts = context;
    g_autoptr(SegmentBuilder) builder =
        segment_builder_new(&parts->read_context->rules, parts->read_context->budget);
    if (parts->part_reader(parts->context, index, parts->n_parts, builder, &parts->errors[index]))
        parts->segments[index] = segment_builder_finish(builder, &parts->errors[index]);
}

Snapshot *read_context_read_parts(const ReadContext *read_context, size_t n_parts,
                                  PartReader part_reader, void *context, GError **error)
{
    ParallelRead parts = {.read_context = read_context,
                          .part_reader = part_reader,
                          .context = context,
                          .n_parts = n_parts};
    parallel_for(read_context->threads, n_parts, read_part, &parts);
    size_t n_succeeded_parts = 0;
    while (n_succeeded_parts < n_parts && parts.errors[n_succeeded_parts] == nullptr)
        n_succeeded_parts++;
    Snapshot *snapshot = nullptr;
    if (n_succeeded_parts == n_parts)
        snapshot = snapshot_new(parts.segments, n_parts, read_context->budget, error);
    else
        g_propagate_error(error, g_steal_pointer(&parts.errors[n_succeeded_parts]));
    for (size_t i = 0; i < n_parts; i++) {
        segment_unref(parts.segments[i]);
        g_clear_error(&parts.errors[i]);
    }
    return snapshot;
}

static void free_part(void *data)
{
    SourcePart *part = data;
    g_free(part->site);
    snapshot_unref(part->snapshot);
    g_free(part);
}

GPtrArray *read_context_parts_new(void)
{
    return g_ptr_array_new_with_free_func(free_part);
}

/*
 * Returns whether every edge is also listed in reverse. Adjacency lists are exported this way,
 * which would silently double every undirected edge.
 */
static bool has_reciprocal_edges(const Snapshot *snapshot)
{
    bool are_all_edges_reciprocal = true;
    for (size_t i = 0; are_all_edges_reciprocal && i < snapshot->n_parts; i++) {
        const Segment *segment = snapshot->parts[i].segment;
        are_all_edges_reciprocal =
            segment->n_baskets == 0 ||
            graph_store_has_symmetric_edges(segment->graphs, segment->n_baskets);
    }
    return are_all_edges_reciprocal;
}

void read_context_parts_add(GPtrArray *parts, const char *site, Snapshot *snapshot)
{
    bool is_graph_source = snapshot->n_parts > 0 && snapshot->parts[0].segment->graphs != nullptr;
    bool has_graphs = is_graph_source && snapshot->n_baskets > 0;
    if (has_graphs && has_reciprocal_edges(snapshot))
        g_ptr_array_add(snapshot->notes,
                        g_strdup("every edge is also listed in reverse, and so counts as two; if "
                                 "the edges are undirected, list each once"));
    if (snapshot->n_entries == 0 && !has_graphs)
        g_ptr_array_add(snapshot->notes,
                        g_strdup(snapshot->n_baskets > 0 ? "no basket contains an item"
                                 : is_graph_source       ? "the source contains no graphs"
                                                         : "the source contains no baskets"));
    SourcePart part = {g_strdup(site), snapshot};
    g_ptr_array_add(parts, g_memdup2(&part, sizeof part));
}

GPtrArray *read_context_wrap_snapshot(Snapshot *snapshot)
{
    if (snapshot == nullptr)
        return nullptr;
    GPtrArray *parts = read_context_parts_new();
    read_context_parts_add(parts, nullptr, snapshot);
    return parts;
}

void read_context_attach_report(ReadContext *read_context, const GPtrArray *parts)
{
    ReadReport *report = g_steal_pointer(&read_context->report);
    Snapshot *first_snapshot =
        parts != nullptr && parts->len > 0 ? ((SourcePart *)parts->pdata[0])->snapshot : nullptr;
    if (first_snapshot == nullptr || first_snapshot->read_report != nullptr) {
        read_report_free(report);
        return;
    }
    for (guint i = 0; i < parts->len; i++) {
        const Snapshot *snapshot = ((SourcePart *)parts->pdata[i])->snapshot;
        report->n_baskets += snapshot->n_baskets;
        report->has_graphs |=
            snapshot->n_parts > 0 && snapshot->parts[0].segment->graphs != nullptr;
    }
    if (read_context->rules.code_map != nullptr && first_snapshot->n_entries > 0 &&
        !code_map_has_matched_item(read_context->rules.code_map))
        g_ptr_array_add(first_snapshot->notes,
                        g_strdup("code-map matches no item; check that its first column, or its "
                                 "column \"local\", spells the codes as the source does"));
    first_snapshot->read_report = report;
}
