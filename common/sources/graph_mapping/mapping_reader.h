/* common/sources/graph_mapping/mapping_reader.h: reads a mapping file, without opening its
 * databases. */
#pragma once

#include "common/sources/graph_mapping/mapping.h"

/*
 * Parses the mapping at `path`. Fails with ERROR_BAD_CONFIG and a message that includes `name` and
 * the line number. The [database] sections are not validated.
 */
Mapping *mapping_read(const char *path, const char *name, GError **error);
