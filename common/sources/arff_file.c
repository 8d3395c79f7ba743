/* Reads a dense or sparse ARFF file as a table with typed columns. */
#include "common/sources/file_format.h"
#include "common/sources/row_source.h"
#include "common/text/arff_records.h"
#include "common/text/line_reader.h"

typedef struct {
    const TextFile *file;
    const ArffHeader *header;
} ArffTable;

static bool scan_rows(void *context, RowScan *scan, GError **error)
{
    const ArffTable *table = context;
    const ArffHeader *header = table->header;
    g_auto(LineReader) reader =
        line_reader_from_range(table->file,
                               text_file_find_part_start(table->file, header->data_offset,
                                                         scan->part_index, scan->n_parts),
                               text_file_find_part_start(table->file, header->data_offset,
                                                         scan->part_index + 1, scan->n_parts),
                               scan->budget);
    g_auto(Buffer) scratch = {.budget = scan->budget};
    budget_auto TypedCell *cells = budget_alloc(scan->budget, header->n_attributes, sizeof *cells);
    if (cells == nullptr)
        return budget_check(scan->budget, error);
    /* The line number is correct only in a scan with one part, whose errors are the reported ones.
     */
    RowBatch batch = {cells, 1, header->n_attributes, .first_row_number = header->n_lines};
    for (Cell line; line_reader_read_line(&reader, &line, error);) {
        if (line.text == nullptr || scan->is_done)
            return true;
        batch.first_row_number++;
        if (arff_line_is_empty(line))
            continue;
        if (!arff_row_parse(header, line, &scratch, cells, error))
            break;
        if (!row_scan_add_batch(scan, &batch, error))
            return false;
    }
    return line_reader_add_error_location(&reader, error);
}

/* Returns whether `attribute` is nominal with one true value and at most one false value. */
static bool is_indicator_attribute(const ArffAttribute *attribute)
{
    static const char *const true_values[] = {"1", "t", "true", "y", "yes", nullptr};
    static const char *const false_values[] = {"0", "f", "false", "n", "no", nullptr};
    if (attribute->type != ARFF_NOMINAL)
        return false;
    uint32_t n_values = dictionary_get_size(attribute->values);
    uint32_t n_true_values = 0;
    uint32_t n_false_values = 0;
    for (uint32_t i = 0; i < n_values; i++) {
        Cell value = cell_from_string(dictionary_get_text(attribute->values, i));
        n_true_values += cell_matches_keyword(value, true_values);
        n_false_values += cell_matches_keyword(value, false_values);
    }
    return n_true_values == 1 && n_false_values == n_values - 1;
}

/* Returns the layout that the attribute types imply, or LAYOUT_UNKNOWN to infer it from the rows.
 */
static TableLayout choose_layout(const ArffHeader *header)
{
    size_t n_indicators = 0;
    size_t n_nominal_attributes = 0;
    for (size_t i = 0; i < header->n_attributes; i++) {
        const ArffAttribute *attribute = &header->attributes[i];
        n_indicators += is_indicator_attribute(attribute) ||
                        (header->is_sparse && attribute->type == ARFF_NUMERIC);
        n_nominal_attributes += attribute->type == ARFF_NOMINAL;
    }
    if (n_indicators == header->n_attributes)
        return LAYOUT_ONEHOT;
    return n_nominal_attributes == header->n_attributes ? LAYOUT_ATTRIBUTES : LAYOUT_UNKNOWN;
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    Budget *budget = read_context->budget;
    g_autoptr(ArffHeader) header = arff_header_read(file, budget, error);
    if (header == nullptr)
        return nullptr;
    budget_auto Cell *names = budget_alloc(budget, header->n_attributes, sizeof *names);
    if (names == nullptr) {
        budget_check(budget, error);
        return nullptr;
    }
    for (uint32_t i = 0; i < header->n_attributes; i++)
        names[i] = cell_from_string(dictionary_get_text(header->names, i));
    if (header->is_sparse)
        read_report_add_detail(read_context->report, "sparse rows");
    RowSource source = {.names = {names, header->n_attributes},
                        .default_layout = choose_layout(header),
                        .max_parts =
                            text_file_count_parts(file, header->data_offset, read_context->threads),
                        .row_noun = "line",
                        .scan_rows = scan_rows,
                        .context = &(ArffTable){file, header}};
    /* ARFF marks a missing value with a question mark, so NA is an ordinary value. */
    const SourceSpec *original_spec = read_context->spec;
    g_autoptr(SourceSpec) spec = source_spec_copy(original_spec);
    if (!source_spec_set(spec, "literal-value", "NA", error))
        return nullptr;
    read_context->spec = spec;
    GPtrArray *parts = row_source_read(&source, read_context, error);
    read_context->spec = original_spec;
    return parts;
}

/* The leading comments of an ARFF file are often longer than `probe->head`. */
static FormatMatch detect_format(const FormatProbe *probe)
{
    constexpr size_t MAX_COMMENT_BYTES = 256 << 10;
    if (probe->text[0] != '%' && probe->text[0] != '@')
        return FORMAT_MATCH_NONE;
    g_autoptr(GString) head =
        text_file_peek(probe->file, probe->file->begin, MAX_COMMENT_BYTES, nullptr);
    return head != nullptr && g_regex_match_simple("\\A(\\s++|%[^\\r\\n]*+)*+@relation\\s",
                                                   head->str, G_REGEX_RAW | G_REGEX_CASELESS, 0)
               ? FORMAT_MATCH_SIGNATURE
               : FORMAT_MATCH_NONE;
}

const FileFormat arff_file_format = {.display_name = "ARFF",
                                     .extensions = (const char *const[]){".arff", nullptr},
                                     .detect = detect_format,
                                     .content = CONTENT_TABLE,
                                     .read = read_file};
