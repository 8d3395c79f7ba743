#include "common/formats/parallel_writer.h"

#include <pthread.h>

#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"
#include "common/formats/row_encoder.h"

enum { CHUNK_ROWS = 4096 };

typedef struct {
    const ChunkWriteJob *job;
    pthread_mutex_t lock;
    pthread_cond_t write_condition;
    size_t next_chunk; /* Index of the next chunk to write. */
} ParallelWriter;

static void process_chunk(void *context, size_t chunk, unsigned worker)
{
    ParallelWriter *writer = context;
    const ChunkWriteJob *job = writer->job;
    if (!budget_is_stopped(job->budget))
        job->encode_chunk(job->context, chunk, worker);

    /*
     * Chunks are assigned to workers in order, so some worker is always processing `next_chunk` and
     * this wait cannot deadlock.
     */
    MUTEX_LOCK_SCOPED(&writer->lock);
    while (writer->next_chunk != chunk)
        pthread_cond_wait(&writer->write_condition, &writer->lock);
    if (!budget_is_stopped(job->budget))
        job->write_chunk(job->context, worker);
    writer->next_chunk++;
    pthread_cond_broadcast(&writer->write_condition);
}

void parallel_writer_run(const ChunkWriteJob *job)
{
    ParallelWriter writer = {job, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    parallel_for(job->n_threads, job->n_chunks, process_chunk, &writer);
}

typedef struct {
    const ParallelWriteJob *job;
    ByteSink sink;
    Buffer *buffers; /* One buffer per worker. */
} RowChunks;

static void format_rows(void *context, size_t chunk, unsigned worker)
{
    const RowChunks *chunks = context;
    const ParallelWriteJob *job = chunks->job;
    /* Use a local copy to avoid false sharing between adjacent array elements. */
    Buffer out = chunks->buffers[worker];
    out.budget = job->budget;
    out.size = 0;
    size_t end = MIN((chunk + 1) * CHUNK_ROWS, job->n_rows);
    for (size_t row = chunk * CHUNK_ROWS; row < end && !budget_is_stopped(job->budget); row++)
        job->format_row(job->context, row, &out);
    chunks->buffers[worker] = out;
}

static void write_rows(void *context, unsigned worker)
{
    const RowChunks *chunks = context;
    const Buffer *out = &chunks->buffers[worker];
    row_encoder_write_bytes(chunks->sink, out->data, out->size, out->budget);
}

bool parallel_writer_write(const ParallelWriteJob *job, ByteSink sink, GError **error)
{
    unsigned n_threads = parallel_get_thread_count(job->n_threads);
    g_autofree Buffer *buffers = g_new0(Buffer, n_threads);
    parallel_writer_run(&(ChunkWriteJob){format_rows, write_rows, &(RowChunks){job, sink, buffers},
                                         (job->n_rows + CHUNK_ROWS - 1) / CHUNK_ROWS, n_threads,
                                         job->budget});
    for (unsigned worker = 0; worker < n_threads; worker++)
        buffer_clear(&buffers[worker]);
    return budget_check(job->budget, error);
}
