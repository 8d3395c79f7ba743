#include "common/protocol/sum_vector.h"

enum { CHECKSUM_COUNT = 2 };

/* Stores Fletcher's two running sums of the `length` `words` in `checksums`. */
static void compute_checksums(const uint64_t *words, size_t length, uint64_t *checksums)
{
    checksums[0] = checksums[1] = 0;
    for (size_t i = 0; i < length; i++) {
        checksums[0] += words[i];
        checksums[1] += checksums[0];
    }
}

uint64_t *sum_vector_to_words(ByteReader *in, size_t *word_count, Budget *budget)
{
    uint64_t *words =
        budget_alloc(budget, byte_reader_get_remaining(in) + CHECKSUM_COUNT, sizeof *words);
    if (words == nullptr)
        return nullptr;
    size_t length = 0;
    while (byte_reader_get_remaining(in) > 0)
        words[length++] = (uint64_t)zigzag_decode(byte_reader_read_varint(in));
    compute_checksums(words, length, words + length);
    *word_count = length + CHECKSUM_COUNT;
    for (size_t i = 0; i < *word_count; i++)
        words[i] = GUINT64_TO_LE(words[i]);
    return words;
}

static void add_masked_words(uint64_t *totals, size_t word_count, ByteReader *in)
{
    const uint8_t *bytes = byte_reader_read_bytes(in, word_count * sizeof *totals);
    for (size_t i = 0; bytes != nullptr && i < word_count; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        totals[i] += GUINT64_FROM_LE(word);
    }
}

static void add_varints(uint64_t *totals, size_t length, ByteReader *in)
{
    /* A local copy cannot be aliased by stores, so its fields stay in registers. */
    ByteReader reader = *in;
    for (size_t i = 0; i < length; i++)
        totals[i] += (uint64_t)zigzag_decode(byte_reader_read_varint(&reader));
    *in = reader;
}

int64_t *sum_vector_run_round(Round *round, size_t length)
{
    SiteGroup *group = round->group;
    budget_auto uint64_t *totals =
        budget_alloc0(group->budget, length + CHECKSUM_COUNT, sizeof *totals);
    if (totals == nullptr || !round_run(round))
        return nullptr;
    for (ByteReader *in = round->readers; in < round->readers + group->n_sites; in++) {
        if (group->is_masked)
            add_masked_words(totals, length + CHECKSUM_COUNT, in);
        else
            add_varints(totals, length, in);
        if (byte_reader_get_remaining(in) > 0)
            byte_reader_set_failed(in);
    }
    if (!round_check_replies(round))
        return nullptr;
    uint64_t checksums[CHECKSUM_COUNT] = {};
    if (group->is_masked)
        compute_checksums(totals, length, checksums);
    if (memcmp(checksums, totals + length, sizeof checksums) == 0)
        return (int64_t *)g_steal_pointer(&totals);
    budget_stop(group->budget, g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                           "the sites' masks do not cancel in the reply to %s",
                                           step_get_type(round->code)->name));
    return nullptr;
}
