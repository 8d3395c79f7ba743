/*
 * common/mining/itemsets/kernels_body.h: the kernels, written once over vectors of any width.
 *
 * The including file defines the few operations that differ between instruction sets. Arguments
 * that size a loop over vectors are constants after inlining, so those vectors stay in registers.
 */
#pragma once

enum { TILE_VECTORS = 4, WORDS_PER_BATCH = 256, MAX_LATTICE_COLUMNS = 6, CELLS_PER_GATHER = 16 };

/* The matrix rows in which the word of one column is nonzero. */
typedef struct {
    const uint64_t *rows[WORDS_PER_BATCH];
    uint64_t masks[WORDS_PER_BATCH];
    uint64_t shifts[WORDS_PER_BATCH];
    uint32_t length;
} NonzeroWords;

/*
 * Collects the nonzero words of `column` in one batch of rows, starting at `word`. Returns the
 * start of the next batch.
 */
ALWAYS_INLINE uint32_t find_nonzero_words(const BitMatrix *matrix, uint32_t column, uint32_t word,
                                          NonzeroWords *nonzero_words)
{
    size_t stride = matrix->stride;
    const uint64_t *row = matrix->words + word * stride;
    const uint8_t *shifts = matrix->shifts;
    uint32_t end = MIN(matrix->n_words, word + WORDS_PER_BATCH);
    size_t length = 0;
    for (; word < end; word++, row += stride) {
        uint64_t mask = row[column];
        nonzero_words->rows[length] = row;
        nonzero_words->masks[length] = mask;
        nonzero_words->shifts[length] = shifts[word];
        length += mask != 0;
    }
    nonzero_words->length = (uint32_t)length;
    return end;
}

ALWAYS_INLINE void count_single_tile_matrix(const BitMatrix *matrix, uint32_t column, int n_vectors,
                                            uint32_t *counts)
{
    Lanes sums[TILE_VECTORS] = {{0}};
    const uint64_t *row = matrix->words;
    for (uint32_t word = 0; word < matrix->n_words; word++, row += matrix->stride) {
        for (int v = 0; v < n_vectors; v++)
            sums[v] += lanes_popcount(((const Lanes *)row)[v] & row[column])
                       << matrix->shifts[word];
    }
    for (int v = 0; v < n_vectors; v++)
        lanes_store_narrow(counts + (size_t)v * LANES, sums[v]);
}

ALWAYS_INLINE void count_tile(const NonzeroWords *nonzero_words, size_t start, int n_vectors,
                              bool should_accumulate, uint32_t *counts)
{
    Lanes sums[TILE_VECTORS];
    for (int v = 0; v < n_vectors; v++)
        sums[v] =
            should_accumulate ? lanes_load_widened(counts + start + (size_t)v * LANES) : (Lanes){0};
    for (uint32_t i = 0; i < nonzero_words->length; i++) {
        const Lanes *row = (const Lanes *)(nonzero_words->rows[i] + start);
        for (int v = 0; v < n_vectors; v++)
            sums[v] += lanes_popcount(row[v] & nonzero_words->masks[i]) << nonzero_words->shifts[i];
    }
    for (int v = 0; v < n_vectors; v++)
        lanes_store_narrow(counts + start + (size_t)v * LANES, sums[v]);
}

/*
 * Counts the columns of a matrix wider than one tile. Not inlined, so that calls for narrow
 * matrices do not incur this function's large stack frame.
 */
static __attribute__((noinline)) void
count_multi_tile_matrix(const BitMatrix *matrix, uint32_t column, uint32_t width, uint32_t *counts)
{
    NonzeroWords nonzero_words;
    uint32_t word = 0;
    do {
        bool should_accumulate = word > 0;
        word = find_nonzero_words(matrix, column, word, &nonzero_words);
        size_t start = 0;
        for (; start + (size_t)(TILE_VECTORS - 1) * LANES < width;
             start += (size_t)TILE_VECTORS * LANES)
            count_tile(&nonzero_words, start, TILE_VECTORS, should_accumulate, counts);
        for (; start < width; start += LANES)
            count_tile(&nonzero_words, start, 1, should_accumulate, counts);
    } while (word < matrix->n_words);
}

