#include "proxy/knowledge/knowledge_handlers.h"

#include "common/base/error.h"
#include "common/knowledge/version_diff.h"
#include "common/knowledge/version_list.h"
#include "common/query/query_line.h"
#include "common/query/result_codec.h"
#include "proxy/knowledge/knowledge_request_handler.h"
#include "proxy/knowledge/knowledge_service.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/paging.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/soap_query.h"
#include "proxy/soap/soap_result.h"
#include "xml/user_table.h"

/*
 * The state for copying the rows of a reply table into a SOAP response. The response borrows the
 * table's cells.
 */
typedef struct {
    Budget *budget;
    Reply *reply;
    const DataTable *table;
    /* Allocates the response's arrays. The arena is freed when the server call ends. */
    Arena *arena;
} ResponseRows;

static Request *new_path_request(KnowledgeOperation verb, const char *path)
{
    Request *request = request_new(verb);
    request_add_setting(request, "path", path);
    return request;
}

static void add_setting_values(Request *request, const char *name, char *const *values, int count)
{
    for (int i = 0; i < count; i++)
        request_add_setting(request, name, values[i]);
}

static void add_flag_setting(Request *request, const char *name, const enum xsd__boolean *value)
{
    request_add_setting(request, name,
                        value != nullptr && *value == xsd__boolean__true_ ? "true" : nullptr);
}

static void arena_free(void *arena)
{
    arena_clear(arena);
    g_free(arena);
}

static bool execute_request(ServerCall *call, Request *request, ResponseRows *rows, GError **error)
{
    if (rows->budget == nullptr)
        rows->budget = proxy_new_call_budget(call);
    rows->arena = server_call_take_ownership(call, g_new0(Arena, 1), arena_free);
    rows->arena->budget = rows->budget;
    rows->reply = knowledge_request_execute(call, request, rows->budget, error);
    rows->table = rows->reply != nullptr ? rows->reply->content.table : nullptr;
    return rows->reply != nullptr;
}

/*
 * Allocates `count` zeroed elements. Sets `*size` to `count`, or to zero if the budget is
 * exhausted.
 */
static void *alloc_array(const ResponseRows *rows, size_t count, size_t element_size, int *size)
{
    void *array = arena_alloc(rows->arena, count, element_size);
    *size = array != nullptr ? (int)count : 0;
    return array != nullptr ? memset(array, 0, count * element_size) : nullptr;
}

#define ALLOC_ROWS(rows, response, member)                                                         \
    ((response)->member = alloc_array(rows, data_table_count_rows((rows)->table),                  \
                                      sizeof *(response)->member, &(response)->__size##member))

static char *get_cell(const ResponseRows *rows, int row, size_t column)
{
    return column < rows->table->n_columns
               ? (char *)data_table_get_row(rows->table, (size_t)row)[column]
               : nullptr;
}

/* Returns the index of the column `name`, or the column count if the table lacks the column. */
static size_t find_column(const ResponseRows *rows, const char *name)
{
    size_t column = 0;
    while (column < rows->table->n_columns && !g_str_equal(rows->table->columns[column].name, name))
        column++;
    return column;
}

static char *get_named_cell(const ResponseRows *rows, int row, const char *name)
{
    return get_cell(rows, row, find_column(rows, name));
}

/*
 * Splits the cell at `row` and `column` into its items, in place, and stores the item count in
 * `*size`.
 */
static char **split_items(const ResponseRows *rows, int row, size_t column, int *size)
{
    char *remaining = get_cell(rows, row, column);
    size_t count = remaining != nullptr;
    for (const char *cursor = remaining; cursor != nullptr && *cursor != '\0'; cursor++)
        count += *cursor == *DATA_TABLE_ITEM_SEPARATOR;
    char **list = alloc_array(rows, count, sizeof *list, size);
    for (int i = 0; i < *size; i++)
        list[i] = strsep(&remaining, DATA_TABLE_ITEM_SEPARATOR);
    return list;
}

/* Returns PATH@N for each row of a table whose first two columns are the path and the version. */
static char **format_version_names(const ResponseRows *rows, int *size)
{
    char **list = alloc_array(rows, data_table_count_rows(rows->table), sizeof *list, size);
    for (int i = 0; i < *size; i++) {
        g_autofree char *name =
            g_strconcat(get_cell(rows, i, 0), "@", get_cell(rows, i, 1), nullptr);
        list[i] = arena_alloc(rows->arena, strlen(name) + 1, 1);
        if (list[i] != nullptr)
            memcpy(list[i], name, strlen(name) + 1);
    }
    return list;
}

static void fill_version(const ResponseRows *rows, int row, struct fm__SavedVersion *out)
{
    *out = (struct fm__SavedVersion){
        .path = get_cell(rows, row, LIST_COLUMN_PATH),
        .version = get_cell(rows, row, LIST_COLUMN_VERSION),
        .question = get_cell(rows, row, LIST_COLUMN_QUERY_KIND),
        .size = get_cell(rows, row, LIST_COLUMN_SIZE),
        .baskets = get_cell(rows, row, LIST_COLUMN_BASKETS),
        .complete = get_cell(rows, row, LIST_COLUMN_COMPLETE),
        .user = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_USER),
        .saved = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_SAVE_TIME),
        .importedBy = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_IMPORTED_BY),
        .dataset = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_DATASET),
        .algorithm = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_ALGORITHM),
        .periodStart = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_PERIOD_START),
        .periodEnd = get_cell(rows, row, LIST_COLUMN_FIRST_PROVENANCE + PROVENANCE_PERIOD_END)};
    out->parameter = split_items(rows, row, LIST_COLUMN_PARAMETERS, &out->__sizeparameter);
}

