#include "common/sources/graph_mapping/mapping.h"

#include "common/base/error.h"
#include "common/sources/graph_mapping/scanner.h"

static void clear_column(void *column)
{
    g_free(((ClassColumn *)column)->name);
}

static void free_key(void *key)
{
    g_array_unref(((ClassKey *)key)->columns);
    g_free(key);
}

static void free_class(void *data)
{
    MappingClass *class = data;
    g_array_unref(class->columns);
    g_ptr_array_unref(class->keys);
    g_ptr_array_unref(class->label_levels);
    g_free(class);
}

static void free_link(void *link)
{
    g_free(((ClassLink *)link)->label);
    g_free(link);
}

static void free_measure(void *data)
{
    GraphMeasure *measure = data;
    formula_free(measure->value);
    formula_free(measure->condition);
    g_free(measure);
}

static void free_category(void *category)
{
    formula_free(((CategoryRule *)category)->condition);
    g_free(category);
}

Mapping *mapping_new(ConfigFile *file, const char *name)
{
    Mapping mapping = {.name = g_strdup(name),
                       .file = file,
                       .databases = g_ptr_array_new(),
                       .classes = g_ptr_array_new_with_free_func(free_class),
                       .links = g_ptr_array_new_with_free_func(free_link),
                       .measures = g_ptr_array_new_with_free_func(free_measure),
                       .categories = g_ptr_array_new_with_free_func(free_category)};
    return g_memdup2(&mapping, sizeof mapping);
}

void mapping_free(Mapping *mapping)
{
    if (mapping == nullptr)
        return;
    formula_free(mapping->graph_filter);
    g_ptr_array_unref(mapping->categories);
    g_ptr_array_unref(mapping->measures);
    g_ptr_array_unref(mapping->links);
    g_ptr_array_unref(mapping->classes);
    g_ptr_array_unref(mapping->databases);
    config_file_free(mapping->file);
    g_free(mapping->name);
    g_free(mapping);
}

MappingClass *mapping_add_class(Mapping *mapping, const ConfigSection *section)
{
    MappingClass *class = g_new(MappingClass, 1);
    *class = (MappingClass){.section = section,
                            .name = section->name,
                            .index = mapping->classes->len,
                            .columns = g_array_new(false, false, sizeof(ClassColumn)),
                            .keys = g_ptr_array_new_with_free_func(free_key),
                            .label_levels =
                                g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    g_array_set_clear_func(class->columns, clear_column);
    g_ptr_array_add(mapping->classes, class);
    return class;
}

MappingClass *mapping_find_class(const Mapping *mapping, const char *name, GError **error)
{
    for (guint i = 0; i < mapping->classes->len; i++) {
        MappingClass *class = mapping->classes->pdata[i];
        if (strcmp(class->name, name) == 0)
            return class;
    }
    error_set(error, ERROR_BAD_CONFIG, "[class %s] not found", name);
    return nullptr;
}

size_t mapping_intern_column(MappingClass *class, const char *name, unsigned line)
{
    for (guint i = 0; i < class->columns->len; i++) {
        if (strcmp(g_array_index(class->columns, ClassColumn, i).name, name) == 0)
            return i;
    }
    g_array_append_vals(class->columns, &(ClassColumn){g_strdup(name), line}, 1);
    return class->columns->len - 1;
}

ClassKey *mapping_intern_key(Mapping *mapping, MappingClass *class, GArray *columns, unsigned line)
{
    for (guint i = 0; i < class->keys->len; i++) {
        ClassKey *key = class->keys->pdata[i];
        if (key->columns->len == columns->len &&
            memcmp(key->columns->data, columns->data, columns->len * sizeof(size_t)) == 0) {
            g_array_unref(columns);
            return key;
        }
    }
    ClassKey *key = g_new(ClassKey, 1);
    *key = (ClassKey){columns, line, mapping->n_keys++, false};
    g_ptr_array_add(class->keys, key);
    return key;
}

char *mapping_format_key(const MappingClass *class, const ClassKey *key)
{
    GString *text = g_string_new(nullptr);
    for (guint i = 0; i < key->columns->len; i++) {
        size_t column = g_array_index(key->columns, size_t, i);
        g_string_append(text, i > 0 ? ", " : "");
        scanner_write_name(text, g_array_index(class->columns, ClassColumn, column).name);
    }
    return g_string_free(text, false);
}

bool mapping_add_error_context(const Mapping *mapping, unsigned line, GError **error)
{
    g_prefix_error(error, "%s:%u: ", mapping->name, line);
    return false;
}
