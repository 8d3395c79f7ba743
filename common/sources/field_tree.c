#include "common/sources/field_tree.h"

#include "common/base/error.h"
#include "common/sources/table_layout.h"

constexpr guint MAX_FIELDS = 50000;
constexpr size_t MAX_NAME_BYTES = 1024;

static void free_field(void *data)
{
    RecordField *field = data;
    g_free(field->name);
    g_clear_pointer(&field->children, g_ptr_array_unref);
    g_clear_pointer(&field->children_by_key, g_hash_table_unref);
    g_free(field);
}

FieldTree *field_tree_new(void)
{
    FieldTree *tree = g_new(FieldTree, 1);
    *tree = (FieldTree){.root = g_new(RecordField, 1),
                        .fields = g_ptr_array_new_with_free_func(free_field),
                        .record_number_column = NO_COLUMN};
    *tree->root = (RecordField){.name = g_strdup(""), .column = NO_COLUMN};
    g_ptr_array_add(tree->fields, tree->root);
    return tree;
}

void field_tree_free(FieldTree *tree)
{
    if (tree == nullptr)
        return;
    g_ptr_array_unref(tree->fields);
    g_free((Cell *)tree->names.cells);
    g_free(tree);
}

RecordField *field_tree_add_field(FieldTree *tree, RecordField *parent, const char *key,
                                  GError **error)
{
    if (tree->fields->len > MAX_FIELDS || strlen(parent->name) + strlen(key) > MAX_NAME_BYTES) {
        error_set(error, ERROR_BAD_DATA,
                  "the records exceed the limit of %u distinct fields, or of %zu bytes per field "
                  "name",
                  MAX_FIELDS, MAX_NAME_BYTES);
        return nullptr;
    }
    if (parent->children == nullptr) {
        parent->children = g_ptr_array_new();
        parent->children_by_key = g_hash_table_new(g_str_hash, g_str_equal);
    }
    char *name = g_strconcat(parent->name, parent != tree->root ? "." : "", key, nullptr);
    RecordField *field = g_new(RecordField, 1);
    *field = (RecordField){.name = name,
                           .key = cell_from_string(name + strlen(name) - strlen(key)),
                           .parent = parent,
                           .index = parent->children->len,
                           .column = NO_COLUMN};
    g_ptr_array_add(tree->fields, field);
    g_ptr_array_add(parent->children, field);
    if (!g_hash_table_contains(parent->children_by_key, key))
        g_hash_table_insert(parent->children_by_key, (char *)field->key.text, field);
    return field;
}

void field_tree_assign_columns(FieldTree *tree)
{
    Cell *names = g_new(Cell, tree->fields->len);
    size_t column_count = 0;
    bool has_repeated_field = false;
    bool has_basket_column = false;
    for (guint i = 1; i < tree->fields->len; i++) {
        RecordField *field = tree->fields->pdata[i];
        has_repeated_field |= field->is_repeated;
        if (!field->has_values && field->children != nullptr)
            continue;
        field->column = column_count++;
        names[field->column] = cell_from_string(field->name);
        has_basket_column |= table_layout_get_column_role(names[field->column]) == ROLE_BASKET;
    }
    if (has_repeated_field && !has_basket_column) {
        tree->record_number_column = column_count++;
        names[tree->record_number_column] = cell_from_string("basket_number");
    }
    tree->names = (Row){names, column_count};
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most FIELD_MAX_DEPTH */
bool field_tree_is_field_used(const RecordField *field, const bool *used_columns)
{
    if (used_columns == nullptr || (field->column != NO_COLUMN && used_columns[field->column]))
        return true;
    for (guint i = 0; field->children != nullptr && i < field->children->len; i++) {
        if (field_tree_is_field_used(field->children->pdata[i], used_columns))
            return true;
    }
    return false;
}

static bool is_ancestor(const RecordField *ancestor, const RecordField *field)
{
    while (field != nullptr && field != ancestor)
        field = field->parent;
    return field != nullptr;
}

bool field_tree_check_used_columns(const FieldTree *tree, const bool *used_columns, GError **error)
{
    const RecordField *innermost_field = tree->root;
    for (guint i = 0; used_columns != nullptr && i < tree->fields->len; i++) {
        const RecordField *field = tree->fields->pdata[i];
        if (!field->is_repeated || !field_tree_is_field_used(field, used_columns))
            continue;
        if (!is_ancestor(innermost_field, field)) {
            error_set(error, ERROR_BAD_DATA,
                      "the selected columns belong to two unrelated lists of objects; use the "
                      "columns of only one list");
            Cell list_names[] = {cell_from_string(innermost_field->name),
                                 cell_from_string(field->name)};
            return error_append_row(error, "lists", (Row){list_names, 2});
        }
        innermost_field = field;
    }
    return true;
}
