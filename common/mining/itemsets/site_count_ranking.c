/*
 * A perfect extension is perfect at every site, so all itemsets of one tree node have the same
 * per-site counts and contrast. Only the nodes are therefore looked up and sorted. Each group of
 * nodes with equal rank is then expanded, sorted by size and items, and appended to the list.
 *
 * An itemset key consists of the size in the highest byte, one bit per item in ascending order of
 * id, and the node's index in the lowest 32 bits. The bit of an item in the itemset is clear, so
 * ascending keys are in rank order.
 */
#include "common/mining/itemsets/site_count_ranking.h"

#include "common/base/key_sort.h"
#include "common/base/parallel.h"
#include "common/mining/itemsets/contrast.h"
#include "common/query/itemset_storage.h"
#include "common/query/tree_histogram.h"

enum {
    SIZE_BITS = 8,
    SIZE_SHIFT = 64 - SIZE_BITS,
    NODE_INDEX_BITS = 32,
    MAX_KEY_WORDS = 4,
    MAX_ITEMS = 64 * MAX_KEY_WORDS - SIZE_BITS - NODE_INDEX_BITS,
    MIN_CHUNK_ROWS = 4096,
    LOOKUP_BATCH_SIZE = 256,
    PREFETCH_DISTANCE = 8,
};

/* A range of whole groups in `node_keys`, and the index of its first itemset in the list. */
typedef struct {
    size_t first_key, first_row;
} ChunkStart;

typedef struct {
    Buffer itemset_keys, groups;
    Arena item_arena;
    uint8_t padding[64]; /* Prevents false sharing between workers. */
} RankingWorker;

typedef struct {
    QueryResult *result;
    const Tree *tree;
    const SiteCountTable *table;
    uint32_t n_items, n_sites;
    SizeRange sizes;
    size_t key_width;          /* The number of words in an itemset key. */
    size_t n_nodes;            /* Each reported subset of a lattice record counts as one node. */
    size_t *block_first_nodes; /* The index of the first node of each block. */
    /* For each node, the itemset key of its fixed items, and then the bits of its optional items.
     */
    uint64_t *node_masks;
    uint32_t *node_site_counts;
    uint32_t *node_row_counts; /* The number of itemsets within `sizes` that each node yields. */
    /* For each node, its contrast key if `has_contrast`, and then its ~count and its index. */
    uint64_t *node_keys;
    bool has_contrast;
    Buffer chunk_starts;
    RankingWorker *workers;
} SiteCountRanking;

bool site_count_ranking_applies(const QueryResult *result, const SearchSpec *search,
                                const Miner *miner)
{
    return search->site_count_table != nullptr && search->kind == KIND_ALL &&
           !query_result_has_consequent(result) && !search_selectors_are_set(&search->selectors) &&
           miner->n_sites == result->n_sites && dictionary_get_size(result->items) <= MAX_ITEMS &&
           itemset_storage_get(result)->tree->n_itemsets < INT32_MAX;
}

static inline uint64_t *get_node_key(const SiteCountRanking *ranking, size_t index)
{
    return ranking->node_keys + (index << ranking->has_contrast);
}

/* Returns the word of node key `index` that holds the node's inverted count and its index. */
static inline uint64_t get_count_word(const SiteCountRanking *ranking, size_t index)
{
    return get_node_key(ranking, index)[ranking->has_contrast];
}

static inline uint64_t *get_node_masks(const SiteCountRanking *ranking, size_t node)
{
    return ranking->node_masks + 2 * ranking->key_width * node;
}

static inline uint32_t *get_node_site_counts(const SiteCountRanking *ranking, size_t node)
{
    return ranking->node_site_counts + node * ranking->n_sites;
}

static inline void toggle_item_bit(uint64_t *words, uint32_t item)
{
    words[(SIZE_BITS + item) / 64] ^= UINT64_C(1) << (63 - (SIZE_BITS + item) % 64);
}

/* Stores the items of the itemset `key` in `items`, and returns their number. */
static inline uint32_t decode_items(const uint64_t *key, size_t key_width, uint32_t *items)
{
    uint32_t size = (uint32_t)(key[0] >> SIZE_SHIFT);
    uint32_t *cursor = items + size;
    uint64_t item_mask = UINT64_MAX << NODE_INDEX_BITS;
    for (size_t word = key_width; word-- > 0; item_mask = UINT64_MAX) {
        item_mask &= word == 0 ? UINT64_MAX >> SIZE_BITS : UINT64_MAX;
        for (uint64_t bits = ~key[word] & item_mask; bits != 0; bits &= bits - 1)
            *--cursor = (uint32_t)(64 * word + 63 - SIZE_BITS) - (uint32_t)__builtin_ctzll(bits);
    }
    return size;
}

