#include "common/query/tree_writer.h"

#include "common/base/short_varint.h"

/*
 * A selective sink (see TreeSink.is_top_k) receives small blocks, so that the sink can raise
 * its `min_count` early.
 */
enum { BLOCK_BYTES = 32 << 10, SELECTIVE_BLOCK_BYTES = 256, MAX_VARINT_BYTES = 5 };

/*
 * The value at which itemset counts saturate: far above any result limit, but small enough to sum
 * without overflow.
 */
#define SATURATED_COUNT (UINT64_C(1) << 54)

/* Masks of the subsets of six items, indexed by subset size. */
static const uint64_t subset_masks_by_size[LATTICE_MAX_ITEMS + 1] = {
    0x0000000000000001, 0x0000000100010116, 0x0001011601161668, 0x0116166816686880,
    0x1668688068808000, 0x6880800080000000, 0x8000000000000000,
};

/*
 * Returns the number of set bits in `bits`. Without a popcount instruction, GCC's builtin would
 * call a library function.
 */
static inline uint64_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/*
 * Returns the number of itemsets within `sizes` that consist of `n_fixed` fixed items and any
 * subset of `n_optional_items` optional items.
 */
static uint64_t count_itemsets(SizeRange sizes, uint32_t n_fixed, uint32_t n_optional_items)
{
    if (n_fixed >= sizes.min && n_fixed + n_optional_items <= sizes.max)
        return n_optional_items < 54 ? UINT64_C(1) << n_optional_items : SATURATED_COUNT;
    uint64_t total_itemsets = 0;
    for (uint32_t optional_count = MAX(sizes.min, n_fixed) - n_fixed;
         optional_count <= n_optional_items && n_fixed + optional_count <= sizes.max &&
         total_itemsets < SATURATED_COUNT;
         optional_count++) {
        unsigned __int128 n_combinations = 1;
        for (uint32_t i = 0; i < MIN(optional_count, n_optional_items - optional_count) &&
                             n_combinations < SATURATED_COUNT;
             i++)
            n_combinations = n_combinations * (n_optional_items - i) / (i + 1);
        total_itemsets += (uint64_t)MIN(n_combinations, SATURATED_COUNT);
    }
    return MIN(total_itemsets, SATURATED_COUNT);
}

void tree_writer_init(TreeWriter *writer, TreeOutput *output, unsigned worker)
{
    *writer = (TreeWriter){
        .output = output,
        .worker = worker,
        .block = {.budget = output->budget},
        .block_bytes = output->sink->is_top_k ? SELECTIVE_BLOCK_BYTES : BLOCK_BYTES,
    };
}

void tree_writer_clear(TreeWriter *writer)
{
    buffer_clear(&writer->block);
    budget_free(writer->path);
}

void tree_writer_flush(TreeWriter *writer)
{
    TreeOutput *output = writer->output;
    if (writer->block.size > 0 && !budget_is_stopped(output->budget)) {
        /*
         * A selective sink does not enumerate the itemsets of a block, so only the block size
         * counts towards the result limit.
         */
        uint64_t n_block_itemsets =
            output->sink->is_top_k ? writer->block.size / 8 : writer->n_itemsets;
        uint64_t total_itemsets =
            atomic_fetch_add(&output->n_itemsets, n_block_itemsets) + n_block_itemsets;
        output->budget->pattern_count = total_itemsets;
        /*
         * All subsets of the longest itemset will be reported too, so counting them now rejects a
         * combinatorial explosion early.
         */
        if (output->required_size >= 0 && !output->sink->is_top_k) {
            uint32_t n_fixed = (uint32_t)output->required_size;
            total_itemsets = MAX(
                total_itemsets, count_itemsets(output->sizes, n_fixed, writer->max_size - n_fixed));
        }
        if (budget_check_result_count(output->budget,
                                      MIN(total_itemsets, SATURATED_COUNT) < SATURATED_COUNT
                                          ? total_itemsets
                                          : UINT64_MAX,
                                      "itemsets"))
            output->sink->write_block(output->sink, writer->worker, writer->block.data,
                                      writer->block.size);
    }
    writer->block.size = 0;
    writer->n_itemsets = 0;
    writer->depth = 0;
}

static inline void finish_record(TreeWriter *writer, uint64_t n_itemsets, uint32_t size)
{
    writer->n_itemsets += n_itemsets;
    writer->max_size = MAX(writer->max_size, size);
    if (writer->block.size >= writer->block_bytes || writer->n_itemsets >= SATURATED_COUNT)
        tree_writer_flush(writer);
}

static void write_node(TreeWriter *writer, const PathNode *node, uint32_t count);

