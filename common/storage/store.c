#include "common/storage/store.h"

#include <xxhash.h>

#include "common/base/error.h"
#include "common/storage/store_private.h"

enum { MAX_IDLE_CONNECTIONS = 16 };

bool store_report_corruption(const Store *store, const char *detail, GError **error)
{
    if (store->schema->is_rebuildable)
        return error_set(error, ERROR_IO,
                         "%s is corrupt (%s); the daemon rebuilds the file at startup",
                         store->label, detail);
    return error_set(error, ERROR_IO,
                     "%s is corrupt (%s); stop the daemon, move %s* to another directory to start "
                     "with an empty database, and restore a backup if one exists",
                     store->label, detail, store->label);
}

bool store_record_status(Transaction *transaction, int sqlite_code)
{
    if (transaction->failure != nullptr)
        return false;
    if (sqlite_code == SQLITE_OK || sqlite_code == SQLITE_ROW || sqlite_code == SQLITE_DONE)
        return true;
    sqlite3 *connection = transaction->connection;
    int system_errno = sqlite_code == SQLITE_IOERR ? sqlite3_system_errno(connection) : 0;
    const char *detail = system_errno != 0                            ? g_strerror(system_errno)
                         : sqlite3_errcode(connection) == sqlite_code ? sqlite3_errmsg(connection)
                                                                      : sqlite3_errstr(sqlite_code);
    transaction->failure_code = sqlite_code == SQLITE_NOTADB ? SQLITE_CORRUPT : sqlite_code;
    if (transaction->failure_code == SQLITE_CORRUPT)
        return store_report_corruption(transaction->store, detail, &transaction->failure);
    return error_set(&transaction->failure, ERROR_IO, "cannot %s %s: %s",
                     transaction->access == STORE_READ ? "read" : "write",
                     transaction->store->label, detail);
}

bool store_run_script(Transaction *transaction, const char *sql)
{
    return transaction->failure == nullptr &&
           store_record_status(
               transaction, sqlite3_exec(transaction->connection, sql, nullptr, nullptr, nullptr));
}

int64_t store_compute_checksum(const void *bytes, size_t size)
{
    return (int64_t)XXH3_64bits(bytes, size);
}

/* Implements the SQL function checksum(BLOB). */
static void evaluate_checksum_sql(sqlite3_context *context, int, sqlite3_value **arguments)
{
    const void *bytes = sqlite3_value_blob(arguments[0]);
    size_t size = (size_t)sqlite3_value_bytes(arguments[0]);
    if (bytes == nullptr && size > 0)
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_int64(context, store_compute_checksum(bytes, size));
}

bool store_get_verified_blob(sqlite3_stmt *row, int column, const void **bytes, size_t *size)
{
    *bytes = sqlite3_column_blob(row, column);
    *size = *bytes != nullptr ? (size_t)sqlite3_column_bytes(row, column) : 0;
    return store_compute_checksum(*bytes, *size) == sqlite3_column_int64(row, column + 1);
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

static Transaction *open_connection(Store *store, StoreAccess access)
{
    Transaction *transaction = g_new(Transaction, 1);
    *transaction = (Transaction){
        .store = store,
        .statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize_statement),
        .access = access};
    if (store_record_status(
            transaction, sqlite3_open_v2(store->path, &transaction->connection,
                                         SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr))) {
        sqlite3_busy_timeout(transaction->connection, STORE_BUSY_TIMEOUT_MS);
        /*
         * SQLite ignores the size hint that store_preallocate_file() passes unless a chunk size is
         * set.
         */
        sqlite3_file_control(transaction->connection, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){512});
        store_record_status(transaction,
                            sqlite3_create_function(transaction->connection, "checksum", 1,
                                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr,
                                                    evaluate_checksum_sql, nullptr, nullptr));
    }
    store_run_script(transaction, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;"
                                  "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON");
    store_run_script(transaction, store->schema->is_durable ? "PRAGMA synchronous = FULL"
                                                            : "PRAGMA synchronous = NORMAL");
    return transaction;
}

static void close_connection(void *data)
{
    Transaction *transaction = data;
    g_hash_table_unref(transaction->statements);
    sqlite3_close(transaction->connection);
    g_clear_error(&transaction->failure);
    g_free(transaction);
}

Transaction *store_begin_transaction(Store *store, StoreAccess access)
{
    if (access != STORE_READ)
        pthread_mutex_lock(&store->write_lock);
    pthread_mutex_lock(&store->lock);
    GPtrArray *idle_connections = store->idle_connections;
    Transaction *transaction =
        idle_connections->len > 0
            ? g_ptr_array_steal_index(idle_connections, idle_connections->len - 1)
            : nullptr;
    pthread_mutex_unlock(&store->lock);
    if (transaction == nullptr)
        transaction = open_connection(store, access);
    transaction->access = access;
    transaction->context = nullptr;
    if (access != STORE_READ)
        store_prepare_write(transaction);
    store_execute_sql(transaction, access == STORE_READ ? "BEGIN" : "BEGIN IMMEDIATE", "");
    return transaction;
}

