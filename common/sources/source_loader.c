#include "common/sources/source_loader.h"

#include "common/base/error.h"
#include "common/sources/category_file.h"
#include "common/sources/connection_options.h"
#include "common/sources/connectors/file_fingerprint.h"
#include "common/sources/connectors/http.h"
#include "common/sources/file_source.h"
#include "common/sources/graph_csv.h"
#include "common/sources/local_files.h"
#include "common/sources/mapping_source.h"
#include "common/sources/query_table.h"

enum { MAX_FILE_ATTEMPTS = 3, RETRY_DELAY_US = 100000 };

/* The delay after a conflict with a writer starts at RETRY_DELAY_US and doubles each time. */
constexpr unsigned MAX_CONFLICT_RETRIES = 6;

typedef enum { KIND_FILE, KIND_HTTP, KIND_DATABASE, KIND_CUBE, KIND_MAPPING } SourceKind;

struct SourceLoader {
    const SourceSpec *spec;
    bool tracks_changes;
    unsigned threads;
    SourceKind kind;
    char *name;
    SourceConnectionConfig endpoint;
    Database *database;
    MappingSource *mapping;
    Spill *spill; /* Optional destination for the baskets. */
    /* Fingerprints as of the last read. Each is nullptr if changes cannot be detected. */
    char *fingerprint, *map_fingerprint, *etag;
    QueryTable *query_table; /* The rows read so far, retained for incremental reads. */
};

static SourceKind detect_kind(const SourceSpec *spec, const char *address)
{
    if (http_is_address(address))
        return source_option_get_string(spec, SETTING_MDX) != nullptr ? KIND_CUBE : KIND_HTTP;
    if (!database_is_server(address) && mapping_source_is_mapping_path(address))
        return KIND_MAPPING;
    /*
     * Detect SQLite by the file name, because opening and closing the file to inspect it would
     * release this process's POSIX locks on the database.
     */
    bool is_sqlite =
        source_option_get_string(spec, SETTING_SQL) != nullptr && !file_source_is_text(address);
    return is_sqlite || database_is_server(address) ? KIND_DATABASE : KIND_FILE;
}

/*
 * Returns the source name to use in messages. A URL's query string is removed, because it may
 * contain an access token. The file name is retained, because its extension indicates the format.
 */
static char *format_display_name(const char *address, SourceKind kind, bool should_omit_directories)
{
    if (strcmp(address, "-") == 0)
        return g_strdup("standard input");
    if (database_is_server(address))
        return g_strdup(g_str_has_prefix(address, "odbc:") ? "the ODBC database"
                                                           : "the PostgreSQL database");
    if (kind == KIND_CUBE)
        return g_strdup("the cube");
    g_autofree char *path =
        g_strndup(address, kind == KIND_HTTP ? strcspn(address, "?#") : strlen(address));
    return should_omit_directories ? g_filename_display_basename(path)
                                   : g_filename_display_name(path);
}

SourceLoader *source_loader_new(const SourceSpec *spec, bool tracks_changes, unsigned threads)
{
    const char *address = source_option_get_string(spec, SETTING_SOURCE) != nullptr
                              ? source_option_get_string(spec, SETTING_SOURCE)
                              : "";
    SourceLoader loader = {.spec = spec,
                           .tracks_changes = tracks_changes,
                           .threads = threads,
                           .kind = detect_kind(spec, address)};
    loader.name = format_display_name(address, loader.kind, tracks_changes);
    loader.endpoint = connection_config_from_spec(spec, loader.name);
    if (loader.kind == KIND_MAPPING)
        loader.mapping = mapping_source_new(spec, loader.name);
    if (loader.kind == KIND_DATABASE)
        loader.database = database_new(address);
    return g_memdup2(&loader, sizeof loader);
}

void source_loader_set_spill(SourceLoader *loader, Spill *spill)
{
    /*
     * These sources cannot spill, because categories and parent labels are assigned after a graph
     * has been read.
     */
    if (loader->kind == KIND_MAPPING ||
        source_option_get_string(loader->spec, SETTING_CATEGORIES) != nullptr)
        return;
    loader->spill = spill;
    loader->threads = 1;
}

