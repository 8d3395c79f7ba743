/*
 * common/mining/itemsets/candidate_rows.h: a site's candidate columns for the members of prefix
 * classes with more than MAX_DENSE_COLUMNS columns, and their recounts. sparse_rows.h merges the
 * rows of all sites.
 */
#pragma once

#include "common/mining/itemsets/projection.h"

/* The numbers of root members whose candidates one search has proposed and has recounted. */
typedef struct {
    _Atomic size_t n_proposed_rows, n_recounted_rows;
} RecountStatistics;

/*
 * The nonzero counts of a range of root members, retained so that their recounts do not scan the
 * baskets again.
 */
typedef struct RetainedRows RetainedRows;

/*
 * Allocates in `arena` the retained counts of the members from `first_member` to `end_member`
 * (exclusive). The result retains nothing if `statistics`, which it borrows and updates, shows that
 * recounts are rare. Returns nullptr if the budget is exhausted.
 */
RetainedRows *retained_rows_new(RecountStatistics *statistics, uint32_t first_member,
                                uint32_t end_member, Arena *arena);

/* Identifies the counts of `member` with each of the first `width` columns of `projection`. */
typedef struct {
    const Projection *projection;
    uint32_t member, width;
    RetainedRows *retained_rows; /* The retained counts of `projection`; may be nullptr. */
} CandidateRow;

/* Appends to `reply` the columns of `row` whose count exceeds `local_slack`. */
void candidate_row_pack(CandidateRow row, uint32_t local_slack, Workspace *workspace,
                        Buffer *reply);

/* Reads `length` delta-encoded columns from `step`, and writes their counts in `row` to `counts`.
 */
void candidate_row_recount(CandidateRow row, ByteReader *step, uint32_t length, uint32_t *counts,
                           Workspace *workspace);
