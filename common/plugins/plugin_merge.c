#include "common/plugins/plugin_merge.h"

#include <math.h>

#include "common/base/sort.h"
#include "common/mining/itemsets/frequent_items.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"

typedef struct {
    QueryResult *result;
    Round round;
    PluginProcess process;
    size_t score_capacity;
} MergeState;

/* Serializes the job, which is identical for the site and merge components; see plugin_child.h. */
static void pack_job(const QueryResult *result, const SiteGroup *group,
                     const FrequentItems *frequent_items, Buffer *out)
{
    frequent_items_pack_names((const char *const *)result->query->plugin.parameters, out);
    buffer_put_varint(out, result->min_count);
    buffer_put_varint(out, result->baskets);
    buffer_put_varint(out, group->n_sites);
    dictionary_pack(frequent_items->items, out);
    for (uint32_t i = 0; i < dictionary_get_size(frequent_items->items); i++)
        buffer_put_varint(out, frequent_items->counts[i]);
}

static bool start_merge(MergeState *merge_state, const Plugin *plugin)
{
    QueryResult *result = merge_state->result;
    SiteGroup *group = merge_state->round.group;
    g_auto(FrequentItems) frequent_items = {0};
    g_auto(Buffer) job = {.budget = result->budget};
    if (!frequent_items_find(group, &(SearchSpec){.min_count = result->min_count}, &frequent_items))
        return false;
    pack_job(result, group, &frequent_items, &job);
    result->items = g_steal_pointer(&frequent_items.items);
    itemset_storage_get(result)->itemsets = itemset_list_new(result->budget);
    if (!plugin_process_start(&merge_state->process, plugin, PLUGIN_ROLE_MERGE, result->budget) ||
        !plugin_process_send(&merge_state->process, job.data, job.size) ||
        !plugin_process_expect_message(&merge_state->process, PLUGIN_MESSAGE_READY))
        return false;
    buffer_append(round_begin(&merge_state->round, STEP_START_PLUGIN), job.data, job.size);
    return round_run(&merge_state->round);
}

static void forward_request(MergeState *merge_state)
{
    Round *round = &merge_state->round;
    const ByteReader *in = &merge_state->process.in;
    buffer_append(round_begin(round, STEP_QUERY_PLUGIN), in->cursor, byte_reader_get_remaining(in));
    bool ok = round_run(round);
    for (uint32_t i = 0; ok && i < round->group->n_sites; i++)
        ok = plugin_process_send(&merge_state->process, round->replies[i].data,
                                 round->replies[i].size);
}

static void read_patterns(MergeState *merge_state)
{
    QueryResult *result = merge_state->result;
    ItemsetList *itemsets = itemset_storage_get(result)->itemsets;
    ByteReader *in = &merge_state->process.in;
    while (byte_reader_get_remaining(in) > 0 &&
           budget_grow(result->budget, &result->scores, &merge_state->score_capacity,
                       itemsets->length + 1, sizeof *result->scores)) {
        itemset_list_read(itemsets, in, dictionary_get_size(result->items), UINT32_MAX);
        uint32_t count = byte_reader_read_bounded(in, result->baskets);
        const uint8_t *score = byte_reader_read_bytes(in, sizeof *result->scores);
        if (in->has_failed)
            break;
        itemsets->sets[itemsets->length - 1].count = count;
        memcpy(&result->scores[itemsets->length - 1], score, sizeof *result->scores);
        itemsets->length -= count < result->min_count;
    }
    if (in->has_failed)
        plugin_process_reject_message(&merge_state->process);
    result->budget->pattern_count = itemsets->length;
    budget_check_result_count(result->budget, itemsets->length, "patterns");
}

/*
 * Computes the sort key that orders patterns by descending score, then in the standard itemset
 * order.
 */
static bool get_rank_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const QueryResult *result = context;
    if (depth > 0)
        return itemset_get_rank_key(&itemset_storage_get(result)->itemsets->sets[element],
                                    dictionary_get_size(result->items), depth - 1, key);
    double score = result->scores[element] + 0.0;
    memcpy(key, &score, sizeof *key);
    *key = signbit(score) ? *key : *key ^ (uint64_t)INT64_MAX;
    return true;
}

static bool rank_patterns(QueryResult *result)
{
    ItemsetList *itemsets = itemset_storage_get(result)->itemsets;
    uint32_t top_count = result->query->top;
    size_t n_retained = top_count > 0 ? MIN(top_count, itemsets->length) : itemsets->length;
    budget_auto uint32_t *permutation =
        sort_compute_permutation(itemsets->length, get_rank_key, result, 1, result->budget);
    result->is_ranked = permutation != nullptr &&
                        sort_apply_permutation(&itemsets->sets, sizeof *itemsets->sets, permutation,
                                               n_retained, result->budget) &&
                        sort_apply_permutation(&result->scores, sizeof(double), permutation,
                                               n_retained, result->budget);
    itemsets->length = itemsets->capacity = result->is_ranked ? n_retained : 0;
    return result->is_ranked;
}

bool plugin_merge_run(QueryResult *result, SiteGroup *group, const Plugin *plugin, GError **error)
{
    MergeState merge_state = {.result = result};
    result->min_count =
        MAX(query_get_min_count(result->query, result->baskets), floor_get_min_threshold(result));
    round_init(&merge_state.round, group);
    PluginMessage kind =
        start_merge(&merge_state, plugin) ? PLUGIN_MESSAGE_READY : PLUGIN_MESSAGE_FAILED;
    while (kind != PLUGIN_MESSAGE_FAILED && kind != PLUGIN_MESSAGE_DONE) {
        kind = plugin_process_receive(&merge_state.process);
        if (kind == PLUGIN_MESSAGE_REQUEST)
            forward_request(&merge_state);
        else if (kind == PLUGIN_MESSAGE_PATTERNS)
            read_patterns(&merge_state);
    }
    if (kind == PLUGIN_MESSAGE_DONE)
        query_result_add_note(result, "the score of %s %s is %s", plugin->name, plugin->version,
                              byte_reader_read_string(&merge_state.process.in));
    if (result->floor > 1 && query_get_min_count(result->query, result->baskets) == 0)
        floor_add_note(result);
    plugin_process_clear(&merge_state.process);
    round_clear(&merge_state.round);
    return (kind == PLUGIN_MESSAGE_DONE && rank_patterns(result)) ||
           budget_check(result->budget, error);
}
