/*
 * common/mining/sequences/extension.h: the one-item extensions of a sequential pattern, and sets of
 * them.
 *
 * A search numbers the frequent items as columns, by descending count. A pattern is the path of
 * extensions that builds it from the empty pattern, in which each event has ascending columns.
 */
#pragma once

#include <stdint.h>

/* The maximum number of items in a pattern. A search uses one stack frame per item. */
enum { SEQUENCE_MAX_PATTERN_SIZE = 1000 };

enum { COLUMNS_PER_BLOCK = 32, BLOCK_KEY_KIND_SHIFT = 24, EXTENSION_KIND_SHIFT = 29 };

/*
 * The position at which a column is added to a pattern. The witness kinds are only counted, and
 * only without gap constraints. If a witness has the count of its pattern, it can be added to every
 * descendant of the pattern without changing the count, so no descendant is closed. This is the
 * BackScan pruning of Wang and Han, "BIDE: efficient mining of frequent closed sequences" (2004),
 * restricted to the last two events.
 */
typedef enum {
    EXTENSION_NEW_EVENT,  /* The column forms a new last event. */
    EXTENSION_LAST_EVENT, /* The column joins the last event. */
    /* The column occurs between the earliest match of the parent and that of the pattern. */
    WITNESS_INSERTED_EVENT,
    WITNESS_PARENT_EVENT, /* The column occurs in the last event of the parent's earliest match. */
    WITNESS_LAST_EVENT,   /* The column occurs in the last event of every match. */
    EXTENSION_KIND_COUNT
} ExtensionKind;

/* An ExtensionKind in the bits from EXTENSION_KIND_SHIFT, and a column in the lower bits. */
typedef uint32_t Extension;

/* The extensions `key * COLUMNS_PER_BLOCK + i`, for each bit i that is set in `mask`. */
typedef struct {
    uint32_t key, mask;
} ExtensionBlock;

/* A borrowed array of blocks with strictly ascending keys. */
typedef struct {
    const ExtensionBlock *blocks;
    uint32_t length;
} ExtensionSet;

/* One count for each extension of an ExtensionBlock. */
typedef uint32_t BlockCounts[COLUMNS_PER_BLOCK];

static inline ExtensionKind extension_get_kind(Extension extension)
{
    return extension >> EXTENSION_KIND_SHIFT;
}

static inline uint32_t extension_get_column(Extension extension)
{
    return extension & ((1U << EXTENSION_KIND_SHIFT) - 1);
}

static inline uint32_t block_key_encode(ExtensionKind kind, uint32_t block_index)
{
    return (uint32_t)kind << BLOCK_KEY_KIND_SHIFT | block_index;
}

static inline ExtensionKind block_key_get_kind(uint32_t key)
{
    return key >> BLOCK_KEY_KIND_SHIFT;
}

/* Returns the first column of the block with `key`, divided by COLUMNS_PER_BLOCK. */
static inline uint32_t block_key_get_index(uint32_t key)
{
    return key & ((1U << BLOCK_KEY_KIND_SHIFT) - 1);
}

/* Returns the number of blocks that hold `column_count` columns of one ExtensionKind. */
static inline uint32_t extension_count_blocks(uint32_t column_count)
{
    return (column_count + COLUMNS_PER_BLOCK - 1) / COLUMNS_PER_BLOCK;
}