bool knowledge_handlers_list(ServerCall *call, const struct _fm__ListKnowledge *soap_request,
                             struct _fm__ListKnowledgeResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_LIST, soap_request->path);
    request_add_setting(request, "question", soap_request->question);
    request_add_setting(request, "algorithm", soap_request->algorithm);
    add_setting_values(request, "parameter", soap_request->parameter,
                       soap_request->__sizeparameter);
    add_setting_values(request, "item", soap_request->item, soap_request->__sizeitem);
    request_add_setting(request, "since", soap_request->since);
    request_add_setting(request, "until", soap_request->until);
    request_add_setting(request, "covers", soap_request->covers);
    add_flag_setting(request, "latest", soap_request->latest);
    ResponseRows rows = {0};
    if (!execute_request(call, request, &rows, error))
        return false;
    ALLOC_ROWS(&rows, response, version);
    for (int i = 0; i < response->__sizeversion; i++)
        fill_version(&rows, i, &response->version[i]);
    return budget_check(rows.budget, error);
}

static void fill_table(const ResponseRows *rows, struct fm__Table *table)
{
    size_t n_columns = rows->table->n_columns;
    table->column = alloc_array(rows, n_columns, sizeof *table->column, &table->__sizecolumn);
    for (int i = 0; i < table->__sizecolumn; i++)
        table->column[i] = (char *)rows->table->columns[i].name;
    ALLOC_ROWS(rows, table, row);
    for (int i = 0; i < table->__sizerow; i++) {
        struct fm__TableRow *row = &table->row[i];
        row->cell = alloc_array(rows, n_columns, sizeof *row->cell, &row->__sizecell);
        for (int column = 0; column < row->__sizecell; column++)
            row->cell[column] =
                get_cell(rows, i, column) != nullptr ? get_cell(rows, i, column) : "";
    }
}

static bool show_page(ServerCall *call, const char *path, PageRange range, ResponseRows *rows,
                      GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_SHOW, path);
    request->page_range = &range;
    return execute_request(call, request, rows, error);
}

/* Builds the page `range` of `reply`. The source in its token is "ID:PATH@NUMBER". */
static bool build_saved_page(ServerCall *call, Reply *reply, PageRange range,
                             struct fm__Result **result, GError **error)
{
    g_autofree char *source = g_strdup_printf(PAGE_SOURCE_VERSION "%" G_GINT64_FORMAT ":%s",
                                              reply->version_id, reply->version_name);
    reply->page.result = g_steal_pointer(&reply->content.result);
    return paging_get_stored_page(call, &reply->page, source, nullptr, range, result, error);
}

