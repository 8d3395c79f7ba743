#include "common/sources/graph_csv.h"

#include "common/base/error.h"
#include "common/sources/graph_table.h"

enum { HEADER_NO = 2 };

typedef struct {
    CsvScan scan;
    GraphTable *table;
    Row header;
    bool has_header;
} GraphCsvJob;

char *graph_csv_find_vertex_path(const SourceSpec *spec)
{
    static const char *const substitutions[][2] = {
        {"edges", "vertices"}, {"edges", "nodes"}, {"Edges", "Vertices"}, {"Edges", "Nodes"}};
    const char *source = source_option_get_string(spec, SETTING_SOURCE);
    if (source_option_get_string(spec, SETTING_VERTEX_FILE) != nullptr || source == nullptr)
        return g_strdup(source_option_get_string(spec, SETTING_VERTEX_FILE));
    for (size_t i = 0; i < G_N_ELEMENTS(substitutions); i++) {
        const char *match = g_strrstr(source, substitutions[i][0]);
        if (match == nullptr || strchr(match, '/') != nullptr)
            continue;
        g_autofree char *path =
            g_strdup_printf("%.*s%s%s", (int)(match - source), source, substitutions[i][1],
                            match + strlen(substitutions[i][0]));
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return nullptr;
}

static size_t find_header(const CsvSample *sample, const SourceSpec *spec, GraphRowKind row_kind)
{
    for (size_t i = 0; i < MIN(sample->n_rows, CSV_SAMPLE_MAX_TITLE_ROWS); i++) {
        if (graph_columns_match(spec, row_kind, sample->rows[i]))
            return i;
    }
    return csv_sample_find_table_start(sample);
}

bool graph_csv_is_edge_table(const CsvSample *sample, const SourceSpec *spec)
{
    return graph_columns_is_edge_table(spec,
                                       sample->rows[find_header(sample, spec, ROW_KIND_EDGE)]);
}

static bool add_graph_row(void *context, Row row, GError **error)
{
    const GraphCsvJob *job = context;
    size_t width = row_get_used_column_count(job->header);
    if (row.n_cells < width || row_get_used_column_count(row) > job->header.n_cells) {
        error_set(error, ERROR_BAD_DATA, "the row has %zu cells, but the table has %zu columns",
                  row.n_cells, width);
        return error_append_row(error, "row", row);
    }
    /* A concatenated file may repeat the header row, so each row is compared with the header. */
    bool is_header = job->has_header;
    for (size_t column = 0; is_header && column < width; column++)
        is_header = cell_equal(job->header.cells[column], row_get_cell(row, column));
    return is_header || graph_table_add_row(job->table, row, job->scan.row_begin, error);
}

/*
 * Fails if the columns are specified only by position and --header is not set, because the first
 * row is then ambiguous.
 */
static bool detect_header(const SourceSpec *spec, GraphRowKind row_kind, Row top_row,
                          bool *has_header, GError **error)
{
    unsigned header_option = source_option_get_choice(spec, SETTING_HEADER);
    g_autofree Cell *empty_cells = g_new(Cell, top_row.n_cells);
    for (size_t column = 0; column < top_row.n_cells; column++)
        empty_cells[column] = cell_from_string("");
    *has_header = header_option != HEADER_NO;
    return header_option != 0 ||
           !graph_columns_match(spec, row_kind, (Row){empty_cells, top_row.n_cells}) ||
           error_set(error, ERROR_BAD_DATA,
                     "the first row could be column names or data; specify --header yes or no");
}

static bool read_rows(GraphTable *table, GraphRowKind row_kind, const TextFile *file,
                      const CsvSample *sample, const ReadContext *read_context, GError **error)
{
    if (sample->n_rows == 0)
        return error_set(error, ERROR_BAD_DATA, "%s is empty", file->name);
    size_t header_row = find_header(sample, read_context->spec, row_kind);
    GraphCsvJob job = {.table = table, .header = sample->rows[header_row]};
    if (!detect_header(read_context->spec, row_kind, job.header, &job.has_header, error) ||
        !graph_table_start(table, row_kind, job.header, error)) {
        g_prefix_error(error, "%s: ", file->name);
        return false;
    }
    job.scan = (CsvScan){.file = file,
                         .delimiter = sample->delimiter,
                         .begin = sample->row_offsets[header_row + job.has_header],
                         .end = file->end,
                         .handler = add_graph_row,
                         .context = &job,
                         .budget = read_context->budget};
    if (!csv_records_scan(&job.scan, error))
        return false;
    uint64_t offset = 0;
    if (!job.has_header || graph_table_check_units(table, &offset, error))
        return true;
    text_file_add_error_location(file, offset, error);
    return false;
}

static TextFile *read_vertices(GraphTable *table, char delimiter, const ReadContext *read_context,
                               GError **error)
{
    g_autofree char *name = g_filename_display_basename(read_context->vertex_path);
    g_autoptr(TextFile) file =
        text_file_open(read_context->vertex_path, name, read_context_get_text_options(read_context),
                       read_context->budget, error);
    g_autoptr(CsvSample) sample =
        file != nullptr ? csv_sample_new(file, delimiter, nullptr, read_context->budget, error)
                        : nullptr;
    return sample != nullptr && read_rows(table, ROW_KIND_VERTEX, file, sample, read_context, error)
               ? g_steal_pointer(&file)
               : nullptr;
}

Snapshot *graph_csv_read(const TextFile *file, const CsvSample *sample, char delimiter,
                         const ReadContext *read_context, GError **error)
{
    g_autoptr(GraphTable) table = graph_table_new(read_context);
    g_autoptr(TextFile) vertices = nullptr;
    if (read_context->vertex_path == nullptr &&
        !source_options_check_unset(read_context->spec, SETTING_VERTEX_FILE, SETTING_VERTEX_FILE,
                                    "edges that are not in a local file", error))
        return nullptr;
    if (!read_rows(table, ROW_KIND_EDGE, file, sample, read_context, error) ||
        (read_context->vertex_path != nullptr &&
         (vertices = read_vertices(table, delimiter, read_context, error)) == nullptr))
        return nullptr;
    RowLocation error_position;
    Snapshot *snapshot = graph_table_finish(table, &error_position, error);
    if (snapshot == nullptr && !budget_is_stopped(read_context->budget))
        text_file_add_error_location(error_position.row_kind == ROW_KIND_EDGE ? file : vertices,
                                     error_position.position, error);
    return snapshot;
}
