#include "common/sources/connectors/database.h"

#include <inttypes.h>

#include "common/sources/connectors/concurrency_limiter.h"

struct Database {
    const Driver *driver;
    void *connection;
    char quote_character;
    bool in_snapshot;
};

static const Driver *select_driver(const char *address)
{
    if (g_str_has_prefix(address, "postgresql://") || g_str_has_prefix(address, "postgres://"))
        return &postgres_driver;
    return g_str_has_prefix(address, "odbc:") ? &odbc_driver : &sqlite_driver;
}

bool database_is_server(const char *address)
{
    return select_driver(address) != &sqlite_driver;
}

Database *database_new(const char *address)
{
    return g_memdup2(&(Database){select_driver(address), nullptr, '"', false}, sizeof(Database));
}

static bool ensure_connected(Database *database, const SourceRequest *request, GError **error)
{
    if (database->connection == nullptr)
        database->connection = database->driver->open(request, &database->quote_character, error);
    return database->connection != nullptr;
}

static void close_connection(Database *database)
{
    g_clear_pointer(&database->connection, database->driver->close);
    database->in_snapshot = false;
}

void database_free(Database *database)
{
    if (database != nullptr)
        close_connection(database);
    g_free(database);
}

bool database_query(Database *database, const SourceRequest *request, const char *sql,
                    const RowSink *sink, GError **error)
{
    g_autoptr(ConcurrencyPermit) permit = concurrency_limiter_acquire(request, error);
    g_autofree char *statement = driver_strip_semicolon(sql);
    bool ok = permit != nullptr && ensure_connected(database, request, error) &&
              database->driver->query(database->connection, request, statement, sink, error);
    if (!ok || (database->driver->get_fingerprint == nullptr && !database->in_snapshot))
        close_connection(database);
    return ok;
}

const ColumnType *database_get_column_types(const Database *database)
{
    const Driver *driver = database->driver;
    return driver->get_column_types != nullptr ? driver->get_column_types(database->connection)
                                               : nullptr;
}

char *database_get_fingerprint(Database *database, const SourceRequest *request, const char *sql)
{
    g_autofree char *statement = driver_strip_semicolon(sql);
    char *fingerprint = nullptr;
    /*
     * Allow a second attempt on a reused connection, because the server may have closed the
     * connection since its last use.
     */
    int n_attempts =
        database->driver->get_fingerprint == nullptr ? 0 : 1 + (database->connection != nullptr);
    while (
        n_attempts-- > 0 && ensure_connected(database, request, nullptr) &&
        !database->driver->get_fingerprint(database->connection, request, statement, &fingerprint))
        close_connection(database);
    return fingerprint;
}

static bool hash_row(void *checksum, Row row, [[maybe_unused]] GError **error)
{
    for (size_t i = 0; i < row.n_cells; i++) {
        g_checksum_update(checksum, (const guchar *)&row.cells[i].length, sizeof(size_t));
        g_checksum_update(checksum, (const guchar *)row.cells[i].text, (gssize)row.cells[i].length);
    }
    return true;
}

char *database_compute_digest(Database *database, const SourceRequest *request, const char *sql,
                              GError **error)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    return database_query(database, request, sql, &(RowSink){hash_row, hash_row, checksum}, error)
               ? g_strdup(g_checksum_get_string(checksum))
               : nullptr;
}

bool database_begin_snapshot(Database *database, const SourceRequest *request, GError **error)
{
    database->in_snapshot =
        ensure_connected(database, request, error) &&
        database->driver->set_snapshot(database->connection, request, true, error);
    if (!database->in_snapshot)
        close_connection(database);
    return database->in_snapshot;
}

void database_end_snapshot(Database *database, const SourceRequest *request)
{
    if (database->in_snapshot &&
        (database->driver->get_fingerprint == nullptr ||
         !database->driver->set_snapshot(database->connection, request, false, nullptr)))
        close_connection(database);
    database->in_snapshot = false;
}

bool database_list_keys(Database *database, const SourceRequest *request, const RowSink *sink,
                        GError **error)
{
    g_autoptr(ConcurrencyPermit) permit = concurrency_limiter_acquire(request, error);
    return permit != nullptr &&
           database->driver->list_keys(database->connection, request, sink, error);
}

char *database_quote_identifier(const Database *database, const char *name)
{
    g_autoptr(GString) escaped_name = g_string_new(name);
    char quote = database->quote_character;
    g_string_replace(escaped_name, (char[]){quote, '\0'}, (char[]){quote, quote, '\0'}, 0);
    return g_strdup_printf("%c%s%c", quote, escaped_name->str, quote);
}

char *database_format_table_name(const Database *database, const char *schema, const char *name)
{
    g_autofree char *table = database_quote_identifier(database, name);
    if (schema == nullptr || *schema == '\0')
        return g_steal_pointer(&table);
    g_autofree char *quoted_schema = database_quote_identifier(database, schema);
    return g_strconcat(quoted_schema, ".", table, nullptr);
}

char *database_format_select(const Database *database, const char *select_list, const char *sql,
                             const char *column, const char *comparison, int64_t value)
{
    g_autofree char *table = driver_format_subquery(sql);
    g_autofree char *name = database_quote_identifier(database, column);
    return g_strdup_printf("SELECT %s FROM %s WHERE q.%s %s %" PRId64, select_list, table, name,
                           comparison, value);
}

char *database_format_count_up_to(const Database *database, const char *sql, const char *column,
                                  int64_t value)
{
    if (database->driver != &sqlite_driver)
        return database_format_select(database, "COUNT(*)", sql, column, "<=", value);
    /* SQLite evaluates a COUNT(*) without a condition per page instead of per row. */
    g_autofree char *table = driver_format_subquery(sql);
    g_autofree char *later_count =
        database_format_select(database, "COUNT(*)", sql, column, ">", value);
    return g_strdup_printf("SELECT (SELECT COUNT(*) FROM %s) - (%s)", table, later_count);
}