bool knowledge_handlers_get_page(ServerCall *call, const char *source, PageRange range,
                                 struct fm__Result **result, GError **error)
{
    char *separator = nullptr;
    int64_t version_id = g_ascii_strtoll(source, &separator, 10);
    ResponseRows rows = {0};
    if (*separator == ':' && !show_page(call, separator + 1, range, &rows, error))
        return false;
    if (rows.reply == nullptr || rows.reply->version_id != version_id || rows.table != nullptr)
        return error_set(error, ERROR_NOT_FOUND,
                         "page not found; the saved version of this token was deleted; repeat "
                         "GetKnowledge");
    return build_saved_page(call, rows.reply, range, result, error);
}

bool knowledge_handlers_get(ServerCall *call, const struct _fm__GetKnowledge *soap_request,
                            struct _fm__GetKnowledgeResponse *response, GError **error)
{
    PageRange range = {};
    ResponseRows rows = {0};
    if (!paging_get_first_range(soap_request->pageSize, &range, error) ||
        !show_page(call, soap_request->path, range, &rows, error))
        return false;
    if (rows.table == nullptr)
        return build_saved_page(call, rows.reply, range, &response->result, error);
    response->table = soap_types_alloc(call->soap, 1, sizeof *response->table);
    fill_table(&rows, response->table);
    return budget_check(rows.budget, error);
}

bool knowledge_handlers_query(ServerCall *call, const struct _fm__QueryKnowledge *soap_request,
                              struct _fm__QueryKnowledgeResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_QUERY, soap_request->path);
    request_add_setting(request, "xpath", soap_request->xpath);
    add_flag_setting(request, "latest", soap_request->latest);
    ResponseRows rows = {0};
    if (!execute_request(call, request, &rows, error))
        return false;
    ALLOC_ROWS(&rows, response, match);
    for (int i = 0; i < response->__sizematch; i++)
        response->match[i] =
            (struct fm__Match){get_cell(&rows, i, MATCH_PATH), get_cell(&rows, i, MATCH_VERSION),
                               get_cell(&rows, i, MATCH_VALUE)};
    return budget_check(rows.budget, error);
}

bool knowledge_handlers_compare(ServerCall *call, const struct _fm__CompareVersions *soap_request,
                                struct _fm__CompareVersionsResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_COMPARE, soap_request->path);
    request_add_setting(request, "other", soap_request->other);
    request_add_setting(request, "measure", soap_request->measure);
    ResponseRows rows = {0};
    if (!execute_request(call, request, &rows, error))
        return false;
    ALLOC_ROWS(&rows, response, change);
    for (int i = 0; i < response->__sizechange; i++) {
        struct fm__Change *change = &response->change[i];
        *change = (struct fm__Change){.kind = get_cell(&rows, i, CHANGE_KIND),
                                      .before = get_cell(&rows, i, CHANGE_OLD_VALUE),
                                      .after = get_cell(&rows, i, CHANGE_NEW_VALUE),
                                      .countBefore = get_cell(&rows, i, CHANGE_OLD_COUNT),
                                      .countAfter = get_cell(&rows, i, CHANGE_NEW_COUNT),
                                      .epsilon = get_named_cell(&rows, i, "epsilon"),
                                      .beforeLow = get_named_cell(&rows, i, "before_low"),
                                      .beforeHigh = get_named_cell(&rows, i, "before_high"),
                                      .afterLow = get_named_cell(&rows, i, "after_low"),
                                      .afterHigh = get_named_cell(&rows, i, "after_high")};
        change->item = split_items(&rows, i, CHANGE_ITEMS, &change->__sizeitem);
        change->consequent =
            split_items(&rows, i, find_column(&rows, "consequent"), &change->__sizeconsequent);
    }
    return budget_check(rows.budget, error);
}

