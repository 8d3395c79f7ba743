/* common/sources/source.h: reads a site's data into snapshots. */
#pragma once

#include "common/sources/source_part.h"
#include "common/sources/source_spec.h"

/*
 * Reads the entire source once. Returns an array of SourcePart pointers: one for each value of
 * "site-column", in lexicographic order, or a single one if there is no such column or "site-value"
 * selects one value. Malformed input fails with ERROR_BAD_DATA, and the message names the file,
 * line and cause. Lines after the first may quote data.
 */
GPtrArray *source_read(const SourceSpec *spec, unsigned threads, Budget *budget, GError **error);

/* Caches the latest snapshot of a source for a daemon. Thread-safe. */
typedef struct Source Source;

/*
 * Creates a source. `version_key` is the site's secret for snapshot_compute_version(). Each
 * scheduled read is limited to `memory_limit_bytes`.
 */
[[nodiscard]] Source *source_new(const SourceSpec *spec, const char *version_key, unsigned threads,
                                 size_t memory_limit_bytes);
Source *source_ref(Source *source);
void source_unref(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_unref)

/* Returns whether `source` and `other_source` have identical settings. Either may be nullptr. */
bool source_equal(const Source *source, const Source *other_source);

const SourceSpec *source_get_spec(const Source *source);

/* Completes a read: stores the baskets of `remainder`, and returns a snapshot of all baskets. */
typedef Snapshot *(*SpillFinisher)(Spill *spill, const Snapshot *remainder, Budget *budget,
                                   GError **error);

/*
 * Sends the baskets of future reads to `spill`; source_pin() then returns the snapshot that
 * `finish_spill` returns. Must be called before the first source_pin().
 */
void source_set_spill(Source *source, Spill *spill, SpillFinisher finish_spill);
bool source_has_spill(const Source *source);

/*
 * Forces the next source_pin() to read the source again, if `stale_snapshot` is still the latest
 * snapshot.
 */
void source_invalidate(Source *source, const Snapshot *stale_snapshot);

typedef struct {
    Snapshot *snapshot;
    char *version;
    int64_t snapshot_time_us;
} SourcePin;

/*
 * Sets `pin` to a reference to the current snapshot of `source`. Runs change detection first, and
 * rereads the source unless it is known to be unchanged. With "read-every-seconds", uses the
 * snapshot of the last scheduled read. `error` contains no source data; any quoted data is logged
 * instead.
 *
 * A read is charged to `budget`, which should be dedicated to this call. Cancelling `budget` aborts
 * the read, or the wait for another caller's read.
 */
bool source_pin(Source *source, Budget *budget, SourcePin *pin, GError **error);
void source_pin_clear(SourcePin *pin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourcePin, source_pin_clear)
