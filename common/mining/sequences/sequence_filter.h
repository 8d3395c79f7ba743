/* common/mining/sequences/sequence_filter.h: the size and item constraints of a sequence query. */
#pragma once

#include "common/mining/sequences/sequence_sink.h"

/* The lists of a query in which an item appears, as bit indexes of `item_flags`. */
typedef enum {
    ITEM_ROLE_REQUIRED,
    ITEM_ROLE_FIRST,
    ITEM_ROLE_LAST,
    ITEM_ROLE_EXCLUDED,
    ITEM_ROLE_COUNT
} ItemRole;

typedef struct {
    uint32_t min_size, max_size;
    bool has_item_constraints;
    /* Whether the dictionary lacks a mandatory item, so that no pattern is accepted. */
    bool is_unsatisfiable;
    /* For each item, whether it occurs in the query's history; nullptr without a history. */
    bool *is_in_history;
    uint8_t *item_flags;              /* For each item, bit r is set if the item has ItemRole r. */
    uint32_t *items[ITEM_ROLE_COUNT]; /* The distinct item ids of each role. */
    uint32_t item_counts[ITEM_ROLE_COUNT];
} SequenceFilter;

/* Resolves the constraints of `query` in `items`. Returns false if `budget` is exhausted. */
bool sequence_filter_init(SequenceFilter *filter, const Query *query, const Dictionary *items,
                          Budget *budget);
void sequence_filter_clear(SequenceFilter *filter);

/* Returns whether every accepted pattern contains `item`. */
static inline bool sequence_filter_is_mandatory(const SequenceFilter *filter, uint32_t item)
{
    return (filter->item_flags[item] & ~(1U << ITEM_ROLE_EXCLUDED)) != 0;
}

bool sequence_filter_accepts_items(const SequenceFilter *filter, const SequenceElement *elements,
                                   uint32_t size);

static inline bool sequence_filter_accepts_pattern(const SequenceFilter *filter,
                                                   const SequenceElement *elements, uint32_t size)
{
    return size >= filter->min_size && size <= filter->max_size &&
           (!filter->has_item_constraints || sequence_filter_accepts_items(filter, elements, size));
}
