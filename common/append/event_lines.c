#include "common/append/event_lines.h"

#include <csv.h>

#include "common/base/error.h"
#include "common/base/out_of_memory.h"

static const char byte_order_mark[] = "\xef\xbb\xbf";

struct EventLines {
    const EventFormat *format;
    BatchWriter *writer;
    EventRows *rows;
    char configured_delimiter; /* The delimiter from `format`, or zero if none is configured. */
    /*
     * The delimiter in use. Zero means that cells are whitespace-separated, or that the delimiter
     * has not yet been detected from the header.
     */
    char delimiter;
    bool needs_header;
    char *header; /* The current header line, or nullptr. */
    struct csv_parser parser;
    Cell *cells;
    size_t n_cells, cell_capacity;
    char *cell_buffer, *cell_buffer_end; /* Storage for the unquoted text of `cells`. */
};

EventLines *event_lines_new(const EventFormat *format, BatchWriter *writer, GError **error)
{
    g_autoptr(EventLines) lines = g_new0(EventLines, 1);
    csv_init(&lines->parser, CSV_STRICT | CSV_STRICT_FINI);
    lines->needs_header = event_format_has_columns(format);
    lines->cell_buffer = g_try_malloc(EVENT_LINE_MAX_BYTES);
    if (lines->cell_buffer == nullptr) {
        out_of_memory_report(error, "reading lines");
        return nullptr;
    }
    if (!event_format_check(format, &lines->configured_delimiter, error))
        return nullptr;
    lines->delimiter = lines->configured_delimiter;
    lines->format = format;
    lines->writer = writer;
    lines->rows = event_rows_new(format, writer);
    return format->columns == nullptr ||
                   event_lines_add(lines, cell_from_string(format->columns), error)
               ? g_steal_pointer(&lines)
               : nullptr;
}

void event_lines_free(EventLines *lines)
{
    if (lines == nullptr)
        return;
    event_rows_free(lines->rows);
    csv_free(&lines->parser);
    g_free(lines->header);
    g_free(lines->cells);
    g_free(lines->cell_buffer);
    g_free(lines);
}

bool event_lines_needs_header(const EventLines *lines)
{
    return lines->needs_header;
}

const char *event_lines_get_header(const EventLines *lines)
{
    return lines->header;
}

void event_lines_expect_header(EventLines *lines)
{
    lines->needs_header = true;
}

static bool is_opening_quote(const EventLines *lines, const char *line, const char *quote)
{
    while (quote > line && quote[-1] == ' ' && lines->delimiter != ' ')
        quote--;
    return quote == line || quote[-1] == lines->delimiter ||
           (lines->needs_header && strchr(",;|\t\xbf", quote[-1]) != nullptr);
}

static const char *find_closing_quote(const char *cursor, const char *end)
{
    for (;; cursor++) {
        cursor = memchr(cursor + 1, '"', (size_t)(end - cursor - 1));
        if (cursor == nullptr || cursor + 1 == end || cursor[1] != '"')
            return cursor;
    }
}

const char *event_lines_find_line_end(const EventLines *lines, const char *line, const char *end)
{
    bool is_csv = lines->delimiter != '\0' || lines->needs_header;
    for (const char *cursor = line; cursor < end; cursor++) {
        if (G_LIKELY((unsigned char)*cursor > '\r' && *cursor != '"'))
            continue;
        if (*cursor == '\n' || *cursor == '\r')
            return cursor;
        if (*cursor != '"' || !is_csv || !is_opening_quote(lines, line, cursor))
            continue;
        cursor = find_closing_quote(cursor, end);
        if (cursor == nullptr)
            break;
    }
    return nullptr;
}

static void add_cell(EventLines *lines, const char *text, size_t length)
{
    if (lines->n_cells == lines->cell_capacity) {
        lines->cell_capacity = 2 * lines->cell_capacity + 16;
        lines->cells = g_renew(Cell, lines->cells, lines->cell_capacity);
    }
    lines->cells[lines->n_cells++] = (Cell){text, length};
}

static void split_on_whitespace(EventLines *lines, Cell line)
{
    const char *end = line.text + line.length;
    for (const char *cursor = line.text; cursor < end; cursor++) {
        const char *token = cursor;
        while (cursor < end && *cursor != ' ' && *cursor != '\t')
            cursor++;
        if (cursor > token)
            add_cell(lines, token, (size_t)(cursor - token));
    }
}

