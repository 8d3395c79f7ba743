/*
 * common/mining/values/value_projection.h: the baskets that contain one prefix, with their values.
 *
 * The projection, the merging of equal baskets and the two upper bounds follow Zida et al., "EFIM:
 * A Highly Efficient Algorithm for High-Utility Itemset Mining" (2015). Each basket adds a
 * nonnegative term to a bound, and that term omits the negative values of optional items, so the
 * bounds are valid with returns and can be summed over sites.
 *
 * On failure, a function records the error in the arena's budget, which cancels the job.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/mining/values/value_matrix.h"

/* A `max_added_items` of at least this value does not limit the itemset size. */
constexpr uint32_t VALUE_UNLIMITED_SIZE = 1U << 30;

typedef struct {
    int64_t value;
    uint32_t column, row;
} ValueEntry;

/* One or more baskets that contain the same columns, with their values added. */
typedef struct {
    int64_t prefix_value;
    uint32_t basket_count;
    uint32_t end; /* The end offset of the row's entries, which ascend by column. */
} ValueRow;

typedef struct {
    /* If this matrix is set, it replaces the rows, entries and occurrences. */
    const ValueMatrix *matrix;
    ValueRow *rows;
    ValueEntry *entries;
    ColumnTotals *totals;
    /* The offsets in `entries` grouped by column; nullptr before value_projection_build_index(). */
    uint32_t *occurrences, *occurrence_starts;
    uint32_t row_count, entry_count, column_count;
    uint32_t max_added_items; /* The number of columns that an itemset may add to the prefix. */
} ValueProjection;

/* The scratch memory of one thread. Initialize it with value_workspace_init(). */
typedef struct {
    alignas(64) uint32_t *column_map; /* Zero in every element between calls. */
    int64_t *bounds;                  /* Zero in every element between calls. */
    uint32_t *merge_table;
    size_t merge_table_capacity;
} ValueWorkspace;

bool value_workspace_init(ValueWorkspace *workspace, uint32_t column_count, Budget *budget);
void value_workspace_clear(ValueWorkspace *workspace);

/* The baskets of a site, with values in a common unit. */
typedef struct {
    const Snapshot *snapshot;
    unsigned scale;
    /* The column of each item of `snapshot`, or VALUE_NO_COLUMN. */
    const uint32_t *columns_by_item;
    uint32_t column_count;
} ValueSource;

/* Adds the ColumnTotals.local_bound of each column of `source` to `bounds`. */
void value_source_add_bounds(const ValueSource *source, int64_t *bounds);

/* Creates the projection of the empty prefix in `arena`. */
ValueProjection *value_projection_create_root(const ValueSource *source, uint32_t max_size,
                                              Arena *arena);

/*
 * Builds the occurrence lists in `arena`, or the matrix if `projection` is dense. Required before a
 * column extends the prefix.
 */
bool value_projection_build_index(ValueProjection *projection, Arena *arena);

/*
 * Creates in `arena` the projection of the prefix of `parent` extended by `column`, or of the same
 * prefix if `column` is VALUE_NO_COLUMN. Its columns are the `retained_columns`, which must follow
 * `column`.
 */
ValueProjection *value_projection_create_child(const ValueProjection *parent, uint32_t column,
                                               ColumnList retained_columns,
                                               ValueWorkspace *workspace, Arena *arena);

/*
 * Returns the columns after `column` that occur with it and whose local bound in its projection
 * would be at least `min_bound`. The list is allocated in `arena`. `projection` must have more than
 * VALUE_MATRIX_MAX_COLUMNS columns.
 */
ColumnList value_projection_propose_columns(const ValueProjection *projection, uint32_t column,
                                            int64_t min_bound, ValueWorkspace *workspace,
                                            Arena *arena);
