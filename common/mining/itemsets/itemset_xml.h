/* common/mining/itemsets/itemset_xml.h: reads and writes itemsets as XML elements. */
#pragma once

#include "common/query/itemset_list.h"
#include "xml/pattern_codec.h"

extern const PatternXmlCodec itemset_xml_codec;

/* The element kinds of <items> or <antecedent>, and of <consequent>. */
enum { PART_FIRST_LIST = PART_FIRST_CUSTOM, PART_SECOND_LIST };

/* These functions are the methods of itemset_xml_codec that the codec of rules reuses. */
bool itemset_xml_check_item(const char *item, GError **error);
bool itemset_xml_start_element(PatternReader *reader, int element, const Tag *tag, GError **error);
void itemset_xml_renumber_items(QueryResult *result, const uint32_t *new_item_ids);

/* Appends the items of the list that just ended to the result's itemset list, with `count`. */
bool itemset_xml_end_list(PatternReader *reader, uint32_t count, GError **error);

/* Like itemset_xml_end_list(), for the `list` of a payload other than ItemsetStorage. */
bool itemset_xml_append_list(PatternReader *reader, ItemsetList *list, uint32_t count,
                             GError **error);

/* Replaces each item id in `list` with its entry in `new_item_ids`, and sorts each itemset. */
void itemset_xml_renumber_list(ItemsetList *list, const uint32_t *new_item_ids);

/* Checks that the pattern has `expected_list_count` lists, and that no item occurs twice in them.
 */
bool itemset_xml_end_pattern(PatternReader *reader, unsigned expected_list_count, GError **error);
