/* proxy/releases/release_store.h: the latest release of each dataset, on disk. Thread-safe. */
#pragma once

#include "proxy/releases/release.h"

/* The names of the store, and of the copy from a backup that release_store_open() merges into it.
 */
#define RELEASE_STORE "releases"
#define RELEASE_STORE_BACKUP "releases-backup"

typedef struct ReleaseStore ReleaseStore;

/*
 * Opens the store in `directory` and loads its releases. A restored release is adopted only if it
 * is newer than the dataset's current release, whose budget cannot be spent again.
 */
[[nodiscard]] ReleaseStore *release_store_open(const char *directory, GError **error);
void release_store_free(ReleaseStore *release_store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReleaseStore, release_store_free)

/* Returns a new reference to the latest release of `dataset`, or nullptr if it has none. */
[[nodiscard]] Release *release_store_find(ReleaseStore *release_store, const char *dataset);

/*
 * Numbers `release` and makes it the latest release of `dataset`. If the write fails, the release
 * remains available until the proxy stops. Calls for one dataset must not be concurrent.
 */
[[nodiscard]] bool release_store_put(ReleaseStore *release_store, const char *dataset,
                                     Release *release, GError **error);
