/* common/sources/json_records.h: presents a JSON file of any shape as a sequence of records. */
#pragma once

#include "common/sources/json_shape.h"

/* The name of the field that holds the elements of a record that is an array. */
#define JSON_ITEMS_KEY "items"

/*
 * Passes the tokens of each record of `shape` to `handler`, which must not use the `depth` and
 * `offset` of the events. JSON_SHAPE_COLUMNS is transposed in memory.
 */
[[nodiscard]] bool json_records_scan(const JsonShape *shape, JsonHandler handler, void *context,
                                     GError **error);