static void count_block_nodes(void *context, size_t block, [[maybe_unused]] unsigned worker)
{
    const SiteCountRanking *ranking = context;
    size_t n_nodes = 0;
    TreeCursor cursor;
    bool is_allocated = tree_cursor_init(&cursor, ranking->n_items, ranking->tree->budget);
    tree_cursor_start(&cursor, ranking->tree->blocks[block].data,
                      ranking->tree->blocks[block].size);
    while (is_allocated && tree_cursor_next(&cursor))
        n_nodes += (size_t)__builtin_popcountll(cursor.subset_mask);
    tree_cursor_clear(&cursor);
    ranking->block_first_nodes[block + 1] = n_nodes;
}

static inline uint32_t count_node_rows(SizeRange sizes, uint32_t n_fixed, uint32_t n_optional)
{
    if (n_fixed >= sizes.min && n_fixed + n_optional <= sizes.max)
        return UINT32_C(1) << n_optional;
    uint64_t n_rows = 0;
    for (uint32_t size = MAX(n_fixed, sizes.min); size <= MIN(n_fixed + n_optional, sizes.max);
         size++)
        n_rows += count_combinations(n_optional, size - n_fixed);
    return (uint32_t)n_rows;
}

/* Adds the nodes of the current record of `cursor` from index `node`, and stores their `hashes`. */
static inline void add_record(const SiteCountRanking *ranking, const TreeCursor *cursor,
                              size_t node, uint64_t *hashes)
{
    size_t key_width = ranking->key_width;
    uint64_t record_masks[2 * MAX_KEY_WORDS] = {};
    for (uint32_t i = 0; i < cursor->n_fixed; i++)
        toggle_item_bit(record_masks, cursor->fixed_items[i]);
    for (uint32_t i = 0; i < cursor->n_optional_items; i++)
        toggle_item_bit(record_masks + key_width, cursor->optional_items[i]);
    uint64_t fixed_hash = site_count_table_hash_items(cursor->fixed_items, cursor->n_fixed);
    uint64_t item_hashes[LATTICE_MAX_ITEMS];
    for (uint32_t i = 0; i < cursor->n_lattice_items; i++)
        item_hashes[i] = site_count_table_hash_item(cursor->lattice_items[i]);
    for (uint64_t mask = cursor->subset_mask; mask != 0; mask &= mask - 1, node++) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        uint32_t size = cursor->n_fixed + lattice_count_items(subset);
        uint64_t *key = get_node_masks(ranking, node);
        for (size_t word = 0; word < key_width; word++) {
            key[word] = ~record_masks[word];
            key[key_width + word] = record_masks[key_width + word];
        }
        key[0] ^= (uint64_t)~size << SIZE_SHIFT;
        key[key_width - 1] ^= (uint32_t)~node;
        uint64_t hash = fixed_hash;
        for (unsigned bits = subset; bits != 0; bits &= bits - 1) {
            toggle_item_bit(key, cursor->lattice_items[__builtin_ctz(bits)]);
            hash += item_hashes[__builtin_ctz(bits)];
        }
        *hashes++ = hash;
        get_node_key(ranking, node)[ranking->has_contrast] =
            (uint64_t)~cursor->counts[subset] << NODE_INDEX_BITS | node;
        ranking->node_row_counts[node] =
            count_node_rows(ranking->sizes, size, cursor->n_optional_items);
    }
}

/* Returns whether the per-site counts of `node` sum to its count. The nodes must be unsorted. */
static inline bool has_site_counts(const SiteCountRanking *ranking, size_t node)
{
    uint64_t total_count = 0;
    for (uint32_t site = 0; site < ranking->n_sites; site++)
        total_count += get_node_site_counts(ranking, node)[site];
    return total_count == ~get_count_word(ranking, node) >> NODE_INDEX_BITS;
}

static inline void set_site_counts(const SiteCountRanking *ranking, size_t node,
                                   const uint32_t *site_counts)
{
    uint32_t *node_counts = get_node_site_counts(ranking, node);
    for (uint32_t site = 0; site < ranking->n_sites; site++)
        node_counts[site] = site_counts != nullptr ? site_counts[site] : 0;
    if (ranking->has_contrast)
        *get_node_key(ranking, node) = contrast_get_rank_key(
            ranking->result, (uint32_t)(~get_count_word(ranking, node) >> NODE_INDEX_BITS),
            node_counts);
}

