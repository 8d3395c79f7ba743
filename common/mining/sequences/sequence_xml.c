#include "common/mining/sequences/sequence_xml.h"

#include "common/base/sort.h"
#include "common/formats/soap_markup.h"
#include "common/mining/itemsets/itemset_xml.h"
#include "common/mining/rules/rule_xml.h"
#include "common/mining/sequences/sequence_storage.h"

enum { PART_EVENT = PART_FIRST_CUSTOM, PART_CONSEQUENT };

typedef struct {
    size_t event_start; /* The index in PatternReader.items of the open event's first item. */
    bool has_consequent;
} SequenceReadState;

static bool start_element(PatternReader *reader, int element, const Tag *tag, GError **error)
{
    SequenceReadState *state = reader->codec_state;
    bool is_rule = query_result_has_consequent(reader->result);
    if (element == PART_PATTERN) {
        *state = (SequenceReadState){};
        reader->n_items = 0;
        return !is_rule || rule_xml_read_counts(&reader->counts, true, tag, error);
    }
    state->event_start = reader->n_items;
    return (!state->has_consequent && (element == PART_EVENT || is_rule)) ||
           error_set(
               error, ERROR_BAD_DATA,
               "<%s> is misplaced; expected <event> elements and, in a rule, one <consequent>",
               tag->name);
}

/* Sorts the `size` item ids in `items`, and converts them to the elements of one event. */
static void encode_event(uint32_t *items, size_t size)
{
    sort_uint32_array(items, size);
    for (size_t i = 0; i < size; i++)
        items[i] = sequence_element_encode(items[i], i == 0);
}

static bool end_event(PatternReader *reader, bool is_consequent, GError **error)
{
    SequenceReadState *state = reader->codec_state;
    size_t size = reader->n_items - state->event_start;
    if (size == 0 || (is_consequent && size > 1))
        return error_set(error, ERROR_BAD_DATA,
                         "<event> must have at least one item, and <consequent> exactly one");
    uint32_t *elements = reader->items + state->event_start;
    encode_event(elements, size);
    for (size_t i = 1; i < size; i++) {
        uint32_t item = sequence_element_get_item(elements[i]);
        if (item == sequence_element_get_item(elements[i - 1]))
            return error_set(error, ERROR_BAD_DATA, "an event contains the duplicate item \"%s\"",
                             dictionary_get_text(reader->result->items, item));
    }
    state->has_consequent = is_consequent;
    reader->n_lists += !is_consequent;
    return true;
}

static bool end_element(PatternReader *reader, int element, [[maybe_unused]] const char *text,
                        GError **error)
{
    if (element != PART_PATTERN)
        return end_event(reader, element == PART_CONSEQUENT, error);
    const SequenceReadState *state = reader->codec_state;
    if (reader->n_lists == 0 || reader->counts.joint_count == 0 ||
        state->has_consequent != query_result_has_consequent(reader->result))
        return error_set(error, ERROR_BAD_DATA,
                         "<sequence> must have a positive count, an <event> and, in a rule, a "
                         "<consequent>");
    SequencePattern pattern = {.elements = reader->items,
                               .size = (uint32_t)reader->n_items,
                               .count = reader->counts.joint_count,
                               .antecedent_count = reader->counts.antecedent,
                               .consequent_count = reader->counts.consequent};
    return sequence_list_add(&sequence_storage_get(reader->result)->list, &pattern) ||
           budget_check(reader->result->budget, error);
}

static void renumber_items(QueryResult *result, const uint32_t *new_item_ids)
{
    const SequenceList *list = &sequence_storage_get(result)->list;
    for (size_t index = 0; index < list->length; index++) {
        SequencePattern *pattern = &list->patterns[index];
        uint32_t *elements = (uint32_t *)pattern->elements;
        for (uint32_t start = 0, end = 0; start < pattern->size; start = end) {
            end = sequence_pattern_find_event_end(pattern, start);
            for (uint32_t i = start; i < end; i++)
                elements[i] = new_item_ids[sequence_element_get_item(elements[i])];
            encode_event(elements + start, end - start);
        }
        pattern->last_item = sequence_element_get_item(elements[pattern->size - 1]);
    }
}

static void put_pattern(Buffer *out, const QueryResult *result, const SequencePattern *pattern)
{
    bool is_rule = pattern->antecedent_count > 0;
    RuleCounts counts = sequence_pattern_get_counts(pattern, result);
    soap_markup_put_markup(out, OPEN_TAG("sequence") OPEN_TAG("event"));
    for (uint32_t i = 0; i < pattern->size - is_rule; i++) {
        SequenceElement element = pattern->elements[i];
        if (i > 0 && sequence_element_is_event_start(element))
            soap_markup_put_markup(out, CLOSE_TAG("event") OPEN_TAG("event"));
        soap_markup_put_text(
            out, ELEMENT_TAGS("item"),
            dictionary_get_text(result->items, sequence_element_get_item(element)));
    }
    soap_markup_put_markup(out, CLOSE_TAG("event"));
    soap_markup_put_items(out, ELEMENT_TAGS("consequent"), result,
                          (Itemset){&pattern->last_item, is_rule, 0});
    soap_markup_put_integer(out, ELEMENT_TAGS("count"), pattern->count);
    soap_markup_put_double(out, ELEMENT_TAGS("support"), measure_compute(MEASURE_SUPPORT, &counts));
    if (is_rule) {
        soap_markup_put_double(out, ELEMENT_TAGS("confidence"),
                               measure_compute(MEASURE_CONFIDENCE, &counts));
        soap_markup_put_double(out, ELEMENT_TAGS("lift"), measure_compute(MEASURE_LIFT, &counts));
    }
    soap_markup_put_markup(out, CLOSE_TAG("sequence"));
}

static void put_patterns(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    for (size_t index = offset; index < offset + count && !out->has_failed; index++)
        put_pattern(out, result, &sequence_storage_get(result)->list.patterns[index]);
}

const PatternXmlCodec sequence_xml_codec = {
    .grammar = (const GrammarRule[]){{PART_EVENT, "item", PART_ITEM, true},
                                     {PART_CONSEQUENT, "item", PART_ITEM, true},
                                     {PART_PATTERN, "event", PART_EVENT, false},
                                     {PART_PATTERN, "consequent", PART_CONSEQUENT, false},
                                     {}},
    .state_size = sizeof(SequenceReadState),
    .check_item = itemset_xml_check_item,
    .start_element = start_element,
    .end_element = end_element,
    .renumber_items = renumber_items,
    .put_soap_elements = put_patterns,
};
