#include "common/sources/xlsx_ranges.h"

#include <stdlib.h>

#include "common/sources/xlsx_package.h"

static constexpr char MERGE_ELEMENT[] = "mergeCell";
constexpr uint32_t MAX_ROW_NUMBER = 100000000;

/* Parses the cell reference at `*cursor`, and advances `*cursor` past the reference. */
static bool parse_position(const char **cursor, const char *end, XlsxPosition *position)
{
    *position = (XlsxPosition){};
    for (; *cursor < end && g_ascii_isupper(**cursor) && position->column <= XLSX_MAX_COLUMNS;
         ++*cursor)
        position->column = position->column * 26 + (uint32_t)(**cursor - 'A' + 1);
    for (; *cursor < end && g_ascii_isdigit(**cursor) && position->row <= MAX_ROW_NUMBER; ++*cursor)
        position->row = position->row * 10 + (uint32_t)(**cursor - '0');
    return position->row > 0 && position->column > 0 && position->column <= XLSX_MAX_COLUMNS;
}

bool xlsx_ranges_parse_reference(Cell text, XlsxRange *range)
{
    if (text.length == 0)
        return false;
    const char *cursor = text.text;
    const char *end = cursor + text.length;
    if (!parse_position(&cursor, end, &range->first))
        return false;
    range->last = range->first;
    return cursor == end ||
           (*cursor++ == ':' && parse_position(&cursor, end, &range->last) && cursor == end);
}

typedef struct {
    PushParser parser;
    XlsxTextCollector collector;
    Buffer *ranges;
} MergeReader;

static void on_start(void *context, const Tag *tag)
{
    MergeReader *reader = context;
    XlsxRange range;
    xlsx_collector_track_element(&reader->collector, &reader->parser, tag->name, true);
    if (strcmp(tag->name, MERGE_ELEMENT) == 0 &&
        xlsx_ranges_parse_reference(tag_get_value(tag, "ref"), &range) &&
        range.last.row > range.first.row)
        buffer_append(reader->ranges, &range, sizeof range);
}

static void on_end([[maybe_unused]] void *context, [[maybe_unused]] const char *name)
{
}

static void on_text([[maybe_unused]] void *context, [[maybe_unused]] Cell text)
{
}

/* Returns false only if `part` certainly has no merged range, which saves parsing it twice. */
static bool may_have_merges(const TextFile *part)
{
    g_autofree char *chunk = g_malloc(TEXT_FILE_CHUNK_BYTES);
    for (uint64_t offset = part->begin; offset < part->end;
         offset += TEXT_FILE_CHUNK_BYTES - sizeof MERGE_ELEMENT) {
        size_t size = MIN(TEXT_FILE_CHUNK_BYTES, part->end - offset);
        if (!text_file_read(part, offset, chunk, size, nullptr) ||
            memmem(chunk, size, MERGE_ELEMENT, strlen(MERGE_ELEMENT)) != nullptr)
            return true;
    }
    return false;
}

static int compare_ranges(const void *a, const void *b)
{
    XlsxPosition left = ((const XlsxRange *)a)->first;
    XlsxPosition right = ((const XlsxRange *)b)->first;
    return left.row != right.row ? (left.row > right.row) - (left.row < right.row)
                                 : (int)left.column - (int)right.column;
}

bool xlsx_ranges_read_merges(const TextFile *part, Buffer *ranges, GError **error)
{
    if (!may_have_merges(part))
        return true;
    MergeReader reader = {.ranges = ranges};
    push_parser_init(&reader.parser, (PushHandlers){on_start, on_end, on_text, nullptr}, part,
                     ranges->budget);
    bool ok = push_parser_read(&reader.parser, error);
    push_parser_clear(&reader.parser);
    if (ranges->size > 0)
        qsort(ranges->data, ranges->size / sizeof(XlsxRange), sizeof(XlsxRange), compare_ranges);
    return ok;
}
