/*
 * common/protocol/sum_vector.h: a reply of signed 64-bit integers that are summed over all sites.
 *
 * The encoding is a sequence of zigzag varints that extends to the end of the message. A private
 * dataset sends little-endian 64-bit words instead, followed by two linear checksums, all with a
 * mask added. Sums wrap around, so that masks cancel and the totals disclose no carries.
 */
#pragma once

#include "common/base/decimal.h"
#include "common/protocol/round.h"

static inline void sum_vector_append(Buffer *out, int64_t sum)
{
    buffer_put_varint(out, zigzag_encode(sum));
}

/*
 * Converts the sum vector at `in` to the `*word_count` words of a private dataset, without a mask.
 * Returns nullptr if `budget` is exhausted. Free the result with budget_free().
 */
[[nodiscard]] uint64_t *sum_vector_to_words(ByteReader *in, size_t *word_count, Budget *budget);

/*
 * Runs the step of `round`, and returns the totals of the sites' vectors of `length` sums. On
 * failure, records the error in the group's budget and returns nullptr. Free the result with
 * budget_free().
 */
[[nodiscard]] int64_t *sum_vector_run_round(Round *round, size_t length);
