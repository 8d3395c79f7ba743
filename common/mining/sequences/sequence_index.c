#include "common/mining/sequences/sequence_index.h"

#include "common/base/parallel.h"
#include "common/mining/sequences/sequence_kernels.h"

/* The memory for dense columns is the larger of these two bounds. */
enum { MIN_DENSE_BYTES = 4 << 20, DENSE_BYTES_PER_ENTRY = 40 };

/* Under a maximum gap, window masks are built if no window has more than this many events. */
enum { MAX_MASKED_WINDOW_LENGTH = 16 };

enum { MIN_PARALLEL_ENTRY_COUNT = 32 << 10 };

/* The temporary state of sequence_index_new(). */
typedef struct {
    SequenceIndex *index;
    const SequenceParts *sequences;
    const SequenceIndexOptions *options;
    Budget *budget;
    uint32_t entry_count;
    const SequenceDatabase *database; /* The database of the current part. */
    uint32_t *item_columns;    /* The column of each item of `database`, or DICTIONARY_NONE. */
    uint32_t *database_events; /* The database's index of each event of the current row. */
    uint32_t sequence_number;  /* The 1-based index of the current sequence among all parts. */
    /* For each column, the last `sequence_number` whose sequence contained the column. */
    uint32_t *last_sequences;
    uint32_t required_column_count;
    bool has_window_masks, has_event_masks;
} IndexBuilder;

/*
 * Sets `bounds[event]`, for each event of the current row, to the first later event that is more
 * than `distance` away, or at least `distance` away if `is_minimum` is set.
 */
static void compute_bounds(const IndexBuilder *builder, uint32_t row_end, EventDistance distance,
                           bool is_minimum, uint32_t *bounds)
{
    const int64_t *times_us = distance.duration_s > 0 ? builder->database->times_us : nullptr;
    uint64_t min_distance = (times_us != nullptr ? (uint64_t)distance.duration_s * G_USEC_PER_SEC
                                                 : distance.event_count) +
                            !is_minimum;
    uint32_t row_start = builder->index->event_count;
    for (uint32_t event = row_start, bound = row_start; event < row_end; event++) {
        uint32_t source = builder->database_events[event - row_start];
        for (bound = MAX(bound, event + 1); bound < row_end; bound++) {
            uint32_t target = builder->database_events[bound - row_start];
            if ((times_us != nullptr ? (uint64_t)times_us[target] - (uint64_t)times_us[source]
                                     : target - source) >= min_distance)
                break;
        }
        bounds[event] = bound;
    }
}

/* Returns whether the entries from `builder->entry_count` to `end` have all required columns. */
static bool has_required_columns(const IndexBuilder *builder, uint32_t end)
{
    uint32_t missing_count = builder->required_column_count;
    for (uint32_t entry = builder->entry_count; entry < end && missing_count > 0; entry++) {
        uint32_t column = builder->index->sparse_columns[entry];
        missing_count -= builder->options->is_column_required[column] &&
                         builder->last_sequences[column] != builder->sequence_number;
        builder->last_sequences[column] = builder->sequence_number;
    }
    return missing_count == 0;
}

