/*
 * common/mining/itemsets/occurrences.h: a projection stored as rows, with an occurrence list for
 * each column.
 *
 * One pass over a member's rows counts all its extensions ("occurrence deliver" in LCM), so the
 * cost depends on the data and not on the number of columns. This representation is efficient for
 * sparse data. A child projection uses a bit matrix instead when that is estimated to be faster.
 */
#pragma once

#include "common/mining/itemsets/projection.h"
#include "common/mining/itemsets/rows.h"

/*
 * One partition of the rows. Parts can be indexed concurrently. The cells are followed by
 * KERNEL_PADDING elements.
 */
typedef struct {
    Rows rows;
    uint32_t *starts; /* Offset of each column's list in `lists`, followed by the end offset. */
    uint32_t *lists;  /* The occurrence lists, as row offsets with a weight flag in bit 31. */
} OccurrencePart;

bool occurrence_part_build_index(OccurrencePart *part, uint32_t n_columns, Arena *arena);

/* Creates a projection that borrows `parts`. */
const Projection *occurrences_new(const OccurrencePart *parts, size_t n_parts, uint32_t n_columns,
                                  Arena *arena);
