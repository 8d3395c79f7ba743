/*
 * common/sources/connectors/concurrency_limiter.h: limits the number of concurrent requests to a
 * database.
 */
#pragma once

#include "common/sources/connectors/source_request.h"

typedef struct ConcurrencyPermit ConcurrencyPermit;

/*
 * Waits until fewer than `max_queries` requests to the endpoint's address are running or queued
 * ahead of `request`. Foreground requests precede background requests; otherwise the order is first
 * in, first out. Returns nullptr if `request` times out or is cancelled.
 */
ConcurrencyPermit *concurrency_limiter_acquire(const SourceRequest *request, GError **error);
void concurrency_limiter_release(ConcurrencyPermit *permit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConcurrencyPermit, concurrency_limiter_release)

/* Returns the number of running and waiting requests to `address`. */
unsigned concurrency_limiter_count_requests(const char *address);
