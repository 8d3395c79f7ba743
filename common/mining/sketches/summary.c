#include "common/mining/sketches/summary.h"

#include "common/engine/federation.h"
#include "common/engine/local_site.h"
#include "common/mining/itemsets/top_sink.h"
#include "common/mining/sketches/segment_filter.h"
#include "common/query/pattern_text.h"

/*
 * The size limits of a batch. A smaller batch has a higher cost per pattern, and a larger batch
 * exceeds the CPU caches.
 */
enum { BATCH_BASKETS = 1 << 16, BATCH_ENTRIES = 1 << 20, MAX_BATCH_SEGMENTS = 256 };
enum { PPM_SCALE = 1000000 };

#define FIELD(member) SETTING_NUMBER, offsetof(SummaryLimits, member)

const Setting summary_settings[] = {
    {"error-ppm", FIELD(error_ppm), "1000"},
    {"max-patterns", FIELD(max_patterns), "20000"},
    {"sample-size", FIELD(sample_size), "10000"},
    {0},
};

Summary *summary_new(const SummaryLimits *limits, uint64_t seed)
{
    Summary *summary = g_new0(Summary, 1);
    g_autoptr(Budget) budget = budget_new(0, 0);
    reservoir_init(&summary->sample, limits->sample_size, seed);
    summary->limits = limits;
    for (size_t i = 0; i < G_N_ELEMENTS(summary->counters); i++)
        summary->counters[i] = lossy_counter_new(0, 0, budget);
    summary->batch = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    return summary;
}

void summary_free(Summary *summary)
{
    if (summary == nullptr)
        return;
    reservoir_clear(&summary->sample);
    for (size_t i = 0; i < G_N_ELEMENTS(summary->counters); i++)
        lossy_counter_free(summary->counters[i]);
    g_ptr_array_unref(summary->batch);
    g_free(summary);
}

/*
 * Merges `segments` into a single segment. Each segment has a separate dictionary, so many small
 * segments use far more memory than one large segment.
 */
static void join_segments(GPtrArray *segments)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (guint i = 0; i < segments->len; i++) {
        if (!segment_filter_add(builder, segments->pdata[i], nullptr, budget, nullptr))
            return;
    }
    Segment *joined_segment = segment_builder_finish(builder, nullptr);
    if (joined_segment == nullptr)
        return;
    g_ptr_array_set_size(segments, 0);
    g_ptr_array_add(segments, joined_segment);
}

void summary_add(Summary *summary, Segment *baskets)
{
    reservoir_add(&summary->sample, baskets);
    g_ptr_array_add(summary->batch, segment_ref(baskets));
    summary->batch_basket_count += baskets->n_baskets;
    summary->batch_entry_count += baskets->starts[baskets->n_baskets];
    if (summary->batch->len > MAX_BATCH_SEGMENTS)
        join_segments(summary->batch);
}

bool summary_is_batch_full(const Summary *summary)
{
    return summary->batch_basket_count >= BATCH_BASKETS ||
           summary->batch_entry_count >= BATCH_ENTRIES;
}

static LossyCounter *count_items(const Snapshot *batch, Budget *budget)
{
    g_autoptr(LossyCounter) counter = lossy_counter_new(batch->n_baskets, 0, budget);
    for (uint32_t item = 0; item < dictionary_get_size(batch->items); item++) {
        uint32_t count = batch->item_counts[item];
        if (count > 0 && !lossy_counter_add(counter, dictionary_get_text(batch->items, item),
                                            (CountBounds){count, count}))
            return nullptr;
    }
    return g_steal_pointer(&counter);
}

/*
 * Mines only the top K itemsets above the error bound, so that the cost is bounded even on dense
 * data.
 */
