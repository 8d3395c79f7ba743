#include "common/mining/sequences/sequence_search.h"

#include "common/base/parallel.h"
#include "common/mining/itemsets/frequent_items.h"
#include "common/mining/itemsets/masked_rounds.h"
#include "common/mining/sequences/sequence_depth_first.h"
#include "common/mining/sequences/sequence_level_wise.h"
#include "common/mining/sequences/sequence_steps.h"
#include "common/mining/sequences/subsumption.h"
#include "common/protocol/frontier.h"
#include "common/query/floor.h"

uint32_t sequence_search_max_dense_block_count = MAX_DENSE_BLOCK_COUNT;

/* The state of sequence_search_run() that is independent of the threshold. */
typedef struct {
    QueryResult *result;
    const Query *query;
    SiteGroup *group;
    GapLimits gap_limits;
    unsigned worker_count;
    bool has_multi_item_events;
    uint32_t top_count; /* The number of patterns requested, or zero for all. */
} SequenceSearch;

/* Opens the sites' sequences, and stores their number in the result. */
static bool open_sequences(SequenceSearch *search)
{
    SiteGroup *group = search->group;
    QueryResult *result = search->result;
    g_auto(Round) round;
    round_init(&round, group);
    gap_limits_pack(&search->gap_limits, round_begin(&round, STEP_OPEN_SEQUENCES));
    g_auto(CountVector) counts = {.budget = group->budget};
    if (!round_run(&round))
        return false;
    for (uint32_t i = 0, site = 0; i < result->n_sites && !group->is_masked; i++) {
        if (result->sites[i].missing_reason != nullptr || !count_vector_reset(&counts, 2))
            continue;
        ByteReader reader_copy = round.readers[site++];
        count_vector_add(&counts, &reader_copy, UINT32_MAX);
        result->sites[i].baskets = counts.counts[0];
    }
    if (!round_sum(&round, 2, &counts))
        return false;
    result->baskets = counts.counts[0];
    search->has_multi_item_events = counts.counts[1] > 0;
    return true;
}

/*
 * Sets the result's dictionary to the items that at least `min_count` sequences contain, and
 * `counts` to their counts. The candidates are the items that as many events contain.
 */
static bool find_frequent_items(const SequenceSearch *search, uint32_t min_count,
                                CountVector *counts)
{
    SiteGroup *group = search->group;
    g_auto(FrequentItems) candidates = {};
    if (!(group->is_masked ? masked_rounds_find_frequent_items : frequent_items_find)(
            group, &(SearchSpec){.min_count = min_count}, &candidates))
        return false;
    uint32_t candidate_count = dictionary_get_size(candidates.items);
    g_auto(Round) round;
    round_init(&round, group);
    dictionary_pack(candidates.items, round_begin(&round, STEP_COUNT_SEQUENCE_ITEMS));
    if (!round_run(&round) || !round_sum(&round, candidate_count, counts))
        return false;
    dictionary_free(search->result->items);
    Dictionary *items = search->result->items = dictionary_new(group->budget);
    for (uint32_t i = 0; i < candidate_count && !budget_is_stopped(group->budget); i++) {
        if (counts->counts[i] < min_count)
            continue;
        counts->counts[dictionary_get_size(items)] = counts->counts[i];
        dictionary_add(items, dictionary_get_text(candidates.items, i),
                       dictionary_get_length(candidates.items, i));
    }
    return !budget_is_stopped(group->budget);
}

/* Finds the frequent items, and initializes the zeroed `plan` except for its sink. */
static bool create_plan(const SequenceSearch *search, uint32_t min_count, SequencePlan *plan)
{
    const Query *query = search->query;
    plan->budget = search->group->budget;
    plan->worker_count = search->worker_count;
    plan->kind = query->pattern_class;
    plan->min_count = min_count;
    plan->has_multi_item_events = search->has_multi_item_events;
    plan->has_max_gap = gap_limits_is_distance_set(search->gap_limits.max_gap);
    /* Whether a pattern is closed or maximal depends on the patterns with one more item. */
    uint32_t max_size = MIN(query->itemset.max_size, PATH_CAPACITY);
    plan->max_size = max_size > 0 ? max_size + (plan->kind != KIND_ALL) : UINT32_MAX;
    /* With a maximum size, the super-pattern that justifies a pruning might not be reached. */
    plan->has_witnesses = plan->kind != KIND_ALL && max_size == 0 && !search->group->is_masked &&
                          !gap_limits_are_set(&search->gap_limits);
    g_auto(CountVector) counts = {.budget = plan->budget};
    return find_frequent_items(search, min_count, &counts) &&
           sequence_filter_init(&plan->filter, query, search->result->items, plan->budget) &&
           sequence_plan_assign_columns(plan, counts.counts,
                                        dictionary_get_size(search->result->items));
}

static bool send_plan(const SequenceSearch *search, const SequencePlan *plan)
{
    g_auto(Round) round;
    round_init(&round, search->group);
    Buffer *step = round_begin(&round, STEP_PLAN_SEQUENCES);
    buffer_put_varint(step, plan->has_witnesses);
    buffer_put_varint(step, sequence_search_max_dense_block_count);
    buffer_put_varint(step, plan->column_count);
    for (uint32_t column = 0; column < plan->column_count; column++) {
        uint32_t item = plan->column_items[column];
        buffer_put_string(step, dictionary_get_text(search->result->items, item));
        buffer_put_varint(step, sequence_filter_is_mandatory(&plan->filter, item));
    }
    return round_run(&round);
}

