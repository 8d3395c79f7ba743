#include "common/sources/json_table.h"

#include "common/base/buffer.h"
#include "common/sources/cell_storage.h"
#include "common/sources/json_records.h"
#include "common/sources/number_cell.h"
#include "common/sources/record_flattener.h"
#include "common/sources/typed_cell_text.h"

/* A tuple is an array whose positions are fields: a record, or an array within a list. */
typedef enum { FRAME_OBJECT, FRAME_TUPLE, FRAME_LIST } FrameKind;

/* An open container. */
typedef struct {
    FrameKind kind;
    RecordField *field;
    RecordField *child; /* The field of the latest key or position, or nullptr. */
    int64_t position;   /* The number of values in this tuple so far. */
    size_t entry_index; /* The flattener's index of this element of a list, or SIZE_MAX. */
    size_t list_start;  /* The offset in `list_cells` of the elements of this list. */
} ContainerFrame;

typedef struct {
    JsonTable *table;
    RecordFlattener *flattener; /* nullptr while the fields are discovered. */
    uint64_t remaining_tokens, record_count;
    bool requires_list_records;
    /* A record has at most one more level than the file, which json_records_scan() adds. */
    ContainerFrame frames[JSON_MAX_DEPTH + 1];
    unsigned depth;
    Buffer list_cells;
    GString *key;
} RecordParser;

static bool set_schema_error(GError **error)
{
    return error_set(error, ERROR_BAD_DATA, "a record has a field that the first records lack");
}

static RecordField *find_child(RecordParser *parser, const ContainerFrame *frame, Cell key,
                               GError **error)
{
    RecordField *parent = frame->field;
    /* Records usually have their keys in the same order. */
    size_t next_index = frame->child != nullptr ? frame->child->index + 1 : 0;
    RecordField *child = parent->children != nullptr && next_index < parent->children->len
                             ? parent->children->pdata[next_index]
                             : nullptr;
    if (child != nullptr && cell_equal(child->key, key))
        return child;
    g_string_append_len(g_string_truncate(parser->key, 0), key.text, (gssize)key.length);
    child = parent->children != nullptr
                ? g_hash_table_lookup(parent->children_by_key, parser->key->str)
                : nullptr;
    if (child == nullptr && parser->flattener == nullptr)
        return field_tree_add_field(parser->table->tree, parent, parser->key->str, error);
    if (child == nullptr)
        set_schema_error(error);
    return child;
}

/* Returns the field of the value that starts in `frame`. */
static RecordField *find_value_field(RecordParser *parser, ContainerFrame *frame, GError **error)
{
    if (frame->kind != FRAME_TUPLE)
        return frame->kind == FRAME_LIST ? frame->field : frame->child;
    ValueBuffer buffer;
    TypedCell position = {.type = CELL_INTEGER, .integer = ++frame->position};
    frame->child = find_child(parser, frame, typed_cell_format_scalar(&position, &buffer), error);
    return frame->child;
}

static TypedCell convert_scalar(RecordFlattener *flattener, const JsonEvent *event)
{
    if (event->kind == JSON_TRUE || event->kind == JSON_FALSE)
        return (TypedCell){.type = CELL_BOOLEAN, .boolean = event->kind == JSON_TRUE};
    TypedCell cell = event->kind == JSON_NUMBER
                         ? number_cell_parse_literal(event->text)
                         : (TypedCell){.type = CELL_TEXT, .text = event->text};
    return cell_storage_retain_text(&flattener->storage, cell);
}

static bool add_scalar(RecordParser *parser, const ContainerFrame *frame, RecordField *field,
                       const JsonEvent *event, GError **error)
{
    RecordFlattener *flattener = parser->flattener;
    if (flattener == nullptr) {
        field->has_values |= event->kind != JSON_NULL;
        return true;
    }
    if (field->column == NO_COLUMN)
        return event->kind == JSON_NULL || set_schema_error(error);
    if (!record_flattener_is_column_used(flattener, field->column))
        return true;
    TypedCell cell = event->kind != JSON_NULL ? convert_scalar(flattener, event) : (TypedCell){};
    if (frame->kind == FRAME_LIST)
        buffer_append(&parser->list_cells, &cell, sizeof cell);
    else
        record_flattener_add_cell(flattener, field->column, cell);
    return true;
}

static void push_frame(RecordParser *parser, FrameKind kind, RecordField *field, size_t entry_index)
{
    parser->frames[parser->depth++] = (ContainerFrame){.kind = kind,
                                                       .field = field,
                                                       .entry_index = entry_index,
                                                       .list_start = parser->list_cells.size};
}

static bool start_record(RecordParser *parser, const JsonEvent *event, GError **error)
{
    JsonTable *table = parser->table;
    RecordField *root = table->tree->root;
    if (!json_event_starts_container(event->kind))
        return error_set(error, ERROR_BAD_DATA, "a record must be a JSON object or array");
    if (event->kind == JSON_OBJECT_START) {
        if (parser->flattener == nullptr)
            table->has_object_records = true;
        push_frame(parser, FRAME_OBJECT, root, SIZE_MAX);
        return table->has_object_records || set_schema_error(error);
    }
    RecordField *field = table->has_list_records
                             ? find_child(parser, &(ContainerFrame){.field = root},
                                          cell_from_string(JSON_ITEMS_KEY), error)
                             : root;
    push_frame(parser, table->has_list_records ? FRAME_LIST : FRAME_TUPLE, field, SIZE_MAX);
    return field != nullptr;
}

