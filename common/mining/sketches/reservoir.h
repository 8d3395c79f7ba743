/*
 * common/mining/sketches/reservoir.h: a uniform sample of all baskets seen so far (Vitter's
 * Algorithm R).
 *
 * The sample is stored in random order, so each of its prefixes is also a uniform sample.
 */
#pragma once

#include "common/dataset/segment.h"

typedef struct {
    /* The sampled baskets in the format of pattern_text.h, with their items in any order. */
    char **baskets;
    uint64_t size, n_seen_baskets;
    /* The following fields are private. */
    uint64_t n_allocated_slots, capacity, random_state;
} Reservoir;

void reservoir_init(Reservoir *reservoir, uint64_t capacity, uint64_t seed);
void reservoir_clear(Reservoir *reservoir);

void reservoir_add(Reservoir *reservoir, const Segment *segment);

Segment *reservoir_to_segment(const Reservoir *reservoir, Budget *budget, GError **error);

/*
 * These functions serialize and deserialize the sample. A sample that has already dropped baskets,
 * because of a lower capacity or an allocation failure, never grows again.
 */
void reservoir_pack(const Reservoir *reservoir, Buffer *out);
void reservoir_unpack(Reservoir *reservoir, ByteReader *in);
