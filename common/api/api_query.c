/* Queries and tasks. A FedmineQuery is a Query, and a FedmineTask is a Budget. */
#include "common/api/handles.h"
#include "common/api/local_query.h"
#include "common/base/error.h"
#include "common/sources/memory_table.h"
#include "common/sources/site_operand.h"

const char *fedmine_get_version(void)
{
    return FEDMINE_VERSION;
}

FedmineQuery *fedmine_query_new(const char *kind, FedmineError **error)
{
    QueryKind query_kind = 0;
    GError *cause = nullptr;
    /*
     * Plug-ins are rejected because their sandbox re-executes the current program, which for a
     * library is the host application.
     */
    if (query_kind_from_name(kind, &query_kind, &cause) && pattern_types[query_kind]->uses_plugin)
        error_set(&cause, ERROR_BAD_REQUEST,
                  "plug-ins require the sandbox of the fedmine programs; run `fedmine plugin`");
    return api_export_error(cause, nullptr, error) ? (FedmineQuery *)query_new(query_kind)
                                                   : nullptr;
}

bool fedmine_query_set_option(FedmineQuery *query, const char *name, const char *value,
                              FedmineError **error)
{
    GError *cause = nullptr;
    query_set_option((Query *)query, name, value, &cause);
    return api_export_error(cause, name, error);
}

void fedmine_query_free(FedmineQuery *query)
{
    query_free((Query *)query);
}

FedmineTask *fedmine_task_new(size_t max_memory_bytes, uint64_t max_result_count)
{
    return (FedmineTask *)budget_new(max_memory_bytes, max_result_count);
}

static void add_report_line(void *lines, const ReadReport *report)
{
    g_autofree char *line = read_report_format_line(report);
    g_ptr_array_add(lines, g_strconcat(report->file_name, ": ", line, nullptr));
}

/* Returns whether the items of all non-empty sites of the read `dataset` come from integers. */
static bool has_integer_items(const FedmineDataset *dataset)
{
    ItemValueType item_type = ITEM_VALUE_UNKNOWN;
    for (guint i = 0; i < dataset->operands->len; i++) {
        const MemoryTable *table = g_array_index(dataset->operands, SiteOperand, i).table;
        item_type =
            MAX(item_type, table != nullptr ? memory_table_get_item_type(table) : ITEM_VALUE_TEXT);
    }
    return item_type == ITEM_VALUE_NUMBER;
}

static FedmineResult *run_task(Budget *budget, const FedmineDataset *dataset, const Query *query,
                               bool is_compact, FedmineError **error)
{
    LocalRun local_run = {dataset->operands, dataset->hierarchy_path, .includes_versions = true};
    GError *cause = nullptr;
    if (query->save_target.path != nullptr) {
        error_set(&cause, ERROR_BAD_REQUEST,
                  "save: a local query has no knowledge base; write the result to a file, or query "
                  "a proxy");
        api_export_error(cause, "save", error);
        return nullptr;
    }
    if (dataset->operands->len == 0)
        error_set(&cause, ERROR_BAD_REQUEST, "the dataset has no sites");
    g_autoptr(GPtrArray) read_reports = g_ptr_array_new_with_free_func(g_free);
    local_query_set_report_handler((ReadReportHandler){add_report_line, read_reports});
    QueryResult *query_result = cause == nullptr && query_check(query, &cause)
                                    ? local_query_execute(&local_run, query, budget, &cause)
                                    : nullptr;
    local_query_set_report_handler((ReadReportHandler){});
    FedmineResult *result =
        query_result != nullptr ? api_result_new(query_result, is_compact, &cause) : nullptr;
    if (result != nullptr) {
        g_ptr_array_extend_and_steal(result->read_reports, g_steal_pointer(&read_reports));
        result->has_integer_items = has_integer_items(dataset);
    }
    api_export_error(cause, nullptr, error);
    return result;
}

FedmineResult *fedmine_task_run(FedmineTask *task, const FedmineDataset *dataset,
                                const FedmineQuery *query, FedmineError **error)
{
    return run_task((Budget *)task, dataset, (const Query *)query, false, error);
}

FedmineResult *fedmine_task_run_compact(FedmineTask *task, const FedmineDataset *dataset,
                                        const FedmineQuery *query, FedmineError **error)
{
    return run_task((Budget *)task, dataset, (const Query *)query, true, error);
}

size_t fedmine_task_get_memory_limit(const FedmineTask *task)
{
    return ((const Budget *)task)->memory_limit_bytes;
}

uint64_t fedmine_task_get_progress(const FedmineTask *task)
{
    return ((const Budget *)task)->pattern_count;
}

void fedmine_task_cancel(FedmineTask *task)
{
    budget_cancel((Budget *)task);
}

void fedmine_task_free(FedmineTask *task)
{
    budget_unref((Budget *)task);
}
