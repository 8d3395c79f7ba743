/* common/text/line_reader.h: reads a text file line by line. Lines end in LF, CRLF or CR. */
#pragma once

#include "common/base/buffer.h"
#include "common/text/rows.h"
#include "common/text/text_file.h"

constexpr size_t LINE_READER_MAX_LINE_BYTES = 16 << 20;

typedef struct {
    const TextFile *file;
    uint64_t line_offset; /* The file offset of the line that was read last. */
    /* The following fields are private. */
    uint64_t next_offset, end_offset;
    Buffer buffer;
    size_t n_consumed_bytes;
} LineReader;

/*
 * Returns a reader of the byte range [`begin`, `end`) of `file`, which must outlive the reader.
 * Release the reader with line_reader_clear().
 */
LineReader line_reader_from_range(const TextFile *file, uint64_t begin, uint64_t end,
                                  Budget *budget);
void line_reader_clear(LineReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineReader, line_reader_clear)

/*
 * Sets `*line` to the next line without its terminator, or `line->text` to nullptr at the end of
 * the range. The line is NUL-terminated and valid until the next call. Fails on an I/O error, a
 * stopped budget, a NUL byte, or a line longer than LINE_READER_MAX_LINE_BYTES.
 */
[[nodiscard]] bool line_reader_read_line(LineReader *reader, Cell *line, GError **error);

/*
 * Prefixes an ERROR_BAD_DATA `error` with the file name and the number of the line that was read
 * last. Always returns false, for use in error paths.
 */
bool line_reader_add_error_location(const LineReader *reader, GError **error);

/*
 * Removes the first token, delimited by spaces or tabs, from `*text` and returns that token.
 * Returns an empty cell if `*text` is blank.
 */
static inline Cell cell_pop_token(Cell *text)
{
    const char *start = text->text;
    const char *end = start + text->length;
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    const char *cursor = start;
    while (cursor < end && *cursor != ' ' && *cursor != '\t')
        cursor++;
    *text = (Cell){cursor, (size_t)(end - cursor)};
    return (Cell){start, (size_t)(cursor - start)};
}

/* Returns whether `text`, once trimmed, consists of 1 to 18 decimal digits, and sets `*number`. */
[[nodiscard]] bool cell_parse_unsigned(Cell text, uint64_t *number);
