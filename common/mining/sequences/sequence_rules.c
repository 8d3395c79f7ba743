#include "common/mining/sequences/sequence_rules.h"

#include "common/mining/rules/rules.h"
#include "common/mining/sequences/sequence_collector.h"
#include "common/mining/sequences/sequence_payload.h"

/* Without a threshold, the rules are derived from at least this many of the most frequent patterns.
 */
enum { MIN_SOURCE_PATTERN_COUNT = 1000, SOURCE_PATTERNS_PER_RULE = 10 };

/*
 * A rule with a very low count has a high confidence by chance, so an automatic minimum count is at
 * least the smaller of MIN_RELIABLE_COUNT and one in RELIABLE_SUPPORT_DIVISOR sequences.
 */
enum { MIN_RELIABLE_COUNT = 10, RELIABLE_SUPPORT_DIVISOR = 100 };

/* This value of HistoryMatcher.start_indexes marks an event at which no occurrence ends. */
constexpr int64_t NO_OCCURRENCE = -1;

typedef struct {
    const SequenceOptions *options;
    const Dictionary *items;
    /*
     * For each event of the history, the greatest index at which an occurrence of the matched
     * prefix starts if it ends at that event. The last entry represents the predicted event.
     */
    int64_t *start_indexes;
} HistoryMatcher;

/* Returns whether the elements of `pattern` from `start` to `end` include all of `required_items`.
 */
static bool contains_items(const SequencePattern *pattern, uint32_t start, uint32_t end,
                           const Dictionary *items, GStrv required_items)
{
    for (; *required_items != nullptr; required_items++) {
        uint32_t item = dictionary_find(items, *required_items, strlen(*required_items));
        uint32_t position = start;
        while (position < end && sequence_element_get_item(pattern->elements[position]) != item)
            position++;
        if (position == end)
            return false;
    }
    return true;
}

/* Applies the constraints of `query` that build_source_query() omits. */
static bool meets_constraints(const SequencePattern *rule, const Query *query,
                              const Dictionary *items)
{
    return rule->size >= query->itemset.min_size &&
           contains_items(rule, 0, rule->size, items, query->itemset.required_items) &&
           contains_items(rule, 0, sequence_pattern_find_event_end(rule, 0), items,
                          query->sequence.first_items) &&
           contains_items(rule, rule->size - 1, rule->size, items, query->sequence.last_items);
}

/* Returns whether history event `event_index` contains the elements from `start` to `end`. */
static bool history_event_contains(const HistoryMatcher *matcher, guint event_index,
                                   const SequencePattern *rule, uint32_t start, uint32_t end)
{
    const GPtrArray *events = matcher->options->history_events;
    if (event_index == events->len)
        return end == rule->size;
    for (uint32_t i = start; i < end; i++) {
        uint32_t item = sequence_element_get_item(rule->elements[i]);
        if (!g_strv_contains(events->pdata[event_index], dictionary_get_text(matcher->items, item)))
            return false;
    }
    return end < rule->size;
}

/* Returns the greatest start of the occurrences that the gap limits let `event_index` extend. */
static int64_t find_latest_start(const HistoryMatcher *matcher, int64_t event_index)
{
    const SequenceOptions *options = matcher->options;
    uint32_t max_gap = options->max_gap.event_count;
    int64_t latest_start = NO_OCCURRENCE;
    for (int64_t i = max_gap > 0 ? MAX(event_index - max_gap, 0) : 0;
         i + MAX(options->min_gap.event_count, 1) <= event_index; i++)
        latest_start = MAX(latest_start, matcher->start_indexes[i]);
    return latest_start;
}

/*
 * Returns whether `rule` would occur in the history if its consequent were the next event. The
 * history has no times, so only the limits in events apply.
 */
static bool matches_history(const HistoryMatcher *matcher, const SequencePattern *rule)
{
    guint event_count = matcher->options->history_events->len;
    for (uint32_t start = 0, end = 0; start < rule->size; start = end) {
        end = sequence_pattern_find_event_end(rule, start);
        bool has_occurrence = false;
        /* Descending order preserves the entries of the previous prefix until they are read. */
        for (int64_t i = event_count; i >= 0; i--) {
            matcher->start_indexes[i] = !history_event_contains(matcher, (guint)i, rule, start, end)
                                            ? NO_OCCURRENCE
                                        : start == 0 ? i
                                                     : find_latest_start(matcher, i);
            has_occurrence |= matcher->start_indexes[i] != NO_OCCURRENCE;
        }
        if (!has_occurrence)
            return false;
    }
    uint32_t max_span = matcher->options->max_span.event_count;
    return max_span == 0 || event_count - matcher->start_indexes[event_count] <= max_span;
}

/* Returns the count of the pattern of `size` `elements`, which must be in `index` and `patterns`.
 */
static uint32_t find_count(const Dictionary *index, const SequenceList *patterns,
                           const SequenceElement *elements, uint32_t size)
{
    uint32_t id = dictionary_find(index, (const char *)elements, size * sizeof *elements);
    return id != DICTIONARY_NONE ? patterns->patterns[id].count : 0;
}

