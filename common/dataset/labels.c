#include "common/dataset/labels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/item.h"

typedef struct {
    uint32_t item, label;
    /* Index of the previous (item, label) pair with the same item, or DICTIONARY_NONE. */
    uint32_t previous_pair;
    uint64_t count;
} ItemLabelPair;

struct Labels {
    Buffer key;
    Dictionary *keys; /* Maps the key (item, NUL, raw label) to the index of its pair. */
    Dictionary *items, *label_texts;
    ItemLabelPair *pairs;
    /* For each item, the index of its most recently added (item, label) pair. */
    uint32_t *last_pairs;
    size_t pairs_capacity, last_pairs_capacity;
};

Labels *labels_new(Budget *budget)
{
    Labels labels = {.key = {.budget = budget},
                     .keys = dictionary_new(budget),
                     .items = dictionary_new(budget),
                     .label_texts = dictionary_new(budget)};
    return g_memdup2(&labels, sizeof labels);
}

void labels_free(Labels *labels)
{
    if (labels == nullptr)
        return;
    buffer_clear(&labels->key);
    dictionary_free(labels->keys);
    dictionary_free(labels->items);
    dictionary_free(labels->label_texts);
    budget_free(labels->pairs);
    budget_free(labels->last_pairs);
    g_free(labels);
}

/* Adds the (`item`, `label`) pair whose lookup key is in `labels->key`. */
static bool add_pair(Labels *labels, const char *item, const char *label, uint64_t count)
{
    Budget *budget = labels->key.budget;
    uint32_t n_items = dictionary_get_size(labels->items);
    uint32_t index = dictionary_get_size(labels->keys);
    ItemLabelPair pair = {dictionary_add(labels->items, item, strlen(item)),
                          dictionary_add(labels->label_texts, label, strlen(label)),
                          DICTIONARY_NONE, count};
    if (pair.item == DICTIONARY_NONE || pair.label == DICTIONARY_NONE ||
        !budget_grow(budget, &labels->pairs, &labels->pairs_capacity, (size_t)index + 1,
                     sizeof pair) ||
        !budget_grow(budget, &labels->last_pairs, &labels->last_pairs_capacity, (size_t)n_items + 1,
                     sizeof index) ||
        dictionary_add(labels->keys, (const char *)labels->key.data, labels->key.size) != index)
        return false;
    if (pair.item < n_items)
        pair.previous_pair = labels->last_pairs[pair.item];
    labels->last_pairs[pair.item] = index;
    labels->pairs[index] = pair;
    return true;
}

bool labels_add(Labels *labels, const char *item, const char *text, size_t length, uint64_t count,
                GError **error)
{
    labels->key.size = 0;
    buffer_append(&labels->key, item, strlen(item) + 1);
    buffer_append(&labels->key, text, length);
    if (labels->key.has_failed)
        return budget_check(labels->key.budget, error);
    uint32_t pair = dictionary_find(labels->keys, (const char *)labels->key.data, labels->key.size);
    if (pair != DICTIONARY_NONE) {
        labels->pairs[pair].count += count;
        return true;
    }
    g_autofree char *label = item_normalize(text, length, false, error);
    if (label == nullptr)
        return false;
    return *label == '\0' || add_pair(labels, item, label, count) ||
           budget_check(labels->key.budget, error);
}

bool labels_merge(Labels *labels, const Labels *source, GError **error)
{
    for (uint32_t i = 0; i < dictionary_get_size(source->keys); i++) {
        const ItemLabelPair *pair = &source->pairs[i];
        if (!labels_add(labels, dictionary_get_text(source->items, pair->item),
                        dictionary_get_text(source->label_texts, pair->label),
                        dictionary_get_length(source->label_texts, pair->label), pair->count,
                        error))
            return false;
    }
    return true;
}

void labels_collect_counts(const Labels *labels, const char *item, GArray *counts)
{
    uint32_t id = dictionary_find(labels->items, item, strlen(item));
    if (id == DICTIONARY_NONE)
        return;
    for (uint32_t i = labels->last_pairs[id]; i != DICTIONARY_NONE;
         i = labels->pairs[i].previous_pair) {
        const ItemLabelPair *pair = &labels->pairs[i];
        LabelCount count = {dictionary_get_text(labels->label_texts, pair->label), pair->count};
        g_array_append_val(counts, count);
    }
}

void labels_find_items(const Labels *labels, const char *label, Buffer *out)
{
    uint32_t id = dictionary_find(labels->label_texts, label, strlen(label));
    for (uint32_t i = 0; id != DICTIONARY_NONE && i < dictionary_get_size(labels->keys); i++) {
        if (labels->pairs[i].label == id)
            buffer_put_string(out, dictionary_get_text(labels->items, labels->pairs[i].item));
    }
}

uint64_t labels_hash(const Labels *labels, uint64_t seed)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < dictionary_get_size(labels->keys); i++) {
        const ItemLabelPair *pair = &labels->pairs[i];
        const char *item = dictionary_get_text(labels->items, pair->item);
        const char *label = dictionary_get_text(labels->label_texts, pair->label);
        uint64_t item_hash = XXH3_64bits_withSeed(item, strlen(item), seed);
        sum += pair->count * XXH3_64bits_withSeed(label, strlen(label), item_hash);
    }
    return sum;
}
