#include "common/mining/sequences/match_list.h"

/* The value of MatchList.masks_key before any masks are gathered. */
constexpr uint32_t NO_BLOCK_KEY = UINT32_MAX;

bool match_workspace_init(MatchWorkspace *workspace, const SequenceIndex *index, Budget *budget)
{
    size_t block_count = extension_count_blocks(index->column_count + 1);
    *workspace = (MatchWorkspace){index,
                                  sequence_kernels_get_active(),
                                  {.budget = budget},
                                  budget_alloc0(budget, block_count, sizeof(BlockCounts)),
                                  budget_alloc0(budget, block_count, sizeof(BlockCounts))};
    return !budget_is_stopped(budget);
}

void match_workspace_clear(MatchWorkspace *workspace)
{
    arena_clear(&workspace->arena);
    budget_free(workspace->sparse_counts);
    budget_free(workspace->sparse_row_ends);
}

static inline bool allocate_events(MatchWorkspace *workspace, EventList *list, size_t capacity)
{
    capacity += MASK_ARRAY_PADDING;
    *list = (EventList){.events = arena_alloc(&workspace->arena, capacity, sizeof(uint32_t))};
    if (workspace->index->span_ends == nullptr)
        return list->events != nullptr;
    list->span_ends = arena_alloc(&workspace->arena, capacity, sizeof(uint32_t));
    return list->events != nullptr && list->span_ends != nullptr;
}

/* Computes `list->window`. An event that extends several matches is assigned to the last one, which
 * has the latest start. */
static bool compute_window(MatchWorkspace *workspace, MatchList *list)
{
    typedef uint32_t EventLanes [[gnu::vector_size(16)]];
    constexpr uint32_t lane_count = sizeof(EventLanes) / sizeof(uint32_t);
    static_assert(lane_count <= MASK_ARRAY_PADDING);
    const SequenceIndex index = *workspace->index;
    const EventList ends = list->ends;
    const uint32_t *window_ends = index.window_ends ?: index.row_ends;
    EventList window;
    if (!allocate_events(workspace, &window,
                         MIN((size_t)ends.length * index.max_window_length, index.event_count)))
        return false;
    uint32_t *out = window.events;
    for (uint32_t i = 0; i < ends.length; i++) {
        uint32_t start = sequence_index_get_window_start(&index, ends.events[i]);
        uint32_t end = window_ends[ends.events[i]];
        if (ends.span_ends != nullptr)
            end = MIN(end, ends.span_ends[i]);
        if (i + 1 < ends.length)
            end = MIN(end, sequence_index_get_window_start(&index, ends.events[i + 1]));
        uint32_t length = MAX(start, end) - start;
        /* Writing whole vectors avoids a branch misprediction for most short windows. */
        uint32_t offset = 0;
        do {
            EventLanes events = (EventLanes){0, 1, 2, 3} + (start + offset);
            memcpy(out + offset, &events, sizeof events);
        } while ((offset += lane_count) < length);
        for (offset = 0;
             ends.span_ends != nullptr && window.span_ends != nullptr && offset < length; offset++)
            window.span_ends[out - window.events + offset] = ends.span_ends[i];
        out += length;
    }
    window.length = (uint32_t)(out - window.events);
    arena_trim(&workspace->arena, (window.span_ends ?: window.events) + window.length);
    list->window = window;
    return true;
}

/* Returns the events that can follow a match of `list`, or nullptr if the budget is exhausted. */
static inline const EventList *get_window(MatchWorkspace *workspace, MatchList *list)
{
    return list->window.events != nullptr || compute_window(workspace, list) ? &list->window
                                                                             : nullptr;
}

static bool match_first_column(MatchWorkspace *workspace, uint32_t column, EventList *ends)
{
    const SequenceIndex *index = workspace->index;
    uint32_t *events = index->column_events + index->column_starts[column];
    uint32_t length = index->column_starts[column + 1] - index->column_starts[column];
    if (index->span_ends == nullptr &&
        (index->tracks_all_matches || column / COLUMNS_PER_BLOCK < index->dense_block_count)) {
        *ends = (EventList){events, .length = length};
        return true;
    }
    if (!allocate_events(workspace, ends, length))
        return false;
    uint32_t match_count = 0;
    for (uint32_t i = 0, row_end = 0; i < length; i++) {
        ends->events[match_count] = events[i];
        match_count += index->tracks_all_matches | (events[i] >= row_end);
        row_end = index->row_ends[events[i]];
    }
    ends->length = match_count;
    for (uint32_t i = 0; ends->span_ends != nullptr && i < match_count; i++)
        ends->span_ends[i] = index->span_ends[ends->events[i]];
    return true;
}

