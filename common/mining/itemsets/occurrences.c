#include "common/mining/itemsets/occurrences.h"

#include "common/base/sort.h"
#include "common/mining/itemsets/bitmaps.h"

enum { PREFETCH_DISTANCE = 16, SAMPLED_ROWS = 16, SCAN_COLUMNS_PER_CELL = 64, LONG_ROW_CELLS = 96 };

enum { SCATTER_BATCH_ROWS = 8 };

/* The size limits of the bit matrix of one member's rows; see prepare_member(). */
enum { MAX_MEMBER_COLUMNS_PER_CELL = 128, MAX_MEMBER_MATRIX_WORDS = 1 << 18 };

/* Set in an occurrence list entry if the weight of the row exceeds 1. */
constexpr uint32_t WEIGHTED_ROW_FLAG = 1U << 31;

typedef struct {
    Projection projection;
    const OccurrencePart *parts;
    size_t n_parts;
    size_t mean_row_length;
    /* Optional. The rows of the only member that may be queried; see prepare_member(). */
    const Projection *member_bitmaps;
} Occurrences;

/* An iterator over the rows that contain one column. */
typedef struct {
    const OccurrencePart *part, *last_part;
    const uint32_t *cursor, *end;
    uint32_t column;
    bool has_short_rows;
} RowIterator;

/* Returns whether the rows are so long that scanning them directly is faster than gathering. */
static inline bool has_long_rows(const Occurrences *occurrences)
{
    return occurrences->mean_row_length > LONG_ROW_CELLS;
}

/*
 * Prefetches the start of `row`, because rows are accessed randomly. Kernels.gather_rows reads 64
 * bytes at a time, so even a short row spans two cache lines.
 */
static inline void prefetch_row(const uint32_t *row, bool is_short)
{
    rows_prefetch(row, 2);
    if (!is_short)
        rows_prefetch(row + 32, 2);
}

static inline bool has_short_rows(const Occurrences *occurrences)
{
    return occurrences->mean_row_length < 16;
}

static inline RowIterator row_iterator_from_column(const Occurrences *occurrences, uint32_t column)
{
    const OccurrencePart *part = occurrences->parts;
    return (RowIterator){part,
                         part + occurrences->n_parts - 1,
                         part->lists + part->starts[column],
                         part->lists + part->starts[column + 1],
                         column,
                         has_short_rows(occurrences)};
}

/* Returns the next row, or nullptr after the last one. */
static inline const uint32_t *row_iterator_next(RowIterator *iter)
{
    while (G_UNLIKELY(iter->cursor == iter->end)) {
        if (iter->part == iter->last_part)
            return nullptr;
        iter->part++;
        iter->cursor = iter->part->lists + iter->part->starts[iter->column];
        iter->end = iter->part->lists + iter->part->starts[iter->column + 1];
    }
    const uint32_t *cells = iter->part->rows.cells;
    prefetch_row(cells + (iter->cursor[PREFETCH_DISTANCE] & ~WEIGHTED_ROW_FLAG),
                 iter->has_short_rows);
    return cells + (*iter->cursor++ & ~WEIGHTED_ROW_FLAG);
}

static size_t count_rows(const Occurrences *occurrences, uint32_t column)
{
    size_t n_rows = 0;
    for (size_t i = 0; i < occurrences->n_parts; i++)
        n_rows += occurrences->parts[i].starts[column + 1] - occurrences->parts[i].starts[column];
    return n_rows;
}

bool occurrence_part_build_index(OccurrencePart *part, uint32_t n_columns, Arena *arena)
{
    const uint32_t *cells = part->rows.cells;
    size_t n_cells = part->rows.n_cells;
    uint32_t *starts = arena_alloc(arena, (size_t)n_columns + 2, sizeof *starts);
    if (starts == nullptr)
        return false;
    /*
     * Counting sort: counts are accumulated at index + 2 and insertion cursors are advanced at
     * index + 1, which leaves the final offsets in `starts`.
     */
    memset(starts, 0, ((size_t)n_columns + 2) * sizeof *starts);
    for (size_t position = 1; position < n_cells; position += 2) {
        for (; cells[position] != ROW_END; position++)
            starts[cells[position] + 2]++;
    }
    for (uint32_t column = 0; column < n_columns; column++)
        starts[column + 2] += starts[column + 1];
    uint32_t n_entries = starts[n_columns + 1];
    uint32_t *lists = arena_alloc(arena, (size_t)n_entries + PREFETCH_DISTANCE, sizeof *lists);
    if (lists == nullptr)
        return false;
    for (size_t position = 0; position < n_cells; position++) {
        uint32_t row = (uint32_t)position | (cells[position] > 1 ? WEIGHTED_ROW_FLAG : 0);
        for (position++; cells[position] != ROW_END; position++)
            lists[starts[cells[position] + 1]++] = row;
    }
    memset(lists + n_entries, 0, PREFETCH_DISTANCE * sizeof *lists);
    part->starts = starts;
    part->lists = lists;
    return true;
}

