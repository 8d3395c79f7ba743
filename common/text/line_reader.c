#include "common/text/line_reader.h"

LineReader line_reader_from_range(const TextFile *file, uint64_t begin, uint64_t end,
                                  Budget *budget)
{
    return (LineReader){file, begin, begin, end, .buffer = {.budget = budget}};
}

void line_reader_clear(LineReader *reader)
{
    buffer_clear(&reader->buffer);
}

/* Discards the consumed bytes of the buffer, and appends the next chunk and a NUL terminator. */
static bool read_chunk(LineReader *reader, GError **error)
{
    Buffer *buffer = &reader->buffer;
    buffer->size -= reader->n_consumed_bytes;
    if (reader->n_consumed_bytes > 0)
        memmove(buffer->data, buffer->data + reader->n_consumed_bytes, buffer->size);
    reader->n_consumed_bytes = 0;
    uint64_t offset = reader->next_offset + buffer->size;
    /* The chunk size doubles within a long line, so that rescanning the line takes linear time. */
    size_t size = MIN(MAX(TEXT_FILE_CHUNK_BYTES, buffer->size), reader->end_offset - offset);
    uint8_t *chunk = buffer_reserve(buffer, size + 1);
    if (!budget_check(buffer->budget, error) || chunk == nullptr ||
        !text_file_read(reader->file, offset, chunk, size, error))
        return false;
    chunk[size] = '\0';
    buffer->size += size;
    return true;
}

bool line_reader_read_line(LineReader *reader, Cell *line, GError **error)
{
    *line = (Cell){};
    if (reader->next_offset >= reader->end_offset)
        return true;
    reader->line_offset = reader->next_offset;
    if (reader->buffer.data == nullptr && !read_chunk(reader, error))
        return false;
    for (;;) {
        char *text = (char *)reader->buffer.data + reader->n_consumed_bytes;
        size_t n_buffered_bytes = reader->buffer.size - reader->n_consumed_bytes;
        size_t length = strcspn(text, "\r\n");
        if (length > LINE_READER_MAX_LINE_BYTES)
            return error_set(error, ERROR_BAD_DATA, "the line exceeds the limit of %zu MiB",
                             LINE_READER_MAX_LINE_BYTES >> 20);
        if (length < n_buffered_bytes && text[length] == '\0')
            return error_set(error, ERROR_BAD_DATA,
                             "the line contains a NUL byte; if the file is not UTF-8, specify "
                             "--encoding");
        /* The byte after a CR must be buffered too, because it may be the LF of a CRLF. */
        if (length + 1 < n_buffered_bytes ||
            reader->next_offset + n_buffered_bytes == reader->end_offset) {
            size_t terminator_size = text[length] == '\r' && text[length + 1] == '\n' ? 2 : 1;
            text[length] = '\0';
            reader->n_consumed_bytes += length + terminator_size;
            reader->next_offset += length + terminator_size;
            *line = (Cell){text, length};
            return true;
        }
        if (!read_chunk(reader, error))
            return false;
    }
}

bool line_reader_add_error_location(const LineReader *reader, GError **error)
{
    if (error != nullptr && g_error_matches(*error, FEDMINE_ERROR, ERROR_BAD_DATA))
        text_file_add_error_location(reader->file, reader->line_offset, error);
    return false;
}

bool cell_parse_unsigned(Cell text, uint64_t *number)
{
    constexpr size_t MAX_DIGITS = 18;
    text = cell_trim(text);
    *number = 0;
    if (text.length == 0 || text.length > MAX_DIGITS)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        if (!g_ascii_isdigit(text.text[i]))
            return false;
        *number = *number * 10 + (uint64_t)(text.text[i] - '0');
    }
    return true;
}
