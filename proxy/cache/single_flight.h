/*
 * proxy/cache/single_flight.h: request coalescing: identical queries wait for the one in flight.
 * Thread-safe.
 */
#pragma once

#include "proxy/cache/entry.h"

typedef struct SingleFlight SingleFlight;
typedef struct InFlightQuery InFlightQuery;

[[nodiscard]] SingleFlight *single_flight_new(void);
void single_flight_free(SingleFlight *single_flight);

/* Returns the number of in-flight queries that have completed. */
uint64_t single_flight_count_completed(SingleFlight *single_flight);

/*
 * Registers and returns a new in-flight query, which the caller must pass to
 * single_flight_complete(). If a query for `key` is already in flight, waits until that query
 * completes or `budget` is cancelled, copies the query's result, if any, to `result`, and returns
 * nullptr.
 */
InFlightQuery *single_flight_begin_or_wait(SingleFlight *single_flight, const CacheKey *key,
                                           const Budget *budget, CachedResult *result);

bool single_flight_has_waiters(SingleFlight *single_flight, const InFlightQuery *in_flight_query);

/* Completes `in_flight_query` and passes `result`, which may be empty, to its waiters. */
void single_flight_complete(SingleFlight *single_flight, InFlightQuery *in_flight_query,
                            const CachedResult *result);