static void count_columns(const BitMatrix *matrix, uint32_t column, uint32_t width,
                          uint32_t *counts)
{
    if (width <= LANES)
        count_single_tile_matrix(matrix, column, 1, counts);
    else if (width <= 2 * LANES)
        count_single_tile_matrix(matrix, column, 2, counts);
    else if (width <= 3 * LANES)
        count_single_tile_matrix(matrix, column, 3, counts);
    else if (width <= 4 * LANES)
        count_single_tile_matrix(matrix, column, 4, counts);
    else
        count_multi_tile_matrix(matrix, column, width, counts);
}

static void count_rows(const BitMatrix *matrix, uint32_t first, uint32_t last, bool has_witnesses,
                       uint32_t *counts)
{
    for (uint32_t member = first; member < last; member++) {
        uint32_t width = prefix_class_get_width(has_witnesses, matrix->n_columns, member);
        if (matrix->n_words == 1) {
            const uint64_t *row = matrix->words;
            for (uint32_t start = 0; start < width; start += LANES)
                lanes_store_narrow(counts + start,
                                   lanes_popcount(*(const Lanes *)(row + start) & row[member])
                                       << matrix->shifts[0]);
        } else {
            count_columns(matrix, member, width, counts);
        }
        counts[member] = 0;
        counts += width;
    }
}

/*
 * Counts all subsets of `selected_columns`. Lane s across the vectors is subset s: the first
 * LANE_BITS columns vary across lanes, and the remaining columns vary across vectors.
 */
ALWAYS_INLINE uint64_t count_fixed_lattice(const BitMatrix *matrix, uint32_t column,
                                           const uint32_t *selected_columns, int n_selected,
                                           uint32_t min_count, uint32_t *counts)
{
    int n_lane_columns = MIN(n_selected, LANE_BITS);
    int n_vectors = 1 << (n_selected - n_lane_columns);
    Lanes sums[(1 << MAX_LATTICE_COLUMNS) / LANES];
    for (int v = 0; v < n_vectors; v++)
        sums[v] = (Lanes){0};
    uint64_t all_baskets_mask = column == NO_COLUMN ? UINT64_MAX : 0;
    column = column == NO_COLUMN ? 0 : column;

    const uint64_t *row = matrix->words;
    for (uint32_t word = 0; word < matrix->n_words; word++, row += matrix->stride) {
        Lanes sets[(1 << MAX_LATTICE_COLUMNS) / LANES];
        sets[0] = ((Lanes){0} + row[column]) | all_baskets_mask;
        for (int j = 0; j < n_lane_columns; j++)
            sets[0] &= row[selected_columns[j]] | ((lanes_get_indexes() >> j & 1) - 1);
        for (int j = n_lane_columns, n_filled_vectors = 1; j < n_selected;
             j++, n_filled_vectors *= 2) {
            for (int v = 0; v < n_filled_vectors; v++)
                sets[n_filled_vectors + v] = sets[v] & row[selected_columns[j]];
        }
        for (int v = 0; v < n_vectors; v++)
            sums[v] += lanes_popcount(sets[v]) << matrix->shifts[word];
    }

    uint64_t mask = 0;
    for (int v = 0; v < n_vectors; v++) {
        lanes_store_narrow(counts + (size_t)v * LANES, sums[v]);
        mask |= (uint64_t)lanes_compare_ge_mask(sums[v], min_count) << v * LANES;
    }
    return mask & UINT64_MAX >> (64 - (1 << n_selected));
}

static uint64_t count_lattice(const BitMatrix *matrix, uint32_t column,
                              const uint32_t *selected_columns, uint32_t n_selected,
                              uint32_t min_count, uint32_t *counts)
{
    switch (n_selected) {
    case 2:
        return count_fixed_lattice(matrix, column, selected_columns, 2, min_count, counts);
    case 3:
        return count_fixed_lattice(matrix, column, selected_columns, 3, min_count, counts);
    case 4:
        return count_fixed_lattice(matrix, column, selected_columns, 4, min_count, counts);
    case 5:
        return count_fixed_lattice(matrix, column, selected_columns, 5, min_count, counts);
    default:
        return count_fixed_lattice(matrix, column, selected_columns, MAX_LATTICE_COLUMNS, min_count,
                                   counts);
    }
}

