/* common/sources/json_file.c: reads a JSON or JSON Lines file as a table. */
#include "common/sources/file_format.h"
#include "common/sources/json_table.h"

/* The fields are first derived from this many tokens, which suffices for most files. */
constexpr uint64_t SCHEMA_SAMPLE_TOKENS = 100000;

#define STRING_PATTERN "\"(?:[^\"\\\\]|\\\\.)*+"

static FormatMatch detect_json(const FormatProbe *probe)
{
    if (g_regex_match_simple("^(?:[[\\s]*{\\s*" STRING_PATTERN "\"\\s*:|\\[\\s*\\[[][,\\s]*\")",
                             probe->text, G_REGEX_RAW, 0))
        return FORMAT_MATCH_SIGNATURE;
    /* Baskets of items such as "[18,65)" also start with a bracket, but have other tokens. */
    return g_regex_match_simple("^\\[(?:[][{}\\s,:\\d.eE+-]|" STRING_PATTERN
                                "(?:\"|\\\\?\\z)|true|false|null)*+[a-z]{0,4}\\z",
                                probe->text, G_REGEX_RAW, 0)
               ? FORMAT_MATCH_CONTENT
               : FORMAT_MATCH_NONE;
}

static GPtrArray *read_table(JsonTable *table, uint64_t schema_tokens, ReadContext *read_context,
                             GError **error)
{
    const JsonRange *range = &table->shape.range;
    if (!json_table_discover_fields(table, schema_tokens, error))
        return nullptr;
    /* Record numbers require a single part. */
    bool can_split = table->shape.kind == JSON_SHAPE_VALUES && !range->is_single_value &&
                     table->tree->record_number_column == NO_COLUMN;
    RowSource source = {
        .names = json_table_get_names(table),
        .max_parts =
            can_split ? text_file_count_parts(range->file, range->begin, read_context->threads) : 1,
        .row_noun = "record",
        .scan_rows = json_table_scan_rows,
        .context = table};
    return row_source_read(&source, read_context, error);
}

static GPtrArray *read_json(const TextFile *file, ReadContext *read_context, GError **error)
{
    JsonTable table = {};
    if (!json_shape_detect(file, read_context, &table.shape, error))
        return nullptr;
    GPtrArray *details = read_context->report->details;
    guint detail_count = details->len;
    /* Baskets that were spilled to workers cannot be withdrawn for a second attempt. */
    bool can_retry = read_context->rules.spill == nullptr;
    g_autoptr(GError) first_error = nullptr;
    GPtrArray *parts = read_table(&table, can_retry ? SCHEMA_SAMPLE_TOKENS : UINT64_MAX,
                                  read_context, &first_error);
    if (parts == nullptr && can_retry && !table.is_schema_complete && !read_context->should_retry) {
        g_ptr_array_set_size(details, (gint)detail_count);
        parts = read_table(&table, UINT64_MAX, read_context, error);
    } else if (parts == nullptr) {
        g_propagate_error(error, g_steal_pointer(&first_error));
    }
    field_tree_free(table.tree);
    return parts;
}

const FileFormat json_file_format = {
    .display_name = "JSON",
    .extensions = (const char *const[]){".json", ".jsonl", ".ndjson", nullptr},
    .detect = detect_json,
    .content = CONTENT_TABLE,
    .read = read_json};
