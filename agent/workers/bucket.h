/*
 * agent/workers/bucket.h: a self-contained serialized partition of a dataset's baskets or graphs.
 */
#pragma once

#include "common/dataset/snapshot.h"

/* The `count` baskets of `segment` at the ascending `indexes`. */
typedef struct {
    const Segment *segment;
    const uint32_t *indexes;
    uint32_t count;
} BasketSelection;

/*
 * Appends `selection` to the bucket in `out`, as one segment. An allocation failure is recorded in
 * `out->budget`.
 */
void bucket_pack(const BasketSelection *selection, Buffer *out);

/* Unpacks a bucket. Fails with ERROR_PROTOCOL if it is malformed. */
[[nodiscard]] Snapshot *bucket_unpack(ByteReader in, Budget *budget, GError **error);
