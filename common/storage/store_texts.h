/* common/storage/store_texts.h: reads one text column of a query into an array. */
#pragma once

#include "common/storage/store.h"

/*
 * Runs `sql`, and returns the first column of each row, or nullptr with `error` set. Free the
 * result with g_strfreev().
 */
[[nodiscard]] GStrv store_read_strings(Transaction *transaction, const char *sql, GError **error);
