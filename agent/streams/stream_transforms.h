/* agent/streams/stream_transforms.h: the filters and transforms that a site sets for a stream. */
#pragma once

#include "common/events/batch.h"

/* One filter or transform. Immutable, and therefore thread-safe. */
typedef struct StreamStep StreamStep;

/*
 * Parses a line such as "drop amount < 0", with shell quoting rules. Fails with ERROR_BAD_CONFIG.
 */
[[nodiscard]] StreamStep *stream_step_new(const char *line, GError **error);
void stream_step_free(StreamStep *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StreamStep, stream_step_free)

bool stream_step_folds_case(const StreamStep *step);

/* Returns the result of applying `step` to `batch`. `now_us` is passed to batch_event_check(). */
EventBatch *stream_step_apply(const StreamStep *step, const EventBatch *batch, int64_t now_us,
                              Budget *budget, GError **error);
