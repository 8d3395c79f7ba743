#include "xml/container_reader.h"

#include "common/base/error.h"
#include "common/text/rows.h"
#include "xml/push_parser.h"
#include "xml/result_reader.h"
#include "xml/user_table.h"

enum { MAX_DEPTH = SAVE_TARGET_MAX_DEPTH + 8, MAX_TEXT_BYTES = 1 << 20 };

/* The element kinds outside an <answer> are negative; xml/pattern_codec.h defines the others. */
enum {
    IN_DOCUMENT = INT_MIN,
    IN_CONTAINER,
    IN_VERSION,
    IN_TABLE,
    IN_COLUMN,
    IN_ROW,
    IN_CELL,
};

/*
 * The allowed pairs of parent and child elements, most frequent first to shorten the linear search.
 */
static const GrammarRule grammar[] = {
    {PART_RESULT, "option", PART_OPTION, true},
    {PART_RESULT, "site", PART_SITE, false},
    {PART_RESULT, "note", PART_NOTE, true},
    {PART_RESULT, "label", PART_LABEL, true},
    {PART_RESULT, "category", PART_CATEGORY, false},
    {PART_RESULT, "privacy", PART_PRIVACY, false},
    {IN_ROW, "cell", IN_CELL, true},
    {IN_TABLE, "row", IN_ROW, false},
    {IN_TABLE, "column", IN_COLUMN, false},
    {IN_VERSION, "answer", PART_RESULT, false},
    {IN_VERSION, "table", IN_TABLE, false},
    {IN_CONTAINER, "version", IN_VERSION, false},
    {IN_CONTAINER, "container", IN_CONTAINER, false},
    {IN_DOCUMENT, "container", IN_CONTAINER, false},
    {},
};

typedef struct {
    PushParser parser;
    const ContainerVisitor *visitor;
    int element_stack[MAX_DEPTH];
    size_t depth;
    GString *text;
    bool accepts_text; /* Whether the current element has text content, and so no child elements. */
    Provenance provenance;
    ContainerContent content;
    ResultReader *result_reader;
    size_t row_start_cell; /* The cell count of the table at the start of the current row. */
} ContainerReader;

static bool start_container(ContainerReader *reader, const Tag *tag, GError **error)
{
    bool is_root = reader->depth == 1;
    uint64_t format = CONTAINER_FORMAT;
    if (is_root && !tag_parse_uint64(tag, "format", INT32_MAX, &format, error))
        return false;
    if (format > CONTAINER_FORMAT)
        return error_set(error, ERROR_BAD_DATA,
                         "the container has format %d, and this version of fedmine reads format "
                         "%d; use a newer version of fedmine",
                         (int)format, CONTAINER_FORMAT);
    g_autofree char *raw_name = tag_dup_value(tag, "name");
    g_autofree char *name =
        save_target_parse_path(raw_name != nullptr ? raw_name : "", nullptr, error);
    if (name == nullptr)
        return false;
    if (strchr(name, '/') != nullptr || (*name == '\0' && !is_root))
        return error_set(error, ERROR_BAD_DATA, "a container requires a name, without \"/\"");
    return reader->visitor->on_container_start(reader->visitor->context, name, error);
}

static bool start_version(Provenance *provenance, const Tag *tag, GError **error)
{
    uint32_t version_number = 0;
    if (!tag_parse_uint32(tag, "number", INT32_MAX / 2, &version_number, error))
        return false;
    provenance->number = version_number;
    char **fields = provenance->fields;
    fields[PROVENANCE_IMPORTED_BY] = tag_dup_value(tag, provenance_names[PROVENANCE_IMPORTED_BY]);
    fields[PROVENANCE_DATASET] = tag_dup_value(tag, provenance_names[PROVENANCE_DATASET]);
    fields[PROVENANCE_USER] = tag_dup_required_value(tag, provenance_names[PROVENANCE_USER], error);
    if (fields[PROVENANCE_USER] == nullptr)
        return false;
    g_autofree char *save_time_text =
        tag_dup_required_value(tag, provenance_names[PROVENANCE_SAVE_TIME], error);
    g_autofree char *period_start = tag_dup_value(tag, provenance_names[PROVENANCE_PERIOD_START]);
    g_autofree char *period_end = tag_dup_value(tag, provenance_names[PROVENANCE_PERIOD_END]);
    return save_time_text != nullptr &&
           save_target_parse_time(save_time_text, false, &fields[PROVENANCE_SAVE_TIME], error) &&
           save_target_parse_period(period_start, period_end, &fields[PROVENANCE_PERIOD_START],
                                    &fields[PROVENANCE_PERIOD_END], error);
}

