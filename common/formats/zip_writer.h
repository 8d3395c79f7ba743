/*
 * common/formats/zip_writer.h: builds a ZIP archive in memory, and compresses each member with zlib
 * while it is appended. The archive uses neither data descriptors nor ZIP64, which some readers of
 * workbooks reject.
 */
#pragma once

#include "common/formats/byte_sink.h"

typedef struct ZipWriter ZipWriter;

/*
 * Creates an empty archive. The functions that add to the archive record a failure in `budget`,
 * which cancels the job, and have no effect once `budget` is stopped.
 */
[[nodiscard]] ZipWriter *zip_writer_new(Budget *budget);
void zip_writer_free(ZipWriter *writer);

/* Completes the current member of `writer`, if there is one, and starts the member `path`. */
void zip_writer_begin_member(ZipWriter *writer, const char *path);

/* Appends `size` `bytes` to the current member of `writer`. `size` must be below 4 GiB. */
void zip_writer_append(ZipWriter *writer, const void *bytes, size_t size);

/* Writes the archive to `sink`, after which `writer` may only be freed. */
bool zip_writer_write(ZipWriter *writer, ByteSink sink, GError **error);