static inline void write_path(TreeWriter *writer, const PathNode *node)
{
    if (node != nullptr && (node->depth >= writer->depth || writer->path[node->depth] != node))
        write_node(writer, node, 0);
}

static void write_node(TreeWriter *writer, const PathNode *node, uint32_t count)
{
    write_path(writer, node->parent);
    uint32_t n_items = node->n_fixed + node->n_optional_items;
    uint8_t *out = buffer_reserve(&writer->block, ((size_t)n_items + 4) * MAX_VARINT_BYTES);
    if (out == nullptr || (node->depth >= writer->path_capacity &&
                           !budget_grow(writer->block.budget, &writer->path, &writer->path_capacity,
                                        (size_t)node->depth + 1, sizeof(PathNode *))))
        return;
    if (node->n_fixed == 1 && node->n_optional_items == 0) {
        out = varint_encode(out, (uint64_t)node->depth * N_TREE_RECORD_TYPES + TREE_ITEM);
    } else {
        out = varint_encode(out, (uint64_t)node->depth * N_TREE_RECORD_TYPES + TREE_NODE);
        out = varint_encode(varint_encode(out, node->n_fixed), node->n_optional_items);
    }
    for (uint32_t i = 0; i < n_items; i++)
        out = short_varint_encode(out, node->items[i]);
    buffer_commit(&writer->block, varint_encode(out, count));
    writer->path[node->depth] = node;
    writer->depth = node->depth + 1;
}

void tree_writer_add_node(TreeWriter *writer, const PathNode *node, uint32_t count)
{
    uint64_t n_itemsets =
        count_itemsets(writer->output->sizes, node->n_path_fixed, node->n_path_optional);
    if (n_itemsets == 0)
        return;
    write_node(writer, node, count);
    finish_record(writer, n_itemsets, node->n_path_fixed + node->n_path_optional);
}

void tree_writer_add_leaves(TreeWriter *writer, const PathNode *parent, const uint32_t *items,
                            const uint32_t *counts, uint32_t n_items)
{
    uint64_t n_itemsets =
        count_itemsets(writer->output->sizes, parent->n_path_fixed + 1, parent->n_path_optional);
    for (uint32_t i = 0; i < n_items && n_itemsets > 0; i++) {
        write_path(writer, parent);
        uint8_t *out = buffer_reserve(&writer->block, 3 * (size_t)MAX_VARINT_BYTES);
        if (out == nullptr)
            return;
        out = varint_encode(out, (uint64_t)(parent->depth + 1) * N_TREE_RECORD_TYPES + TREE_ITEM);
        buffer_commit(&writer->block, varint_encode(short_varint_encode(out, items[i]), counts[i]));
        tree_writer_truncate_path(writer, parent->depth + 1);
        finish_record(writer, n_itemsets, parent->n_path_fixed + 1 + parent->n_path_optional);
    }
}

void tree_writer_add_lattice(TreeWriter *writer, const PathNode *parent, const uint32_t *items,
                             uint32_t n_items, uint64_t mask, const uint32_t *counts)
{
    SizeRange sizes = writer->output->sizes;
    uint32_t n_fixed = parent->n_path_fixed;
    uint32_t n_optional_items = parent->n_path_optional;
    uint64_t n_itemsets = 0;
    mask &= ~subset_masks_by_size[0];
    if (n_fixed + 1 >= sizes.min && n_fixed + n_items + n_optional_items <= sizes.max) {
        n_itemsets = count_bits(mask) << MIN(n_optional_items, 54);
    } else {
        for (uint32_t size = 1; size <= n_items; size++) {
            uint64_t itemsets_per_subset = count_itemsets(sizes, n_fixed + size, n_optional_items);
            mask &= itemsets_per_subset > 0 ? UINT64_MAX : ~subset_masks_by_size[size];
            n_itemsets += itemsets_per_subset * count_bits(mask & subset_masks_by_size[size]);
        }
    }
    if (mask == 0)
        return;
    write_path(writer, parent);
    uint8_t *out = buffer_reserve(&writer->block, 2 * (size_t)LATTICE_MAX_SETS * MAX_VARINT_BYTES);
    if (out == nullptr)
        return;
    out = varint_encode(out, (uint64_t)(parent->depth + 1) * N_TREE_RECORD_TYPES + TREE_LATTICE);
    *out++ = (uint8_t)n_items;
    for (uint32_t i = 0; i < n_items; i++)
        out = short_varint_encode(out, items[i]);
    out = varint_encode(out, mask);
    for (; mask != 0; mask &= mask - 1)
        out = varint_encode(out, counts[__builtin_ctzll(mask)]);
    buffer_commit(&writer->block, out);
    tree_writer_truncate_path(writer, parent->depth + 1);
    finish_record(writer, n_itemsets, n_fixed + 1 + n_optional_items);
}
