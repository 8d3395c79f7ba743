/* Tests the packed encoding of count vectors. */
#include "common/protocol/count_vector.h"
#include "tests/unit/suite.h"

/* Returns whether `bytes` decode as `length` counts of at most `max_count`, and sets `sums`. */
static bool decode_counts(const uint8_t *bytes, size_t size, size_t length, uint32_t max_count,
                          CountVector *sums)
{
    ByteReader reader = byte_reader_from_bytes(bytes, size);
    CU_ASSERT_FATAL(count_vector_reset(sums, length));
    count_vector_add(sums, &reader, max_count);
    return byte_reader_is_complete(&reader);
}

static void check_round_trip_at_every_bit_width(CountEncoding encoding)
{
    enum { BLOCK_COUNT = 3, LENGTH = BLOCK_COUNT * COUNTS_PER_BLOCK - 5, LENGTH_FIELD_BYTES = 2 };
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned bit_width = 0; bit_width <= 32; bit_width++) {
        uint32_t max_count = (uint32_t)((UINT64_C(1) << bit_width) - 1);
        g_auto(CountVector) vector = {.budget = budget, .encoding = encoding};
        g_auto(CountVector) sums = {.budget = budget};
        g_auto(Buffer) packed = {.budget = budget};
        CU_ASSERT_FATAL(count_vector_reset(&vector, LENGTH));
        for (size_t i = 0; i < LENGTH; i++)
            vector.counts[i] = i % 61 == 7 ? max_count : g_rand_int(random) & max_count;
        count_vector_pack(&vector, &packed);
        size_t stored_bits =
            encoding == COUNT_ENCODING_BIT_PACKED ? bit_width : (bit_width + 7) / 8 * 8;
        size_t block_bytes = 1 + 8 * (bit_width > 16 ? 32 : stored_bits);
        CU_ASSERT_EQUAL(packed.size, LENGTH_FIELD_BYTES + BLOCK_COUNT * block_bytes);
        CU_ASSERT(decode_counts(packed.data, packed.size, LENGTH, max_count, &sums));
        CU_ASSERT(memcmp(sums.counts, vector.counts, LENGTH * sizeof *sums.counts) == 0);
        CU_ASSERT(!decode_counts(packed.data, packed.size - 1, LENGTH, max_count, &sums));
        CU_ASSERT(max_count == 0 ||
                  !decode_counts(packed.data, packed.size, LENGTH, max_count - 1, &sums));
    }
}

static void test_round_trip_at_every_bit_width(void)
{
    check_round_trip_at_every_bit_width(COUNT_ENCODING_WHOLE_BYTES);
    check_round_trip_at_every_bit_width(COUNT_ENCODING_BIT_PACKED);
}

static void test_whole_byte_blocks_of_version_0_1_0_are_read(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(CountVector) sums = {.budget = budget};
    for (uint8_t width = 1; width <= 4; width *= 2) {
        uint8_t bytes[2 + 4 * COUNTS_PER_BLOCK] = {2, width, 3};
        bytes[2 + width] = 5;
        CU_ASSERT(decode_counts(bytes, 2 + (size_t)width * COUNTS_PER_BLOCK, 2, 5, &sums));
        CU_ASSERT(sums.counts[0] == 3 && sums.counts[1] == 5);
    }
}

static void test_undefined_block_headers_are_rejected(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(CountVector) sums = {.budget = budget};
    for (uint8_t header = 0; header < 0x80; header++) {
        unsigned width = header % 8;
        unsigned extra_bits = header / 8;
        bool is_defined =
            extra_bits < 8 && (width <= 1 || (extra_bits == 0 && (width == 2 || width == 4)));
        uint8_t bytes[2 + 9 * COUNTS_PER_BLOCK] = {1, header};
        size_t size = 2 + 8 * (size_t)(8 * width + extra_bits);
        CU_ASSERT_EQUAL(decode_counts(bytes, size, 1, UINT32_MAX, &sums), is_defined);
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"counts survive a round trip at every bit width", test_round_trip_at_every_bit_width},
        {"the whole-byte blocks of 0.1.0 are read",
         test_whole_byte_blocks_of_version_0_1_0_are_read},
        {"undefined block headers are rejected", test_undefined_block_headers_are_rejected},
        CU_TEST_INFO_NULL,
    };
    return suite_run("count vector", tests);
}