/* Returns the first index from `start` at which the ascending `values` reach `bound`. */
static inline uint32_t find_lower_bound(const uint32_t *values, uint32_t start, uint32_t length,
                                        uint32_t bound)
{
    size_t step = 1;
    for (; start + step <= length && values[start + step - 1] < bound; step *= 2)
        start += (uint32_t)step;
    while ((step /= 2) > 0)
        start += start + step <= length && values[start + step - 1] < bound ? (uint32_t)step : 0;
    return start;
}

/*
 * Joins `source` with the events of `column`. If all matches are tracked, keeps the events of
 * `source` that have the column; otherwise finds the column's first event in each window.
 */
static void match_sparse_column(const SequenceIndex *index, const EventList *source,
                                uint32_t column, EventList *ends)
{
    const uint32_t *events = index->column_events + index->column_starts[column];
    uint32_t length = index->column_starts[column + 1] - index->column_starts[column];
    for (uint32_t i = 0, position = 0; i < source->length;) {
        uint32_t event = source->events[i];
        position = find_lower_bound(
            events, position, length,
            index->tracks_all_matches ? event : sequence_index_get_window_start(index, event));
        if (position == length)
            return;
        if (events[position] >= (index->tracks_all_matches ? event + 1 : index->row_ends[event])) {
            uint32_t next = find_lower_bound(source->events, i, source->length, events[position]);
            i = MAX(i + 2, next) - 1;
            continue;
        }
        if (source->span_ends != nullptr && ends->span_ends != nullptr)
            ends->span_ends[ends->length] = source->span_ends[i];
        ends->events[ends->length++] = events[position];
        i++;
    }
}

/* Stores in `list->masks` the mask of block `key` in `matrix` for each event of `source`. */
static bool gather_masks(MatchWorkspace *workspace, MatchList *list, const EventList *source,
                         const uint32_t *matrix, uint32_t key)
{
    const SequenceIndex *index = workspace->index;
    uint32_t length = source->length;
    if (list->masks_capacity < length + MASK_ARRAY_PADDING) {
        list->masks_capacity = length + MASK_ARRAY_PADDING;
        list->masks = arena_alloc(&workspace->arena, list->masks_capacity, sizeof(uint32_t));
    }
    uint32_t *restrict masks = list->masks;
    if (masks == nullptr)
        return false;
    matrix += block_key_get_index(key);
    size_t stride = index->dense_block_count;
    for (uint32_t i = 0; i < length; i++)
        masks[i] = matrix[source->events[i] * stride];
    memset(masks + length, 0, MASK_ARRAY_PADDING * sizeof *masks);
    list->masks_key = key;
    return true;
}

static inline void match_dense_column(const MatchWorkspace *workspace, const uint32_t *masks,
                                      const EventList *source, uint32_t column, EventList *ends)
{
    const SequenceIndex *index = workspace->index;
    const SequenceKernels *kernels = workspace->kernels;
    unsigned bit = column % COLUMNS_PER_BLOCK;
    if (index->tracks_all_matches) {
        ends->length =
            kernels->select_values(masks, bit, source->events, source->length, 0, ends->events);
        if (source->span_ends != nullptr)
            kernels->select_values(masks, bit, source->span_ends, source->length, 0,
                                   ends->span_ends);
        return;
    }
    const uint32_t *predecessors = source->events;
    if (index->window_starts != nullptr) {
        /* The kernel may run in place, since it never writes ahead of the value that it reads. */
        for (uint32_t i = 0; i < source->length; i++)
            ends->events[i] = index->window_starts[source->events[i]] - 1;
        predecessors = ends->events;
    }
    ends->length = kernels->select_successors(masks, (uint8_t)column, predecessors, source->length,
                                              index->event_columns, ends->events);
}

