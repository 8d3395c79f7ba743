#include "common/query/pattern_text.h"

void pattern_text_append(GString *text, const Dictionary *items, Itemset itemset)
{
    for (uint32_t i = 0; i < itemset.size; i++) {
        if (i > 0)
            g_string_append_c(text, *PATTERN_ITEM_SEPARATOR);
        g_string_append_len(text, dictionary_get_text(items, itemset.items[i]),
                            (gssize)dictionary_get_length(items, itemset.items[i]));
    }
}

uint32_t pattern_text_format(GString *text, const QueryResult *result, size_t index)
{
    g_string_truncate(text, 0);
    return result->query->type->payload_type->append_key(result, index, text);
}

unsigned pattern_text_count_items(const char *text)
{
    unsigned n_items = 1;
    for (; *text != '\0'; text++)
        n_items += *text == *PATTERN_ITEM_SEPARATOR || *text == *PATTERN_SIDE_SEPARATOR;
    return n_items;
}

GStrv pattern_text_get_side(const char *text, bool is_consequent)
{
    size_t length = strcspn(text, PATTERN_SIDE_SEPARATOR);
    g_autofree char *side =
        is_consequent ? g_strdup(text + length + (text[length] != '\0')) : g_strndup(text, length);
    return g_strsplit(side, PATTERN_ITEM_SEPARATOR, -1);
}

char *pattern_text_to_display(const char *text)
{
    GString *display_text = g_string_new(text);
    g_string_replace(display_text, PATTERN_ITEM_SEPARATOR, ", ", 0);
    g_string_replace(display_text, PATTERN_SIDE_SEPARATOR, " => ", 0);
    return g_string_free(display_text, FALSE);
}