static LossyCounter *mine_itemsets(Snapshot *batch, const SummaryLimits *limits, Budget *budget)
{
    uint32_t max_error =
        (uint32_t)(batch->n_baskets * MIN(limits->error_ppm, PPM_SCALE) / PPM_SCALE);
    /* An itemset that occurs in a single basket would disclose that basket. */
    max_error = MAX(max_error, MIN(batch->n_baskets, 1));
    g_autoptr(Query) query = query_new(QUERY_KIND_ITEMSETS);
    query->threads = 1;
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    g_ptr_array_add(sites, local_site_new("batch", batch, false, 1, budget));
    g_autoptr(Federation) federation = federation_open(sites, query, budget, nullptr);
    if (federation == nullptr)
        return nullptr;
    Miner *miner = federation_get_miner(federation);
    g_autoptr(TreeSink) sink = top_sink_new(limits->max_patterns, budget);
    uint64_t n_emitted = 0;
    SearchSpec search = {.kind = KIND_ALL, .min_count = max_error + 1, .sizes = {2, UINT32_MAX}};
    g_autoptr(Dictionary) items = miner->search(miner, &search, sink, &n_emitted);
    if (items == nullptr)
        return nullptr;
    g_autoptr(ItemsetList) list = top_sink_steal_itemsets(sink);
    if (list->length == limits->max_patterns)
        max_error = list->sets[list->length - 1].count;
    g_autoptr(LossyCounter) counter = lossy_counter_new(batch->n_baskets, max_error, budget);
    g_autoptr(GString) text = g_string_new(nullptr);
    for (const Itemset *set = list->sets; set < list->sets + list->length; set++) {
        pattern_text_append(g_string_truncate(text, 0), items, *set);
        if (!lossy_counter_add(counter, text->str, (CountBounds){set->count, set->count}))
            return nullptr;
    }
    return g_steal_pointer(&counter);
}

LossyCounter *summary_compute_counter(const Summary *summary, bool should_count_itemsets,
                                      Budget *budget)
{
    g_autoptr(Snapshot) batch =
        snapshot_new((Segment **)summary->batch->pdata, summary->batch->len, budget, nullptr);
    if (batch == nullptr)
        return nullptr;
    g_autoptr(LossyCounter) batch_counter = should_count_itemsets
                                                ? mine_itemsets(batch, summary->limits, budget)
                                                : count_items(batch, budget);
    return batch_counter != nullptr
               ? lossy_counter_sum(summary->counters[should_count_itemsets], batch_counter,
                                   summary->limits->max_patterns, budget)
               : nullptr;
}

/* Accounts for `n_baskets` uncounted baskets by raising all upper bounds of `counter`. */
static void increase_upper_bounds(LossyCounter *counter, uint64_t n_baskets)
{
    counter->n_baskets += n_baskets;
    counter->max_error += n_baskets;
    for (uint32_t id = 0; id < dictionary_get_size(counter->patterns); id++)
        counter->bounds[id].high += n_baskets;
}

void summary_close_batch(Summary *summary, size_t memory_limit_bytes)
{
    for (size_t i = 0; summary->batch_basket_count > 0 && i < G_N_ELEMENTS(summary->counters);
         i++) {
        g_autoptr(Budget) budget = budget_new(memory_limit_bytes, UINT64_MAX);
        LossyCounter *updated_counter = summary_compute_counter(summary, i > 0, budget);
        if (updated_counter == nullptr) {
            increase_upper_bounds(summary->counters[i], summary->batch_basket_count);
            continue;
        }
        lossy_counter_free(summary->counters[i]);
        summary->counters[i] = updated_counter;
    }
    g_ptr_array_set_size(summary->batch, 0);
    summary->batch_basket_count = summary->batch_entry_count = 0;
}

void summary_pack(const Summary *summary, Buffer *out)
{
    reservoir_pack(&summary->sample, out);
    for (size_t i = 0; i < G_N_ELEMENTS(summary->counters); i++)
        lossy_counter_pack(summary->counters[i], out);
}

void summary_unpack(Summary *summary, ByteReader *in)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    reservoir_unpack(&summary->sample, in);
    for (size_t i = 0; i < G_N_ELEMENTS(summary->counters); i++) {
        LossyCounter *stored_counter = lossy_counter_unpack(in, budget);
        if (stored_counter == nullptr)
            return;
        lossy_counter_free(summary->counters[i]);
        summary->counters[i] = stored_counter;
    }
}
