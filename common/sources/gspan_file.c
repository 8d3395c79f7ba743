/*
 * The file is read in parallel parts. The reader of a part parses the graphs whose "t" lines start
 * within the part, and continues past the end of the part to complete the last graph.
 */
/* common/sources/gspan_file.c: reads graphs in gSpan or TLF format: lines of t, v and e. */
#include "common/base/error.h"
#include "common/dataset/graph_builder.h"
#include "common/sources/file_format.h"
#include "common/text/byte_mask.h"

enum { CHUNK_BYTES = TEXT_FILE_CHUNK_BYTES };

typedef struct {
    const TextFile *file;
    GraphBuilder *graphs;
    uint64_t end;          /* End offset of the part. */
    uint64_t error_offset; /* File offset of the line to report in an error. */
    bool is_skipping_line; /* True while skipping the last graph of the preceding part. */
    bool is_graph_open, is_done;
    GString *unquoted_label;
} Scanner;

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Returns the token at `*cursor`, and advances `*cursor` past it and the following blanks. */
static inline Cell read_token(const char **cursor, const char *end)
{
    const char *start = *cursor;
    const char *next = start;
    while (next < end && !is_blank(*next))
        next++;
    Cell token = {start, (size_t)(next - start)};
    while (next < end && is_blank(*next))
        next++;
    *cursor = next;
    return token;
}

/* Decodes the run of \uXXXX escapes at `*cursor` as UTF-16. */
static bool decode_unicode_escapes(const char **cursor, const char *end, GString *out)
{
    enum { DIGITS = 4 };
    g_autoptr(GArray) units = g_array_new(TRUE, FALSE, sizeof(gunichar2));
    for (; end - *cursor >= 2 + DIGITS && (*cursor)[0] == '\\' && (*cursor)[1] == 'u';
         *cursor += 2 + DIGITS) {
        char digits[DIGITS + 1] = {0};
        uint64_t value = 0;
        if (!g_ascii_string_to_unsigned(memcpy(digits, *cursor + 2, DIGITS), 16, 1, UINT16_MAX,
                                        &value, nullptr))
            return false;
        gunichar2 unit = (gunichar2)value;
        g_array_append_val(units, unit);
    }
    g_autofree char *text =
        g_utf16_to_utf8((const void *)units->data, -1, nullptr, nullptr, nullptr);
    return text != nullptr && *text != '\0' && g_string_append(out, text) != nullptr;
}

/*
 * Decodes the contents of a JSON string, from `cursor` to `end`, into `out`. Returns false if the
 * contents are malformed.
 */
static bool decode_json_string(const char *cursor, const char *end, GString *out)
{
    static const char escape_letters[] = "\"\\/bfnrt";
    static const char unescaped_chars[] = "\"\\/\b\f\n\r\t";
    g_string_truncate(out, 0);
    while (cursor < end && *cursor != '"') {
        const char *escape_letter =
            *cursor == '\\' && cursor + 1 < end ? strchr(escape_letters, cursor[1]) : nullptr;
        if (*cursor != '\\') {
            g_string_append_c(out, *cursor++);
        } else if (escape_letter != nullptr) {
            g_string_append_c(out, unescaped_chars[escape_letter - escape_letters]);
            cursor += 2;
        } else if (!decode_unicode_escapes(&cursor, end, out)) {
            return false;
        }
    }
    return cursor == end;
}

/* Returns the remainder of the line as a label, unquoted if it is a JSON string. */
static inline Cell parse_label(Scanner *scanner, const char *cursor, const char *end)
{
    while (end > cursor && is_blank(end[-1]))
        end--;
    if (end - cursor >= 2 && G_UNLIKELY(*cursor == '"') && end[-1] == '"' &&
        decode_json_string(cursor + 1, end - 1, scanner->unquoted_label))
        return (Cell){scanner->unquoted_label->str, scanner->unquoted_label->len};
    return (Cell){cursor, (size_t)(end - cursor)};
}

static bool end_graph(Scanner *scanner, GError **error)
{
    return !scanner->is_graph_open ||
           graph_builder_end_graph(scanner->graphs, &scanner->error_offset, error);
}

static bool start_graph(Scanner *scanner, const char *cursor, const char *end, GError **error)
{
    scanner->is_done = scanner->error_offset >= scanner->end;
    scanner->is_skipping_line = false;
    if (!end_graph(scanner, error))
        return false;
    Cell id = read_token(&cursor, end);
    if (id.length == 1 && *id.text == '#')
        id = read_token(&cursor, end);
    else if (id.length > 1 && *id.text == '#')
        id = (Cell){id.text + 1, id.length - 1};
    /* "t # -1" marks the end of a file and is not a graph. */
    scanner->is_graph_open = !scanner->is_done && (id.length != 2 || memcmp(id.text, "-1", 2) != 0);
    return true;
}