/* Copies each nonzero word to a separate output row. */
ALWAYS_INLINE void copy_nonzero_words(const NonzeroWords *nonzero_words, uint32_t stride,
                                      const uint32_t *selected_columns, BitMatrix *out)
{
    size_t out_stride = out->stride;
    for (size_t start = 0; start < out_stride; start += LANES) {
        Lanes lane_mask = (Lanes)(lanes_get_indexes() + start < out->n_columns);
        Lanes columns = lanes_load_widened(selected_columns + start) & lane_mask;
        uint64_t *row = out->words + out->n_words * out_stride + start;
        for (uint32_t i = 0; i < nonzero_words->length; i++, row += out_stride)
            *(Lanes *)row = lanes_gather(nonzero_words->rows[i], stride, columns) &
                            nonzero_words->masks[i] & lane_mask;
    }
    for (uint32_t i = 0; i < nonzero_words->length; i++)
        out->shifts[out->n_words++] = (uint8_t)nonzero_words->shifts[i];
}

/*
 * Packs the baskets of several nonzero words into one output word. `*used_bits` is the number of
 * bits used in the last output row.
 */
ALWAYS_INLINE void pack_nonzero_words(const NonzeroWords *nonzero_words,
                                      const uint32_t *selected_columns, BitMatrix *out,
                                      unsigned *used_bits)
{
    for (uint32_t i = 0; i < nonzero_words->length; i++) {
        uint64_t mask = nonzero_words->masks[i];
        unsigned n_bits = (unsigned)__builtin_popcountll(mask);
        if (*used_bits + n_bits > 64 || out->shifts[out->n_words - 1] != nonzero_words->shifts[i]) {
            for (size_t start = 0; start < out->stride; start += LANES)
                *(Lanes *)(out->words + (size_t)out->n_words * out->stride + start) = (Lanes){0};
            out->shifts[out->n_words++] = (uint8_t)nonzero_words->shifts[i];
            *used_bits = 0;
        }
        const uint64_t *restrict source = nonzero_words->rows[i];
        uint64_t *restrict destination = out->words + (size_t)(out->n_words - 1) * out->stride;
        for (uint32_t j = 0, n = out->n_columns, offset = *used_bits; j < n; j++)
            destination[j] |= bits_extract(source[selected_columns[j]], mask) << offset;
        *used_bits += n_bits;
    }
}

static bool project_columns(const BitMatrix *matrix, uint32_t column,
                            const uint32_t *selected_columns, uint32_t n_selected, BitMatrix *out,
                            Arena *arena)
{
    size_t n_nonzero_words = 0;
    size_t n_bits = 0;
    for (size_t word = 0; word < matrix->n_words; word++) {
        uint64_t mask = matrix->words[word * matrix->stride + column];
        n_nonzero_words += mask != 0;
        n_bits += (size_t)__builtin_popcountll(mask);
    }
    /*
     * Any two consecutive packed words contain more than 64 baskets, unless their weights differ.
     */
    bool should_pack = n_nonzero_words > 2 && n_bits < n_nonzero_words * (FAST_EXTRACT ? 20 : 6);
    if (!bit_matrix_init(out,
                         should_pack ? MIN(n_nonzero_words, n_bits / 32 + 33) : n_nonzero_words,
                         n_selected, arena))
        return false;
    NonzeroWords nonzero_words;
    unsigned used_bits = 64;
    for (uint32_t word = 0; word < matrix->n_words;) {
        word = find_nonzero_words(matrix, column, word, &nonzero_words);
        if (should_pack)
            pack_nonzero_words(&nonzero_words, selected_columns, out, &used_bits);
        else
            copy_nonzero_words(&nonzero_words, matrix->stride, selected_columns, out);
    }
    return true;
}

/* Sorts by rank: the index of a value is the number of smaller values. */
static void sort_values(const uint32_t *values, uint32_t length, uint32_t *sorted_values)
{
    for (uint32_t start = 0; start < length; start += 2 * LANES) {
        Int32Lanes vector;
        Int32Lanes ranks = {0};
        memcpy(&vector, values + start, sizeof vector);
        for (uint32_t i = 0; i < length; i++)
            ranks -= vector > (int32_t)values[i];
        for (uint32_t i = 0; i < MIN(length - start, 2 * LANES); i++)
            sorted_values[ranks[i]] = values[start + i];
    }
}

