/*
 * agent/uploads/removal_log.h: the names of the datasets from which the site has removed data.
 *
 * A proxy that is restored from a backup uses these names to purge its stored results for those
 * datasets again. Thread-safe.
 */
#pragma once

#include "common/storage/store.h"

/* Opens the removal log in `state_directory`. The caller frees the result with store_free(). */
[[nodiscard]] Store *removal_log_open(const char *state_directory, GError **error);

/*
 * Adds `dataset` to the removal log. Idempotent. Errors are logged instead of returned, because
 * they must not prevent the removal.
 */
void removal_log_add(Store *log_store, const char *dataset);

/*
 * Returns the dataset names in `log_store`, which the caller frees with g_strfreev(), or nullptr
 * with `error` set.
 */
[[nodiscard]] GStrv removal_log_read(Store *log_store, GError **error);
