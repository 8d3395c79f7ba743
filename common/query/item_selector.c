#include "common/query/item_selector.h"

/* Each wildcard is compared with every frequent item, so the number of wildcards is limited. */
constexpr unsigned MAX_WILDCARD_COUNT = 100;

static bool is_escape_sequence(const char *text)
{
    return text[0] == '\\' && (text[1] == '*' || text[1] == '\\');
}

static bool parse_selector([[maybe_unused]] const ValueType *type, const char *text, void *field,
                           GError **error)
{
    ItemSelector *selector = field;
    g_autoptr(GString) item = g_string_new(nullptr);
    const char *cursor = text;
    for (; *cursor != '\0' && *cursor != '*'; cursor++) {
        cursor += is_escape_sequence(cursor);
        g_string_append_c(item, *cursor);
    }
    if (*cursor == '\0')
        return query_value_add_item(&selector->items, item->str, error);
    return query_value_add_item(&selector->wildcards, text, error) &&
           (g_strv_length(selector->wildcards) <= MAX_WILDCARD_COUNT ||
            error_set(error, ERROR_BAD_REQUEST,
                      "the values exceed the limit of %u wildcard patterns; use fewer, more "
                      "general patterns",
                      MAX_WILDCARD_COUNT));
}

static void format_selector([[maybe_unused]] const ValueType *type, const void *field,
                            GPtrArray *formatted_values)
{
    const ItemSelector *selector = field;
    for (GStrv item = selector->items; *item != nullptr; item++) {
        GString *escaped_item = g_string_new(*item);
        g_string_replace(escaped_item, "\\", "\\\\", 0);
        g_string_replace(escaped_item, "*", "\\*", 0);
        g_ptr_array_add(formatted_values, g_string_free(escaped_item, FALSE));
    }
    value_items.format(&value_items, &selector->wildcards, formatted_values);
}

const ValueType value_selector = {parse_selector, format_selector, nullptr};

void item_selector_clear(ItemSelector *selector)
{
    g_strfreev(selector->items);
    g_strfreev(selector->wildcards);
}

bool wildcard_matches_item(const char *wildcard, const char *item)
{
    /* After a mismatch, only the most recent "*" has to consume one more byte. */
    const char *retry_wildcard = nullptr;
    const char *retry_item = nullptr;
    while (*item != '\0') {
        const char *literal = wildcard + is_escape_sequence(wildcard);
        if (*wildcard == '*') {
            retry_wildcard = ++wildcard;
            retry_item = item;
        } else if (*literal == *item) {
            wildcard = literal + 1;
            item++;
        } else if (retry_wildcard != nullptr) {
            wildcard = retry_wildcard;
            item = ++retry_item;
        } else {
            return false;
        }
    }
    return wildcard[strspn(wildcard, "*")] == '\0';
}

void item_selector_flag_items(const ItemSelector *selector, const Dictionary *items,
                              uint8_t *item_flags, uint8_t flag)
{
    if (selector == nullptr)
        return;
    for (GStrv name = selector->items; *name != nullptr; name++) {
        uint32_t item = dictionary_find(items, *name, strlen(*name));
        if (item != DICTIONARY_NONE)
            item_flags[item] |= flag;
    }
    for (GStrv wildcard = selector->wildcards; *wildcard != nullptr; wildcard++) {
        for (uint32_t item = 0; item < dictionary_get_size(items); item++) {
            if (wildcard_matches_item(*wildcard, dictionary_get_text(items, item)))
                item_flags[item] |= flag;
        }
    }
}
