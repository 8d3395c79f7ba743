/* tests/unit/suite.h: runs a table of CUnit tests as a program. */
#pragma once

#include <CUnit/Basic.h>

/* Runs `tests`, which ends with CU_TEST_INFO_NULL. Returns the program's exit status. */
int suite_run(const char *name, const CU_TestInfo *tests);
