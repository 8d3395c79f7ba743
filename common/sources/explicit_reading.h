/*
 * common/sources/explicit_reading.h: plans the reading of a table from only its options and column
 * names; see source_spec_disable_inference().
 */
#pragma once

#include "common/sources/table_part.h"
#include "common/sources/table_sample.h"

/* Fails with a message that the source `source_name` requires the option `option_name`. */
bool explicit_reading_require_option(const char *source_name, const char *option_name,
                                     GError **error);

/*
 * Returns the plan for the non-empty `sample`, and sets `job->header` and `job->first_row`. Fails
 * if the options of `job->read_context` and `default_layout` do not determine the layout or the
 * header.
 */
[[nodiscard]] TablePlan *explicit_reading_create_plan(const TableSample *sample,
                                                      TableLayout default_layout, TableJob *job,
                                                      GError **error);
