/*
 * The dictionary has a custom hash table, because GHashTable would require three allocations per
 * string, none of them charged to the budget.
 */
#include "common/base/dictionary.h"

#include <sys/auxv.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    uint32_t hash;
    uint32_t one_based_id;
} DictionarySlot;

struct Dictionary {
    Buffer texts;
    /* The start offset in `texts` of each string, followed by the end offset of the last string. */
    size_t *offsets;
    size_t offsets_capacity;
    DictionarySlot *slots;
    size_t n_slots;
    uint64_t seed; /* Random hash seed, which prevents hash flooding by crafted input. */
    uint32_t size;
};

Dictionary *dictionary_new(Budget *budget)
{
    Dictionary *dictionary = g_new0(Dictionary, 1);
    dictionary->texts.budget = budget_ref(budget);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval() returns the address as an integer */
    dictionary->seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
    return dictionary;
}

void dictionary_free(Dictionary *dictionary)
{
    if (dictionary == nullptr)
        return;
    buffer_clear(&dictionary->texts);
    budget_free(dictionary->offsets);
    budget_free(dictionary->slots);
    budget_unref(dictionary->texts.budget);
    g_free(dictionary);
}

uint32_t dictionary_get_size(const Dictionary *dictionary)
{
    return dictionary->size;
}

const char *dictionary_get_text(const Dictionary *dictionary, uint32_t id)
{
    return (const char *)dictionary->texts.data + dictionary->offsets[id];
}

size_t dictionary_get_length(const Dictionary *dictionary, uint32_t id)
{
    return dictionary->offsets[id + 1] - dictionary->offsets[id] - 1;
}

/* Returns the hash table slot that contains `text`, or the empty slot in which to insert `text`. */
static DictionarySlot *find_slot(const Dictionary *dictionary, const char *text, size_t length,
                                 uint32_t hash)
{
    for (size_t index = hash;; index++) {
        DictionarySlot *slot = &dictionary->slots[index & (dictionary->n_slots - 1)];
        uint32_t id = slot->one_based_id - 1;
        if (id == DICTIONARY_NONE ||
            (slot->hash == hash && dictionary_get_length(dictionary, id) == length &&
             memcmp(dictionary_get_text(dictionary, id), text, length) == 0))
            return slot;
    }
}

static bool grow_slots(Dictionary *dictionary)
{
    size_t n_slots = MAX(2 * dictionary->n_slots, 64);
    DictionarySlot *slots = budget_alloc0(dictionary->texts.budget, n_slots, sizeof *slots);
    if (slots == nullptr)
        return false;
    for (size_t old_index = 0; old_index < dictionary->n_slots; old_index++) {
        if (dictionary->slots[old_index].one_based_id == 0)
            continue;
        size_t index = dictionary->slots[old_index].hash;
        while (slots[index & (n_slots - 1)].one_based_id != 0)
            index++;
        slots[index & (n_slots - 1)] = dictionary->slots[old_index];
    }
    budget_free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->n_slots = n_slots;
    return true;
}

uint32_t dictionary_find(const Dictionary *dictionary, const char *text, size_t length)
{
    if (dictionary->size == 0)
        return DICTIONARY_NONE;
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(text, length, dictionary->seed);
    return find_slot(dictionary, text, length, hash)->one_based_id - 1;
}

uint32_t dictionary_add(Dictionary *dictionary, const char *text, size_t length)
{
    if (2 * (size_t)dictionary->size >= dictionary->n_slots && !grow_slots(dictionary))
        return DICTIONARY_NONE;
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(text, length, dictionary->seed);
    DictionarySlot *slot = find_slot(dictionary, text, length, hash);
    if (slot->one_based_id != 0)
        return slot->one_based_id - 1;

    uint8_t *out = buffer_reserve(&dictionary->texts, length + 1);
    if (out == nullptr ||
        !budget_grow(dictionary->texts.budget, &dictionary->offsets, &dictionary->offsets_capacity,
                     (size_t)dictionary->size + 2, sizeof *dictionary->offsets))
        return DICTIONARY_NONE;
    memcpy(out, text, length);
    out[length] = '\0';
    dictionary->offsets[dictionary->size] = dictionary->texts.size;
    dictionary->texts.size += length + 1;
    dictionary->offsets[++dictionary->size] = dictionary->texts.size;
    *slot = (DictionarySlot){hash, dictionary->size};
    return dictionary->size - 1;
}

void dictionary_pack(const Dictionary *dictionary, Buffer *out)
{
    buffer_put_varint(out, dictionary->size);
    for (uint32_t id = 0; id < dictionary->size; id++)
        buffer_put_string(out, dictionary_get_text(dictionary, id));
}

Dictionary *dictionary_unpack(ByteReader *in, Budget *budget)
{
    g_autoptr(Dictionary) dictionary = dictionary_new(budget);
    uint32_t size = byte_reader_read_length(in);
    for (uint32_t id = 0; id < size && !in->has_failed; id++) {
        const char *text = byte_reader_read_string(in);
        if (dictionary_add(dictionary, text, strlen(text)) != id)
            byte_reader_set_failed(in);
    }
    return in->has_failed ? nullptr : g_steal_pointer(&dictionary);
}

Dictionary *dictionary_copy(const Dictionary *dictionary, Budget *budget)
{
    g_autoptr(Dictionary) copy = dictionary_new(budget);
    if (dictionary->size == 0)
        return g_steal_pointer(&copy);
    copy->seed = dictionary->seed;
    copy->size = dictionary->size;
    copy->n_slots = dictionary->n_slots;
    copy->offsets_capacity = (size_t)dictionary->size + 1;
    copy->slots = budget_alloc(budget, copy->n_slots, sizeof *copy->slots);
    copy->offsets = budget_alloc(budget, copy->offsets_capacity, sizeof *copy->offsets);
    buffer_append(&copy->texts, dictionary->texts.data, dictionary->texts.size);
    if (copy->slots == nullptr || copy->offsets == nullptr || copy->texts.has_failed)
        return nullptr;
    memcpy(copy->slots, dictionary->slots, copy->n_slots * sizeof *copy->slots);
    memcpy(copy->offsets, dictionary->offsets, copy->offsets_capacity * sizeof *copy->offsets);
    return g_steal_pointer(&copy);
}