static bool start_value(RecordParser *parser, const JsonEvent *event, GError **error)
{
    ContainerFrame *frame = &parser->frames[parser->depth - 1];
    RecordField *field = find_value_field(parser, frame, error);
    if (field == nullptr)
        return false;
    if (!json_event_starts_container(event->kind))
        return add_scalar(parser, frame, field, event, error);
    bool is_element = frame->kind == FRAME_LIST;
    if (is_element && parser->flattener == nullptr)
        field->is_repeated = true;
    FrameKind kind = event->kind == JSON_OBJECT_START ? FRAME_OBJECT
                     : is_element                     ? FRAME_TUPLE
                                                      : FRAME_LIST;
    push_frame(parser, kind, field,
               is_element && parser->flattener != nullptr
                   ? record_flattener_open_element(parser->flattener)
                   : SIZE_MAX);
    return !is_element || field->is_repeated || set_schema_error(error);
}

static void finish_list(RecordParser *parser, const ContainerFrame *frame)
{
    RecordFlattener *flattener = parser->flattener;
    if (!record_flattener_is_column_used(flattener, frame->field->column))
        return;
    size_t size = parser->list_cells.size - frame->list_start;
    TypedCell *elements = arena_alloc(&flattener->storage, size, 1);
    parser->list_cells.size = frame->list_start;
    if (elements == nullptr)
        return;
    if (size > 0)
        memcpy(elements, parser->list_cells.data + frame->list_start, size);
    record_flattener_add_cell(
        flattener, frame->field->column,
        (TypedCell){.type = CELL_LIST, .list = {elements, size / sizeof *elements}});
}

static bool end_container(RecordParser *parser, GError **error)
{
    const ContainerFrame *frame = &parser->frames[--parser->depth];
    RecordFlattener *flattener = parser->flattener;
    if (flattener == nullptr)
        return parser->depth > 0 || parser->remaining_tokens > 0;
    if (frame->kind == FRAME_LIST)
        finish_list(parser, frame);
    if (frame->entry_index != SIZE_MAX)
        record_flattener_close_element(flattener, frame->entry_index);
    return parser->depth > 0 ||
           (record_flattener_finish_record(flattener, ++parser->record_count, error) &&
            !flattener->scan->is_done);
}

/* Returns whether `event` shows that the current array record is empty or is a list of objects. */
static bool rules_out_tuple_record(const RecordParser *parser, JsonEventKind kind)
{
    return parser->depth == 1 && parser->frames[0].kind == FRAME_TUPLE &&
           parser->frames[0].child == nullptr &&
           (kind == JSON_ARRAY_END || kind == JSON_OBJECT_START);
}

static bool on_event(void *context, const JsonEvent *event, GError **error)
{
    RecordParser *parser = context;
    parser->remaining_tokens -= parser->remaining_tokens > 0;
    if (parser->depth == 0)
        return start_record(parser, event, error);
    ContainerFrame *frame = &parser->frames[parser->depth - 1];
    if (event->kind == JSON_KEY)
        return (frame->child = find_child(parser, frame, event->text, error)) != nullptr;
    if (rules_out_tuple_record(parser, event->kind)) {
        parser->requires_list_records = true;
        return parser->flattener != nullptr && set_schema_error(error);
    }
    return json_event_starts_value(event->kind) ? start_value(parser, event, error)
                                                : end_container(parser, error);
}

static bool parse_records(RecordParser *parser, const JsonShape *shape, GError **error)
{
    g_autoptr(GString) key = parser->key = g_string_new(nullptr);
    parser->list_cells.budget = shape->range.budget;
    bool ok = json_records_scan(shape, on_event, parser, error);
    buffer_clear(&parser->list_cells);
    return ok;
}

bool json_table_discover_fields(JsonTable *table, uint64_t max_tokens, GError **error)
{
    RecordParser parser;
    do {
        field_tree_free(table->tree);
        table->tree = field_tree_new();
        parser = (RecordParser){.table = table, .remaining_tokens = max_tokens};
        if (!parse_records(&parser, &table->shape, error))
            return false;
        table->has_list_records |= parser.requires_list_records;
    } while (parser.requires_list_records);
    table->is_schema_complete = parser.remaining_tokens > 0;
    field_tree_assign_columns(table->tree);
    return true;
}

Row json_table_get_names(const JsonTable *table)
{
    const GPtrArray *children = table->tree->root->children;
    bool is_flat = children == nullptr || children->len + 1 == table->tree->fields->len;
    return is_flat && !table->has_object_records && !table->has_list_records &&
                   table->tree->record_number_column == NO_COLUMN
               ? (Row){}
               : table->tree->names;
}

bool json_table_scan_rows(void *context, RowScan *scan, GError **error)
{
    JsonTable *table = context;
    JsonShape shape = table->shape;
    const TextFile *file = shape.range.file;
    if (scan->n_parts > 1) {
        /* A split within a value makes the preceding part fail, and the read is then repeated. */
        shape.range.begin =
            text_file_find_part_start(file, file->begin, scan->part_index, scan->n_parts);
        shape.range.end =
            text_file_find_part_start(file, file->begin, scan->part_index + 1, scan->n_parts);
    }
    g_auto(RecordFlattener) flattener = {};
    if (!record_flattener_init(&flattener, table->tree, scan, file->name, error))
        return false;
    flattener.has_ragged_rows = json_table_get_names(table).n_cells == 0;
    return parse_records(&(RecordParser){.table = table, .flattener = &flattener}, &shape, error);
}
