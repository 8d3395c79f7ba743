/*
 * common/sources/word_table.h: reads lines of space-separated words as a table. This is the general
 * path for FIMI files that have quoted items, ids, or another layout than baskets.
 */
#pragma once

#include "common/sources/read_context.h"

/* Returns the result for source_read(). */
GPtrArray *word_table_read(const TextFile *file, ReadContext *read_context, GError **error);

/*
 * Runs inference on the first lines of `file`, and sets `*is_plain` to whether every word is an
 * item and every line a basket. Fails if several readings fit.
 */
[[nodiscard]] bool word_table_test_plain(const TextFile *file, const ReadContext *read_context,
                                         bool *is_plain, GError **error);

/*
 * Sets `*is_plain` to whether `snapshot`, which has every word of `file` as an item, is free of
 * possible comments, padding, lists and quantities. Otherwise word_table_read() must read `file`.
 */
[[nodiscard]] bool word_table_verify_plain(const TextFile *file, Snapshot *snapshot,
                                           const ReadContext *read_context, bool *is_plain,
                                           GError **error);
