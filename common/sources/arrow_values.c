#include "common/sources/arrow_values.h"

#include <math.h>
#include <stdckdint.h>

#include "common/sources/cell_storage.h"
#include "common/sources/connectors/column_type.h"
#include "common/sources/field_tree.h"
#include "common/sources/time_of_day.h"

constexpr int64_t MICROSECOND_NS = 1000;
constexpr int64_t MILLISECOND_NS = 1000 * MICROSECOND_NS;
constexpr int64_t SECOND_NS = 1000 * MILLISECOND_NS;
constexpr int MAX_DECIMAL_DIGITS = 39;

/* A `format` that ends in a colon is a prefix, which is followed by parameters. */
static const struct {
    const char *format;
    ArrowKind kind;
    unsigned width;
    int64_t unit_ns;
} known_formats[] = {
    {"n", ARROW_NULL, 0, 0},
    {"b", ARROW_BOOLEAN, 0, 0},
    {"c", ARROW_SIGNED, 1, 0},
    {"s", ARROW_SIGNED, 2, 0},
    {"i", ARROW_SIGNED, 4, 0},
    {"l", ARROW_SIGNED, 8, 0},
    {"C", ARROW_UNSIGNED, 1, 0},
    {"S", ARROW_UNSIGNED, 2, 0},
    {"I", ARROW_UNSIGNED, 4, 0},
    {"L", ARROW_UNSIGNED, 8, 0},
    {"f", ARROW_FLOAT, 4, 0},
    {"g", ARROW_FLOAT, 8, 0},
    {"d:", ARROW_DECIMAL, 16, 0},
    {"u", ARROW_STRING, 4, 0},
    {"U", ARROW_STRING, 8, 0},
    {"vu", ARROW_STRING, 0, 0},
    {"z", ARROW_BINARY, 4, 0},
    {"Z", ARROW_BINARY, 8, 0},
    {"vz", ARROW_BINARY, 0, 0},
    {"w:", ARROW_BINARY, 0, 0},
    {"tdD", ARROW_TIMESTAMP, 4, 86400 * SECOND_NS},
    {"tdm", ARROW_TIMESTAMP, 8, MILLISECOND_NS},
    {"tss:", ARROW_TIMESTAMP, 8, SECOND_NS},
    {"tsm:", ARROW_TIMESTAMP, 8, MILLISECOND_NS},
    {"tsu:", ARROW_TIMESTAMP, 8, MICROSECOND_NS},
    {"tsn:", ARROW_TIMESTAMP, 8, 1},
    {"tts", ARROW_TIME_OF_DAY, 4, SECOND_NS},
    {"ttm", ARROW_TIME_OF_DAY, 4, MILLISECOND_NS},
    {"ttu", ARROW_TIME_OF_DAY, 8, MICROSECOND_NS},
    {"ttn", ARROW_TIME_OF_DAY, 8, 1},
    {"+l", ARROW_LIST, 4, 0},
    {"+L", ARROW_LIST, 8, 0},
    {"+m", ARROW_LIST, 4, 0},
    {"+w:", ARROW_LIST, 0, 0},
    {"+s", ARROW_STRUCT, 0, 0},
};

/* Parses "PRECISION,SCALE" with an optional ",BITS". */
static void parse_decimal_parameters(const char *parameters, ArrowType *type)
{
    g_auto(GStrv) numbers = g_strsplit(parameters, ",", 3);
    gint64 scale = 0;
    guint64 bits = 128;
    if (g_strv_length(numbers) < 2 ||
        !g_ascii_string_to_signed(numbers[1], 10, 0, MAX_DECIMAL_DIGITS - 1, &scale, nullptr) ||
        (numbers[2] != nullptr &&
         !g_ascii_string_to_unsigned(numbers[2], 10, 32, 128, &bits, nullptr)))
        type->kind = ARROW_UNSUPPORTED;
    type->scale = (int)scale;
    type->width = (unsigned)bits / 8;
}