void source_loader_invalidate(SourceLoader *loader)
{
    g_clear_pointer(&loader->fingerprint, g_free);
    g_clear_pointer(&loader->map_fingerprint, g_free);
    g_clear_pointer(&loader->etag, g_free);
    g_clear_pointer(&loader->query_table, query_table_free);
}

void source_loader_free(SourceLoader *loader)
{
    if (loader == nullptr)
        return;
    source_loader_invalidate(loader);
    database_free(loader->database);
    mapping_source_free(loader->mapping);
    g_free(loader->name);
    g_free(loader);
}

static bool check_settings(const SourceLoader *loader, GError **error)
{
    const SourceSpec *spec = loader->spec;
    if (*loader->endpoint.address == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "no source is specified");
    if (loader->kind == KIND_DATABASE && source_option_get_string(spec, SETTING_SQL) == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "%s requires a query; specify --sql",
                         loader->name);
    if (loader->kind == KIND_MAPPING && source_option_get_flag(spec, SETTING_VERTEX_IDS_AS_LABELS))
        return error_set(
            error, ERROR_BAD_REQUEST,
            "vertex-ids-as-labels does not apply to the mapping %s; use the key column "
            "in the label of each table instead",
            loader->name);
    return loader->kind == KIND_DATABASE || loader->kind == KIND_MAPPING ||
           source_options_check_unset(spec, SETTING_CHANGE_SQL, SETTING_INCREASING_COLUMN,
                                      loader->name, error);
}

/*
 * Concatenates two fingerprints, and takes ownership of both. Returns nullptr if either is nullptr.
 */
static char *join_fingerprints(char *left, char *right)
{
    char *joined_fingerprint =
        left != nullptr && right != nullptr ? g_strconcat(left, "\n", right, nullptr) : nullptr;
    g_free(left);
    g_free(right);
    return joined_fingerprint;
}

/*
 * Returns the fingerprint of all files of a local source, or nullptr if one is not a regular file.
 * With `requires_stable`, also returns nullptr if a file has only just changed.
 */
static char *compute_files_fingerprint(const SourceSpec *spec, bool requires_stable)
{
    g_auto(GStrv) paths = local_files_list_paths(spec);
    /* The directory names of a Parquet part contain the values of its partition columns. */
    char *fingerprint = g_strjoinv("\n", paths);
    bool is_stable = false;
    for (GStrv path = paths; *path != nullptr; path++)
        fingerprint = join_fingerprints(
            fingerprint, requires_stable ? file_fingerprint_compute_stable(*path)
                                         : file_fingerprint_compute(*path, &is_stable));
    return fingerprint;
}

static bool compute_fingerprint(const SourceLoader *loader, const SourceRequest *source_request,
                                char **fingerprint, GError **error)
{
    if (loader->kind == KIND_MAPPING)
        return mapping_source_get_fingerprint(loader->mapping, source_request->budget,
                                              source_request->is_background, fingerprint, error);
    if (loader->kind == KIND_FILE)
        *fingerprint = compute_files_fingerprint(loader->spec, true);
    if (loader->kind != KIND_DATABASE)
        return true;
    /*
     * database_get_fingerprint() also closes a connection that is broken, or whose database file
     * was replaced.
     */
    *fingerprint = database_get_fingerprint(loader->database, source_request,
                                            source_option_get_string(loader->spec, SETTING_SQL));
    const char *vertex_sql = source_option_get_string(loader->spec, SETTING_VERTEX_SQL);
    if (vertex_sql != nullptr)
        *fingerprint = join_fingerprints(
            *fingerprint, database_get_fingerprint(loader->database, source_request, vertex_sql));
    const char *change_sql = source_option_get_string(loader->spec, SETTING_CHANGE_SQL);
    if (change_sql == nullptr)
        return true;
    g_free(*fingerprint);
    *fingerprint = database_compute_digest(loader->database, source_request, change_sql, error);
    if (*fingerprint == nullptr)
        g_prefix_error(error, "change-sql: ");
    return *fingerprint != nullptr;
}

