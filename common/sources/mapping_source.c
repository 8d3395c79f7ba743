#include "common/sources/mapping_source.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/sources/connection_options.h"
#include "common/sources/connectors/catalog.h"
#include "common/sources/connectors/file_fingerprint.h"
#include "common/sources/graph_mapping/case_graphs.h"
#include "common/sources/graph_mapping/mapping_reader.h"

enum { MIN_BUSINESS_CASES_PER_PART = 4096 };

static const char *const database_options[] = {
    "source",         "source-user", "source-password-file", "source-password-env",
    "source-ca-file", "change-sql",  "max-queries",          "timeout-seconds",
    nullptr};

/* One [database] section of the mapping, with its connection. */
typedef struct {
    const ConfigSection *section;
    SourceSpec *spec;
    char *name;
    SourceConnectionConfig endpoint;
    Database *database;
    GError *failure; /* The error of the read in progress. */
} MappedDatabase;

struct MappingSource {
    const SourceSpec *spec;
    const char *name;
    /*
     * The fingerprint of the mapping file when `mapping` was read, or nullptr if that fingerprint
     * was not stable.
     */
    char *file_fingerprint;
    Mapping *mapping;
    GPtrArray *databases;
};

bool mapping_source_is_mapping_path(const char *path)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    return g_str_has_suffix(name, ".mapping");
}

bool mapping_source_accepts_option(const char *option)
{
    return g_strv_contains(database_options, option);
}

GStrv mapping_source_list_files(const char *path)
{
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    g_autoptr(ConfigFile) file =
        mapping_source_is_mapping_path(path) ? config_file_read(path, nullptr) : nullptr;
    for (guint i = 0; file != nullptr && i < file->sections->len; i++) {
        const char *address = config_section_get(file->sections->pdata[i], "source");
        if (address == nullptr || !source_spec_is_path("source", address))
            continue;
        g_autofree char *resolved_path =
            config_section_resolve_path(file->sections->pdata[i], address);
        g_strv_builder_add(files, resolved_path);
    }
    return g_strv_builder_end(files);
}

static void mapped_database_free(void *data)
{
    MappedDatabase *mapped_database = data;
    database_free(mapped_database->database);
    source_spec_free(mapped_database->spec);
    g_free(mapped_database->name);
    g_free(mapped_database);
}

MappingSource *mapping_source_new(const SourceSpec *spec, const char *name)
{
    MappingSource source = {spec, name,
                            .databases = g_ptr_array_new_with_free_func(mapped_database_free)};
    return g_memdup2(&source, sizeof source);
}

static void unload_mapping(MappingSource *source)
{
    g_ptr_array_set_size(source->databases, 0);
    g_clear_pointer(&source->mapping, mapping_free);
    g_clear_pointer(&source->file_fingerprint, g_free);
}

void mapping_source_free(MappingSource *source)
{
    if (source == nullptr)
        return;
    unload_mapping(source);
    g_ptr_array_unref(source->databases);
    g_free(source);
}

static bool add_database(MappingSource *source, const ConfigSection *section, GError **error)
{
    MappedDatabase *mapped_database = g_new(MappedDatabase, 1);
    *mapped_database = (MappedDatabase){section, source_spec_new(),
                                        .name = g_strconcat("database ", section->name, nullptr)};
    g_ptr_array_add(source->databases, mapped_database);
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        g_autofree char *value = source_spec_is_path(entry->key, entry->value)
                                     ? config_section_resolve_path(section, entry->value)
                                     : g_strdup(entry->value);
        if (!mapping_source_accepts_option(entry->key))
            error_set(error, ERROR_BAD_CONFIG, "unknown setting in [database]: \"%s\"", entry->key);
        else if (config_section_get(section, entry->key) != entry->value)
            error_set(error, ERROR_BAD_CONFIG, "%s is set twice", entry->key);
        else if (source_spec_set(mapped_database->spec, entry->key, value, error))
            continue;
        return config_add_line_context(source->name, entry->line, error);
    }
    if (config_section_get(section, "source") == nullptr) {
        error_set(error, ERROR_BAD_CONFIG, "[database] requires a value for source");
        return config_add_line_context(source->name, section->line, error);
    }
    mapped_database->endpoint =
        connection_config_from_spec(mapped_database->spec, mapped_database->name);
    mapped_database->database = database_new(mapped_database->endpoint.address);
    return true;
}

