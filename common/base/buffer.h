/*
 * common/base/buffer.h: a growable byte buffer whose memory is charged to a budget, and the binary
 * encoding of messages.
 */
#pragma once

#include <string.h>

#include "common/base/budget.h"
#include "common/base/error.h"

enum { VARINT_MAX_BYTES = 10 };

/*
 * A growable byte buffer, initialized with `{.budget = budget}`. A write whose allocation fails is
 * discarded and sets `has_failed`.
 */
typedef struct {
    Budget *budget;
    uint8_t *data;
    size_t size, capacity;
    bool has_failed;
} Buffer;

/* Frees the contents of `buffer`, which remains usable as an empty buffer. */
void buffer_clear(Buffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_clear)

bool buffer_grow(Buffer *buffer, size_t extra_bytes);

/*
 * Reserves `bytes` at the end of the buffer and returns their address, or nullptr. Call
 * buffer_commit() after writing.
 */
static inline uint8_t *buffer_reserve(Buffer *buffer, size_t bytes)
{
    if (G_UNLIKELY(buffer->capacity - buffer->size <= bytes) && !buffer_grow(buffer, bytes))
        return nullptr;
    return buffer->data + buffer->size;
}

static inline void buffer_commit(Buffer *buffer, const uint8_t *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

/* Encodes `value` as unsigned LEB128. Returns the end of the encoded bytes. */
static inline uint8_t *varint_encode(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void buffer_put_varint(Buffer *buffer, uint64_t value)
{
    uint8_t *out = buffer_reserve(buffer, VARINT_MAX_BYTES);
    if (out != nullptr)
        buffer_commit(buffer, varint_encode(out, value));
}

void buffer_append(Buffer *buffer, const void *bytes, size_t size);

/*
 * Appends the length, the bytes and the NUL terminator of `text`, so that a reader can use the
 * string without copying.
 */
void buffer_put_string(Buffer *buffer, const char *text);

/* A decoder for untrusted bytes. An invalid read returns zero or "" and sets `has_failed`. */
typedef struct {
    const uint8_t *cursor, *end;
    bool has_failed;
    size_t size;         /* The size of the whole message. */
    size_t skipped_size; /* The number of bytes that were unread when `has_failed` was set. */
} ByteReader;

static inline ByteReader byte_reader_from_bytes(const void *bytes, size_t size)
{
    return (ByteReader){bytes, size > 0 ? (const uint8_t *)bytes + size : bytes, false, size, 0};
}

static inline size_t byte_reader_get_remaining(const ByteReader *reader)
{
    return (size_t)(reader->end - reader->cursor);
}

static inline void byte_reader_set_failed(ByteReader *reader)
{
    reader->has_failed = true;
    reader->skipped_size += byte_reader_get_remaining(reader);
    reader->cursor = reader->end;
}

static inline uint64_t byte_reader_read_varint(ByteReader *reader)
{
    if (G_LIKELY(reader->cursor < reader->end && *reader->cursor < 0x80))
        return *reader->cursor++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->cursor < reader->end; shift += 7) {
        uint8_t byte = *reader->cursor++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    byte_reader_set_failed(reader);
    return 0;
}

/*
 * Reads a varint. If the value exceeds `max_value` or UINT32_MAX, sets `reader->failed` and returns
 * zero.
 */
static inline uint32_t byte_reader_read_bounded(ByteReader *reader, uint64_t max_value)
{
    uint64_t value = byte_reader_read_varint(reader);
    if (G_LIKELY(value <= max_value && value <= UINT32_MAX))
        return (uint32_t)value;
    byte_reader_set_failed(reader);
    return 0;
}

/*
 * Reads the length of a list whose entries occupy at least one byte each. If the length exceeds the
 * remaining byte count, sets `reader->failed` and returns zero.
 */
static inline uint32_t byte_reader_read_length(ByteReader *reader)
{
    return byte_reader_read_bounded(reader, byte_reader_get_remaining(reader));
}

/* Consumes and returns the next `size` bytes, or returns nullptr if fewer remain. */
static inline const uint8_t *byte_reader_read_bytes(ByteReader *reader, size_t size)
{
    if (size > byte_reader_get_remaining(reader)) {
        byte_reader_set_failed(reader);
        return nullptr;
    }
    reader->cursor += size;
    return reader->cursor - size;
}

/* Reads a string and validates it as UTF-8. The result points into the message. */
const char *byte_reader_read_string(ByteReader *reader);

/* Returns whether `reader` has decoded the whole message without failure. */
static inline bool byte_reader_is_complete(const ByteReader *reader)
{
    return !reader->has_failed && byte_reader_get_remaining(reader) == 0;
}

/*
 * Returns true if byte_reader_is_complete(). Otherwise sets `error` to "malformed NAME: decoding
 * failed at byte OFFSET of SIZE", where NAME is formatted from `name_format`, and OFFSET is the
 * number of bytes consumed before the first failure was detected.
 */
bool byte_reader_check_complete(const ByteReader *reader, GError **error, ErrorCode code,
                                const char *name_format, ...) G_GNUC_PRINTF(4, 5);
