#include "common/query/item_labels.h"

#include "common/base/error.h"
#include "common/query/case_folding.h"
#include "common/query/query_value.h"

struct ItemLabels {
    Dictionary *items;
    Buffer label_texts;    /* The concatenated NUL-terminated labels. */
    size_t *label_offsets; /* The offset of each label in `label_texts`, indexed by item id. */
    size_t capacity;
};

ItemLabels *item_labels_new(Budget *budget)
{
    ItemLabels labels = {.items = dictionary_new(budget), .label_texts = {.budget = budget}};
    return g_memdup2(&labels, sizeof labels);
}

void item_labels_free(ItemLabels *labels)
{
    if (labels == nullptr)
        return;
    dictionary_free(labels->items);
    buffer_clear(&labels->label_texts);
    budget_free(labels->label_offsets);
    g_free(labels);
}

void item_labels_set(ItemLabels *labels, const char *item, const char *label)
{
    size_t next_id = dictionary_get_size(labels->items);
    size_t start = labels->label_texts.size;
    buffer_append(&labels->label_texts, label, strlen(label) + 1);
    if (!labels->label_texts.has_failed &&
        budget_grow(labels->label_texts.budget, &labels->label_offsets, &labels->capacity,
                    next_id + 1, sizeof start) &&
        dictionary_add(labels->items, item, strlen(item)) == next_id)
        labels->label_offsets[next_id] = start;
}

static const char *get_label(const ItemLabels *labels, uint32_t id)
{
    return (const char *)labels->label_texts.data + labels->label_offsets[id];
}

const char *item_labels_find(const ItemLabels *labels, const char *item)
{
    uint32_t id =
        labels != nullptr ? dictionary_find(labels->items, item, strlen(item)) : DICTIONARY_NONE;
    return id != DICTIONARY_NONE ? get_label(labels, id) : nullptr;
}

char *item_labels_format(const char *label, const char *item)
{
    return g_strdup_printf("%s [%s]", label, item);
}

static bool has_display_name(const ItemLabels *labels, uint32_t id, const char *name)
{
    const char *label = get_label(labels, id);
    if (!g_str_has_prefix(name, label))
        return false;
    g_autofree char *formatted_label =
        item_labels_format(label, dictionary_get_text(labels->items, id));
    return g_str_equal(name, label) || g_str_equal(name, formatted_label);
}

/*
 * Returns the item whose label is `name`, or `name` itself if no label matches. Sets `error` and
 * returns nullptr if several items match.
 */
static const char *resolve_name(const ItemLabels *labels, const char *name, GError **error)
{
    /*
     * Track the first two matching items in lexicographic order, so that the error message does not
     * depend on the order of the sites.
     */
    const char *first_match = nullptr;
    const char *second_match = nullptr;
    for (uint32_t id = 0; id < dictionary_get_size(labels->items); id++) {
        const char *item = dictionary_get_text(labels->items, id);
        if (!has_display_name(labels, id, name))
            continue;
        if (first_match == nullptr || strcmp(item, first_match) < 0) {
            second_match = first_match;
            first_match = item;
        } else if (second_match == nullptr || strcmp(item, second_match) < 0) {
            second_match = item;
        }
    }
    if (second_match == nullptr)
        return first_match != nullptr ? first_match : name;
    error_set(error, ERROR_BAD_REQUEST,
              "\"%s\" is the label of several items, such as \"%s\" and \"%s\"; specify the item "
              "instead of its label",
              name, first_match, second_match);
    return nullptr;
}

/* Advances `*text` past a run of letters or of digits, or one other byte. Returns its class. */
static char read_character_class(const char **text)
{
    size_t n_digits = strspn(*text, "0123456789");
    const char *start = *text;
    while (g_ascii_isalpha(**text) || (unsigned char)**text >= 0x80)
        ++*text;
    if (*text > start)
        return 'a';
    *text += MAX(n_digits, 1);
    return n_digits > 0 ? (char)'0' : *start;
}

static bool has_same_format(const char *name, const char *item)
{
    while (*name != '\0' && *item != '\0') {
        if (read_character_class(&name) != read_character_class(&item))
            return false;
    }
    return *name == *item;
}

static bool is_known_item(KnownItems known_items, const char *name)
{
    g_autofree char *key = known_items.is_case_folded ? fold_item_case(name) : g_strdup(name);
    bool is_item = dictionary_find(known_items.items, key, strlen(key)) != DICTIONARY_NONE;
    for (uint32_t id = 0;
         known_items.is_partial && !is_item && id < dictionary_get_size(known_items.items); id++)
        is_item = has_same_format(key, dictionary_get_text(known_items.items, id));
    return is_item;
}

bool item_labels_resolve(const ItemLabels *labels, KnownItems known_items, GStrv *names,
                         GError **error)
{
    if (labels == nullptr)
        return true;
    g_auto(GStrv) resolved_items = g_new0(char *, 1);
    for (GStrv name = *names; *name != nullptr; name++) {
        const char *item =
            is_known_item(known_items, *name) ? *name : resolve_name(labels, *name, error);
        if (item == nullptr || !query_value_add_item(&resolved_items, item, error))
            return false;
    }
    g_strfreev(*names);
    *names = g_steal_pointer(&resolved_items);
    return true;
}

ItemLabels *item_labels_copy(const ItemLabels *labels, Budget *budget)
{
    ItemLabels *copy = labels != nullptr ? item_labels_new(budget) : nullptr;
    for (uint32_t id = 0; copy != nullptr && id < dictionary_get_size(labels->items); id++)
        item_labels_set(copy, dictionary_get_text(labels->items, id), get_label(labels, id));
    return copy;
}

void item_labels_pack(const ItemLabels *labels, Buffer *out)
{
    buffer_put_varint(out, labels != nullptr);
    if (labels == nullptr)
        return;
    buffer_put_varint(out, dictionary_get_size(labels->items));
    for (uint32_t id = 0; id < dictionary_get_size(labels->items); id++) {
        buffer_put_string(out, dictionary_get_text(labels->items, id));
        buffer_put_string(out, get_label(labels, id));
    }
}

ItemLabels *item_labels_unpack(ByteReader *in, Budget *budget)
{
    if (byte_reader_read_bounded(in, 1) == 0)
        return nullptr;
    ItemLabels *labels = item_labels_new(budget);
    for (uint32_t n_remaining = byte_reader_read_length(in); n_remaining > 0 && !in->has_failed;
         n_remaining--) {
        const char *item = byte_reader_read_string(in);
        item_labels_set(labels, item, byte_reader_read_string(in));
    }
    return labels;
}
