#include "common/sources/duckdb_session.h"

#include "common/base/dynamic_loader.h"
#include "common/base/error.h"
#include "common/sources/parquet_directory.h"
#include "common/text/rows.h"

LIBRARY_DEFINE(duckdb, "libduckdb.so", CONDA_PACKAGE_PREFIX "libduckdb>=1.5", DUCKDB_FUNCTIONS);

/* With one thread, DuckDB starts no threads, and runs each query in the thread that fetches it. */
static const char *const startup_settings[][2] = {
    {"threads", "1"},
    {"autoinstall_known_extensions", "false"},
    {"autoload_known_extensions", "false"},
    {"allow_community_extensions", "false"},
    {"allow_persistent_secrets", "false"},
    {"enable_external_file_cache", "false"},
    {"temp_directory", ""},
};

static bool set_duckdb_error(const DuckSession *session, const char *message, GError **error)
{
    message = message != nullptr ? message : "";
    if (g_str_has_prefix(message, "Out of Memory"))
        return error_set(error, ERROR_MEMORY_LIMIT,
                         "%s: decoding the Parquet data exceeds the memory limit; raise max-memory",
                         session->file->name);
    error_set(error, ERROR_BAD_DATA, "%s: the Parquet data is truncated, corrupt or encrypted",
              session->file->name);
    return error_append_cell(error, "DuckDB", (Cell){message, strcspn(message, "\n")});
}

static bool open_database(DuckSession *session, size_t memory_limit_bytes)
{
    DuckHandle config = nullptr;
    g_autofree char *memory_limit =
        g_strdup_printf("%zuKiB", MIN(memory_limit_bytes >> 10, INT32_MAX));
    bool ok = duckdb.duckdb_create_config(&config) == 0 &&
              duckdb.duckdb_set_config(config, "max_memory", memory_limit) == 0;
    for (size_t i = 0; ok && i < G_N_ELEMENTS(startup_settings); i++)
        ok = duckdb.duckdb_set_config(config, startup_settings[i][0], startup_settings[i][1]) == 0;
    ok = ok && duckdb.duckdb_open_ext(nullptr, &session->database, config, nullptr) == 0;
    duckdb.duckdb_destroy_config(&config);
    return ok;
}

static bool restrict_access(const DuckSession *session)
{
    DuckHandle connection = nullptr;
    g_autofree char *sql =
        g_strdup_printf("SET allowed_paths = %s; SET enable_external_access = false; "
                        "SET allowed_configs = ['streaming_buffer_size']; "
                        "SET lock_configuration = true",
                        session->path_list_sql);
    bool ok = duckdb.duckdb_connect(session->database, &connection) == 0 &&
              duckdb.duckdb_query(connection, sql, nullptr) == 0;
    duckdb.duckdb_disconnect(&connection);
    return ok;
}

/* Sets the fields of `session` that describe the paths of `session->file` in SQL. */
static bool format_source_sql(DuckSession *session, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", session->file->fd);
    session->is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (!session->is_directory) {
        session->path_list_sql = g_strdup_printf("['%s']", path);
        session->table_sql = g_strdup_printf("read_parquet('%s')", path);
        return true;
    }
    g_auto(GStrv) part_paths = parquet_directory_list_parts(path, session->file->name, error);
    if (part_paths == nullptr)
        return false;
    GString *list_sql = g_string_new("[");
    for (GStrv part_path = part_paths; *part_path != nullptr; part_path++) {
        g_autoptr(GString) escaped_path = g_string_new(*part_path);
        g_string_replace(escaped_path, "'", "''", 0);
        g_string_append_printf(list_sql, "'%s/%s'%c", path, escaped_path->str,
                               part_path[1] != nullptr ? ',' : ']');
    }
    session->path_list_sql = g_string_free(list_sql, false);
    /* Partition values remain text, so that 007 is not read as 7. */
    session->table_sql =
        g_strdup_printf("read_parquet(%s, union_by_name = true, hive_partitioning = true, "
                        "hive_types_autocast = false)",
                        session->path_list_sql);
    return true;
}

bool duck_session_open(DuckSession *session, const TextFile *file, size_t memory_limit_bytes,
                       Budget *budget, GError **error)
{
    session->file = file;
    if (!format_source_sql(session, error))
        return false;
    if (!dynamic_loader_load(&duckdb_library, error)) {
        g_prefix_error(error, "%s is in Parquet format: ", file->name);
        return false;
    }
    session->reserved_memory = budget_alloc(budget, memory_limit_bytes, 1);
    if (session->reserved_memory == nullptr)
        return budget_check(budget, error);
    return (open_database(session, memory_limit_bytes) && restrict_access(session)) ||
           error_set(error, ERROR_BAD_CONFIG,
                     "cannot start DuckDB with restricted access to read %s; check that libduckdb "
                     "is version 1.5 or later, and raise max-memory",
                     file->name);
}