static bool execute_plan(const SequenceSearch *search, SequencePlan *plan)
{
    SiteGroup *group = search->group;
    Site *site = group->sites[0];
    if (plan->column_count == 0 || plan->filter.is_unsatisfiable)
        return true;
    if (!send_plan(search, plan))
        return false;
    if (group->n_sites == 1 && site->class->get_pattern_state != nullptr &&
        plan->kind == KIND_ALL && search->top_count == 0)
        return sequence_depth_first_mine(
            plan,
            sequence_steps_get_index(site->class->get_pattern_state(site, QUERY_KIND_SEQUENCES)));
    return sequence_level_wise_mine(plan, group, plan->kind == KIND_ALL ? search->top_count : 0);
}

static bool stream_patterns(const SequenceSearch *search, uint32_t min_count, SequenceSink *sink)
{
    g_auto(SequencePlan) plan = {.sink = sink};
    return create_plan(search, min_count, &plan) &&
           sink->begin_output(sink, search->result->items, search->worker_count) &&
           execute_plan(search, &plan);
}

/* Returns the patterns of the query at `min_count`, or nullptr if the job has stopped. */
static PatternCollector *collect_patterns(const SequenceSearch *search, uint32_t min_count)
{
    g_autoptr(PatternCollector) collector =
        pattern_collector_new(search->worker_count, search->group->budget);
    if (collector == nullptr)
        return nullptr;
    g_auto(SequencePlan) plan = {.sink = &collector->sink};
    if (!create_plan(search, min_count, &plan) || !execute_plan(search, &plan) ||
        !pattern_collector_update_list(collector) ||
        (plan.kind != KIND_ALL &&
         !subsumption_remove_patterns(collector, plan.kind, plan.has_max_gap)))
        return nullptr;
    size_t accepted_count = 0;
    for (size_t i = 0; i < collector->pattern_count; i++) {
        const CollectedPattern *pattern = collector->patterns[i];
        if (sequence_filter_accepts_pattern(&plan.filter, pattern->elements, pattern->size))
            collector->patterns[accepted_count++] = pattern;
    }
    collector->pattern_count = accepted_count;
    return g_steal_pointer(&collector);
}

/*
 * Lowers the threshold from the number of sequences towards `min_threshold` until it yields
 * `search->top_count` patterns, and stores that threshold in `*threshold`.
 */
static PatternCollector *collect_top_patterns(const SequenceSearch *search, uint32_t min_threshold,
                                              uint32_t *threshold)
{
    /* Only a search for all patterns limits its own cost, so the others take smaller steps. */
    uint64_t percentage = search->query->pattern_class == KIND_ALL ? 50 : 75;
    for (*threshold = search->result->baskets;;) {
        *threshold = MAX((uint32_t)(*threshold * percentage / 100), min_threshold);
        PatternCollector *collector = collect_patterns(search, *threshold);
        if (collector == nullptr || collector->pattern_count >= search->top_count ||
            *threshold == min_threshold)
            return collector;
        pattern_collector_free(collector);
    }
}

/* Explains the automatic threshold. `has_top_count` is whether it yields enough patterns. */
static void add_threshold_notes(const SequenceSearch *search, bool has_top_count)
{
    QueryResult *result = search->result;
    if (!has_top_count && result->floor > 1)
        floor_add_note(result);
    if (search->query->top == 0)
        query_result_add_note(result,
                              "showing up to %u, at a minimum count of %u; override with --top, "
                              "--min-support or --min-count",
                              search->top_count, result->min_count);
    else if (search->query->pattern_class == KIND_MAXIMAL)
        query_result_add_note(
            result,
            "using an automatic minimum count of %u; override with --min-support or --min-count",
            result->min_count);
}

/* Writes the patterns to `sink`. `min_count` is zero if the query sets no threshold. */
static bool find_patterns(const SequenceSearch *search, uint32_t min_count, SequenceSink *sink)
{
    QueryResult *result = search->result;
    PatternClass kind = search->query->pattern_class;
    uint32_t threshold = result->min_count = MAX(min_count, floor_get_min_threshold(result));
    if (kind == KIND_ALL && search->top_count == 0)
        return stream_patterns(search, threshold, sink);
    /* Which patterns are maximal depends on the threshold, so a given threshold is not varied. */
    g_autoptr(PatternCollector) collector =
        search->top_count == 0 || (kind == KIND_MAXIMAL && min_count > 0)
            ? collect_patterns(search, threshold)
            : collect_top_patterns(search, result->min_count, &threshold);
    if (collector == nullptr || !sink->begin_output(sink, result->items, 1))
        return false;
    uint32_t last_count =
        search->top_count > 0 ? pattern_collector_retain_top(collector, search->top_count) : 0;
    if (min_count == 0) {
        result->min_count = kind == KIND_MAXIMAL ? threshold : MAX(threshold, last_count);
        add_threshold_notes(search, last_count > 0);
    }
    for (size_t i = 0; i < collector->pattern_count; i++) {
        const CollectedPattern *pattern = collector->patterns[i];
        if (!sink->add_pattern(sink, 0, pattern->elements, pattern->size, pattern->count))
            return false;
    }
    return true;
}

bool sequence_search_run(QueryResult *result, const Query *query, SiteGroup *group,
                         SequenceSink *sink, GError **error)
{
    const SequenceOptions *options = &query->sequence;
    SequenceSearch search = {result, query, group,
                             .gap_limits = {options->min_gap, options->max_gap, options->max_span}};
    if (!open_sequences(&search))
        return budget_check(group->budget, error);
    if (!floor_check_threshold(result, error))
        return false;
    uint32_t min_count = query_get_min_count(query, result->baskets);
    search.top_count = min_count == 0 && query->top == 0 ? DEFAULT_TOP_COUNT : query->top;
    search.worker_count =
        frontier_get_worker_count(group, parallel_get_thread_count(query->threads));
    find_patterns(&search, min_count, sink);
    return budget_check(group->budget, error);
}
