/* common/sources/graph_mapping/formula_parser.h: parses the formulas of a mapping. */
#pragma once

#include "common/sources/graph_mapping/mapping.h"

/*
 * Parses the value of `entry` as a formula over a graph's measures. Adds each aggregate of the
 * formula to `mapping` as a measure, and each referenced column to its class. Fails with
 * ERROR_BAD_CONFIG.
 */
Formula *formula_read(Mapping *mapping, const ConfigEntry *entry, GError **error);