bool knowledge_handlers_get_history(ServerCall *call, const struct _fm__FollowPattern *soap_request,
                                    struct _fm__FollowPatternResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_PATTERN_HISTORY, soap_request->path);
    add_setting_values(request, "item", soap_request->item, soap_request->__sizeitem);
    add_setting_values(request, "consequent", soap_request->consequent,
                       soap_request->__sizeconsequent);
    ResponseRows rows = {0};
    if (!execute_request(call, request, &rows, error))
        return false;
    ALLOC_ROWS(&rows, response, sighting);
    for (int i = 0; i < response->__sizesighting; i++)
        response->sighting[i] =
            (struct fm__Sighting){.path = get_cell(&rows, i, HISTORY_PATH),
                                  .version = get_cell(&rows, i, HISTORY_VERSION),
                                  .saved = get_cell(&rows, i, HISTORY_SAVE_TIME),
                                  .periodStart = get_cell(&rows, i, HISTORY_PERIOD_START),
                                  .periodEnd = get_cell(&rows, i, HISTORY_PERIOD_END),
                                  .baskets = get_cell(&rows, i, HISTORY_BASKETS),
                                  .minCount = get_cell(&rows, i, HISTORY_MIN_COUNT),
                                  .count = get_cell(&rows, i, HISTORY_COUNT),
                                  .support = get_cell(&rows, i, HISTORY_SUPPORT),
                                  .confidence = get_named_cell(&rows, i, "confidence"),
                                  .lift = get_named_cell(&rows, i, "lift"),
                                  .epsilon = get_named_cell(&rows, i, "epsilon"),
                                  .countLow = get_named_cell(&rows, i, "count_low"),
                                  .countHigh = get_named_cell(&rows, i, "count_high"),
                                  .supportLow = get_named_cell(&rows, i, "support_low"),
                                  .supportHigh = get_named_cell(&rows, i, "support_high"),
                                  .confidenceLow = get_named_cell(&rows, i, "confidence_low"),
                                  .confidenceHigh = get_named_cell(&rows, i, "confidence_high")};
    return budget_check(rows.budget, error);
}

bool knowledge_handlers_recommend(ServerCall *call, const struct _fm__RecommendSaved *soap_request,
                                  struct _fm__RecommendSavedResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    SoapQuery soap_query;
    if (soap_request->path == nullptr || soap_request->Recommend == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "path and Recommend are required");
    if (!soap_query_read(QUERY_KIND_RECOMMEND, soap_request->Recommend, &soap_query, error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    CachedIndex *cached_index = knowledge_request_get_rules(call, soap_request->path, error);
    if (cached_index == nullptr)
        return false;
    server_call_take_ownership(call, cached_index, cached_index_unref);
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    g_auto(RecommendationView) recommendations = {0};
    if (!rule_index_recommend(cached_index->index, query, budget, &recommendations, error))
        return false;
    response->saved = cached_index->version_name;
    response->complete = soap_types_from_bool(recommendations.result.is_complete);
    response->privacy = soap_result_build_privacy(call->soap, &recommendations.result);
    response->__any = soap_result_format_rules(call, &recommendations.result, budget);
    return budget_check(budget, error);
}

static bool read_table(const struct fm__Table *soap_table, DataTable *table, GError **error)
{
    for (int i = 0; soap_table != nullptr && i < soap_table->__sizecolumn; i++) {
        const char *name = soap_table->column[i];
        if (!user_table_add_column(table, name != nullptr ? name : "", CELL_TYPE_TEXT, error))
            return false;
    }
    for (int i = 0; soap_table != nullptr && i < soap_table->__sizerow; i++) {
        const struct fm__TableRow *row = &soap_table->row[i];
        if (!user_table_check_row(table, (size_t)row->__sizecell, error))
            return false;
        for (int column = 0; column < row->__sizecell; column++) {
            if (!user_table_add_cell(table, row->cell[column] != nullptr ? row->cell[column] : "",
                                     error))
                return false;
        }
    }
    user_table_infer_types(table);
    return user_table_check(table, error);
}

bool knowledge_handlers_save_table(ServerCall *call, const struct _fm__SaveTable *soap_request,
                                   struct _fm__SaveTableResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_STORE, soap_request->path);
    request_add_setting(request, "period-start", soap_request->periodStart);
    request_add_setting(request, "period-end", soap_request->periodEnd);
    ResponseRows rows = {.budget = proxy_new_call_budget(call)};
    g_autoptr(DataTable) table = user_table_new(rows.budget);
    request->table = table;
    if (!read_table(soap_request->table, table, error) ||
        !execute_request(call, request, &rows, error))
        return false;
    int n_saved_versions = 0;
    char **saved_names = format_version_names(&rows, &n_saved_versions);
    response->saved = n_saved_versions > 0 ? saved_names[0] : nullptr;
    return true;
}

bool knowledge_handlers_delete(ServerCall *call, const struct _fm__DeleteKnowledge *soap_request,
                               struct _fm__DeleteKnowledgeResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_DELETE, soap_request->path);
    add_flag_setting(request, "recursive", soap_request->recursive);
    ResponseRows rows = {0};
    if (!execute_request(call, request, &rows, error))
        return false;
    response->deleted = format_version_names(&rows, &response->__sizedeleted);
    return true;
}

