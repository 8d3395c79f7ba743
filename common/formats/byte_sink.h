/* common/formats/byte_sink.h: the output destination of a writer: a file, a socket or memory. */
#pragma once

#include <glib.h>
#include <string.h>

#include "common/base/buffer.h"

typedef struct {
    /*
     * Writes all `size` bytes of `bytes`, or sets `error` and returns false. Calls are never
     * concurrent, but may come from any thread.
     */
    bool (*write)(void *context, const void *bytes, size_t size, GError **error);
    void *context;
} ByteSink;

static inline bool byte_sink_write_string(ByteSink sink, const char *text, GError **error)
{
    return sink.write(sink.context, text, strlen(text), error);
}

typedef struct {
    const char *name;     /* The file name shown in error messages. */
    const Budget *budget; /* The job's budget. A write is aborted when the job is canceled. */
    int fd;
} FileSink;

/* Returns a sink that writes to `file`. `file` must remain valid while the sink is in use. */
ByteSink byte_sink_from_file(FileSink *file);

/* Sets an ERROR_IO for `file` from errno, and returns false. */
bool file_sink_set_error(const FileSink *file, GError **error);

/* Returns a sink that appends to `buffer`. */
ByteSink byte_sink_from_buffer(Buffer *buffer);
