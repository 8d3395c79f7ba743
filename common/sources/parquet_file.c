/* common/sources/parquet_file.c: reads a Parquet file as Arrow batches, which DuckDB decodes. */
#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/base/parallel.h"
#include "common/sources/arrow_source.h"
#include "common/sources/duckdb_session.h"
#include "common/sources/file_format.h"

constexpr size_t INITIAL_DECODER_BYTES = 64 << 20;
constexpr uint64_t MIN_PART_ROWS = 100000;
/* DuckDB's virtual column with the 0-based row index, unless the file has a column of this name. */
#define ROW_INDEX_COLUMN "file_row_number"

typedef struct {
    DuckSession session;
    struct ArrowSchema schema;
    uint64_t row_count;
} ParquetTable;

static void clear_table(ParquetTable *table)
{
    if (table->schema.release != nullptr)
        table->schema.release(&table->schema);
    duck_session_close(&table->session);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParquetTable, clear_table)

static bool read_schema(ParquetTable *table, GError **error)
{
    g_auto(DuckQuery) query = {};
    g_autofree char *sql = g_strdup_printf("FROM %s LIMIT 0", table->session.table_sql);
    return duck_query_start(&query, &table->session, sql, error) &&
           duck_query_get_schema(&query, &table->schema, error);
}

static bool read_row_count(ParquetTable *table, GError **error)
{
    g_auto(DuckQuery) query = {};
    g_autofree char *sql = g_strdup_printf("SELECT count(*) FROM %s", table->session.table_sql);
    if (!duck_query_start(&query, &table->session, sql, error) ||
        !duck_query_fetch_batch(&query, error))
        return false;
    table->row_count = query.row_count > 0 ? *(const uint64_t *)query.columns[0]->buffers[1] : 0;
    /* Each row would take at least one byte as CSV. */
    return text_file_check_expansion(table->session.file, table->row_count, error);
}

static unsigned count_parts(const ParquetTable *table)
{
    /* ROW_INDEX_COLUMN restarts in each file of a directory. */
    if (table->session.is_directory)
        return 1;
    for (int64_t i = 0; i < table->schema.n_children; i++) {
        if (g_ascii_strcasecmp(table->schema.children[i]->name, ROW_INDEX_COLUMN) == 0)
            return 1;
    }
    return (unsigned)MIN(table->row_count / MIN_PART_ROWS, PARALLEL_MAX_THREADS);
}

/* Returns the query for the used columns of `row_count` rows from `first_index` on. */
static char *format_part_query(const ParquetTable *table, const ArrowScan *scan,
                               uint64_t first_index, uint64_t row_count)
{
    GString *sql = g_string_new("SELECT ");
    size_t column_count = 0;
    for (int64_t i = 0; i < table->schema.n_children; i++) {
        if (scan->used_fields[i])
            g_string_append_printf(sql, "%s#%" PRId64, column_count++ > 0 ? ", " : "", i + 1);
    }
    /* The constant keeps the query valid if no column is used. */
    g_string_append_printf(sql, "%s FROM %s", column_count > 0 ? "" : "0",
                           table->session.table_sql);
    if (row_count < table->row_count)
        g_string_append_printf(
            sql, " WHERE " ROW_INDEX_COLUMN " >= %" PRIu64 " AND " ROW_INDEX_COLUMN " < %" PRIu64,
            first_index, first_index + row_count);
    return g_string_free(sql, false);
}

static bool scan_batches(void *context, ArrowScan *scan, GError **error)
{
    const ParquetTable *table = context;
    const RowScan *row_scan = scan->row_scan;
    uint64_t first_index = table->row_count * row_scan->part_index / row_scan->n_parts;
    uint64_t end_index = table->row_count * (row_scan->part_index + 1) / row_scan->n_parts;
    g_autofree char *sql = format_part_query(table, scan, first_index, end_index - first_index);
    g_autofree struct ArrowArray **columns = g_new0(struct ArrowArray *, table->schema.n_children);
    g_auto(DuckQuery) query = {};
    if (!duck_query_start(&query, &table->session, sql, error))
        return false;
    scan->next_row_number = first_index + 1;
    while (!row_scan->is_done) {
        if (!duck_query_fetch_batch(&query, error))
            return false;
        if (query.row_count == 0)
            return scan->next_row_number == end_index + 1 ||
                   error_set(error, ERROR_BAD_DATA,
                             "%s: the Parquet data is corrupt; the number of rows differs from the "
                             "declared number",
                             table->session.file->name);
        for (int64_t field = 0, column = 0; field < table->schema.n_children; field++)
            columns[field] = scan->used_fields[field] ? query.columns[column++] : nullptr;
        if (!arrow_scan_add_batch(scan, columns, 0, query.row_count, error))
            return false;
    }
    return true;
}

static GPtrArray *read_with_memory_limit(const TextFile *file, size_t decoder_bytes,
                                         ReadContext *read_context, GError **error)
{
    g_auto(ParquetTable) table = {};
    if (!duck_session_open(&table.session, file, decoder_bytes, read_context->budget, error) ||
        !read_schema(&table, error) || !read_row_count(&table, error))
        return nullptr;
    return arrow_source_read(
        &(ArrowSource){&table.schema, count_parts(&table), scan_batches, &table}, read_context,
        error);
}

/*
 * DuckDB cannot allocate from a budget, so its memory limit is charged in advance. The limit starts
 * small, to leave memory to other jobs, and grows up to half the budget if DuckDB exceeds it.
 */
static GPtrArray *read_parquet(const TextFile *file, ReadContext *read_context, GError **error)
{
    size_t max_decoder_bytes =
        MIN(read_context->budget->memory_limit_bytes, memory_pool_get_capacity()) / 2;
    int detail_count = (int)read_context->report->details->len;
    for (size_t decoder_bytes = INITIAL_DECODER_BYTES;; decoder_bytes *= 4) {
        g_autoptr(GError) cause = nullptr;
        GPtrArray *parts = read_with_memory_limit(file, MIN(decoder_bytes, max_decoder_bytes),
                                                  read_context, &cause);
        if (parts != nullptr)
            return parts;
        if (!g_error_matches(cause, FEDMINE_ERROR, ERROR_MEMORY_LIMIT) ||
            budget_is_stopped(read_context->budget) || decoder_bytes >= max_decoder_bytes) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return nullptr;
        }
        g_ptr_array_set_size(read_context->report->details, detail_count);
    }
}

const FileFormat parquet_file_format = {.display_name = "Parquet",
                                        .extensions = (const char *const[]){".parquet", nullptr},
                                        .signature = "PAR1\x15",
                                        .content = CONTENT_TABLE,
                                        .is_binary = true,
                                        .read = read_parquet};
