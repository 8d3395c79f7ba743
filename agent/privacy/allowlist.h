/*
 * agent/privacy/allowlist.h: the queries, options and steps that a private dataset allows.
 *
 * A new query kind or option is rejected until it is added here, and a new step until its StepType
 * has `is_maskable` set. Each function fails with ERROR_FORBIDDEN and the reason.
 */
#pragma once

#include "common/query/query.h"

bool allowlist_check_query(const Query *query, GError **error);

/* Checks the step `code`. `is_masked` is true if the step was wrapped in a STEP_MASKED. */
bool allowlist_check_step(uint64_t code, bool is_masked, GError **error);

/*
 * Rejects an operation other than a job or a version check. `operation_name` is a plural noun, such
 * as "uploads".
 */
bool allowlist_reject_operation(const char *operation_name, GError **error);
