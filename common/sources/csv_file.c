/* common/sources/csv_file.c: reads a table of baskets or graph edges from a CSV file. */
#include "common/base/error.h"
#include "common/sources/comment_row.h"
#include "common/sources/explicit_reading.h"
#include "common/sources/file_format.h"
#include "common/sources/graph_columns.h"
#include "common/sources/graph_csv.h"
#include "common/sources/reading_choices.h"
#include "common/sources/table_inference.h"
#include "common/sources/table_reader.h"

typedef struct {
    TableInput input;
    unsigned threads;
} CsvInput;

typedef struct {
    CsvScan scan;
    size_t column;
    TextKey first_id;
    unsigned n_rows;
} SplitSearch;

static bool skip_first_basket(void *context, Row row, [[maybe_unused]] GError **error)
{
    enum { MAX_ROWS = 10000 };
    SplitSearch *search = context;
    Cell cell = row_get_cell(row, search->column);
    TextKey id = cell.length > 0 ? text_key_from_text(cell.text, cell.length) : (TextKey){0};
    if (search->n_rows++ == 0)
        search->first_id = id;
    search->scan.is_done = !text_key_equal(id, search->first_id) || search->n_rows == MAX_ROWS;
    return true;
}

/*
 * Returns a split offset between two baskets if possible, so that the parts of a grouped file need
 * no merging.
 */
static uint64_t find_split_offset(const CsvInput *csv, const TablePart *part, size_t index)
{
    const TextFile *file = csv->input.file;
    const TablePlan *plan = part->job->plan;
    uint64_t begin = csv->input.row_offsets[part->job->first_row];
    uint64_t split_offset = text_file_find_part_start(file, begin, index, part->n_parts);
    if (index == 0 || index == part->n_parts || plan->n_basket_columns == 0)
        return split_offset;
    SplitSearch search = {.column = plan->basket_columns[plan->n_basket_columns - 1]};
    search.scan = (CsvScan){.file = file,
                            .delimiter = csv->input.delimiter,
                            .begin = split_offset,
                            .end = text_file_find_part_start(file, begin, index + 1, part->n_parts),
                            .handler = skip_first_basket,
                            .context = &search,
                            .budget = part->job->read_context->budget};
    return csv_records_scan(&search.scan, nullptr) && search.scan.is_done ? search.scan.row_begin
                                                                          : split_offset;
}

static unsigned count_parts(const TableInput *input, size_t first_row)
{
    return text_file_count_parts(input->file, input->row_offsets[first_row],
                                 ((const CsvInput *)input)->threads);
}

/*
 * Scans the rows of `part`. A split inside a quoted cell makes the preceding part fail, so the
 * success of all parts proves that the splits are valid.
 */
static bool scan_part(const TableInput *input, TablePart *part, GError **error)
{
    const CsvInput *csv = (const CsvInput *)input;
    CsvScan scan = {.file = input->file,
                    .delimiter = csv->input.delimiter,
                    .begin = find_split_offset(csv, part, part->index),
                    .end = find_split_offset(csv, part, part->index + 1),
                    .handler = table_part_add_row,
                    .context = part,
                    .budget = part->job->read_context->budget};
    bool ok = csv_records_scan(&scan, error);
    part->n_empty_rows = scan.n_empty_rows;
    return ok;
}

static bool parse_delimiter_option(const SourceSpec *spec, char *delimiter, GError **error)
{
    const char *text = source_option_get_string(spec, SETTING_DELIMITER);
    if (text == nullptr)
        return true;
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    else if (strcmp(text, "space") == 0)
        text = " ";
    else if (strcmp(text, "semicolon") == 0)
        text = ";";
    *delimiter = text[0];
    return (text[1] == '\0' && strchr("\"\r\n", text[0]) == nullptr) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "delimiter: expected one ASCII character, tab, space or semicolon");
}

static TableSample *copy_sample(const CsvSample *csv_sample, const TextFile *file, Budget *budget,
                                GError **error)
{
    g_autoptr(TableSample) sample = table_sample_new(budget);
    for (size_t i = 0; i < csv_sample->n_rows; i++) {
        if (!table_sample_add_row(sample, csv_sample->rows[i], error))
            return nullptr;
    }
    sample->is_complete = csv_sample->row_offsets[csv_sample->n_rows] == file->end;
    return g_steal_pointer(&sample);
}

