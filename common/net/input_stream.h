/*
 * common/net/input_stream.h: a byte stream that is read in chunks and is never held in memory in
 * full.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct InputStream InputStream;

/*
 * The base type of an input stream. An implementation embeds an InputStream as the first member of
 * its state struct.
 */
struct InputStream {
    /*
     * Reads the next chunk, which is valid until the next call. `*size` is zero at the end of the
     * stream. A truncated stream is always an error.
     */
    bool (*read_chunk)(InputStream *stream, const char **bytes, size_t *size, GError **error);
    int64_t size; /* The total size in bytes, or -1 if it is not known in advance. */
};
