/*
 * common/sources/padding_evidence.h: decides whether a value such as NA or 0 pads short baskets to
 * the width of a table. The evidence may come from a sample or from all rows.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/sources/table_plan.h"

enum { MAX_PADDING_CANDIDATES = 32, MAX_PADDING_BYTES = 16 };

typedef struct {
    char text[MAX_PADDING_BYTES];
    uint64_t trailing_row_count; /* The number of rows that end in `text`. */
    bool repeats_at_row_end; /* True if a row ends in `text` twice, which no set of items does. */
    bool precedes_item;
} PaddingCandidate;

/* Initialize `plan` and `has_header`, and set the other fields to zero. */
typedef struct {
    const TablePlan *plan;
    bool has_header;
    uint64_t row_count;
    size_t min_row_width, max_row_width; /* The range of the number of item cells in a row. */
    PaddingCandidate candidates[MAX_PADDING_CANDIDATES];
    size_t candidate_count;
} PaddingEvidence;

void padding_evidence_add_row(PaddingEvidence *evidence, Row row);

/*
 * Returns whether an item of `snapshot` could be padding, given the evidence of the sampled rows.
 * Only then must the evidence of all rows be collected.
 */
bool padding_evidence_has_suspect_item(const PaddingEvidence *sample_evidence,
                                       const Snapshot *snapshot);

typedef enum { PADDING_REJECTED, PADDING_AMBIGUOUS, PADDING_CONFIRMED } PaddingClassification;

PaddingClassification padding_evidence_classify_candidate(const PaddingEvidence *evidence,
                                                          const PaddingCandidate *candidate);
