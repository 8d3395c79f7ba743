/* common/protocol/site_data.h: the snapshot and resources that a site's step handlers use. */
#pragma once

#include "common/dataset/snapshot.h"

typedef struct SiteData {
    /* An owned reference to the job's data, which an exclusive step may replace. */
    Snapshot *snapshot;
    unsigned n_threads;
    Budget *budget;
} SiteData;
