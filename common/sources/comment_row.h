/* common/sources/comment_row.h: recognizes the "# " comment lines of a table or a basket file. */
#pragma once

#include "common/sources/source_spec.h"
#include "common/sources/table_sample.h"

/* Returns whether the "literal-value" option of `spec` declares that # starts no comment. */
bool comment_row_is_mark_literal(const SourceSpec *spec);

/* Returns whether the reading of `spec` skips comments at any position in a file. */
bool comment_row_is_skipping_enabled(const SourceSpec *spec);

/* Returns whether `cell` consists of one or more # characters. */
bool cell_is_comment_mark(Cell cell);

/* Returns whether the first word of `row`, which was split at `delimiter`, is a comment mark. */
bool row_is_comment(Row row, char delimiter);

/*
 * Removes the comments that follow the leading ones from `sample`, so that they do not affect
 * inference. Sets `original_indexes[i]` to the index that the remaining row i had in `sample`.
 */
void comment_row_remove_from_sample(TableSample *sample, char delimiter, size_t *original_indexes);
