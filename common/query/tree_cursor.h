/* common/query/tree_cursor.h: reads the untrusted blocks of a tree, one record at a time. */
#pragma once

#include "common/query/tree.h"

typedef struct {
    uint32_t n_fixed, n_optional_items;
} TreeLevel;

typedef struct {
    ByteReader reader;
    Budget *budget;
    uint32_t n_items;

    /*
     * The items on the current path. Fixed items from index `n_inherited_items` on were added by
     * this record.
     */
    uint32_t *fixed_items, *optional_items;
    uint32_t n_fixed, n_optional_items, n_inherited_items;
    uint32_t depth; /* The number of nodes on the current path, including the current record. */

    /*
     * The itemsets of the current record, as a lattice of item subsets. A node record is a lattice
     * of zero items, whose `subset_mask` is 1 if the node is reported and 0 otherwise.
     */
    uint32_t n_lattice_items, lattice_items[LATTICE_MAX_ITEMS];
    uint64_t subset_mask;
    uint32_t counts[LATTICE_MAX_SETS];

    /* The stack of nodes on the current path. This field and the following fields are private. */
    TreeLevel *levels;
    uint32_t *scratch;
} TreeCursor;

/*
 * Initializes `cursor` for item ids below `n_items`. Call tree_cursor_clear() even if this fails.
 */
bool tree_cursor_init(TreeCursor *cursor, uint32_t n_items, Budget *budget);
void tree_cursor_clear(TreeCursor *cursor);

static inline void tree_cursor_start(TreeCursor *cursor, const uint8_t *block, size_t size)
{
    cursor->reader = byte_reader_from_bytes(block, size);
    cursor->depth = 0;
}

/*
 * Reads the next record. Returns false at the end of the block or at a malformed record. For a
 * malformed record, records an error in `cursor->budget`, which cancels the job.
 */
bool tree_cursor_next(TreeCursor *cursor);

/*
 * Callback that receives one itemset, with `items` in ascending order. Returns false to skip the
 * lower-ranked itemsets of equal count.
 */
typedef bool (*ItemsetVisitor)(void *context, const uint32_t *items, uint32_t size, uint32_t count);

/* Visits the itemsets of the current record whose size is within `sizes`. */
void tree_cursor_expand(TreeCursor *cursor, SizeRange sizes, ItemsetVisitor visit, void *context);
