#include "common/sources/reading_check.h"

#include "common/base/error.h"
#include "common/sources/comment_row.h"
#include "common/sources/item_syntax_check.h"
#include "common/sources/reading_choices.h"

/* Appends to `error` the variant of `reading` that also sets the option `name` to `value`. */
static void append_variant(const TableReading *reading, const char *description, const char *name,
                           const char *value, GError **error)
{
    g_autoptr(TableReading) variant = table_reading_copy(reading);
    table_reading_add_option(variant, name, value);
    reading_choices_append(error, description, variant->options);
}

static ReadingCheckResult reject_item_syntax(const TableReading *reading, SyntaxFinding finding,
                                             GError **error)
{
    bool is_quantity = finding.classification == SYNTAX_AMBIGUOUS_QUANTITY;
    if (finding.classification == SYNTAX_SPLIT_LIST)
        error_set(error, ERROR_BAD_DATA,
                  "an item opens a list that the delimiter splits; enclose each list in quotation "
                  "marks, or specify --item-syntax text");
    else
        error_set(error, ERROR_BAD_DATA,
                  "a cell could be one item or %s; specify --item-syntax text or --item-syntax %s",
                  is_quantity ? "an item with a quantity" : "a list of items",
                  is_quantity ? "quantity" : "list");
    error_append_cell(error, "value", finding.item);
    append_variant(reading, "each cell is one item", "item-syntax", "text", error);
    if (is_quantity)
        append_variant(reading, "a number after \"=\" is a quantity", "item-syntax", "quantity",
                       error);
    else if (finding.classification == SYNTAX_AMBIGUOUS_LIST)
        append_variant(reading, "each list element is an item", "item-syntax", "list", error);
    return READING_FAILED;
}

static ReadingCheckResult check_item_syntax(TableReading *reading, const TableJob *job,
                                            const GPtrArray *parts, GError **error)
{
    const ReadContext *read_context = job->read_context;
    SyntaxFinding finding = item_syntax_check_parts(parts, reading->plan, read_context->spec,
                                                    job->delimiter != '\0', read_context->budget);
    if (!budget_check(read_context->budget, error))
        return READING_FAILED;
    if (finding.classification == SYNTAX_CONFIRMED)
        return READING_CONFIRMED;
    if (finding.classification == SYNTAX_REQUIRES_LISTS)
        reading->plan->items[0].has_lists = true;
    else if (finding.classification == SYNTAX_REQUIRES_QUANTITIES)
        reading->plan->has_quantities = true;
    else
        return reject_item_syntax(reading, finding, error);
    return READING_CORRECTED;
}

static void add_evidence_row(void *evidence, Row row)
{
    padding_evidence_add_row(evidence, row);
}

/* Passes every data row of `input` to `evidence`, without importing the rows. */
static bool collect_padding_evidence(const TableInput *input, const TableJob *job,
                                     PaddingEvidence *evidence, GError **error)
{
    TableJob inspection_job = *job;
    table_job_set_row_inspector(&inspection_job, add_evidence_row, evidence);
    TablePart part = {.job = &inspection_job,
                      .n_parts = 1,
                      .importer = table_importer_new(job->plan, job->read_context),
                      .joined_row = {.budget = job->read_context->budget}};
    bool ok = input->scan_part(input, &part, error) && table_parts_finish(&part, 1, error);
    table_part_clear(&part);
    return ok;
}

static ReadingCheckResult reject_padding(const TableReading *reading, const char *value,
                                         GError **error)
{
    error_set(error, ERROR_BAD_DATA,
              "%s at the end of a row could be padding or an item; specify --missing-value %s or "
              "--literal-value %s",
              value, value, value);
    append_variant(reading, "the value is padding", "missing-value", value, error);
    append_variant(reading, "the value is an item", "literal-value", value, error);
    return READING_FAILED;
}

static ReadingCheckResult check_padding(TableReading *reading, const TableInput *input,
                                        const TableJob *job, const GPtrArray *parts, GError **error)
{
    TablePlan *plan = reading->plan;
    if (plan->layout != LAYOUT_BASKETS || !plan->allows_extra_item_columns)
        return READING_CONFIRMED;
    PaddingEvidence evidence = table_reading_collect_padding_evidence(reading);
    bool has_suspect_item = false;
    for (guint i = 0; i < parts->len && !has_suspect_item; i++)
        has_suspect_item =
            padding_evidence_has_suspect_item(&evidence, ((SourcePart *)parts->pdata[i])->snapshot);
    if (!has_suspect_item)
        return READING_CONFIRMED;
    evidence = (PaddingEvidence){.plan = plan, .has_header = evidence.has_header};
    if (!collect_padding_evidence(input, job, &evidence, error))
        return READING_FAILED;
    for (size_t i = 0; i < evidence.candidate_count; i++) {
        const char *value = evidence.candidates[i].text;
        PaddingClassification classification =
            padding_evidence_classify_candidate(&evidence, &evidence.candidates[i]);
        if (classification == PADDING_CONFIRMED && plan->padding.length == 0) {
            table_reading_set_padding(reading, value);
            return READING_CORRECTED;
        }
        if (classification != (cell_equal(plan->padding, cell_from_string(value))
                                   ? PADDING_CONFIRMED
                                   : PADDING_REJECTED))
            return reject_padding(reading, value, error);
    }
    return READING_CONFIRMED;
}