static bool check_options(const SourceSpec *spec, GError **error)
{
    static const char *const accepted_options[] = {"source",   "ignore-item",        "fold-case",
                                                   "code-map", "read-every-seconds", nullptr};
    g_auto(GStrv) settings = source_spec_list_settings(spec);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if (!g_strv_contains(accepted_options, *pair))
            return error_set(error, ERROR_BAD_REQUEST, "%s does not apply to a mapping%s", *pair,
                             mapping_source_accepts_option(*pair)
                                 ? "; set it in its [database] sections"
                                 : ", which itself specifies what to read");
    }
    return true;
}

/*
 * Loads the mapping. The connections are retained while the file is unchanged, because database
 * fingerprints are valid only per connection.
 */
static bool load_mapping(MappingSource *source, GError **error)
{
    const char *path = source_option_get_string(source->spec, SETTING_SOURCE);
    g_autofree char *fingerprint = file_fingerprint_compute_stable(path);
    if (fingerprint != nullptr && g_strcmp0(fingerprint, source->file_fingerprint) == 0)
        return true;
    unload_mapping(source);
    if (check_options(source->spec, error))
        source->mapping = mapping_read(path, source->name, error);
    bool ok = source->mapping != nullptr;
    for (guint i = 0; ok && i < source->mapping->databases->len; i++)
        ok = add_database(source, source->mapping->databases->pdata[i], error);
    if (ok)
        source->file_fingerprint = g_steal_pointer(&fingerprint);
    return ok;
}

/*
 * Appends `part` to `*combined_fingerprint`, and takes ownership of `part`. If `part` is nullptr,
 * `*combined_fingerprint` becomes nullptr too.
 */
static void append_fingerprint(char **combined_fingerprint, char *part)
{
    g_autofree char *previous_fingerprint = *combined_fingerprint;
    *combined_fingerprint = previous_fingerprint != nullptr && part != nullptr
                                ? g_strconcat(previous_fingerprint, "\n", part, nullptr)
                                : nullptr;
    g_free(part);
}

static bool compute_database_fingerprint(const MappingSource *source, size_t index,
                                         const SourceRequest *request, char **fingerprint,
                                         GError **error)
{
    const MappedDatabase *mapped_database = source->databases->pdata[index];
    const char *change_sql = source_option_get_string(mapped_database->spec, SETTING_CHANGE_SQL);
    for (guint i = 0; i < source->mapping->classes->len; i++) {
        const MappingClass *class = source->mapping->classes->pdata[i];
        if (class->kind == CLASS_IGNORED || class->database_index != index)
            continue;
        /*
         * database_get_fingerprint() also closes a connection that is broken, or whose database
         * file was replaced.
         */
        g_autofree char *sql = table_loader_build_sql(class, mapped_database->database);
        g_autofree char *part = database_get_fingerprint(mapped_database->database, request, sql);
        if (change_sql != nullptr)
            break;
        append_fingerprint(fingerprint, g_steal_pointer(&part));
    }
    if (change_sql == nullptr)
        return true;
    char *digest = database_compute_digest(mapped_database->database, request, change_sql, error);
    if (digest == nullptr) {
        g_prefix_error(error, "change-sql: ");
        return mapping_add_error_context(source->mapping, mapped_database->section->line, error);
    }
    append_fingerprint(fingerprint, digest);
    return true;
}

