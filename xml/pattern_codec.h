/*
 * xml/pattern_codec.h: the interface through which a PayloadType reads its elements of
 * xml/answer.xsd and writes its elements of fedmine.wsdl.
 */
#pragma once

#include "common/query/query_result.h"
#include "xml/tag.h"

/* The element kinds inside an <answer>. A PatternXmlCodec numbers its own from PART_FIRST_CUSTOM.
 */
enum {
    PART_RESULT,
    PART_OPTION,
    PART_SITE,
    PART_NOTE,
    PART_LABEL,
    PART_CATEGORY,
    PART_PRIVACY,
    PART_PATTERN, /* The element that PayloadType.noun names. */
    PART_ITEM,    /* An element whose text is appended to PatternReader.items. */
    PART_SITE_COUNT,
    PART_FIRST_CUSTOM,
};

/* Allows the element `name`, of the kind `element`, as a child of an element of the kind `parent`.
 */
typedef struct {
    int parent;
    const char *name;
    int element;
    bool has_text;
} GrammarRule;

/* The state of the pattern that is being read. */
typedef struct {
    QueryResult *result;
    RuleCounts counts; /* `both` and `baskets` are set before the codec sees the pattern. */
    unsigned n_lists;  /* The number of complete lists, which the codec increments. */
    uint32_t *items;   /* The ids of the PART_ITEM elements. The codec resets `n_items`. */
    size_t n_items, item_capacity;
    void *codec_state; /* PatternXmlCodec.state_size bytes, which start zeroed. */
} PatternReader;

/* The methods that return bool fail with ERROR_BAD_DATA or with the error of the result's budget.
 */
typedef struct PatternXmlCodec {
    /* The descendants of PART_PATTERN, terminated by a rule whose name is nullptr. */
    const GrammarRule *grammar;
    size_t state_size;
    /* Optional. Reads the payload's own attributes of the <answer> element `tag`. */
    bool (*read_root_attributes)(QueryResult *result, const Tag *tag, GError **error);
    /* Validates the normalized text of an item before it is added to QueryResult.items. */
    bool (*check_item)(const char *item, GError **error);
    /* These methods handle the tags of PART_PATTERN and of the codec's own element kinds. */
    bool (*start_element)(PatternReader *reader, int element, const Tag *tag, GError **error);
    bool (*end_element)(PatternReader *reader, int element, const char *text, GError **error);
    /* Replaces each item id in the patterns of `result` with its entry in `new_item_ids`. */
    void (*renumber_items)(QueryResult *result, const uint32_t *new_item_ids);
    /* Appends to `out` the SOAP elements of `count` patterns of the ranked `result` from `offset`.
     */
    void (*put_soap_elements)(Buffer *out, const QueryResult *result, size_t offset, size_t count);
} PatternXmlCodec;

/* Sets `*id` to the id of the item `text` in `result->items`, and adds the item if it is new. */
bool pattern_codec_intern_item(QueryResult *result, const char *text, uint32_t *id, GError **error);

/*
 * Replaces the no-break spaces that pattern_codec_intern_item() retains in `result->items`, without
 * changing any id. Release 0.1.0 counted spellings with and without them separately, and such
 * counts cannot be merged, so an item that would become a duplicate gets the suffix " (no-break
 * space)".
 */
void pattern_codec_normalize_items(QueryResult *result);

/*
 * Returns the rule of `grammar` for the child element `name` of `parent`, or nullptr. Names are
 * compared case-insensitively.
 */
const GrammarRule *pattern_codec_find_rule(const GrammarRule *grammar, int parent,
                                           const char *name);
