#include "common/api/arrow_export.h"

#include "common/api/arrow_names.h"
#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/formats/flat_columns.h"
#include "common/formats/row_writer.h"

enum { BATCH_ROW_COUNT = 1 << 17 };

/* The members of an element of COLUMN_EDGES. The last one is a label id. */
static const char *const edge_member_names[] = {"from", "to", "label"};
constexpr unsigned EDGE_MEMBER_COUNT = G_N_ELEMENTS(edge_member_names);

/* The private data of the exported stream. */
typedef struct {
    GArray *columns;  /* Array of FlatColumn. Only headings and kinds outlive the result. */
    GPtrArray *names; /* The ArrowNames of each column, or nullptr for a numeric column. */
    GArray *batches;  /* Array of struct ArrowArray. */
    guint next_batch_index;
} BatchStream;

typedef struct {
    RowEncoder encoder;
    const QueryResult *result;
    BatchStream *stream;
    struct ArrowArray worker_batches[PARALLEL_MAX_THREADS];
} ArrowEncoder;

static const FlatColumn *get_flat_column(const BatchStream *stream, guint index)
{
    return &g_array_index(stream->columns, FlatColumn, index);
}

static ArrowNames *create_names(const QueryResult *result, const FlatColumn *flat_column,
                                FedmineTextType text_type, bool prefers_integer_items)
{
    const Column *column = &flat_column->column;
    if (column->kind >= COLUMN_COUNT)
        return nullptr;
    bool is_list = column_is_list(column);
    uint32_t name_count = is_list                          ? dictionary_get_size(result->items)
                          : column->kind == COLUMN_RANKING ? N_RANKINGS
                          : column->kind == COLUMN_SITE
                              ? result->n_sites
                              : query_result_get_categories(result)->length;
    budget_auto const char **texts = budget_alloc(result->budget, name_count, sizeof *texts);
    if (texts == nullptr)
        return nullptr;
    for (uint32_t i = 0; i < name_count; i++)
        texts[i] = is_list ? flat_column_get_item_text(flat_column, result, i)
                           : column_get_name_by_index(column, result, i);
    return arrow_names_new(texts, name_count, text_type,
                           prefers_integer_items && is_list && !flat_column->use_labels,
                           result->budget);
}

static void init_column_schema(const FlatColumn *flat_column, const ArrowNames *names,
                               struct ArrowSchema *schema)
{
    ColumnKind kind = flat_column->column.kind;
    if (names == nullptr) {
        arrow_node_init_schema(schema, kind >= COLUMN_MEASURE ? "g" : "l", flat_column->heading, 0);
        return;
    }
    const char *field_name = flat_column->heading;
    int list_depth = column_is_list(&flat_column->column) + (kind == COLUMN_EVENTS);
    for (int depth = 0; depth < list_depth; depth++) {
        arrow_node_init_schema(schema, "+l", field_name, 1);
        schema = schema->children[0];
        field_name = "item";
    }
    if (kind == COLUMN_EDGES) {
        arrow_node_init_schema(schema, "+s", field_name, EDGE_MEMBER_COUNT);
        for (unsigned i = 0; i < EDGE_MEMBER_COUNT - 1; i++)
            arrow_node_init_schema(schema->children[i], "i", edge_member_names[i], 0);
        schema = schema->children[EDGE_MEMBER_COUNT - 1];
        field_name = edge_member_names[EDGE_MEMBER_COUNT - 1];
    }
    arrow_names_init_schema(names, field_name, schema);
}

/* Initializes `array` as a list array with the sizes of `ids->lists`, and sets `ids->id_count`. */
static bool init_list_offsets(IdSequence *ids, struct ArrowArray *array, Budget *budget)
{
    arrow_node_init_array(array, ids->list_count, 2, 1);
    int32_t *offsets =
        arrow_node_allocate_buffer(array, 1, ids->list_count + 1, sizeof *offsets, budget);
    if (offsets == nullptr)
        return false;
    size_t id_count = 0;
    offsets[0] = 0;
    for (size_t i = 0; i < ids->list_count; i++) {
        id_count += ids->lists[i].size;
        offsets[i + 1] = (int32_t)id_count;
    }
    ids->id_count = id_count;
    return arrow_node_check_offset(id_count, budget);
}

