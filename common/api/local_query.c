#include "common/api/local_query.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/engine/federation.h"
#include "common/engine/local_site.h"
#include "common/plugins/plugin.h"
#include "common/query/hierarchy_file.h"
#include "common/sources/category_file.h"
#include "common/sources/memory_table.h"
#include "common/sources/read_context.h"
#include "common/sources/site_operand.h"
#include "common/sources/source.h"

typedef struct {
    GPtrArray *parts;
    GError *error;
} SourceReadResult;

typedef struct {
    const GArray *operands;
    unsigned threads_per_source;
    Budget *budget;
    SourceReadResult *read_results;
} SourceReadContext;

/*
 * A site whose source could not be read, and which fails to open with `cause`. federation_open()
 * determines whether the query can run without the site.
 */
typedef struct {
    Site site;
    GError *cause;
} FailedSite;

static bool failed_site_open(Site *site, GError **error)
{
    g_propagate_error(error, g_error_copy(((FailedSite *)site)->cause));
    return false;
}

static void failed_site_free(Site *site)
{
    g_error_free(((FailedSite *)site)->cause);
}

static Site *failed_site_new(const char *name, const GError *cause)
{
    static const SiteClass site_class = {.open = failed_site_open, .free = failed_site_free};
    FailedSite *failed_site = g_new(FailedSite, 1);
    *failed_site =
        (FailedSite){{.class = &site_class, .name = g_strdup(name)}, g_error_copy(cause)};
    return &failed_site->site;
}

static void read_source(void *context, size_t index, unsigned worker [[maybe_unused]])
{
    SourceReadContext *read_context = context;
    SourceReadResult *read_result = &read_context->read_results[index];
    const SiteOperand *operand = &g_array_index(read_context->operands, SiteOperand, index);
    unsigned thread_count = read_context->threads_per_source;
    if (operand->snapshot != nullptr)
        read_result->parts = read_context_wrap_snapshot(snapshot_ref(operand->snapshot));
    else if (operand->table != nullptr)
        read_result->parts =
            memory_table_read(operand->table, operand->spec, operand->site, thread_count,
                              read_context->budget, &read_result->error);
    else
        read_result->parts =
            source_read(operand->spec, thread_count, read_context->budget, &read_result->error);
}

static thread_local ReadReportHandler report_handler;

void local_query_set_report_handler(ReadReportHandler handler)
{
    report_handler = handler;
}

static void add_sites(GPtrArray *sites, const LocalRun *run, const char *source,
                      const GPtrArray *parts, unsigned thread_count, Budget *budget)
{
    for (guint i = 0; i < parts->len; i++) {
        const SourcePart *part = parts->pdata[i];
        if (report_handler.handle_report != nullptr && part->snapshot->read_report != nullptr)
            report_handler.handle_report(report_handler.context, part->snapshot->read_report);
        /*
         * Prefix the site name with the source name, because two files may contain the same value
         * in their site columns.
         */
        g_autofree char *name = part->site != nullptr && run->operands->len > 1
                                    ? g_strconcat(source, "/", part->site, nullptr)
                                    : g_strdup(part->site != nullptr ? part->site : source);
        g_ptr_array_add(sites, local_site_new(name, part->snapshot, run->includes_versions,
                                              thread_count, budget));
    }
}

/*
 * Applies the category file that all sources share, if one is configured. The file's lines are
 * assigned to baskets by position, so an unreadable source is an error. On failure, records the
 * error in the budget, which cancels the job.
 */
static void add_shared_categories(const SourceReadContext *read_context)
{
    const char *path = g_array_index(read_context->operands, SiteOperand, 0).shared_category_path;
    g_autoptr(GPtrArray) snapshots = g_ptr_array_new();
    GError *error = nullptr;
    for (guint i = 0; path != nullptr && error == nullptr && i < read_context->operands->len; i++) {
        const SourceReadResult *read_result = &read_context->read_results[i];
        error = read_result->parts == nullptr ? g_error_copy(read_result->error) : nullptr;
        for (guint p = 0; read_result->parts != nullptr && p < read_result->parts->len; p++)
            g_ptr_array_add(snapshots, ((SourcePart *)read_result->parts->pdata[p])->snapshot);
    }
    if (path != nullptr && error == nullptr)
        category_file_apply(path, (Snapshot **)snapshots->pdata, snapshots->len,
                            read_context->budget, &error);
    if (error != nullptr)
        budget_stop(read_context->budget, error);
}