static inline bool read_line(Scanner *scanner, const char *cursor, const char *end, GError **error)
{
    while (cursor < end && is_blank(*cursor))
        cursor++;
    if (cursor == end || *cursor == '#' || *cursor == '%' || *cursor == '@')
        return true;
    char kind = cursor + 1 == end || is_blank(cursor[1]) || cursor[1] == '#' ? *cursor++ : '\0';
    while (cursor < end && is_blank(*cursor))
        cursor++;
    if (kind == 't')
        return start_graph(scanner, cursor, end, error);
    /* Skip "x" lines, in which miners list the graphs that contain a pattern. */
    if (scanner->is_skipping_line || kind == 'x')
        return true;
    scanner->is_graph_open = true;
    Cell id = read_token(&cursor, end);
    if (kind == 'v' && id.length > 0)
        return graph_builder_add_vertex(scanner->graphs, id, parse_label(scanner, cursor, end),
                                        error);
    Cell to = read_token(&cursor, end);
    if (kind == 'e' && to.length > 0)
        return graph_builder_add_edge(scanner->graphs, id, to, parse_label(scanner, cursor, end),
                                      scanner->error_offset, error);
    return error_set(
        error, ERROR_BAD_DATA,
        "a line of gSpan text must be \"t # ID\", \"v ID LABEL\" or \"e FROM TO LABEL\"");
}

/*
 * Scans `chunk`. Returns the start of the line that is truncated by the end of the chunk, or
 * nullptr on failure.
 */
static const char *scan_chunk(Scanner *scanner, char *chunk, size_t size, uint64_t offset,
                              GError **error)
{
    const char *line = chunk;
    memset(chunk + size, 'x', BYTE_MASK_BYTES);
    for (const char *block = chunk; block < chunk + size; block += BYTE_MASK_BYTES) {
        for (uint64_t mask = byte_mask_find_separators(block, '\n', '\n'); mask != 0;
             mask &= mask - 1) {
            const char *end = block + __builtin_ctzll(mask);
            scanner->error_offset = offset + (uint64_t)(line - chunk);
            if (!read_line(scanner, line, end, error))
                return nullptr;
            line = end + 1;
            if (scanner->is_done)
                return line;
        }
    }
    if (line > chunk)
        return line;
    scanner->error_offset = offset;
    error_set(error, ERROR_BAD_DATA, "the line exceeds the limit of %d bytes", CHUNK_BYTES);
    return nullptr;
}

static bool scan_range(Scanner *scanner, uint64_t offset, const Budget *budget, GError **error)
{
    const TextFile *file = scanner->file;
    g_autofree char *chunk = g_malloc(CHUNK_BYTES + 1 + BYTE_MASK_BYTES);
    while (offset < file->end && !scanner->is_done) {
        size_t size = MIN(CHUNK_BYTES, file->end - offset);
        if (!budget_check(budget, error) || !text_file_read(file, offset, chunk, size, error))
            return false;
        if (offset + size == file->end)
            chunk[size++] = '\n';
        const char *unconsumed_text = scan_chunk(scanner, chunk, size, offset, error);
        if (unconsumed_text == nullptr)
            return false;
        offset += (uint64_t)(unconsumed_text - chunk);
    }
    return end_graph(scanner, error);
}

static bool read_part(void *context, size_t index, size_t n_parts, SegmentBuilder *builder,
                      GError **error)
{
    const TextFile *file = context;
    g_autoptr(GraphBuilder) graphs = graph_builder_new(builder);
    g_autoptr(GString) unquoted_label = g_string_new(nullptr);
    Scanner scanner = {file, graphs,
                       text_file_find_part_start(file, file->begin, index + 1, n_parts),
                       .is_skipping_line = index > 0, .unquoted_label = unquoted_label};
    if (scan_range(&scanner, text_file_find_part_start(file, file->begin, index, n_parts),
                   builder->budget, error))
        return true;
    if (g_error_matches(*error, FEDMINE_ERROR, ERROR_BAD_DATA))
        text_file_add_error_location(file, scanner.error_offset, error);
    return false;
}

static bool starts_with_graph(const char *head, bool skips_spmf_metadata)
{
    const char *cursor = head + strspn(head, " \t\r\n");
    while (*cursor == '#' || *cursor == '%' || (*cursor == '@' && skips_spmf_metadata)) {
        cursor += strcspn(cursor, "\r\n");
        cursor += strspn(cursor, " \t\r\n");
    }
    if (*cursor != 't')
        return false;
    if (cursor[1 + strspn(cursor + 1, " \t")] == '#')
        return true;
    const char *next_line = cursor + strcspn(cursor, "\r\n");
    next_line += strspn(next_line, " \t\r\n");
    return is_blank(cursor[1]) &&
           (g_str_has_prefix(next_line, "v 0 ") || g_str_has_prefix(next_line, "v 1 "));
}

static FormatMatch detect_format(const FormatProbe *probe)
{
    if (!starts_with_graph(probe->text, !source_spec_uses_legacy_rules(probe->spec)))
        return FORMAT_MATCH_NONE;
    /* SPMF files contain graphs, transactions or sequences, so the content takes precedence. */
    return file_format_has_extension(probe->file->name, ".spmf") ? FORMAT_MATCH_EXTENSION
                                                                 : FORMAT_MATCH_CONTENT;
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    return read_context_wrap_snapshot(read_context_read_parts(
        read_context, text_file_count_parts(file, file->begin, read_context->threads), read_part,
        (void *)file, error));
}

const FileFormat gspan_file_format = {.display_name = "gSpan",
                                      .extensions =
                                          (const char *const[]){".tlf", ".gspan", nullptr},
                                      .detect = detect_format,
                                      .content = CONTENT_GRAPHS,
                                      .read = read_file};