static void parse_format(const char *format, ArrowType *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known_formats); i++) {
        const char *known_format = known_formats[i].format;
        bool has_parameters = g_str_has_suffix(known_format, ":");
        if (has_parameters ? !g_str_has_prefix(format, known_format)
                           : strcmp(format, known_format) != 0)
            continue;
        type->kind = known_formats[i].kind;
        type->width = known_formats[i].width;
        type->unit_ns = known_formats[i].unit_ns;
        if (type->kind == ARROW_DECIMAL)
            parse_decimal_parameters(format + strlen(known_format), type);
        else if (has_parameters && type->width == 0)
            type->fixed_length = g_ascii_strtoll(format + strlen(known_format), nullptr, 10);
    }
}

/* NOLINTBEGIN(misc-no-recursion): the depth is at most FIELD_MAX_DEPTH */
static void parse_type(const struct ArrowSchema *schema, unsigned depth, ArrowType *type)
{
    *type = (ArrowType){.fixed_length = -1};
    if (depth < FIELD_MAX_DEPTH)
        parse_format(schema->format, type);
    type->has_struct = type->kind == ARROW_STRUCT;
    type->has_unsupported_type = type->kind == ARROW_UNSUPPORTED;
    if (type->kind == ARROW_UNSUPPORTED)
        return;
    type->child_count = (size_t)schema->n_children;
    type->children = g_new(ArrowType, type->child_count);
    for (size_t i = 0; i < type->child_count; i++) {
        parse_type(schema->children[i], depth + 1, &type->children[i]);
        type->has_struct |= type->children[i].has_struct;
        type->has_unsupported_type |= type->children[i].has_unsupported_type;
    }
    if (schema->dictionary != nullptr) {
        type->dictionary = g_new(ArrowType, 1);
        parse_type(schema->dictionary, depth + 1, type->dictionary);
        type->has_unsupported_type |=
            type->dictionary->has_unsupported_type || type->dictionary->has_struct;
    }
}

void arrow_type_parse(const struct ArrowSchema *schema, ArrowType *type)
{
    parse_type(schema, 0, type);
}

void arrow_type_clear(ArrowType *type)
{
    for (size_t i = 0; i < type->child_count; i++)
        arrow_type_clear(&type->children[i]);
    if (type->dictionary != nullptr)
        arrow_type_clear(type->dictionary);
    g_free(type->children);
    g_free(type->dictionary);
}

/* Returns the integer of `type->width` bytes at `index`. An unsigned 64-bit value wraps around. */
static inline int64_t get_integer(const ArrowType *type, const struct ArrowArray *array,
                                  int64_t index)
{
    const void *values = array->buffers[1];
    bool is_unsigned = type->kind == ARROW_UNSIGNED;
    index += array->offset;
    switch (type->width) {
    case 1:
        return is_unsigned ? ((const uint8_t *)values)[index]
                           : (int64_t)((const int8_t *)values)[index];
    case 2:
        return is_unsigned ? ((const uint16_t *)values)[index]
                           : (int64_t)((const int16_t *)values)[index];
    case 4:
        return is_unsigned ? ((const uint32_t *)values)[index]
                           : (int64_t)((const int32_t *)values)[index];
    default:
        return ((const int64_t *)values)[index];
    }
}

void arrow_array_get_range(const ArrowType *type, const struct ArrowArray *array, int64_t index,
                           int64_t *begin, int64_t *end)
{
    bool is_fixed = type->fixed_length >= 0;
    *begin =
        is_fixed ? (array->offset + index) * type->fixed_length : get_integer(type, array, index);
    *end = is_fixed ? *begin + type->fixed_length : get_integer(type, array, index + 1);
}

static Cell get_view_bytes(const struct ArrowArray *array, int64_t index)
{
    constexpr int32_t MAX_INLINE_BYTES = 12;
    typedef struct {
        int32_t length, prefix, buffer_index, offset;
    } ByteView;
    const ByteView *view = (const ByteView *)array->buffers[1] + array->offset + index;
    return (Cell){view->length <= MAX_INLINE_BYTES
                      ? (const char *)view + sizeof view->length
                      : (const char *)array->buffers[2 + view->buffer_index] + view->offset,
                  (size_t)view->length};
}