bool match_list_extend(MatchWorkspace *workspace, MatchList *parent, Extension extension,
                       MatchList *child)
{
    const SequenceIndex *index = workspace->index;
    uint32_t column = extension_get_column(extension);
    bool is_new_event = extension_get_kind(extension) == EXTENSION_NEW_EVENT;
    child->ends.length = 0;
    child->window.events = nullptr;
    child->masks_key = NO_BLOCK_KEY;
    child->masks_capacity = 0;
    child->arena_mark = workspace->arena.position;
    if (parent == nullptr)
        return match_first_column(workspace, column, &child->ends);
    if (parent->ends.length == 0 || (!is_new_event && !index->has_multi_item_events))
        return true;
    bool is_dense = column / COLUMNS_PER_BLOCK < index->dense_block_count;
    bool is_adjacent_event = is_new_event && is_dense && index->has_adjacent_windows;
    const EventList *source = is_new_event && index->tracks_all_matches && !is_adjacent_event
                                  ? get_window(workspace, parent)
                                  : &parent->ends;
    uint32_t key = extension / COLUMNS_PER_BLOCK;
    if (source == nullptr ||
        (is_dense && parent->masks_key != key &&
         !gather_masks(workspace, parent, source,
                       index->tracks_all_matches && !is_adjacent_event ? index->event_masks
                                                                       : index->window_masks,
                       key)))
        return false;
    child->arena_mark = workspace->arena.position;
    if (!allocate_events(workspace, &child->ends, source->length))
        return false;
    if (is_adjacent_event)
        child->ends.length = workspace->kernels->select_values(
            parent->masks, column % COLUMNS_PER_BLOCK, source->events, source->length, 1,
            child->ends.events);
    else if (is_dense)
        match_dense_column(workspace, parent->masks, source, column, &child->ends);
    else
        match_sparse_column(index, source, column, &child->ends);
    return true;
}

/* The blocks of one ExtensionKind, with the arguments of match_list_count_extensions(). */
typedef struct {
    ExtensionBlock *blocks;
    BlockCounts *counts;
    uint32_t block_count, dense_block_count, min_count;
} CountRequest;

/*
 * Counts the sparse blocks of `request` in the events of `source`, or in their windows if
 * `uses_windows` is set.
 */
static void count_sparse_blocks(const MatchWorkspace *workspace, const EventList *source,
                                bool uses_windows, const CountRequest *request)
{
    const SequenceIndex index = *workspace->index;
    uint32_t *restrict counts = workspace->sparse_counts;
    uint32_t *restrict row_ends = workspace->sparse_row_ends;
    for (uint32_t b = request->dense_block_count; b < request->block_count; b++) {
        size_t offset = (size_t)block_key_get_index(request->blocks[b].key) * COLUMNS_PER_BLOCK;
        memset(counts + offset, 0, sizeof(BlockCounts));
        memset(row_ends + offset, 0, sizeof(BlockCounts));
    }
    for (uint32_t i = 0; i < source->length; i++) {
        uint32_t event = source->events[i];
        uint32_t row_end = index.row_ends[event];
        uint32_t start = uses_windows ? sequence_index_get_window_start(&index, event) : event;
        uint32_t entry = index.sparse_starts[start];
        uint32_t end = index.sparse_starts[uses_windows ? row_end : event + 1];
        if (!index.tracks_all_matches) {
#pragma GCC unroll 4
            for (; entry < end; entry++)
                counts[index.sparse_columns[entry]]++;
        }
        for (; entry < end; entry++) {
            uint32_t column = index.sparse_columns[entry];
            counts[column] += row_ends[column] != row_end;
            row_ends[column] = row_end;
        }
    }
    for (uint32_t b = request->dense_block_count; b < request->block_count; b++) {
        ExtensionBlock *block = &request->blocks[b];
        memcpy(request->counts[b],
               counts + (size_t)block_key_get_index(block->key) * COLUMNS_PER_BLOCK,
               sizeof(BlockCounts));
        for (uint32_t bits = block->mask; bits != 0; bits &= bits - 1) {
            unsigned bit = __builtin_ctz(bits);
            block->mask ^= (uint32_t)(request->counts[b][bit] < request->min_count) << bit;
        }
    }
}

