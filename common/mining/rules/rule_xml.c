#include "common/mining/rules/rule_xml.h"

#include "common/base/error.h"
#include "common/formats/columns.h"
#include "common/formats/soap_markup.h"
#include "common/mining/itemsets/itemset_xml.h"
#include "common/query/itemset_storage.h"

constexpr double MEASURE_TOLERANCE = 1e-12;

static bool read_root_attributes(QueryResult *result, const Tag *tag, GError **error)
{
    return !tag_has_attribute(tag, "rules_tested") ||
           tag_parse_uint64(tag, "rules_tested", INT64_MAX,
                            &itemset_storage_get(result)->rules->legacy_test_count, error);
}

static bool matches_measure(double reported_value, Measure measure, const RuleCounts *counts)
{
    return fabs(reported_value - measure_compute(measure, counts)) <=
           MEASURE_TOLERANCE * reported_value;
}

bool rule_xml_read_counts(RuleCounts *counts, bool allows_large_union, const Tag *tag,
                          GError **error)
{
    double confidence = 0;
    double lift = 0;
    if (!tag_parse_double(tag, "confidence", &confidence, error) ||
        !tag_parse_double(tag, "lift", &lift, error))
        return false;
    double joint_count = counts->joint_count;
    double antecedent_count = round(joint_count / confidence);
    double consequent_count = round(confidence * counts->baskets / lift);
    bool are_counts_consistent =
        joint_count > 0 && antecedent_count >= joint_count && consequent_count >= joint_count &&
        (allows_large_union ? MAX(antecedent_count, consequent_count)
                            : antecedent_count + consequent_count - joint_count) <= counts->baskets;
    counts->antecedent = are_counts_consistent ? (uint32_t)antecedent_count : 0;
    counts->consequent = are_counts_consistent ? (uint32_t)consequent_count : 0;
    return (are_counts_consistent && matches_measure(confidence, MEASURE_CONFIDENCE, counts) &&
            matches_measure(lift, MEASURE_LIFT, counts)) ||
           error_set(error, ERROR_BAD_DATA,
                     "a rule's count %u, confidence %g and lift %g correspond to no integer basket "
                     "counts; the values may have been rounded or edited",
                     counts->joint_count, confidence, lift);
}

static bool start_element(PatternReader *reader, int element, const Tag *tag, GError **error)
{
    return element == PART_PATTERN
               ? rule_xml_read_counts(&reader->counts, reader->result->privacy != nullptr, tag,
                                      error)
               : itemset_xml_start_element(reader, element, tag, error);
}

static bool end_element(PatternReader *reader, int element, [[maybe_unused]] const char *text,
                        GError **error)
{
    if (element != PART_PATTERN)
        return itemset_xml_end_list(reader,
                                    element == PART_FIRST_LIST ? reader->counts.antecedent
                                                               : reader->counts.consequent,
                                    error);
    uint32_t last_index = (uint32_t)itemset_storage_get(reader->result)->itemsets->length - 1;
    return itemset_xml_end_pattern(reader, 2, error) &&
           (rule_list_add(itemset_storage_get(reader->result)->rules,
                          &(RuleEntry){last_index - 1, last_index, reader->counts.joint_count},
                          1) ||
            budget_check(reader->result->budget, error));
}

static void put_measure(Buffer *out, const char *name, double value)
{
    soap_markup_put_text(out, FIRST_CHILD_TAGS("measure", "name"), name);
    soap_markup_put_double(out, LAST_CHILD_TAGS("measure", "value"), value);
}

static void put_rules(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    g_autoptr(GArray) interval_columns = g_array_new(FALSE, FALSE, sizeof(Column));
    if (result->query->has_confidence_intervals)
        columns_add_confidence_intervals(interval_columns);
    for (size_t index = offset; index < offset + count && !out->has_failed; index++) {
        Rule rule = query_result_get_rule(result, index);
        soap_markup_put_markup(out, OPEN_TAG("rule"));
        soap_markup_put_items(out, ELEMENT_TAGS("antecedent"), result, rule.antecedent);
        soap_markup_put_items(out, ELEMENT_TAGS("consequent"), result, rule.consequent);
        soap_markup_put_integer(out, ELEMENT_TAGS("count"), rule.counts.joint_count);
        soap_markup_put_double(out, ELEMENT_TAGS("support"),
                               measure_compute(MEASURE_SUPPORT, &rule.counts));
        soap_markup_put_double(out, ELEMENT_TAGS("confidence"),
                               measure_compute(MEASURE_CONFIDENCE, &rule.counts));
        soap_markup_put_double(out, ELEMENT_TAGS("lift"),
                               measure_compute(MEASURE_LIFT, &rule.counts));
        uint32_t extra_measures = result->query->measures >> (MEASURE_LIFT + 1)
                                                                 << (MEASURE_LIFT + 1);
        for (; extra_measures != 0; extra_measures &= extra_measures - 1) {
            Measure measure = (Measure)__builtin_ctz(extra_measures);
            put_measure(out, measure_get_name(measure), measure_compute(measure, &rule.counts));
        }
        for (guint i = 0; i < interval_columns->len; i++) {
            const Column *column = &g_array_index(interval_columns, Column, i);
            put_measure(out, column->name,
                        column_get_value(column, &(PatternRecord){.rule = rule}));
        }
        soap_markup_put_site_counts(out, result, index);
        if (result->privacy != nullptr)
            soap_markup_put_intervals(out, result, index);
        soap_markup_put_value(out, result, index);
        soap_markup_put_markup(out, CLOSE_TAG("rule"));
    }
}

const PatternXmlCodec rule_xml_codec = {
    .grammar = (const GrammarRule[]){{PART_FIRST_LIST, "item", PART_ITEM, true},
                                     {PART_SECOND_LIST, "item", PART_ITEM, true},
                                     {PART_PATTERN, "antecedent", PART_FIRST_LIST, false},
                                     {PART_PATTERN, "consequent", PART_SECOND_LIST, false},
                                     {PART_PATTERN, "site_count", PART_SITE_COUNT, true},
                                     {}},
    .read_root_attributes = read_root_attributes,
    .check_item = itemset_xml_check_item,
    .start_element = start_element,
    .end_element = end_element,
    .renumber_items = itemset_xml_renumber_items,
    .put_soap_elements = put_rules,
};
