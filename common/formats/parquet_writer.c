#include "common/formats/parquet_writer.h"

#include "common/base/parallel.h"
#include "common/formats/json_writer.h"
#include "common/formats/parquet_pages.h"

enum { ROW_GROUP_ROWS = 1 << 16 };

/* The row group that one worker encodes. */
typedef struct {
    ParquetPageEncoder page_encoder;
    /* For each flat column, an array of Itemset for a list column, and otherwise of ValueRun. */
    Buffer *column_values;
    ParquetChunk *chunks; /* One entry per leaf. */
    Buffer bytes;
    size_t n_rows;
} RowGroup;

typedef struct {
    RowEncoder encoder;
    const QueryResult *result;
    Budget *budget;
    ByteSink sink;
    GArray *flat_columns, *leaves;
    ParquetRowGroups written_groups;
    RowGroup *worker_groups[PARALLEL_MAX_THREADS];
} ParquetEncoder;

static RowGroup *get_row_group(ParquetEncoder *parquet, unsigned worker)
{
    if (parquet->worker_groups[worker] != nullptr)
        return parquet->worker_groups[worker];
    RowGroup *group = g_new(RowGroup, 1);
    *group = (RowGroup){.column_values = g_new(Buffer, parquet->flat_columns->len),
                        .chunks = g_new0(ParquetChunk, parquet->leaves->len),
                        .bytes = {.budget = parquet->budget}};
    parquet_page_encoder_init(&group->page_encoder, parquet->result);
    for (guint i = 0; i < parquet->flat_columns->len; i++)
        group->column_values[i] = group->bytes;
    return parquet->worker_groups[worker] = group;
}

/* Appends `run` to the array `runs`, or extends the last run if its value is equal. */
static inline void append_run(Buffer *runs, ValueRun run)
{
    ValueRun *end = (ValueRun *)buffer_reserve(runs, sizeof run);
    if (end != nullptr && runs->size > 0 && end[-1].value == run.value) {
        end[-1].length += run.length;
    } else if (end != nullptr) {
        *end = run;
        runs->size += sizeof run;
    }
}

static inline void append_list(Buffer *lists, Itemset list)
{
    uint8_t *end = buffer_reserve(lists, sizeof list);
    if (end != nullptr)
        buffer_commit(lists, mempcpy(end, &list, sizeof list));
}

/* Transposes `batch` into `column_values`, except for the lists in PatternBatch.itemsets. */
static void collect_columns(const ParquetEncoder *parquet, const PatternBatch *batch,
                            Buffer *column_values)
{
    const GArray *flat_columns = parquet->flat_columns;
    for (guint i = 0; i < flat_columns->len; i++)
        column_values[i].size = 0;
    for (size_t row = 0, end = 0; row < batch->n_rows; row = end) {
        end = pattern_batch_find_run_end(batch, row);
        PatternRecord record;
        pattern_batch_load_record(batch, parquet->result, row, &record);
        for (guint i = 0; i < flat_columns->len; i++) {
            const Column *column = &g_array_index(flat_columns, FlatColumn, i).column;
            if (!column_is_list(column))
                append_run(&column_values[i],
                           (ValueRun){column_get_value(column, &record), end - row});
            else if (batch->itemsets == nullptr)
                append_list(&column_values[i], column_get_list(column, parquet->result, &record));
        }
    }
}

static void encode_row_group(RowEncoder *encoder, unsigned worker, const PatternBatch *batch)
{
    ParquetEncoder *parquet = (ParquetEncoder *)encoder;
    RowGroup *group = get_row_group(parquet, worker);
    group->bytes.size = 0;
    group->n_rows = batch->n_rows;
    collect_columns(parquet, batch, group->column_values);
    for (guint i = 0; i < parquet->leaves->len && !budget_is_stopped(parquet->budget); i++) {
        const ParquetLeaf *leaf = &g_array_index(parquet->leaves, ParquetLeaf, i);
        const Buffer *values = &group->column_values[leaf->column_index];
        const Itemset *lists =
            batch->itemsets != nullptr ? batch->itemsets : (const Itemset *)values->data;
        group->chunks[i] = column_is_list(&leaf->flat_column->column)
                               ? parquet_encode_lists(&group->page_encoder, leaf, lists,
                                                      batch->n_rows, &group->bytes)
                               : parquet_encode_runs(
                                     &group->page_encoder, leaf, (const ValueRun *)values->data,
                                     values->size / sizeof(ValueRun), batch->n_rows, &group->bytes);
    }
}

static void write_row_group(RowEncoder *encoder, unsigned worker)
{
    ParquetEncoder *parquet = (ParquetEncoder *)encoder;
    const RowGroup *group = parquet->worker_groups[worker];
    parquet_add_row_group(&parquet->written_groups, parquet->leaves, group->chunks, group->n_rows);
    row_encoder_write_bytes(parquet->sink, group->bytes.data, group->bytes.size, parquet->budget);
}

static void write_footer(RowEncoder *encoder, const QueryResult *result)
{
    const ParquetEncoder *parquet = (ParquetEncoder *)encoder;
    g_autofree char *metadata_json = json_writer_format_metadata(result);
    g_auto(Buffer) footer = {.budget = parquet->budget};
    parquet_put_footer(&footer, parquet->leaves, &parquet->written_groups, metadata_json);
    row_encoder_write_bytes(parquet->sink, footer.data, footer.size, parquet->budget);
}

static void free_encoder(RowEncoder *encoder)
{
    ParquetEncoder *parquet = (ParquetEncoder *)encoder;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        g_autofree RowGroup *group = parquet->worker_groups[worker];
        if (group == nullptr)
            continue;
        for (guint i = 0; i < parquet->flat_columns->len; i++)
            buffer_clear(&group->column_values[i]);
        parquet_page_encoder_clear(&group->page_encoder);
        buffer_clear(&group->bytes);
        g_free(group->column_values);
        g_free(group->chunks);
    }
    buffer_clear(&parquet->written_groups.metadata);
    g_array_unref(parquet->leaves);
    g_array_unref(parquet->flat_columns);
    g_free(parquet);
}

RowEncoder *parquet_encoder_new(const QueryResult *result, [[maybe_unused]] bool is_streamed,
                                ByteSink sink)
{
    ParquetEncoder *parquet = g_new(ParquetEncoder, 1);
    *parquet = (ParquetEncoder){
        .encoder = {ROW_GROUP_ROWS, encode_row_group, write_row_group, write_footer, free_encoder},
        .result = result,
        .budget = result->budget,
        .sink = sink,
        .flat_columns = flat_columns_from_result(result),
        .written_groups = {.metadata = {.budget = result->budget}}};
    parquet->leaves = parquet_list_leaves(parquet->flat_columns);
    row_encoder_write_bytes(sink, PARQUET_MAGIC, strlen(PARQUET_MAGIC), result->budget);
    return &parquet->encoder;
}
