/*
 * common/protocol/count_vector.h: a compact encoding of counts that is fast to write and to sum.
 *
 * The encoding is the number of counts, followed by blocks of 64 counts. The last block is padded
 * with zeros. A block starts with the byte `width + 8 * extra_bits`. The low `width` bytes (0, 1, 2
 * or 4) of each count follow, little-endian. If `width` is 0 or 1, each count may have up to seven
 * extra bits above those bytes. They follow from the lowest, in one plane each for the terms 1, 2
 * and 4 of `extra_bits`. A plane of b bits has 8b bytes, and stores count i in byte i % 8b, at bit
 * i / 8b * b.
 */
#pragma once

#include "common/base/buffer.h"

enum { COUNTS_PER_BLOCK = 64 };

typedef enum {
    /* Blocks have no extra bits, which is the fastest encoding within a process. */
    COUNT_ENCODING_WHOLE_BYTES,
    /* Blocks may have extra bits. The reader must have CAPABILITY_BIT_PACKED_COUNTS. */
    COUNT_ENCODING_BIT_PACKED,
} CountEncoding;

/*
 * A growable array of counts. Initialize with `{.budget = budget}`. The capacity always exceeds
 * `length` by two blocks.
 */
typedef struct {
    Budget *budget;
    uint32_t *counts;
    size_t length, capacity;
    CountEncoding encoding; /* The encoding that count_vector_pack() writes. */
} CountVector;

void count_vector_clear(CountVector *vector);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CountVector, count_vector_clear)

/*
 * Appends `added_count` uninitialized counts and returns a pointer to the first, or nullptr if the
 * budget is exhausted.
 */
static inline uint32_t *count_vector_extend(CountVector *vector, size_t added_count)
{
    size_t required_capacity = vector->length + added_count + 2 * (size_t)COUNTS_PER_BLOCK;
    if (G_UNLIKELY(required_capacity > vector->capacity) &&
        !budget_grow(vector->budget, &vector->counts, &vector->capacity, required_capacity,
                     sizeof(uint32_t)))
        return nullptr;
    vector->length += added_count;
    return vector->counts + vector->length - added_count;
}

/* Resizes the vector to `length` counts and zeroes them. */
bool count_vector_reset(CountVector *vector, size_t length);

void count_vector_pack(CountVector *vector, Buffer *out);

/*
 * Adds the packed vector at `in` to `vector`. Sets the error flag of `in` unless the packed vector
 * has the length of `vector`, has no count above `max_count`, and is the last field of the message.
 */
void count_vector_add(CountVector *vector, ByteReader *in, uint32_t max_count);
