#include "common/sources/graph_mapping/label_path.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/graph/graph.h"

typedef struct {
    Budget *budget;
    Dictionary *labels;
    Buffer groups; /* The parent group of each label, as a Cell. */
} LabelHierarchy;

static bool check_label_text(Cell label, GError **error)
{
    g_autofree char *normalized = item_normalize(label.text, label.length, false, error);
    return normalized != nullptr &&
           (strlen(normalized) <= GRAPH_LABEL_MAX_BYTES ||
            error_set(error, ERROR_BAD_DATA, "the label exceeds the limit of %d bytes",
                      GRAPH_LABEL_MAX_BYTES));
}

static bool check_label_level(LabelHierarchy *hierarchy, Cell label, Cell group, GError **error)
{
    uint32_t n_labels = dictionary_get_size(hierarchy->labels);
    uint32_t id = dictionary_add(hierarchy->labels, label.text, label.length);
    if (id == n_labels)
        buffer_append(&hierarchy->groups, &group, sizeof group);
    if (!budget_check(hierarchy->budget, error))
        return false;
    if (id == n_labels)
        return check_label_text(label, error) || error_append_cell(error, "label", label);
    const Cell *groups = (const void *)hierarchy->groups.data;
    g_assert(groups != nullptr);
    if (cell_equal(groups[id], group))
        return true;
    error_set(error, ERROR_BAD_DATA,
              "the label has inconsistent groups across rows; make it unique, for example with "
              "label = Vendor {name}");
    return error_append_cell(error, "label", label);
}

static bool check_class_labels(LabelHierarchy *hierarchy, const MappingClass *class,
                               const Dictionary *label_paths, GError **error)
{
    for (uint32_t id = 0; id < dictionary_get_size(label_paths); id++) {
        for (Cell level = label_path_get_label(label_paths, id); level.text != nullptr;) {
            Cell group = label_path_get_parent(label_paths, id, level);
            if (class->kind == CLASS_RELATION ? !check_label_text(level, error)
                                              : !check_label_level(hierarchy, level, group, error))
                return false;
            level = group;
        }
    }
    return true;
}

bool label_paths_check(const MappedRows *rows, GError **error)
{
    const Mapping *mapping = rows->mapping;
    g_autoptr(Dictionary) labels = dictionary_new(rows->budget);
    LabelHierarchy hierarchy = {rows->budget, labels, {.budget = rows->budget}};
    bool ok = true;
    for (guint i = 0; ok && i < mapping->classes->len; i++) {
        const MappingClass *class = mapping->classes->pdata[i];
        ok = check_class_labels(&hierarchy, class, rows->classes[i].label_paths, error);
        if (!ok && !budget_is_stopped(rows->budget)) {
            g_prefix_error(error, "a label of %s: ", class->name);
            mapping_add_error_context(mapping, class->section->line, error);
        }
    }
    buffer_clear(&hierarchy.groups);
    return ok;
}