/* Initializes `array` with the events of the `row_count` `patterns`, as lists of lists of items. */
static void init_events_array(ArrowNames *names, const Itemset *patterns, size_t row_count,
                              struct ArrowArray *array, Budget *budget)
{
    size_t element_count = 0;
    for (size_t row = 0; row < row_count; row++)
        element_count += patterns[row].size;
    budget_auto uint32_t *items = budget_alloc(budget, element_count, sizeof *items);
    budget_auto Itemset *events = budget_alloc(budget, element_count, sizeof *events);
    budget_auto Itemset *event_lists = budget_alloc0(budget, row_count, sizeof *event_lists);
    if (items == nullptr || events == nullptr || event_lists == nullptr)
        return;
    size_t event_count = 0;
    uint32_t *next_item = items;
    for (size_t row = 0; row < row_count; row++) {
        for (uint32_t i = 0; i < patterns[row].size; i++) {
            if (i == 0 || sequence_element_is_event_start(patterns[row].items[i])) {
                events[event_count++] = (Itemset){.items = next_item};
                event_lists[row].size++;
            }
            *next_item++ = sequence_element_get_item(patterns[row].items[i]);
            events[event_count - 1].size++;
        }
    }
    IdSequence ids = {.lists = events, .list_count = event_count, .stride = 1};
    if (init_list_offsets(&(IdSequence){.lists = event_lists, .list_count = row_count}, array,
                          budget) &&
        init_list_offsets(&ids, array->children[0], budget))
        arrow_names_init_array(names, &ids, array->children[0]->children[0], budget);
}

static void init_list_array(ColumnKind kind, ArrowNames *names, const Itemset *lists,
                            size_t list_count, struct ArrowArray *array, Budget *budget)
{
    IdSequence ids = {.lists = lists, .list_count = list_count, .stride = 1};
    if (!init_list_offsets(&ids, array, budget))
        return;
    array = array->children[0];
    if (kind == COLUMN_EDGES) {
        arrow_node_init_array(array, ids.id_count, 1, EDGE_MEMBER_COUNT);
        for (ids.stride = EDGE_MEMBER_COUNT; ids.first_index < ids.stride - 1; ids.first_index++)
            arrow_names_init_id_array(&ids, array->children[ids.first_index], budget);
        array = array->children[ids.first_index];
    }
    arrow_names_init_array(names, &ids, array, budget);
}

/* Stores `value` in the rows from `begin` to `end` of `values`, in the type that `kind` has. */
static inline void fill_values(ColumnKind kind, void *values, size_t begin, size_t end,
                               double value)
{
    if (kind >= COLUMN_MEASURE) {
        for (size_t row = begin; row < end; row++)
            ((double *)values)[row] = value;
    } else if (kind >= COLUMN_COUNT) {
        for (size_t row = begin; row < end; row++)
            ((int64_t *)values)[row] = (int64_t)value;
    } else {
        for (size_t row = begin; row < end; row++)
            ((uint32_t *)values)[row] = (uint32_t)value;
    }
}

/*
 * Transposes `batch` into `column_values`: one number, name id or Itemset per row. The lists in
 * PatternBatch.itemsets are omitted.
 */
static void transpose_batch(const ArrowEncoder *arrow, const PatternBatch *batch,
                            void *const *column_values)
{
    for (size_t row = 0, end = 0; row < batch->n_rows; row = end) {
        end = pattern_batch_find_run_end(batch, row);
        PatternRecord record;
        pattern_batch_load_record(batch, arrow->result, row, &record);
        for (guint i = 0; i < arrow->stream->columns->len; i++) {
            const Column *column = &get_flat_column(arrow->stream, i)->column;
            if (!column_is_list(column))
                fill_values(column->kind, column_values[i], row, end,
                            column_get_value(column, &record));
            else if (batch->itemsets == nullptr)
                ((Itemset *)column_values[i])[row] =
                    column_get_list(column, arrow->result, &record);
        }
    }
}

/* Returns the array that transpose_batch() fills for `column`. A numeric one belongs to `array`. */
static void *allocate_column_values(const Column *column, const PatternBatch *batch,
                                    struct ArrowArray *array, Budget *budget)
{
    if (column_is_list(column))
        return batch->itemsets == nullptr ? budget_alloc(budget, batch->n_rows, sizeof(Itemset))
                                          : nullptr;
    if (column->kind < COLUMN_COUNT)
        return budget_alloc(budget, batch->n_rows, sizeof(uint32_t));
    arrow_node_init_array(array, batch->n_rows, 2, 0);
    return arrow_node_allocate_buffer(array, 1, batch->n_rows, sizeof(int64_t), budget);
}

