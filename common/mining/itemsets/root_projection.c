#include "common/mining/itemsets/root_projection.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/parallel.h"
#include "common/mining/itemsets/apriori.h"
#include "common/mining/itemsets/bitmaps.h"
#include "common/mining/itemsets/fp_tree.h"
#include "common/mining/itemsets/occurrences.h"

/* Sentinel values in `roles` for items that are not mapped to a column. */
#define REQUIRED_ITEM_ROLE (UINT32_MAX - 1)

enum { ENTRIES_PER_THREAD = 1 << 16, DEDUP_CACHE_SIZE = 1 << 14, CHECK_INTERVAL_BASKETS = 1 << 12 };

typedef enum {
    /*
     * The layout for few columns: each basket is one 64-bit mask, so duplicates can be merged
     * efficiently.
     */
    LAYOUT_MASKS,
    LAYOUT_BITS,    /* For dense data: a bit matrix. */
    LAYOUT_INDEXED, /* For sparse data: rows with occurrence lists. */
    LAYOUT_FP_TREE, /* For FP-growth: a prefix tree. */
} ProjectionLayout;

typedef struct {
    const Snapshot *snapshot;
    const RootRequest *request;
    Budget *budget;
    /* For each snapshot part and item: its column, REQUIRED_ITEM_ROLE, or UINT32_MAX if unused. */
    uint32_t **roles;
    size_t n_partitions;
    ProjectionLayout layout;
    BitMatrix matrix;
    /* The following arrays have one element per partition of the baskets. */
    Arena *arenas;
    MaskList *masks;
    OccurrencePart *parts;
    FpTreePart *trees;
} RootProjectionBuilder;

typedef struct {
    uint32_t hash, position;
} DedupSlot;

static uint32_t **assign_item_roles(const Snapshot *snapshot, const RootRequest *request,
                                    Arena *arena)
{
    uint32_t n_items = dictionary_get_size(snapshot->items);
    uint32_t *snapshot_roles = arena_alloc(arena, (size_t)n_items + 1, sizeof *snapshot_roles);
    uint32_t **roles = arena_alloc(arena, snapshot->n_parts, sizeof *roles);
    if (snapshot_roles == nullptr || roles == nullptr)
        return nullptr;
    memset(snapshot_roles, 0xff, n_items * sizeof *snapshot_roles);
    for (uint32_t column = 0; column < request->n_columns; column++)
        snapshot_roles[MIN(request->columns[column], n_items)] = column;
    for (uint32_t i = 0; i < request->n_required_items; i++)
        snapshot_roles[MIN(request->required_items[i], n_items)] = REQUIRED_ITEM_ROLE;
    for (size_t p = 0; p < snapshot->n_parts; p++) {
        const SnapshotPart *part = &snapshot->parts[p];
        uint32_t n_segment_items = dictionary_get_size(part->segment->items);
        roles[p] = arena_alloc(arena, n_segment_items, sizeof **roles);
        if (roles[p] == nullptr)
            return nullptr;
        for (uint32_t item = 0; item < n_segment_items; item++)
            roles[p][item] = snapshot_roles[part->items[item]];
    }
    return roles;
}

static inline bool has_required_items(const Segment *segment, uint32_t basket,
                                      const uint32_t *roles, uint32_t n_required_items)
{
    uint32_t n_found_items = 0;
    for (uint32_t position = segment->starts[basket];
         n_required_items > 0 && position < segment->starts[basket + 1]; position++)
        n_found_items += roles[segment->entries[position]] == REQUIRED_ITEM_ROLE;
    return n_found_items == n_required_items;
}

static inline void add_basket_mask(MaskList *list, const uint32_t *entry, const uint32_t *end,
                                   const uint32_t *roles)
{
    uint64_t mask = 0;
    for (; entry < end; entry++)
        mask |= (uint64_t)(roles[*entry] < REQUIRED_ITEM_ROLE) << roles[*entry] % 64;
    if ((mask & (mask - 1)) != 0)
        mask_list_add(list, mask, 1);
}

/*
 * Appends a basket to `rows`, or merges the basket into an identical row found in `dedup_cache`. An
 * undetected duplicate increases the run time but does not affect the counts.
 */
