#include "common/sources/table_reader.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/sources/comment_row.h"
#include "common/sources/explicit_reading.h"
#include "common/sources/reading_check.h"
#include "common/sources/reading_choices.h"
#include "common/sources/sample_repair.h"
#include "common/sources/table_inference.h"
#include "common/sources/title_detection.h"
#include "common/text/number.h"

typedef struct {
    const TableInput *input;
    TablePart parts[PARALLEL_MAX_THREADS];
    GError *errors[PARALLEL_MAX_THREADS];
} ParallelScan;

static void scan_part(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    ParallelScan *scan = context;
    /* The copy keeps the row counter, which changes with every row, off shared cache lines. */
    TablePart part = scan->parts[index];
    part.importer = table_importer_new(part.job->plan, part.job->read_context);
    scan->input->scan_part(scan->input, &part, &scan->errors[index]);
    scan->parts[index] = part;
}

static TableImporter *read_in_parts(const TableInput *input, const TableJob *job, unsigned n_parts,
                                    GError **error)
{
    g_autofree ParallelScan *scan = g_new0(ParallelScan, 1);
    scan->input = input;
    for (unsigned i = 0; i < n_parts; i++)
        scan->parts[i] = (TablePart){.job = job,
                                     .index = i,
                                     .n_parts = n_parts,
                                     .joined_row = {.budget = job->read_context->budget}};
    parallel_for(n_parts, n_parts, scan_part, scan);
    bool ok = true;
    for (unsigned i = 0; ok && i < n_parts; i++) {
        ok = scan->errors[i] == nullptr;
        if (!ok)
            g_propagate_error(error, g_steal_pointer(&scan->errors[i]));
    }
    ok = ok && table_parts_finish(scan->parts, n_parts, error);
    g_autoptr(TableImporter) importer = table_importer_new(job->plan, job->read_context);
    uint64_t n_rows = 0;
    for (unsigned i = 0; i < n_parts; i++) {
        ok = ok && table_importer_merge(importer, scan->parts[i].importer, error);
        n_rows += scan->parts[i].n_rows;
        g_clear_error(&scan->errors[i]);
        table_part_clear(&scan->parts[i]);
    }
    if (job->read_context->report != nullptr)
        job->read_context->report->n_rows = n_rows;
    return ok ? g_steal_pointer(&importer) : nullptr;
}

static GPtrArray *read_rows(const TableInput *input, const TableJob *job, GError **error)
{
    /* An id is filled down from any earlier row, so such a table cannot be split. */
    unsigned n_parts =
        job->plan->filled_columns != nullptr ? 1 : input->count_parts(input, job->first_row);
    g_autoptr(TableImporter) importer =
        n_parts > 1 ? read_in_parts(input, job, n_parts, nullptr) : nullptr;
    if (importer == nullptr && (importer = read_in_parts(input, job, 1, error)) == nullptr)
        return nullptr;
    table_importer_count_skipped(importer, SKIP_TITLE, job->first_row - (job->header.n_cells > 0));
    return table_importer_build_parts(importer, error);
}

/* Reads the rows, and reads them again for as long as their items correct the plan of `reading`. */
static GPtrArray *read_verified_rows(const TableInput *input, TableReading *reading,
                                     const TableJob *job, GError **error)
{
    for (;;) {
        g_autoptr(GPtrArray) parts = read_rows(input, job, error);
        ReadingCheckResult result = parts != nullptr
                                        ? reading_check_parts(reading, input, job, parts, error)
                                        : READING_FAILED;
        if (result != READING_CORRECTED)
            return result == READING_CONFIRMED ? g_steal_pointer(&parts) : nullptr;
    }
}