/* Appends `sequence` as a row if it qualifies. All its columns are stored as sparse columns. */
static void add_row(IndexBuilder *builder, uint32_t sequence)
{
    SequenceIndex *index = builder->index;
    const SequenceDatabase database = *builder->database;
    uint32_t row_start = index->event_count;
    uint32_t row_end = row_start;
    uint32_t entry_end = builder->entry_count;
    for (uint32_t event = database.sequence_starts[sequence],
                  end_event = database.sequence_starts[sequence + 1];
         event < end_event; event++) {
        uint32_t entry_start = entry_end;
        for (uint32_t entry = database.event_starts[event], end = database.event_starts[event + 1];
             entry < end; entry++) {
            uint32_t column = builder->item_columns[database.entries[entry]];
            index->sparse_columns[entry_end] = column;
            entry_end += column != DICTIONARY_NONE;
        }
        index->sparse_starts[row_end] = entry_start;
        builder->database_events[row_end - row_start] = event;
        row_end += entry_end > entry_start;
    }
    builder->sequence_number++;
    if (entry_end - builder->entry_count < 2 || !has_required_columns(builder, entry_end))
        return;
    for (uint32_t event = row_start; event < row_end; event++)
        index->row_ends[event] = row_end;
    const GapLimits *limits = &builder->options->gap_limits;
    if (index->window_starts != nullptr)
        compute_bounds(builder, row_end, limits->min_gap, true, index->window_starts);
    if (index->window_ends != nullptr)
        compute_bounds(builder, row_end, limits->max_gap, false, index->window_ends);
    if (index->span_ends != nullptr)
        compute_bounds(builder, row_end, limits->max_span, false, index->span_ends);
    index->max_row_length = MAX(index->max_row_length, row_end - row_start);
    index->row_count++;
    index->event_count = row_end;
    builder->entry_count = entry_end;
}

static uint32_t *allocate_bounds(EventDistance distance, size_t event_count, Budget *budget)
{
    return gap_limits_is_distance_set(distance)
               ? budget_alloc(budget, event_count, sizeof(uint32_t))
               : nullptr;
}

/* Adds the rows of `part`. `snapshot_columns` has the column of each item of the snapshot. */
static void add_part(IndexBuilder *builder, const SequencePart *part,
                     const uint32_t *snapshot_columns)
{
    const SequenceDatabase *database = builder->database = &part->database;
    Budget *budget = builder->budget;
    size_t max_row_length = 0;
    for (uint32_t i = 0; i < database->sequence_count; i++)
        max_row_length =
            MAX(max_row_length, database->sequence_starts[i + 1] - database->sequence_starts[i]);
    budget_auto uint32_t *item_columns = builder->item_columns =
        budget_alloc(budget, database->item_count, sizeof(uint32_t));
    budget_auto uint32_t *database_events = builder->database_events =
        budget_alloc(budget, max_row_length, sizeof(uint32_t));
    if (item_columns == nullptr || database_events == nullptr)
        return;
    for (uint32_t item = 0; item < database->item_count; item++)
        item_columns[item] = snapshot_columns[sequence_part_get_snapshot_item(part, item)];
    for (uint32_t i = 0; i < database->sequence_count && !budget_is_stopped(budget); i++)
        add_row(builder, i);
}

static bool add_rows(IndexBuilder *builder)
{
    SequenceIndex *index = builder->index;
    const SequenceParts *sequences = builder->sequences;
    const SequenceIndexOptions *options = builder->options;
    Budget *budget = builder->budget;
    size_t event_count = sequences->snapshot->n_baskets;
    uint32_t item_count = dictionary_get_size(sequences->snapshot->items);
    budget_auto uint32_t *item_columns = budget_alloc(budget, item_count, sizeof(uint32_t));
    budget_auto uint32_t *last_sequences = builder->last_sequences =
        budget_alloc0(budget, options->column_count, sizeof(uint32_t));
    index->row_ends = budget_alloc(budget, event_count, sizeof(uint32_t));
    index->sparse_starts = budget_alloc(budget, event_count + 1, sizeof(uint32_t));
    index->sparse_columns =
        budget_alloc(budget, sequences->snapshot->n_entries + 1, sizeof(uint32_t));
    index->window_starts = allocate_bounds(options->gap_limits.min_gap, event_count, budget);
    index->window_ends = allocate_bounds(options->gap_limits.max_gap, event_count, budget);
    index->span_ends = allocate_bounds(options->gap_limits.max_span, event_count, budget);
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t item = 0; item < item_count; item++)
        item_columns[item] = DICTIONARY_NONE;
    for (uint32_t column = 0; column < options->column_count; column++) {
        builder->required_column_count += options->is_column_required[column];
        if (options->column_items[column] != DICTIONARY_NONE)
            item_columns[options->column_items[column]] = column;
    }
    for (size_t i = 0; i < sequences->part_count; i++)
        add_part(builder, &sequences->parts[i], item_columns);
    index->sparse_starts[index->event_count] = builder->entry_count;
    return !budget_is_stopped(budget);
}

