/*
 * agent/backup/database_copy.h: copies all databases of a running agent as one consistent snapshot.
 */
#pragma once

#include <glib.h>

/*
 * Copies each NAME.db in `state_directory` (not recursively) to `output_directory`, replacing
 * earlier copies, and checks the integrity of each copy. Does not block writers. The copies are
 * crash-consistent with each other. Fails if `state_directory` has no database, or if a database
 * file is missing.
 */
[[nodiscard]] bool database_copy_all_files(const char *state_directory,
                                           const char *output_directory, GError **error);

/* Returns whether the database at `path` exists and passes SQLite's quick_check. */
bool database_is_intact(const char *path);
