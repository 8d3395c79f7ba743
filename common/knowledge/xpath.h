/*
 * common/knowledge/xpath.h: evaluates XPath 1.0 over part of a knowledge base.
 *
 * libxml2 can limit the number of evaluation steps, but not the time or memory of one step. The
 * program therefore re-executes itself as a worker process, which terminates when it exceeds either
 * limit.
 */
#pragma once

#include "common/knowledge/version_store.h"

typedef struct {
    uint64_t timeout_s, memory_bytes;
} XpathLimits;

typedef enum { MATCH_PATH, MATCH_VERSION, MATCH_VALUE } MatchColumn;

/*
 * Evaluates `expression` over the versions in `scope`. Requires that main() first calls
 * xpath_worker_run_if_requested().
 */
DataTable *xpath_query(Transaction *transaction, VersionScope scope, const char *expression,
                       XpathLimits limits, Budget *budget, GError **error);
