/* common/privacy/roster_config.h: writes a dataset's [private] section and its catalog file. */
#pragma once

#include "common/base/budget.h"
#include "common/config/config_file.h"

/* The name of the site's masking key in the directory of agent.conf. */
#define ROSTER_KEY_FILE_NAME "mask.key"

/* Returns the catalog at `path` as sorted CSV without duplicates. Free the text with g_free(). */
char *roster_config_read_catalog(const char *path, Budget *budget, GError **error);

/*
 * Rewrites [private `dataset`] in `file`, without saving `file`. `members` holds "SITE PUBLIC-KEY"
 * strings, and is empty for a site outside a roster. Other settings of the section are preserved.
 */
void roster_config_set_section(ConfigFile *file, const char *dataset, const char *catalog_path,
                               const GPtrArray *members);

/*
 * Saves `catalog_csv` beside `file`, and saves `file` with the section that refers to it. Sets
 * `*is_changed`, and writes nothing if both files are up to date.
 */
[[nodiscard]] bool roster_config_save(ConfigFile *file, const char *dataset,
                                      const char *catalog_csv, const GPtrArray *members,
                                      bool *is_changed, GError **error);
