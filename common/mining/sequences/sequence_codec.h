/*
 * common/mining/sequences/sequence_codec.h: the front coding of sequential patterns, which is both
 * their compact form in memory and their wire and storage format.
 *
 * A pattern consists of these varints: the number of leading elements that it shares with the
 * previous pattern, the number of other elements, those elements, and its count. A rule adds the
 * counts of its antecedent and consequent. Encoded lists may be concatenated.
 */
#pragma once

#include "common/mining/sequences/sequence_list.h"

/* The most recently encoded or decoded pattern. Initialize it with `{.budget = budget}`. */
typedef struct {
    Budget *budget;
    SequencePattern pattern;
    SequenceElement *elements; /* The array to which `pattern.elements` points. */
    size_t capacity;
} SequenceCodec;

void sequence_codec_clear(SequenceCodec *codec);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SequenceCodec, sequence_codec_clear)

/* Appends `pattern` to `out`. On failure, records the error in the budget, which cancels the job.
 */
bool sequence_codec_encode(SequenceCodec *codec, const SequencePattern *pattern, Buffer *out);

/*
 * Reads the next pattern of `result` from `in` into `codec->pattern`, as a rule if `is_rule` is
 * set. Returns false, and sets the error flag of `in`, if the input is malformed or allocation
 * fails.
 */
bool sequence_codec_decode(SequenceCodec *codec, const QueryResult *result, bool is_rule,
                           ByteReader *in);