void duck_session_close(DuckSession *session)
{
    if (session->database != nullptr)
        duckdb.duckdb_close(&session->database);
    budget_free(session->reserved_memory);
    g_free(session->table_sql);
    g_free(session->path_list_sql);
}

bool duck_query_start(DuckQuery *query, const DuckSession *session, const char *sql, GError **error)
{
    query->session = session;
    /* With the default buffer size, DuckDB decodes many more rows than a sample uses. */
    if (duckdb.duckdb_connect(session->database, &query->connection) != 0 ||
        duckdb.duckdb_query(query->connection, "SET streaming_buffer_size = '32KB'", nullptr) != 0)
        return error_set(error, ERROR_INTERNAL, "cannot connect to the in-memory DuckDB instance");
    duckdb.duckdb_connection_get_arrow_options(query->connection, &query->arrow_options);
    if (duckdb.duckdb_prepare(query->connection, sql, &query->statement) != 0)
        return set_duckdb_error(session, duckdb.duckdb_prepare_error(query->statement), error);
    if (duckdb.duckdb_execute_prepared_streaming(query->statement, &query->result) != 0)
        return set_duckdb_error(session, duckdb.duckdb_result_error(&query->result), error);
    query->column_count = duckdb.duckdb_column_count(&query->result);
    query->columns = g_new0(struct ArrowArray *, query->column_count);
    query->views = g_new0(DuckVectorView, query->column_count);
    return true;
}

static void release_batch(DuckQuery *query)
{
    if (query->converted_chunk.release != nullptr)
        query->converted_chunk.release(&query->converted_chunk);
    query->converted_chunk = (struct ArrowArray){};
    duckdb.duckdb_destroy_data_chunk(&query->chunk);
    query->row_count = 0;
}

void duck_query_close(DuckQuery *query)
{
    if (query->connection == nullptr)
        return;
    release_batch(query);
    for (size_t i = 0; i < query->column_count; i++)
        duck_vector_view_clear(&query->views[i]);
    g_free(query->views);
    g_free(query->columns);
    duckdb.duckdb_destroy_result(&query->result);
    duckdb.duckdb_destroy_prepare(&query->statement);
    duckdb.duckdb_destroy_arrow_options(&query->arrow_options);
    duckdb.duckdb_disconnect(&query->connection);
}

/* Takes ownership of `error_data`, the result of a conversion to Arrow. */
static bool check_conversion(const DuckQuery *query, DuckHandle error_data, GError **error)
{
    if (error_data == nullptr)
        return true;
    set_duckdb_error(query->session, duckdb.duckdb_error_data_message(error_data), error);
    duckdb.duckdb_destroy_error_data(&error_data);
    return false;
}

bool duck_query_get_schema(DuckQuery *query, struct ArrowSchema *schema, GError **error)
{
    size_t column_count = query->column_count;
    g_autofree DuckHandle *types = g_new(DuckHandle, column_count);
    g_autofree const char **names = g_new(const char *, column_count);
    for (uint64_t i = 0; i < column_count; i++) {
        types[i] = duckdb.duckdb_column_logical_type(&query->result, i);
        names[i] = duckdb.duckdb_column_name(&query->result, i);
    }
    DuckHandle error_data =
        duckdb.duckdb_to_arrow_schema(query->arrow_options, types, names, column_count, schema);
    for (uint64_t i = 0; i < column_count; i++)
        duckdb.duckdb_destroy_logical_type(&types[i]);
    return check_conversion(query, error_data, error);
}

/* Points `query->columns` to views of the chunk. Returns false if a column has no view. */
static bool assign_views(DuckQuery *query)
{
    for (size_t i = 0; i < query->column_count; i++) {
        DuckHandle vector = duckdb.duckdb_data_chunk_get_vector(query->chunk, i);
        DuckVector contents = {duckdb.duckdb_column_type(&query->result, i),
                               duckdb.duckdb_vector_get_data(vector),
                               duckdb.duckdb_vector_get_validity(vector), (size_t)query->row_count};
        if (!duck_vector_view_assign(&query->views[i], contents))
            return false;
        query->columns[i] = &query->views[i].array;
    }
    return true;
}

bool duck_query_fetch_batch(DuckQuery *query, GError **error)
{
    release_batch(query);
    query->chunk = duckdb.duckdb_fetch_chunk(query->result);
    if (query->chunk == nullptr) {
        const char *message = duckdb.duckdb_result_error(&query->result);
        return message == nullptr || set_duckdb_error(query->session, message, error);
    }
    query->row_count = (int64_t)duckdb.duckdb_data_chunk_get_size(query->chunk);
    if (assign_views(query))
        return true;
    DuckHandle error_data = duckdb.duckdb_data_chunk_to_arrow(query->arrow_options, query->chunk,
                                                              &query->converted_chunk);
    if (!check_conversion(query, error_data, error))
        return false;
    for (size_t i = 0; i < query->column_count; i++)
        query->columns[i] = query->converted_chunk.children[i];
    return true;
}