static bool start_column(DataTable *table, const Tag *tag, GError **error)
{
    g_autofree char *name = tag_dup_required_value(tag, "name", error);
    g_autofree char *type = name != nullptr ? tag_dup_required_value(tag, "type", error) : nullptr;
    if (type == nullptr)
        return false;
    bool is_numeric = g_str_equal(g_strstrip(type), "number");
    if (table->n_cells > 0 || (!is_numeric && !g_str_equal(type, "text")))
        return error_set(error, ERROR_BAD_DATA,
                         "a column must precede the rows, and its type must be text or number");
    return user_table_add_column(table, name, is_numeric ? CELL_TYPE_NUMBER : CELL_TYPE_TEXT,
                                 error);
}

static bool start_element(ContainerReader *reader, int element, const Tag *tag, GError **error)
{
    ContainerContent *content = &reader->content;
    if ((element == PART_RESULT || element == IN_TABLE) &&
        (content->result != nullptr || content->table != nullptr))
        return error_set(error, ERROR_BAD_DATA,
                         "a version must contain only one <answer> or <table>");
    switch (element) {
    case IN_CONTAINER:
        return start_container(reader, tag, error);
    case IN_VERSION:
        return start_version(&reader->provenance, tag, error);
    case PART_RESULT:
        reader->result_reader = result_reader_new(tag, reader->parser.budget, error);
        return reader->result_reader != nullptr;
    case IN_TABLE:
        content->table = user_table_new(reader->parser.budget);
        return true;
    case IN_COLUMN:
        return start_column(content->table, tag, error);
    case IN_ROW:
        reader->row_start_cell = content->table->n_cells;
        return true;
    case IN_CELL:
        return true;
    default:
        return result_reader_start(reader->result_reader, element, tag, error);
    }
}

static bool end_version(ContainerReader *reader, GError **error)
{
    ContainerContent *content = &reader->content;
    if (content->result == nullptr && content->table == nullptr)
        return error_set(error, ERROR_BAD_DATA, "a version must contain an <answer> or a <table>");
    reader->provenance.fields[PROVENANCE_ALGORITHM] = g_strdup(content_get_algorithm(content));
    bool ok =
        reader->visitor->on_version(reader->visitor->context, &reader->provenance, content, error);
    provenance_clear(&reader->provenance);
    content_clear(content);
    return ok;
}

static bool end_element(ContainerReader *reader, int element, GError **error)
{
    ContainerContent *content = &reader->content;
    switch (element) {
    case IN_CONTAINER:
        reader->visitor->on_container_end(reader->visitor->context);
        return true;
    case IN_VERSION:
        return end_version(reader, error);
    case PART_RESULT:
        content->result = result_reader_finish(reader->result_reader, error);
        g_clear_pointer(&reader->result_reader, result_reader_free);
        return content->result != nullptr;
    case IN_TABLE:
        return user_table_check(content->table, error);
    case IN_COLUMN:
        return true;
    case IN_ROW:
        return user_table_check_row(content->table,
                                    content->table->n_cells - reader->row_start_cell, error);
    case IN_CELL:
        return user_table_add_cell(content->table, reader->text->str, error);
    default:
        return result_reader_end(reader->result_reader, element, reader->text->str, error);
    }
}

/*
 * Reports `error`, converting ERROR_BAD_REQUEST to ERROR_BAD_DATA because the invalid value comes
 * from a file.
 */
static void set_parse_error(ContainerReader *reader, GError *error)
{
    if (g_error_matches(error, FEDMINE_ERROR, ERROR_BAD_REQUEST))
        error->code = ERROR_BAD_DATA;
    push_parser_fail(&reader->parser, error);
}

