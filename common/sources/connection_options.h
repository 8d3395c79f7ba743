/*
 * common/sources/connection_options.h: extracts the connection settings of a source from its
 * SourceSpec.
 */
#pragma once

#include "common/sources/connectors/source_request.h"
#include "common/sources/source_spec.h"

/*
 * Returns the connection settings of `spec`. The result borrows `name` and the strings of `spec`.
 */
SourceConnectionConfig connection_config_from_spec(const SourceSpec *spec, const char *name);
