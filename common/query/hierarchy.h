/*
 * common/query/hierarchy.h: an item hierarchy, which maps each item to one group per level.
 *
 * A group is identified as "level:name", so a group may have the same name as an item or as a group
 * of another level.
 */
#pragma once

#include "common/base/dictionary.h"

typedef struct Hierarchy Hierarchy;

/*
 * Creates an empty hierarchy. `levels` is a null-terminated list of level names, from the most
 * specific to the most general.
 */
[[nodiscard]] Hierarchy *hierarchy_new(const char *const *levels, Budget *budget, GError **error);
void hierarchy_free(Hierarchy *hierarchy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hierarchy, hierarchy_free)

/*
 * Assigns `item` to `groups`, which has one group name per level; "" means no group. Normalizes all
 * names. Fails with ERROR_BAD_DATA if `item` already belongs to different groups.
 */
bool hierarchy_add(Hierarchy *hierarchy, const char *item, const char *const *groups,
                   GError **error);

/*
 * Returns a copy of `hierarchy` with case-folded items and groups. Fails with ERROR_BAD_DATA if two
 * names become equal but belong to different groups.
 */
Hierarchy *hierarchy_fold_case(const Hierarchy *hierarchy, Budget *budget, GError **error);

#define HIERARCHY_ALL_LEVELS UINT32_MAX

/*
 * Looks up the level `name`, ignoring case; "all" is HIERARCHY_ALL_LEVELS. Fails with
 * ERROR_BAD_REQUEST, listing the valid names.
 */
bool hierarchy_find_level(const Hierarchy *hierarchy, const char *name, uint32_t *level,
                          GError **error);

uint32_t hierarchy_get_level_count(const Hierarchy *hierarchy);

/*
 * Returns the group at `level` that contains `member` (an item or a more specific group), or
 * nullptr if there is none.
 */
const char *hierarchy_get_group(const Hierarchy *hierarchy, const char *member, uint32_t level);

/* Returns whether `name` is an item or group of the hierarchy. */
bool hierarchy_contains(const Hierarchy *hierarchy, const char *name);
bool hierarchy_is_group(const Hierarchy *hierarchy, const char *name);

/*
 * These functions serialize and deserialize a hierarchy. hierarchy_unpack() returns nullptr if the
 * input is malformed or the memory limit of `budget` is exceeded.
 */
void hierarchy_pack(const Hierarchy *hierarchy, Buffer *out);
[[nodiscard]] Hierarchy *hierarchy_unpack(ByteReader *in, Budget *budget);

/* A lookup table from each hierarchy member to its groups, using the item ids of one Dictionary. */
typedef struct {
    uint32_t n_levels;
    /*
     * The group id at index `member * n_levels + level`, or DICTIONARY_NONE if the member has no
     * group at that level.
     */
    uint32_t groups[];
} AncestorTable;

/*
 * Builds the AncestorTable of `hierarchy` for the ids in `items`. Free the table with
 * budget_free().
 */
[[nodiscard]] AncestorTable *ancestor_table_new(const Hierarchy *hierarchy, const Dictionary *items,
                                                Budget *budget);

static inline bool ancestor_table_has_group(const AncestorTable *ancestors, uint32_t member,
                                            uint32_t group)
{
    for (uint32_t level = 0; level < ancestors->n_levels; level++) {
        if (ancestors->groups[(size_t)member * ancestors->n_levels + level] == group)
            return true;
    }
    return false;
}
