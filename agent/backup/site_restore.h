/* agent/backup/site_restore.h: replaces a site's databases and uploads by those of a backup. */
#pragma once

#include <glib.h>

/*
 * Restores `state_directory` from `backup_directory`. The caller must hold the lock of
 * `state_directory`. Changes nothing until every file of the backup has been copied and verified.
 * Unless `replaces_data` is true, fails if the site already has databases or uploads.
 */
[[nodiscard]] bool site_restore_run(const char *state_directory, const char *backup_directory,
                                    bool replaces_data, GError **error);

/* Fails if a restore was interrupted after it had begun to replace files. */
[[nodiscard]] bool site_restore_check_complete(const char *state_directory, GError **error);
