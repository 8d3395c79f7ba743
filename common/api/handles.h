/* common/api/handles.h: the opaque types of fedmine.h, for the files that implement it. */
#pragma once

#include "common/include/fedmine.h"
#include "common/query/query_result.h"

struct FedmineDataset {
    GArray *operands; /* Array of SiteOperand, one per site. */
    char *hierarchy_path;
};

struct FedmineResult {
    QueryResult *query_result;
    GArray *columns;         /* Array of Column, one per result column. */
    GPtrArray *read_reports; /* One line of text for each file that was read. */
    char *metadata_json;
    bool has_integer_items; /* Whether the items of every site come from integer values. */
    bool is_remote;         /* Whether a proxy returned the result. */
};

/*
 * Takes ownership of `query_result` and wraps it. Ranks it, unless `is_compact` is set and it can
 * be exported without that step. On failure, frees it and returns nullptr.
 */
[[nodiscard]] FedmineResult *api_result_new(QueryResult *query_result, bool is_compact,
                                            GError **error);

/*
 * Takes ownership of `cause` and stores it in `*error`, unless `error` is nullptr. `option_name`
 * may be nullptr. Returns whether `cause` is nullptr, which means success.
 */
bool api_export_error(GError *cause, const char *option_name, FedmineError **error);
