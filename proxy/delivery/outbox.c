#include "proxy/delivery/outbox.h"

enum { MAX_HISTORY_ROWS = 1000 };

/* The body is in a separate table, so that recording an attempt does not rewrite it. */
static const StoreSchema outbox_schema = {
    "deliveries", 1,
    "CREATE TABLE delivery (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
    " destination TEXT NOT NULL, user TEXT NOT NULL, source TEXT NOT NULL, dataset TEXT,"
    " rows_key TEXT, is_html INTEGER NOT NULL, created_us INTEGER NOT NULL,"
    " bytes INTEGER NOT NULL, state TEXT NOT NULL DEFAULT 'pending',"
    " attempts INTEGER NOT NULL DEFAULT 0, next_attempt_us INTEGER NOT NULL DEFAULT 0, error TEXT);"
    "CREATE INDEX delivery_by_state ON delivery (state, destination);"
    "CREATE TABLE body (id TEXT PRIMARY KEY REFERENCES delivery (id) ON DELETE CASCADE,"
    " content TEXT NOT NULL);"
    "CREATE TRIGGER erase_body AFTER UPDATE OF state ON delivery WHEN new.state != 'pending'"
    " BEGIN DELETE FROM body WHERE id = new.id; END;"
    "CREATE TABLE subscription (destination TEXT PRIMARY KEY, cursor INTEGER NOT NULL);",
    .is_durable = true};

/* A delivery that outbox_find_due_delivery() has read, with the storage of its strings. */
typedef struct {
    Delivery delivery;
    GStringChunk *strings;
} LoadedDelivery;

void delivery_free(Delivery *delivery)
{
    if (delivery != nullptr)
        g_string_chunk_free(((LoadedDelivery *)delivery)->strings);
    g_free(delivery);
}

Store *outbox_open(const char *directory, bool is_required, GError **error)
{
    return store_open(is_required || store_exists(directory, &outbox_schema) ? directory : nullptr,
                      &outbox_schema, error);
}

void outbox_insert_delivery(Transaction *transaction, const Delivery *delivery)
{
    store_execute_sql(transaction,
                      "INSERT INTO delivery (id, destination, user, source, dataset, rows_key,"
                      " is_html, created_us, bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      "ttttttiii", delivery->id, delivery->destination, delivery->user,
                      delivery->source, delivery->dataset, delivery->rows_key,
                      (int64_t)delivery->is_html, g_get_real_time(),
                      (int64_t)strlen(delivery->body));
    store_execute_sql(transaction, "INSERT INTO body VALUES (?, ?)", "tt", delivery->id,
                      delivery->body);
}

uint64_t outbox_get_queued_bytes(Transaction *transaction, const char *destination)
{
    return (uint64_t)store_execute_sql(
        transaction, "SELECT sum(bytes) FROM delivery WHERE state = 'pending' AND destination = ?",
        "t", destination);
}

uint64_t outbox_count_pending(Transaction *transaction)
{
    return (uint64_t)store_execute_sql(transaction,
                                       "SELECT count(*) FROM delivery WHERE state = 'pending'", "");
}

Delivery *outbox_find_due_delivery(Transaction *transaction, const char *destination,
                                   int64_t max_delay_us)
{
    sqlite3_stmt *row = store_query(
        transaction,
        "SELECT id, destination, user, source, dataset, content, rows_key, is_html, created_us,"
        " attempts FROM delivery JOIN body USING (id) WHERE state = 'pending' AND destination = ?1"
        " AND next_attempt_us NOT BETWEEN ?2 AND ?2 + ?3 ORDER BY number LIMIT 1",
        "tii", destination, g_get_real_time(), max_delay_us);
    if (!store_next_row(transaction, row))
        return nullptr;
    LoadedDelivery *loaded_delivery = g_new0(LoadedDelivery, 1);
    loaded_delivery->strings = g_string_chunk_new(1);
    Delivery *delivery = &loaded_delivery->delivery;
    const char **text_fields[] = {&delivery->id,      &delivery->destination, &delivery->user,
                                  &delivery->source,  &delivery->dataset,     &delivery->body,
                                  &delivery->rows_key};
    int column = 0;
    for (; column < (int)G_N_ELEMENTS(text_fields); column++) {
        const char *text = store_get_text(row, column);
        if (text != nullptr)
            *text_fields[column] = g_string_chunk_insert(loaded_delivery->strings, text);
    }
    delivery->is_html = sqlite3_column_int(row, column++) != 0;
    delivery->created_us = sqlite3_column_int64(row, column++);
    delivery->attempt_count = sqlite3_column_int64(row, column);
    return delivery;
}

