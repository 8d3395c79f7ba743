/*
 * common/knowledge/access_filter.h: restricts a knowledge base to the part that one user is
 * authorized to read.
 */
#pragma once

#include <glib.h>

typedef struct AccessFilter AccessFilter;

/*
 * Access control callbacks for one user. A traversal skips the containers and versions that the
 * callbacks deny, and a request that names a denied path is rejected. The callbacks' `error` may be
 * nullptr.
 */
struct AccessFilter {
    bool (*can_access_path)(const AccessFilter *filter, const char *path, GError **error);
    /*
     * Returns true if the user can read a version at `path` that was mined from `dataset`, which
     * may be nullptr.
     */
    bool (*can_read_version)(const AccessFilter *filter, const char *path, const char *dataset,
                             GError **error);
    bool has_skipped_versions; /* Set once a traversal has skipped an inaccessible version. */
};