/* Fails if `input` consists of one row that could be the header of a table without data rows. */
static bool check_single_row(const TableInput *input, const ReadContext *read_context,
                             const Snapshot *snapshot, GError **error)
{
    const TableSample *sample = input->sample;
    const SourceSpec *spec = read_context->spec;
    size_t column_count = row_get_used_column_count(sample->rows[0]);
    /* The names in a header are distinct, so each would have become one item. */
    if (sample->n_rows > 1 || !sample->is_complete || sample->is_space_separated ||
        column_count < 2 || snapshot->n_entries != column_count ||
        source_option_get_string(spec, SETTING_HEADER) != nullptr ||
        table_layout_from_spec(spec) != LAYOUT_UNKNOWN || source_spec_uses_legacy_rules(spec))
        return true;
    error_set(error, ERROR_BAD_DATA,
              "%s: the only row could be a basket or the header of an empty table; specify "
              "--layout baskets or --layout onehot",
              read_context->name);
    for (int has_header = 0; has_header <= 1; has_header++) {
        g_autoptr(GPtrArray) options = g_ptr_array_new();
        g_ptr_array_add(options, (char *)"layout");
        g_ptr_array_add(options, (char *)(has_header ? "onehot" : "baskets"));
        reading_choices_append(error, has_header ? "a header and no baskets" : "one basket",
                               options);
    }
    return false;
}

/*
 * Reads baskets from a table without a header. If title detection then classifies the first rows as
 * a title, reads the table again without those rows.
 */
static GPtrArray *read_headerless_baskets(const TableInput *input, TableReading *reading,
                                          TableJob *job, GError **error)
{
    const SourceSpec *spec = job->read_context->spec;
    g_autoptr(GPtrArray) parts = read_verified_rows(input, reading, job, error);
    if (parts == nullptr)
        return nullptr;
    Snapshot *snapshot = ((SourcePart *)parts->pdata[0])->snapshot;
    if (!check_single_row(input, job->read_context, snapshot, error))
        return nullptr;
    size_t n_title_rows = title_detection_count_lines(
        snapshot, input->file, input->file != nullptr ? input->row_offsets[job->first_row] : 0,
        spec);
    if (n_title_rows > 0 && job->first_row + n_title_rows <= input->sample->n_rows) {
        g_clear_pointer(&parts, g_ptr_array_unref);
        job->first_row += n_title_rows;
        parts = read_verified_rows(input, reading, job, error);
    }
    return parts != nullptr && title_detection_check_first_basket(
                                   ((SourcePart *)parts->pdata[0])->snapshot, job->read_context,
                                   input->sample->is_space_separated, error)
               ? g_steal_pointer(&parts)
               : nullptr;
}

/* Returns the reading of `input`, which refers to `*shape`. Sets `job->split_list_column`. */
static TableReading *infer_reading(const TableInput *input, const ReadContext *read_context,
                                   TableShape *shape, TableJob *job, GError **error)
{
    const SourceSpec *spec = read_context->spec;
    TableSample *sample = input->sample;
    job->split_list_column = NO_COLUMN;
    if (input->delimiter != '\0' && !source_spec_uses_legacy_rules(spec) &&
        ((g_strcmp0(source_option_get_string(spec, SETTING_ITEM_SYNTAX), "text") != 0 &&
          !sample_repair_join_lists(sample, input->delimiter, &job->split_list_column, error)) ||
         (g_strcmp0(source_option_get_string(spec, SETTING_HEADER), "no") != 0 &&
          !sample_repair_name_row_numbers(sample, error))))
        return nullptr;
    *shape = table_shape_measure(sample, spec, read_context->name);
    TableReading *reading = table_inference_choose_reading(shape, input->default_layout, error);
    if (reading == nullptr)
        g_prefix_error(error, "%s: ", read_context->name);
    return reading;
}

bool table_reader_test_plain(const TableInput *input, const ReadContext *read_context,
                             bool *is_plain, GError **error)
{
    TableShape shape;
    g_autoptr(TableReading) reading =
        infer_reading(input, read_context, &shape, &(TableJob){}, error);
    if (reading == nullptr)
        return false;
    const TablePlan *plan = reading->plan;
    *is_plain = plan->layout == LAYOUT_BASKETS && !table_reading_has_header(reading) &&
                plan->n_items == plan->n_columns && plan->padding.length == 0 &&
                !plan->has_quantities && !table_plan_changes_cells(plan);
    for (size_t i = 0; i < plan->n_items; i++)
        *is_plain &= !plan->items[i].has_lists;
    return true;
}

