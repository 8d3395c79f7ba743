/* agent/backup/site_backup.h: writes a backup of a site, whether or not its agent runs. */
#pragma once

#include <glib.h>

/*
 * Backs up `state_directory` to `output_directory`, which is created atomically. Fails if
 * `output_directory` exists, or if a database, upload or stream batch is corrupt. The process must
 * have the role STATE_ROLE_INSPECTOR.
 */
[[nodiscard]] bool site_backup_create(const char *state_directory, const char *output_directory,
                                      GError **error);
