#include "common/api/arrow_names.h"

#include <inttypes.h>
#include <string.h>

/* Text is copied in blocks of COPY_BLOCK_BYTES, so text buffers have that much padding. */
enum { COPY_BLOCK_BYTES = 16, MAX_INLINE_VIEW_BYTES = 12 };

/* An element of an Arrow string view array. A short string replaces the last three fields. */
typedef struct {
    int32_t length, prefix, buffer_index, offset;
} StringView;

struct ArrowNames {
    uint32_t name_count;
    FedmineTextType text_type;
    int32_t *offsets; /* Name i is the range from offsets[i] to offsets[i + 1] of `bytes`. */
    char *bytes;
    int64_t byte_count;
    StringView *views; /* Set only for FEDMINE_TEXT_STRING_VIEW. */
    int64_t *integers; /* Set only if the names are exported as integers. */
};

/* Runs the following statement with `id` set to each id of the IdSequence `*ids`. */
#define FOR_EACH_ID(id, ids)                                                                       \
    for (const Itemset *list = (ids)->lists, *list_end = list + (ids)->list_count;                 \
         list < list_end; list++)                                                                  \
        for (size_t index = (ids)->first_index, stride = (ids)->stride,                            \
                    index_end = list->size * stride, (id) = 0;                                     \
             index < index_end && ((id) = list->items[index], true); index += stride)

bool arrow_names_parse_integer(const char *text, int64_t *integer)
{
    char canonical_text[sizeof "-9223372036854775808"];
    *integer = g_ascii_strtoll(text, nullptr, 10);
    g_snprintf(canonical_text, sizeof canonical_text, "%" PRId64, *integer);
    return strcmp(text, canonical_text) == 0;
}

/* Returns the values of the `name_count` `texts`, or nullptr unless all of them are integers. */
static int64_t *parse_integers(const char *const *texts, uint32_t name_count, Budget *budget)
{
    budget_auto int64_t *integers = budget_alloc(budget, name_count, sizeof *integers);
    for (uint32_t i = 0; integers != nullptr && i < name_count; i++) {
        if (!arrow_names_parse_integer(texts[i], &integers[i]))
            return nullptr;
    }
    return g_steal_pointer(&integers);
}

static bool copy_texts(ArrowNames *names, const char *const *texts, Budget *budget)
{
    for (uint32_t i = 0; i < names->name_count; i++)
        names->byte_count += (int64_t)strlen(texts[i]);
    names->offsets = budget_alloc0(budget, (size_t)names->name_count + 1, sizeof *names->offsets);
    names->bytes = budget_alloc0(budget, (size_t)names->byte_count + COPY_BLOCK_BYTES, 1);
    if (names->offsets == nullptr || names->bytes == nullptr ||
        !arrow_node_check_offset((size_t)names->byte_count, budget))
        return false;
    for (uint32_t i = 0; i < names->name_count; i++)
        names->offsets[i + 1] =
            (int32_t)(stpcpy(names->bytes + names->offsets[i], texts[i]) - names->bytes);
    return true;
}

static void create_views(ArrowNames *names, Budget *budget)
{
    names->views = budget_alloc0(budget, names->name_count, sizeof *names->views);
    for (uint32_t i = 0; names->views != nullptr && i < names->name_count; i++) {
        StringView *view = &names->views[i];
        view->length = names->offsets[i + 1] - names->offsets[i];
        bool is_inline = view->length <= MAX_INLINE_VIEW_BYTES;
        view->offset = is_inline ? 0 : names->offsets[i];
        memcpy((char *)view + sizeof view->length, names->bytes + names->offsets[i],
               is_inline ? (size_t)view->length : sizeof view->prefix);
    }
}

ArrowNames *arrow_names_new(const char *const *texts, uint32_t name_count,
                            FedmineTextType text_type, bool prefers_integers, Budget *budget)
{
    ArrowNames *names = g_atomic_rc_box_new0(ArrowNames);
    names->name_count = name_count;
    names->text_type = text_type;
    names->integers = prefers_integers ? parse_integers(texts, name_count, budget) : nullptr;
    if (names->integers == nullptr && copy_texts(names, texts, budget) &&
        text_type == FEDMINE_TEXT_STRING_VIEW)
        create_views(names, budget);
    if (budget_is_stopped(budget))
        g_clear_pointer(&names, arrow_names_unref);
    return names;
}

static void clear_names(void *pointer)
{
    ArrowNames *names = pointer;
    budget_free(names->offsets);
    budget_free(names->bytes);
    budget_free(names->views);
    budget_free(names->integers);
}

void arrow_names_unref(void *names)
{
    if (names != nullptr)
        g_atomic_rc_box_release_full(names, clear_names);
}

