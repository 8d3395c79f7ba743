#include "common/sources/json_shape.h"

#include "common/base/error.h"
#include "common/sources/file_format.h"
#include "common/sources/json_outline.h"
#include "common/text/option_choices.h"

/* The order matches the choices of the "json-orient" option. */
typedef enum { ORIENT_UNKNOWN, ORIENT_RECORDS, ORIENT_INDEX, ORIENT_COLUMNS } JsonOrient;

static bool has_only_containers(const JsonOutline *outline)
{
    return outline->member_count > 0 && (outline->object_member_count == outline->member_count ||
                                         outline->array_member_count == outline->member_count);
}

static bool can_be_columns(const JsonOutline *outline)
{
    return has_only_containers(outline) && !outline->has_uneven_members;
}

/* Returns whether the keys are those of pandas' default orient: names outside, numbers inside. */
static bool has_numbered_rows(const JsonOutline *outline)
{
    return outline->object_member_count > 0 && outline->has_text_keys &&
           !outline->has_text_inner_keys && can_be_columns(outline);
}

/* Decides between the two readings of an object of containers, or returns ORIENT_UNKNOWN. */
static JsonOrient infer_orient(const JsonOutline *outline)
{
    if (has_numbered_rows(outline))
        return ORIENT_COLUMNS;
    if (!can_be_columns(outline) || (!outline->has_text_keys && (outline->has_text_inner_keys ||
                                                                 outline->array_member_count > 0)))
        return ORIENT_INDEX;
    /* Only one of the two readings gives each column a single type. */
    if (outline->has_mixed_member != outline->has_differently_typed_members)
        return outline->has_mixed_member ? ORIENT_INDEX : ORIENT_COLUMNS;
    return ORIENT_UNKNOWN;
}

static bool apply_orient(JsonOrient orient, const JsonOutline *outline,
                         const ReadContext *read_context, JsonShape *shape, GError **error)
{
    if (orient == ORIENT_UNKNOWN)
        return error_set(error, ERROR_BAD_DATA,
                         "each member of the JSON object can be a row or a column; specify "
                         "--json-orient index for rows, or --json-orient columns");
    if (orient == ORIENT_COLUMNS && !can_be_columns(outline))
        return error_set(error, ERROR_BAD_DATA,
                         "--json-orient columns requires an object of arrays of equal length, or "
                         "of objects with equal keys");
    shape->kind = orient == ORIENT_INDEX ? JSON_SHAPE_INDEX : JSON_SHAPE_COLUMNS;
    /* Keys are unique, so they group no rows, and integer keys are only row numbers. */
    shape->has_row_labels =
        orient == ORIENT_INDEX ? outline->has_text_keys : outline->has_text_inner_keys;
    read_report_add_detail(read_context->report, "one %s per key",
                           orient == ORIENT_INDEX ? "record" : "column");
    return true;
}

static bool select_array(JsonShape *shape, uint64_t offset, const char *path,
                         const ReadContext *read_context)
{
    shape->kind = JSON_SHAPE_ELEMENTS;
    shape->range.begin = offset;
    shape->range.is_single_value = true;
    read_report_add_detail(read_context->report, "records in \"%s\"", path);
    return true;
}

static bool detect_object_shape(const JsonOutline *outline, const ReadContext *read_context,
                                JsonShape *shape, GError **error)
{
    const uint64_t *offsets = outline->pandas_offsets;
    GPtrArray *paths = outline->list_paths;
    bool has_data = offsets[PANDAS_DATA] != 0;
    if (has_data && offsets[PANDAS_COLUMNS] != 0 &&
        !g_ptr_array_find_with_equal_func(paths, "columns", g_str_equal, nullptr)) {
        select_array(shape, offsets[PANDAS_DATA], "data", read_context);
        shape->kind = JSON_SHAPE_SPLIT;
        shape->has_row_labels = outline->has_irregular_index;
        shape->names_offset = offsets[PANDAS_COLUMNS];
        shape->labels_offset = offsets[PANDAS_INDEX];
        return true;
    }
    if (has_data && offsets[PANDAS_SCHEMA] != 0)
        return select_array(shape, offsets[PANDAS_DATA], "data", read_context);
    bool is_table = has_only_containers(outline) &&
                    (paths->len == 0 || has_numbered_rows(outline) || !outline->has_text_keys);
    if (is_table)
        return apply_orient(infer_orient(outline), outline, read_context, shape, error);
    if (paths->len == 1)
        return select_array(shape, outline->first_list_offset, paths->pdata[0], read_context);
    if (paths->len == 0)
        return true;
    error_set(error, ERROR_BAD_DATA,
              "the JSON object has several lists of records; select one with --json-path, or "
              "specify --json-orient index if each member is a record");
    return option_choices_append(error, "--json-path", paths);
}

static bool detect_shape(const JsonOutline *outline, const ReadContext *read_context,
                         JsonShape *shape, GError **error)
{
    const char *name = shape->range.file->name;
    JsonOrient orient = source_option_get_choice(read_context->spec, SETTING_JSON_ORIENT);
    bool is_single_object = outline->kind == JSON_OBJECT_START && !outline->has_following_value;
    if (orient > ORIENT_RECORDS && !is_single_object)
        return error_set(error, ERROR_BAD_DATA,
                         "--json-orient index and columns require a single JSON object");
    if (orient > ORIENT_RECORDS)
        return apply_orient(orient, outline, read_context, shape, error);
    if (outline->can_hold_records && !outline->has_following_value)
        shape->kind = JSON_SHAPE_ELEMENTS;
    bool is_json_lines =
        !shape->range.is_single_value &&
        (file_format_has_extension(name, ".jsonl") || file_format_has_extension(name, ".ndjson"));
    return !is_single_object || is_json_lines || orient == ORIENT_RECORDS ||
           detect_object_shape(outline, read_context, shape, error);
}

/* Narrows `shape->range` and `outline` to the container at `path`. */
static bool enter_path(const char *path, JsonOutline *outline, const ReadContext *read_context,
                       JsonShape *shape, GError **error)
{
    if (outline->requested_offset == 0 || outline->has_following_value) {
        error_set(error, ERROR_BAD_DATA,
                  "%s is not a single JSON object with an array or object at \"%s\"; correct "
                  "--json-path",
                  shape->range.file->name, path);
        return option_choices_append(error, "--json-path", outline->list_paths);
    }
    select_array(shape, outline->requested_offset, path, read_context);
    shape->kind = JSON_SHAPE_VALUES;
    json_outline_clear(outline);
    return json_outline_scan(&shape->range, nullptr, outline, error);
}

bool json_shape_detect(const TextFile *file, const ReadContext *read_context, JsonShape *shape,
                       GError **error)
{
    const char *path = source_option_get_string(read_context->spec, SETTING_JSON_PATH);
    g_auto(JsonOutline) outline = {};
    *shape = (JsonShape){.range = {file, file->begin, file->end, false, read_context->budget}};
    if (!json_outline_scan(&shape->range, path, &outline, error) ||
        (path != nullptr && !enter_path(path, &outline, read_context, shape, error)))
        return false;
    if (detect_shape(&outline, read_context, shape, error))
        return true;
    g_prefix_error(error, "%s: ", file->name);
    return false;
}
