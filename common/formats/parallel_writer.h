/* common/formats/parallel_writer.h: formats rows on several threads and writes them in order. */
#pragma once

#include "common/base/buffer.h"
#include "common/formats/byte_sink.h"

/* Appends one row to `out`. Called concurrently by several threads, each with a separate buffer. */
typedef void (*RowFormatter)(const void *context, size_t row, Buffer *out);

typedef struct {
    RowFormatter format_row;
    const void *context;
    size_t n_rows;
    unsigned n_threads; /* The number of formatting threads. Zero means one thread per processor. */
    Budget *budget;
} ParallelWriteJob;

/*
 * Writes all rows of `job` to `sink`, buffering at most a few thousand rows per thread. On failure,
 * records the error in `job->budget`, which cancels the job.
 */
bool parallel_writer_write(const ParallelWriteJob *job, ByteSink sink, GError **error);

/* A sequence of chunks that are encoded concurrently and written in order. */
typedef struct {
    /* Encodes chunk `chunk` into memory that belongs to `worker`. */
    void (*encode_chunk)(void *context, size_t chunk, unsigned worker);
    /* Writes the chunk that `worker` encoded last. Calls are never concurrent. */
    void (*write_chunk)(void *context, unsigned worker);
    void *context;
    size_t n_chunks;
    unsigned n_threads;
    const Budget *budget; /* No callback is called once this budget is stopped. */
} ChunkWriteJob;

void parallel_writer_run(const ChunkWriteJob *job);
