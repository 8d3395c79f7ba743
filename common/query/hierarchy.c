#include "common/query/hierarchy.h"

#include "common/base/error.h"
#include "common/base/item.h"

enum { MAX_LEVELS = 64 };

/*
 * `members` contains both items and groups. Each member has a row in `rows`, whose first element is
 * nonzero for a group.
 */
struct Hierarchy {
    Budget *budget;
    Dictionary *levels;
    Dictionary *members;
    /*
     * One row per member: an is-group flag, then for each level the id of the member's group plus
     * one, or zero for no group.
     */
    uint32_t *rows;
    size_t row_capacity;
};

uint32_t hierarchy_get_level_count(const Hierarchy *hierarchy)
{
    return dictionary_get_size(hierarchy->levels);
}

static size_t get_row_length(const Hierarchy *hierarchy)
{
    return (size_t)hierarchy_get_level_count(hierarchy) + 1;
}

static uint32_t *find_row(const Hierarchy *hierarchy, const char *name)
{
    uint32_t id = dictionary_find(hierarchy->members, name, strlen(name));
    return id != DICTIONARY_NONE ? hierarchy->rows + id * get_row_length(hierarchy) : nullptr;
}

static bool add_level(Hierarchy *hierarchy, const char *text, GError **error)
{
    g_autofree char *name = item_normalize(text, strlen(text), true, error);
    uint32_t level_index = hierarchy_get_level_count(hierarchy);
    if (name == nullptr)
        return false;
    if (level_index == MAX_LEVELS)
        return error_set(error, ERROR_BAD_DATA, "the hierarchy exceeds the limit of %d levels",
                         MAX_LEVELS);
    if (*name != '\0' && strcmp(name, "all") != 0 &&
        dictionary_add(hierarchy->levels, name, strlen(name)) == level_index)
        return true;
    return budget_check(hierarchy->budget, error) &&
           error_set(error, ERROR_BAD_DATA,
                     "each level requires a unique name other than \"all\", but one is \"%s\"",
                     name);
}

Hierarchy *hierarchy_new(const char *const *levels, Budget *budget, GError **error)
{
    g_autoptr(Hierarchy) hierarchy = g_new0(Hierarchy, 1);
    hierarchy->budget = budget_ref(budget);
    hierarchy->levels = dictionary_new(budget);
    hierarchy->members = dictionary_new(budget);
    if (*levels == nullptr) {
        error_set(error, ERROR_BAD_DATA,
                  "a hierarchy requires an item column and at least one group column");
        return nullptr;
    }
    for (; *levels != nullptr; levels++) {
        if (!add_level(hierarchy, *levels, error))
            return nullptr;
    }
    return g_steal_pointer(&hierarchy);
}

void hierarchy_free(Hierarchy *hierarchy)
{
    if (hierarchy == nullptr)
        return;
    dictionary_free(hierarchy->levels);
    dictionary_free(hierarchy->members);
    budget_free(hierarchy->rows);
    budget_unref(hierarchy->budget);
    g_free(hierarchy);
}

/*
 * Inserts the member `name` with `row` and stores its id in `id`. If the member already exists,
 * fails unless its stored row equals `row`.
 */
static bool insert_member(Hierarchy *hierarchy, const char *name, const uint32_t *row, uint32_t *id,
                          GError **error)
{
    size_t row_bytes = get_row_length(hierarchy) * sizeof *row;
    uint32_t member_count = dictionary_get_size(hierarchy->members);
    if (!budget_grow(hierarchy->budget, &hierarchy->rows, &hierarchy->row_capacity,
                     (size_t)member_count + 1, row_bytes))
        return budget_check(hierarchy->budget, error);
    *id = dictionary_add(hierarchy->members, name, strlen(name));
    if (*id == DICTIONARY_NONE)
        return budget_check(hierarchy->budget, error);
    uint32_t *stored_row = hierarchy->rows + *id * get_row_length(hierarchy);
    if (*id == member_count)
        memcpy(stored_row, row, row_bytes);
    return memcmp(stored_row, row, row_bytes) == 0 ||
           error_set(error, ERROR_BAD_DATA,
                     "\"%s\" is assigned to different groups on an earlier line; each item and "
                     "group must have one position in a hierarchy",
                     name);
}

bool hierarchy_add(Hierarchy *hierarchy, const char *item, const char *const *groups,
                   GError **error)
{
    uint32_t row[MAX_LEVELS + 1] = {true};
    uint32_t id = 0;
    for (uint32_t level = hierarchy_get_level_count(hierarchy); level-- > 0;) {
        g_autofree char *name = item_normalize(groups[level], strlen(groups[level]), false, error);
        if (name == nullptr)
            return false;
        if (*name == '\0')
            continue;
        g_autofree char *group =
            g_strconcat(dictionary_get_text(hierarchy->levels, level), ":", name, nullptr);
        if (!insert_member(hierarchy, group, row, &id, error))
            return false;
        row[level + 1] = id + 1;
    }
    row[0] = false;
    g_autofree char *name = item_normalize(item, strlen(item), false, error);
    return name != nullptr && (*name == '\0' || insert_member(hierarchy, name, row, &id, error));
}

