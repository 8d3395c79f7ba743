/*
 * common/dataset/sequence_key.h: converts between the keys of a stream's events and sequence ids.
 *
 * The file readers retain only the id of a sequence. A stream stores such an id as a key of a
 * reserved form, which denotes the same sequence as the original key does.
 */
#pragma once

#include <inttypes.h>

#include "common/dataset/segment.h"

#define SEQUENCE_KEY_PREFIX "sequence#"
enum { SEQUENCE_KEY_DIGITS = 16 };

typedef struct {
    char text[sizeof SEQUENCE_KEY_PREFIX + SEQUENCE_KEY_DIGITS];
} SequenceKey;

static inline SequenceKey sequence_key_from_id(uint64_t sequence_id)
{
    SequenceKey key;
    g_snprintf(key.text, sizeof key.text, SEQUENCE_KEY_PREFIX "%016" PRIx64, sequence_id);
    return key;
}

/* Returns the sequence id of `key`, which is the normalized key of an event. */
static inline uint64_t sequence_key_to_id(const char *key)
{
    guint64 sequence_id = SEGMENT_NO_SEQUENCE;
    bool is_reserved_form = strlen(key) == sizeof(SequenceKey) - 1 &&
                            g_str_has_prefix(key, SEQUENCE_KEY_PREFIX) &&
                            g_ascii_string_to_unsigned(key + strlen(SEQUENCE_KEY_PREFIX), 16, 1,
                                                       UINT64_MAX, &sequence_id, nullptr);
    return is_reserved_form ? sequence_id : segment_hash_sequence_key(key);
}
