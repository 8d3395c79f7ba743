#include "common/mining/recommendations/scoring_model.h"

#include "common/base/sort.h"

void scoring_model_clear(ScoringModel *model)
{
    dictionary_free(model->items);
    budget_free(model->item_counts);
    budget_free(model->rules);
    budget_free(model->rule_starts);
    budget_free(model->popular_items);
    *model = (ScoringModel){};
}

static bool get_popularity_key(const void *item_counts, uint32_t item, uint32_t depth,
                               uint64_t *key)
{
    *key = (uint64_t)~((const uint32_t *)item_counts)[item] << 32 | item;
    return depth == 0;
}

bool scoring_model_build_index(ScoringModel *model, Budget *budget)
{
    uint32_t item_count = dictionary_get_size(model->items);
    budget_auto WeightedRule *unsorted_rules = model->rules;
    model->rules = budget_alloc(budget, model->rule_count, sizeof *model->rules);
    model->rule_starts = budget_alloc0(budget, (size_t)item_count + 1, sizeof *model->rule_starts);
    model->popular_items =
        sort_compute_permutation(item_count, get_popularity_key, model->item_counts, 1, budget);
    if (budget_is_stopped(budget))
        return false;
    for (size_t i = 0; i < model->rule_count; i++)
        model->rule_starts[unsorted_rules[i].antecedent]++;
    for (uint32_t item = 0; item < item_count; item++) {
        model->rule_starts[item + 1] += model->rule_starts[item];
        model->popular_item_count += model->item_counts[item] > 0;
    }
    for (size_t i = 0; i < model->rule_count; i++)
        model->rules[--model->rule_starts[unsorted_rules[i].antecedent]] = unsorted_rules[i];
    return true;
}

void scoring_model_pack(const ScoringModel *model, Buffer *out)
{
    dictionary_pack(model->items, out);
    for (uint32_t item = 0; item < dictionary_get_size(model->items); item++)
        buffer_put_varint(out, model->item_counts[item]);
    buffer_put_varint(out, model->basket_count);
    buffer_put_varint(out, model->rule_count);
    for (size_t i = 0; i < model->rule_count; i++) {
        buffer_put_varint(out, model->rules[i].antecedent);
        buffer_put_varint(out, model->rules[i].consequent);
        buffer_put_varint(out, model->rules[i].weight);
    }
}

bool scoring_model_unpack(ScoringModel *model, ByteReader *in, Budget *budget)
{
    model->items = dictionary_unpack(in, budget);
    if (model->items == nullptr)
        return false;
    uint32_t item_count = dictionary_get_size(model->items);
    model->item_counts = budget_alloc(budget, item_count, sizeof *model->item_counts);
    for (uint32_t item = 0; model->item_counts != nullptr && item < item_count; item++)
        model->item_counts[item] = byte_reader_read_bounded(in, INT32_MAX);
    model->basket_count = byte_reader_read_bounded(in, INT32_MAX);
    model->rule_count = byte_reader_read_length(in);
    model->rules = budget_alloc(budget, model->rule_count, sizeof *model->rules);
    for (size_t i = 0; model->rules != nullptr && i < model->rule_count; i++) {
        WeightedRule rule = {};
        rule.antecedent = byte_reader_read_bounded(in, UINT32_MAX);
        rule.consequent = byte_reader_read_bounded(in, UINT32_MAX);
        rule.weight = byte_reader_read_bounded(in, WEIGHT_SCALE);
        if (MAX(rule.antecedent, rule.consequent) >= item_count || rule.weight == 0)
            byte_reader_set_failed(in);
        model->rules[i] = rule;
    }
    return !in->has_failed && model->item_counts != nullptr && model->rules != nullptr &&
           scoring_model_build_index(model, budget);
}
