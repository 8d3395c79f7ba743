/* Tests which steps a site's policy allows a job to execute. */
#include "agent/daemon/policy_enforcement.h"
#include "common/protocol/steps.h"
#include "tests/unit/suite.h"

static bool is_step_allowed(const char *operation, uint8_t *step, size_t size)
{
    g_autoptr(ConfigFile) file = config_file_new("agent.conf");
    config_section_add(config_file_add(file, "policy", nullptr), "operation", operation);
    g_autoptr(Policy) policy = policy_open(file, nullptr);
    CU_ASSERT_PTR_NOT_NULL_FATAL(policy);
    return policy_authorize_step(policy, &(Buffer){.data = step, .size = size}, nullptr);
}

static void test_describe_requires_permission(void)
{
    uint8_t padded_varint_step[] = {0x80 | STEP_DESCRIBE, 0};
    CU_ASSERT(!is_step_allowed("itemsets", &(uint8_t){STEP_DESCRIBE}, 1));
    CU_ASSERT(!is_step_allowed("itemsets", padded_varint_step, sizeof padded_varint_step));
    CU_ASSERT(is_step_allowed("describe", padded_varint_step, sizeof padded_varint_step));
    CU_ASSERT(is_step_allowed("itemsets", &(uint8_t){STEP_COUNT_ITEMS}, 1));
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"STEP_DESCRIBE requires the describe operation in any varint encoding",
         test_describe_requires_permission},
        CU_TEST_INFO_NULL,
    };
    return suite_run("disclosure", tests);
}
