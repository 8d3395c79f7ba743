#include "common/sources/word_table.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/sources/comment_row.h"
#include "common/sources/reading_check.h"
#include "common/sources/table_reader.h"

/* The sample is small, because inference must not slow down the many small FIMI files. */
enum { WORD_SAMPLE_BYTES = 16 << 10, WORD_SAMPLE_ROWS = 100, MAX_LINE_MIB = 16 };

typedef struct {
    const TextFile *file;
    uint64_t offset, end; /* The range to scan. `offset` advances to the start of each line. */
    RowHandler handler;
    void *context;
    Budget *budget;
    Cell *cells;
    size_t cells_capacity;
    bool rejects_no_break_spaces; /* Whether such a space in an unquoted word is an error. */
    bool is_done;                 /* The handler can set this flag to end the scan. */
} WordScan;

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* Returns the quotation mark that closes the word at `word`, or nullptr if it is not quoted. */
static const char *find_closing_quote(const char *word, const char *end)
{
    if (*word != '"' && *word != '\'')
        return nullptr;
    const char *quote = memchr(word + 1, *word, (size_t)(end - word - 1));
    return quote != nullptr && (quote + 1 == end || is_space(quote[1])) ? quote : nullptr;
}

static bool has_inner_no_break_space(Cell word)
{
    if (g_utf8_strlen(word.text, (gssize)word.length) == (glong)word.length)
        return false;
    word = cell_trim(word);
    g_autofree char *text = g_strndup(word.text, word.length);
    return item_has_no_break_space(text);
}

static bool scan_line(WordScan *scan, const char *cursor, const char *end, GError **error)
{
    size_t n_cells = 0;
    bool has_no_break_space = false;
    for (; cursor < end; cursor++) {
        if (is_space(*cursor))
            continue;
        if (!budget_grow(scan->budget, &scan->cells, &scan->cells_capacity, n_cells + 1,
                         sizeof *scan->cells))
            return budget_check(scan->budget, error);
        const char *quote = find_closing_quote(cursor, end);
        const char *word = cursor + (quote != nullptr);
        while (cursor < end && (quote != nullptr ? cursor < quote : !is_space(*cursor)))
            cursor++;
        scan->cells[n_cells++] = (Cell){word, (size_t)(cursor - word)};
        has_no_break_space |= scan->rejects_no_break_spaces && quote == nullptr &&
                              has_inner_no_break_space(scan->cells[n_cells - 1]);
    }
    Row row = {scan->cells, n_cells};
    if (has_no_break_space && !row_is_comment(row, ' '))
        error_set(error, ERROR_BAD_DATA,
                  "a no-break space could separate two items or be part of one; replace it with "
                  "an ASCII space, or enclose the item in quotation marks");
    else if (row_get_used_column_count(row) == 0 || scan->handler(scan->context, row, error))
        return true;
    text_file_add_error_location(scan->file, scan->offset, error);
    return false;
}

/* Scans the complete lines in the next `chunk_bytes`, and advances `scan->offset` past them. */
static bool scan_chunk(WordScan *scan, size_t chunk_bytes, GError **error)
{
    g_autoptr(GString) chunk =
        text_file_peek(scan->file, scan->offset, MIN(chunk_bytes, scan->end - scan->offset), error);
    if (chunk == nullptr)
        return false;
    bool is_last_chunk = scan->offset + chunk->len == scan->end;
    const char *end = chunk->str + chunk->len;
    for (const char *line = chunk->str; line < end && !scan->is_done;) {
        const char *line_end = line;
        while (line_end < end && *line_end != '\n' && *line_end != '\r')
            line_end++;
        if (line_end == end && !is_last_chunk)
            break;
        if (!scan_line(scan, line, line_end, error))
            return false;
        size_t length = (size_t)(line_end - line) + (line_end < end);
        scan->offset += length;
        line += length;
    }
    return budget_check(scan->budget, error);
}

static bool scan_words(WordScan *scan, GError **error)
{
    for (size_t chunk_bytes = TEXT_FILE_CHUNK_BYTES; scan->offset < scan->end;) {
        uint64_t chunk_offset = scan->offset;
        if (!scan_chunk(scan, chunk_bytes, error))
            return false;
        chunk_bytes *= scan->offset == chunk_offset ? 2 : 1;
        if (chunk_bytes > (size_t)MAX_LINE_MIB << 20) {
            error_set(error, ERROR_BAD_DATA, "a line is longer than the limit of %d MiB",
                      MAX_LINE_MIB);
            text_file_add_error_location(scan->file, scan->offset, error);
            return false;
        }
    }
    return true;
}

