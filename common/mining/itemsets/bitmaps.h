/*
 * common/mining/itemsets/bitmaps.h: a projection stored as a bit matrix, for dense data or few
 * columns.
 */
#pragma once

#include "common/mining/itemsets/projection.h"

typedef struct {
    Projection projection;
    BitMatrix matrix;
} Bitmaps;

extern const ProjectionClass bitmaps_class;

/*
 * Returns the bit matrix of `projection`, or nullptr if `projection` has a different
 * ProjectionClass.
 */
static inline const BitMatrix *bitmaps_get_matrix(const Projection *projection)
{
    return projection->class == &bitmaps_class ? &((const Bitmaps *)projection)->matrix : nullptr;
}

/*
 * Returns whether `projection` is a small bit matrix in which no basket contains `member`. At low
 * thresholds, that holds for many members at each site.
 */
static inline bool bitmaps_is_member_absent(const Projection *projection, uint32_t member)
{
    enum { MAX_SPARSE_MATRIX_WORDS = 8 };
    const BitMatrix *matrix = bitmaps_get_matrix(projection);
    if (matrix == nullptr || matrix->n_words > MAX_SPARSE_MATRIX_WORDS)
        return false;
    uint64_t basket_bits = 0;
    for (size_t word = 0; word < matrix->n_words; word++)
        basket_bits |= matrix->words[word * matrix->stride + member];
    return basket_bits == 0;
}

/*
 * Creates a projection from a filled `matrix`. If `is_deep_search` is true, first merges identical
 * baskets when the matrix size makes merging likely to save time.
 */
const Projection *bitmaps_new(const BitMatrix *matrix, bool is_deep_search, Arena *arena,
                              Workspace *workspace);

/* A list of baskets of at most 64 columns, one word each, in which most duplicates are merged. */
typedef struct {
    uint64_t *masks;
    uint32_t *weights;
    uint32_t length;
    uint32_t *dedup_cache; /* The index of the most recent basket for each hash value. */
    unsigned hash_shift;
} MaskList;

bool mask_list_init(MaskList *list, size_t capacity, Arena *arena);

/*
 * Adds the basket `mask` with `weight` to `list`. One hash probe suffices, because an undetected
 * duplicate increases the run time but does not affect the counts.
 */
static inline void mask_list_add(MaskList *list, uint64_t mask, uint32_t weight)
{
    uint32_t *slot = &list->dedup_cache[mask * 0x9e3779b97f4a7c15 >> list->hash_shift];
    list->masks[list->length] = mask;
    list->weights[list->length] = 0;
    uint32_t index = list->masks[*slot] == mask ? *slot : list->length;
    list->weights[index] += weight;
    *slot = index;
    list->length += index == list->length;
}

const Projection *bitmaps_from_masks(const MaskList *lists, size_t n_lists, uint32_t n_columns,
                                     Arena *arena, const Kernels *kernels);