static inline void add_basket_row(Rows *rows, DedupSlot *dedup_cache, const uint32_t *entry,
                                  const uint32_t *end, const uint32_t *roles, Workspace *workspace)
{
    uint32_t *restrict columns = workspace->row;
    uint32_t length = 0;
    for (; entry < end; entry++) {
        uint32_t role = roles[*entry];
        columns[length] = role;
        length += role < REQUIRED_ITEM_ROLE;
    }
    if (length < 2)
        return;
    size_t position = rows->n_cells;
    uint32_t *row = rows->cells + position;
    rows_append(rows, 1, length, workspace);
    uint64_t full_hash = XXH3_64bits(row + 1, length * sizeof *row);
    DedupSlot *slot = &dedup_cache[full_hash % DEDUP_CACHE_SIZE];
    uint32_t hash = (uint32_t)(full_hash >> 32) | 1;
    if (slot->hash == hash &&
        memcmp(rows->cells + slot->position + 1, row + 1, (length + 1) * sizeof *row) == 0) {
        rows->cells[slot->position]++;
        rows->n_cells = position;
    } else {
        *slot = (DedupSlot){hash, (uint32_t)position};
    }
}

/*
 * Returns the first basket of `partition`. Each partition covers the same fraction of every
 * segment.
 */
static uint32_t get_partition_start(const RootProjectionBuilder *builder, const Segment *segment,
                                    size_t partition)
{
    return (uint32_t)(segment->n_baskets * partition / builder->n_partitions);
}

/* Fills the matrix rows of `partition`, which covers the same fraction of every segment's words. */
static void fill_partition_bits(void *context, size_t partition, [[maybe_unused]] unsigned worker)
{
    const RootProjectionBuilder *builder = context;
    size_t stride = builder->matrix.stride;
    budget_auto uint64_t *bits = budget_alloc(builder->budget, stride + 1, sizeof *bits);
    uint64_t *words = builder->matrix.words;
    for (size_t p = 0; bits != nullptr && p < builder->snapshot->n_parts; p++) {
        const Segment *segment = builder->snapshot->parts[p].segment;
        const uint32_t *roles = builder->roles[p];
        size_t n_words = ((size_t)segment->n_baskets + 63) / 64;
        for (size_t word = n_words * partition / builder->n_partitions;
             word < n_words * (partition + 1) / builder->n_partitions; word++) {
            memset(bits, 0, (stride + 1) * sizeof *bits);
            for (size_t basket = 64 * word; basket < MIN(64 * word + 64, segment->n_baskets);
                 basket++) {
                for (uint32_t position = segment->starts[basket];
                     position < segment->starts[basket + 1]; position++)
                    bits[MIN(roles[segment->entries[position]], stride)] |= UINT64_C(1)
                                                                            << basket % 64;
            }
            memcpy(words + word * stride, bits, stride * sizeof *bits);
        }
        words += n_words * stride;
    }
}

static const Projection *build_bit_matrix_projection(RootProjectionBuilder *builder,
                                                     unsigned n_threads, Arena *arena)
{
    size_t n_words = 0;
    for (size_t p = 0; p < builder->snapshot->n_parts; p++)
        n_words += ((size_t)builder->snapshot->parts[p].segment->n_baskets + 63) / 64;
    if (!bit_matrix_init(&builder->matrix, n_words, builder->request->n_columns, arena))
        return nullptr;
    builder->matrix.n_words = (uint32_t)n_words;
    memset(builder->matrix.shifts, 0, n_words);
    parallel_for(n_threads, builder->n_partitions, fill_partition_bits, builder);
    return budget_is_stopped(builder->budget)
               ? nullptr
               : bitmaps_new(&builder->matrix, false, arena, nullptr);
}

