/*
 * common/base/out_of_memory.h: reports the failure of a large allocation that is not charged to a
 * Budget.
 */
#pragma once

#include "common/base/error.h"

/*
 * Sets `error` to ERROR_MEMORY_LIMIT and returns false. `allocation_description` is a phrase such
 * as "reading the file".
 */
static inline bool out_of_memory_report(GError **error, const char *allocation_description)
{
    return error_set(error, ERROR_MEMORY_LIMIT, "out of memory for %s; retry the operation",
                     allocation_description);
}