static GPtrArray *open_sources(const LocalRun *run, unsigned thread_count, Budget *budget,
                               GError **error)
{
    guint n_sources = run->operands->len;
    g_autofree SourceReadResult *read_results = g_new0(SourceReadResult, n_sources);
    SourceReadContext read_context = {run->operands, MAX(thread_count / n_sources, 1), budget,
                                      read_results};
    parallel_for(thread_count, n_sources, read_source, &read_context);
    add_shared_categories(&read_context);

    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (guint i = 0; i < n_sources; i++) {
        const char *name = g_array_index(run->operands, SiteOperand, i).site;
        g_autoptr(GPtrArray) parts = read_results[i].parts;
        g_autoptr(GError) cause = read_results[i].error;
        if (parts != nullptr)
            add_sites(sites, run, name, parts, thread_count, budget);
        else if (n_sources > 1)
            g_ptr_array_add(sites, failed_site_new(name, cause));
        else
            budget_stop(budget, g_steal_pointer(&cause));
    }
    return budget_check(budget, error) ? g_steal_pointer(&sites) : nullptr;
}

static QueryResult *execute_on_local_sites(const LocalRun *run, const Query *query, Budget *budget,
                                           GError **error)
{
    g_autoptr(Hierarchy) hierarchy = nullptr;
    if (run->hierarchy_path != nullptr) {
        hierarchy = hierarchy_read(run->hierarchy_path, budget, error);
        if (hierarchy == nullptr)
            return nullptr;
    }
    g_autoptr(GPtrArray) sites =
        open_sources(run, parallel_get_thread_count(query->threads), budget, error);
    if (sites == nullptr)
        return nullptr;
    g_autoptr(Federation) federation = federation_open(sites, query, budget, error);
    if (federation == nullptr)
        return nullptr;
    return federation_execute(federation, hierarchy, run->stream, error);
}

/* Returns whether each of `operands` specifies --value-column, which implies --show-value. */
static bool have_value_columns(const GArray *operands)
{
    for (guint i = 0; i < operands->len; i++) {
        const SourceSpec *spec = g_array_index(operands, SiteOperand, i).spec;
        if (spec == nullptr || source_option_get_string(spec, SETTING_VALUE_COLUMN) == nullptr)
            return false;
    }
    return true;
}

QueryResult *local_query_execute(const LocalRun *run, const Query *query, Budget *budget,
                                 GError **error)
{
    Query resolved_query = *query;
    resolved_query.value.is_shown |=
        (query->type->option_groups & OPTIONS_SHOW_VALUE) != 0 && have_value_columns(run->operands);
    if (!query->type->uses_plugin)
        return execute_on_local_sites(run, &resolved_query, budget, error);
    g_autoptr(Plugin) plugin = plugin_load(query->plugin.name, nullptr, error);
    if (plugin == nullptr)
        return nullptr;
    if (query->plugin.version != nullptr && !g_str_equal(query->plugin.version, plugin->version)) {
        error_set(error, ERROR_BAD_REQUEST,
                  "the plug-in %s is version %s, which differs from the requested version",
                  plugin->path, plugin->version);
        return nullptr;
    }
    resolved_query.plugin =
        (PluginCall){plugin->name, plugin->version, query->plugin.parameters, plugin};
    LocalRun buffered_run = *run;
    buffered_run.stream = nullptr;
    return execute_on_local_sites(&buffered_run, &resolved_query, budget, error);
}

DatasetStatistics *local_query_describe(const GArray *operands, const Query *query, Budget *budget,
                                        GError **error)
{
    g_autoptr(GPtrArray) sites =
        open_sources(&(LocalRun){.operands = operands}, parallel_get_thread_count(query->threads),
                     budget, error);
    g_autoptr(Federation) federation =
        sites != nullptr ? federation_open(sites, query, budget, error) : nullptr;
    return federation != nullptr ? federation_describe(federation, error) : nullptr;
}
