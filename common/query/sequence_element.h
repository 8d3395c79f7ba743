/* common/query/sequence_element.h: the encoding of a list of itemsets as one array. */
#pragma once

#include <stdint.h>

/*
 * One item of a sequential pattern: twice its id in QueryResult.items, plus one if the item starts
 * an event. A pattern is an array of elements, in which the ids of each event are ascending.
 */
typedef uint32_t SequenceElement;

static inline SequenceElement sequence_element_encode(uint32_t item, bool is_event_start)
{
    return item << 1 | is_event_start;
}

static inline uint32_t sequence_element_get_item(SequenceElement element)
{
    return element >> 1;
}

static inline bool sequence_element_is_event_start(SequenceElement element)
{
    return element & 1;
}
