#include "common/mining/sequences/sequence_plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/sort.h"

void sequence_plan_clear(SequencePlan *plan)
{
    sequence_filter_clear(&plan->filter);
    budget_free(plan->column_items);
    budget_free(plan->column_counts);
    budget_free((void *)plan->root_set.blocks);
    budget_free(plan->pair_sets);
}

bool sequence_plan_assign_columns(SequencePlan *plan, const uint32_t *item_counts,
                                  uint32_t item_count)
{
    Budget *budget = plan->budget;
    budget_auto uint64_t *sort_keys = budget_alloc(budget, item_count, sizeof *sort_keys);
    ExtensionBlock *root_blocks =
        budget_alloc0(budget, extension_count_blocks(item_count), sizeof *root_blocks);
    plan->root_set.blocks = root_blocks;
    plan->column_items = budget_alloc(budget, item_count, sizeof *plan->column_items);
    plan->column_counts = budget_alloc(budget, item_count, sizeof *plan->column_counts);
    plan->pair_sets = budget_alloc0(budget, item_count, sizeof *plan->pair_sets);
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t item = 0; item < item_count; item++) {
        if (plan->kind != KIND_ALL ||
            (plan->filter.item_flags[item] >> ITEM_ROLE_EXCLUDED & 1) == 0)
            sort_keys[plan->column_count++] = (uint64_t)~item_counts[item] << 32 | item;
    }
    qsort(sort_keys, plan->column_count, sizeof *sort_keys, sort_compare_uint64);
    for (uint32_t column = 0; column < plan->column_count; column++) {
        plan->column_items[column] = (uint32_t)sort_keys[column];
        plan->column_counts[column] = item_counts[plan->column_items[column]];
        ExtensionBlock *block = &root_blocks[column / COLUMNS_PER_BLOCK];
        block->key = block_key_encode(EXTENSION_NEW_EVENT, column / COLUMNS_PER_BLOCK);
        block->mask |= 1U << column % COLUMNS_PER_BLOCK;
    }
    plan->root_set.length = extension_count_blocks(plan->column_count);
    return true;
}

/* Returns whether the first event of the pattern is complete and lacks a mandatory first item. */
static bool has_rejected_first_event(const SequencePlan *plan, const Extension *path, uint32_t size)
{
    uint32_t missing_count = plan->filter.item_counts[ITEM_ROLE_FIRST];
    for (uint32_t i = 0; i < size && missing_count > 0; i++) {
        if (i > 0 && extension_get_kind(path[i]) == EXTENSION_NEW_EVENT)
            return true;
        uint32_t item = plan->column_items[extension_get_column(path[i])];
        missing_count -= plan->filter.item_flags[item] >> ITEM_ROLE_FIRST & 1;
    }
    return false;
}

/*
 * Appends to `out` the extensions of `set` that have `source_kind` and a column from `first_column`
 * to the exclusive `end_column`, converted to `target_kind`. Returns the end of `out`.
 */
static inline ExtensionBlock *append_columns(ExtensionBlock *out, ExtensionSet set,
                                             ExtensionKind source_kind, ExtensionKind target_kind,
                                             uint32_t first_column, uint32_t end_column)
{
    for (uint32_t b = 0; b < set.length; b++) {
        uint32_t index = block_key_get_index(set.blocks[b].key);
        uint32_t base = index * COLUMNS_PER_BLOCK;
        if (block_key_get_kind(set.blocks[b].key) != source_kind || base >= end_column ||
            base + COLUMNS_PER_BLOCK <= first_column)
            continue;
        uint32_t mask = set.blocks[b].mask;
        if (first_column > base)
            mask &= UINT32_MAX << (first_column - base);
        if (end_column - base < COLUMNS_PER_BLOCK)
            mask &= (1U << (end_column - base)) - 1;
        *out = (ExtensionBlock){block_key_encode(target_kind, index), mask};
        out += mask != 0;
    }
    return out;
}

/* Intersects the blocks from `blocks` to `end` with `set`, in place. Returns their new end. */
static inline ExtensionBlock *intersect_blocks(ExtensionBlock *blocks, const ExtensionBlock *end,
                                               ExtensionSet set)
{
    ExtensionBlock *out = blocks;
    for (uint32_t b = 0; blocks < end && b < set.length;) {
        ExtensionBlock left = *blocks;
        ExtensionBlock right = set.blocks[b];
        if (left.key == right.key && (left.mask & right.mask) != 0)
            *out++ = (ExtensionBlock){left.key, left.mask & right.mask};
        blocks += left.key <= right.key;
        b += right.key <= left.key;
    }
    return out;
}