static ProjectionLayout choose_layout(const Snapshot *snapshot, const RootRequest *request)
{
    if (request->algorithm == ALGORITHM_FP_GROWTH)
        return LAYOUT_FP_TREE;
    if (request->n_columns <= MAX_DENSE_COLUMNS)
        return LAYOUT_MASKS;
    double mean_basket_length = 0;
    for (uint32_t column = 0; column < request->n_columns; column++) {
        if (request->columns[column] != DICTIONARY_NONE)
            mean_basket_length +=
                (double)snapshot->item_counts[request->columns[column]] / snapshot->n_baskets;
    }
    /* Compare the estimated cycles per basket for counting pairs in the two layouts. */
    double bitmap_cost = (double)request->n_columns * request->n_columns / 32;
    return request->n_required_items == 0 &&
                   bitmap_cost < mean_basket_length * (mean_basket_length + 30)
               ? LAYOUT_BITS
               : LAYOUT_INDEXED;
}

static bool init_partition(RootProjectionBuilder *builder, size_t partition)
{
    size_t n_baskets = 0;
    size_t n_entries = 0;
    for (size_t p = 0; p < builder->snapshot->n_parts; p++) {
        const Segment *segment = builder->snapshot->parts[p].segment;
        uint32_t first_basket = get_partition_start(builder, segment, partition);
        uint32_t end_basket = get_partition_start(builder, segment, partition + 1);
        n_baskets += end_basket - first_basket;
        n_entries += segment->starts[end_basket] - segment->starts[first_basket];
    }
    Arena *arena = &builder->arenas[partition];
    *arena = (Arena){.budget = builder->budget};
    if (builder->layout == LAYOUT_MASKS)
        return mask_list_init(&builder->masks[partition], n_baskets, arena);
    Rows *rows = &builder->parts[partition].rows;
    *rows = (Rows){
        arena_alloc(arena, n_entries + 2 * n_baskets + KERNEL_PADDING, sizeof *rows->cells), 0};
    return rows->cells != nullptr;
}

static void build_partition(void *context, size_t partition, [[maybe_unused]] unsigned worker)
{
    RootProjectionBuilder *builder = context;
    const RootRequest *request = builder->request;
    g_autoptr(Workspace) workspace = workspace_new(request->n_columns, builder->budget);
    budget_auto DedupSlot *dedup_cache =
        budget_alloc0(builder->budget, builder->layout == LAYOUT_MASKS ? 0 : DEDUP_CACHE_SIZE,
                      sizeof *dedup_cache);
    if (!init_partition(builder, partition) || workspace == nullptr || dedup_cache == nullptr)
        return;
    /* Use local copies to avoid false sharing between partitions. */
    MaskList masks = builder->masks[partition];
    Rows rows = builder->parts[partition].rows;
    for (size_t p = 0; p < builder->snapshot->n_parts; p++) {
        const Segment *segment = builder->snapshot->parts[p].segment;
        const uint32_t *roles = builder->roles[p];
        uint32_t end_basket = get_partition_start(builder, segment, partition + 1);
        for (uint32_t basket = get_partition_start(builder, segment, partition);
             basket < end_basket; basket++) {
            const uint32_t *entry = segment->entries + segment->starts[basket];
            const uint32_t *end = segment->entries + segment->starts[basket + 1];
            if (basket % CHECK_INTERVAL_BASKETS == 0 && budget_is_stopped(builder->budget))
                return;
            if (!has_required_items(segment, basket, roles, request->n_required_items))
                continue;
            if (builder->layout == LAYOUT_MASKS)
                add_basket_mask(&masks, entry, end, roles);
            else
                add_basket_row(&rows, dedup_cache, entry, end, roles, workspace);
        }
    }
    builder->masks[partition] = masks;
    builder->parts[partition].rows = rows;
    if (builder->layout == LAYOUT_INDEXED)
        occurrence_part_build_index(&builder->parts[partition], request->n_columns,
                                    &builder->arenas[partition]);
    if (builder->layout == LAYOUT_FP_TREE) {
        Arena tree_arena = {.budget = builder->budget};
        fp_tree_build_part(&builder->trees[partition], &rows, request->n_columns, &tree_arena);
        arena_clear(&builder->arenas[partition]);
        builder->arenas[partition] = tree_arena;
    }
}