static inline Cell get_bytes(const ArrowType *type, const struct ArrowArray *array, int64_t index)
{
    if (type->width == 0 && type->fixed_length < 0)
        return get_view_bytes(array, index);
    int64_t begin = 0;
    int64_t end = 0;
    arrow_array_get_range(type, array, index, &begin, &end);
    const char *bytes = array->buffers[type->fixed_length >= 0 ? 1 : 2];
    return (Cell){begin < end ? bytes + begin : "", (size_t)(end - begin)};
}

static TypedCell retain_text(Arena *storage, Cell text)
{
    return cell_storage_retain_text(storage, (TypedCell){.type = CELL_TEXT, .text = text});
}

/* Formats `unscaled_value` times ten to the power of minus `scale`, without trailing zeros. */
static TypedCell format_decimal(__int128 unscaled_value, int scale, Arena *storage)
{
    ValueBuffer buffer;
    char *end = buffer.text + sizeof buffer.text;
    char *start = end;
    unsigned __int128 magnitude =
        unscaled_value < 0 ? -(unsigned __int128)unscaled_value : (unsigned __int128)unscaled_value;
    for (; scale > 0 && magnitude % 10 == 0; scale--)
        magnitude /= 10;
    for (int digit_count = 0; magnitude > 0 || digit_count <= scale; digit_count++) {
        if (digit_count == scale && scale > 0)
            *--start = '.';
        *--start = (char)('0' + magnitude % 10);
        magnitude /= 10;
    }
    if (unscaled_value < 0)
        *--start = '-';
    return retain_text(storage, (Cell){start, (size_t)(end - start)});
}

static TypedCell get_decimal_cell(const ArrowType *type, const struct ArrowArray *array,
                                  int64_t index, Arena *storage)
{
    __int128 value = 0;
    if (type->width == sizeof value)
        memcpy(&value, (const char *)array->buffers[1] + (array->offset + index) * sizeof value,
               sizeof value);
    else
        value = get_integer(type, array, index);
    return format_decimal(value, type->scale, storage);
}

static TypedCell get_float_cell(const ArrowType *type, const struct ArrowArray *array,
                                int64_t index, Arena *storage)
{
    index += array->offset;
    double number = type->width == sizeof(double) ? ((const double *)array->buffers[1])[index]
                                                  : ((const float *)array->buffers[1])[index];
    /* Widening 0.1f would give 0.10000000149011612. */
    return type->width == sizeof(double) || isnan(number)
               ? (TypedCell){.type = CELL_NUMBER, .number = number}
               : retain_text(storage, value_format_float(VALUE_FLOAT32, number, &(ValueBuffer){}));
}

static TypedCell get_time_cell(const ArrowType *type, int64_t value, Arena *storage)
{
    /* Timestamps outside the years 1 to 9999, such as "infinity", are clamped. */
    constexpr int64_t MIN_TIME_US = -62135596800 * G_TIME_SPAN_SECOND;
    constexpr int64_t MAX_TIME_US = 253402300799 * G_TIME_SPAN_SECOND;
    int64_t time_us = value / MICROSECOND_NS;
    if (type->unit_ns > 1 && ckd_mul(&time_us, value, type->unit_ns / MICROSECOND_NS))
        time_us = value < 0 ? MIN_TIME_US : MAX_TIME_US;
    TypedCell cell = {.type = CELL_TIMESTAMP, .time_us = CLAMP(time_us, MIN_TIME_US, MAX_TIME_US)};
    return type->kind == ARROW_TIMESTAMP
               ? cell
               : retain_text(storage, time_of_day_format(MAX(cell.time_us, 0), &(ValueBuffer){}));
}

static TypedCell get_list_cell(const ArrowType *type, const struct ArrowArray *array, int64_t index,
                               Arena *storage)
{
    int64_t begin = 0;
    int64_t end = 0;
    arrow_array_get_range(type, array, index, &begin, &end);
    size_t count = (size_t)(end - begin);
    TypedCell *elements = arena_alloc(storage, count, sizeof *elements);
    if (elements == nullptr)
        return (TypedCell){};
    arrow_array_get_cells(type->children, array->children[0], begin, count, elements, 1, storage);
    return (TypedCell){.type = CELL_LIST, .list = {elements, count}};
}

