#include "common/mining/itemsets/bitmaps.h"

enum { MAX_HASH_BITS = 17, MERGE_MIN_WORDS = 12 };

bool mask_list_init(MaskList *list, size_t capacity, Arena *arena)
{
    unsigned bits = MIN(g_bit_storage(capacity) + 1, MAX_HASH_BITS);
    *list = (MaskList){
        .masks = arena_alloc(arena, capacity + 1, sizeof *list->masks),
        .weights = arena_alloc(arena, capacity + 1, sizeof *list->weights),
        .dedup_cache = arena_alloc(arena, (size_t)1 << bits, sizeof *list->dedup_cache),
        .hash_shift = 64 - bits,
    };
    if (list->masks == nullptr || list->weights == nullptr || list->dedup_cache == nullptr)
        return false;
    memset(list->dedup_cache, 0, sizeof *list->dedup_cache << bits);
    return true;
}

static const Projection *projection_from_matrix(const BitMatrix *matrix, Arena *arena)
{
    Bitmaps *bitmaps = arena_alloc(arena, 1, sizeof *bitmaps);
    if (bitmaps == nullptr)
        return nullptr;
    *bitmaps = (Bitmaps){{&bitmaps_class, matrix->n_columns}, *matrix};
    return &bitmaps->projection;
}

static void append_matrix_row(BitMatrix *matrix, uint64_t *masks, uint32_t n_masks, unsigned shift,
                              const Kernels *kernels)
{
    memset(masks + n_masks, 0, (64 - n_masks) * sizeof *masks);
    kernels->transpose_words(masks);
    memcpy(matrix->words + (size_t)matrix->n_words * matrix->stride, masks,
           matrix->stride * sizeof *masks);
    matrix->shifts[matrix->n_words++] = (uint8_t)shift;
}

/*
 * Returns the number of matrix words that `lists` need, and sets `*weight_bits` to the bitwise OR
 * of their weights.
 */
static size_t count_words_for_masks(const MaskList *lists, size_t n_lists, uint32_t *weight_bits)
{
    *weight_bits = 0;
    for (size_t l = 0; l < n_lists; l++) {
        for (uint32_t i = 0; i < lists[l].length; i++)
            *weight_bits |= lists[l].weights[i];
    }
    size_t n_words = 0;
    for (uint32_t remaining_bits = *weight_bits; remaining_bits != 0;
         remaining_bits &= remaining_bits - 1) {
        size_t n_masks = 0;
        for (size_t l = 0; l < n_lists; l++) {
            for (uint32_t i = 0; i < lists[l].length; i++)
                n_masks += (lists[l].weights[i] & remaining_bits & -remaining_bits) != 0;
        }
        n_words += (n_masks + 63) / 64;
    }
    return n_words;
}

static void fill_matrix_from_masks(BitMatrix *matrix, const MaskList *lists, size_t n_lists,
                                   uint32_t weight_bits, const Kernels *kernels)
{
    for (; weight_bits != 0; weight_bits &= weight_bits - 1) {
        unsigned shift = (unsigned)__builtin_ctz(weight_bits);
        uint64_t masks[64];
        uint32_t n_masks = 0;
        for (const MaskList *list = lists; list < lists + n_lists; list++) {
            for (uint32_t i = 0; i < list->length; i++) {
                masks[n_masks] = list->masks[i];
                n_masks += list->weights[i] >> shift & 1;
                if (n_masks == 64) {
                    append_matrix_row(matrix, masks, n_masks, shift, kernels);
                    n_masks = 0;
                }
            }
        }
        if (n_masks > 0)
            append_matrix_row(matrix, masks, n_masks, shift, kernels);
    }
}