static const struct {
    char delimiter;
    const char *name, *option_value;
} common_delimiters[] = {
    {',', "comma", ","}, {';', "semicolon", ";"}, {'\t', "tab", "tab"}, {'|', "bar", "|"}};

static void describe_delimiter(char delimiter, ReadReport *report)
{
    for (size_t i = 0; i < G_N_ELEMENTS(common_delimiters); i++) {
        if (common_delimiters[i].delimiter == delimiter) {
            read_report_add_detail(report, "%s-delimited", common_delimiters[i].name);
            return;
        }
    }
    read_report_add_detail(report, "delimited by \"%c\"", delimiter);
}

/* Appends to `error` the readings that fit under each delimiter that splits some row of `file`. */
static void append_delimiter_readings(const TextFile *file, const ReadContext *read_context,
                                      GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(common_delimiters); i++) {
        g_autoptr(CsvSample) csv_sample = csv_sample_new(file, common_delimiters[i].delimiter,
                                                         nullptr, read_context->budget, nullptr);
        if (csv_sample == nullptr || csv_sample->n_rows == 0 ||
            csv_sample->rows[csv_sample_find_table_start(csv_sample)].n_cells < 2)
            continue;
        g_autoptr(TableSample) sample =
            copy_sample(csv_sample, file, read_context->budget, nullptr);
        if (sample == nullptr)
            return;
        TableShape shape = table_shape_measure(sample, read_context->spec, file->name);
        table_inference_append_readings(&shape, "delimiter", common_delimiters[i].option_value,
                                        error);
    }
}

static void append_format_reading(const char *description, const char *format, GError **error)
{
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    g_ptr_array_add(options, (char *)"source-format");
    g_ptr_array_add(options, (char *)format);
    reading_choices_append(error, description, options);
}

/*
 * Fails if `file` was detected as CSV only because a few lines contain a delimiter, while most
 * lines could be space-separated baskets.
 */
static bool check_space_separation(const TextFile *file, const CsvSample *sample,
                                   const SourceSpec *spec, GError **error)
{
    if (source_spec_uses_legacy_rules(spec) || file_format_has_extension(file->name, ".csv") ||
        file_format_has_extension(file->name, ".tsv") ||
        source_option_get_string(spec, SETTING_SOURCE_FORMAT) != nullptr ||
        source_option_get_string(spec, SETTING_DELIMITER) != nullptr)
        return true;
    size_t delimited_row_count = 0;
    size_t spaced_row_count = 0;
    for (const Row *row = sample->rows + row_list_count_comments(sample->rows, sample->n_rows);
         row < sample->rows + sample->n_rows; row++) {
        delimited_row_count += row->n_cells > 1;
        spaced_row_count += row->n_cells == 1 && !row_is_comment(*row, sample->delimiter) &&
                            memchr(row->cells[0].text, ' ', row->cells[0].length) != nullptr;
    }
    if (delimited_row_count == 0 || spaced_row_count <= 2 * delimited_row_count)
        return true;
    error_set(error, ERROR_BAD_DATA,
              "%s: most lines contain spaces but no delimiter, so either could separate the items; "
              "specify --source-format fimi or --source-format csv",
              file->name);
    csv_sample_append_to_error(sample, error);
    append_format_reading("space-separated items", "fimi", error);
    append_format_reading("delimited items", "csv", error);
    return false;
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    char delimiter = file_format_has_extension(file->name, ".tsv") ? '\t' : '\0';
    if (!parse_delimiter_option(read_context->spec, &delimiter, error))
        return nullptr;
    bool allows_inference = source_spec_allows_inference(read_context->spec);
    if (delimiter == '\0' && !allows_inference) {
        /* Reading with the wrong delimiter fails only if the options refer to a column. */
        if (source_options_check_unset(read_context->spec, SETTING_BASKET_COLUMN,
                                       SETTING_ITEM_COLUMN, "", nullptr)) {
            explicit_reading_require_option(file->name, "delimiter", error);
            return nullptr;
        }
        delimiter = ',';
    }
    /* Exclude the item separator, which occurs inside cells, from delimiter detection. */
    const char *separator = source_option_get_string(read_context->spec, SETTING_ITEM_SEPARATOR);
    g_autoptr(CsvSample) csv_sample =
        csv_sample_new(file, delimiter, separator, read_context->budget, error);
    if (csv_sample == nullptr) {
        if (delimiter == '\0' && error != nullptr &&
            strstr((*error)->message, "--delimiter") != nullptr)
            append_delimiter_readings(file, read_context, error);
        return nullptr;
    }
    if (allows_inference && !check_space_separation(file, csv_sample, read_context->spec, error))
        return nullptr;
    describe_delimiter(csv_sample->delimiter, read_context->report);
    if (allows_inference && csv_sample->n_rows > 0 &&
        graph_csv_is_edge_table(csv_sample, read_context->spec)) {
        read_context->report->layout = table_layout_get_name(LAYOUT_EDGES);
        return read_context_wrap_snapshot(
            graph_csv_read(file, csv_sample, delimiter, read_context, error));
    }
    g_autoptr(TableSample) sample = copy_sample(csv_sample, file, read_context->budget, error);
    CsvInput csv = {.input = {.sample = sample,
                              .delimiter = csv_sample->delimiter,
                              .file = file,
                              .row_offsets = csv_sample->row_offsets,
                              .count_parts = count_parts,
                              .scan_part = scan_part},
                    .threads = read_context->threads};
    return sample != nullptr ? table_reader_read(&csv.input, read_context, error) : nullptr;
}