void outbox_record_attempt(Transaction *transaction, const Delivery *delivery,
                           const GError *failure, int64_t next_attempt_us)
{
    const char *state = failure == nullptr     ? "delivered"
                        : next_attempt_us != 0 ? "pending"
                                               : "failed";
    /* Only the first line is stored, because the others may quote data or a server's response. */
    g_autofree char *message =
        failure != nullptr ? g_strndup(failure->message, strcspn(failure->message, "\n")) : nullptr;
    store_execute_sql(transaction,
                      "UPDATE delivery SET state = ?1, attempts = attempts + 1, error = ?2,"
                      " next_attempt_us = ?3 WHERE id = ?4 AND (state = 'pending' OR ?2 IS NULL)",
                      "ttit", state, message, next_attempt_us, delivery->id);
    store_execute_sql(transaction,
                      "DELETE FROM delivery WHERE number IN (SELECT number FROM delivery"
                      " WHERE state != 'pending' AND destination = ?"
                      " ORDER BY number DESC LIMIT -1 OFFSET ?)",
                      "ti", delivery->destination, (int64_t)MAX_HISTORY_ROWS);
}

GStrv outbox_list_destinations(Transaction *transaction)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT DISTINCT destination FROM delivery WHERE state = 'pending'", "");
    while (store_next_row(transaction, rows))
        g_strv_builder_add(names, store_get_text(rows, 0));
    return g_strv_builder_end(names);
}

int outbox_cancel_deliveries(Transaction *transaction, const char *destination, const char *dataset,
                             const char *reason)
{
    sqlite3_stmt *rows = store_query(
        transaction,
        "UPDATE delivery SET state = 'cancelled', error = ?, next_attempt_us = 0"
        " WHERE state = 'pending' AND (destination = ? OR dataset = ?) RETURNING number",
        "ttt", reason, destination, dataset);
    int cancelled_count = 0;
    while (store_next_row(transaction, rows))
        cancelled_count++;
    return cancelled_count;
}

void outbox_delete_user_deliveries(Transaction *transaction, const char *user)
{
    store_execute_sql(transaction, "DELETE FROM delivery WHERE user = ?", "t", user);
}

DataTable *outbox_list_deliveries(Transaction *transaction, const char *user, Budget *budget)
{
    DataTable *table = data_table_new("deliveries", delivery_columns, budget);
    sqlite3_stmt *rows = store_query(
        transaction,
        "SELECT id, destination, user, source,"
        " strftime('%Y-%m-%dT%H:%M:%SZ', created_us / 1000000, 'unixepoch'), state, attempts,"
        " strftime('%Y-%m-%dT%H:%M:%SZ', nullif(next_attempt_us, 0) / 1000000, 'unixepoch'), error"
        " FROM delivery WHERE user = coalesce(?, user) ORDER BY number",
        "t", user);
    while (store_next_row(transaction, rows)) {
        for (int column = 0; column < N_DELIVERY_COLUMNS; column++)
            data_table_add_text(table, store_get_text(rows, column));
    }
    return table;
}

int64_t outbox_get_cursor(Transaction *transaction, const char *destination)
{
    return store_execute_sql(
        transaction, "SELECT coalesce(max(cursor), -1) FROM subscription WHERE destination = ?",
        "t", destination);
}

void outbox_set_cursor(Transaction *transaction, const char *destination, int64_t cursor)
{
    store_execute_sql(transaction, "REPLACE INTO subscription VALUES (?, ?)", "ti", destination,
                      cursor);
}

void outbox_delete_cursors(Transaction *transaction)
{
    store_execute_sql(transaction, "DELETE FROM subscription", "");
}
