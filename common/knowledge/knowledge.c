#include "common/knowledge/knowledge.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/knowledge/import_export.h"
#include "common/knowledge/version_diff.h"
#include "common/knowledge/version_list.h"
#include "common/query/legacy_note.h"
#include "xml/user_table.h"

struct KnowledgeStore {
    Store *store;
    XpathLimits xpath_limits;
    _Atomic uint64_t change_count;
};

/* The arguments and transaction of one knowledge base request that is being executed. */
typedef struct {
    const KnowledgeStore *knowledge;
    Transaction *transaction;
    const Request *request;
    const VersionRef *version_ref;
    Budget *budget;
    Reply *reply;
} RequestContext;

KnowledgeStore *knowledge_open(const char *directory, XpathLimits xpath_limits, GError **error)
{
    g_autoptr(KnowledgeStore) knowledge = g_new0(KnowledgeStore, 1);
    knowledge->xpath_limits = xpath_limits;
    knowledge->store = store_open(directory, &version_store_schema, error);
    return knowledge->store != nullptr ? g_steal_pointer(&knowledge) : nullptr;
}

void knowledge_free(KnowledgeStore *knowledge)
{
    if (knowledge != nullptr)
        store_free(knowledge->store);
    g_free(knowledge);
}

static bool commit_change(KnowledgeStore *knowledge, Transaction *transaction, GError **error)
{
    bool is_committed = store_commit(transaction, error);
    knowledge->change_count++;
    return is_committed;
}

uint64_t knowledge_get_change_count(const KnowledgeStore *knowledge)
{
    return knowledge->change_count;
}

/* Writes the page index of the version `version_id`, which contains `result`, if it still exists.
 */
static void index_version(KnowledgeStore *knowledge, int64_t version_id, const QueryResult *result)
{
    if (!page_index_is_applicable(result))
        return;
    g_autofree char *owner = g_strdup_printf("%" G_GINT64_FORMAT, version_id);
    g_autoptr(Budget) budget = budget_new_child(result->budget, result->budget->memory_limit_bytes);
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_WRITE);
    if (store_execute_sql(transaction, "SELECT 1 FROM version WHERE id = ?", "i", version_id) &&
        page_index_write(transaction, owner, result, UINT64_MAX, budget))
        store_commit(transaction, nullptr);
}

char *knowledge_save(KnowledgeStore *knowledge, const QueryResult *result, const char *user,
                     const char *dataset, const SaveTarget *save_target, const char *job_id,
                     GError **error)
{
    return knowledge_save_with_hook(knowledge, (QueryResult *)result, user, dataset, save_target,
                                    job_id, nullptr, error);
}

char *knowledge_save_with_hook(KnowledgeStore *knowledge, QueryResult *result, const char *user,
                               const char *dataset, const SaveTarget *save_target,
                               const char *job_id, const SaveHook *hook, GError **error)
{
    const ContainerContent content = {.result = result};
    g_auto(Version) version = {.path = save_target_parse_path(save_target->path, nullptr, error)};
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_WRITE);
    if (version.path == nullptr ||
        !provenance_init(&version.provenance, &content, user, dataset, save_target, error) ||
        !version_store_add(transaction, version.path, &version.provenance, &content,
                           ADD_AS_NEXT_VERSION, error))
        return nullptr;
    if (job_id != nullptr)
        version_store_record_job(transaction, &version, job_id);
    g_autofree char *name = version_format_name(&version);
    version.id =
        store_execute_sql(transaction, "SELECT id FROM version WHERE path = ? AND number = ?", "ti",
                          version.path, version.provenance.number);
    /* The page index must not contain the notes that `hook` adds to `result`. */
    g_autoptr(GPtrArray) saved_notes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < result->notes->len; i++)
        g_ptr_array_add(saved_notes, g_strdup(result->notes->pdata[i]));
    if ((hook != nullptr && !hook->run(hook->context, result, name, error)) ||
        !commit_change(knowledge, transaction, error))
        return nullptr;
    g_clear_pointer(&transaction, store_end_transaction);
    QueryResult saved_result = *result;
    saved_result.notes = saved_notes;
    index_version(knowledge, version.id, &saved_result);
    return g_steal_pointer(&name);
}