static void on_start(void *context, const Tag *tag)
{
    ContainerReader *reader = context;
    int parent = reader->element_stack[reader->depth];
    const GrammarRule *rule =
        parent >= PART_RESULT ? result_reader_find_rule(reader->result_reader, parent, tag->name)
                              : nullptr;
    if (rule == nullptr)
        rule = pattern_codec_find_rule(grammar, parent, tag->name);
    GError *error = nullptr;
    if (rule == nullptr) {
        push_parser_reject(&reader->parser,
                           parent == IN_DOCUMENT
                               ? "the file is not a container; --format container writes one"
                               : "unexpected element; see container.xsd",
                           "element", tag->name);
    } else if (reader->depth + 1 == MAX_DEPTH) {
        push_parser_reject(&reader->parser, "container nesting exceeds the depth limit", nullptr,
                           nullptr);
    } else {
        reader->element_stack[++reader->depth] = rule->element;
        reader->accepts_text = rule->has_text;
        g_string_truncate(reader->text, 0);
        if (!start_element(reader, rule->element, tag, &error))
            set_parse_error(reader, error);
    }
}

static void on_end(void *context, [[maybe_unused]] const char *name)
{
    ContainerReader *reader = context;
    GError *error = nullptr;
    reader->accepts_text = false;
    if (!end_element(reader, reader->element_stack[reader->depth--], &error))
        set_parse_error(reader, error);
}

static void on_text(void *context, Cell text)
{
    ContainerReader *reader = context;
    if (!reader->accepts_text) {
        if (cell_trim(text).length > 0)
            push_parser_reject(&reader->parser, "unexpected text content", nullptr, nullptr);
    } else if (reader->text->len + text.length > MAX_TEXT_BYTES) {
        push_parser_reject(&reader->parser, "a text node exceeds the limit of 1 MiB", nullptr,
                           nullptr);
    } else {
        g_string_append_len(reader->text, text.text, (gssize)text.length);
    }
}

static void container_reader_init(ContainerReader *reader, int element, const TextFile *file,
                                  Budget *budget)
{
    reader->element_stack[0] = element;
    reader->text = g_string_new(nullptr);
    push_parser_init(&reader->parser,
                     (PushHandlers){.on_start = on_start, .on_end = on_end, .on_text = on_text},
                     file, budget);
}

static void container_reader_clear(ContainerReader *reader)
{
    push_parser_clear(&reader->parser);
    g_string_free(reader->text, TRUE);
    provenance_clear(&reader->provenance);
    content_clear(&reader->content);
    result_reader_free(reader->result_reader);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ContainerReader, container_reader_clear)

static bool propagate_parser_error(ContainerReader *reader, GError **error)
{
    g_propagate_error(error, g_steal_pointer(&reader->parser.error));
    return false;
}

bool container_read(const TextFile *file, const ContainerVisitor *visitor, Budget *budget,
                    GError **error)
{
    if (file->begin == file->end)
        return error_set(error, ERROR_BAD_DATA, "%s is empty; expected a container", file->name);
    g_auto(ContainerReader) reader = {.visitor = visitor};
    container_reader_init(&reader, IN_DOCUMENT, file, budget);
    return push_parser_read(&reader.parser, error);
}

static bool feed_parser(void *context, const void *bytes, size_t size, GError **error)
{
    ContainerReader *reader = context;
    return push_parser_feed_bytes(&reader->parser, bytes, size) ||
           propagate_parser_error(reader, error);
}

bool container_read_content(ContentWriter write_content, const void *context, const char *name,
                            ContainerContent *content, Budget *budget, GError **error)
{
    const TextFile file = {.name = (char *)name};
    g_auto(ContainerReader) reader = {0};
    container_reader_init(&reader, IN_VERSION, &file, budget);
    if (!write_content(context, (ByteSink){feed_parser, &reader}, error))
        return false;
    if (!push_parser_finish(&reader.parser))
        return propagate_parser_error(&reader, error);
    *content = reader.content;
    reader.content = (ContainerContent){0};
    return true;
}