void arrow_names_init_schema(const ArrowNames *names, const char *field_name,
                             struct ArrowSchema *schema)
{
    static const char *const formats[] = {[FEDMINE_TEXT_STRING] = "u",
                                          [FEDMINE_TEXT_STRING_VIEW] = "vu",
                                          [FEDMINE_TEXT_DICTIONARY] = "i"};
    arrow_node_init_schema(schema, names->integers != nullptr ? "l" : formats[names->text_type],
                           field_name, 0);
    if (names->integers == nullptr && names->text_type == FEDMINE_TEXT_DICTIONARY) {
        schema->dictionary = g_new(struct ArrowSchema, 1);
        arrow_node_init_schema(schema->dictionary, formats[FEDMINE_TEXT_STRING], "", 0);
    }
}

void arrow_names_init_id_array(const IdSequence *ids, struct ArrowArray *array, Budget *budget)
{
    arrow_node_init_array(array, ids->id_count, 2, 0);
    int32_t *values = arrow_node_allocate_buffer(array, 1, ids->id_count, sizeof *values, budget);
    if (values == nullptr)
        return;
    FOR_EACH_ID (id, ids)
        *values++ = (int32_t)id;
}

static void init_integer_array(const int64_t *integers, const IdSequence *ids,
                               struct ArrowArray *array, Budget *budget)
{
    arrow_node_init_array(array, ids->id_count, 2, 0);
    int64_t *values = arrow_node_allocate_buffer(array, 1, ids->id_count, sizeof *values, budget);
    if (values == nullptr)
        return;
    FOR_EACH_ID (id, ids)
        *values++ = integers[id];
}

static void init_string_array(const ArrowNames *names, const IdSequence *ids,
                              struct ArrowArray *array, Budget *budget)
{
    const int32_t *name_offsets = names->offsets;
    const char *name_bytes = names->bytes;
    size_t byte_count = 0;
    FOR_EACH_ID (id, ids)
        byte_count += (size_t)(name_offsets[id + 1] - name_offsets[id]);
    arrow_node_init_array(array, ids->id_count, 3, 0);
    if (!arrow_node_check_offset(byte_count, budget))
        return;
    int32_t *offsets =
        arrow_node_allocate_buffer(array, 1, ids->id_count + 1, sizeof *offsets, budget);
    char *bytes = arrow_node_allocate_buffer(array, 2, byte_count + COPY_BLOCK_BYTES, 1, budget);
    if (offsets == nullptr || bytes == nullptr)
        return;
    int32_t offset = 0;
    FOR_EACH_ID (id, ids) {
        const char *text = name_bytes + name_offsets[id];
        int32_t length = name_offsets[id + 1] - name_offsets[id];
        memcpy(bytes + offset, text, COPY_BLOCK_BYTES);
        for (int32_t i = COPY_BLOCK_BYTES; i < length; i += COPY_BLOCK_BYTES)
            memcpy(bytes + offset + i, text + i, COPY_BLOCK_BYTES);
        *offsets++ = offset;
        offset += length;
    }
    *offsets = offset;
}

static void init_view_array(ArrowNames *names, const IdSequence *ids, struct ArrowArray *array,
                            Budget *budget)
{
    arrow_node_init_array(array, ids->id_count, 4, 0);
    arrow_node_set_buffer_owner(array, g_atomic_rc_box_acquire(names), arrow_names_unref);
    array->buffers[2] = names->bytes;
    array->buffers[3] = &names->byte_count;
    const StringView *name_views = names->views;
    StringView *views = arrow_node_allocate_buffer(array, 1, ids->id_count, sizeof *views, budget);
    if (views == nullptr)
        return;
    FOR_EACH_ID (id, ids)
        *views++ = name_views[id];
}

static void init_dictionary_array(ArrowNames *names, const IdSequence *ids,
                                  struct ArrowArray *array, Budget *budget)
{
    arrow_names_init_id_array(ids, array, budget);
    array->dictionary = g_new(struct ArrowArray, 1);
    arrow_node_init_array(array->dictionary, names->name_count, 3, 0);
    arrow_node_set_buffer_owner(array->dictionary, g_atomic_rc_box_acquire(names),
                                arrow_names_unref);
    array->dictionary->buffers[1] = names->offsets;
    array->dictionary->buffers[2] = names->bytes;
}

void arrow_names_init_array(ArrowNames *names, const IdSequence *ids, struct ArrowArray *array,
                            Budget *budget)
{
    if (names->integers != nullptr)
        init_integer_array(names->integers, ids, array, budget);
    else if (names->text_type == FEDMINE_TEXT_STRING_VIEW)
        init_view_array(names, ids, array, budget);
    else if (names->text_type == FEDMINE_TEXT_DICTIONARY)
        init_dictionary_array(names, ids, array, budget);
    else
        init_string_array(names, ids, array, budget);
}
