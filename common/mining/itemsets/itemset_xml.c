#include "common/mining/itemsets/itemset_xml.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/formats/soap_markup.h"
#include "common/query/itemset_storage.h"

bool itemset_xml_check_item(const char *item, GError **error)
{
    return *item != '\0' || error_set(error, ERROR_BAD_DATA, "an item is empty");
}

bool itemset_xml_start_element(PatternReader *reader, int element, const Tag *tag, GError **error)
{
    return reader->n_lists == (element == PART_SECOND_LIST) ||
           error_set(error, ERROR_BAD_DATA, "<%s> is repeated or out of order", tag->name);
}

/*
 * The items of all lists remain in `reader->items` until itemset_xml_end_pattern() has checked them
 * for duplicates.
 */
bool itemset_xml_append_list(PatternReader *reader, ItemsetList *list, uint32_t count,
                             GError **error)
{
    size_t first_item_index = reader->n_lists++ > 0 ? list->sets[list->length - 1].size : 0;
    if (reader->n_items == first_item_index)
        return error_set(error, ERROR_BAD_DATA, "a list of items is empty");
    return itemset_list_add(list, reader->items + first_item_index,
                            (uint32_t)(reader->n_items - first_item_index), count) ||
           budget_check(reader->result->budget, error);
}

bool itemset_xml_end_list(PatternReader *reader, uint32_t count, GError **error)
{
    return itemset_xml_append_list(reader, itemset_storage_get(reader->result)->itemsets, count,
                                   error);
}

bool itemset_xml_end_pattern(PatternReader *reader, unsigned expected_list_count, GError **error)
{
    if (reader->n_lists != expected_list_count)
        return error_set(error, ERROR_BAD_DATA, "a pattern has %u item lists; expected %u",
                         reader->n_lists, expected_list_count);
    sort_uint32_array(reader->items, reader->n_items);
    while (--reader->n_items > 0) {
        if (reader->items[reader->n_items] == reader->items[reader->n_items - 1])
            return error_set(
                error, ERROR_BAD_DATA, "a pattern contains the duplicate item \"%s\"",
                dictionary_get_text(reader->result->items, reader->items[reader->n_items]));
    }
    return true;
}

static bool end_element(PatternReader *reader, int element, [[maybe_unused]] const char *text,
                        GError **error)
{
    return element == PART_PATTERN
               ? itemset_xml_end_pattern(reader, 1, error)
               : itemset_xml_end_list(reader, reader->counts.joint_count, error);
}

void itemset_xml_renumber_list(ItemsetList *list, const uint32_t *new_item_ids)
{
    for (size_t i = 0; i < list->length; i++) {
        const Itemset *set = &list->sets[i];
        uint32_t *items = (uint32_t *)set->items;
        for (uint32_t position = 0; position < set->size; position++)
            items[position] = new_item_ids[items[position]];
        sort_uint32_array(items, set->size);
    }
}

void itemset_xml_renumber_items(QueryResult *result, const uint32_t *new_item_ids)
{
    itemset_xml_renumber_list(itemset_storage_get(result)->itemsets, new_item_ids);
}

static void put_itemsets(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    for (size_t index = offset; index < offset + count && !out->has_failed; index++) {
        Itemset set = query_result_get_itemset(result, index);
        soap_markup_put_markup(out, OPEN_TAG("itemset"));
        soap_markup_put_items(out, ELEMENT_TAGS("item"), result, set);
        soap_markup_put_integer(out, ELEMENT_TAGS("count"), set.count);
        soap_markup_put_double(out, ELEMENT_TAGS("support"),
                               result->baskets > 0 ? (double)set.count / result->baskets : 0);
        soap_markup_put_site_counts(out, result, index);
        if (result->query->type->get_contrast != nullptr) {
            Contrast contrast = result->query->type->get_contrast(result, index);
            soap_markup_put_text(out, FIRST_CHILD_TAGS("contrast", "site"),
                                 result->sites[contrast.site].name);
            soap_markup_put_double(out, ELEMENT_TAGS("supportHere"), contrast.site_support);
            soap_markup_put_double(out, ELEMENT_TAGS("supportElsewhere"),
                                   contrast.other_sites_support);
            soap_markup_put_double(out, LAST_CHILD_TAGS("contrast", "chiSquare"),
                                   contrast.chi_square);
        }
        if (result->query->type->has_scores)
            soap_markup_put_double(out, ELEMENT_TAGS("score"), result->scores[index]);
        if (result->privacy != nullptr)
            soap_markup_put_intervals(out, result, index);
        soap_markup_put_value(out, result, index);
        soap_markup_put_markup(out, CLOSE_TAG("itemset"));
    }
}

const PatternXmlCodec itemset_xml_codec = {
    .grammar = (const GrammarRule[]){{PART_FIRST_LIST, "item", PART_ITEM, true},
                                     {PART_PATTERN, "items", PART_FIRST_LIST, false},
                                     {PART_PATTERN, "site_count", PART_SITE_COUNT, true},
                                     {}},
    .check_item = itemset_xml_check_item,
    .start_element = itemset_xml_start_element,
    .end_element = end_element,
    .renumber_items = itemset_xml_renumber_items,
    .put_soap_elements = put_itemsets,
};