static void encode_batch(RowEncoder *encoder, unsigned worker, const PatternBatch *batch)
{
    ArrowEncoder *arrow = (ArrowEncoder *)encoder;
    const BatchStream *stream = arrow->stream;
    Budget *budget = arrow->result->budget;
    struct ArrowArray *record_batch = &arrow->worker_batches[worker];
    arrow_node_init_array(record_batch, batch->n_rows, 1, stream->columns->len);
    g_autofree void **column_values = g_new0(void *, stream->columns->len);
    for (guint i = 0; i < stream->columns->len; i++)
        column_values[i] = allocate_column_values(&get_flat_column(stream, i)->column, batch,
                                                  record_batch->children[i], budget);
    if (!budget_is_stopped(budget))
        transpose_batch(arrow, batch, column_values);
    for (guint i = 0; i < stream->columns->len; i++) {
        const Column *column = &get_flat_column(stream, i)->column;
        ArrowNames *names = stream->names->pdata[i];
        budget_auto void *values = names != nullptr ? column_values[i] : nullptr;
        if (names == nullptr || budget_is_stopped(budget))
            continue;
        if (column->kind == COLUMN_EVENTS) {
            init_events_array(names, values, batch->n_rows, record_batch->children[i], budget);
        } else if (column_is_list(column)) {
            init_list_array(column->kind, names, values != nullptr ? values : batch->itemsets,
                            batch->n_rows, record_batch->children[i], budget);
        } else {
            Itemset name_ids = {values, (uint32_t)batch->n_rows, 0};
            arrow_names_init_array(names, &(IdSequence){&name_ids, 1, batch->n_rows, 0, 1},
                                   record_batch->children[i], budget);
        }
    }
}

static void append_batch(RowEncoder *encoder, unsigned worker)
{
    ArrowEncoder *arrow = (ArrowEncoder *)encoder;
    g_array_append_val(arrow->stream->batches, arrow->worker_batches[worker]);
    arrow->worker_batches[worker].release = nullptr;
}

/* Appends an empty batch to a stream without batches, so that each column has an array. */
static void finish_stream(RowEncoder *encoder, [[maybe_unused]] const QueryResult *result)
{
    if (((ArrowEncoder *)encoder)->stream->batches->len > 0)
        return;
    encode_batch(encoder, 0, &(PatternBatch){});
    append_batch(encoder, 0);
}

static void free_encoder(RowEncoder *encoder)
{
    ArrowEncoder *arrow = (ArrowEncoder *)encoder;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++)
        arrow_node_release_array(&arrow->worker_batches[worker]);
    g_free(arrow);
}

static int get_stream_schema(struct ArrowArrayStream *arrow_stream, struct ArrowSchema *schema)
{
    const BatchStream *stream = arrow_stream->private_data;
    arrow_node_init_schema(schema, "+s", "", stream->columns->len);
    for (guint i = 0; i < stream->columns->len; i++)
        init_column_schema(get_flat_column(stream, i), stream->names->pdata[i],
                           schema->children[i]);
    return 0;
}

static int get_next_batch(struct ArrowArrayStream *arrow_stream, struct ArrowArray *batch)
{
    BatchStream *stream = arrow_stream->private_data;
    *batch = (struct ArrowArray){};
    if (stream->next_batch_index < stream->batches->len) {
        struct ArrowArray *stored_batch =
            &g_array_index(stream->batches, struct ArrowArray, stream->next_batch_index++);
        *batch = *stored_batch;
        stored_batch->release = nullptr;
    }
    return 0;
}

static const char *get_stream_error([[maybe_unused]] struct ArrowArrayStream *arrow_stream)
{
    return nullptr;
}

static void release_stream(struct ArrowArrayStream *arrow_stream)
{
    BatchStream *stream = arrow_stream->private_data;
    g_array_unref(stream->batches);
    g_ptr_array_unref(stream->names);
    g_array_unref(stream->columns);
    g_free(stream);
    arrow_stream->release = nullptr;
}

bool arrow_export_result(const QueryResult *result, FedmineTextType text_type,
                         bool prefers_integer_items, struct ArrowArrayStream *stream,
                         GError **error)
{
    if (text_type > FEDMINE_TEXT_DICTIONARY)
        return error_set(error, ERROR_BAD_REQUEST, "text_type %u is not a FedmineTextType",
                         text_type);
    BatchStream *batch_stream = g_new(BatchStream, 1);
    *batch_stream = (BatchStream){.columns = flat_columns_from_result(result),
                                  .names = g_ptr_array_new_with_free_func(arrow_names_unref),
                                  .batches = g_array_new(FALSE, FALSE, sizeof(struct ArrowArray))};
    g_array_set_clear_func(batch_stream->batches, arrow_node_release_array);
    *stream = (struct ArrowArrayStream){get_stream_schema, get_next_batch, get_stream_error,
                                        release_stream, batch_stream};
    for (guint i = 0; i < batch_stream->columns->len; i++)
        g_ptr_array_add(batch_stream->names, create_names(result, get_flat_column(batch_stream, i),
                                                          text_type, prefers_integer_items));
    ArrowEncoder *arrow = g_new0(ArrowEncoder, 1);
    arrow->encoder =
        (RowEncoder){BATCH_ROW_COUNT, encode_batch, append_batch, finish_stream, free_encoder};
    arrow->result = result;
    arrow->stream = batch_stream;
    bool ok = row_writer_write(result, &arrow->encoder, error);
    if (!ok)
        release_stream(stream);
    return ok;
}