/* Counts `request` in the windows of `source`, which has one event per row. */
static inline void count_in_windows(const MatchWorkspace *workspace, const EventList *source,
                                    const CountRequest *request)
{
    const SequenceIndex *index = workspace->index;
    MaskMatrix matrix = {index->window_masks, index->dense_block_count, 0, source->length,
                         source->events};
    workspace->kernels->count_bits(&matrix, request->blocks, request->dense_block_count,
                                   request->min_count, request->counts);
    if (request->dense_block_count < request->block_count)
        count_sparse_blocks(workspace, source, true, request);
}

/* Counts `request` in the windows of each row's first event in `source`. */
static bool count_in_first_windows(MatchWorkspace *workspace, const EventList *source,
                                   const CountRequest *request)
{
    ArenaMark mark = workspace->arena.position;
    EventList first_events;
    if (!allocate_events(workspace, &first_events, source->length))
        return false;
    uint32_t row_count = 0;
    for (uint32_t i = 0, row_end = 0; i < source->length; i++) {
        uint32_t event = source->events[i];
        first_events.events[row_count] = event;
        row_count += event >= row_end;
        row_end = workspace->index->row_ends[event];
    }
    first_events.length = row_count;
    count_in_windows(workspace, &first_events, request);
    arena_rewind(&workspace->arena, mark);
    return true;
}

/*
 * Writes to `row_masks`, for each row of `source`, the union of `width` masks of its events from
 * `masks`. Returns the number of rows.
 */
[[gnu::always_inline]] static inline uint32_t merge_row_masks(const SequenceIndex *index,
                                                              const EventList source,
                                                              const uint32_t *masks, size_t width,
                                                              uint32_t *restrict row_masks)
{
    const uint32_t *row_ends = index->row_ends;
    size_t stride = index->dense_block_count;
    uint32_t merged_masks[MASK_ARRAY_PADDING] = {};
    uint32_t row = UINT32_MAX;
    for (uint32_t i = 0, row_end = 0; i < source.length; i++) {
        uint32_t event = source.events[i];
        uint32_t same_row_mask = -(uint32_t)(event < row_end);
        row_end = row_ends[event];
        row += same_row_mask + 1;
#pragma GCC unroll 8
        for (size_t k = 0; k < width; k++)
            merged_masks[k] = (merged_masks[k] & same_row_mask) | masks[event * stride + k];
        memcpy(row_masks + row * width, merged_masks, width * sizeof *row_masks);
    }
    return row + 1;
}

/* Counts the dense blocks of `request` in the `matrix_masks` of `source`, once per row. */
static bool count_dense_blocks(MatchWorkspace *workspace, const EventList *source,
                               const uint32_t *matrix_masks, const CountRequest *request)
{
    const SequenceIndex *index = workspace->index;
    size_t max_width = request->dense_block_count > 1 ? MASK_ARRAY_PADDING : 1;
    ArenaMark mark = workspace->arena.position;
    uint32_t *row_masks = arena_alloc_cache_aligned(
        &workspace->arena, MIN(source->length, index->row_count) * max_width * sizeof(uint32_t));
    if (row_masks == nullptr)
        return false;
    ExtensionBlock *blocks = request->blocks;
    for (uint32_t start = 0, end = 0; start < request->dense_block_count; start = end) {
        while (end < request->dense_block_count &&
               blocks[end].key - blocks[start].key < MASK_ARRAY_PADDING)
            end++;
        MaskMatrix matrix = {row_masks, end - start > 1 ? MASK_ARRAY_PADDING : 1,
                             .first_block_index = block_key_get_index(blocks[start].key)};
        const uint32_t *masks = matrix_masks + matrix.first_block_index;
        matrix.row_count = matrix.stride == 1 ? merge_row_masks(index, *source, masks, 1, row_masks)
                                              : merge_row_masks(index, *source, masks,
                                                                MASK_ARRAY_PADDING, row_masks);
        workspace->kernels->count_bits(&matrix, blocks + start, end - start, request->min_count,
                                       request->counts + start);
    }
    arena_rewind(&workspace->arena, mark);
    return true;
}

