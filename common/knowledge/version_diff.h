/*
 * common/knowledge/version_diff.h: compares patterns between versions, and tracks one pattern
 * across versions.
 */
#pragma once

#include "common/knowledge/request.h"
#include "common/knowledge/version_store.h"

/*
 * The first columns of a comparison table. Rules add "consequent", and differentially private
 * estimates add "epsilon" and the bounds of both values, from "before_low" to "after_high".
 */
typedef enum {
    CHANGE_KIND,
    CHANGE_OLD_VALUE,
    CHANGE_NEW_VALUE,
    CHANGE_OLD_COUNT,
    CHANGE_NEW_COUNT,
    CHANGE_ITEMS,
} ChangeColumn;

/*
 * Compares `version_ref` with the version in the request's "other" setting. Without that setting,
 * compares the preceding version with `version_ref`.
 */
DataTable *version_diff_compare(Transaction *transaction, const VersionRef *version_ref,
                                const Request *request, Budget *budget, GError **error);

/*
 * Returns a table of the patterns that differ between the ranked results `old_result` and
 * `new_result`. If `measure_name` is nullptr, rules are compared by confidence and other patterns
 * by support. If either result contains estimates, differences within their noise are omitted.
 */
DataTable *version_diff_compare_results(const QueryResult *old_result,
                                        const QueryResult *new_result, const char *measure_name,
                                        Budget *budget, GError **error);

/*
 * The first columns of a pattern history table. A rule adds "confidence" and "lift", and a history
 * with differentially private estimates adds "epsilon" and bounds such as "count_low".
 */
typedef enum {
    HISTORY_PATH,
    HISTORY_VERSION,
    HISTORY_SAVE_TIME,
    HISTORY_PERIOD_START,
    HISTORY_PERIOD_END,
    HISTORY_BASKETS,
    HISTORY_MIN_COUNT,
    HISTORY_COUNT,
    HISTORY_SUPPORT,
} HistoryColumn;

/*
 * Returns one row for each version in or under `version_ref` that has the same kind as the
 * requested pattern.
 */
DataTable *version_diff_get_history(Transaction *transaction, const VersionRef *version_ref,
                                    const Request *request, Budget *budget, GError **error);
