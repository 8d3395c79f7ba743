/* Tests that a decoding error reports the message type and the byte offset. */
#include "common/events/batch.h"
#include "common/formats/data_table.h"
#include "tests/unit/suite.h"

static void assert_message(GError *error, const char *expected)
{
    CU_ASSERT_STRING_EQUAL(error != nullptr ? error->message : "no error", expected);
    g_clear_error(&error);
}

static void test_reports_first_failure(void)
{
    ByteReader in = byte_reader_from_bytes((uint8_t[]){1, 9, 2, 3}, 4);
    byte_reader_read_bounded(&in, 5);
    byte_reader_read_bounded(&in, 5);
    byte_reader_read_string(&in);
    GError *error = nullptr;
    CU_ASSERT(!byte_reader_check_complete(&in, &error, ERROR_PROTOCOL, "reply to %s", "X"));
    CU_ASSERT(g_error_matches(error, FEDMINE_ERROR, ERROR_PROTOCOL));
    assert_message(error, "malformed reply to X: decoding failed at byte 2 of 4");
}

static void test_reports_trailing_bytes(void)
{
    ByteReader in = byte_reader_from_bytes((uint8_t[]){1, 2}, 2);
    byte_reader_read_varint(&in);
    GError *error = nullptr;
    byte_reader_check_complete(&in, &error, ERROR_PROTOCOL, "list");
    assert_message(error, "malformed list: decoding failed at byte 1 of 2");
    byte_reader_read_varint(&in);
    CU_ASSERT(byte_reader_check_complete(&in, nullptr, ERROR_PROTOCOL, "list"));
}

static void test_reports_batches_and_tables(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    const uint8_t excessive_length[] = {100, 0, 0};
    GError *error = nullptr;
    CU_ASSERT_PTR_NULL(batch_reader_new(excessive_length, 3, budget, &error));
    assert_message(g_steal_pointer(&error),
                   "malformed event batch: decoding failed at byte 1 of 3");
    ByteReader in = byte_reader_from_bytes(excessive_length, 3);
    CU_ASSERT_PTR_NULL(data_table_unpack(&in, budget, &error));
    assert_message(error, "malformed serialized table: decoding failed at byte 1 of 3");
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"the error reports the offset of the first failure", test_reports_first_failure},
        {"trailing bytes are a failure", test_reports_trailing_bytes},
        {"event batches and tables report the offset", test_reports_batches_and_tables},
        CU_TEST_INFO_NULL,
    };
    return suite_run("decoding errors", tests);
}
