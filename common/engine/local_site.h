/*
 * common/engine/local_site.h: a Site backed by a snapshot in this process, for mining without
 * daemons.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/protocol/site.h"

/*
 * Creates an in-process site for `snapshot`. If `should_compute_version` is false, the site's
 * version is empty, which saves a pass over the data.
 */
[[nodiscard]] Site *local_site_new(const char *name, Snapshot *snapshot,
                                   bool should_compute_version, unsigned thread_count,
                                   Budget *budget);
