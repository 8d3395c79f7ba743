#include "proxy/delivery/table_rows.h"

#include "common/base/error.h"
#include "common/formats/value_format.h"

/* A temporary database, which provides SQLite's JSON functions. */
static const StoreSchema parser_schema = {"json", 1, "", .is_rebuildable = true};

/* Adds to `fields` each member of the JSON object `json` except `excluded_key`, as SQL text. */
static void read_fields(Transaction *parser, const char *json, const char *excluded_key,
                        GHashTable *fields)
{
    /* A real number is extracted in its original notation, so that it loses no digits. */
    sqlite3_stmt *members = store_query(parser,
                                        "SELECT key, iif(type = 'real', ?1 -> fullkey, value)"
                                        " FROM json_each(?1) WHERE key IS NOT ?2",
                                        "tt", json, excluded_key);
    while (store_next_row(parser, members))
        g_hash_table_insert(fields, g_strdup(store_get_text(members, 0)),
                            g_strdup(store_get_text(members, 1)));
}

static GHashTable *create_field_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* Returns the fields that all rows of `delivery` share. */
static GHashTable *read_shared_fields(Transaction *parser, const Delivery *delivery)
{
    GHashTable *fields = create_field_table();
    if (delivery->rows_key != nullptr)
        read_fields(parser, delivery->body, delivery->rows_key, fields);
    g_hash_table_insert(fields, g_strdup(DELIVERY_ID_COLUMN), g_strdup(delivery->id));
    g_hash_table_insert(fields, g_strdup("delivery_time"), value_format_time(delivery->created_us));
    g_hash_table_insert(fields, g_strdup("delivery_source"),
                        g_strconcat(delivery->user, "/", delivery->source, nullptr));
    return fields;
}

/* Checks that `column_names` includes the columns without which the rows could be misread. */
static bool check_required_columns(GHashTable *shared_fields, GStrv column_names, GError **error)
{
    const struct {
        const char *name, *purpose;
        bool is_required;
    } columns[] = {
        {DELIVERY_ID_COLUMN, "prevent duplicates", true},
        {"complete", "mark an incomplete result",
         g_strcmp0(g_hash_table_lookup(shared_fields, "complete"), "0") == 0},
        {"privacy", "mark estimates", g_hash_table_contains(shared_fields, "privacy")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        if (columns[i].is_required &&
            !g_strv_contains((const char *const *)column_names, columns[i].name))
            return error_set(error, ERROR_BAD_CONFIG,
                             "the table lacks the column %s, which is required to %s; add it",
                             columns[i].name, columns[i].purpose);
    }
    return true;
}

/* Adds to `table` each of `column_names` that is a field of a row or in `shared_fields`. */
static bool add_columns(DataTable *table, Transaction *parser, const char *rows_json,
                        GHashTable *shared_fields, GStrv column_names, GError **error)
{
    g_autoptr(GHashTable) row_keys = create_field_table();
    if (store_execute_sql(parser, "SELECT count(*) FROM json_each(?) WHERE type != 'object'", "t",
                          rows_json) > 0)
        return error_set(error, ERROR_BAD_DATA,
                         "each row for a table must have the column names as keys");
    sqlite3_stmt *keys = store_query(
        parser, "SELECT DISTINCT field.key FROM json_each(?) row, json_each(row.value) field", "t",
        rows_json);
    while (store_next_row(parser, keys))
        g_hash_table_insert(row_keys, g_strdup(store_get_text(keys, 0)), nullptr);
    bool has_matching_field = g_hash_table_size(row_keys) == 0;
    for (GStrv name = column_names; *name != nullptr; name++) {
        has_matching_field |= g_hash_table_contains(row_keys, *name);
        if (g_hash_table_contains(row_keys, *name) || g_hash_table_contains(shared_fields, *name))
            data_table_add_column(table, *name, CELL_TYPE_TEXT);
    }
    return has_matching_field ||
           error_set(error, ERROR_BAD_CONFIG,
                     "no column of the table matches a field of the rows; name the columns "
                     "after the fields");
}

static void add_rows(DataTable *table, Transaction *parser, const char *rows_json,
                     GHashTable *shared_fields, const Budget *budget)
{
    sqlite3_stmt *rows = store_query(parser, "SELECT value FROM json_each(?)", "t", rows_json);
    while (!budget_is_stopped(budget) && store_next_row(parser, rows)) {
        g_autoptr(GHashTable) row_fields = create_field_table();
        read_fields(parser, store_get_text(rows, 0), nullptr, row_fields);
        for (size_t i = 0; i < table->n_columns; i++) {
            const char *name = table->columns[i].name;
            /* A row cannot override the columns that identify its delivery. */
            bool is_shared =
                !g_hash_table_contains(row_fields, name) ||
                (g_str_has_prefix(name, "delivery_") && g_hash_table_contains(shared_fields, name));
            data_table_add_text(table,
                                g_hash_table_lookup(is_shared ? shared_fields : row_fields, name));
        }
    }
}

DataTable *table_rows_build(const Delivery *delivery, GStrv column_names, Budget *budget,
                            GError **error)
{
    g_autoptr(Store) store = store_open(nullptr, &parser_schema, error);
    if (store == nullptr)
        return nullptr;
    g_autoptr(Transaction) parser = store_begin_transaction(store, STORE_READ);
    g_autoptr(GHashTable) shared_fields = read_shared_fields(parser, delivery);
    sqlite3_stmt *row_array = store_query(
        parser,
        "SELECT CASE WHEN ?2 IS NOT NULL THEN ?1 -> ?2 WHEN json_type(?1) = 'array' THEN ?1"
        " ELSE json_array(json(?1)) END",
        "tt", delivery->body, delivery->rows_key);
    const char *rows_json = store_next_row(parser, row_array) ? store_get_text(row_array, 0) : "[]";
    g_autoptr(DataTable) table = data_table_new("rows", nullptr, budget);
    if (!check_required_columns(shared_fields, column_names, error) ||
        !add_columns(table, parser, rows_json, shared_fields, column_names, error))
        return nullptr;
    add_rows(table, parser, rows_json, shared_fields, budget);
    return budget_check(budget, error) && store_check_status(parser, error)
               ? g_steal_pointer(&table)
               : nullptr;
}