static void add_block_nodes(void *context, size_t block, [[maybe_unused]] unsigned worker)
{
    const SiteCountRanking *ranking = context;
    uint64_t hashes[LOOKUP_BATCH_SIZE + LATTICE_MAX_SETS];
    const uint32_t *site_counts[G_N_ELEMENTS(hashes)];
    size_t node = ranking->block_first_nodes[block];
    TreeCursor cursor;
    bool has_records = tree_cursor_init(&cursor, ranking->n_items, ranking->tree->budget);
    tree_cursor_start(&cursor, ranking->tree->blocks[block].data,
                      ranking->tree->blocks[block].size);
    while (has_records) {
        size_t n_hashes = 0;
        while (n_hashes < LOOKUP_BATCH_SIZE && (has_records = tree_cursor_next(&cursor))) {
            add_record(ranking, &cursor, node + n_hashes, hashes + n_hashes);
            n_hashes += (size_t)__builtin_popcountll(cursor.subset_mask);
        }
        site_count_table_find_counts(ranking->table, hashes, n_hashes, site_counts);
        for (size_t i = 0; i < n_hashes; i++)
            set_site_counts(ranking, node++, site_counts[i]);
    }
    tree_cursor_clear(&cursor);
}

/* Counts the nodes that the table lacks with `miner`. */
static bool count_missing_nodes(const SiteCountRanking *ranking, Miner *miner)
{
    Budget *budget = ranking->tree->budget;
    g_autoptr(ItemsetList) missing_itemsets = itemset_list_new(budget);
    g_auto(Buffer) missing_nodes = {.budget = budget};
    for (size_t node = 0; node < ranking->n_nodes; node++) {
        if (has_site_counts(ranking, node) || ranking->node_row_counts[node] == 0)
            continue;
        uint32_t items[MAX_ITEMS];
        uint32_t size = decode_items(get_node_masks(ranking, node), ranking->key_width, items);
        if (size > 0) {
            itemset_list_add(missing_itemsets, items, size, 0);
            buffer_append(&missing_nodes, &node, sizeof node);
            continue;
        }
        for (uint32_t site = 0; site < ranking->n_sites; site++)
            get_node_site_counts(ranking, node)[site] = ranking->result->sites[site].baskets;
        set_site_counts(ranking, node, get_node_site_counts(ranking, node));
    }
    budget_auto uint32_t *site_counts =
        budget_alloc(budget, missing_itemsets->length, ranking->n_sites * sizeof *site_counts);
    if (budget_is_stopped(budget) ||
        !miner->count(miner, ranking->result->items, missing_itemsets->sets,
                      missing_itemsets->length, site_counts))
        return false;
    for (size_t i = 0; missing_nodes.data != nullptr && i < missing_itemsets->length; i++)
        set_site_counts(ranking, ((const size_t *)missing_nodes.data)[i],
                        site_counts + i * ranking->n_sites);
    return true;
}

static bool list_sorted_nodes(SiteCountRanking *ranking, Miner *miner)
{
    const Tree *tree = ranking->tree;
    Budget *budget = tree->budget;
    ranking->block_first_nodes = budget_alloc0(budget, tree->n_blocks + 1, sizeof(size_t));
    if (ranking->block_first_nodes == nullptr)
        return false;
    parallel_for(miner->n_threads, tree->n_blocks, count_block_nodes, ranking);
    for (size_t block = 1; block <= tree->n_blocks; block++)
        ranking->n_nodes = ranking->block_first_nodes[block] += ranking->n_nodes;
    size_t n_nodes = ranking->n_nodes;
    ranking->node_masks = budget_alloc(budget, n_nodes, 2 * ranking->key_width * sizeof(uint64_t));
    ranking->node_site_counts = budget_alloc(budget, n_nodes, ranking->n_sites * sizeof(uint32_t));
    ranking->node_row_counts = budget_alloc(budget, n_nodes, sizeof(uint32_t));
    ranking->node_keys = budget_alloc(budget, n_nodes << ranking->has_contrast, sizeof(uint64_t));
    if (budget_is_stopped(budget))
        return false;
    parallel_for(miner->n_threads, tree->n_blocks, add_block_nodes, ranking);
    if (budget_is_stopped(budget) || !count_missing_nodes(ranking, miner))
        return false;
    key_sort_arrays(&(KeyArray){ranking->node_keys, n_nodes, 1U + ranking->has_contrast}, 1,
                    miner->n_threads, budget);
    return !budget_is_stopped(budget);
}

/* Returns whether the node with sorted key `index` ranks lower than the preceding node. */
static inline bool starts_group(const SiteCountRanking *ranking, size_t index)
{
    return index == 0 ||
           (get_count_word(ranking, index) ^ get_count_word(ranking, index - 1)) >>
                   NODE_INDEX_BITS !=
               0 ||
           (ranking->has_contrast &&
            *get_node_key(ranking, index) != *get_node_key(ranking, index - 1));
}