/*
 * Selects the frequent columns by scanning the rows again, which is faster than scanning all
 * counters if there are few rows and many columns.
 */
static void select_columns_by_rescan(const Occurrences *occurrences, uint32_t member,
                                     uint32_t width, uint32_t min_count, Workspace *workspace)
{
    Selection *selection = &workspace->selection;
    uint32_t *restrict column_counts = workspace->column_counts;
    uint32_t length = 0;
    RowIterator iter = row_iterator_from_column(occurrences, member);
    for (const uint32_t *row = nullptr; (row = row_iterator_next(&iter)) != nullptr;) {
        for (row++; *row < width; row++) {
            uint32_t count = column_counts[*row];
            column_counts[*row] = 0;
            workspace->row[length] = *row;
            if (count >= min_count) {
                workspace->counts[*row] = count;
                length++;
            }
        }
    }
    if (length <= 256) {
        workspace->kernels->sort_values(workspace->row, length, selection->columns);
    } else {
        memcpy(selection->columns, workspace->row, length * sizeof *workspace->row);
        sort_uint32_array(selection->columns, length);
    }
    for (uint32_t i = 0; i < length; i++)
        selection->counts[i] = workspace->counts[selection->columns[i]];
    selection->length = length;
}

static void select_columns(const Projection *projection, uint32_t member, uint32_t width,
                           uint32_t min_count, Workspace *workspace)
{
    const Occurrences *occurrences = (const Occurrences *)projection;
    if (occurrences->member_bitmaps != nullptr) {
        bitmaps_class.select_columns(occurrences->member_bitmaps, member, width, min_count,
                                     workspace);
        return;
    }
    if (count_rows(occurrences, member) == 0) {
        workspace->selection.length = 0;
        return;
    }
    uint32_t *restrict column_counts = workspace->column_counts;
    size_t n_cells = 0;
    RowIterator iter = row_iterator_from_column(occurrences, member);
    for (uint32_t n_rows = SCATTER_BATCH_ROWS; n_rows == SCATTER_BATCH_ROWS;) {
        const uint32_t *rows[SCATTER_BATCH_ROWS];
        for (n_rows = 0;
             n_rows < SCATTER_BATCH_ROWS && (rows[n_rows] = row_iterator_next(&iter)) != nullptr;)
            n_rows++;
        uint32_t row = 0;
        for (; has_long_rows(occurrences) && row < n_rows; row++) {
            for (const uint32_t *cell = rows[row] + 1, weight = rows[row][0]; *cell < width;
                 cell++, n_cells++)
                column_counts[*cell] += weight;
        }
        while (row < n_rows) {
            GatheredCells *gathered_cells = &workspace->gathered_cells;
            row = workspace->kernels->gather_rows(rows, row, n_rows, width, false, gathered_cells);
            const uint32_t *restrict cells = gathered_cells->cells;
            const uint32_t *restrict weights = gathered_cells->tags;
            for (size_t i = 0, length = gathered_cells->length; i < length; i++)
                column_counts[cells[i]] += weights[i];
            n_cells += gathered_cells->length;
        }
    }
    if (n_cells * SCAN_COLUMNS_PER_CELL < width) {
        select_columns_by_rescan(occurrences, member, width, min_count, workspace);
        return;
    }
    Selection *selection = &workspace->selection;
    selection->length = workspace->kernels->select_counts(column_counts, width, min_count,
                                                          selection->columns, selection->counts);
    memset(column_counts, 0, width * sizeof *column_counts);
}

/* The rows and columns from which build_bit_matrix() builds a matrix. */
typedef struct {
    const Occurrences *occurrences;
    uint32_t member, width;
    /* The columns of the matrix, or nullptr for the first `n_columns` columns. */
    const uint32_t *selected_columns;
    uint32_t n_columns;
} MatrixSource;

