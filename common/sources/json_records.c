#include "common/sources/json_records.h"

#include "common/base/buffer.h"

static constexpr char ROW_LABEL_KEY[] = "(index)";

/* Stores tokens for replaying them in another order. */
typedef struct {
    Buffer tokens;
    Buffer member_starts; /* For each key at depth 1, its offset in `tokens` as a size_t. */
} TokenTape;

static void clear_tape(TokenTape *tape)
{
    buffer_clear(&tape->tokens);
    buffer_clear(&tape->member_starts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TokenTape, clear_tape)

static bool store_event(void *context, const JsonEvent *event, [[maybe_unused]] GError **error)
{
    TokenTape *tape = context;
    if (event->depth == 0)
        return true;
    if (event->kind == JSON_KEY && event->depth == 1)
        buffer_append(&tape->member_starts, &tape->tokens.size, sizeof tape->tokens.size);
    buffer_put_varint(&tape->tokens, event->kind);
    buffer_put_varint(&tape->tokens, event->text.length);
    buffer_append(&tape->tokens, event->text.text, event->text.length);
    return true;
}

/* Stores the content of the container at `offset` in the zero-initialized `tape`. */
static bool record_tape(JsonRange range, uint64_t offset, TokenTape *tape, GError **error)
{
    range.begin = offset;
    range.is_single_value = true;
    tape->tokens.budget = tape->member_starts.budget = range.budget;
    return json_events_scan(&range, store_event, tape, error) && budget_check(range.budget, error);
}

static ByteReader open_tape(const TokenTape *tape)
{
    return byte_reader_from_bytes(tape->tokens.data, tape->tokens.size);
}

static JsonEvent read_event(ByteReader *tape)
{
    JsonEventKind kind = (JsonEventKind)byte_reader_read_varint(tape);
    size_t length = byte_reader_read_length(tape);
    return (JsonEvent){
        .kind = kind,
        .text = {length > 0 ? (const char *)byte_reader_read_bytes(tape, length) : "", length}};
}

typedef struct {
    const JsonShape *shape;
    JsonHandler handler;
    void *context;
    TokenTape names;
    ByteReader remaining_names, remaining_labels;
    unsigned array_count;
} RecordEmitter;

static bool emit_token(RecordEmitter *emitter, JsonEventKind kind, Cell text, GError **error)
{
    return emitter->handler(emitter->context, &(JsonEvent){.kind = kind, .text = text}, error);
}

static bool emit_key(RecordEmitter *emitter, const char *key, GError **error)
{
    return emit_token(emitter, JSON_KEY, cell_from_string(key), error);
}

static bool emit_bracket(RecordEmitter *emitter, JsonEventKind kind, GError **error)
{
    return emit_token(emitter, kind, cell_from_string(""), error);
}

static bool replay_value(RecordEmitter *emitter, ByteReader *tape, GError **error)
{
    int depth = 0;
    do {
        JsonEvent event = read_event(tape);
        depth += json_event_starts_container(event.kind) -
                 (event.kind == JSON_OBJECT_END || event.kind == JSON_ARRAY_END);
        if (!emitter->handler(emitter->context, &event, error))
            return false;
    } while (depth > 0);
    return true;
}

static bool emit_row_label(RecordEmitter *emitter, Cell label, GError **error)
{
    return !emitter->shape->has_row_labels || (emit_key(emitter, ROW_LABEL_KEY, error) &&
                                               emit_token(emitter, JSON_STRING, label, error));
}

static bool on_array_event(void *context, const JsonEvent *event, GError **error)
{
    RecordEmitter *emitter = context;
    if (event->depth > 0)
        return emitter->handler(emitter->context, event, error);
    return event->kind == JSON_ARRAY_END ||
           (event->kind == JSON_ARRAY_START && emitter->array_count++ == 0) ||
           error_set(error, ERROR_BAD_DATA, "the array of records is followed by another value");
}

/* Converts each member of an object to a record. A member that is no object is a list of items. */
static bool on_index_event(void *context, const JsonEvent *event, GError **error)
{
    RecordEmitter *emitter = context;
    if (event->depth != 1)
        return event->depth == 0 || emitter->handler(emitter->context, event, error);
    if (event->kind == JSON_KEY)
        return emit_bracket(emitter, JSON_OBJECT_START, error) &&
               emit_row_label(emitter, event->text, error);
    if (event->kind == JSON_OBJECT_START)
        return true;
    return (!json_event_starts_value(event->kind) || emit_key(emitter, JSON_ITEMS_KEY, error)) &&
           (event->kind == JSON_OBJECT_END || emitter->handler(emitter->context, event, error)) &&
           (!json_event_ends_value(event->kind) || emit_bracket(emitter, JSON_OBJECT_END, error));
}

static bool set_split_error(GError **error)
{
    return error_set(error, ERROR_BAD_DATA,
                     "a row of \"data\" does not match the arrays \"columns\" and \"index\"; to "
                     "read only the rows, specify --json-path data");
}

/* Converts each row of the array "data" to an object whose keys are the column names. */
static bool on_split_event(void *context, const JsonEvent *event, GError **error)
{
    RecordEmitter *emitter = context;
    ByteReader *names = &emitter->remaining_names;
    if (event->depth == 1 && event->kind == JSON_ARRAY_START) {
        *names = open_tape(&emitter->names);
        return emit_bracket(emitter, JSON_OBJECT_START, error) &&
               (!emitter->shape->has_row_labels ||
                (emit_key(emitter, ROW_LABEL_KEY, error) &&
                 replay_value(emitter, &emitter->remaining_labels, error)));
    }
    if (event->depth == 1)
        return event->kind == JSON_ARRAY_END && byte_reader_is_complete(names) &&
                       !emitter->remaining_labels.has_failed
                   ? emit_bracket(emitter, JSON_OBJECT_END, error)
                   : set_split_error(error);
    if (event->depth == 2 && json_event_starts_value(event->kind) &&
        !emit_token(emitter, JSON_KEY, read_event(names).text, error))
        return false;
    return event->depth == 0 || emitter->handler(emitter->context, event, error);
}

static bool scan_split_rows(RecordEmitter *emitter, GError **error)
{
    const JsonShape *shape = emitter->shape;
    g_auto(TokenTape) labels = {};
    bool ok =
        record_tape(shape->range, shape->names_offset, &emitter->names, error) &&
        (!shape->has_row_labels || record_tape(shape->range, shape->labels_offset, &labels, error));
    emitter->remaining_labels = open_tape(&labels);
    ok = ok && json_events_scan(&shape->range, on_split_event, emitter, error);
    clear_tape(&emitter->names);
    return ok;
}

typedef struct {
    Cell name;
    bool has_keys;
    ByteReader values;
} ColumnCursor;

/* Emits the next row of `columns`. Returns false, without an error, after the last row. */
static bool emit_transposed_row(RecordEmitter *emitter, ColumnCursor *columns, size_t column_count,
                                GError **error)
{
    for (size_t i = 0; i < column_count; i++) {
        ByteReader lookahead = columns[i].values;
        JsonEvent next_event = read_event(&lookahead);
        if (next_event.kind == JSON_OBJECT_END || next_event.kind == JSON_ARRAY_END)
            return i > 0 && error_set(error, ERROR_BAD_DATA, "the columns differ in length");
        if (columns[i].has_keys)
            read_event(&columns[i].values);
        if (i == 0 && !(emit_bracket(emitter, JSON_OBJECT_START, error) &&
                        emit_row_label(emitter, next_event.text, error)))
            return false;
        if (!emit_token(emitter, JSON_KEY, columns[i].name, error) ||
            !replay_value(emitter, &columns[i].values, error))
            return false;
    }
    return column_count > 0 && emit_bracket(emitter, JSON_OBJECT_END, error);
}

static bool scan_columns(RecordEmitter *emitter, GError **error)
{
    const JsonRange *range = &emitter->shape->range;
    g_auto(TokenTape) tape = {};
    if (!record_tape(*range, range->begin, &tape, error))
        return false;
    const size_t *starts = (const size_t *)tape.member_starts.data;
    size_t column_count = tape.member_starts.size / sizeof *starts;
    budget_auto ColumnCursor *columns =
        budget_alloc(range->budget, column_count + 1, sizeof *columns);
    if (columns == nullptr)
        return budget_check(range->budget, error);
    for (size_t i = 0; i < column_count; i++) {
        ColumnCursor *column = &columns[i];
        column->values =
            byte_reader_from_bytes(tape.tokens.data + starts[i], tape.tokens.size - starts[i]);
        column->name = read_event(&column->values).text;
        column->has_keys = read_event(&column->values).kind == JSON_OBJECT_START;
    }
    g_autoptr(GError) row_error = nullptr;
    while (budget_check(range->budget, &row_error) &&
           emit_transposed_row(emitter, columns, column_count, &row_error))
        continue;
    if (row_error == nullptr)
        return true;
    if (!g_str_has_prefix(row_error->message, range->file->name))
        g_prefix_error(&row_error, "%s: ", range->file->name);
    g_propagate_error(error, g_steal_pointer(&row_error));
    return false;
}

bool json_records_scan(const JsonShape *shape, JsonHandler handler, void *context, GError **error)
{
    RecordEmitter emitter = {.shape = shape, .handler = handler, .context = context};
    switch (shape->kind) {
    case JSON_SHAPE_ELEMENTS:
        return json_events_scan(&shape->range, on_array_event, &emitter, error);
    case JSON_SHAPE_INDEX:
        return json_events_scan(&shape->range, on_index_event, &emitter, error);
    case JSON_SHAPE_COLUMNS:
        return scan_columns(&emitter, error);
    case JSON_SHAPE_SPLIT:
        return scan_split_rows(&emitter, error);
    default:
        return json_events_scan(&shape->range, handler, context, error);
    }
}
