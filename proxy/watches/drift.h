/*
 * proxy/watches/drift.h: drift detection, with one ADWIN per tracked pattern and site.
 *
 * Sites are tested separately, because the pooled baskets of stationary sites that append data
 * alternately would appear to drift.
 */
#pragma once

#include "common/mining/sketches/history_steps.h"
#include "proxy/watches/window_patterns.h"

/*
 * The number of top-ranked patterns that are tracked if the watch does not list specific patterns.
 */
enum { DRIFT_TOP_PATTERN_COUNT = 100 };

typedef struct DriftMonitor DriftMonitor;

/*
 * Creates a drift detector. `false_alarm_rate` is an upper bound on the probability that one slide
 * of a stationary stream reports any drift.
 */
[[nodiscard]] DriftMonitor *drift_new(double false_alarm_rate, bool has_named_patterns);
void drift_free(DriftMonitor *drift);

/* Discards all history. This function or drift_unpack() must be called before the first update. */
void drift_reset(DriftMonitor *drift, uint32_t n_sites);

/*
 * The patterns that drifted at one site. The strings are valid until the next drift_update() or
 * until the federation's job ends.
 */
typedef struct {
    const char *site;
    GArray *changes;
} SiteDrift;

/* Returns an empty array of SiteDrift. The array frees the `changes` of each element. */
[[nodiscard]] GArray *drift_list_new(void);

/*
 * Starts tracking the top patterns of `window_patterns`, with the window as their initial history.
 * Then adds the baskets of `entered_part`, unless `entered_part` is nullptr, and appends detected
 * drift to `site_drifts`. On failure, records the error in the federation's budget, which cancels
 * the job.
 */
bool drift_update(DriftMonitor *drift, const WindowPatterns *window_patterns,
                  WindowDelta *window_delta, const WindowPart *entered_part, GArray *site_drifts);

/*
 * Serialization of the drift detectors. On malformed input, drift_unpack() sets the error flag of
 * `in`.
 */
void drift_pack(const DriftMonitor *drift, Buffer *out);
void drift_unpack(DriftMonitor *drift, uint32_t n_sites, ByteReader *in);