static bool is_number(Cell cell)
{
    return number_parse(cell, DECIMAL_POINT, &(double){}, nullptr);
}

/*
 * Returns whether the column names of `job`, such as the 0,1 that pandas writes for unnamed
 * columns, are values that a data row of `sample` could also have.
 */
static bool is_header_valid_data(const TableJob *job, const TableSample *sample)
{
    size_t valid_name_count = 0;
    for (size_t column = 0; column < job->header.n_cells; column++) {
        Cell name = row_get_cell(job->header, column);
        bool is_valid = is_number(name);
        if (is_valid && job->has_defined_names)
            return true;
        is_valid &= job->plan->layout != LAYOUT_ONEHOT || cell_is_boolean(name);
        /* A site that infers nothing must not let one row change how another is read. */
        for (size_t row = job->first_row; is_valid && row < sample->n_rows &&
                                          source_spec_allows_inference(job->read_context->spec);
             row++) {
            Cell cell = row_get_cell(sample->rows[row], column);
            is_valid = cell.length == 0 || is_number(cell);
        }
        valid_name_count += is_valid;
    }
    return valid_name_count == job->header.n_cells &&
           !source_spec_uses_legacy_rules(job->read_context->spec);
}

/* Makes `job`, whose header is set, read the rows that start with `sample` with `plan`. */
static void attach_plan(TableJob *job, TablePlan *plan, const TableSample *sample)
{
    if (plan->decimal_mark == DECIMAL_PREFER_POINT && job->delimiter == ';')
        plan->decimal_mark = DECIMAL_UNKNOWN;
    job->plan = plan;
    job->is_header_valid_data = job->header.n_cells > 0 && is_header_valid_data(job, sample);
    table_job_mark_special_bytes(job);
}

GPtrArray *table_reader_read(const TableInput *input, ReadContext *read_context, GError **error)
{
    if (input->sample->n_rows == 0)
        return read_context_wrap_snapshot(snapshot_new(nullptr, 0, read_context->budget, error));
    TableShape shape;
    TableJob job = {.read_context = read_context,
                    .delimiter = input->delimiter,
                    .has_defined_names = input->sample->has_names};
    if (!source_spec_allows_inference(read_context->spec)) {
        g_autoptr(TablePlan) plan =
            explicit_reading_create_plan(input->sample, input->default_layout, &job, error);
        if (plan == nullptr)
            return nullptr;
        attach_plan(&job, plan, input->sample);
        return read_rows(input, &job, error);
    }
    job.skips_comments =
        !job.has_defined_names && comment_row_is_skipping_enabled(read_context->spec);
    size_t original_indexes[SAMPLE_MAX_ROWS];
    if (job.skips_comments)
        comment_row_remove_from_sample(input->sample, input->delimiter, original_indexes);
    g_autoptr(TableReading) reading = infer_reading(input, read_context, &shape, &job, error);
    if (reading == nullptr)
        return nullptr;
    TablePlan *plan = reading->plan;
    job.first_row = table_reading_get_first_row(reading);
    if (job.skips_comments && job.first_row > 0)
        job.first_row = original_indexes[job.first_row - 1] + 1;
    job.header = reading->body.names;
    attach_plan(&job, plan, input->sample);
    bool may_have_title = plan->layout == LAYOUT_BASKETS && job.header.n_cells == 0 &&
                          plan->n_basket_columns == 0 &&
                          source_options_check_unset(read_context->spec, SETTING_SITE_COLUMN,
                                                     SETTING_WHERE, "", nullptr);
    GPtrArray *parts = may_have_title ? read_headerless_baskets(input, reading, &job, error)
                                      : read_verified_rows(input, reading, &job, error);
    table_reading_describe(reading, read_context->report);
    return parts;
}
