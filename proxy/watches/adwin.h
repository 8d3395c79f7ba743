/*
 * proxy/watches/adwin.h: detects changes in the fraction of baskets that contain a pattern.
 *
 * ADWIN (Bifet and Gavaldà, 2007) retains the longest recent history in which no split has two
 * parts that differ significantly. Here baskets arrive in batches, which are never split.
 */
#pragma once

#include "common/base/buffer.h"

typedef struct {
    uint64_t basket_count, hit_count;
} AdwinBucket;

enum { ADWIN_MAX_BUCKETS = 64 };

/*
 * The state of one ADWIN change detector, which must be zero-initialized. Older buckets span more
 * baskets, so ADWIN_MAX_BUCKETS suffices for a history of any length.
 */
typedef struct {
    AdwinBucket buckets[ADWIN_MAX_BUCKETS];
    unsigned n_buckets;
} Adwin;

/*
 * Adds `batch`. If the support has changed, discards the history before the change, sets `before`
 * and `after`, and returns true. For independent baskets with constant support, the false positive
 * probability is at most exp(-strictness).
 */
bool adwin_add(Adwin *adwin, AdwinBucket batch, double log_inverse_error_rate, AdwinBucket *before,
               AdwinBucket *after);

void adwin_pack(const Adwin *adwin, Buffer *out);
void adwin_unpack(Adwin *adwin, ByteReader *in);
