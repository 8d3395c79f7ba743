/* proxy/sites/site_store.h: the database tables of the proxy's sites and their datasets. */
#pragma once

#include "common/storage/store.h"

#define SITE_STORE "sites"

/*
 * Name of the site store restored from a backup. A restore must not undo a revocation, so this copy
 * does not replace the proxy's store. The copy is merged at the next startup, which adds only the
 * missing sites and memberships.
 */
#define SITE_STORE_BACKUP "sites-of-backup"
bool site_store_merge_backup(const char *directory, GError **error);

[[nodiscard]] Store *site_store_open(const char *state_directory, GError **error);

/*
 * Schedules a purge of `dataset`, which runs at the next startup before the proxy serves any call.
 */
void site_store_schedule_purge(Transaction *transaction, const char *dataset);

/*
 * Records a completed purge of `dataset`, so that the purge is repeated if an earlier backup is
 * restored.
 */
[[nodiscard]] bool site_store_record_purge(Store *store, const char *dataset, GError **error);
