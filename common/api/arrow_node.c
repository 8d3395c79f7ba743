#include "common/api/arrow_node.h"

#include "common/base/error.h"

enum { MAX_BUFFER_COUNT = 4, FLAG_NULLABLE = 2 };

typedef struct {
    const void *buffers[MAX_BUFFER_COUNT];
    void *allocated_buffers[MAX_BUFFER_COUNT];
    void *buffer_owner;
    GDestroyNotify release_owner;
} ArrayStorage;

/* Releases and frees `schema`, a child or dictionary that may be nullptr. */
static void free_child_schema(struct ArrowSchema *schema)
{
    if (schema != nullptr && schema->release != nullptr)
        schema->release(schema);
    g_free(schema);
}

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        free_child_schema(schema->children[i]);
    free_child_schema(schema->dictionary);
    g_free(schema->children);
    g_free((char *)schema->name);
    schema->release = nullptr;
}

void arrow_node_init_schema(struct ArrowSchema *schema, const char *format, const char *name,
                            size_t child_count)
{
    /* Nullable fields compare equal to the types that Arrow libraries create by default. */
    *schema = (struct ArrowSchema){.format = format,
                                   .name = g_strdup(name),
                                   .flags = FLAG_NULLABLE,
                                   .n_children = (int64_t)child_count,
                                   .children = g_new(struct ArrowSchema *, child_count),
                                   .release = release_schema};
    for (size_t i = 0; i < child_count; i++)
        schema->children[i] = g_new0(struct ArrowSchema, 1);
}

void arrow_node_release_array(void *array)
{
    struct ArrowArray *arrow_array = array;
    if (arrow_array != nullptr && arrow_array->release != nullptr)
        arrow_array->release(arrow_array);
}

static void release_array(struct ArrowArray *array)
{
    ArrayStorage *storage = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++) {
        arrow_node_release_array(array->children[i]);
        g_free(array->children[i]);
    }
    arrow_node_release_array(array->dictionary);
    for (unsigned i = 0; i < MAX_BUFFER_COUNT; i++)
        budget_free(storage->allocated_buffers[i]);
    if (storage->buffer_owner != nullptr)
        storage->release_owner(storage->buffer_owner);
    g_free(array->dictionary);
    g_free(array->children);
    g_free(storage);
    array->release = nullptr;
}

void arrow_node_init_array(struct ArrowArray *array, size_t length, unsigned buffer_count,
                           size_t child_count)
{
    ArrayStorage *storage = g_new0(ArrayStorage, 1);
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .n_buffers = buffer_count,
                                 .n_children = (int64_t)child_count,
                                 .buffers = storage->buffers,
                                 .children = g_new(struct ArrowArray *, child_count),
                                 .release = release_array,
                                 .private_data = storage};
    for (size_t i = 0; i < child_count; i++)
        array->children[i] = g_new0(struct ArrowArray, 1);
}

void *arrow_node_allocate_buffer(struct ArrowArray *array, unsigned index, size_t element_count,
                                 size_t element_size, Budget *budget)
{
    ArrayStorage *storage = array->private_data;
    void *buffer = budget_alloc(budget, element_count, element_size);
    storage->buffers[index] = storage->allocated_buffers[index] = buffer;
    return buffer;
}

void arrow_node_set_buffer_owner(struct ArrowArray *array, void *owner,
                                 GDestroyNotify release_owner)
{
    ArrayStorage *storage = array->private_data;
    storage->buffer_owner = owner;
    storage->release_owner = release_owner;
}

bool arrow_node_check_offset(size_t offset, Budget *budget)
{
    return offset <= INT32_MAX ||
           budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                           "a column of one record batch has %zu items or bytes, "
                                           "which exceeds Arrow's limit of %d; specify --max-size",
                                           offset, INT32_MAX));
}