static void on_cell(void *text, size_t length, void *context)
{
    EventLines *lines = context;
    add_cell(lines, lines->cell_buffer_end, length);
    if (length > 0)
        lines->cell_buffer_end = mempcpy(lines->cell_buffer_end, text, length);
}

static int match_no_whitespace([[maybe_unused]] unsigned char byte)
{
    return 0;
}

static bool split_cells(EventLines *lines, Cell line, char delimiter, GError **error)
{
    struct csv_parser *parser = &lines->parser;
    lines->n_cells = 0;
    lines->cell_buffer_end = lines->cell_buffer;
    csv_set_delim(parser, (unsigned char)delimiter);
    csv_set_space_func(parser, g_ascii_isspace(delimiter) ? match_no_whitespace : nullptr);
    if (csv_parse(parser, line.text, line.length, on_cell, nullptr, lines) == line.length &&
        csv_fini(parser, on_cell, nullptr, lines) == 0)
        return true;
    csv_free(parser);
    csv_init(parser, CSV_STRICT | CSV_STRICT_FINI);
    return error_set(
        error, ERROR_BAD_DATA,
        "unexpected or unterminated quote; quote the cell and double each quote inside the cell");
}

static char detect_delimiter(Cell header)
{
    for (const char *candidate = "\t;|"; *candidate != '\0'; candidate++) {
        if (memchr(header.text, *candidate, header.length) != nullptr)
            return *candidate;
    }
    return ',';
}

static bool add_event(EventLines *lines, Cell line, GError **error)
{
    if (lines->delimiter == '\0')
        split_on_whitespace(lines, line);
    else if (!split_cells(lines, line, lines->delimiter, error))
        return false;
    Row row = {lines->cells, lines->n_cells};
    return row_get_used_column_count(row) == 0 || event_rows_add(lines->rows, row, error);
}

static bool add_header(EventLines *lines, Cell line, GError **error)
{
    char delimiter = lines->configured_delimiter;
    if (delimiter == '\0')
        delimiter = detect_delimiter(line);
    bool is_split = split_cells(lines, line, delimiter, lines->header == nullptr ? error : nullptr);
    Row column_names = {lines->cells, lines->n_cells};
    if (lines->header != nullptr &&
        !(is_split && event_rows_has_any_name(lines->rows, column_names))) {
        lines->needs_header = false;
        return add_event(lines, line, error);
    }
    g_autoptr(EventRows) rows = event_rows_new(lines->format, lines->writer);
    if (!is_split || !event_rows_set_header(rows, column_names, error))
        return false;
    event_rows_free(lines->rows);
    lines->rows = g_steal_pointer(&rows);
    g_free(lines->header);
    lines->header = g_strndup(line.text, line.length);
    lines->delimiter = delimiter;
    lines->needs_header = false;
    return true;
}

bool event_lines_has_title_line(const EventLines *lines)
{
    return lines->needs_header &&
           row_get_used_column_count((Row){lines->cells, lines->n_cells}) == 1;
}

bool event_lines_add(EventLines *lines, Cell line, GError **error)
{
    size_t bom_length = strlen(byte_order_mark);
    lines->n_cells = 0;
    if (line.length >= EVENT_LINE_MAX_BYTES)
        return error_set(error, ERROR_BAD_DATA,
                         "the line exceeds the limit of %d bytes, or a quote is unterminated",
                         EVENT_LINE_MAX_BYTES);
    if (line.length >= bom_length && memcmp(line.text, byte_order_mark, bom_length) == 0)
        line = (Cell){line.text + bom_length, line.length - bom_length};
    line.length -= line.length > 0 && line.text[line.length - 1] == '\r';
    if (cell_trim(line).length == 0)
        return true;
    if (memchr(line.text, '\r', line.length) != nullptr &&
        event_lines_find_line_end(lines, line.text, line.text + line.length) != nullptr)
        return error_set(error, ERROR_BAD_DATA,
                         "the line contains a carriage return; end lines with a line feed");
    return lines->needs_header ? add_header(lines, line, error) : add_event(lines, line, error);
}