/* Returns whether a file without delimiters has several cells per line, despite its options. */
static bool has_space_separated_cells(const FormatProbe *probe)
{
    const SourceSpec *spec = probe->spec;
    const char *head = probe->head->str;
    return !source_spec_uses_legacy_rules(spec) && strchr(head, ' ') != nullptr &&
           source_option_get_string(spec, SETTING_ITEM_SEPARATOR) == nullptr &&
           (table_layout_from_spec(spec) == LAYOUT_ONEHOT ||
            table_layout_from_spec(spec) == LAYOUT_LONG || strstr(head, "\" \"") != nullptr ||
            head[strspn(head, G_CSET_DIGITS " \r\n")] == '\0');
}

/* Returns `probe->head` without its comment lines, whose punctuation is no delimiter. */
static char *copy_uncommented_head(const FormatProbe *probe)
{
    const char *head = probe->head->str;
    if (!comment_row_is_skipping_enabled(probe->spec) || strchr(head, '#') == nullptr)
        return g_strdup(head);
    g_autoptr(GRegex) comment_regex = g_regex_new(
        "^ *#+ .*", G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_NEWLINE_ANYCRLF, 0, nullptr);
    return g_regex_replace_literal(comment_regex, head, -1, 0, "", 0, nullptr);
}

static FormatMatch detect_format(const FormatProbe *probe)
{
    const SourceSpec *spec = probe->spec;
    g_autofree char *head = copy_uncommented_head(probe);
    bool is_csv = false;
    if (source_option_get_string(spec, SETTING_DELIMITER) != nullptr ||
        graph_columns_are_specified(spec))
        is_csv = true;
    else if (file_format_has_extension(probe->file->name, ".dat"))
        is_csv = strpbrk(head, ",;") != nullptr && strpbrk(head, " \t") == nullptr;
    else
        is_csv =
            strpbrk(head, ",;|\t") != nullptr ||
            (!source_options_check_unset(spec, SETTING_HEADER, SETTING_DECIMAL_MARK, "", nullptr) &&
             !has_space_separated_cells(probe));
    return is_csv ? FORMAT_MATCH_FALLBACK : FORMAT_MATCH_NONE;
}

const FileFormat csv_file_format = {.display_name = "CSV",
                                    .extensions = (const char *const[]){".csv", ".tsv", nullptr},
                                    .detect = detect_format,
                                    .content = CONTENT_TABLE,
                                    .read = read_file};
