/*
 * common/sources/fimi_file.h: reads FIMI files, which have one basket per line and
 * whitespace-separated items.
 */
#pragma once

#include "common/sources/read_context.h"
#include "common/text/text_file.h"

/* The warning that is added to a snapshot if the first line of the file is detected as a title. */
#define FIMI_FILE_TITLE_NOTE "the title at the top was skipped"

/* Reads the lines from the offset `begin` onward, none of which may be a comment or a title. */
Snapshot *fimi_file_read_from(const TextFile *file, uint64_t begin, const ReadContext *read_context,
                              GError **error);