typedef struct {
    TableInput input;
    WordScan sample_scan;
    uint64_t row_offsets[WORD_SAMPLE_ROWS + 1];
    unsigned threads;
    bool skips_comments;
} WordInput;

static void clear_input(WordInput *words)
{
    table_sample_free(words->input.sample);
    budget_free(words->sample_scan.cells);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WordInput, clear_input)

static bool add_sample_row(void *context, Row row, GError **error)
{
    WordInput *words = context;
    TableSample *sample = words->input.sample;
    if (words->skips_comments && row_is_comment(row, ' '))
        return true;
    words->row_offsets[sample->n_rows] = words->sample_scan.offset;
    words->sample_scan.is_done = sample->n_rows + 1 == WORD_SAMPLE_ROWS;
    return table_sample_add_row(sample, row, error);
}

static unsigned count_parts(const TableInput *input, size_t first_row)
{
    return text_file_count_parts(input->file, input->row_offsets[first_row],
                                 ((const WordInput *)input)->threads);
}

static bool scan_part(const TableInput *input, TablePart *part, GError **error)
{
    uint64_t begin = input->row_offsets[part->job->first_row];
    const SourceSpec *spec = part->job->read_context->spec;
    WordScan scan = {
        .file = input->file,
        .offset = text_file_find_part_start(input->file, begin, part->index, part->n_parts),
        .end = text_file_find_part_start(input->file, begin, part->index + 1, part->n_parts),
        .handler = table_part_add_row,
        .context = part,
        .budget = part->job->read_context->budget,
        .rejects_no_break_spaces =
            source_spec_allows_inference(spec) && !source_spec_uses_legacy_rules(spec)};
    bool ok = scan_words(&scan, error);
    budget_free(scan.cells);
    return ok;
}

/* Initializes `words` with a sample of the first WORD_SAMPLE_BYTES of `file`. */
static bool open_input(WordInput *words, const TextFile *file, const ReadContext *read_context,
                       GError **error)
{
    words->input = (TableInput){.sample = table_sample_new(read_context->budget),
                                .delimiter = ' ',
                                .file = file,
                                .row_offsets = words->row_offsets,
                                .count_parts = count_parts,
                                .scan_part = scan_part};
    words->threads = read_context->threads;
    words->skips_comments = comment_row_is_skipping_enabled(read_context->spec);
    words->sample_scan = (WordScan){.file = file,
                                    .offset = file->begin,
                                    .end = file->end,
                                    .handler = add_sample_row,
                                    .context = words,
                                    .budget = read_context->budget};
    TableSample *sample = words->input.sample;
    bool ok = scan_chunk(&words->sample_scan, WORD_SAMPLE_BYTES, error);
    /* A few long lines are sampled even if they exceed WORD_SAMPLE_BYTES. */
    if (ok && sample->n_rows < 3 && words->sample_scan.offset < file->end)
        ok = scan_chunk(&words->sample_scan, SAMPLE_MAX_BYTES, error);
    words->row_offsets[sample->n_rows] = words->sample_scan.offset;
    sample->is_space_separated = true;
    sample->is_complete = words->sample_scan.offset == file->end;
    return ok;
}

GPtrArray *word_table_read(const TextFile *file, ReadContext *read_context, GError **error)
{
    g_auto(WordInput) words = {};
    if (!open_input(&words, file, read_context, error))
        return nullptr;
    if (words.input.sample->n_rows > 0 || words.input.sample->is_complete)
        return table_reader_read(&words.input, read_context, error);
    error_set(error, ERROR_BAD_DATA,
              "%s: the first line is longer than %d KiB, the limit for a FIMI file with quotes or "
              "columns",
              file->name, SAMPLE_MAX_BYTES >> 10);
    return nullptr;
}

bool word_table_test_plain(const TextFile *file, const ReadContext *read_context, bool *is_plain,
                           GError **error)
{
    g_auto(WordInput) words = {};
    /* The reader of plain files infers comments, titles and quoting from the items. */
    *is_plain = source_spec_allows_inference(read_context->spec);
    if (!*is_plain)
        return true;
    return open_input(&words, file, read_context, error) &&
           (words.input.sample->n_rows == 0 ||
            table_reader_test_plain(&words.input, read_context, is_plain, error));
}

bool word_table_verify_plain(const TextFile *file, Snapshot *snapshot,
                             const ReadContext *read_context, bool *is_plain, GError **error)
{
    g_auto(WordInput) words = {};
    if (!open_input(&words, file, read_context, error))
        return false;
    *is_plain = !reading_check_has_suspect_words(snapshot, words.input.sample, read_context->spec);
    return budget_check(read_context->budget, error);
}
