#include "common/sources/padding_evidence.h"

enum { MIN_PADDED_ROWS = 3 };

static const char *const fillers[] = {"0", "-1", ".", nullptr};

static bool is_filler(const MissingValueRule *rule, Cell cell)
{
    return cell.length <= 2 && cell_matches_keyword(cell, fillers) &&
           !missing_value_is_literal(rule, cell);
}

/* Returns the index of `value` in `evidence->candidates`, or the candidate count if it is absent.
 */
static size_t find_candidate(const PaddingEvidence *evidence, Cell value)
{
    size_t index = 0;
    while (index < evidence->candidate_count &&
           !cell_equal(value, cell_from_string(evidence->candidates[index].text)))
        index++;
    return index;
}

/* Returns the candidate for `cell`, or nullptr if `cell` is neither a marker nor a filler. */
static PaddingCandidate *intern_candidate(PaddingEvidence *evidence, Cell cell)
{
    const MissingValueRule *rule = &evidence->plan->missing_value_rule;
    if (cell.length >= MAX_PADDING_BYTES ||
        (!is_filler(rule, cell) && !missing_value_is_marker(rule, cell)) ||
        missing_value_is_declared(rule, cell))
        return nullptr;
    size_t index = find_candidate(evidence, cell);
    if (index == MAX_PADDING_CANDIDATES)
        return nullptr;
    if (index == evidence->candidate_count)
        memcpy(evidence->candidates[evidence->candidate_count++].text, cell.text, cell.length);
    return &evidence->candidates[index];
}

void padding_evidence_add_row(PaddingEvidence *evidence, Row row)
{
    const TablePlan *plan = evidence->plan;
    PaddingCandidate *run_candidate = nullptr;
    size_t run_length = 0;
    size_t width = 0;
    for (size_t i = 0; i < table_plan_count_item_cells(plan, row); i++) {
        Cell cell = table_plan_get_item_cell(plan, row, i);
        if (cell.length == 0)
            continue;
        width = i + 1;
        PaddingCandidate *candidate = intern_candidate(evidence, cell);
        if (run_candidate != nullptr && candidate != run_candidate)
            run_candidate->precedes_item = true;
        run_length = candidate == run_candidate ? run_length + 1 : 1;
        run_candidate = candidate;
    }
    if (run_candidate != nullptr) {
        run_candidate->trailing_row_count++;
        run_candidate->repeats_at_row_end |= run_length > 1;
    }
    evidence->min_row_width =
        evidence->row_count++ == 0 ? width : MIN(evidence->min_row_width, width);
    evidence->max_row_width = MAX(evidence->max_row_width, width);
}

static bool has_uniform_width(const PaddingEvidence *evidence)
{
    return evidence->max_row_width > 1 && evidence->min_row_width == evidence->max_row_width;
}

static bool has_marker_item(const MissingValueRule *rule, const Snapshot *snapshot)
{
    for (uint32_t id = 0; id < dictionary_get_size(snapshot->items); id++) {
        Cell item = {dictionary_get_text(snapshot->items, id),
                     dictionary_get_length(snapshot->items, id)};
        if (missing_value_is_marker(rule, item) ||
            (snapshot->is_case_folded &&
             cell_matches_keyword(item, (const char *[]){"NA", "<NA>", "NaT", nullptr})))
            return true;
    }
    return false;
}

bool padding_evidence_has_suspect_item(const PaddingEvidence *sample_evidence,
                                       const Snapshot *snapshot)
{
    const MissingValueRule *rule = &sample_evidence->plan->missing_value_rule;
    /* A filler is a common item, so the sample must not already refute that it is padding. */
    for (const char *const *text = fillers; has_uniform_width(sample_evidence) && *text != nullptr;
         text++) {
        Cell filler = cell_from_string(*text);
        size_t index = find_candidate(sample_evidence, filler);
        if (is_filler(rule, filler) &&
            dictionary_find(snapshot->items, filler.text, filler.length) != DICTIONARY_NONE &&
            (index == sample_evidence->candidate_count ||
             !sample_evidence->candidates[index].precedes_item))
            return true;
    }
    return has_marker_item(rule, snapshot);
}

PaddingClassification padding_evidence_classify_candidate(const PaddingEvidence *evidence,
                                                          const PaddingCandidate *candidate)
{
    bool is_marker = missing_value_is_marker(&evidence->plan->missing_value_rule,
                                             cell_from_string(candidate->text));
    if (candidate->repeats_at_row_end && (is_marker || !candidate->precedes_item))
        return has_uniform_width(evidence) || is_marker ? PADDING_CONFIRMED : PADDING_REJECTED;
    if (candidate->precedes_item || !has_uniform_width(evidence))
        return PADDING_REJECTED;
    /* Without a header, the width of a padded table is that of a basket without padding. */
    return is_marker &&
                   (evidence->has_header || (candidate->trailing_row_count >= MIN_PADDED_ROWS &&
                                             candidate->trailing_row_count < evidence->row_count))
               ? PADDING_CONFIRMED
               : PADDING_AMBIGUOUS;
}
