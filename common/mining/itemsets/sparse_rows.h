/*
 * common/mining/itemsets/sparse_rows.h: merges the candidate columns that the sites report for the
 * members of prefix classes with more than MAX_DENSE_COLUMNS columns.
 */
#pragma once

#include "common/mining/itemsets/prefix_class.h"
#include "common/protocol/round.h"

typedef struct {
    ByteReader *readers; /* One reader over the sparse part of each site's reply. */
    uint32_t *site_slacks;
    uint32_t n_sites, total_slack;
    /*
     * For each column: its count in the low 32 bits, and the total slack of the sites that reported
     * the column in the high 32 bits.
     */
    uint64_t *accumulators;
    uint32_t *updated_columns;
} SparseRows;

/* Initializes `rows`. The caller must call sparse_rows_clear() even on failure. */
bool sparse_rows_init(SparseRows *rows, const SiteGroup *group, Slack slack, uint32_t n_columns);
void sparse_rows_clear(SparseRows *rows);

/* Consumes the sparse part at the start of each site's reply. */
void sparse_rows_start(SparseRows *rows, Round *round);

/*
 * Reads one row from each site, and selects the columns whose count may be at least `min_count`.
 * Returns false if some of those counts are only lower bounds, so that the row must be recounted.
 */
bool sparse_rows_merge(SparseRows *rows, uint32_t width, uint32_t min_count, Selection *selection);

/*
 * Sets the error flag of a site's reader in `round` if the sparse part of the site's reply was
 * malformed or not fully consumed.
 */
void sparse_rows_finish(const SparseRows *rows, Round *round);
