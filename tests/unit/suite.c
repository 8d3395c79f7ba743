#include "tests/unit/suite.h"

#include <stdlib.h>

int suite_run(const char *name, const CU_TestInfo *tests)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_pSuite suite = CU_add_suite(name, nullptr, nullptr);
    for (const CU_TestInfo *test = tests; test->pName != nullptr; test++)
        CU_add_test(suite, test->pName, test->pTestFunc);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    unsigned failure_count = CU_get_number_of_failures();
    CU_cleanup_registry();
    return failure_count == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
