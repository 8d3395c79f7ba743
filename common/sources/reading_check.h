/*
 * common/sources/reading_check.h: verifies the padding and the item syntax that were inferred from
 * a sample against the whole table, so that neither depends on which rows come first.
 */
#pragma once

#include "common/sources/padding_evidence.h"
#include "common/sources/table_input.h"
#include "common/sources/table_reading.h"

typedef enum { READING_CONFIRMED, READING_CORRECTED, READING_FAILED } ReadingCheckResult;

/*
 * Checks `parts`, the list of SourcePart that `job` has read from `input` under `reading`.
 * READING_CORRECTED means that `reading->plan` has changed, and the table must be read again. If
 * several readings fit, returns READING_FAILED and lists them in `error`.
 */
[[nodiscard]] ReadingCheckResult reading_check_parts(TableReading *reading, const TableInput *input,
                                                     const TableJob *job, const GPtrArray *parts,
                                                     GError **error);

/*
 * Returns whether `snapshot`, in which every word of a FIMI file became an item, has items that
 * reading_check_parts() must examine. `sample` has the first lines of the file.
 */
bool reading_check_has_suspect_words(Snapshot *snapshot, const TableSample *sample,
                                     const SourceSpec *spec);