static uint32_t compute_max_window_length(const SequenceIndex *index)
{
    if (index->window_ends == nullptr)
        return index->max_row_length;
    uint32_t max_length = 0;
    for (uint32_t event = 0; event < index->event_count; event++)
        max_length = MAX(max_length, index->window_ends[event] - event - 1);
    return max_length;
}

static void choose_representation(IndexBuilder *builder)
{
    SequenceIndex *index = builder->index;
    index->max_window_length = compute_max_window_length(index);
    index->has_multi_item_events = builder->entry_count > index->event_count;
    index->tracks_all_matches =
        sequence_index_has_upper_limit(index) || index->has_multi_item_events;
    builder->has_window_masks =
        index->span_ends == nullptr &&
        (index->window_ends == nullptr || index->max_window_length <= MAX_MASKED_WINDOW_LENGTH);
    index->has_adjacent_windows = builder->has_window_masks && index->window_ends != nullptr &&
                                  index->window_starts == nullptr && index->max_window_length <= 1;
    builder->has_event_masks = index->has_witnesses || index->has_multi_item_events ||
                               (index->tracks_all_matches && !index->has_adjacent_windows);
    size_t matrix_count = (size_t)builder->has_window_masks + builder->has_event_masks;
    size_t block_bytes = matrix_count * sizeof(uint32_t) * MAX(index->event_count, 1);
    size_t dense_bytes = MAX((size_t)builder->entry_count * DENSE_BYTES_PER_ENTRY, MIN_DENSE_BYTES);
    size_t block_count =
        MIN(extension_count_blocks(index->column_count), builder->options->max_dense_block_count);
    if (!index->tracks_all_matches)
        block_count = MIN(block_count, UINT8_MAX / COLUMNS_PER_BLOCK);
    index->dense_block_count = (uint32_t)MIN(block_count, dense_bytes / block_bytes);
}

/*
 * Increments `positions[column]` for each event that the list of a column includes. Unless
 * `column_events` is nullptr, first stores the event at that position; an omitted event is stored
 * after the last list, which avoids a branch.
 */
static inline void scatter_events(const SequenceIndex *index, uint32_t *restrict last_row_ends,
                                  uint32_t *restrict positions, uint32_t *restrict column_events)
{
    uint32_t deduplicated_count =
        index->tracks_all_matches ? 0 : index->dense_block_count * COLUMNS_PER_BLOCK;
    uint32_t unused_position = index->column_starts[index->column_count];
    memset(last_row_ends, 0, index->column_count * sizeof *last_row_ends);
    for (uint32_t event = 0, entry = 0; event < index->event_count; event++) {
        uint32_t row_end = index->row_ends[event];
        for (uint32_t end = index->sparse_starts[event + 1]; entry < end; entry++) {
            uint32_t column = index->sparse_columns[entry];
            uint32_t is_listed =
                (last_row_ends[column] != row_end) | (column >= deduplicated_count);
            last_row_ends[column] = row_end;
            if (column_events != nullptr)
                column_events[unused_position ^
                              ((unused_position ^ positions[column]) & -is_listed)] = event;
            positions[column] += is_listed;
        }
    }
}

