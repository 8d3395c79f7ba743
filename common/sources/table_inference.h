/*
 * common/sources/table_inference.h: decides how to read a table of any file format.
 *
 * Inference enumerates the readings that the options allow, and tests each against the sample. It
 * succeeds only if one reading has stronger evidence than all others.
 */
#pragma once

#include "common/sources/table_reading.h"

/*
 * Returns the only reading that fits `shape`, with its plan. `default_layout` applies if the
 * options specify no layout, and may be LAYOUT_UNKNOWN. If several readings fit, fails with
 * ERROR_BAD_DATA and lists them after the first line of the message.
 */
[[nodiscard]] TableReading *
table_inference_choose_reading(TableShape *shape, TableLayout default_layout, GError **error);

/* Appends the readings that fit `shape` to `error`, each with the extra option `name` `value`. */
void table_inference_append_readings(TableShape *shape, const char *name, const char *value,
                                     GError **error);