void store_reset_statements(const Transaction *transaction)
{
    GHashTableIter iter;
    void *statement = nullptr;
    g_hash_table_iter_init(&iter, transaction->statements);
    while (g_hash_table_iter_next(&iter, nullptr, &statement))
        sqlite3_reset(statement);
}

void store_end_transaction(Transaction *transaction)
{
    if (transaction == nullptr)
        return;
    Store *store = transaction->store;
    bool is_writer = transaction->access != STORE_READ;
    store_reset_statements(transaction);
    if (transaction->failure == nullptr && !sqlite3_get_autocommit(transaction->connection))
        store_execute_sql(transaction, "ROLLBACK", "");
    if (is_writer)
        store_finish_write(transaction);

    /*
     * A failed connection is closed instead of pooled, because closing rolls back a transaction in
     * any state.
     */
    pthread_mutex_lock(&store->lock);
    bool is_pooled =
        transaction->failure == nullptr && store->idle_connections->len < MAX_IDLE_CONNECTIONS;
    if (is_pooled)
        g_ptr_array_add(store->idle_connections, transaction);
    pthread_mutex_unlock(&store->lock);
    if (!is_pooled)
        close_connection(transaction);
    if (is_writer)
        pthread_mutex_unlock(&store->write_lock);
}

static sqlite3_stmt *prepare_statement(Transaction *transaction, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(transaction->statements, sql);
    if (statement != nullptr)
        sqlite3_reset(statement);
    else if (store_record_status(transaction, sqlite3_prepare_v3(transaction->connection, sql, -1,
                                                                 SQLITE_PREPARE_PERSISTENT,
                                                                 &statement, nullptr)))
        g_hash_table_insert(transaction->statements, g_strdup(sql), statement);
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int position, char type, va_list *values)
{
    if (type == 'i')
        return sqlite3_bind_int64(statement, position, va_arg(*values, int64_t));
    if (type == 'd')
        return sqlite3_bind_double(statement, position, va_arg(*values, double));
    const char *bytes = va_arg(*values, const char *);
    if (type == 't')
        return sqlite3_bind_text(statement, position, bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, position, bytes != nullptr ? bytes : "",
                               va_arg(*values, size_t), SQLITE_STATIC);
}

static sqlite3_stmt *prepare_and_bind(Transaction *transaction, const char *sql,
                                      const char *argument_types, va_list *values)
{
    sqlite3_stmt *statement =
        transaction->failure == nullptr ? prepare_statement(transaction, sql) : nullptr;
    for (int i = 0; statement != nullptr && argument_types[i] != '\0'; i++) {
        if (!store_record_status(transaction,
                                 bind_value(statement, i + 1, argument_types[i], values)))
            return nullptr;
    }
    return statement;
}

sqlite3_stmt *store_query(Transaction *transaction, const char *sql, const char *argument_types,
                          ...)
{
    va_list values;
    va_start(values, argument_types);
    sqlite3_stmt *rows = prepare_and_bind(transaction, sql, argument_types, &values);
    va_end(values);
    return rows;
}

bool store_next_row(Transaction *transaction, sqlite3_stmt *rows)
{
    if (transaction->failure != nullptr)
        return false;
    int code = sqlite3_step(rows);
    return store_record_status(transaction, code) && code == SQLITE_ROW;
}

int64_t store_execute_sql(Transaction *transaction, const char *sql, const char *argument_types,
                          ...)
{
    va_list values;
    va_start(values, argument_types);
    sqlite3_stmt *rows = prepare_and_bind(transaction, sql, argument_types, &values);
    va_end(values);
    if (!store_next_row(transaction, rows))
        return 0;
    int64_t first_value = sqlite3_column_int64(rows, 0);
    while (store_next_row(transaction, rows))
        continue;
    return first_value;
}

bool store_check_status(const Transaction *transaction, GError **error)
{
    if (transaction->failure != nullptr)
        g_propagate_error(error, g_error_copy(transaction->failure));
    return transaction->failure == nullptr;
}

bool store_commit(Transaction *transaction, GError **error)
{
    store_reset_statements(transaction);
    if (transaction->access != STORE_READ)
        store_preallocate_file(transaction);
    store_execute_sql(transaction, "COMMIT", "");
    return store_check_status(transaction, error);
}

void store_set_context(Transaction *transaction, void *context)
{
    transaction->context = context;
}

void *store_get_context(const Transaction *transaction)
{
    return transaction->context;
}

sqlite3 *store_get_connection(const Transaction *transaction)
{
    return transaction->connection;
}

Store *store_new(const char *directory, const StoreSchema *schema)
{
    Store *store = g_new(Store, 1);
    *store =
        (Store){.schema = schema,
                .directory = g_strdup(directory),
                .path = directory != nullptr ? g_strdup_printf("%s/%s.db", directory, schema->name)
                                             : g_strdup(""),
                .label = g_strdup_printf("%s.db", schema->name),
                .write_lock = PTHREAD_MUTEX_INITIALIZER,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .idle_connections = g_ptr_array_new_with_free_func(close_connection)};
    return store;
}

void store_free(Store *store)
{
    if (store == nullptr)
        return;
    g_ptr_array_unref(store->idle_connections);
    g_clear_pointer(&store->pinned_connection, close_connection);
    g_free(store->directory);
    g_free(store->path);
    g_free(store->label);
    g_free(store);
}