/* Fills `chunk_starts`, followed by the end of the last chunk. Returns the number of itemsets. */
static size_t plan_chunks(SiteCountRanking *ranking)
{
    size_t max_rows = ranking->result->query->top > 0 ? ranking->result->query->top : SIZE_MAX;
    ChunkStart position = {};
    for (size_t next_chunk_row = 0; position.first_key < ranking->n_nodes; position.first_key++) {
        if (starts_group(ranking, position.first_key)) {
            if (position.first_row >= max_rows ||
                (ranking->has_contrast && *get_node_key(ranking, position.first_key) == UINT64_MAX))
                break;
            if (position.first_row >= next_chunk_row) {
                buffer_append(&ranking->chunk_starts, &position, sizeof position);
                next_chunk_row = position.first_row + MIN_CHUNK_ROWS;
            }
        }
        position.first_row +=
            ranking->node_row_counts[(uint32_t)get_count_word(ranking, position.first_key)];
    }
    buffer_append(&ranking->chunk_starts, &position, sizeof position);
    return position.first_row;
}

/*
 * Writes to `out` the keys within `sizes` that extend `key` by a subset of the `n_optional`
 * `optional_items`, and returns the end of those keys.
 */
static uint64_t *expand_key(uint64_t *out, const uint64_t *key, const uint32_t *optional_items,
                            uint32_t n_optional, SizeRange sizes, size_t key_width)
{
    uint32_t size = (uint32_t)(key[0] >> SIZE_SHIFT);
    if (size > sizes.max || size + n_optional < sizes.min)
        return out;
    if (size < sizes.min || size + n_optional > sizes.max) {
        uint64_t extended_key[MAX_KEY_WORDS];
        memcpy(extended_key, key, key_width * sizeof *key);
        extended_key[0] += UINT64_C(1) << SIZE_SHIFT;
        toggle_item_bit(extended_key, optional_items[0]);
        out = expand_key(out, extended_key, optional_items + 1, n_optional - 1, sizes, key_width);
        return expand_key(out, key, optional_items + 1, n_optional - 1, sizes, key_width);
    }
    for (size_t word = 0; word < key_width; word++)
        out[word] = key[word];
    size_t n_words = key_width;
    for (uint32_t i = 0; i < n_optional; i++, n_words *= 2) {
        uint64_t increment[MAX_KEY_WORDS] = {};
        toggle_item_bit(increment, optional_items[i]);
        for (size_t word = 0; word < key_width; word++) {
            uint64_t word_increment = ((uint64_t)(word == 0) << SIZE_SHIFT) - increment[word];
            for (size_t source = word; source < n_words; source += key_width)
                out[n_words + source] = out[source] + word_increment;
        }
    }
    return out + n_words;
}

static inline uint64_t *expand_node(uint64_t *out, const SiteCountRanking *ranking, size_t node)
{
    const uint64_t *key = get_node_masks(ranking, node);
    uint32_t optional_items[MAX_ITEMS];
    uint32_t n_optional = 0;
    for (size_t word = ranking->key_width; word-- > 0;) {
        for (uint64_t bits = key[ranking->key_width + word]; bits != 0; bits &= bits - 1)
            optional_items[n_optional++] =
                (uint32_t)(64 * word + 63 - SIZE_BITS) - (uint32_t)__builtin_ctzll(bits);
    }
    return expand_key(out, key, optional_items, n_optional, ranking->sizes, ranking->key_width);
}

/* Stores the `n_rows` itemsets with the sorted `keys` in the result, from index `first_row`. */
static void store_rows(const SiteCountRanking *ranking, const uint64_t *keys, size_t first_row,
                       size_t n_rows, Arena *item_arena)
{
    size_t key_width = ranking->key_width;
    size_t n_sites = ranking->n_sites;
    size_t n_items = 0;
    for (size_t row = 0; row < n_rows; row++)
        n_items += keys[row * key_width] >> SIZE_SHIFT;
    uint32_t *items = arena_alloc(item_arena, n_items, sizeof *items);
    Itemset *itemsets = itemset_storage_get(ranking->result)->itemsets->sets + first_row;
    uint32_t *site_counts = ranking->result->site_counts + first_row * n_sites;
    for (size_t row = 0; items != nullptr && row < n_rows; row++, keys += key_width) {
        const uint32_t *node_counts = get_node_site_counts(ranking, (uint32_t)keys[key_width - 1]);
        uint32_t count = 0;
        for (size_t site = 0; site < n_sites; site++)
            count += *site_counts++ = node_counts[site];
        uint32_t size = decode_items(keys, key_width, items);
        itemsets[row] = (Itemset){items, size, count};
        items += size;
    }
}

