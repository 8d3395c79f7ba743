#include "common/mining/sequences/pattern_collector.h"

#include <stdlib.h>

#include "common/base/arena.h"

typedef struct CollectorWorker {
    Arena arena;
    Buffer new_patterns; /* An array of CollectedPattern pointers. */
    char cache_line_padding[64];
} CollectorWorker;

static bool add_pattern(SequenceSink *sink, unsigned worker_index, const SequenceElement *elements,
                        uint32_t size, uint32_t count)
{
    CollectorWorker *worker = &((PatternCollector *)sink)->workers[worker_index];
    CollectedPattern *pattern =
        arena_alloc(&worker->arena, 1, sizeof *pattern + size * sizeof *elements);
    if (pattern == nullptr)
        return false;
    pattern->count = count;
    pattern->size = size;
    memcpy(pattern->elements, elements, size * sizeof *elements);
    buffer_append(&worker->new_patterns, (const void *)&pattern, sizeof(CollectedPattern *));
    return !worker->new_patterns.has_failed;
}

PatternCollector *pattern_collector_new(unsigned worker_count, Budget *budget)
{
    CollectorWorker *workers = budget_alloc(budget, worker_count, sizeof *workers);
    if (workers == nullptr)
        return nullptr;
    for (unsigned i = 0; i < worker_count; i++)
        workers[i] = (CollectorWorker){{.budget = budget}, .new_patterns = {.budget = budget}};
    PatternCollector *collector = g_new(PatternCollector, 1);
    *collector = (PatternCollector){
        {.add_pattern = add_pattern}, budget, .workers = workers, .worker_count = worker_count};
    return collector;
}

void pattern_collector_free(PatternCollector *collector)
{
    if (collector == nullptr)
        return;
    for (unsigned i = 0; i < collector->worker_count; i++) {
        arena_clear(&collector->workers[i].arena);
        buffer_clear(&collector->workers[i].new_patterns);
    }
    budget_free(collector->workers);
    budget_free((void *)collector->patterns);
    g_free(collector);
}

bool pattern_collector_update_list(PatternCollector *collector)
{
    for (unsigned i = 0; i < collector->worker_count; i++) {
        Buffer *new_patterns = &collector->workers[i].new_patterns;
        size_t total = collector->pattern_count + new_patterns->size / sizeof(CollectedPattern *);
        if (new_patterns->size == 0)
            continue;
        if (!budget_grow(collector->budget, (void *)&collector->patterns,
                         &collector->pattern_capacity, total, sizeof(CollectedPattern *)))
            return false;
        memcpy((void *)(collector->patterns + collector->pattern_count), new_patterns->data,
               new_patterns->size);
        collector->pattern_count = total;
        buffer_clear(new_patterns);
    }
    return !budget_is_stopped(collector->budget);
}

static int compare_by_descending_count(const void *left, const void *right)
{
    uint32_t left_count = (*(const CollectedPattern *const *)left)->count;
    uint32_t right_count = (*(const CollectedPattern *const *)right)->count;
    return (left_count < right_count) - (left_count > right_count);
}

uint32_t pattern_collector_retain_top(PatternCollector *collector, size_t rank)
{
    if (collector->pattern_count < rank)
        return 0;
    qsort((void *)collector->patterns, collector->pattern_count, sizeof(CollectedPattern *),
          compare_by_descending_count);
    uint32_t count = collector->patterns[rank - 1]->count;
    while (collector->patterns[collector->pattern_count - 1]->count < count)
        collector->pattern_count--;
    return count;
}
