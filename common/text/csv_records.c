/* A row whose cells need no unescaping is split in place. All other rows are parsed by libcsv. */
#include "common/text/csv_records.h"

#include <csv.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/text/byte_mask.h"

enum { ROW_MAX_MIB = 16, PARSER_BLOCK_BYTES = 64 << 10 };

typedef struct {
    CsvScan *scan;
    char *chunk;
    size_t chunk_bytes;
    uint64_t offset; /* File offset of the chunk. */
    Cell *cells;
    size_t n_cells, cells_capacity;
    struct csv_parser parser;
    Buffer unquoted_text; /* The concatenated cells that libcsv returned. */
    bool has_row_ended;
} Scanner;

static inline bool add_cell(Scanner *scanner, const char *text, size_t length)
{
    if (G_UNLIKELY(scanner->n_cells == scanner->cells_capacity) &&
        !budget_grow(scanner->scan->budget, &scanner->cells, &scanner->cells_capacity,
                     scanner->n_cells + 1, sizeof *scanner->cells))
        return false;
    scanner->cells[scanner->n_cells++] = (Cell){text, length};
    return true;
}

static bool add_error_location(const Scanner *scanner, const char *cursor, GError **error)
{
    text_file_add_error_location(scanner->scan->file,
                                 scanner->offset + (uint64_t)(cursor - scanner->chunk), error);
    return false;
}

static inline bool emit_row(Scanner *scanner, const char *start, GError **error)
{
    CsvScan *scan = scanner->scan;
    Row row = {scanner->cells, scanner->n_cells};
    scanner->n_cells = 0;
    if (scan->is_done)
        return true;
    if (row_get_used_column_count(row) == 0) {
        scan->n_empty_rows += row.n_cells > 1;
        return true;
    }
    scan->row_begin = scanner->offset + (uint64_t)(start - scanner->chunk);
    return scan->handler(scan->context, row, error) || add_error_location(scanner, start, error);
}

static void on_cell(void *text, size_t length, void *context)
{
    Scanner *scanner = context;
    buffer_append(&scanner->unquoted_text, length > 0 ? text : "", length);
    add_cell(scanner, nullptr, length);
}

static void on_row([[maybe_unused]] int terminator, void *context)
{
    ((Scanner *)context)->has_row_ended = true;
}

static void reset_parser(Scanner *scanner)
{
    csv_free(&scanner->parser);
    csv_init(&scanner->parser, CSV_STRICT);
    csv_set_delim(&scanner->parser, (unsigned char)scanner->scan->delimiter);
    csv_set_blk_size(&scanner->parser, PARSER_BLOCK_BYTES);
}

static bool parse_line(Scanner *scanner, const char *cursor, const char *end, GError **error)
{
    struct csv_parser *parser = &scanner->parser;
    while ((cursor += csv_parse(parser, cursor, (size_t)(end - cursor), on_cell, on_row, scanner)) <
           end) {
        if (parser->quoted)
            return error_set(error, ERROR_BAD_DATA,
                             "text follows a closing quotation mark; a quotation mark inside a "
                             "quoted cell must be doubled");
        /* In an unquoted cell, such as `12" pizza`, a quotation mark is parsed as literal text. */
        csv_set_opts(parser, 0);
        size_t n_consumed_bytes = csv_parse(parser, cursor, 1, on_cell, on_row, scanner);
        csv_set_opts(parser, CSV_STRICT);
        if (n_consumed_bytes == 0)
            return error_set(error, ERROR_MEMORY_LIMIT, "out of memory for a CSV cell");
        cursor++;
    }
    return true;
}

/*
 * Parses one row with libcsv. Returns the start of the next row, `row` itself if the row is
 * incomplete in this chunk, or nullptr on failure.
 */
static const char *scan_quoted_row(Scanner *scanner, const char *row, const char *end,
                                   GError **error)
{
    const char *cursor = row;
    scanner->n_cells = 0;
    scanner->unquoted_text.size = 0;
    for (scanner->has_row_ended = false; !scanner->has_row_ended;) {
        const char *line_end = cursor;
        while (line_end < end && byte_mask_find_separators(line_end, '\n', '\n') == 0)
            line_end += BYTE_MASK_BYTES;
        if (line_end >= end) {
            reset_parser(scanner);
            return row;
        }
        line_end += __builtin_ctzll(byte_mask_find_separators(line_end, '\n', '\n')) + 1;
        if (!parse_line(scanner, cursor, line_end, error)) {
            add_error_location(scanner, row, error);
            return nullptr;
        }
        cursor = line_end;
    }
    if (!budget_check(scanner->scan->budget, error))
        return nullptr;
    const char *text =
        scanner->unquoted_text.size > 0 ? (const char *)scanner->unquoted_text.data : "";
    for (size_t i = 0; i < scanner->n_cells; text += scanner->cells[i++].length)
        scanner->cells[i].text = text;
    return emit_row(scanner, row, error) ? cursor : nullptr;
}

