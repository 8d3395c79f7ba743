/*
 * common/base/dictionary.h: assigns consecutive ids from zero to distinct strings, in order of
 * first appearance.
 */
#pragma once

#include "common/base/buffer.h"

#define DICTIONARY_NONE UINT32_MAX

typedef struct Dictionary Dictionary;

[[nodiscard]] Dictionary *dictionary_new(Budget *budget);
void dictionary_free(Dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dictionary, dictionary_free)

/*
 * Returns the id of the `length` bytes at `text`, adding them if they are new. Returns
 * DICTIONARY_NONE if the budget is exhausted.
 */
uint32_t dictionary_add(Dictionary *dictionary, const char *text, size_t length);

/*
 * Returns the id of `text`, or DICTIONARY_NONE. Concurrent lookups are safe while no thread adds
 * strings.
 */
uint32_t dictionary_find(const Dictionary *dictionary, const char *text, size_t length);

uint32_t dictionary_get_size(const Dictionary *dictionary);

/* Returns the NUL-terminated string for `id`, which is valid until the next dictionary_add(). */
const char *dictionary_get_text(const Dictionary *dictionary, uint32_t id);
size_t dictionary_get_length(const Dictionary *dictionary, uint32_t id);

/*
 * Serialize and deserialize the strings in id order. dictionary_unpack() returns nullptr if the
 * input is malformed or the budget is exhausted.
 */
void dictionary_pack(const Dictionary *dictionary, Buffer *out);
[[nodiscard]] Dictionary *dictionary_unpack(ByteReader *in, Budget *budget);

/* Returns a copy of `dictionary` with the same ids, or nullptr if `budget` is exhausted. */
[[nodiscard]] Dictionary *dictionary_copy(const Dictionary *dictionary, Budget *budget);
