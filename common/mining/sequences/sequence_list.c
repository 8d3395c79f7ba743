#include "common/mining/sequences/sequence_list.h"

#include "common/base/parallel.h"
#include "common/base/sort.h"

typedef struct {
    const SequencePattern *patterns;
    const QueryResult *result;
    Measure measures[3]; /* The measures that take precedence over the count, in that order. */
    uint32_t measure_count;
} RankOrder;

void sequence_list_clear(SequenceList *list)
{
    Budget *budget = list->arena.budget;
    budget_free(list->patterns);
    arena_clear(&list->arena);
    *list = (SequenceList){.arena.budget = budget};
}

bool sequence_list_add(SequenceList *list, const SequencePattern *pattern)
{
    SequenceElement *elements = arena_alloc(&list->arena, pattern->size, sizeof *elements);
    if (elements == nullptr || (list->length == list->capacity &&
                                !budget_grow(list->arena.budget, &list->patterns, &list->capacity,
                                             list->length + 1, sizeof *pattern)))
        return false;
    list->patterns[list->length] = *pattern;
    list->patterns[list->length].last_item =
        sequence_element_get_item(pattern->elements[pattern->size - 1]);
    list->patterns[list->length++].elements =
        memcpy(elements, pattern->elements, pattern->size * sizeof *elements);
    return true;
}

static bool get_rank_key(const void *context, uint32_t index, uint32_t depth, uint64_t *key)
{
    const RankOrder *order = context;
    const SequencePattern *pattern = &order->patterns[index];
    if (depth < order->measure_count) {
        RuleCounts counts = sequence_pattern_get_counts(pattern, order->result);
        *key = measure_get_rank_key(order->measures[depth], &counts);
        return true;
    }
    if (depth == order->measure_count) {
        *key = (uint64_t)~pattern->count << 32 | pattern->size;
        return true;
    }
    size_t position = 2 * (size_t)(depth - order->measure_count - 1);
    if (position >= pattern->size)
        return false;
    *key = (uint64_t)pattern->elements[position] << 32 |
           (position + 1 < pattern->size ? pattern->elements[position + 1] : 0);
    return true;
}

bool sequence_list_rank(SequenceList *list, const QueryResult *result, size_t max_length)
{
    if (list->length == 0)
        return true;
    const Query *query = result->query;
    RankOrder order = {
        list->patterns, result, {query->sort_measure, MEASURE_CONFIDENCE, MEASURE_LIFT}, 0};
    if (list->patterns[0].antecedent_count > 0)
        order.measure_count = G_N_ELEMENTS(order.measures);
    budget_auto uint32_t *permutation =
        sort_compute_permutation(list->length, get_rank_key, &order,
                                 parallel_get_thread_count(query->threads), list->arena.budget);
    size_t length = max_length > 0 ? MIN(max_length, list->length) : list->length;
    if (permutation == nullptr || !sort_apply_permutation(&list->patterns, sizeof *list->patterns,
                                                          permutation, length, list->arena.budget))
        return false;
    list->length = list->capacity = length;
    return true;
}
