/* common/sources/split_sequences.h: detects the sequences that --site-column divides among sites.
 */
#pragma once

#include "common/sources/source_part.h"

/*
 * Sets `*sequence_count` to the number of sequence ids that occur in more than one of `parts`, an
 * array of SourcePart. Fails if `budget` is exhausted.
 */
bool split_sequences_count(const GPtrArray *parts, Budget *budget, size_t *sequence_count,
                           GError **error);