/*
 * Sets bit i of bits[column] for each column below `source->width` of rows[i], for the first 64 of
 * `n_rows` rows. Prefetches are spread over small batches, because a burst of them would exceed the
 * processor's limit on outstanding cache misses.
 */
static inline void scatter_rows(const MatrixSource *source, const uint32_t *const *rows,
                                size_t n_rows, uint64_t *restrict bits, Workspace *workspace)
{
    uint32_t width = source->width;
    bool is_short = has_short_rows(source->occurrences);
    for (uint32_t row = 0, end = (uint32_t)MIN(n_rows, 64); row < end;) {
        uint32_t batch_end = (uint32_t)MIN(row + SCATTER_BATCH_ROWS, end);
        for (size_t i = row + PREFETCH_DISTANCE; i < MIN(batch_end + PREFETCH_DISTANCE, n_rows);
             i++)
            prefetch_row(rows[i], is_short);
        for (; has_long_rows(source->occurrences) && row < batch_end; row++) {
            for (const uint32_t *cell = rows[row] + 1; *cell < width; cell++)
                bits[*cell] |= UINT64_C(1) << row;
        }
        while (row < batch_end) {
            GatheredCells *gathered_cells = &workspace->gathered_cells;
            row =
                workspace->kernels->gather_rows(rows, row, batch_end, width, true, gathered_cells);
            const uint32_t *restrict cells = gathered_cells->cells;
            const uint32_t *restrict row_indexes = gathered_cells->tags;
            for (size_t i = 0, length = gathered_cells->length; i < length; i++)
                bits[cells[i]] |= UINT64_C(1) << row_indexes[i];
        }
    }
}

/*
 * Appends `rows` to `matrix` with the weight 2^`shift`. Sets the bits of all columns, selected or
 * not, which is faster than testing whether each column is selected.
 */
static void fill_weight_plane(BitMatrix *matrix, const MatrixSource *source,
                              const uint32_t *const *rows, size_t n_rows, unsigned shift,
                              Workspace *workspace)
{
    bool is_short = has_short_rows(source->occurrences);
    for (size_t i = 0; i < MIN(n_rows, PREFETCH_DISTANCE); i++)
        prefetch_row(rows[i], is_short);
    for (size_t start = 0; start < n_rows; start += 64) {
        uint64_t *restrict words = matrix->words + (size_t)matrix->n_words * matrix->stride;
        matrix->shifts[matrix->n_words++] = (uint8_t)shift;
        if (source->selected_columns == nullptr) {
            memset(words, 0, matrix->stride * sizeof *words);
            scatter_rows(source, rows + start, n_rows - start, words, workspace);
            words[source->member] = UINT64_MAX >> (64 - MIN(n_rows - start, 64));
            continue;
        }
        uint64_t *bits = workspace->bits;
        scatter_rows(source, rows + start, n_rows - start, bits, workspace);
        memset(words + matrix->stride - 8, 0, 8 * sizeof *words);
        for (uint32_t j = 0, n_columns = matrix->n_columns; j < n_columns; j++) {
            words[j] = bits[source->selected_columns[j]];
            bits[source->selected_columns[j]] = 0;
        }
    }
}

