#include "common/mining/compare/comparison_payload.h"

#include "common/base/double_codec.h"
#include "common/base/sort.h"
#include "common/mining/compare/comparison_storage.h"
#include "common/mining/compare/comparison_xml.h"

/* The payload encoding. This value appears in stored results, so it must not change. */
enum { ENCODING_COMPARISON = 13 };

static void init_patterns(QueryResult *result)
{
    comparison_storage_get(result)->itemsets = itemset_list_new(result->budget);
}

static void clear_patterns(QueryResult *result)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    itemset_list_free(storage->itemsets);
    budget_free(storage->patterns);
    correction_clear(&storage->correction);
    *storage = (ComparisonStorage){};
}

static uint64_t get_pattern_count(const QueryResult *result)
{
    return comparison_storage_get(result)->length;
}

/* Orders patterns by uncapped adjusted p-value, then by fewer items, then by item text. */
static bool get_rank_key(const void *context, uint32_t index, uint32_t depth, uint64_t *key)
{
    const QueryResult *result = context;
    const ComparedPattern *pattern = &comparison_storage_get(result)->patterns[index];
    if (depth == 0) {
        *key = sort_get_double_key(comparison_storage_get_adjusted_log_p(result, pattern));
        return true;
    }
    Rule rule = comparison_storage_get_items(result, pattern);
    if (depth == 1) {
        *key = rule.antecedent.size + rule.consequent.size;
        return true;
    }
    return itemset_get_text_key(&rule.antecedent,
                                rule.consequent.size > 0 ? &rule.consequent : nullptr,
                                dictionary_get_size(result->items), depth - 2, key);
}

static bool rank_patterns(QueryResult *result, unsigned n_threads)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    budget_auto uint32_t *order =
        sort_compute_permutation(storage->length, get_rank_key, result, n_threads, result->budget);
    size_t top = result->query->top;
    size_t retained_count = top > 0 ? MIN(top, storage->length) : storage->length;
    if (order == nullptr || !sort_apply_permutation(&storage->patterns, sizeof(ComparedPattern),
                                                    order, retained_count, result->budget))
        return false;
    storage->length = storage->capacity = retained_count;
    return true;
}

static void slice_patterns(QueryResult *result, size_t start, size_t count)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    query_result_slice_array(storage->patterns, start, count, sizeof(ComparedPattern));
    storage->length = count;
}

static void pack_patterns(const QueryResult *result, Buffer *out)
{
    const ComparisonStorage *storage = comparison_storage_get(result);
    buffer_put_varint(out, ENCODING_COMPARISON);
    buffer_put_varint(out, storage->length);
    for (size_t i = 0; i < storage->length; i++) {
        const ComparedPattern *pattern = &storage->patterns[i];
        Rule rule = comparison_storage_get_items(result, pattern);
        itemset_write(&rule.antecedent, out);
        if (rule.consequent.size > 0)
            itemset_write(&rule.consequent, out);
        for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
            buffer_put_varint(out, pattern->samples[side].trial_count);
            buffer_put_varint(out, pattern->samples[side].success_count);
        }
        buffer_put_double(out, pattern->log_p);
    }
}

/* Reads one item list from `in`, and returns its index in ComparisonStorage.itemsets. */
static uint32_t read_item_list(QueryResult *result, ByteReader *in)
{
    ItemsetList *itemsets = comparison_storage_get(result)->itemsets;
    itemset_list_read(itemsets, in, dictionary_get_size(result->items), UINT32_MAX);
    return (uint32_t)itemsets->length - 1;
}

static void unpack_patterns(QueryResult *result, ByteReader *in, uint64_t encoding, uint64_t size)
{
    if (encoding != ENCODING_COMPARISON)
        byte_reader_set_failed(in);
    init_patterns(result);
    for (uint64_t i = 0; i < size && !in->has_failed; i++) {
        ComparedPattern pattern = {.antecedent_index = read_item_list(result, in)};
        if (comparison_is_rule_query(result->query))
            pattern.consequent_index = read_item_list(result, in);
        for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
            Proportion *sample = &pattern.samples[side];
            sample->trial_count = byte_reader_read_bounded(in, result->baskets);
            sample->success_count = byte_reader_read_bounded(in, sample->trial_count);
        }
        pattern.log_p = byte_reader_read_double(in);
        if (in->has_failed || !comparison_storage_add_pattern(result, &pattern))
            byte_reader_set_failed(in);
    }
}

static Correction *get_correction(const QueryResult *result)
{
    return &comparison_storage_get(result)->correction;
}

const PayloadType comparison_payload = {
    .noun = "comparison",
    .storage_size = sizeof(ComparisonStorage),
    .is_rule_query = comparison_is_rule_query,
    .xml_codec = &comparison_xml_codec,
    .init = init_patterns,
    .clear = clear_patterns,
    .get_size = get_pattern_count,
    .rank = rank_patterns,
    .slice = slice_patterns,
    .pack = pack_patterns,
    .unpack = unpack_patterns,
    .get_correction = get_correction,
};