static ExtensionBlock *append_witnesses(ExtensionBlock *out, const SequencePlan *plan,
                                        Extension extension, ExtensionSet siblings)
{
    constexpr uint32_t end_column = MAX_DENSE_BLOCK_COUNT * COLUMNS_PER_BLOCK;
    ExtensionKind kind = extension_get_kind(extension);
    if (kind == EXTENSION_NEW_EVENT) {
        out = append_columns(out, siblings, kind, WITNESS_INSERTED_EVENT, 0, end_column);
        out = append_columns(out, siblings, EXTENSION_LAST_EVENT, WITNESS_PARENT_EVENT, 0,
                             end_column);
    }
    return plan->has_multi_item_events
               ? append_columns(out, siblings, kind, WITNESS_LAST_EVENT, 0,
                                MIN(extension_get_column(extension), end_column))
               : out;
}

/*
 * A candidate must remain frequent without the pattern's last item, and as a pair with that item.
 * Under a maximum gap, the first test is invalid if it would remove an event between two others.
 */
uint32_t sequence_plan_list_candidates(const SequencePlan *plan, const Extension *path,
                                       uint32_t size, ExtensionSet siblings,
                                       ExtensionBlock *candidates)
{
    ExtensionKind kind = extension_get_kind(path[size - 1]);
    uint32_t column = extension_get_column(path[size - 1]);
    const bool *is_in_history = plan->filter.is_in_history;
    if (size >= plan->max_size ||
        (is_in_history != nullptr && !is_in_history[plan->column_items[column]]) ||
        (plan->kind == KIND_ALL && has_rejected_first_event(plan, path, size)))
        return 0;
    ExtensionSet successors = size > 1 && plan->has_max_gap && kind == EXTENSION_NEW_EVENT
                                  ? plan->pair_sets[column]
                                  : siblings;
    ExtensionBlock *end = append_columns(candidates, successors, EXTENSION_NEW_EVENT,
                                         EXTENSION_NEW_EVENT, 0, UINT32_MAX);
    if (plan->has_multi_item_events)
        end = append_columns(end, siblings, kind, EXTENSION_LAST_EVENT, column + 1, UINT32_MAX);
    if (size > 1)
        end = intersect_blocks(candidates, end, plan->pair_sets[column]);
    if (plan->has_witnesses && end > candidates)
        end = append_witnesses(end, plan, path[size - 1], siblings);
    return (uint32_t)(end - candidates);
}

/* Sorts each event of the `size` `elements` by item id. */
static void sort_events(SequenceElement *elements, uint32_t size)
{
    for (uint32_t start = 0, end = 1; start < size; start = end++) {
        while (end < size && !sequence_element_is_event_start(elements[end]))
            end++;
        elements[start] =
            sequence_element_encode(sequence_element_get_item(elements[start]), false);
        sort_with_insertion_sort(elements + start, end - start);
        elements[start] = sequence_element_encode(sequence_element_get_item(elements[start]), true);
    }
}

bool sequence_plan_report_pattern(const SequencePlan *plan, unsigned worker, PatternPath *path,
                                  uint32_t size, uint32_t count)
{
    for (uint32_t i = 0; i < size; i++)
        path->elements[i] =
            sequence_element_encode(plan->column_items[extension_get_column(path->extensions[i])],
                                    extension_get_kind(path->extensions[i]) == EXTENSION_NEW_EVENT);
    if (plan->has_multi_item_events)
        sort_events(path->elements, size);
    if (plan->kind == KIND_ALL &&
        !sequence_filter_accepts_pattern(&plan->filter, path->elements, size))
        return true;
    return plan->sink->add_pattern(plan->sink, worker, path->elements, size, count);
}

bool sequence_plan_reject_size(const SequencePlan *plan)
{
    return budget_stop(plan->budget,
                       g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                   "a frequent sequential pattern exceeds the limit of %d items; "
                                   "set a lower --max-size, set --max-span or raise the threshold",
                                   SEQUENCE_MAX_PATTERN_SIZE));
}

bool sequence_plan_add_visited_count(SequencePlan *plan, uint64_t count)
{
    uint64_t limit = MAX(plan->budget->result_limit, BUDGET_DEFAULT_RESULT_LIMIT);
    if (atomic_fetch_add(&plan->visited_count, count) + count <= limit)
        return !budget_is_stopped(plan->budget);
    return budget_stop(plan->budget,
                       g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                   "the search exceeds the limit of %" PRIu64
                                   " frequent sequential patterns (max-results); set --max-size, "
                                   "--max-gap or --max-span, or raise the threshold",
                                   limit));
}