static const Projection *build_bit_matrix(const MatrixSource *source, bool is_deep_search,
                                          Arena *arena, Workspace *workspace)
{
    /*
     * Rows with an odd weight (in sparse data, nearly all have weight 1) are listed in the first
     * half of the array, and rows with a weight above 1 in the second.
     */
    const Occurrences *occurrences = source->occurrences;
    size_t n_rows = count_rows(occurrences, source->member);
    ArenaMark mark = workspace->temporary_arena.position;
    const uint32_t **rows = arena_alloc(&workspace->temporary_arena, 2 * n_rows + 2, sizeof *rows);
    if (rows == nullptr)
        return nullptr;
    const uint32_t **weighted_rows = rows + n_rows + 1;
    size_t n_odd_weight_rows = 0;
    size_t n_weighted_rows = 0;
    for (size_t p = 0; p < occurrences->n_parts; p++) {
        OccurrencePart part = occurrences->parts[p];
        for (uint32_t i = part.starts[source->member]; i < part.starts[source->member + 1]; i++) {
            rows[n_odd_weight_rows] = weighted_rows[n_weighted_rows] =
                part.rows.cells + (part.lists[i] & ~WEIGHTED_ROW_FLAG);
            n_odd_weight_rows += part.lists[i] < WEIGHTED_ROW_FLAG;
            n_weighted_rows += part.lists[i] >= WEIGHTED_ROW_FLAG;
        }
    }
    uint32_t weight_bits = 0;
    size_t n_bits = 0;
    for (size_t i = 0; i < n_weighted_rows; i++) {
        rows[n_odd_weight_rows] = weighted_rows[i];
        n_odd_weight_rows += weighted_rows[i][0] & 1;
        weight_bits |= weighted_rows[i][0] & ~1U;
        n_bits += g_bit_storage(weighted_rows[i][0]) - 1;
    }

    BitMatrix matrix;
    if (!bit_matrix_init(&matrix,
                         (n_bits + n_odd_weight_rows) / 64 + g_bit_storage(weight_bits) + 1,
                         source->n_columns, arena))
        return nullptr;
    for (uint32_t j = 0; source->selected_columns != nullptr && j < source->n_columns; j++)
        workspace->bits[source->selected_columns[j]] = 0;
    fill_weight_plane(&matrix, source, rows, n_odd_weight_rows, 0, workspace);
    for (; weight_bits != 0; weight_bits &= weight_bits - 1) {
        unsigned shift = (unsigned)__builtin_ctz(weight_bits);
        size_t length = 0;
        for (size_t i = 0; i < n_weighted_rows; i++) {
            rows[length] = weighted_rows[i];
            length += weighted_rows[i][0] >> shift & 1;
        }
        fill_weight_plane(&matrix, source, rows, length, shift, workspace);
    }
    if (arena != &workspace->temporary_arena)
        arena_rewind(&workspace->temporary_arena, mark);
    return bitmaps_new(&matrix, is_deep_search, arena, workspace);
}

static const Projection *project_to_bit_matrix(const Occurrences *occurrences, uint32_t member,
                                               uint32_t width, const ProjectionSpec *spec,
                                               Arena *arena, Workspace *workspace)
{
    if (occurrences->member_bitmaps != nullptr)
        return bitmaps_class.project_member(occurrences->member_bitmaps, member, spec, arena,
                                            workspace);
    MatrixSource source = {occurrences, member, width, spec->selected_columns,
                           spec->n_selected_columns};
    return build_bit_matrix(&source, spec->is_deep_search, arena, workspace);
}

/*
 * Converts the rows of `member` to a bit matrix of all `width` columns, unless scanning that matrix
 * would cost more than reading the rows a second time.
 */
static const Projection *prepare_member(const Projection *projection, uint32_t member,
                                        uint32_t width, Arena *arena, Workspace *workspace)
{
    const Occurrences *occurrences = (const Occurrences *)projection;
    size_t n_rows = count_rows(occurrences, member);
    size_t n_words = (n_rows / 64 + 1) * width;
    if (n_words > MAX_MEMBER_MATRIX_WORDS ||
        64 * n_words >= n_rows * occurrences->mean_row_length * MAX_MEMBER_COLUMNS_PER_CELL)
        return projection;
    Occurrences *prepared = arena_alloc(arena, 1, sizeof *prepared);
    if (prepared == nullptr)
        return nullptr;
    *prepared = *occurrences;
    MatrixSource source = {occurrences, member, width, nullptr, MAX(width, member + 1)};
    prepared->member_bitmaps = build_bit_matrix(&source, false, arena, workspace);
    return prepared->member_bitmaps != nullptr ? &prepared->projection : nullptr;
}