/* Replaces the patterns of `result`, which include each one's prefixes and items, with rules. */
static bool derive_rules(QueryResult *result)
{
    const Query *query = result->query;
    SequenceList *rules = &sequence_storage_get(result)->list;
    g_auto(SequenceList) patterns = *rules;
    *rules = (SequenceList){.arena.budget = result->budget};
    guint history_length = query->sequence.history_events->len;
    g_autofree int64_t *start_indexes = g_new(int64_t, history_length + 1);
    HistoryMatcher matcher = {&query->sequence, result->items, start_indexes};
    g_autoptr(Dictionary) index = dictionary_new(result->budget);
    for (size_t i = 0; i < patterns.length && !budget_is_stopped(result->budget); i++)
        dictionary_add(index, (const char *)patterns.patterns[i].elements,
                       patterns.patterns[i].size * sizeof(SequenceElement));
    for (size_t i = 0; i < patterns.length && !budget_is_stopped(result->budget); i++) {
        SequencePattern rule = patterns.patterns[i];
        if (!sequence_pattern_has_rule_shape(&rule) ||
            !meets_constraints(&rule, query, result->items) ||
            (history_length > 0 && !matches_history(&matcher, &rule)))
            continue;
        rule.antecedent_count = find_count(index, &patterns, rule.elements, rule.size - 1);
        rule.consequent_count = find_count(index, &patterns, rule.elements + rule.size - 1, 1);
        if (MIN(rule.antecedent_count, rule.consequent_count) < rule.count)
            return budget_stop(result->budget,
                               g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                           "the sites reported a count of %u for a pattern, and a "
                                           "lower count for its prefix or its last item",
                                           rule.count));
        RuleCounts counts = sequence_pattern_get_counts(&rule, result);
        if (rules_meets_thresholds(query, &counts))
            sequence_list_add(rules, &rule);
    }
    return !budget_is_stopped(result->budget);
}

/* Reduces the ranked rules of `result` to the first rule for each consequent. */
static bool retain_best_rules(QueryResult *result)
{
    SequenceList *rules = &sequence_storage_get(result)->list;
    budget_auto bool *has_rule =
        budget_alloc0(result->budget, dictionary_get_size(result->items), sizeof *has_rule);
    size_t retained_count = 0;
    for (size_t i = 0; has_rule != nullptr && i < rules->length; i++) {
        uint32_t item = rules->patterns[i].last_item;
        if (!has_rule[item])
            rules->patterns[retained_count++] = rules->patterns[i];
        has_rule[item] = true;
    }
    rules->length = retained_count;
    return has_rule != nullptr;
}

static void clear_item_list(GStrv *items)
{
    g_strfreev(*items);
    *items = g_new0(char *, 1);
}

/* Returns the query whose patterns include both sides of each rule of `query`. */
static Query *build_source_query(const Query *query, uint32_t min_count)
{
    Query *source_query = query_copy(query);
    source_query->top = source_query->itemset.min_size = 0;
    if (min_count > 0)
        source_query->min_count = min_count;
    clear_item_list(&source_query->itemset.required_items);
    clear_item_list(&source_query->sequence.first_items);
    clear_item_list(&source_query->sequence.last_items);
    return source_query;
}

/* Sets `*min_count` to a threshold that only a limited number of the query's patterns reach. */
static bool choose_min_count(QueryResult *result, SiteGroup *group, uint32_t max_rule_count,
                             uint32_t *min_count, GError **error)
{
    g_autoptr(Query) probe_query = query_copy(result->query);
    probe_query->itemset.min_size = MAX(probe_query->itemset.min_size, 2);
    probe_query->top = (uint32_t)CLAMP((uint64_t)max_rule_count * SOURCE_PATTERNS_PER_RULE,
                                       MIN_SOURCE_PATTERN_COUNT, INT32_MAX);
    SequenceList *patterns = &sequence_storage_get(result)->list;
    if (!sequence_collector_run(result, probe_query, group, error))
        return false;
    if (!sequence_storage_decode(result) || !sequence_list_rank(patterns, result, probe_query->top))
        return budget_check(result->budget, error);
    *min_count = MAX(MAX(result->baskets, result->floor), 1);
    if (patterns->length > 0) {
        uint32_t max_count = patterns->patterns[0].count;
        uint32_t last_count = patterns->patterns[patterns->length - 1].count;
        /* If the list is truncated, arbitrarily many more patterns may have its last count. */
        bool excludes_ties = patterns->length == probe_query->top && last_count < max_count;
        *min_count = MAX(last_count + excludes_ties,
                         MIN(MIN_RELIABLE_COUNT, result->baskets / RELIABLE_SUPPORT_DIVISOR));
    }
    query_result_add_note(result,
                          "no threshold was specified, so a minimum count of %u was chosen; set "
                          "--min-support or --min-count to change it",
                          *min_count);
    return true;
}

bool sequence_rules_execute(QueryResult *result, SiteGroup *group, uint32_t max_rule_count,
                            GError **error)
{
    const Query *query = result->query;
    uint32_t min_count = 0;
    if (!fraction_is_set(query->min_support) && query->min_count == 0 &&
        !choose_min_count(result, group, max_rule_count, &min_count, error))
        return false;
    g_autoptr(Query) source_query = build_source_query(query, min_count);
    if (!sequence_collector_run(result, source_query, group, error))
        return false;
    SequenceList *rules = &sequence_storage_get(result)->list;
    result->is_ranked = sequence_storage_decode(result) && derive_rules(result) &&
                        sequence_list_rank(rules, result, 0) &&
                        (query->sequence.history_events->len == 0 || retain_best_rules(result));
    if (max_rule_count > 0)
        rules->length = MIN(rules->length, max_rule_count);
    return budget_check(result->budget, error);
}
