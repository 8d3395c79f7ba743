/*
 * common/mining/recommendations/holdout.h: divides a site's baskets into training and test baskets.
 *
 * Each decision depends only on the basket's items and time, so it is the same at any site. The
 * hash function is specified in docs/reference/recommendations.md, and must not change.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/query/query_value.h"

/* A test basket has at least one hidden and one visible item. */
enum { MIN_TEST_BASKET_SIZE = 2 };

typedef struct {
    SplitMethod method;
    uint32_t seed;
    /*
     * For SPLIT_HASH, baskets whose upper 32 hash bits are below this value are held out. For
     * SPLIT_TIME, baskets whose holdout_encode_time() is at least this value are held out.
     */
    uint64_t boundary;
} HoldoutSpec;

/* The test baskets of one site. The struct owns all its members. */
typedef struct {
    Snapshot *snapshot; /* The snapshot before the split, whose item ids `entries` contains. */
    /* The concatenated baskets. The items of each are in the order in which they are hidden. */
    uint32_t *entries;
    size_t *starts; /* The offset of each basket in `entries`, followed by the end offset. */
    uint32_t test_basket_count, training_basket_count;
} Holdout;

/* Maps `time_us` to an unsigned integer, preserving order. */
static inline uint64_t holdout_encode_time(int64_t time_us)
{
    return (uint64_t)time_us ^ UINT64_C(1) << 63;
}

/*
 * Fills the zeroed `holdout`, and returns a copy of `snapshot` in which all but the training
 * baskets are empty. The number of baskets is thus unchanged, as the mining steps require. Fails if
 * `budget` is exhausted, or if SPLIT_TIME lacks a time column. The caller clears `holdout` in
 * either case.
 */
[[nodiscard]] Snapshot *holdout_split_snapshot(Holdout *holdout, Snapshot *snapshot,
                                               HoldoutSpec spec, Budget *budget, GError **error);
void holdout_clear(Holdout *holdout);

/* Fails with ERROR_BAD_REQUEST if `snapshot` has baskets but no time column. */
[[nodiscard]] bool holdout_check_times(const Snapshot *snapshot, GError **error);