static bool has_comment_mark_item(const Snapshot *snapshot, const SourceSpec *spec)
{
    for (uint32_t id = 0; id < dictionary_get_size(snapshot->items); id++) {
        const char *item = dictionary_get_text(snapshot->items, id);
        if (*item == '#' && cell_is_comment_mark(cell_from_string(item)))
            return comment_row_is_skipping_enabled(spec);
    }
    return false;
}

static ReadingCheckResult check_trailing_comments(const TableReading *reading,
                                                  const GPtrArray *parts, GError **error)
{
    if (!reading->shape->sample->is_space_separated ||
        !has_comment_mark_item(((SourcePart *)parts->pdata[0])->snapshot, reading->spec))
        return READING_CONFIRMED;
    error_set(error, ERROR_BAD_DATA,
              "# after an item could start a comment or be an item; move each comment to its own "
              "line, or specify --literal-value '#'");
    append_variant(reading, "# is an item", "literal-value", "#", error);
    return READING_FAILED;
}

static size_t count_dash_cells(Row row)
{
    size_t count = 0;
    for (size_t column = 0; column < row.n_cells; column++)
        count += cell_equal(row.cells[column], cell_from_string("-"));
    return count;
}

/* Fails if only the row below the header contains dashes, and that row has no other value. */
static ReadingCheckResult check_unit_row(const TableReading *reading, GError **error)
{
    const TableBody *body = &reading->body;
    const MissingValueRule *rule = &reading->plan->missing_value_rule;
    Cell dash = cell_from_string("-");
    if (reading->layout <= LAYOUT_LONG || reading->shape->sample->has_names || body->n_rows < 2 ||
        missing_value_is_declared(rule, dash) || missing_value_is_literal(rule, dash))
        return READING_CONFIRMED;
    size_t filled_cell_count = 0;
    for (size_t column = 0; column < body->rows[0].n_cells; column++)
        filled_cell_count += body->rows[0].cells[column].length > 0;
    bool is_unit_row = count_dash_cells(body->rows[0]) == filled_cell_count;
    for (size_t row = 1; is_unit_row && row < body->n_rows; row++)
        is_unit_row = count_dash_cells(body->rows[row]) == 0;
    if (!is_unit_row)
        return READING_CONFIRMED;
    error_set(error, ERROR_BAD_DATA,
              "the first data row contains only dashes, so it could be a row of units or a basket; "
              "delete the row, or specify --missing-value - to read it as an empty basket");
    append_variant(reading, "the row is an empty basket", "missing-value", "-", error);
    return READING_FAILED;
}

ReadingCheckResult reading_check_parts(TableReading *reading, const TableInput *input,
                                       const TableJob *job, const GPtrArray *parts, GError **error)
{
    if (source_spec_uses_legacy_rules(reading->spec))
        return READING_CONFIRMED;
    ReadingCheckResult result = check_trailing_comments(reading, parts, error);
    if (result == READING_CONFIRMED)
        result = check_unit_row(reading, error);
    if (result == READING_CONFIRMED)
        result = check_item_syntax(reading, job, parts, error);
    if (result == READING_CONFIRMED)
        result = check_padding(reading, input, job, parts, error);
    if (result == READING_FAILED)
        g_prefix_error(error, "%s: ", job->read_context->name);
    return result;
}

bool reading_check_has_suspect_words(Snapshot *snapshot, const TableSample *sample,
                                     const SourceSpec *spec)
{
    /* With no planned columns, every cell of a row is an extra item column. */
    TablePlan plan = {.layout = LAYOUT_BASKETS,
                      .allows_extra_item_columns = true,
                      .missing_value_rule = missing_value_rule_from_spec(spec)};
    PaddingEvidence evidence = {.plan = &plan};
    for (size_t i = 0; i < sample->n_rows; i++)
        padding_evidence_add_row(&evidence, sample->rows[i]);
    SourcePart part = {.snapshot = snapshot};
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    g_ptr_array_add(parts, &part);
    return has_comment_mark_item(snapshot, spec) ||
           padding_evidence_has_suspect_item(&evidence, snapshot) ||
           item_syntax_check_parts(parts, &plan, spec, true, sample->budget).classification !=
               SYNTAX_CONFIRMED;
}
