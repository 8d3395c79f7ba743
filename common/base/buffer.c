#include "common/base/buffer.h"

void buffer_clear(Buffer *buffer)
{
    budget_free(buffer->data);
    *buffer = (Buffer){.budget = buffer->budget};
}

bool buffer_grow(Buffer *buffer, size_t extra_bytes)
{
    size_t min_capacity = buffer->size + extra_bytes + 1;
    if (min_capacity <= extra_bytes)
        min_capacity = SIZE_MAX;
    if (!budget_grow(buffer->budget, &buffer->data, &buffer->capacity, min_capacity, 1))
        buffer->has_failed = true;
    return !buffer->has_failed;
}

void buffer_append(Buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *out = buffer_reserve(buffer, size);
    if (out != nullptr && size > 0)
        buffer_commit(buffer, mempcpy(out, bytes, size));
}

void buffer_put_string(Buffer *buffer, const char *text)
{
    size_t length = strlen(text);
    buffer_put_varint(buffer, length);
    buffer_append(buffer, text, length + 1);
}

const char *byte_reader_read_string(ByteReader *reader)
{
    size_t length = byte_reader_read_length(reader);
    const char *text = (const char *)byte_reader_read_bytes(reader, length + 1);
    if (text != nullptr && text[length] == '\0' && g_utf8_validate_len(text, length, nullptr))
        return text;
    byte_reader_set_failed(reader);
    return "";
}

bool byte_reader_check_complete(const ByteReader *reader, GError **error, ErrorCode code,
                                const char *name_format, ...)
{
    if (byte_reader_is_complete(reader))
        return true;
    va_list arguments;
    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);
    return error_set(error, code, "malformed %s: decoding failed at byte %zu of %zu", name,
                     reader->size - reader->skipped_size - byte_reader_get_remaining(reader),
                     reader->size);
}
