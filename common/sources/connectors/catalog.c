#include "common/sources/connectors/catalog.h"

typedef struct {
    GPtrArray *tables;
    GHashTable *tables_by_name;
    GHashTable *foreign_keys; /* Maps table and constraint name to ForeignKey. */
    /*
     * The rows that describe key columns, as arrays of strings. These rows are processed last,
     * because a foreign key may refer to a table that is listed later.
     */
    GPtrArray *key_rows;
} CatalogBuilder;

static void free_foreign_key(void *data)
{
    ForeignKey *key = data;
    g_ptr_array_unref(key->columns);
    g_ptr_array_unref(key->target_columns);
    g_free(key);
}

static void free_table(void *data)
{
    CatalogTable *table = data;
    g_free(table->schema);
    g_free(table->name);
    g_ptr_array_unref(table->columns);
    g_ptr_array_unref(table->primary_key);
    g_ptr_array_unref(table->foreign_keys);
    g_free(table);
}

static GPtrArray *name_list_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

static char *make_table_key(const char *schema, const char *name)
{
    return g_strdup_printf("%zu %s %s", strlen(schema), schema, name);
}

static CatalogTable *find_table(const CatalogBuilder *builder, const char *schema, const char *name)
{
    g_autofree char *table_key = make_table_key(schema, name);
    return g_hash_table_lookup(builder->tables_by_name, table_key);
}

static bool append_cell_strings(void *names, Row row, [[maybe_unused]] GError **error)
{
    for (size_t i = 0; i < row.n_cells; i++)
        g_ptr_array_add(names, g_strndup(row.cells[i].text, row.cells[i].length));
    return true;
}

static bool add_catalog_row(void *context, Row row, GError **error)
{
    CatalogBuilder *builder = context;
    g_autoptr(GPtrArray) texts = name_list_new();
    append_cell_strings(texts, row, error);
    const char *const *cells = (const char *const *)texts->pdata;
    if (*cells[KEY_CELL_COLUMN] != '\0') {
        g_ptr_array_add(builder->key_rows, g_steal_pointer(&texts));
        return true;
    }
    CatalogTable *table = g_new(CatalogTable, 1);
    *table = (CatalogTable){g_strdup(cells[KEY_CELL_SCHEMA]), g_strdup(cells[KEY_CELL_TABLE]),
                            name_list_new(), name_list_new(),
                            g_ptr_array_new_with_free_func(free_foreign_key)};
    g_ptr_array_add(builder->tables, table);
    g_hash_table_insert(builder->tables_by_name, make_table_key(table->schema, table->name), table);
    return true;
}

static void add_key_column(CatalogBuilder *builder, const char *const *cells)
{
    CatalogTable *table = find_table(builder, cells[KEY_CELL_SCHEMA], cells[KEY_CELL_TABLE]);
    const CatalogTable *target =
        find_table(builder, cells[KEY_CELL_TARGET_SCHEMA], cells[KEY_CELL_TARGET_TABLE]);
    if (table != nullptr && *cells[KEY_CELL_TARGET_TABLE] == '\0')
        g_ptr_array_add(table->primary_key, g_strdup(cells[KEY_CELL_COLUMN]));
    if (table == nullptr || target == nullptr || *cells[KEY_CELL_TARGET_COLUMN] == '\0')
        return;
    g_autofree char *name =
        g_strdup_printf("%p %s", (void *)table, cells[KEY_CELL_CONSTRAINT_NAME]);
    ForeignKey *key = g_hash_table_lookup(builder->foreign_keys, name);
    if (key == nullptr) {
        key = g_memdup2(&(ForeignKey){target, name_list_new(), name_list_new()}, sizeof *key);
        g_ptr_array_add(table->foreign_keys, key);
        g_hash_table_insert(builder->foreign_keys, g_steal_pointer(&name), key);
    }
    g_ptr_array_add(key->columns, g_strdup(cells[KEY_CELL_COLUMN]));
    g_ptr_array_add(key->target_columns, g_strdup(cells[KEY_CELL_TARGET_COLUMN]));
}

static int find_first_column_index(const ForeignKey *key, GPtrArray *columns)
{
    guint index = 0;
    g_ptr_array_find_with_equal_func(columns, key->columns->pdata[0], g_str_equal, &index);
    return (int)index;
}

static int compare_foreign_keys(const void *a, const void *b, void *columns)
{
    return find_first_column_index(*(ForeignKey *const *)a, columns) -
           find_first_column_index(*(ForeignKey *const *)b, columns);
}

static bool read_columns(CatalogTable *table, Database *database, const SourceRequest *request,
                         GError **error)
{
    g_autofree char *name = database_format_table_name(database, table->schema, table->name);
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s WHERE 1 = 0", name);
    if (!database_query(database, request, sql,
                        &(RowSink){append_cell_strings, driver_ignore_row, table->columns},
                        error)) {
        g_prefix_error(error, "table %s in ", name);
        return false;
    }
    g_ptr_array_sort_with_data(table->foreign_keys, compare_foreign_keys, table->columns);
    return true;
}

GPtrArray *catalog_read(Database *database, const SourceRequest *request, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(free_table);
    g_autoptr(GHashTable) tables_by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) foreign_keys =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    CatalogBuilder builder = {tables, tables_by_name, foreign_keys, rows};
    bool ok = database_begin_snapshot(database, request, error) &&
              database_list_keys(database, request,
                                 &(RowSink){driver_ignore_row, add_catalog_row, &builder}, error);
    for (guint i = 0; ok && i < rows->len; i++)
        add_key_column(&builder, (const char *const *)((GPtrArray *)rows->pdata[i])->pdata);
    for (guint i = 0; ok && i < tables->len; i++)
        ok = read_columns(tables->pdata[i], database, request, error);
    database_end_snapshot(database, request);
    return ok ? g_steal_pointer(&tables) : nullptr;
}