static uint32_t gather_rows(const uint32_t *const *rows, uint32_t first, uint32_t last,
                            uint32_t width, bool should_tag_with_index, GatheredCells *out)
{
    uint32_t *cells = out->cells;
    uint32_t *tags = out->tags;
    size_t length = 0;
    for (; first < last && length < GATHER_BATCH_CELLS; first++) {
        const uint32_t *source = rows[first] + 1;
        Int32Lanes tag =
            (Int32Lanes){0} + (int32_t)(should_tag_with_index ? first : rows[first][0]);
        unsigned n_cells_below_width = 0;
        do {
            uint64_t below_width_mask = 0;
            for (size_t offset = 0; offset < CELLS_PER_GATHER; offset += 2 * (size_t)LANES) {
                Int32Lanes vector;
                memcpy(&vector, source + offset, sizeof vector);
                memcpy(cells + length + offset, &vector, sizeof vector);
                memcpy(tags + length + offset, &tag, sizeof tag);
                below_width_mask |= (uint64_t)values_compare_lt_mask(vector, width) << offset;
            }
            n_cells_below_width = (unsigned)__builtin_ctzll(~below_width_mask);
            length += n_cells_below_width;
            source += CELLS_PER_GATHER;
        } while (n_cells_below_width == CELLS_PER_GATHER);
    }
    out->length = (uint32_t)length;
    return first;
}

/*
 * Transposes a 64 by 64 bit matrix by swapping successively smaller off-diagonal blocks, as in
 * Warren's "Hacker's Delight".
 */
static void transpose_words(uint64_t *words)
{
    Lanes rows[64 / LANES];
    memcpy(rows, words, sizeof rows);
    uint64_t low_block_mask = UINT32_MAX;
#pragma GCC unroll 6
    for (int block_size = 32; block_size > 0;
         block_size /= 2, low_block_mask ^= low_block_mask << block_size) {
        for (int v = 0; v < 64 / LANES; v++) {
            if (block_size < LANES) {
                Lanes upper_lane_mask = (Lanes)((lanes_get_indexes() & block_size) != 0);
                Lanes swapped_lanes = {0};
                for (int i = 0; i < LANES; i++)
                    swapped_lanes[i] = rows[v][i ^ block_size];
                rows[v] = (upper_lane_mask & ((rows[v] & ~low_block_mask) |
                                              (swapped_lanes >> block_size & low_block_mask))) |
                          (~upper_lane_mask & ((rows[v] & low_block_mask) |
                                               (swapped_lanes << block_size & ~low_block_mask)));
            } else if ((v * LANES & block_size) == 0) {
                Lanes swapped_bits =
                    (rows[v] >> block_size ^ rows[v + block_size / LANES]) & low_block_mask;
                rows[v] ^= swapped_bits << block_size;
                rows[v + block_size / LANES] ^= swapped_bits;
            }
        }
    }
    memcpy(words, rows, sizeof rows);
}

static void count_intersections(const uint64_t *bitmap, uint32_t n_words, const uint64_t *bitmaps,
                                size_t stride, const uint32_t *indexes, uint32_t n_indexes,
                                uint32_t *counts)
{
    for (uint32_t i = 0; i < n_indexes; i++) {
        const Lanes *other_bitmap = (const Lanes *)(bitmaps + indexes[i] * stride);
        Lanes sums = {0};
        for (uint32_t v = 0; v < n_words / LANES; v++)
            sums += lanes_popcount(((const Lanes *)bitmap)[v] & other_bitmap[v]);
        uint64_t count = 0;
        for (int lane = 0; lane < LANES; lane++)
            count += sums[lane];
        counts[i] += (uint32_t)count;
    }
}

const Kernels KERNELS = {KERNELS_NAME,    count_columns,      count_rows,  count_lattice,
                         project_columns, select_counts,      sort_values, gather_rows,
                         transpose_words, count_intersections};
