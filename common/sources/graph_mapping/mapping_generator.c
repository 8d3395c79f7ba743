#include "common/sources/graph_mapping/mapping_generator.h"

#include "common/config/config_file.h"
#include "common/sources/graph_mapping/scanner.h"

enum { COMMENT_COLUMNS = 98 };

static const char preamble[] =
    "# A draft. In each [class], replace the ? by its kind:\n"
    "#   master          shared by many cases, such as a customer or a product\n"
    "#   transactional   part of one case, such as an order or an invoice\n"
    "#   relation        each row is an edge from its first link to its second\n"
    "#   ignored\n"
    "# Then add what you need to a [class]:\n"
    "#   label = {name}                       from columns; by default the name of the class\n"
    "#   group = {department}                 a wider label; repeat it for each level\n"
    "#   link = order_no -> Orders(number)    a link that is no foreign key, also across "
    "databases\n"
    "#   business-key = email                 with same-as = CLASS in a copy, fuses master data\n"
    "# Names that are not plain words go in [brackets], except in {braces}.\n"
    "\n"
    "# [measures]\n"
    "# revenue = sum(Lines.price * Lines.quantity where Lines.quantity > 0)\n"
    "\n"
    "# [graphs]\n"
    "# keep = exists(Orders)\n"
    "\n"
    "# [categories]\n"
    "# large = revenue >= 1000\n"
    "# small = true\n";

typedef struct {
    ConfigFile *file;
    const DatabaseDescription *database;
    bool has_multiple_databases;
    GHashTable *class_names; /* Maps each CatalogTable to its class name. */
} MappingGenerator;

static void assign_class_names(MappingGenerator *generator, GHashTable *used_names)
{
    for (guint i = 0; i < generator->database->tables->len; i++) {
        CatalogTable *table = generator->database->tables->pdata[i];
        const char *prefix = *table->schema != '\0' ? table->schema : generator->database->name;
        char *name = g_strdup(table->name);
        for (unsigned n = 1; g_hash_table_contains(used_names, name); n++) {
            g_free(name);
            name = n == 1 ? g_strdup_printf("%s_%s", prefix, table->name)
                          : g_strdup_printf("%s_%s_%u", prefix, table->name, n);
        }
        g_hash_table_add(used_names, name);
        g_hash_table_insert(generator->class_names, table, name);
    }
}

static void write_names(GString *out, const GPtrArray *names)
{
    for (guint i = 0; i < names->len; i++) {
        g_string_append(out, i > 0 ? ", " : "");
        scanner_write_name(out, names->pdata[i]);
    }
}

static void write_column_comment(GString *out, const GPtrArray *columns)
{
    size_t line_start = out->len;
    g_string_append(out, "# columns:");
    for (guint i = 0; i < columns->len; i++) {
        g_autofree char *name = g_strdelimit(g_strdup(columns->pdata[i]), "\r\n", ' ');
        if (out->len - line_start + strlen(name) > COMMENT_COLUMNS) {
            line_start = out->len + 1;
            g_string_append(out, "\n#  ");
        }
        g_string_append_printf(out, " %s%s", name, i + 1 < columns->len ? "," : "");
    }
    g_string_append_c(out, '\n');
}

static bool is_table_referenced(const MappingGenerator *generator, const CatalogTable *table)
{
    bool is_target = false;
    for (guint i = 0; i < generator->database->tables->len; i++) {
        const GPtrArray *keys =
            ((CatalogTable *)generator->database->tables->pdata[i])->foreign_keys;
        for (guint k = 0; k < keys->len; k++)
            is_target |= ((ForeignKey *)keys->pdata[k])->target == table;
    }
    return is_target;
}

static bool contains_name(GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr);
}

/*
 * Returns true for an m:n table: one whose primary key, or every column if it has no primary key,
 * is covered by two foreign keys.
 */
static bool is_relation(const MappingGenerator *generator, const CatalogTable *table)
{
    if (table->foreign_keys->len != 2 || is_table_referenced(generator, table))
        return false;
    const ForeignKey *first_key = table->foreign_keys->pdata[0];
    const ForeignKey *second_key = table->foreign_keys->pdata[1];
    const GPtrArray *identifying_columns =
        table->primary_key->len > 0 ? table->primary_key : table->columns;
    bool is_covered_by_keys =
        identifying_columns->len > MAX(first_key->columns->len, second_key->columns->len);
    for (guint i = 0; i < identifying_columns->len; i++)
        is_covered_by_keys &= contains_name(first_key->columns, identifying_columns->pdata[i]) ||
                              contains_name(second_key->columns, identifying_columns->pdata[i]);
    return is_covered_by_keys;
}

static void add_link(const MappingGenerator *generator, ConfigSection *section,
                     const ForeignKey *key)
{
    g_autoptr(GString) link = g_string_new(nullptr);
    g_autoptr(GString) target_key = g_string_new(nullptr);
    g_autoptr(GString) target_columns = g_string_new(nullptr);
    write_names(link, key->columns);
    g_string_append(link, " -> ");
    scanner_write_name(link, g_hash_table_lookup(generator->class_names, key->target));
    write_names(target_key, key->target->primary_key);
    write_names(target_columns, key->target_columns);
    if (!g_string_equal(target_key, target_columns))
        g_string_append_printf(link, "(%s)", target_columns->str);
    config_section_add(section, "link", link->str);
}

static void add_class(const MappingGenerator *generator, const CatalogTable *table)
{
    const char *name = g_hash_table_lookup(generator->class_names, table);
    ConfigSection *section = config_file_add(generator->file, "class", name);
    write_column_comment(section->text, table->columns);
    if (generator->has_multiple_databases)
        config_section_add(section, "database", generator->database->name);
    if (*table->schema != '\0')
        config_section_add(section, "schema", table->schema);
    config_section_add(section, "table", table->name);
    config_section_add(section, "kind", is_relation(generator, table) ? "relation" : "?");
    g_autoptr(GString) key = g_string_new(nullptr);
    write_names(key, table->primary_key);
    if (key->len > 0 && !is_relation(generator, table))
        config_section_add(section, "key", key->str);
    for (guint i = 0; i < table->foreign_keys->len; i++)
        add_link(generator, section, table->foreign_keys->pdata[i]);
}

char *mapping_generator_generate(const DatabaseDescription *databases, size_t n_databases)
{
    g_autoptr(ConfigFile) file = config_file_new("draft");
    g_autoptr(GHashTable) used_names =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) names = g_hash_table_new(nullptr, nullptr);
    for (size_t i = 0; i < n_databases; i++) {
        ConfigSection *section = config_file_add(file, "database", databases[i].name);
        for (GStrv pair = databases[i].settings; *pair != nullptr; pair += 2)
            config_section_add(section, pair[0], pair[1]);
    }
    for (size_t i = 0; i < n_databases; i++) {
        MappingGenerator generator = {file, &databases[i], n_databases > 1, names};
        assign_class_names(&generator, used_names);
        for (guint t = 0; t < databases[i].tables->len; t++)
            add_class(&generator, databases[i].tables->pdata[t]);
    }
    GString *text = g_string_new(preamble);
    for (guint i = 0; i < file->sections->len; i++)
        g_string_append_printf(text, "\n%s",
                               ((ConfigSection *)file->sections->pdata[i])->text->str);
    return g_string_free(text, false);
}