Hierarchy *hierarchy_fold_case(const Hierarchy *hierarchy, Budget *budget, GError **error)
{
    const char *levels[MAX_LEVELS + 1] = {nullptr};
    for (uint32_t level = 0; level < hierarchy_get_level_count(hierarchy); level++)
        levels[level] = dictionary_get_text(hierarchy->levels, level);
    g_autoptr(Hierarchy) folded_hierarchy = hierarchy_new(levels, budget, error);
    uint32_t n_members = dictionary_get_size(hierarchy->members);
    budget_auto uint32_t *folded_ids = budget_alloc0(budget, n_members, sizeof *folded_ids);
    if (folded_hierarchy == nullptr || !budget_check(budget, error))
        return nullptr;
    /*
     * A group's id is lower than the ids of its members, so each group is already mapped to its id
     * in the copy.
     */
    for (uint32_t member = 0; member < n_members; member++) {
        const uint32_t *source_row = hierarchy->rows + member * get_row_length(hierarchy);
        uint32_t row[MAX_LEVELS + 1] = {source_row[0]};
        for (size_t i = 1; i < get_row_length(hierarchy); i++)
            row[i] = source_row[i] > 0 ? folded_ids[source_row[i] - 1] + 1 : 0;
        const char *text = dictionary_get_text(hierarchy->members, member);
        g_autofree char *name = item_normalize(text, strlen(text), true, error);
        if (name == nullptr ||
            !insert_member(folded_hierarchy, name, row, &folded_ids[member], error)) {
            g_prefix_error(error, "cannot case-fold the hierarchy to match the data: ");
            return nullptr;
        }
    }
    return g_steal_pointer(&folded_hierarchy);
}

bool hierarchy_find_level(const Hierarchy *hierarchy, const char *name, uint32_t *level,
                          GError **error)
{
    if (hierarchy == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "level: the dataset has no hierarchy; specify one with --hierarchy FILE");
    g_autofree char *folded_name = item_normalize(name, strlen(name), true, error);
    if (folded_name == nullptr)
        return false;
    static_assert(DICTIONARY_NONE == HIERARCHY_ALL_LEVELS);
    *level = dictionary_find(hierarchy->levels, folded_name, strlen(folded_name));
    if (*level != DICTIONARY_NONE || strcmp(folded_name, "all") == 0)
        return true;
    g_autoptr(GString) level_names = g_string_new(nullptr);
    for (uint32_t i = 0; i < hierarchy_get_level_count(hierarchy); i++)
        g_string_append_printf(level_names, "%s, ", dictionary_get_text(hierarchy->levels, i));
    return error_set(error, ERROR_BAD_REQUEST, "level: \"%s\" is not one of %sall", name,
                     level_names->str);
}

const char *hierarchy_get_group(const Hierarchy *hierarchy, const char *member, uint32_t level)
{
    const uint32_t *row = find_row(hierarchy, member);
    if (row == nullptr || row[level + 1] == 0)
        return nullptr;
    return dictionary_get_text(hierarchy->members, row[level + 1] - 1);
}

bool hierarchy_contains(const Hierarchy *hierarchy, const char *name)
{
    return find_row(hierarchy, name) != nullptr;
}

bool hierarchy_is_group(const Hierarchy *hierarchy, const char *name)
{
    const uint32_t *row = find_row(hierarchy, name);
    return row != nullptr && row[0] != 0;
}

void hierarchy_pack(const Hierarchy *hierarchy, Buffer *out)
{
    dictionary_pack(hierarchy->levels, out);
    dictionary_pack(hierarchy->members, out);
    for (size_t i = 0; i < dictionary_get_size(hierarchy->members) * get_row_length(hierarchy); i++)
        buffer_put_varint(out, hierarchy->rows[i]);
}

Hierarchy *hierarchy_unpack(ByteReader *in, Budget *budget)
{
    g_autoptr(Hierarchy) hierarchy = g_new0(Hierarchy, 1);
    hierarchy->budget = budget_ref(budget);
    hierarchy->levels = dictionary_unpack(in, budget);
    hierarchy->members = dictionary_unpack(in, budget);
    if (hierarchy->levels == nullptr || hierarchy->members == nullptr ||
        hierarchy_get_level_count(hierarchy) > MAX_LEVELS)
        return nullptr;
    uint32_t n_members = dictionary_get_size(hierarchy->members);
    hierarchy->row_capacity = n_members;
    hierarchy->rows = budget_alloc(budget, n_members, get_row_length(hierarchy) * sizeof(uint32_t));
    if (hierarchy->rows == nullptr)
        return nullptr;
    for (size_t i = 0; i < n_members * get_row_length(hierarchy); i++)
        hierarchy->rows[i] = byte_reader_read_bounded(in, n_members);
    return in->has_failed ? nullptr : g_steal_pointer(&hierarchy);
}

AncestorTable *ancestor_table_new(const Hierarchy *hierarchy, const Dictionary *items,
                                  Budget *budget)
{
    uint32_t n_levels = hierarchy_get_level_count(hierarchy);
    size_t n_groups = (size_t)dictionary_get_size(items) * n_levels;
    AncestorTable *ancestors = budget_alloc(budget, n_groups + 1, sizeof(uint32_t));
    if (ancestors == nullptr)
        return nullptr;
    ancestors->n_levels = n_levels;
    for (size_t i = 0; i < n_groups; i++) {
        const char *member = dictionary_get_text(items, (uint32_t)(i / n_levels));
        const char *group = hierarchy_get_group(hierarchy, member, (uint32_t)(i % n_levels));
        ancestors->groups[i] =
            group != nullptr ? dictionary_find(items, group, strlen(group)) : DICTIONARY_NONE;
    }
    return ancestors;
}