bool mapping_source_get_fingerprint(MappingSource *source, Budget *budget, bool is_background,
                                    char **fingerprint, GError **error)
{
    bool ok = load_mapping(source, error);
    *fingerprint = g_strdup(source->file_fingerprint);
    for (guint i = 0; ok && i < source->databases->len; i++) {
        SourceRequest request = source_request_start(
            &((MappedDatabase *)source->databases->pdata[i])->endpoint, budget, is_background);
        ok = compute_database_fingerprint(source, i, &request, fingerprint, error);
    }
    return ok;
}

typedef struct {
    const GPtrArray *databases;
    MappedRows *rows;
    bool is_background;
} FetchContext;

static void fetch_database(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    const FetchContext *fetch_context = context;
    MappedDatabase *mapped_database = fetch_context->databases->pdata[index];
    SourceRequest request = source_request_start(
        &mapped_database->endpoint, fetch_context->rows->budget, fetch_context->is_background);
    mapped_rows_read(fetch_context->rows, index, mapped_database->database, &request,
                     &mapped_database->failure);
}

/* Reads all databases in parallel, so that their snapshots are as close in time as possible. */
static bool fetch_rows(const MappingSource *source, MappedRows *rows, bool is_background,
                       GError **error)
{
    guint n_databases = source->databases->len;
    parallel_for(MIN(n_databases, PARALLEL_MAX_THREADS), n_databases, fetch_database,
                 &(FetchContext){source->databases, rows, is_background});
    bool ok = true;
    for (guint i = 0; i < n_databases; i++) {
        g_autoptr(GError) failure =
            g_steal_pointer(&((MappedDatabase *)source->databases->pdata[i])->failure);
        if (ok && failure != nullptr) {
            g_propagate_error(error, g_steal_pointer(&failure));
            ok = false;
        }
    }
    return ok;
}

typedef struct {
    const BusinessCases *business_cases;
    const uint32_t *classifications;
} ClassifiedBusinessCases;

static bool build_graphs_for_part(void *context, size_t index, size_t n_parts,
                                  SegmentBuilder *builder, GError **error)
{
    const ClassifiedBusinessCases *classified_cases = context;
    size_t n_business_cases = classified_cases->business_cases->n_business_cases;
    return case_graphs_fill_segment(
        classified_cases->business_cases, classified_cases->classifications,
        (uint32_t)(index * n_business_cases / n_parts),
        (uint32_t)((index + 1) * n_business_cases / n_parts), builder, error);
}

Snapshot *mapping_source_read(MappingSource *source, const ReadContext *read_context,
                              bool is_background, GError **error)
{
    if (!load_mapping(source, error))
        return nullptr;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(MappedRows) rows = mapped_rows_new(source->mapping, read_context->budget);
    g_autoptr(InstanceGraph) graph =
        fetch_rows(source, rows, is_background, error)
            ? instance_graph_new(rows, read_context->threads, notes, error)
            : nullptr;
    g_autoptr(BusinessCases) business_cases =
        graph != nullptr ? business_cases_new(graph, notes, error) : nullptr;
    budget_auto uint32_t *classifications =
        business_cases != nullptr ? case_classifier_classify(business_cases, error) : nullptr;
    if (classifications == nullptr)
        return nullptr;
    size_t n_parts = CLAMP(business_cases->n_business_cases / MIN_BUSINESS_CASES_PER_PART, 1,
                           read_context->threads);
    Snapshot *snapshot =
        read_context_read_parts(read_context, n_parts, build_graphs_for_part,
                                &(ClassifiedBusinessCases){business_cases, classifications}, error);
    if (snapshot != nullptr)
        g_ptr_array_extend_and_steal(snapshot->notes, g_steal_pointer(&notes));
    return snapshot;
}

GPtrArray *mapping_source_read_catalog(const SourceSpec *database, const char *name, Budget *budget,
                                       GError **error)
{
    SourceConnectionConfig endpoint = connection_config_from_spec(database, name);
    SourceRequest request = source_request_start(&endpoint, budget, false);
    g_autoptr(Database) connection = database_new(endpoint.address);
    return catalog_read(connection, &request, error);
}