static bool document_to_string(ServerCall *call, Buffer *document, char **text, GError **error)
{
    buffer_append(document, "", 1);
    *text = server_call_take_ownership(call, document->data, budget_free);
    *document = (Buffer){.budget = document->budget};
    return budget_check(document->budget, error);
}

bool knowledge_handlers_export(ServerCall *call, const struct _fm__ExportKnowledge *soap_request,
                               struct _fm__ExportKnowledgeResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_EXPORT, soap_request->path);
    add_flag_setting(request, "latest", soap_request->latest);
    ResponseRows rows = {0};
    return execute_request(call, request, &rows, error) &&
           document_to_string(call, &rows.reply->document, &response->container, error);
}

bool knowledge_handlers_import(ServerCall *call, const struct _fm__ImportKnowledge *soap_request,
                               struct _fm__ImportKnowledgeResponse *response, GError **error)
{
    g_autoptr(Request) request = new_path_request(VERB_IMPORT, soap_request->path);
    const char *text = soap_request->document != nullptr ? soap_request->document : "";
    request->input = (RequestInput){"the document", text, strlen(text), .is_utf8 = true};
    ResponseRows rows = {0};
    if (!execute_request(call, request, &rows, error))
        return false;
    response->saved = format_version_names(&rows, &response->__sizesaved);
    return true;
}

static bool write_query_result(ServerCall *call, const struct _fm__GetContainer *soap_request,
                               Buffer *document, GError **error)
{
    const Proxy *proxy = call->context;
    SoapQuery soap_query = {0};
    if (!soap_query_read_single(SOAP_QUERY_ELEMENTS(soap_request), &soap_query, error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    server_call_audit_query(call, query);
    const Dataset *dataset =
        authorization_get_dataset(call, soap_query.dataset, PERMISSION_READ, error);
    if (dataset == nullptr)
        return false;
    JobRequest request = {call->user, dataset->name, query, .budget = document->budget};
    g_autoptr(QueryResult) result = runner_execute(proxy->runner, &request, error);
    return result != nullptr && query_result_rank(result, error) &&
           container_write_result(result, call->user, dataset->name, &query->save_target,
                                  byte_sink_from_buffer(document), error);
}

static bool write_job_result(ServerCall *call, const char *id, Buffer *document, GError **error)
{
    g_auto(Buffer) packed = {.budget = document->budget};
    g_autoptr(Job) job = authorization_fetch_job(call, id, &packed, error);
    g_autoptr(Query) query = job != nullptr ? query_line_parse(job->query_line, error) : nullptr;
    g_autoptr(QueryResult) result =
        query != nullptr ? result_unpack(packed.data, packed.size, packed.budget, error) : nullptr;
    return result != nullptr && query_result_rank(result, error) &&
           container_write_result(result, call->user, job->dataset, &query->save_target,
                                  byte_sink_from_buffer(document), error);
}

bool knowledge_handlers_get_container(ServerCall *call,
                                      const struct _fm__GetContainer *soap_request,
                                      struct _fm__GetContainerResponse *response, GError **error)
{
    if (soap_request->job != nullptr &&
        soap_query_count_elements(SOAP_QUERY_ELEMENTS(soap_request)) > 0)
        return error_set(error, ERROR_BAD_REQUEST, "specify a query or a job, not both");
    g_auto(Buffer) document = {.budget = proxy_new_call_budget(call)};
    return (soap_request->job != nullptr
                ? write_job_result(call, soap_request->job, &document, error)
                : write_query_result(call, soap_request, &document, error)) &&
           document_to_string(call, &document, &response->container, error);
}
