#include "tests/unit/sequence_oracle.h"

#include <stdlib.h>

uint32_t sequence_oracle_get_size(const OracleSequence *pattern)
{
    uint32_t size = 0;
    for (uint32_t i = 0; i < pattern->length; i++)
        size += __builtin_popcountll(pattern->events[i]);
    return size;
}

/* Compares the distance from event `from` to event `to` with `limit`; an unset limit is equal. */
static int64_t compare_distance(const OracleSequence *sequence, uint32_t from, uint32_t to,
                                EventDistance limit)
{
    if (limit.duration_s > 0)
        return (int64_t)sequence->times_s[to] - sequence->times_s[from] - limit.duration_s;
    return limit.event_count > 0 ? (int64_t)to - from - limit.event_count : 0;
}

/*
 * Returns whether the events of `pattern` from `index` match in `sequence`, given that the first
 * and the previous event of `pattern` match at `first` and `previous`.
 */
static bool match_pattern(const OracleSequence *pattern, uint32_t index,
                          const OracleSequence *sequence, uint32_t first, uint32_t previous,
                          const SequenceOptions *options)
{
    if (index == pattern->length)
        return true;
    for (uint32_t event = index > 0 ? previous + 1 : 0; event < sequence->length; event++) {
        if ((pattern->events[index] & ~sequence->events[event]) == 0 &&
            (index == 0 || (compare_distance(sequence, previous, event, options->min_gap) >= 0 &&
                            compare_distance(sequence, previous, event, options->max_gap) <= 0 &&
                            compare_distance(sequence, first, event, options->max_span) <= 0)) &&
            match_pattern(pattern, index + 1, sequence, index > 0 ? first : event, event, options))
            return true;
    }
    return false;
}

/* Appends the frequent patterns that extend `prefix`, which `sequences` support, to `patterns`. */
static void add_extensions(const OracleSequence *prefix, const GArray *sequences,
                           const Query *query, GArray *patterns)
{
    uint64_t item_mask = 0;
    for (guint s = 0; s < sequences->len; s++) {
        for (uint32_t event = 0; event < ORACLE_MAX_EVENTS; event++)
            item_mask |= g_array_index(sequences, OracleSequence, s).events[event];
    }
    for (unsigned code = 0; code < 2 * ORACLE_MAX_ITEMS; code++) {
        uint64_t item_bit = UINT64_C(1) << code / 2;
        OracleSequence pattern = *prefix;
        pattern.length += code % 2;
        if ((item_mask & item_bit) == 0 || pattern.length == 0 ||
            pattern.length > ORACLE_MAX_EVENTS || pattern.events[pattern.length - 1] >= item_bit)
            continue;
        pattern.events[pattern.length - 1] |= item_bit;
        g_autoptr(GArray) supporters = g_array_new(FALSE, FALSE, sizeof(OracleSequence));
        for (guint s = 0; s < sequences->len; s++) {
            const OracleSequence *sequence = &g_array_index(sequences, OracleSequence, s);
            if (match_pattern(&pattern, 0, sequence, 0, 0, &query->sequence))
                g_array_append_vals(supporters, sequence, 1);
        }
        pattern.count = supporters->len;
        if (pattern.count >= query->min_count) {
            g_array_append_val(patterns, pattern);
            add_extensions(&pattern, supporters, query, patterns);
        }
    }
}

static bool has_pattern_class(const OracleSequence *pattern, const GArray *patterns,
                              const Query *query)
{
    EventDistance max_gap = query->sequence.max_gap;
    const SequenceOptions containment = {.max_gap.event_count =
                                             max_gap.event_count > 0 || max_gap.duration_s > 0};
    for (guint i = 0; query->pattern_class != KIND_ALL && i < patterns->len; i++) {
        const OracleSequence *other = &g_array_index(patterns, OracleSequence, i);
        if (other != pattern && other->length >= pattern->length &&
            (query->pattern_class == KIND_MAXIMAL || other->count == pattern->count) &&
            match_pattern(pattern, 0, other, 0, 0, &containment))
            return false;
    }
    return true;
}

static uint64_t parse_item_mask(GStrv names)
{
    uint64_t mask = 0;
    for (; *names != nullptr; names++)
        mask |= UINT64_C(1) << strtoul(*names, nullptr, 10);
    return mask;
}

static bool meets_constraints(const OracleSequence *pattern, const Query *query)
{
    uint64_t item_mask = 0;
    for (uint32_t i = 0; i < pattern->length; i++)
        item_mask |= pattern->events[i];
    uint32_t size = sequence_oracle_get_size(pattern);
    return size >= query->itemset.min_size && size <= (query->itemset.max_size ?: UINT32_MAX) &&
           (parse_item_mask(query->itemset.required_items) & ~item_mask) == 0 &&
           (parse_item_mask(query->itemset.excluded_items) & item_mask) == 0 &&
           (parse_item_mask(query->sequence.first_items) & ~pattern->events[0]) == 0 &&
           (parse_item_mask(query->sequence.last_items) & ~pattern->events[pattern->length - 1]) ==
               0;
}

GArray *sequence_oracle_mine(const GArray *sequences, const Query *query)
{
    g_autoptr(GArray) frequent_patterns = g_array_new(FALSE, FALSE, sizeof(OracleSequence));
    add_extensions(&(OracleSequence){}, sequences, query, frequent_patterns);
    GArray *patterns = g_array_new(FALSE, FALSE, sizeof(OracleSequence));
    for (guint i = 0; i < frequent_patterns->len; i++) {
        const OracleSequence *pattern = &g_array_index(frequent_patterns, OracleSequence, i);
        if (meets_constraints(pattern, query) &&
            has_pattern_class(pattern, frequent_patterns, query))
            g_array_append_vals(patterns, pattern, 1);
    }
    return patterns;
}
