#include "xml/pattern_codec.h"

#include "common/base/item.h"

bool pattern_codec_intern_item(QueryResult *result, const char *text, uint32_t *id, GError **error)
{
    *id = dictionary_find(result->items, text, strlen(text));
    if (*id != DICTIONARY_NONE)
        return true;
    g_autofree char *item = item_normalize(text, strlen(text), false, error);
    if (item == nullptr || !result->query->type->payload_type->xml_codec->check_item(item, error))
        return false;
    const char *stored_text = item_has_no_break_space(text) ? text : item;
    *id = dictionary_add(result->items, stored_text, strlen(stored_text));
    return budget_check(result->budget, error);
}

void pattern_codec_normalize_items(QueryResult *result)
{
    if (!item_dictionary_has_no_break_space(result->items))
        return;
    g_autoptr(Dictionary) stored_items = g_steal_pointer(&result->items);
    result->items = dictionary_new(result->budget);
    for (uint32_t id = 0; id < dictionary_get_size(stored_items); id++) {
        const char *text = dictionary_get_text(stored_items, id);
        g_autofree char *normalized_text = item_normalize(text, strlen(text), false, nullptr);
        g_autoptr(GString) item = g_string_new(normalized_text);
        while (strcmp(item->str, text) != 0 &&
               (dictionary_find(stored_items, item->str, item->len) != DICTIONARY_NONE ||
                dictionary_find(result->items, item->str, item->len) != DICTIONARY_NONE))
            g_string_append(item, " (no-break space)");
        dictionary_add(result->items, item->str, item->len);
    }
}

const GrammarRule *pattern_codec_find_rule(const GrammarRule *grammar, int parent, const char *name)
{
    while (grammar->name != nullptr &&
           (grammar->parent != parent || g_ascii_strcasecmp(grammar->name, name) != 0))
        grammar++;
    return grammar->name != nullptr ? grammar : nullptr;
}
