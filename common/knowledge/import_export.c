#include "common/knowledge/import_export.h"

#include "xml/container_reader.h"

static bool export_versions(Transaction *transaction, VersionScope scope, ByteSink sink,
                            GError **error)
{
    scope.walk_mode = WALK_NON_RECURSIVE;
    sqlite3_stmt *cursor = version_store_walk(transaction, scope);
    for (g_auto(Version) version = {0}; version_store_next(transaction, cursor, &version);) {
        if (!container_write_version_start(&version.provenance, sink, error) ||
            !version_store_write(transaction, &version, sink, error) ||
            !byte_sink_write_string(sink, CONTAINER_VERSION_END, error))
            return false;
    }
    return true;
}

static size_t get_path_depth(const char *path)
{
    size_t depth = *path != '\0';
    for (; *path != '\0'; path++)
        depth += *path == '/';
    return depth;
}

static bool close_containers_to_depth(size_t *open_depth, size_t depth, ByteSink sink,
                                      GError **error)
{
    for (; *open_depth > depth; --*open_depth) {
        if (!byte_sink_write_string(sink, CONTAINER_END, error))
            return false;
    }
    return true;
}

bool import_export_write_xml(Transaction *transaction, VersionScope scope, ByteSink sink,
                             GError **error)
{
    const char *root = scope.version_ref->path;
    if (!container_write_start(save_target_get_name(root), true, sink, error) ||
        !export_versions(transaction, scope, sink, error))
        return false;
    size_t open_depth = get_path_depth(root);
    bool is_non_recursive = scope.walk_mode == WALK_NON_RECURSIVE || scope.version_ref->number > 0;
    sqlite3_stmt *paths = version_store_query_paths(transaction, root);
    while (!is_non_recursive && store_next_row(transaction, paths)) {
        const VersionRef version_ref = {(char *)store_get_text(paths, 0), 0};
        if (g_str_equal(version_ref.path, root) ||
            !version_store_can_access_path(transaction, version_ref.path, nullptr))
            continue;
        if (!close_containers_to_depth(&open_depth, get_path_depth(version_ref.path) - 1, sink,
                                       error) ||
            !container_write_start(save_target_get_name(version_ref.path), false, sink, error) ||
            !export_versions(transaction,
                             (VersionScope){&version_ref, .is_latest_only = scope.is_latest_only},
                             sink, error))
            return false;
        open_depth++;
    }
    return store_check_status(transaction, error) &&
           close_containers_to_depth(&open_depth, get_path_depth(root), sink, error) &&
           byte_sink_write_string(sink, CONTAINER_END, error);
}

typedef struct {
    Transaction *transaction;
    const ImportOptions *options;
    GPtrArray *open_paths; /* Stack of the paths of the open containers. */
} ImportState;

static const char *get_current_path(const ImportState *state)
{
    return state->open_paths->pdata[state->open_paths->len - 1];
}

static bool on_container_start(void *context, const char *name, GError **error)
{
    const ImportState *state = context;
    const char *root = state->options->path;
    g_autofree char *joined_path = state->open_paths->len > 0
                                       ? g_strconcat(get_current_path(state), "/", name, nullptr)
                                       : g_strdup(*root != '\0' ? root : name);
    char *path = save_target_parse_path(joined_path, nullptr, error);
    if (path == nullptr)
        return false;
    g_ptr_array_add(state->open_paths, path);
    version_store_ensure_container(state->transaction, path);
    return store_check_status(state->transaction, error);
}

static void on_container_end(void *context)
{
    const ImportState *state = context;
    g_ptr_array_remove_index(state->open_paths, state->open_paths->len - 1);
}

static bool on_version_read(void *context, Provenance *provenance, ContainerContent *content,
                            GError **error)
{
    const ImportState *state = context;
    const ImportOptions *options = state->options;
    if (options->user != nullptr) {
        g_free(provenance->fields[PROVENANCE_IMPORTED_BY]);
        provenance->fields[PROVENANCE_IMPORTED_BY] = g_strdup(options->user);
    }
    if (!version_store_add(state->transaction, get_current_path(state), provenance, content,
                           options->mode, error))
        return false;
    if (options->added_versions != nullptr && provenance->number > 0)
        import_export_add_report_row(options->added_versions, get_current_path(state),
                                     provenance->number);
    return true;
}

bool import_export_read_xml(Transaction *transaction, const TextFile *file,
                            const ImportOptions *options, Budget *budget, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    ImportState state = {transaction, options, paths};
    return container_read(
        file, &(ContainerVisitor){on_container_start, on_container_end, on_version_read, &state},
        budget, error);
}

DataTable *import_export_create_report(const char *title, Budget *budget)
{
    static const DataTableColumn columns[] = {
        {"path", CELL_TYPE_TEXT}, {"version", CELL_TYPE_NUMBER}, {0}};
    return data_table_new(title, columns, budget);
}

void import_export_add_report_row(DataTable *table, const char *path, int64_t version_number)
{
    data_table_add_text(table, path);
    data_table_add_integer(table, (uint64_t)version_number);
}
