/* common/knowledge/version_list.h: lists the versions that match a request's filters. */
#pragma once

#include "common/knowledge/request.h"
#include "common/knowledge/version_store.h"

typedef enum {
    LIST_COLUMN_PATH,
    LIST_COLUMN_VERSION,
    LIST_COLUMN_QUERY_KIND,
    LIST_COLUMN_SIZE,
    LIST_COLUMN_BASKETS,
    LIST_COLUMN_COMPLETE,
    LIST_COLUMN_FIRST_PROVENANCE,
    LIST_COLUMN_PARAMETERS = LIST_COLUMN_FIRST_PROVENANCE + N_PROVENANCE_FIELDS,
} VersionListColumn;

DataTable *version_list_build(Transaction *transaction, const VersionRef *version_ref,
                              const Request *request, Budget *budget, GError **error);
