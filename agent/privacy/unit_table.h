/*
 * agent/privacy/unit_table.h: a site's baskets, restricted to the catalog and grouped by protected
 * unit. A unit is a person if the source has a person column, and otherwise one basket.
 */
#pragma once

#include "common/dataset/snapshot.h"

typedef struct {
    uint32_t *entries;     /* The catalog indexes of all baskets' items, concatenated. */
    size_t *basket_starts; /* The offset of each basket in `entries`, followed by the end offset. */
    /* The index of each unit's first basket, followed by the number of baskets. */
    uint32_t *unit_starts;
    /* The squared norm of each unit's latest contribution, which contributions_read() sets. */
    uint64_t *squared_norms;
    uint32_t unit_count, catalog_size;
    bool has_persons;
} UnitTable;

/* Fills `table` from `snapshot`, omitting items outside `catalog`. Fails if `budget` is cancelled
 * or exhausted. */
[[nodiscard]] bool unit_table_init(UnitTable *table, const Snapshot *snapshot,
                                   const Dictionary *catalog, Budget *budget);
void unit_table_clear(UnitTable *table);