/*
 * Splits rows in place, and returns the first row that is incomplete or that needs libcsv. In the
 * latter case, sets `*needs_parser`.
 */
static const char *scan_simple_rows(Scanner *scanner, const char *row, const char *end,
                                    bool *needs_parser, GError **error)
{
    const char *cell = row;
    char delimiter = scanner->scan->delimiter;
    size_t n_quotes = 0; /* Number of quotation marks in the current cell. */
    scanner->n_cells = 0;
    for (const char *block = row; block < end; block += BYTE_MASK_BYTES) {
        for (uint64_t mask = byte_mask_find_separators(block, delimiter, '"'); mask != 0;
             mask &= mask - 1) {
            const char *match = block + __builtin_ctzll(mask);
            if (*match == '"') {
                bool is_enclosing_quote =
                    n_quotes++ == 0 ? match == cell
                                    : match[1] == delimiter || match[1] == '\n' || match[1] == '\r';
                if (is_enclosing_quote)
                    continue;
                *needs_parser = true;
                return row;
            }
            if (n_quotes == 1)
                continue;
            if (!add_cell(scanner, cell + n_quotes / 2, (size_t)(match - cell) - n_quotes)) {
                budget_check(scanner->scan->budget, error);
                return nullptr;
            }
            cell = match + 1;
            n_quotes = 0;
            if (*match == delimiter)
                continue;
            if (!emit_row(scanner, row, error))
                return nullptr;
            row = cell;
        }
    }
    return row;
}

/* Returns the start of the incomplete row at the end of the chunk, or nullptr on failure. */
static const char *scan_chunk(Scanner *scanner, size_t size, GError **error)
{
    const char *end = scanner->chunk + size;
    memset(scanner->chunk + size, 0, BYTE_MASK_BYTES);
    for (const char *cursor = scanner->chunk;;) {
        bool needs_parser = false;
        const char *row = scan_simple_rows(scanner, cursor, end, &needs_parser, error);
        if (!needs_parser || scanner->scan->is_done)
            return row;
        cursor = scan_quoted_row(scanner, row, end, error);
        if (cursor == nullptr || cursor == row)
            return cursor;
    }
}

static bool resize_chunk(Scanner *scanner, size_t bytes, GError **error)
{
    if (bytes > (size_t)ROW_MAX_MIB << 20) {
        error_set(error, ERROR_BAD_DATA,
                  "a row exceeds the limit of %d MiB, or a quotation mark is unterminated",
                  ROW_MAX_MIB);
        return add_error_location(scanner, scanner->chunk, error);
    }
    budget_free(scanner->chunk);
    scanner->chunk_bytes = bytes;
    scanner->chunk = budget_alloc(scanner->scan->budget, bytes + 1 + BYTE_MASK_BYTES, 1);
    return budget_check(scanner->scan->budget, error);
}

static bool scan_all_chunks(Scanner *scanner, GError **error)
{
    const CsvScan *scan = scanner->scan;
    while (scanner->offset < scan->end && !scan->is_done) {
        size_t size = MIN(scanner->chunk_bytes, scan->end - scanner->offset);
        bool is_last_chunk = scanner->offset + size == scan->end;
        if (!text_file_read(scan->file, scanner->offset, scanner->chunk, size, error))
            return false;
        if (is_last_chunk)
            scanner->chunk[size++] = '\n';
        const char *incomplete_row = scan_chunk(scanner, size, error);
        if (incomplete_row == nullptr || !budget_check(scan->budget, error))
            return false;
        if (is_last_chunk && incomplete_row < scanner->chunk + size && !scan->is_done) {
            error_set(error, ERROR_BAD_DATA, "unterminated quotation mark");
            return add_error_location(scanner, incomplete_row, error);
        }
        scanner->offset += (uint64_t)(incomplete_row - scanner->chunk);
        if (incomplete_row == scanner->chunk &&
            !resize_chunk(scanner, 2 * scanner->chunk_bytes, error))
            return false;
    }
    return true;
}

bool csv_records_scan(CsvScan *scan, GError **error)
{
    Scanner scanner = {
        .scan = scan, .offset = scan->begin, .unquoted_text = {.budget = scan->budget}};
    reset_parser(&scanner);
    bool ok =
        resize_chunk(&scanner, TEXT_FILE_CHUNK_BYTES, error) && scan_all_chunks(&scanner, error);
    csv_free(&scanner.parser);
    buffer_clear(&scanner.unquoted_text);
    budget_free(scanner.cells);
    budget_free(scanner.chunk);
    return ok;
}