static void build_column_lists(SequenceIndex *index, Budget *budget)
{
    size_t column_count = index->column_count;
    budget_auto uint32_t *last_row_ends = budget_alloc(budget, column_count, sizeof(uint32_t));
    budget_auto uint32_t *positions = budget_alloc0(budget, column_count, sizeof(uint32_t));
    uint32_t *starts = index->column_starts =
        budget_alloc0(budget, column_count + 1, sizeof *starts);
    if (last_row_ends == nullptr || positions == nullptr || starts == nullptr)
        return;
    scatter_events(index, last_row_ends, positions, nullptr);
    for (size_t column = 0; column < column_count; column++) {
        starts[column + 1] = starts[column] + positions[column];
        positions[column] = starts[column];
    }
    index->column_events =
        budget_alloc(budget, (size_t)starts[column_count] + MASK_ARRAY_PADDING, sizeof(uint32_t));
    if (index->column_events != nullptr)
        scatter_events(index, last_row_ends, positions, index->column_events);
}

/* Sets the event masks, the event columns, and each window mask to the columns of the next event.
 */
static void set_mask_bits(const SequenceIndex *shared_index)
{
    const uint32_t *window_ends = shared_index->window_ends ?: shared_index->row_ends;
    const uint32_t *starts = shared_index->sparse_starts;
    const uint32_t *columns = shared_index->sparse_columns;
    uint32_t *event_masks = shared_index->event_masks;
    uint32_t *window_masks = shared_index->window_masks;
    uint8_t *event_columns = shared_index->event_columns;
    size_t stride = shared_index->dense_block_count;
    for (size_t event = 0, event_count = shared_index->event_count; event < event_count; event++) {
        bool has_predecessor = event > 0 && window_ends[event - 1] > event;
        if (event_columns != nullptr)
            event_columns[event] = (uint8_t)MIN(columns[event], UINT8_MAX);
        for (uint32_t entry = starts[event], end = starts[event + 1]; stride > 0 && entry < end;
             entry++) {
            size_t block_index = columns[entry] / COLUMNS_PER_BLOCK;
            uint32_t bit = (uint32_t)(block_index < stride) << columns[entry] % COLUMNS_PER_BLOCK;
            size_t mask_index = event * stride + MIN(block_index, stride - 1);
            if (event_masks != nullptr)
                event_masks[mask_index] |= bit;
            if (window_masks != nullptr && event > 0)
                window_masks[mask_index - stride] |= bit & -(uint32_t)has_predecessor;
        }
    }
}

/* Extends the window mask of each event from the next event to the entire window. */
static void accumulate_window_masks(const SequenceIndex *index)
{
    size_t stride = index->dense_block_count;
    for (uint32_t event = index->event_count; event-- > 1;) {
        const uint32_t *restrict masks = index->window_masks + event * stride;
        uint32_t *restrict previous_masks = index->window_masks + (event - 1) * stride;
        uint32_t same_row_mask = -(uint32_t)(index->row_ends[event - 1] > event);
        for (size_t block = 0; block < stride; block++)
            previous_masks[block] |= masks[block] & same_row_mask;
    }
    for (uint32_t event = 0; index->window_starts != nullptr && event < index->event_count; event++)
        memmove(index->window_masks + event * stride,
                index->window_masks + (index->window_starts[event] - 1) * stride,
                stride * sizeof(uint32_t));
}

/* Sets the window mask of each event to the union of the event masks of its bounded window. */
static void merge_window_masks(const SequenceIndex index)
{
    size_t stride = index.dense_block_count;
    for (uint32_t event = 0; event < index.event_count; event++) {
        uint32_t start = sequence_index_get_window_start(&index, event);
        uint32_t end = index.window_ends[event];
        for (size_t block = 0; block < stride; block++) {
            uint32_t mask = 0;
            for (size_t successor = start; successor < end; successor++)
                mask |= index.event_masks[successor * stride + block];
            index.window_masks[event * stride + block] = mask;
        }
    }
}