char *knowledge_find_saved_by_job(KnowledgeStore *knowledge, const char *job_id)
{
    g_auto(Version) version = {0};
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_READ);
    return version_store_find_by_job(transaction, job_id, &version) ? version_format_name(&version)
                                                                    : nullptr;
}

bool knowledge_load_file(KnowledgeStore *knowledge, const TextFile *file, Budget *budget,
                         GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_WRITE);
    return import_export_read_xml(transaction, file,
                                  &(ImportOptions){"", .mode = ADD_AND_DEDUPLICATE}, budget,
                                  error) &&
           commit_change(knowledge, transaction, error);
}

bool knowledge_find_version(KnowledgeStore *knowledge, const char *version_ref, Version *version,
                            GError **error)
{
    g_auto(VersionRef) parsed_ref = {0};
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_READ);
    return version_ref_parse(version_ref, &parsed_ref, error) &&
           version_store_find(transaction, &parsed_ref, version, error);
}

static bool has_counts_from_site(const QueryResult *result, const char *site)
{
    for (uint32_t i = 0; result != nullptr && i < result->n_sites; i++) {
        if (result->sites[i].missing_reason == nullptr && g_str_equal(result->sites[i].name, site))
            return true;
    }
    return false;
}

GStrv knowledge_list_site_versions(KnowledgeStore *knowledge, const char *site, const char *dataset,
                                   Budget *budget, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_auto(Version) version = {0};
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_READ);
    sqlite3_stmt *cursor =
        version_store_walk(transaction, (VersionScope){&(VersionRef){"", 0}, WALK_BY_PATH, false});
    while (version_store_next(transaction, cursor, &version)) {
        g_auto(ContainerContent) content = {0};
        if (dataset != nullptr &&
            g_strcmp0(version.provenance.fields[PROVENANCE_DATASET], dataset) != 0)
            continue;
        if (!version_store_read(transaction, &version, &content, budget, error))
            return nullptr;
        g_autofree char *name = version_format_name(&version);
        if (has_counts_from_site(content.result, site))
            g_strv_builder_add(names, name);
    }
    return store_check_status(transaction, error) ? g_strv_builder_end(names) : nullptr;
}

static RuleIndex *build_rule_index(Transaction *transaction, const VersionRef *version_ref,
                                   Version *version, Budget *budget, GError **error)
{
    g_auto(ContainerContent) content = {0};
    if (!version_store_find(transaction, version_ref, version, error))
        return nullptr;
    if (!version_has_item_lists(version, true)) {
        error_set(error, ERROR_BAD_REQUEST,
                  "\"%s\" contains %s, not rules; save the result of `fedmine rules`",
                  version->path, version->kind);
        return nullptr;
    }
    return version_store_read(transaction, version, &content, budget, error)
               ? rule_index_new(g_steal_pointer(&content.result), error)
               : nullptr;
}

RuleIndex *knowledge_build_rule_index(KnowledgeStore *knowledge, const char *version_ref,
                                      Version *version, Budget *budget, GError **error)
{
    g_auto(VersionRef) parsed_ref = {0};
    g_autoptr(Transaction) transaction = store_begin_transaction(knowledge->store, STORE_READ);
    return version_ref_parse(version_ref, &parsed_ref, error)
               ? build_rule_index(transaction, &parsed_ref, version, budget, error)
               : nullptr;
}

static bool handle_recommend(const RequestContext *context, GError **error)
{
    g_auto(Version) version = {0};
    g_autoptr(RuleIndex) index = build_rule_index(context->transaction, context->version_ref,
                                                  &version, context->budget, error);
    g_autofree char *name = index != nullptr ? version_format_name(&version) : nullptr;
    if (index != nullptr)
        context->reply->content.result =
            rule_index_build_result(index, context->request->query, name, context->budget, error);
    return context->reply->content.result != nullptr;
}

