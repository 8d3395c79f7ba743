/*
 * common/sources/title_detection.h: detects whether the first line of a file without a header is a
 * title rather than a basket.
 */
#pragma once

#include "common/sources/read_context.h"
#include "common/text/text_file.h"

/*
 * Returns the number of leading lines that form a title. `snapshot` was read from the offset
 * `begin` of `file`, with one basket per line. A title is one line of text followed only by
 * numbers, or a few lines of words that occur nowhere else, followed by a blank line; the caller
 * then reads again without those lines. For any other first basket of rare items, adds a warning to
 * `snapshot`.
 */
size_t title_detection_count_lines(Snapshot *snapshot, const TextFile *file, uint64_t begin,
                                   const SourceSpec *spec);

/*
 * Fails if the first basket of `snapshot` resembles a title that title_detection_count_lines()
 * cannot confirm. `is_space_separated` is true if each word of the file became an item.
 */
[[nodiscard]] bool title_detection_check_first_basket(const Snapshot *snapshot,
                                                      const ReadContext *read_context,
                                                      bool is_space_separated, GError **error);