static void build_masks(const IndexBuilder *builder)
{
    SequenceIndex *index = builder->index;
    Budget *budget = builder->budget;
    size_t mask_count = (size_t)index->event_count * index->dense_block_count + MASK_ARRAY_PADDING;
    if (builder->has_window_masks)
        index->window_masks = budget_alloc0(budget, mask_count, sizeof(uint32_t));
    if (builder->has_event_masks)
        index->event_masks = budget_alloc0(budget, mask_count, sizeof(uint32_t));
    if (!index->tracks_all_matches)
        index->event_columns =
            budget_alloc0(budget, (size_t)index->event_count + COLUMN_SEARCH_BYTES, 1);
    if (budget_is_stopped(budget))
        return;
    set_mask_bits(index);
    if (index->window_masks == nullptr || index->has_adjacent_windows)
        return;
    if (index->window_ends != nullptr)
        merge_window_masks(*index);
    else
        accumulate_window_masks(index);
}

static void build_representation(void *context, size_t task, [[maybe_unused]] unsigned worker)
{
    const IndexBuilder *builder = context;
    if (task == 0)
        build_masks(builder);
    else
        build_column_lists(builder->index, builder->budget);
}

/* Removes the dense columns from the lists of the events. */
static void remove_dense_columns(const SequenceIndex index)
{
    uint32_t first_sparse_column = index.dense_block_count * COLUMNS_PER_BLOCK;
    uint32_t sparse_count = 0;
    for (uint32_t event = 0, entry = 0; event < index.event_count; event++) {
        index.sparse_starts[event] = sparse_count;
        for (uint32_t end = index.sparse_starts[event + 1]; entry < end; entry++) {
            uint32_t column = index.sparse_columns[sparse_count] = index.sparse_columns[entry];
            sparse_count += column >= first_sparse_column;
        }
    }
    index.sparse_starts[index.event_count] = sparse_count;
}

/* Replaces each sparse entry whose column recurs later in its row with `index.column_count`. */
static bool remove_repeated_columns(const SequenceIndex index, Budget *budget)
{
    budget_auto uint32_t *last_row_ends =
        budget_alloc0(budget, index.column_count, sizeof(uint32_t));
    for (uint32_t end = index.event_count; last_row_ends != nullptr && end > 0;) {
        uint32_t row_end = end;
        while (end > 0 && index.row_ends[end - 1] == row_end)
            end--;
        for (uint32_t entry = index.sparse_starts[row_end]; entry-- > index.sparse_starts[end];) {
            uint32_t column = index.sparse_columns[entry];
            index.sparse_columns[entry] =
                last_row_ends[column] == row_end ? index.column_count : column;
            last_row_ends[column] = row_end;
        }
    }
    return last_row_ends != nullptr;
}

SequenceIndex *sequence_index_new(const SequenceParts *sequences,
                                  const SequenceIndexOptions *options, Budget *budget)
{
    g_autoptr(SequenceIndex) index = g_new0(SequenceIndex, 1);
    index->column_count = options->column_count;
    index->has_witnesses = options->has_witnesses;
    IndexBuilder builder = {index, sequences, options, .budget = budget};
    if (!add_rows(&builder))
        return nullptr;
    choose_representation(&builder);
    parallel_for(builder.entry_count >= MIN_PARALLEL_ENTRY_COUNT ? options->thread_count : 1, 2,
                 build_representation, &builder);
    if (budget_is_stopped(budget))
        return nullptr;
    if (index->dense_block_count == extension_count_blocks(index->column_count)) {
        g_clear_pointer(&index->sparse_starts, budget_free);
        g_clear_pointer(&index->sparse_columns, budget_free);
        return g_steal_pointer(&index);
    }
    remove_dense_columns(*index);
    if (!index->tracks_all_matches && !remove_repeated_columns(*index, budget))
        return nullptr;
    return g_steal_pointer(&index);
}

void sequence_index_free(SequenceIndex *index)
{
    if (index == nullptr)
        return;
    void *arrays[] = {index->row_ends,      index->window_starts, index->window_ends,
                      index->span_ends,     index->window_masks,  index->event_masks,
                      index->event_columns, index->sparse_starts, index->sparse_columns,
                      index->column_starts, index->column_events};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        budget_free(arrays[i]);
    g_free(index);
}
