#include "common/sources/json_outline.h"

#include <xxhash.h>

#include "common/sources/number_cell.h"

/* An array with more tokens is assumed to be the only top-level value. */
constexpr uint64_t MAX_ARRAY_TOKENS = 100000;
constexpr guint MAX_LIST_PATHS = 20;
constexpr size_t MAX_PATH_BYTES = 1024;

static const char *const pandas_keys[N_PANDAS_MEMBERS] = {"data", "columns", "index", "schema"};

typedef struct {
    JsonOutline *outline;
    const char *requested_path;
    uint64_t token_count;
    JsonEvent previous_event;
    /* `path` has the keys of the `path_depth` outermost open containers, which are objects. */
    GString *path;
    size_t path_lengths[JSON_MAX_DEPTH + 1];
    unsigned path_depth;
    /* The hash of the keys and length of the current member, and the bit set of its value types. */
    uint64_t member_hash, first_member_hash;
    unsigned member_types, all_member_types;
    int64_t next_index_value;
} OutlineScanner;

static bool is_integer_text(Cell text)
{
    return number_cell_parse_literal(text).type == CELL_INTEGER;
}

static void track_path(OutlineScanner *scanner, const JsonEvent *event)
{
    JsonOutline *outline = scanner->outline;
    const JsonEvent *previous_event = &scanner->previous_event;
    if (previous_event->kind == JSON_ARRAY_START && previous_event->depth == scanner->path_depth &&
        previous_event->depth > 0 && json_event_starts_container(event->kind) &&
        outline->list_paths->len < MAX_LIST_PATHS) {
        if (outline->list_paths->len == 0)
            outline->first_list_offset = previous_event->offset;
        g_ptr_array_add(outline->list_paths, g_strdup(scanner->path->str));
    }
    if (event->kind == JSON_OBJECT_END && event->depth + 1 == scanner->path_depth)
        scanner->path_depth--;
    if (event->depth != scanner->path_depth)
        return;
    if (event->kind == JSON_KEY) {
        g_string_truncate(scanner->path, scanner->path_lengths[event->depth]);
        g_string_append(scanner->path, event->depth > 1 ? "." : "");
        g_string_append_len(scanner->path, event->text.text,
                            (gssize)MIN(event->text.length, MAX_PATH_BYTES));
    }
    if (!json_event_starts_container(event->kind))
        return;
    if (event->depth > 0 && g_strcmp0(scanner->path->str, scanner->requested_path) == 0)
        outline->requested_offset = event->offset;
    for (PandasMember member = 0; event->depth == 1 && member < N_PANDAS_MEMBERS; member++) {
        if (strcmp(scanner->path->str, pandas_keys[member]) == 0 &&
            (event->kind == JSON_OBJECT_START) == (member == PANDAS_SCHEMA))
            outline->pandas_offsets[member] = event->offset;
    }
    if (event->kind == JSON_OBJECT_START)
        scanner->path_lengths[++scanner->path_depth] = scanner->path->len;
}

static void track_member(OutlineScanner *scanner, const JsonEvent *event)
{
    JsonOutline *outline = scanner->outline;
    if (event->kind == JSON_KEY) {
        outline->has_text_keys |= !is_integer_text(event->text);
        scanner->member_hash = 0;
        scanner->member_types = 0;
    }
    outline->object_member_count += event->kind == JSON_OBJECT_START;
    outline->array_member_count += event->kind == JSON_ARRAY_START;
    if (!json_event_ends_value(event->kind))
        return;
    if (outline->member_count++ == 0)
        scanner->first_member_hash = scanner->member_hash;
    outline->has_uneven_members |= scanner->member_hash != scanner->first_member_hash;
    outline->has_mixed_member |= (scanner->member_types & (scanner->member_types - 1)) != 0;
    scanner->all_member_types |= scanner->member_types;
    outline->has_differently_typed_members |=
        scanner->member_types != 0 && scanner->member_types != scanner->all_member_types;
}

static void track_member_content(OutlineScanner *scanner, const JsonEvent *event)
{
    JsonOutline *outline = scanner->outline;
    if (event->kind == JSON_KEY) {
        outline->has_text_inner_keys |= !is_integer_text(event->text);
        scanner->member_hash =
            XXH3_64bits_withSeed(event->text.text, event->text.length, scanner->member_hash);
    }
    if (!json_event_starts_value(event->kind))
        return;
    scanner->member_hash++;
    if (event->kind != JSON_NULL)
        scanner->member_types |= 1U << MAX(event->kind, JSON_TRUE);
    if (outline->pandas_offsets[PANDAS_INDEX] == 0 || strcmp(scanner->path->str, "index") != 0)
        return;
    TypedCell label = number_cell_parse_literal(event->text);
    if (label.type == CELL_INTEGER && label.integer >= scanner->next_index_value &&
        label.integer < INT64_MAX)
        scanner->next_index_value = label.integer + 1;
    else
        outline->has_irregular_index = true;
}

static bool on_event(void *context, const JsonEvent *event, [[maybe_unused]] GError **error)
{
    OutlineScanner *scanner = context;
    JsonOutline *outline = scanner->outline;
    if (scanner->token_count++ == 0) {
        outline->kind = event->kind;
    } else if (event->depth == 0 && json_event_starts_value(event->kind)) {
        outline->has_following_value = true;
        return false;
    }
    if (outline->kind != JSON_OBJECT_START) {
        outline->can_hold_records |=
            scanner->token_count == 2 &&
            (json_event_starts_container(event->kind) || event->kind == JSON_ARRAY_END);
        return scanner->token_count < MAX_ARRAY_TOKENS;
    }
    track_path(scanner, event);
    if (event->depth == 1)
        track_member(scanner, event);
    else if (event->depth == 2)
        track_member_content(scanner, event);
    scanner->previous_event = *event;
    return true;
}

bool json_outline_scan(const JsonRange *range, const char *requested_path, JsonOutline *outline,
                       GError **error)
{
    g_autoptr(GString) path = g_string_new(nullptr);
    OutlineScanner scanner = {.outline = outline, .requested_path = requested_path, .path = path};
    outline->list_paths = g_ptr_array_new_with_free_func(g_free);
    return json_events_scan(range, on_event, &scanner, error);
}

void json_outline_clear(JsonOutline *outline)
{
    g_clear_pointer(&outline->list_paths, g_ptr_array_unref);
    *outline = (JsonOutline){};
}
