#include "common/text/json_events.h"

#include "common/base/dynamic_loader.h"
#include "common/base/error.h"
#include "common/text/yajl_api.h"

LIBRARY_DEFINE(yajl, "libyajl.so.2", "libyajl2", YAJL_FUNCTIONS);

/* YAJL buffers a token that spans several chunks, and rescans the token for each chunk. */
constexpr int MAX_TOKEN_MIB = 4;

typedef struct {
    const JsonRange *range;
    JsonHandler handler;
    void *context;
    YajlParser *parser;
    uint64_t chunk_offset;
    uint64_t last_token_offset; /* The offset of the latest chunk in which a token ended. */
    unsigned depth;
    bool has_token, is_stopped;
    GError *error;
} EventScanner;

static int dispatch_event(EventScanner *scanner, JsonEventKind kind, const char *text,
                          size_t length)
{
    scanner->depth -= kind == JSON_OBJECT_END || kind == JSON_ARRAY_END;
    JsonEvent event = {kind, {text, length}, scanner->depth, 0};
    scanner->has_token = true;
    scanner->last_token_offset = scanner->chunk_offset;
    if (json_event_starts_container(kind)) {
        event.offset = scanner->chunk_offset + yajl.yajl_get_bytes_consumed(scanner->parser) - 1;
        if (++scanner->depth > JSON_MAX_DEPTH)
            return error_set(&scanner->error, ERROR_BAD_DATA,
                             "JSON values are nested deeper than the limit of %u levels",
                             JSON_MAX_DEPTH);
    }
    scanner->is_stopped = !scanner->handler(scanner->context, &event, &scanner->error) ||
                          (scanner->depth == 0 && scanner->range->is_single_value);
    return !scanner->is_stopped;
}

static int on_null(void *scanner)
{
    return dispatch_event(scanner, JSON_NULL, "", 0);
}

static int on_boolean(void *scanner, int value)
{
    return dispatch_event(scanner, value != 0 ? JSON_TRUE : JSON_FALSE, "", 0);
}

static int on_number(void *scanner, const char *text, size_t length)
{
    return dispatch_event(scanner, JSON_NUMBER, text, length);
}

static int on_string(void *scanner, const char *text, size_t length)
{
    return dispatch_event(scanner, JSON_STRING, text, length);
}

static int on_key(void *scanner, const char *text, size_t length)
{
    return dispatch_event(scanner, JSON_KEY, text, length);
}

static int on_object_start(void *scanner)
{
    return dispatch_event(scanner, JSON_OBJECT_START, "", 0);
}

static int on_object_end(void *scanner)
{
    return dispatch_event(scanner, JSON_OBJECT_END, "", 0);
}

static int on_array_start(void *scanner)
{
    return dispatch_event(scanner, JSON_ARRAY_START, "", 0);
}

static int on_array_end(void *scanner)
{
    return dispatch_event(scanner, JSON_ARRAY_END, "", 0);
}

/* Interprets the result `status` of a YAJL call. Returns whether parsing should continue. */
static bool check_status(EventScanner *scanner, int status, const char *syntax_error_cause)
{
    if (status == YAJL_STATUS_OK || scanner->is_stopped || scanner->error != nullptr)
        return status == YAJL_STATUS_OK;
    char *message = yajl.yajl_get_error(scanner->parser, false, nullptr, 0);
    error_set(&scanner->error, ERROR_BAD_DATA, "%s", syntax_error_cause);
    error_append_cell(&scanner->error, "parser",
                      cell_from_string(message != nullptr ? message : ""));
    yajl.yajl_free_error(scanner->parser, message);
    return false;
}

/* Parses the range of `scanner`, and returns the file offset at which parsing ended. */
static uint64_t parse_chunks(EventScanner *scanner)
{
    const JsonRange *range = scanner->range;
    g_autofree char *chunk = g_malloc(TEXT_FILE_CHUNK_BYTES);
    for (uint64_t offset = range->begin; offset < range->end; offset += TEXT_FILE_CHUNK_BYTES) {
        size_t size = MIN(TEXT_FILE_CHUNK_BYTES, range->end - offset);
        scanner->chunk_offset = offset;
        if (offset - scanner->last_token_offset > (uint64_t)MAX_TOKEN_MIB << 20)
            error_set(&scanner->error, ERROR_BAD_DATA,
                      "a JSON string or number is longer than the limit of %d MiB", MAX_TOKEN_MIB);
        if (scanner->error != nullptr ||
            !text_file_read(range->file, offset, chunk, size, &scanner->error) ||
            !budget_check(range->budget, &scanner->error))
            return offset;
        if (!check_status(scanner, yajl.yajl_parse(scanner->parser, chunk, size),
                          "the text is not valid JSON; note that JSON has no NaN, comments, single "
                          "quotes or trailing commas"))
            return offset + yajl.yajl_get_bytes_consumed(scanner->parser);
    }
    /* An empty file has no records, and a later part of a file may be white space. */
    if (scanner->has_token || (range->begin == range->file->begin && range->begin < range->end))
        check_status(scanner, yajl.yajl_complete_parse(scanner->parser),
                     "the JSON text is empty or truncated");
    return range->end;
}

bool json_events_scan(const JsonRange *range, JsonHandler handler, void *context, GError **error)
{
    static const YajlCallbacks callbacks = {.on_null = on_null,
                                            .on_boolean = on_boolean,
                                            .on_number = on_number,
                                            .on_string = on_string,
                                            .on_object_start = on_object_start,
                                            .on_key = on_key,
                                            .on_object_end = on_object_end,
                                            .on_array_start = on_array_start,
                                            .on_array_end = on_array_end};
    if (!dynamic_loader_load(&yajl_library, error)) {
        g_prefix_error(error, "%s is in JSON format: ", range->file->name);
        return false;
    }
    EventScanner scanner = {
        .range = range, .handler = handler, .context = context, .last_token_offset = range->begin};
    scanner.parser = yajl.yajl_alloc(&callbacks, nullptr, &scanner);
    yajl.yajl_config(scanner.parser, YAJL_ALLOW_MULTIPLE_VALUES, 1);
    /* Text is validated as UTF-8 where it becomes an item. */
    yajl.yajl_config(scanner.parser, YAJL_DONT_VALIDATE_STRINGS, 1);
    uint64_t end_offset = parse_chunks(&scanner);
    yajl.yajl_free(scanner.parser);
    if (scanner.error == nullptr)
        return true;
    if (scanner.error->code == ERROR_BAD_DATA &&
        !g_str_has_prefix(scanner.error->message, range->file->name))
        text_file_add_error_location(range->file, end_offset, &scanner.error);
    g_propagate_error(error, scanner.error);
    return false;
}
