#include "common/mining/rules/rule_payload.h"

#include "common/base/sort.h"
#include "common/base/sort_bits.h"
#include "common/mining/itemsets/itemset_payload.h"
#include "common/mining/rules/rule_xml.h"
#include "common/query/itemset_storage.h"
#include "common/query/pattern_text.h"
#include "common/query/result_privacy.h"
#include "common/query/rule_list.h"

/* The payload encoding. This value appears in stored results, so it must not change. */
enum { ENCODING_RULES = 3 };

static void init_rules(QueryResult *result)
{
    itemset_payload.init(result);
    itemset_storage_get(result)->rules = rule_list_new(result->budget);
}

static void clear_rules(QueryResult *result)
{
    itemset_payload.clear(result);
    g_clear_pointer(&itemset_storage_get(result)->rules, rule_list_free);
}

/*
 * Returns the number of rules or, until the rules are derived, the number of itemsets, which Miner
 * callbacks read from the result.
 */
static uint64_t get_rule_count(const QueryResult *result)
{
    return itemset_storage_get(result)->rules != nullptr
               ? itemset_storage_get(result)->rules->length
               : itemset_payload.get_size(result);
}

static bool get_rank_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const QueryResult *result = context;
    Rule rule = rule_list_get(itemset_storage_get(result)->rules, element,
                              itemset_storage_get(result)->itemsets, result->baskets);
    if (result->query->sort_measure != MEASURE_CONFIDENCE && depth-- == 0) {
        *key = measure_get_rank_key(result->query->sort_measure, &rule.counts);
        return true;
    }
    if (depth >= ITEMSET_PACKED_KEYS)
        return itemset_get_text_key(&rule.antecedent, &rule.consequent,
                                    dictionary_get_size(result->items), depth - ITEMSET_PACKED_KEYS,
                                    key);
    /*
     * Two different ratios of n-bit counts differ by more than 2^-2n, so 2n + 1 bits order the
     * confidences exactly.
     */
    unsigned count_bits = g_bit_storage(result->baskets);
    unsigned ratio_bits = MIN(2 * count_bits + 1, 64);
    SortBits bits = sort_bits_from_depth(depth);
    sort_bits_add(&bits,
                  measure_get_rank_key(MEASURE_CONFIDENCE, &rule.counts) >> (64 - ratio_bits),
                  ratio_bits);
    /* At equal confidence, the less frequent consequent has the greater lift. */
    sort_bits_add(&bits, rule.consequent.count, count_bits);
    sort_bits_add_descending(&bits, rule.counts.joint_count);
    sort_bits_add_gamma(&bits, rule.antecedent.size + rule.consequent.size);
    sort_bits_add_list(&bits, rule.antecedent.items, rule.antecedent.size);
    sort_bits_add_list(&bits, rule.consequent.items, rule.consequent.size);
    *key = bits.key;
    return true;
}

static size_t retain_best_rule_per_item(const QueryResult *result, uint32_t *order)
{
    budget_auto bool *is_item_seen =
        budget_alloc0(result->budget, dictionary_get_size(result->items), sizeof *is_item_seen);
    size_t retained_count = 0;
    for (size_t i = 0; is_item_seen != nullptr && i < itemset_storage_get(result)->rules->length;
         i++) {
        uint32_t item = query_result_get_rule(result, order[i]).consequent.items[0];
        order[retained_count] = order[i];
        retained_count += !is_item_seen[item];
        is_item_seen[item] = true;
    }
    return retained_count;
}

/*
 * Sorts the rules of `result` by the query's sort measure, then confidence, lift, count, size and
 * item text. For recommendations, retains the best rule per item. Finally applies the query's top
 * limit.
 */
static bool rank_rules(QueryResult *result, unsigned n_threads)
{
    RuleList *list = itemset_storage_get(result)->rules;
    budget_auto uint32_t *order =
        sort_compute_permutation(list->length, get_rank_key, result, n_threads, list->budget);
    if (order == nullptr)
        return false;
    size_t retained_count = result->query->type->is_recommendation
                                ? retain_best_rule_per_item(result, order)
                                : list->length;
    if (result->query->top > 0)
        retained_count = MIN(retained_count, result->query->top);
    if (budget_is_stopped(list->budget) ||
        !sort_apply_permutation(&list->entries, sizeof *list->entries, order, retained_count,
                                list->budget))
        return false;
    if (result->standard_errors != nullptr &&
        !sort_apply_permutation(&result->standard_errors, sizeof(StandardErrors), order,
                                retained_count, list->budget))
        return false;
    list->length = list->capacity = retained_count;
    return true;
}

static void slice_rules(QueryResult *result, size_t start, size_t count)
{
    query_result_slice_array(itemset_storage_get(result)->rules->entries, start, count,
                             sizeof(RuleEntry));
    itemset_storage_get(result)->rules->length = count;
}

/* Copies the multiple-testing correction of `source` to `rules`, unless `rules` has one. */
static bool inherit_correction(RuleList *rules, const RuleList *source)
{
    rules->legacy_test_count = source->legacy_test_count;
    uint32_t length = source->correction.length;
    if (rules->correction.length > 0 || length == 0)
        return true;
    if (!correction_reset(&rules->correction, length, rules->budget))
        return false;
    memcpy(rules->correction.log_factors, source->correction.log_factors, length * sizeof(double));
    return true;
}