const Projection *bitmaps_from_masks(const MaskList *lists, size_t n_lists, uint32_t n_columns,
                                     Arena *arena, const Kernels *kernels)
{
    uint32_t weight_bits = 0;
    BitMatrix matrix;
    if (!bit_matrix_init(&matrix, count_words_for_masks(lists, n_lists, &weight_bits), n_columns,
                         arena))
        return nullptr;
    fill_matrix_from_masks(&matrix, lists, n_lists, weight_bits, kernels);
    return projection_from_matrix(&matrix, arena);
}

/*
 * Merges identical baskets, which are more common with fewer columns, and rewrites `matrix` if
 * merging reduces its row count.
 */
static bool merge_baskets(BitMatrix *matrix, Workspace *workspace)
{
    ArenaMark mark = workspace->temporary_arena.position;
    MaskList list;
    if (!mask_list_init(&list, (size_t)matrix->n_words * 64, &workspace->temporary_arena))
        return false;
    for (uint32_t word = 0; word < matrix->n_words; word++) {
        uint64_t masks[64] = {0};
        const uint64_t *row = matrix->words + (size_t)word * matrix->stride;
        uint64_t seen_bits = 0;
        uint64_t duplicate_bits = 0;
        for (uint32_t column = 0; column < matrix->n_columns; column++) {
            masks[column] = row[column];
            duplicate_bits |= seen_bits & row[column];
            seen_bits |= row[column];
        }
        workspace->kernels->transpose_words(masks);
        for (; duplicate_bits != 0; duplicate_bits &= duplicate_bits - 1)
            mask_list_add(&list, masks[__builtin_ctzll(duplicate_bits)],
                          1U << matrix->shifts[word]);
    }
    uint32_t weight_bits = 0;
    if (count_words_for_masks(&list, 1, &weight_bits) < matrix->n_words) {
        matrix->n_words = 0;
        fill_matrix_from_masks(matrix, &list, 1, weight_bits, workspace->kernels);
    }
    arena_rewind(&workspace->temporary_arena, mark);
    return true;
}

const Projection *bitmaps_new(const BitMatrix *matrix, bool is_deep_search, Arena *arena,
                              Workspace *workspace)
{
    BitMatrix merged_matrix = *matrix;
    if (is_deep_search && merged_matrix.n_columns <= 64 &&
        merged_matrix.n_words >= MERGE_MIN_WORDS && !merge_baskets(&merged_matrix, workspace))
        return nullptr;
    return projection_from_matrix(&merged_matrix, arena);
}

static void select_columns(const Projection *projection, uint32_t member, uint32_t width,
                           uint32_t min_count, Workspace *workspace)
{
    Selection *selection = &workspace->selection;
    workspace->kernels->count_columns(bitmaps_get_matrix(projection), member, width,
                                      workspace->counts);
    selection->length = workspace->kernels->select_counts(workspace->counts, width, min_count,
                                                          selection->columns, selection->counts);
}

static const Projection *project_member(const Projection *projection, uint32_t member,
                                        const ProjectionSpec *spec, Arena *arena,
                                        Workspace *workspace)
{
    BitMatrix child;
    if (!workspace->kernels->project_columns(bitmaps_get_matrix(projection), member,
                                             spec->selected_columns, spec->n_selected_columns,
                                             &child, arena))
        return nullptr;
    return bitmaps_new(&child, spec->is_deep_search, arena, workspace);
}

static void count_prefixes(const Projection *projection, uint32_t length, uint32_t *prefix_counts)
{
    const BitMatrix *matrix = bitmaps_get_matrix(projection);
    for (uint32_t word = 0; word < matrix->n_words; word++) {
        const uint64_t *row = matrix->words + (size_t)word * matrix->stride;
        uint64_t baskets = row[0];
        for (uint32_t j = 1; j < length && baskets != 0; j++) {
            baskets &= row[j];
            prefix_counts[j] += (uint32_t)__builtin_popcountll(baskets) << matrix->shifts[word];
        }
    }
}

const ProjectionClass bitmaps_class = {select_columns, project_member,
                                       .count_prefixes = count_prefixes};
