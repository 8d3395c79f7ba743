#include "common/mining/compare/comparison_xml.h"

#include "common/base/error.h"
#include "common/formats/soap_markup.h"
#include "common/mining/compare/comparison_storage.h"
#include "common/mining/itemsets/itemset_xml.h"

static bool read_sample(const QueryResult *result, const Tag *tag, ComparisonField count_field,
                        ComparisonField denominator_field, Proportion *sample, GError **error)
{
    return tag_parse_uint32(tag, comparison_get_field_name(result->query, denominator_field),
                            result->baskets, &sample->trial_count, error) &&
           tag_parse_uint32(tag, comparison_get_field_name(result->query, count_field),
                            sample->trial_count, &sample->success_count, error);
}

static bool start_element(PatternReader *reader, int element, const Tag *tag, GError **error)
{
    if (element != PART_PATTERN)
        return itemset_xml_start_element(reader, element, tag, error);
    Proportion *samples = ((ComparedPattern *)reader->codec_state)->samples;
    return read_sample(reader->result, tag, COMPARISON_FIELD_COUNT, COMPARISON_FIELD_DENOMINATOR,
                       &samples[COMPARISON_GROUP], error) &&
           read_sample(reader->result, tag, COMPARISON_FIELD_BASELINE_COUNT,
                       COMPARISON_FIELD_BASELINE_DENOMINATOR, &samples[COMPARISON_BASELINE], error);
}

static bool end_element(PatternReader *reader, int element, [[maybe_unused]] const char *text,
                        GError **error)
{
    QueryResult *result = reader->result;
    ItemsetList *itemsets = comparison_storage_get(result)->itemsets;
    if (element != PART_PATTERN)
        return itemset_xml_append_list(reader, itemsets, 0, error);
    unsigned list_count = comparison_is_rule_query(result->query) ? 2 : 1;
    if (!itemset_xml_end_pattern(reader, list_count, error))
        return false;
    ComparedPattern *pattern = reader->codec_state;
    pattern->antecedent_index = (uint32_t)itemsets->length - list_count;
    pattern->consequent_index = (uint32_t)itemsets->length - 1;
    compared_pattern_update_p_value(pattern);
    return comparison_storage_add_pattern(result, pattern) || budget_check(result->budget, error);
}

static void renumber_items(QueryResult *result, const uint32_t *new_item_ids)
{
    itemset_xml_renumber_list(comparison_storage_get(result)->itemsets, new_item_ids);
}

static void put_sample(Buffer *out, const char *open_tag, const char *close_tag, Proportion sample)
{
    soap_markup_put_markup(out, open_tag);
    soap_markup_put_integer(out, ELEMENT_TAGS("count"), sample.success_count);
    soap_markup_put_integer(out, ELEMENT_TAGS("denominator"), sample.trial_count);
    soap_markup_put_double(out, ELEMENT_TAGS("ratio"), proportion_get_ratio(sample));
    soap_markup_put_markup(out, close_tag);
}

static void put_comparisons(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    for (size_t index = offset; index < offset + count && !out->has_failed; index++) {
        const ComparedPattern *pattern = &comparison_storage_get(result)->patterns[index];
        Rule rule = comparison_storage_get_items(result, pattern);
        double values[N_COMPARISON_FIELDS];
        comparison_storage_compute_fields(result, index, values);
        soap_markup_put_markup(out, OPEN_TAG("comparison"));
        soap_markup_put_items(out, ELEMENT_TAGS("item"), result, rule.antecedent);
        soap_markup_put_items(out, ELEMENT_TAGS("consequent"), result, rule.consequent);
        put_sample(out, ELEMENT_TAGS("group"), pattern->samples[COMPARISON_GROUP]);
        put_sample(out, ELEMENT_TAGS("baseline"), pattern->samples[COMPARISON_BASELINE]);
        soap_markup_put_double(out, ELEMENT_TAGS("change"), values[COMPARISON_FIELD_CHANGE]);
        soap_markup_put_double(out, ELEMENT_TAGS("changeLow"), values[COMPARISON_FIELD_CHANGE_LOW]);
        soap_markup_put_double(out, ELEMENT_TAGS("changeHigh"),
                               values[COMPARISON_FIELD_CHANGE_HIGH]);
        soap_markup_put_double(out, ELEMENT_TAGS("pValue"), values[COMPARISON_FIELD_P_VALUE]);
        soap_markup_put_double(out, ELEMENT_TAGS("adjustedP"), values[COMPARISON_FIELD_ADJUSTED_P]);
        soap_markup_put_markup(out, CLOSE_TAG("comparison"));
    }
}

const PatternXmlCodec comparison_xml_codec = {
    .grammar = (const GrammarRule[]){{PART_FIRST_LIST, "item", PART_ITEM, true},
                                     {PART_SECOND_LIST, "item", PART_ITEM, true},
                                     {PART_PATTERN, "items", PART_FIRST_LIST, false},
                                     {PART_PATTERN, "antecedent", PART_FIRST_LIST, false},
                                     {PART_PATTERN, "consequent", PART_SECOND_LIST, false},
                                     {}},
    .state_size = sizeof(ComparedPattern),
    .check_item = itemset_xml_check_item,
    .start_element = start_element,
    .end_element = end_element,
    .renumber_items = renumber_items,
    .put_soap_elements = put_comparisons,
};
