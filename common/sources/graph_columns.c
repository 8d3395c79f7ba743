#include "common/sources/graph_columns.h"

#include "common/base/error.h"
#include "common/sources/table_layout.h"

typedef struct {
    SourceOptionId setting;
    /* Description for error messages, or nullptr if this kind of table has no such column. */
    const char *description;
    /* Space-separated default column names, normalized as by column_key(), most likely first. */
    const char *default_names;
} GraphColumnRole;

#define GRAPH_ROLE {SETTING_GRAPH_COLUMN, "graph's id", "graph graphid gid"}

static const GraphColumnRole roles[N_GRAPH_ROW_KINDS][N_COLUMN_USES] = {
    [ROW_KIND_EDGE] =
        {
            [COLUMN_USE_GRAPH] = GRAPH_ROLE,
            [COLUMN_USE_SOURCE] = {SETTING_FROM_COLUMN, "source vertex",
                                   "from fromid source sourceid src srcid"},
            [COLUMN_USE_TARGET] = {SETTING_TO_COLUMN, "target vertex",
                                   "to toid target targetid dst dstid"},
            [COLUMN_USE_SOURCE_LABEL] = {SETTING_FROM_LABEL, "source vertex label",
                                         "fromlabel sourcelabel srclabel"},
            [COLUMN_USE_TARGET_LABEL] = {SETTING_TO_LABEL, "target vertex label",
                                         "tolabel targetlabel dstlabel"},
            [COLUMN_USE_LABEL] = {SETTING_EDGE_LABEL, "edge's label", "label edgelabel type"},
            [COLUMN_USE_CATEGORY] = {SETTING_CATEGORY_COLUMN, "graph's category", ""},
        },
    [ROW_KIND_VERTEX] =
        {
            [COLUMN_USE_GRAPH] = GRAPH_ROLE,
            [COLUMN_USE_SOURCE] = {SETTING_VERTEX_COLUMN, "vertex's id",
                                   "vertex vertexid node nodeid vid id"},
            [COLUMN_USE_LABEL] = {SETTING_VERTEX_LABEL, "vertex's label",
                                  "label vertexlabel nodelabel type"},
        },
};

bool graph_columns_are_specified(const SourceSpec *spec)
{
    return table_layout_from_spec(spec) == LAYOUT_EDGES ||
           !source_options_check_unset(spec, SETTING_GRAPH_COLUMN, SETTING_VERTEX_SQL, "", nullptr);
}

static size_t find_default_column(Row names, const char *default_names)
{
    g_auto(GStrv) keys = g_strsplit(default_names, " ", -1);
    size_t column = NO_COLUMN;
    for (GStrv key = keys; *key != nullptr && column == NO_COLUMN; key++)
        column = column_find(names, *key, nullptr);
    return column;
}

static size_t find_role_column(const SourceSpec *spec, const GraphColumnRole *role, Row names,
                               GError **error)
{
    if (role->description == nullptr)
        return NO_COLUMN;
    const char *column_name = source_option_get_string(spec, role->setting);
    size_t column = column_name != nullptr ? column_find(names, column_name, error)
                                           : find_default_column(names, role->default_names);
    g_prefix_error(error, "%s: ", source_spec_get_option(role->setting)->name);
    return column;
}

bool graph_columns_match(const SourceSpec *spec, GraphRowKind row_kind, Row names)
{
    for (GraphColumnUse column_use = 0; column_use <= COLUMN_USE_TARGET; column_use++) {
        const GraphColumnRole *role = &roles[row_kind][column_use];
        if (role->description != nullptr &&
            find_role_column(spec, role, names, nullptr) == NO_COLUMN)
            return false;
    }
    return true;
}

bool graph_columns_is_edge_table(const SourceSpec *spec, Row names)
{
    return graph_columns_are_specified(spec) ||
           (source_options_check_unset(spec, SETTING_LAYOUT, SETTING_ITEM_SEPARATOR, "", nullptr) &&
            table_layout_from_spec(spec) == LAYOUT_UNKNOWN &&
            graph_columns_match(spec, ROW_KIND_EDGE, names));
}

static bool set_ambiguous_column_error(const GraphColumnRole *role, const char *alternative_name,
                                       Row names, GError **error)
{
    error_set(error, ERROR_BAD_DATA,
              "cannot determine which column contains the %s; specify --%s%s", role->description,
              source_spec_get_option(role->setting)->name, alternative_name);
    return error_append_row(error, "columns", names);
}

/* Returns whether some column has no role and might therefore be the intended label column. */
static bool has_unused_column(const SourceSpec *spec, Row names, const size_t *columns)
{
    g_autofree bool *is_column_used = g_new0(bool, names.n_cells + 1);
    for (GraphColumnUse column_use = 0; column_use < N_COLUMN_USES; column_use++)
        is_column_used[MIN(columns[column_use], names.n_cells)] = true;
    for (const char *const *name = source_option_get_list(spec, SETTING_IGNORE_COLUMN);
         *name != nullptr; name++) {
        size_t column = column_find(names, *name, nullptr);
        is_column_used[MIN(column, names.n_cells)] = true;
    }
    for (size_t column = 0; column < names.n_cells; column++) {
        if (!is_column_used[column] &&
            !cell_matches_keyword(row_get_cell(names, column),
                                  (const char *[]){"", "id", "weight", nullptr}))
            return true;
    }
    return false;
}

bool graph_columns_find(const SourceSpec *spec, GraphRowKind row_kind, Row names,
                        size_t columns[N_COLUMN_USES], GError **error)
{
    const GraphColumnRole *role = roles[row_kind];
    for (GraphColumnUse column_use = 0; column_use < N_COLUMN_USES; column_use++) {
        columns[column_use] = find_role_column(spec, &role[column_use], names, error);
        if (columns[column_use] != NO_COLUMN || role[column_use].description == nullptr)
            continue;
        if (source_option_get_string(spec, role[column_use].setting) != nullptr)
            return false;
        if (column_use <= COLUMN_USE_TARGET)
            return set_ambiguous_column_error(&role[column_use], "", names, error);
    }
    if ((columns[COLUMN_USE_SOURCE_LABEL] == NO_COLUMN) !=
        (columns[COLUMN_USE_TARGET_LABEL] == NO_COLUMN))
        return set_ambiguous_column_error(
            &role[columns[COLUMN_USE_TARGET_LABEL] == NO_COLUMN ? COLUMN_USE_TARGET_LABEL
                                                                : COLUMN_USE_SOURCE_LABEL],
            "", names, error);
    bool is_label_unused =
        source_option_get_flag(spec, row_kind == ROW_KIND_EDGE ? SETTING_IGNORE_EDGE_LABELS
                                                               : SETTING_VERTEX_IDS_AS_LABELS);
    return columns[COLUMN_USE_LABEL] != NO_COLUMN || is_label_unused ||
           !has_unused_column(spec, names, columns) ||
           set_ambiguous_column_error(&role[COLUMN_USE_LABEL],
                                      ", or --ignore-column for the unused ones", names, error);
}
