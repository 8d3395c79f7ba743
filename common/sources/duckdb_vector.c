#include "common/sources/duckdb_vector.h"

#include <glib.h>
#include <string.h>

/* The types from TINYINT to DATE, and the timestamps, have the same layout in DuckDB and Arrow. */
enum {
    DUCK_TINYINT = 2,
    DUCK_DATE = 13,
    DUCK_VARCHAR = 17,
    DUCK_TIMESTAMP_S = 20,
    DUCK_TIMESTAMP_NS = 22,
    DUCK_TIMESTAMP_TZ = 31,
};

constexpr size_t MAX_INLINE_BYTES = 12;
/* This limit bounds the storage of a view, which no memory budget accounts for. */
constexpr size_t MAX_TEXT_BYTES = 256 << 10;

/* DuckDB's `duckdb_string_t`, which stores up to MAX_INLINE_BYTES bytes in `inline_string`. */
typedef union {
    struct {
        uint32_t length;
        char text[MAX_INLINE_BYTES];
    } inline_string;
    struct {
        uint32_t length, prefix;
        const char *text;
    } heap_string;
} DuckString;

/* Returns the length of the string at `index`, or zero for a null, whose value is undefined. */
static inline size_t get_string_length(DuckVector vector, size_t index)
{
    bool is_null =
        vector.validity != nullptr && (vector.validity[index / 64] >> index % 64 & 1) == 0;
    return is_null ? 0 : ((const DuckString *)vector.values)[index].inline_string.length;
}

static bool copy_strings(DuckVectorView *view, DuckVector vector)
{
    size_t text_bytes = 0;
    for (size_t i = 0; i < vector.length; i++)
        text_bytes += get_string_length(vector, i);
    if (text_bytes > MAX_TEXT_BYTES)
        return false;
    /* The padding permits a copy of MAX_INLINE_BYTES bytes for each shorter string. */
    size_t storage_bytes = (vector.length + 1) * sizeof(int32_t) + text_bytes + MAX_INLINE_BYTES;
    if (storage_bytes > view->storage_bytes) {
        view->string_storage = g_realloc(view->string_storage, storage_bytes);
        view->storage_bytes = storage_bytes;
    }
    const DuckString *strings = vector.values;
    int32_t *offsets = view->string_storage;
    char *text = (char *)(offsets + vector.length + 1);
    offsets[0] = 0;
    for (size_t i = 0, offset = 0; i < vector.length; i++) {
        size_t length = get_string_length(vector, i);
        if (length <= MAX_INLINE_BYTES)
            memcpy(text + offset, strings[i].inline_string.text, MAX_INLINE_BYTES);
        else
            memcpy(text + offset, strings[i].heap_string.text, length);
        offset += length;
        offsets[i + 1] = (int32_t)offset;
    }
    view->buffers[1] = offsets;
    view->buffers[2] = text;
    return true;
}

bool duck_vector_view_assign(DuckVectorView *view, DuckVector vector)
{
    int type_id = vector.type_id;
    view->buffers[0] = vector.validity;
    view->buffers[1] = vector.values;
    view->array = (struct ArrowArray){.length = (int64_t)vector.length,
                                      .null_count = vector.validity != nullptr ? -1 : 0,
                                      .n_buffers = type_id == DUCK_VARCHAR ? 3 : 2,
                                      .buffers = view->buffers};
    if (G_BYTE_ORDER != G_LITTLE_ENDIAN)
        return false;
    if (type_id == DUCK_VARCHAR)
        return copy_strings(view, vector);
    return (type_id >= DUCK_TINYINT && type_id <= DUCK_DATE) ||
           (type_id >= DUCK_TIMESTAMP_S && type_id <= DUCK_TIMESTAMP_NS) ||
           type_id == DUCK_TIMESTAMP_TZ;
}

void duck_vector_view_clear(DuckVectorView *view)
{
    g_free(view->string_storage);
}