static bool append_rules(QueryResult *result, const QueryResult *source, size_t start, size_t count)
{
    ItemsetList *sides = itemset_storage_get(result)->itemsets;
    RuleList *rules = itemset_storage_get(result)->rules;
    const RuleEntry *entries = itemset_storage_get(source)->rules->entries;
    const Itemset *sets = itemset_storage_get(source)->itemsets->sets;
    for (size_t i = start; i < start + count; i++) {
        /* Ranked rules refer to their sides in random order, so each access misses the cache. */
        __builtin_prefetch(&sets[entries[MIN(i + 16, start + count - 1)].antecedent]);
        __builtin_prefetch(sets[entries[MIN(i + 8, start + count - 1)].antecedent].items);
        Itemset antecedent = sets[entries[i].antecedent];
        Itemset consequent = sets[entries[i].consequent];
        RuleEntry entry = {(uint32_t)sides->length, (uint32_t)sides->length + 1, entries[i].count};
        if (!itemset_list_add(sides, antecedent.items, antecedent.size, antecedent.count) ||
            !itemset_list_add(sides, consequent.items, consequent.size, consequent.count) ||
            !rule_list_add(rules, &entry, 1))
            return false;
    }
    return inherit_correction(rules, itemset_storage_get(source)->rules);
}

/*
 * Serializes the rules. Each antecedent or consequent is written at its first use; later rules
 * refer to that itemset by its 1-based number.
 */
static void pack_rules(const QueryResult *result, Buffer *out)
{
    budget_auto uint32_t *side_numbers = budget_alloc0(
        out->budget, itemset_storage_get(result)->itemsets->length, sizeof *side_numbers);
    uint32_t n_written_sides = 0;
    out->has_failed |= side_numbers == nullptr;
    buffer_put_varint(out, ENCODING_RULES);
    buffer_put_varint(out, itemset_storage_get(result)->rules->length);
    buffer_put_varint(out, itemset_storage_get(result)->rules->legacy_test_count);
    for (size_t i = 0; side_numbers != nullptr && i < itemset_storage_get(result)->rules->length;
         i++) {
        const RuleEntry *entry = &itemset_storage_get(result)->rules->entries[i];
        const uint32_t sides[] = {entry->antecedent, entry->consequent};
        for (size_t side = 0; side < 2; side++) {
            buffer_put_varint(out, side_numbers[sides[side]]);
            if (side_numbers[sides[side]] == 0) {
                itemset_payload_write_itemset(
                    itemset_storage_get(result)->itemsets->sets[sides[side]], out);
                side_numbers[sides[side]] = ++n_written_sides;
            }
        }
        buffer_put_varint(out, entry->count);
    }
}

static uint32_t read_rule_side(QueryResult *result, ByteReader *in)
{
    uint32_t side_number =
        byte_reader_read_bounded(in, itemset_storage_get(result)->itemsets->length);
    if (side_number == 0)
        itemset_payload_read_itemset(result, in);
    return (side_number > 0 ? side_number
                            : (uint32_t)itemset_storage_get(result)->itemsets->length) -
           1;
}

static void read_rule(QueryResult *result, ByteReader *in)
{
    RuleEntry entry = {0};
    entry.antecedent = read_rule_side(result, in);
    entry.consequent = read_rule_side(result, in);
    if (in->has_failed)
        return;
    const Itemset *sets = itemset_storage_get(result)->itemsets->sets;
    entry.count = byte_reader_read_bounded(
        in, MIN(sets[entry.antecedent].count, sets[entry.consequent].count));
    if (entry.count == 0 || !rule_list_add(itemset_storage_get(result)->rules, &entry, 1))
        byte_reader_set_failed(in);
}

static void unpack_rules(QueryResult *result, ByteReader *in, uint64_t encoding, uint64_t size)
{
    if (encoding != ENCODING_RULES)
        byte_reader_set_failed(in);
    init_rules(result);
    itemset_storage_get(result)->rules->legacy_test_count = byte_reader_read_varint(in);
    for (uint64_t i = 0; i < size && !in->has_failed; i++)
        read_rule(result, in);
}

static uint32_t append_rule_key(const QueryResult *result, size_t index, GString *key)
{
    Rule rule = query_result_get_rule(result, index);
    pattern_text_append(key, result->items, rule.antecedent);
    g_string_append_c(key, *PATTERN_SIDE_SEPARATOR);
    pattern_text_append(key, result->items, rule.consequent);
    return rule.counts.joint_count;
}

static Correction *get_rule_correction(const QueryResult *result)
{
    return itemset_storage_get(result)->rules != nullptr
               ? &itemset_storage_get(result)->rules->correction
               : nullptr;
}

static uint64_t get_legacy_test_count(const QueryResult *result)
{
    return itemset_storage_get(result)->rules != nullptr
               ? itemset_storage_get(result)->rules->legacy_test_count
               : 0;
}

const PayloadType rule_payload = {
    .noun = "rule",
    .formats = {"pmml", "fimi"},
    .storage_size = sizeof(ItemsetStorage),
    .has_consequent = true,
    .xml_codec = &rule_xml_codec,
    .init = init_rules,
    .clear = clear_rules,
    .get_size = get_rule_count,
    .rank = rank_rules,
    .slice = slice_rules,
    .append_range = append_rules,
    .pack = pack_rules,
    .unpack = unpack_rules,
    .append_key = append_rule_key,
    .get_correction = get_rule_correction,
    .get_legacy_test_count = get_legacy_test_count,
};