static const Projection *project_to_rows(const Occurrences *occurrences, uint32_t member,
                                         uint32_t width, const ProjectionSpec *spec, Arena *arena,
                                         Workspace *workspace)
{
    bool is_sorted = true;
    for (uint32_t j = 1; j < spec->n_selected_columns; j++)
        is_sorted &= spec->selected_columns[j - 1] < spec->selected_columns[j];
    budget_auto uint32_t *cells = nullptr;
    size_t capacity = 0;
    Rows rows = {0};
    RowIterator iter = row_iterator_from_column(occurrences, member);
    for (const uint32_t *row = nullptr; (row = row_iterator_next(&iter)) != nullptr;) {
        size_t min_capacity = rows.n_cells + spec->n_selected_columns + 3;
        if (min_capacity > capacity &&
            !budget_grow(arena->budget, &cells, &capacity, min_capacity + 4096, sizeof *cells))
            return nullptr;
        rows.cells = cells;
        if (is_sorted) {
            uint32_t *out = cells + rows.n_cells;
            uint32_t length = rows_project(row, width, workspace->column_map, out + 1);
            out[0] = row[0];
            out[length + 1] = ROW_END;
            rows.n_cells += length >= 2 ? length + 2 : 0;
        } else {
            rows_append(&rows, row[0],
                        rows_project(row, width, workspace->column_map, workspace->row), workspace);
        }
    }
    OccurrencePart *part = arena_alloc(arena, 1, sizeof *part);
    rows.cells = arena_alloc(arena, rows.n_cells + KERNEL_PADDING, sizeof *cells);
    if (part == nullptr || rows.cells == nullptr)
        return nullptr;
    if (rows.n_cells > 0)
        memcpy(rows.cells, cells, rows.n_cells * sizeof *cells);
    part->rows = rows;
    return occurrence_part_build_index(part, spec->n_selected_columns, arena)
               ? occurrences_new(part, 1, spec->n_selected_columns, arena)
               : nullptr;
}

/*
 * Returns whether a bit matrix is estimated to take fewer CPU cycles than occurrence lists for the
 * child of `member`, based on the first SAMPLED_ROWS rows.
 */
static bool has_lower_bitmap_cost(const Occurrences *occurrences, uint32_t member, uint32_t width,
                                  uint32_t n_selected, Workspace *workspace)
{
    double n_rows = 0;
    double n_cells = 0;
    double n_pairs = 0;
    RowIterator iter = row_iterator_from_column(occurrences, member);
    for (const uint32_t *row = nullptr;
         n_rows < SAMPLED_ROWS && (row = row_iterator_next(&iter)) != nullptr;) {
        double length = rows_project(row, width, workspace->column_map, workspace->row);
        n_rows++;
        n_cells += length;
        n_pairs += length * length / 2;
    }
    double n_words = (double)(count_rows(occurrences, member) + 63) / 64;
    double sample_scale = (double)count_rows(occurrences, member) / MAX(n_rows, 1);
    double nonzero_words = MIN(n_words * n_selected, n_cells * sample_scale);
    double bitmap_cost =
        (nonzero_words + 2.0 * n_selected) * n_selected / 16 + 3 * n_words * n_selected;
    return bitmap_cost < (3 * n_pairs + 30 * n_cells) * sample_scale;
}

static const Projection *project_member(const Projection *projection, uint32_t member,
                                        const ProjectionSpec *spec, Arena *arena,
                                        Workspace *workspace)
{
    const Occurrences *occurrences = (const Occurrences *)projection;
    uint32_t width = prefix_class_get_width(spec->has_witnesses, projection->n_columns, member);
    if (spec->n_selected_columns <= MAX_DENSE_COLUMNS)
        return project_to_bit_matrix(occurrences, member, width, spec, arena, workspace);
    workspace_set_column_map(workspace, spec->selected_columns, spec->n_selected_columns);
    const Projection *child =
        has_lower_bitmap_cost(occurrences, member, width, spec->n_selected_columns, workspace)
            ? project_to_bit_matrix(occurrences, member, width, spec, arena, workspace)
            : project_to_rows(occurrences, member, width, spec, arena, workspace);
    workspace_clear_column_map(workspace, spec->selected_columns, spec->n_selected_columns);
    return child;
}

static void count_prefixes(const Projection *projection, uint32_t length, uint32_t *prefix_counts)
{
    RowIterator iter = row_iterator_from_column((const Occurrences *)projection, 0);
    for (const uint32_t *row = nullptr; (row = row_iterator_next(&iter)) != nullptr;)
        rows_add_prefix_counts(row + 1, row[0], length, prefix_counts);
}

const Projection *occurrences_new(const OccurrencePart *parts, size_t n_parts, uint32_t n_columns,
                                  Arena *arena)
{
    static const ProjectionClass class = {select_columns, project_member, count_prefixes,
                                          .prepare_member = prepare_member};
    Occurrences *occurrences = arena_alloc(arena, 1, sizeof *occurrences);
    if (occurrences == nullptr)
        return nullptr;
    size_t n_entries = parts[0].starts[n_columns];
    size_t n_rows = (parts[0].rows.n_cells - n_entries) / 2;
    *occurrences =
        (Occurrences){{&class, n_columns}, parts, n_parts, n_entries / MAX(n_rows, 1), nullptr};
    return &occurrences->projection;
}