static bool handle_show(const RequestContext *context, GError **error)
{
    Reply *reply = context->reply;
    const PageRange *range = context->request->page_range;
    g_auto(Version) version = {0};
    if (!version_store_find(context->transaction, context->version_ref, &version, error))
        return false;
    reply->version_id = version.id;
    reply->version_name = version_format_name(&version);
    g_autofree char *owner = g_strdup_printf("%" G_GINT64_FORMAT, version.id);
    if (range != nullptr &&
        page_index_read(context->transaction, owner, *range, context->budget, &reply->page))
        reply->content.result = g_steal_pointer(&reply->page.result);
    else if (!version_store_read(context->transaction, &version, &reply->content, context->budget,
                                 error))
        return false;
    if (reply->content.result == nullptr)
        return true;
    legacy_note_add(reply->content.result);
    if (!reply->page.is_from_index)
        reply->page.total_count = query_result_get_size(reply->content.result);
    return true;
}

static bool handle_export(const RequestContext *context, VersionScope scope, GError **error)
{
    return version_store_check_exists(context->transaction, scope.version_ref, error) &&
           import_export_write_xml(context->transaction, scope,
                                   byte_sink_from_buffer(&context->reply->document), error);
}

static bool export_single_version(const RequestContext *context, GError **error)
{
    g_auto(Version) version = {0};
    if (!version_store_find(context->transaction, context->version_ref, &version, error))
        return false;
    const VersionRef version_ref = {version.path, version.provenance.number};
    return handle_export(context, (VersionScope){&version_ref, WALK_NON_RECURSIVE, false}, error);
}

static TextFile *open_input(const RequestContext *context, GError **error)
{
    const RequestInput *input = &context->request->input;
    TextCopy copy;
    if (!text_copy_start(&copy, input->name, 0, context->budget, error))
        return nullptr;
    if (!text_copy_write(&copy, input->bytes, input->size, error)) {
        close(copy.fd);
        return nullptr;
    }
    /* The size limit applies to the decompressed data of a gzip input. */
    TextOptions options = {.encoding = input->is_utf8 ? "UTF-8" : nullptr,
                           .max_bytes = context->budget->memory_limit_bytes};
    return text_file_from_fd(copy.fd, input->name, options, context->budget, error);
}

static DataTable *read_table(const RequestContext *context, GError **error)
{
    g_autoptr(TextFile) file = open_input(context, error);
    return file != nullptr ? user_table_read(file, context->budget, error) : nullptr;
}

static bool handle_store_table(const RequestContext *context, GError **error)
{
    const Request *request = context->request;
    g_autoptr(DataTable) parsed_table =
        request->table == nullptr ? read_table(context, error) : nullptr;
    const ContainerContent content = {
        .table = parsed_table != nullptr ? parsed_table : (DataTable *)request->table};
    const SaveTarget save_target = {.period_start =
                                        (char *)request_get_value(request, "period-start"),
                                    .period_end = (char *)request_get_value(request, "period-end")};
    g_auto(Provenance) provenance = {0};
    if (content.table == nullptr ||
        !provenance_init(&provenance, &content, request->user, nullptr, &save_target, error) ||
        !version_store_add(context->transaction, context->version_ref->path, &provenance, &content,
                           ADD_AS_NEXT_VERSION, error))
        return false;
    context->reply->content.table = import_export_create_report("saved", context->budget);
    import_export_add_report_row(context->reply->content.table, context->version_ref->path,
                                 provenance.number);
    return true;
}

static bool handle_import(const RequestContext *context, GError **error)
{
    const Request *request = context->request;
    context->reply->content.table = import_export_create_report("saved", context->budget);
    ImportOptions options = {context->version_ref->path, request->user,
                             request->verb == VERB_ADD ? ADD_AS_NEXT_VERSION : ADD_AND_DEDUPLICATE,
                             context->reply->content.table};
    g_autoptr(TextFile) file = open_input(context, error);
    return file != nullptr &&
           import_export_read_xml(context->transaction, file, &options, context->budget, error);
}

