/* common/sources/file_source.h: detects a file's format and reads it. */
#pragma once

#include "common/sources/file_format.h"

/*
 * Reads `file` and returns the result for source_read(). The snapshot of the first part has a
 * `read_report`.
 */
GPtrArray *file_source_read(const TextFile *file, ReadContext *read_context, GError **error);

/* Reads `file` like file_source_read(), but in `format` instead of the detected format. */
GPtrArray *file_source_read_as(const FileFormat *format, const TextFile *file,
                               ReadContext *read_context, GError **error);

/*
 * Returns the format of `file`, which is determined by the "source-format" option, the file name or
 * the content. Returns nullptr if `file` is unreadable or has an unsupported format.
 */
const FileFormat *file_source_detect_format(const TextFile *file, const SourceSpec *spec,
                                            GError **error);

/*
 * Rejects the options of `spec` that `format` does not support and that would change the result.
 * Options that merely describe another format are ignored, because one command's options apply to
 * all its sources.
 */
bool file_source_check_options(const FileFormat *format, const SourceSpec *spec, GError **error);

/* Returns whether the extension of `path` belongs to a file format, and not to a database. */
bool file_source_is_text(const char *path);
