/* proxy/soap/removal_retry.h: retries a read-only call that overlaps a removal of data. */
#pragma once

#include "common/soap/operation_table.h"
#include "proxy/soap/proxy.h"

typedef struct {
    /* The operation handler, as defined by DEFINE_HANDLER_ADAPTER(). */
    bool (*handle)(ServerCall *call, const void *request, void *response, GError **error);
    size_t response_size;
} RetriedHandler;

/*
 * Runs `handler`, and repeats it while removal_checkpoint_prepare_retry() returns true. `dataset`
 * is nullptr if the request names no dataset. `error` must not be nullptr.
 */
[[nodiscard]] bool removal_retry_run(RetriedHandler handler, const char *dataset, ServerCall *call,
                                     const void *request, void *response, GError **error);
