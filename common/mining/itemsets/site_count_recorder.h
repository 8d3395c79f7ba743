/*
 * common/mining/itemsets/site_count_recorder.h: copies the counts of frequent itemsets from the
 * replies of one search worker into a SiteCountTable.
 */
#pragma once

#include "common/mining/itemsets/prefix_class.h"
#include "common/protocol/round.h"

/* Initialize with `{plan, worker}`. All functions require `plan->site_count_table`. */
typedef struct {
    const Plan *plan;
    unsigned worker;
    uint32_t n_sites;
    CountVector *site_vectors; /* Each site's counts in the current reply. */
    ByteReader *row_readers;
    uint32_t **column_counts; /* The table row of each selected column, or nullptr. */
    size_t column_capacity;
} SiteCountRecorder;

void site_count_recorder_clear(SiteCountRecorder *recorder);

/* Decodes each site's vector of `length` counts. The readers of `round` are not advanced. */
bool site_count_recorder_read_vectors(SiteCountRecorder *recorder, const Round *round,
                                      size_t length);

/*
 * Records the columns of `selection`, which are frequent together with `member`. Their counts are
 * in the row that starts at `offset` in the vectors. The row's columns are `row_columns`, or all
 * columns if `row_columns` is nullptr.
 */
void site_count_recorder_add_row(SiteCountRecorder *recorder, const PrefixClass *prefix_class,
                                 uint32_t member, const Selection *selection, size_t offset,
                                 const uint32_t *row_columns);

/* Saves the positions of the sites' `readers`, each of which is at the start of a sparse row. */
void site_count_recorder_mark_sparse_row(SiteCountRecorder *recorder, const ByteReader *readers);

/* Records `selection` like site_count_recorder_add_row(), from the marked sparse rows. */
void site_count_recorder_add_sparse_row(SiteCountRecorder *recorder,
                                        const PrefixClass *prefix_class, uint32_t member,
                                        const Selection *selection);

/* Records the subsets in `frequent_mask` of the lattice that starts at `offset` in the vectors. */
void site_count_recorder_add_lattice(SiteCountRecorder *recorder, const PrefixClass *prefix_class,
                                     uint64_t frequent_mask, size_t offset);