static inline bool count_request(MatchWorkspace *workspace, MatchList *list, ExtensionKind kind,
                                 const CountRequest *request)
{
    const SequenceIndex *index = workspace->index;
    if (list->ends.length == 0 || (kind == EXTENSION_LAST_EVENT && !index->has_multi_item_events)) {
        memset(request->counts, 0, request->block_count * sizeof(BlockCounts));
        for (uint32_t b = 0; request->min_count > 0 && b < request->block_count; b++)
            request->blocks[b].mask = 0;
        return true;
    }
    if (!index->tracks_all_matches) {
        count_in_windows(workspace, &list->ends, request);
        return true;
    }
    bool is_new_event = kind == EXTENSION_NEW_EVENT;
    if (is_new_event && !sequence_index_has_upper_limit(index))
        return count_in_first_windows(workspace, &list->ends, request);
    bool uses_window_masks = is_new_event && index->window_masks != nullptr;
    bool has_sparse_blocks = request->dense_block_count < request->block_count;
    const EventList *source = is_new_event && (has_sparse_blocks || !uses_window_masks)
                                  ? get_window(workspace, list)
                                  : &list->ends;
    if (source == nullptr)
        return false;
    if (has_sparse_blocks)
        count_sparse_blocks(workspace, source, false, request);
    return uses_window_masks
               ? count_dense_blocks(workspace, &list->ends, index->window_masks, request)
               : count_dense_blocks(workspace, source, index->event_masks, request);
}

bool match_list_count_extensions(MatchWorkspace *workspace, MatchList *list, ExtensionBlock *blocks,
                                 uint32_t block_count, uint32_t min_count, BlockCounts *counts)
{
    for (uint32_t start = 0, end = 0; start < block_count; start = end) {
        ExtensionKind kind = block_key_get_kind(blocks[start].key);
        CountRequest request = {blocks + start, counts + start, .min_count = min_count};
        for (; end < block_count && block_key_get_kind(blocks[end].key) == kind; end++)
            request.dense_block_count +=
                block_key_get_index(blocks[end].key) < workspace->index->dense_block_count;
        request.block_count = end - start;
        if (!count_request(workspace, list, kind, &request))
            return false;
    }
    return true;
}

/*
 * Returns the witnesses of block `key` in the row whose earliest match ends at `event`. The row's
 * earliest match of `parent` is at or after `*parent_position`, which is advanced to that match.
 */
static uint32_t find_preceding_witnesses(const SequenceIndex *index, const MatchList *parent,
                                         uint32_t *parent_position, uint32_t event, uint32_t key)
{
    const uint32_t *masks = index->event_masks + block_key_get_index(key);
    size_t stride = index->dense_block_count;
    uint32_t row_end = index->row_ends[event];
    uint32_t start = 0;
    if (parent != nullptr) {
        while (index->row_ends[parent->ends.events[*parent_position]] < row_end)
            ++*parent_position;
        start = parent->ends.events[*parent_position] + 1;
    }
    if (block_key_get_kind(key) == WITNESS_PARENT_EVENT)
        return start > 0 ? masks[(start - 1) * stride] : 0;
    uint32_t witnesses = 0;
    while (event > start && index->row_ends[event - 1] == row_end)
        witnesses |= masks[--event * stride];
    return witnesses;
}

void match_list_count_witnesses(const SequenceIndex *index, const MatchList *parent,
                                const MatchList *list, ExtensionBlock block, BlockCounts counts)
{
    uint32_t block_index = block_key_get_index(block.key);
    uint32_t witnesses = block_index < index->dense_block_count ? block.mask : 0;
    uint32_t row_count = 0;
    for (uint32_t i = 0, row_end = 0, parent_position = 0; i < list->ends.length && witnesses != 0;
         i++) {
        uint32_t event = list->ends.events[i];
        if (block_key_get_kind(block.key) == WITNESS_LAST_EVENT)
            witnesses &= index->event_masks[(size_t)event * index->dense_block_count + block_index];
        else if (event >= row_end)
            witnesses &=
                find_preceding_witnesses(index, parent, &parent_position, event, block.key);
        row_count += event >= row_end;
        row_end = index->row_ends[event];
    }
    memset(counts, 0, sizeof(BlockCounts));
    for (; witnesses != 0; witnesses &= witnesses - 1)
        counts[__builtin_ctz(witnesses)] = row_count;
}