static const Projection *assemble_projection(const RootProjectionBuilder *builder,
                                             RootProjection *root)
{
    uint32_t n_columns = builder->request->n_columns;
    if (builder->layout == LAYOUT_MASKS)
        return bitmaps_from_masks(builder->masks, builder->n_partitions, n_columns, &root->arena,
                                  kernels_get_active());
    /* The projection references the partitions, so `root` takes ownership of their memory. */
    for (size_t partition = 0; partition < builder->n_partitions; partition++)
        arena_adopt_chunks(&root->arena, &builder->arenas[partition]);
    return builder->layout == LAYOUT_INDEXED
               ? occurrences_new(builder->parts, builder->n_partitions, n_columns, &root->arena)
               : fp_tree_new(builder->trees, builder->n_partitions, n_columns, &root->arena);
}

RootProjection *root_projection_new(const Snapshot *snapshot, const RootRequest *request,
                                    unsigned n_threads, Budget *budget)
{
    g_autoptr(RootProjection) root = g_new0(RootProjection, 1);
    g_auto(Arena) scratch = {.budget = budget};
    root->arena.budget = budget;
    ProjectionLayout layout = choose_layout(snapshot, request);
    /*
     * Each partition needs a separate table of all columns, so limit the partition count to avoid
     * partitions that are small relative to that table.
     */
    size_t max_partitions =
        snapshot->n_entries / (ENTRIES_PER_THREAD + 8 * (size_t)request->n_columns);
    size_t n_partitions = CLAMP(max_partitions, 1, n_threads);
    RootProjectionBuilder builder = {
        .snapshot = snapshot,
        .request = request,
        .budget = budget,
        .roles = assign_item_roles(snapshot, request, &scratch),
        .n_partitions = n_partitions,
        .layout = layout,
        .arenas = arena_alloc(&scratch, n_partitions, sizeof(Arena)),
        .masks = arena_alloc(&scratch, n_partitions, sizeof(MaskList)),
        .parts = arena_alloc(&root->arena, n_partitions, sizeof(OccurrencePart)),
        .trees = arena_alloc(&root->arena, n_partitions, sizeof(FpTreePart)),
    };
    if (budget_is_stopped(budget))
        return nullptr;
    if (layout == LAYOUT_BITS) {
        root->projection = build_bit_matrix_projection(&builder, n_threads, &root->arena);
    } else {
        parallel_for(n_threads, n_partitions, build_partition, &builder);
        if (!budget_is_stopped(budget))
            root->projection = assemble_projection(&builder, root);
        for (size_t partition = 0; partition < n_partitions; partition++)
            arena_clear(&builder.arenas[partition]);
    }
    if (root->projection != nullptr && request->algorithm == ALGORITHM_APRIORI)
        root->projection = apriori_new_root(root->projection, &root->arena);
    return root->projection != nullptr ? g_steal_pointer(&root) : nullptr;
}

void root_projection_free(RootProjection *root)
{
    if (root != nullptr)
        arena_clear(&root->arena);
    g_free(root);
}

uint32_t *root_projection_count_items(const Snapshot *snapshot, const uint32_t *required_items,
                                      uint32_t n_required_items, uint32_t *n_baskets,
                                      Budget *budget)
{
    uint32_t n_items = dictionary_get_size(snapshot->items);
    budget_auto uint32_t *counts = budget_alloc0(budget, n_items, sizeof *counts);
    *n_baskets = n_required_items == 0 ? snapshot->n_baskets : 0;
    if (counts != nullptr && n_required_items == 0 && n_items > 0)
        memcpy(counts, snapshot->item_counts, n_items * sizeof *counts);
    if (counts == nullptr || n_required_items == 0)
        return g_steal_pointer(&counts);

    g_auto(Arena) scratch = {.budget = budget};
    RootRequest request = {.required_items = required_items, .n_required_items = n_required_items};
    uint32_t **roles = assign_item_roles(snapshot, &request, &scratch);
    for (size_t p = 0; roles != nullptr && p < snapshot->n_parts; p++) {
        const SnapshotPart *part = &snapshot->parts[p];
        const Segment *segment = part->segment;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            if (!has_required_items(segment, basket, roles[p], n_required_items))
                continue;
            ++*n_baskets;
            for (uint32_t position = segment->starts[basket];
                 position < segment->starts[basket + 1]; position++)
                counts[part->items[segment->entries[position]]]++;
        }
    }
    return roles != nullptr ? g_steal_pointer(&counts) : nullptr;
}
