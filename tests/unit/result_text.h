/* tests/unit/result_text.h: the text in which tests compare a mined result with that of oracle.h.
 */
#pragma once

#include "common/query/query_result.h"

/* Appends `counts` to `out`, including the correction if `query` requests adjusted_p. */
void result_text_append_rule_counts(GString *out, const Query *query, const RuleCounts *counts);

void result_text_append_contrast(GString *out, Contrast contrast);

/* Formats the ranked `result` like oracle_compute_result(). Free the string with g_free(). */
[[nodiscard]] char *result_text_format(const QueryResult *result);
