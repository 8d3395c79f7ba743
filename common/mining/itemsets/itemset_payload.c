#include "common/mining/itemsets/itemset_payload.h"

#include "common/mining/itemsets/itemset_xml.h"
#include "common/query/itemset_list.h"
#include "common/query/itemset_storage.h"
#include "common/query/pattern_text.h"
#include "common/query/tree_ranking.h"

/* Payload encodings. These values appear in stored results, so they must not change. */
enum { ENCODING_EMPTY, ENCODING_TREE, ENCODING_LIST };

static void init_itemsets(QueryResult *result)
{
    itemset_storage_get(result)->itemsets = itemset_list_new(result->budget);
}

static void clear_itemsets(QueryResult *result)
{
    g_clear_pointer(&itemset_storage_get(result)->tree, tree_free);
    g_clear_pointer(&itemset_storage_get(result)->itemsets, itemset_list_free);
}

static uint64_t get_itemset_count(const QueryResult *result)
{
    return itemset_storage_get(result)->itemsets != nullptr
               ? itemset_storage_get(result)->itemsets->length
           : itemset_storage_get(result)->tree != nullptr
               ? itemset_storage_get(result)->tree->n_itemsets
               : 0;
}

static bool rank_itemsets(QueryResult *result, unsigned n_threads)
{
    ItemsetStorage *storage = itemset_storage_get(result);
    if (storage->tree != nullptr) {
        storage->itemsets = tree_ranking_list_itemsets(
            storage->tree, dictionary_get_size(result->items), result->query->top, n_threads);
        if (storage->itemsets != nullptr)
            g_clear_pointer(&storage->tree, tree_free);
        return storage->itemsets != nullptr;
    }
    return itemset_storage_get(result)->itemsets == nullptr ||
           itemset_list_rank(itemset_storage_get(result)->itemsets,
                             dictionary_get_size(result->items), result->query->top, n_threads);
}

static void slice_itemsets(QueryResult *result, size_t start, size_t count)
{
    if (itemset_storage_get(result)->itemsets == nullptr)
        return;
    query_result_slice_array(itemset_storage_get(result)->itemsets->sets, start, count,
                             sizeof(Itemset));
    itemset_storage_get(result)->itemsets->length = count;
}

static bool append_itemsets(QueryResult *result, const QueryResult *source, size_t start,
                            size_t count)
{
    for (size_t i = start; i < start + count; i++) {
        Itemset set = query_result_get_itemset(source, i);
        if (!itemset_list_add(itemset_storage_get(result)->itemsets, set.items, set.size,
                              set.count))
            return false;
    }
    return true;
}

static void write_tree(const Tree *tree, Buffer *out)
{
    buffer_reserve(out, tree_count_bytes(tree) + (tree->n_blocks + 8) * VARINT_MAX_BYTES);
    buffer_put_varint(out, tree->sizes.min);
    buffer_put_varint(out, tree->sizes.max);
    buffer_put_varint(out, tree->n_blocks);
    for (size_t i = 0; i < tree->n_blocks; i++) {
        buffer_put_varint(out, tree->blocks[i].size);
        buffer_append(out, tree->blocks[i].data, tree->blocks[i].size);
    }
}

void itemset_payload_write_itemset(Itemset set, Buffer *out)
{
    itemset_write(&set, out);
    buffer_put_varint(out, set.count);
}

static void pack_itemsets(const QueryResult *result, Buffer *out)
{
    uint64_t size = get_itemset_count(result);
    buffer_put_varint(out, itemset_storage_get(result)->itemsets != nullptr ? ENCODING_LIST
                           : itemset_storage_get(result)->tree != nullptr   ? ENCODING_TREE
                                                                            : ENCODING_EMPTY);
    buffer_put_varint(out, size);
    if (itemset_storage_get(result)->itemsets == nullptr &&
        itemset_storage_get(result)->tree != nullptr)
        write_tree(itemset_storage_get(result)->tree, out);
    for (size_t i = 0; itemset_storage_get(result)->itemsets != nullptr && i < size; i++)
        itemset_payload_write_itemset(query_result_get_itemset(result, i), out);
}

/*
 * Reads an itemset tree from `in` into ItemsetStorage.tree. TreeCursor validates the contents of
 * the blocks later.
 */
static void read_tree(QueryResult *result, ByteReader *in, uint64_t size)
{
    Tree *tree = itemset_storage_get(result)->tree = tree_new(result->budget);
    tree->n_itemsets = size;
    Buffer *source = result->unpack_source;
    if (source != nullptr) {
        tree->serialized_result = *source;
        *source = (Buffer){.budget = source->budget};
    }
    tree->sizes.min = byte_reader_read_bounded(in, UINT32_MAX);
    tree->sizes.max = byte_reader_read_bounded(in, UINT32_MAX);
    for (uint32_t n_remaining_blocks = byte_reader_read_length(in);
         n_remaining_blocks > 0 && !in->has_failed; n_remaining_blocks--) {
        uint32_t bytes = byte_reader_read_length(in);
        const uint8_t *block = byte_reader_read_bytes(in, bytes);
        if (block == nullptr ||
            !(source != nullptr ? tree_add_block(tree, (TreeBlock){(uint8_t *)block, bytes})
                                : tree->sink.write_block(&tree->sink, 0, block, bytes)))
            byte_reader_set_failed(in);
    }
    if (result->is_ranked || !budget_check_result_count(result->budget, size, "itemsets"))
        byte_reader_set_failed(in);
}

void itemset_payload_read_itemset(QueryResult *result, ByteReader *in)
{
    ItemsetList *list = itemset_storage_get(result)->itemsets;
    itemset_list_read(list, in, dictionary_get_size(result->items), UINT32_MAX);
    if (!in->has_failed)
        list->sets[list->length - 1].count = byte_reader_read_bounded(in, result->baskets);
}

static void unpack_itemsets(QueryResult *result, ByteReader *in, uint64_t encoding, uint64_t size)
{
    if (encoding == ENCODING_TREE)
        read_tree(result, in, size);
    else if (encoding == ENCODING_LIST)
        init_itemsets(result);
    else if (encoding != ENCODING_EMPTY)
        byte_reader_set_failed(in);
    for (uint64_t i = 0; encoding == ENCODING_LIST && i < size && !in->has_failed; i++)
        itemset_payload_read_itemset(result, in);
}

static uint32_t append_itemset_key(const QueryResult *result, size_t index, GString *key)
{
    Itemset set = query_result_get_itemset(result, index);
    pattern_text_append(key, result->items, set);
    return set.count;
}

static const Tree *get_itemset_tree(const QueryResult *result)
{
    return itemset_storage_get(result)->tree;
}

const PayloadType itemset_payload = {
    .noun = "itemset",
    .formats = {"pmml", "fimi", "spmf"},
    .storage_size = sizeof(ItemsetStorage),
    .xml_codec = &itemset_xml_codec,
    .init = init_itemsets,
    .clear = clear_itemsets,
    .get_size = get_itemset_count,
    .rank = rank_itemsets,
    .slice = slice_itemsets,
    .append_range = append_itemsets,
    .pack = pack_itemsets,
    .unpack = unpack_itemsets,
    .append_key = append_itemset_key,
    .get_itemset_tree = get_itemset_tree,
};