/*
 * Reads the file at `path`, and retries if the file changed during the read, because a concurrent
 * write can yield a mix of old and new content.
 */
static GPtrArray *read_file(const char *path, ReadContext *read_context, GError **error)
{
    for (int attempt = 0; attempt < MAX_FILE_ATTEMPTS; attempt++) {
        g_autofree char *fingerprint_before = compute_files_fingerprint(read_context->spec, false);
        g_autoptr(GPtrArray) parts = local_files_read(path, read_context, error);
        g_autofree char *fingerprint_after = compute_files_fingerprint(read_context->spec, false);
        if (g_strcmp0(fingerprint_before, fingerprint_after) == 0)
            return g_steal_pointer(&parts);
        g_clear_error(error);
        g_usleep(RETRY_DELAY_US);
    }
    error_set(error, ERROR_BUSY,
              "%s changed during every read attempt; write to a temporary file and rename it",
              read_context->name);
    return nullptr;
}

static bool read_http_source(SourceLoader *loader, const SourceRequest *source_request,
                             ReadContext *read_context, GPtrArray **parts, GError **error)
{
    HttpRequest request = {.text_options = read_context_get_text_options(read_context),
                           .allows_html_content_type =
                               source_option_get_string(loader->spec, SETTING_SOURCE_FORMAT) !=
                               nullptr,
                           .etag = loader->etag};
    g_autoptr(TextFile) file = http_fetch(source_request, &request, error);
    loader->etag = request.etag;
    *parts = file != nullptr ? file_source_read(file, read_context, error) : nullptr;
    return *parts != nullptr || request.is_unchanged;
}

static bool read_with_spill(SourceLoader *loader, const SourceRequest *source_request, Spill *spill,
                            GPtrArray **parts, GError **error)
{
    if (loader->query_table != nullptr &&
        (*parts = query_table_read_incremental(loader->query_table, source_request)) != nullptr)
        return true;
    g_clear_pointer(&loader->query_table, query_table_free);
    g_autoptr(ReadContext) read_context = read_context_new(
        loader->spec, loader->name, loader->threads, source_request->budget, error);
    if (read_context == nullptr)
        return false;
    read_context->rules.spill = spill;
    if (loader->kind == KIND_HTTP)
        return read_http_source(loader, source_request, read_context, parts, error);
    if (loader->kind == KIND_FILE) {
        read_context->vertex_path = graph_csv_find_vertex_path(loader->spec);
        *parts = read_file(loader->endpoint.address, read_context, error);
    } else if (loader->kind == KIND_MAPPING) {
        *parts = read_context_wrap_snapshot(mapping_source_read(
            loader->mapping, read_context, source_request->is_background, error));
    } else {
        loader->query_table = query_table_new(g_steal_pointer(&read_context), loader->database);
        *parts = query_table_read(loader->query_table, source_request, error);
        if (source_option_get_string(loader->spec, SETTING_INCREASING_COLUMN) == nullptr ||
            loader->spill != nullptr)
            g_clear_pointer(&loader->query_table, query_table_free);
        else if (*parts != nullptr && loader->tracks_changes &&
                 !query_table_validate_incremental(loader->query_table, source_request, error))
            g_clear_pointer(parts, g_ptr_array_unref);
    }
    return *parts != nullptr;
}

static bool read_source(SourceLoader *loader, const SourceRequest *source_request,
                        GPtrArray **parts, GError **error)
{
    Spill *spill = loader->spill;
    if (spill != nullptr)
        spill->is_unsorted = false;
    if (read_with_spill(loader, source_request, spill, parts, error))
        return true;
    if (spill == nullptr || !spill->is_unsorted)
        return false;
    g_clear_error(error);
    source_loader_invalidate(loader);
    spill->abort_read(spill);
    if (read_with_spill(loader, source_request, nullptr, parts, error))
        return true;
    if (!g_error_matches(*error, FEDMINE_ERROR, ERROR_MEMORY_LIMIT))
        return false;
    g_clear_error(error);
    return error_set(
        error, ERROR_MEMORY_LIMIT,
        "the basket ids of %s are not in ascending order, so the agent must load all rows before "
        "distributing them to workers, which exceeds max-memory; sort the rows by basket id",
        loader->name);
}

