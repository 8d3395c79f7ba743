/* Tests that the branch-free varint functions match those of buffer.h. */
#include "common/base/short_varint.h"
#include "tests/unit/suite.h"

static void test_encoding_matches_at_each_length_boundary(void)
{
    const uint32_t values[] = {0, 1, 127, 128, 255, 256, 16383, 16384, 1 << 21, UINT32_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        uint8_t expected_bytes[VARINT_MAX_BYTES];
        uint8_t bytes[VARINT_MAX_BYTES];
        size_t size = (size_t)(varint_encode(expected_bytes, values[i]) - expected_bytes);
        CU_ASSERT_PTR_EQUAL(short_varint_encode(bytes, values[i]), bytes + size);
        CU_ASSERT(memcmp(bytes, expected_bytes, size) == 0);
    }
}

static void test_decoding_matches_for_all_two_byte_prefixes(void)
{
    size_t mismatch_count = 0;
    for (uint32_t prefix = 0; prefix <= UINT16_MAX; prefix++) {
        const uint8_t bytes[] = {(uint8_t)prefix, (uint8_t)(prefix >> 8), 1};
        for (size_t size = 0; size <= sizeof bytes; size++) {
            ByteReader expected_reader = byte_reader_from_bytes(bytes, size);
            ByteReader reader = expected_reader;
            mismatch_count +=
                short_varint_read(&reader) != byte_reader_read_varint(&expected_reader) ||
                reader.cursor != expected_reader.cursor ||
                reader.has_failed != expected_reader.has_failed;
        }
    }
    CU_ASSERT_EQUAL(mismatch_count, 0);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"encoding matches at each length boundary", test_encoding_matches_at_each_length_boundary},
        {"decoding matches for all two-byte prefixes",
         test_decoding_matches_for_all_two_byte_prefixes},
        CU_TEST_INFO_NULL,
    };
    return suite_run("short varint", tests);
}
