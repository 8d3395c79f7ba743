/*
 * tests/fuzz/query_fixtures.h: one query of each kind, and small in-process sites on which the
 * queries are executed.
 */
#pragma once

#include "tests/fuzz/target.h"
#include "tests/unit/random_baskets.h"

enum { N_FUZZED_QUERIES = 20 };

const RandomBaskets *query_fixtures_get_baskets(void);

/* Returns unopened in-process sites for query `index`. */
GPtrArray *query_fixtures_create_sites(size_t index, Budget *budget);

QueryResult *query_fixtures_execute(size_t index, const GPtrArray *sites, Budget *budget,
                                    GError **error);