static bool add_categories(const SourceLoader *loader, Budget *budget, GPtrArray **parts,
                           GError **error)
{
    const char *const *paths = source_option_get_list(loader->spec, SETTING_CATEGORIES);
    if (*paths == nullptr || *parts == nullptr || (*parts)->len == 0)
        return true;
    if (paths[1] != nullptr ||
        source_option_get_string(loader->spec, SETTING_CATEGORY_COLUMN) != nullptr)
        error_set(error, ERROR_BAD_REQUEST,
                  "a source can have only one file or one column of categories");
    else if (loader->kind != KIND_FILE && loader->kind != KIND_HTTP)
        error_set(error, ERROR_BAD_REQUEST,
                  "the graphs of %s are unordered, so --categories FILE does not apply; for a "
                  "query, specify --category-column",
                  loader->name);
    else if (category_file_apply(*paths, &((SourcePart *)(*parts)->pdata[0])->snapshot, 1, budget,
                                 error))
        return true;
    g_clear_pointer(parts, g_ptr_array_unref);
    return false;
}

static char *compute_option_file_fingerprint(const SourceLoader *loader, SourceOptionId setting)
{
    const char *path = source_option_get_string(loader->spec, setting);
    return path != nullptr ? file_fingerprint_compute_stable(path) : g_strdup("");
}

static bool are_fingerprints_equal(const char *a, const char *b)
{
    return a != nullptr && b != nullptr && strcmp(a, b) == 0;
}

static bool read_if_changed(SourceLoader *loader, const SourceRequest *source_request,
                            GPtrArray **parts, GError **error)
{
    g_autofree char *map_fingerprint =
        join_fingerprints(compute_option_file_fingerprint(loader, SETTING_CODE_MAP),
                          compute_option_file_fingerprint(loader, SETTING_CATEGORIES));
    g_autofree char *fingerprint = nullptr;
    *parts = nullptr;
    if (!are_fingerprints_equal(map_fingerprint, loader->map_fingerprint))
        source_loader_invalidate(loader);
    /*
     * Compute the fingerprints before reading, so that a change during the read is detected next
     * time.
     */
    if (!check_settings(loader, error) ||
        (loader->tracks_changes &&
         !compute_fingerprint(loader, source_request, &fingerprint, error)) ||
        (!are_fingerprints_equal(fingerprint, loader->fingerprint) &&
         !read_source(loader, source_request, parts, error)) ||
        !add_categories(loader, source_request->budget, parts, error)) {
        source_loader_invalidate(loader);
        return false;
    }
    g_free(loader->fingerprint);
    g_free(loader->map_fingerprint);
    loader->fingerprint = g_steal_pointer(&fingerprint);
    loader->map_fingerprint = g_steal_pointer(&map_fingerprint);
    return true;
}

/*
 * Sleeps with exponential backoff. Returns false if `source_request` is cancelled or times out
 * during the wait.
 */
static bool wait_before_retry(const SourceRequest *source_request, unsigned retry_count)
{
    for (unsigned i = 0; i < 1U << retry_count && source_request_check(source_request, nullptr);
         i++)
        g_usleep(RETRY_DELAY_US);
    return source_request_check(source_request, nullptr);
}

bool source_loader_read(SourceLoader *loader, Budget *budget, bool is_background, GPtrArray **parts,
                        GError **error)
{
    SourceRequest source_request = source_request_start(&loader->endpoint, budget, is_background);
    bool reads_database = loader->kind == KIND_DATABASE || loader->kind == KIND_MAPPING;
    for (unsigned retry_count = 0;; retry_count++) {
        g_autoptr(GError) cause = nullptr;
        if (read_if_changed(loader, &source_request, parts, &cause))
            return true;
        if (!reads_database || !g_error_matches(cause, FEDMINE_ERROR, ERROR_BUSY) ||
            retry_count == MAX_CONFLICT_RETRIES) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (!wait_before_retry(&source_request, retry_count))
            return source_request_check(&source_request, error);
        if (loader->spill != nullptr)
            loader->spill->abort_read(loader->spill);
    }
}