static void list_chunk(void *context, size_t chunk, unsigned worker_index)
{
    const SiteCountRanking *ranking = context;
    Budget *budget = ranking->tree->budget;
    RankingWorker *worker = &ranking->workers[worker_index];
    const ChunkStart *start = (const ChunkStart *)ranking->chunk_starts.data + chunk;
    size_t end_key = start[1].first_key;
    size_t n_rows = start[1].first_row - start->first_row;
    size_t key_width = ranking->key_width;
    uint64_t *keys =
        (uint64_t *)buffer_reserve(&worker->itemset_keys, n_rows * key_width * sizeof *keys);
    KeyArray *groups =
        (KeyArray *)buffer_reserve(&worker->groups, (end_key - start->first_key) * sizeof *groups);
    if (budget_is_stopped(budget))
        return;
    size_t n_groups = 0;
    uint64_t *keys_end = keys;
    for (size_t index = start->first_key; index < end_key; index++) {
        uint32_t next_node =
            (uint32_t)get_count_word(ranking, MIN(index + PREFETCH_DISTANCE, end_key - 1));
        __builtin_prefetch(get_node_masks(ranking, next_node));
        __builtin_prefetch(get_node_site_counts(ranking, next_node));
        if (starts_group(ranking, index))
            groups[n_groups++] = (KeyArray){keys_end, 0, (uint32_t)key_width};
        keys_end = expand_node(keys_end, ranking, (uint32_t)get_count_word(ranking, index));
        groups[n_groups - 1].length = (size_t)(keys_end - groups[n_groups - 1].words) / key_width;
    }
    key_sort_arrays(groups, n_groups, 1, budget);
    store_rows(ranking, keys, start->first_row, n_rows, &worker->item_arena);
}

static void list_itemsets(SiteCountRanking *ranking, unsigned n_threads)
{
    QueryResult *result = ranking->result;
    Budget *budget = result->budget;
    size_t n_rows = plan_chunks(ranking);
    ItemsetList *list = itemset_storage_get(result)->itemsets = itemset_list_new(budget);
    list->sets = budget_alloc(budget, n_rows, sizeof *list->sets);
    result->site_counts = budget_alloc(budget, n_rows, ranking->n_sites * sizeof(uint32_t));
    if (budget_is_stopped(budget))
        return;
    g_autofree RankingWorker *workers = ranking->workers = g_new(RankingWorker, n_threads);
    for (unsigned i = 0; i < n_threads; i++)
        workers[i] =
            (RankingWorker){{.budget = budget}, {.budget = budget}, {.budget = budget}, {}};
    parallel_for(n_threads, ranking->chunk_starts.size / sizeof(ChunkStart) - 1, list_chunk,
                 ranking);
    for (unsigned i = 0; i < n_threads; i++) {
        buffer_clear(&workers[i].itemset_keys);
        buffer_clear(&workers[i].groups);
        arena_adopt_chunks(&list->arena, &workers[i].item_arena);
    }
    if (!budget_is_stopped(budget))
        list->length = list->capacity =
            result->query->top > 0 ? MIN(n_rows, result->query->top) : n_rows;
}

bool site_count_ranking_list_itemsets(QueryResult *result, SiteCountTable *table, Miner *miner)
{
    g_autoptr(Tree) tree = g_steal_pointer(&itemset_storage_get(result)->tree);
    uint32_t n_items = dictionary_get_size(result->items);
    SiteCountRanking ranking = {result,
                                tree,
                                table,
                                n_items,
                                miner->n_sites,
                                {MAX(tree->sizes.min, 1), tree->sizes.max},
                                .key_width = (SIZE_BITS + n_items + NODE_INDEX_BITS + 63) / 64,
                                .has_contrast = result->query->type->get_contrast != nullptr,
                                .chunk_starts = {.budget = result->budget}};
    bool has_nodes = site_count_table_index_nodes(table, result->items, miner) &&
                     list_sorted_nodes(&ranking, miner);
    site_count_table_free(table);
    if (has_nodes)
        list_itemsets(&ranking, miner->n_threads);
    budget_free(ranking.block_first_nodes);
    budget_free(ranking.node_masks);
    budget_free(ranking.node_site_counts);
    budget_free(ranking.node_row_counts);
    budget_free(ranking.node_keys);
    buffer_clear(&ranking.chunk_starts);
    return result->is_ranked = has_nodes && !budget_is_stopped(result->budget);
}
