#include "common/append/append_pipe.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/append/event_lines.h"
#include "common/base/error.h"
#include "common/text/csv_sample.h"

enum { READ_CHUNK_BYTES = 256 << 10, FLUSH_INTERVAL_MS = 50 };

void append_pipe_clear(AppendPipe *pipe)
{
    close(pipe->fd);
    buffer_clear(&pipe->read_buffer);
}

/* Appends any input that arrives within FLUSH_INTERVAL_MS to the read buffer. */
static bool read_available_input(AppendPipe *pipe, GError **error)
{
    uint8_t *destination = buffer_reserve(&pipe->read_buffer, READ_CHUNK_BYTES);
    if (destination == nullptr ||
        poll(&(struct pollfd){.fd = pipe->fd, .events = POLLIN}, 1, FLUSH_INTERVAL_MS) <= 0)
        return budget_check(pipe->read_buffer.budget, error);
    ssize_t size = read(pipe->fd, destination, READ_CHUNK_BYTES);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN ||
               error_set(error, ERROR_IO, "cannot read %s: %s", pipe->name, g_strerror(errno));
    buffer_commit(&pipe->read_buffer, destination + size);
    pipe->is_eof = size == 0;
    return budget_check(pipe->read_buffer.budget, error);
}

bool append_pipe_await_line(AppendPipe *pipe, GError **error)
{
    const Buffer *read_buffer = &pipe->read_buffer;
    bool has_text = false;
    for (size_t position = 0; !pipe->is_eof && position < EVENT_LINE_MAX_BYTES;) {
        if (!read_available_input(pipe, error))
            return false;
        for (; position < read_buffer->size; position++) {
            if (has_text &&
                (read_buffer->data[position] == '\n' || read_buffer->data[position] == '\r'))
                return true;
            has_text |= !g_ascii_isspace(read_buffer->data[position]);
        }
    }
    return true;
}

typedef struct {
    EventLines *lines;
    uint64_t n_lines; /* Number of complete lines read. */
    char last_terminator;
    unsigned n_title_lines;
    /*
     * The error from parsing the first title line (a single-cell line before the header) as a
     * header. The error is reported if no valid header follows.
     */
    GError *first_title_error;
} LineParser;

static void line_parser_clear(LineParser *parser)
{
    event_lines_free(parser->lines);
    g_clear_error(&parser->first_title_error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineParser, line_parser_clear)

/*
 * Parses `line`. Comment lines and single-cell title lines may precede the header, as they may in a
 * file.
 */
static bool parse_line(const AppendPipe *pipe, LineParser *parser, Cell line, GError **error)
{
    if (event_lines_needs_header(parser->lines) && line.length > 1 &&
        memcmp(line.text, "# ", 2) == 0)
        return true;
    GError *failure = nullptr;
    if (event_lines_add(parser->lines, line, &failure))
        return true;
    g_prefix_error(&failure, "%s, line %" G_GUINT64_FORMAT ": ", pipe->name, parser->n_lines + 1);
    if (!event_lines_has_title_line(parser->lines)) {
        g_propagate_error(error, failure);
        return false;
    }
    if (parser->n_title_lines++ == 0)
        parser->first_title_error = failure;
    else
        g_error_free(failure);
    return true;
}

static bool check_header(const AppendPipe *pipe, LineParser *parser, GError **error)
{
    if (!event_lines_needs_header(parser->lines) || parser->first_title_error == nullptr ||
        (!pipe->is_eof && parser->n_title_lines < CSV_SAMPLE_MAX_TITLE_ROWS))
        return true;
    g_propagate_error(error, g_steal_pointer(&parser->first_title_error));
    return false;
}

static uint64_t count_quoted_line_breaks(Cell line)
{
    uint64_t count = 0;
    const char *end = line.text + line.length;
    for (const char *cursor = memchr(line.text, '"', line.length);
         cursor != nullptr && ++cursor < end;)
        count += *cursor == '\r' || (*cursor == '\n' && cursor[-1] != '\r');
    return count;
}

/* Parses all complete lines and removes them from the read buffer. */
static bool parse_complete_lines(AppendPipe *pipe, LineParser *parser, GError **error)
{
    const char *cursor = (const char *)pipe->read_buffer.data;
    const char *end = cursor + pipe->read_buffer.size;
    while (cursor < end) {
        if (parser->last_terminator == '\r' && *cursor == '\n') {
            parser->last_terminator = *cursor++;
            continue;
        }
        const char *line_end = event_lines_find_line_end(parser->lines, cursor, end);
        if (line_end == nullptr && !pipe->is_eof && end - cursor < EVENT_LINE_MAX_BYTES)
            break;
        Cell line = {cursor, (size_t)((line_end != nullptr ? line_end : end) - cursor)};
        if (!parse_line(pipe, parser, line, error))
            return false;
        parser->n_lines += 1 + count_quoted_line_breaks(line);
        cursor += line.length;
        if (line_end != nullptr)
            parser->last_terminator = *cursor++;
    }
    pipe->read_buffer.size = (size_t)(end - cursor);
    if (pipe->read_buffer.size > 0)
        memmove(pipe->read_buffer.data, cursor, pipe->read_buffer.size);
    return check_header(pipe, parser, error);
}

bool append_pipe_send_lines(AppendPipe *pipe, const EventFormat *format, const BatchSink *sink,
                            GError **error)
{
    g_autoptr(BatchWriter) writer = batch_writer_new(pipe->read_buffer.budget);
    g_auto(LineParser) parser = {.lines = event_lines_new(format, writer, error)};
    int64_t next_flush_us = 0;
    bool has_sent_batch = false;
    while (parser.lines != nullptr) {
        g_autoptr(GError) failure = nullptr;
        bool ok = parse_complete_lines(pipe, &parser, &failure);
        bool should_flush = !ok || pipe->is_eof || batch_writer_is_full(writer) ||
                            g_get_monotonic_time() >= next_flush_us;
        if (should_flush &&
            (writer->pending_batch.n_events > 0 || (ok && pipe->is_eof && !has_sent_batch))) {
            if (!append_reader_flush(writer, sink, error))
                return false;
            has_sent_batch = true;
            next_flush_us = g_get_monotonic_time() + FLUSH_INTERVAL_MS * G_TIME_SPAN_MILLISECOND;
        } else if (should_flush && !sink->on_batch(sink->context, nullptr, error)) {
            return false;
        }
        if (!ok)
            g_propagate_error(error, g_steal_pointer(&failure));
        if (!ok || pipe->is_eof)
            return ok;
        if (!read_available_input(pipe, error))
            return false;
    }
    return false;
}

int append_pipe_copy_to_file(AppendPipe *pipe, GError **error)
{
    TextCopy copy;
    if (!text_copy_start(&copy, pipe->name, TEXT_FILE_DEFAULT_MAX_BYTES, pipe->read_buffer.budget,
                         error))
        return -1;
    while (text_copy_write(&copy, (const char *)pipe->read_buffer.data, pipe->read_buffer.size,
                           error)) {
        pipe->read_buffer.size = 0;
        if (pipe->is_eof) {
            lseek(copy.fd, 0, SEEK_SET);
            return copy.fd;
        }
        if (!read_available_input(pipe, error))
            break;
    }
    close(copy.fd);
    return -1;
}