static TypedCell get_binary_cell(Cell bytes, Arena *storage)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    return retain_text(storage, value_format_binary(VALUE_BINARY_OR_TEXT, bytes, text));
}

static TypedCell get_cell(const ArrowType *type, const struct ArrowArray *array, int64_t index,
                          Arena *storage)
{
    TypedCell cell = {};
    if (type->dictionary != nullptr) {
        int64_t code = get_integer(type, array, index);
        arrow_array_get_cells(type->dictionary, array->dictionary, code, 1, &cell, 1, storage);
        cell.dictionary_code = cell.type == CELL_TEXT && code < UINT32_MAX ? (uint32_t)code + 1 : 0;
        return cell;
    }
    switch (type->kind) {
    case ARROW_BOOLEAN:
        index += array->offset;
        return (TypedCell){
            .type = CELL_BOOLEAN,
            .boolean = (((const uint8_t *)array->buffers[1])[index >> 3] >> (index & 7) & 1) != 0};
    case ARROW_SIGNED:
    case ARROW_UNSIGNED:
        cell = (TypedCell){.type = CELL_INTEGER, .integer = get_integer(type, array, index)};
        return type->kind == ARROW_UNSIGNED && cell.integer < 0
                   ? format_decimal((uint64_t)cell.integer, 0, storage)
                   : cell;
    case ARROW_FLOAT:
        return get_float_cell(type, array, index, storage);
    case ARROW_DECIMAL:
        return get_decimal_cell(type, array, index, storage);
    case ARROW_BINARY:
        return get_binary_cell(get_bytes(type, array, index), storage);
    case ARROW_TIMESTAMP:
    case ARROW_TIME_OF_DAY:
        return get_time_cell(type, get_integer(type, array, index), storage);
    case ARROW_LIST:
        return get_list_cell(type, array, index, storage);
    default:
        return cell;
    }
}

/* The fast path for strings with 32-bit offsets. The copy `array` cannot alias `cells`. */
static void get_string_cells(struct ArrowArray array, int64_t index, size_t count, TypedCell *cells,
                             size_t stride)
{
    const int32_t *offsets = (const int32_t *)array.buffers[1] + array.offset + index;
    const char *bytes = array.buffers[2] != nullptr ? array.buffers[2] : "";
    for (size_t i = 0; i < count; i++)
        cells[i * stride] = (TypedCell){
            .type = CELL_TEXT, .text = {bytes + offsets[i], (size_t)(offsets[i + 1] - offsets[i])}};
    for (size_t i = 0; array.null_count != 0 && i < count; i++) {
        if (arrow_array_is_null(&array, index + (int64_t)i))
            cells[i * stride] = (TypedCell){};
    }
}

void arrow_array_get_cells(const ArrowType *type, const struct ArrowArray *array, int64_t index,
                           size_t count, TypedCell *cells, size_t stride, Arena *storage)
{
    if (type->kind == ARROW_STRING && type->width == sizeof(int32_t) && count > 1) {
        get_string_cells(*array, index, count, cells, stride);
        return;
    }
    for (size_t i = 0; i < count; i++, index++) {
        TypedCell *cell = &cells[i * stride];
        if (type->kind == ARROW_UNSUPPORTED || arrow_array_is_null(array, index))
            *cell = (TypedCell){};
        else if (type->kind == ARROW_STRING)
            *cell = (TypedCell){.type = CELL_TEXT, .text = get_bytes(type, array, index)};
        else if (type->kind == ARROW_SIGNED && type->dictionary == nullptr)
            *cell = (TypedCell){.type = CELL_INTEGER, .integer = get_integer(type, array, index)};
        else
            *cell = get_cell(type, array, index, storage);
    }
}
/* NOLINTEND(misc-no-recursion) */
