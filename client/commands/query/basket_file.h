/* client/commands/query/basket_file.h: reads the baskets of `recommend --basket-file`. */
#pragma once

#include "common/query/query.h"

/*
 * Appends each non-blank record of the CSV file `path` to the option for-basket of `query`. Does
 * nothing if `path` is nullptr. Fails if the file is unreadable or malformed, or has no baskets.
 */
[[nodiscard]] bool basket_file_add_baskets(const char *path, Query *query, GError **error);
