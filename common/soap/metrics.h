/*
 * common/soap/metrics.h: call metrics in the Prometheus text format. Thread-safe.
 *
 * The endpoint is unauthenticated, so the metrics name no user, dataset or site.
 */
#pragma once

#include "common/soap/service.h"

typedef struct Metrics Metrics;

[[nodiscard]] Metrics *metrics_new(const Service *service);
void metrics_free(Metrics *metrics);

/*
 * Records the duration, response size and outcome of one call. `operation` is one of the service's
 * operations, or nullptr if the request named no known operation.
 */
void metrics_record_call(Metrics *metrics, const Operation *operation, const GError *failure,
                         uint64_t bytes, int64_t duration_us);

/* Appends the call metrics and the process metrics to `text`. */
void metrics_write(Metrics *metrics, GString *text);

/*
 * Appends the metric `name` with `value` to `text`, as a counter if `name` ends in "_total" and
 * otherwise as a gauge.
 */
void metrics_add(GString *text, const char *name, const char *help, double value);
