/*
 * common/formats/fimi_lines.h: code shared by the two FIMI writers: preformatted items and
 * unordered output.
 */
#pragma once

#include <pthread.h>

#include "common/query/query_result.h"

/*
 * Text is copied in complete chunks, so every source and destination needs FIMI_PADDING bytes of
 * padding.
 */
enum { FIMI_CHUNK_BYTES = 32, FIMI_PADDING = 2 * FIMI_CHUNK_BYTES, FIMI_COUNT_BYTES = 16 };

enum { FIMI_FLUSH_BYTES = 128 << 10 };

typedef uint8_t FimiChunk __attribute__((vector_size(FIMI_CHUNK_BYTES), aligned(1), may_alias));

typedef struct {
    uint32_t start, length;
} FimiSpan;

typedef struct {
    int fd;
    Budget *budget;
    pthread_mutex_t lock;
    /* The formatted text of each item, followed by a space. */
    Buffer text;
    FimiSpan *spans;
    /* The null-terminated list of the format's own tokens. An equal item is quoted. */
    const char *const *reserved_tokens;
} FimiLines;

void fimi_lines_init(FimiLines *lines, int fd, Budget *budget);
void fimi_lines_clear(FimiLines *lines);

/*
 * Preformats the text of each item in `items`. On failure, this function and the other fimi_lines
 * functions record the error in `lines->budget`, which cancels the job.
 */
bool fimi_lines_set_items(FimiLines *lines, const Dictionary *items);

/*
 * Writes the per-thread buffer `out` to `lines->fd` and empties the buffer, if `out` holds at least
 * FIMI_FLUSH_BYTES or `is_forced` is set.
 */
void fimi_lines_flush(FimiLines *lines, Buffer *out, bool is_forced);

static inline uint8_t *fimi_copy_chunked(uint8_t *out, const uint8_t *source, size_t length)
{
    size_t offset = 0;
    do {
        *(FimiChunk *)(out + offset) = *(const FimiChunk *)(source + offset);
        offset += FIMI_CHUNK_BYTES;
    } while (G_UNLIKELY(offset < length));
    return out + length;
}

/* Returns the size of the formatted `items` in bytes. */
static inline size_t fimi_lines_get_items_size(const FimiLines *lines, const uint32_t *items,
                                               uint32_t size)
{
    size_t n_bytes = 0;
    for (uint32_t i = 0; i < size; i++)
        n_bytes += lines->spans[items[i]].length;
    return n_bytes;
}

static inline uint8_t *fimi_lines_put_items(const FimiLines *lines, uint8_t *out,
                                            const uint32_t *items, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++) {
        FimiSpan span = lines->spans[items[i]];
        out = fimi_copy_chunked(out, lines->text.data + span.start, span.length);
    }
    return out;
}

/* Appends to `out` the output line for the itemset of `size` `items` with support count `count`. */
void fimi_lines_add_itemset(FimiLines *lines, Buffer *out, const uint32_t *items, uint32_t size,
                            uint32_t count);

void fimi_lines_add_rule(FimiLines *lines, Buffer *out, const Rule *rule);

/*
 * Writes "(count)" and a newline, at most FIMI_COUNT_BYTES in total. May overwrite up to
 * FIMI_PADDING bytes.
 */
uint8_t *fimi_put_count(uint8_t *out, uint32_t count);