static bool handle_delete(const RequestContext *context, GError **error)
{
    const VersionRef *version_ref = context->version_ref;
    if (*version_ref->path == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "specify the path of the container to delete");
    if (!version_store_check_exists(context->transaction, version_ref, error))
        return false;
    DataTable *deleted_versions = context->reply->content.table =
        import_export_create_report("deleted", context->budget);
    sqlite3_stmt *cursor =
        version_store_walk(context->transaction, (VersionScope){version_ref, WALK_BY_PATH, false});
    for (g_auto(Version) version = {0};
         version_store_next(context->transaction, cursor, &version);) {
        if (!g_str_equal(version.path, version_ref->path) &&
            !request_get_flag(context->request, "recursive"))
            return error_set(
                error, ERROR_BAD_REQUEST,
                "\"%s\" contains \"%s\"; to delete nested containers too, add --recursive",
                version_ref->path, version.path);
        import_export_add_report_row(deleted_versions, version.path, version.provenance.number);
    }
    if (context->request->access_filter != nullptr &&
        context->request->access_filter->has_skipped_versions)
        return error_set(
            error, ERROR_FORBIDDEN,
            "cannot delete \"%s\": it contains versions that %s has no permission to read",
            version_ref->path, context->request->user);
    version_store_delete(context->transaction, version_ref);
    return true;
}

static bool set_reply_table(const RequestContext *context, DataTable *rows)
{
    context->reply->content.table = rows;
    return rows != nullptr;
}

static bool dispatch_request(const RequestContext *context, GError **error)
{
    Transaction *transaction = context->transaction;
    const Request *request = context->request;
    const VersionRef *version_ref = context->version_ref;
    VersionScope scope = {version_ref, WALK_BY_PATH, request_get_flag(request, "latest")};
    switch (request->verb) {
    case VERB_LIST:
        return set_reply_table(
            context, version_list_build(transaction, version_ref, request, context->budget, error));
    case VERB_SHOW:
        return handle_show(context, error);
    case VERB_QUERY:
        return set_reply_table(
            context, xpath_query(transaction, scope, request_get_value(request, "xpath"),
                                 context->knowledge->xpath_limits, context->budget, error));
    case VERB_COMPARE:
        return set_reply_table(context, version_diff_compare(transaction, version_ref, request,
                                                             context->budget, error));
    case VERB_PATTERN_HISTORY:
        return set_reply_table(context, version_diff_get_history(transaction, version_ref, request,
                                                                 context->budget, error));
    case VERB_STORE:
        return handle_store_table(context, error);
    case VERB_DELETE:
        return handle_delete(context, error);
    case VERB_EXPORT:
        return handle_export(context, scope, error);
    case VERB_IMPORT:
    case VERB_ADD:
        return handle_import(context, error);
    case VERB_SHOW_CONTAINER:
        return export_single_version(context, error);
    default:
        return handle_recommend(context, error);
    }
}

bool knowledge_execute(KnowledgeStore *knowledge, const Request *request, Budget *budget,
                       Reply *reply, GError **error)
{
    g_auto(VersionRef) version_ref = {0};
    if (!request_check(request, error) ||
        !version_ref_parse(request_get_value(request, "path"), &version_ref, error))
        return false;
    bool is_write = request_verb_is_write(request->verb);
    if (is_write && request->verb != VERB_DELETE && version_ref.number > 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "versions are immutable; omit @N to add a new version");
    reply->document.budget = budget;
    g_autoptr(Transaction) transaction =
        store_begin_transaction(knowledge->store, request->verb == VERB_DELETE ? STORE_DELETE
                                                  : is_write                   ? STORE_WRITE
                                                                               : STORE_READ);
    store_set_context(transaction, request->access_filter);
    if (!dispatch_request(
            &(RequestContext){knowledge, transaction, request, &version_ref, budget, reply},
            error) ||
        !budget_check(budget, error) ||
        !(is_write ? commit_change(knowledge, transaction, error)
                   : store_check_status(transaction, error)))
        return false;
    g_clear_pointer(&transaction, store_end_transaction);
    /* A version that was imported, or saved by version 0.1.0, is indexed on its first paged read.
     */
    if (request->page_range != nullptr && reply->content.result != nullptr &&
        !reply->page.is_from_index)
        index_version(knowledge, reply->version_id, reply->content.result);
    return true;
}
