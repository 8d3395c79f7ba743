#include "client/commands/query/cache_list.h"

#include "client/cli/diagnostics.h"
#include "client/cli/session.h"
#include "common/base/error.h"

static const DataTableColumn columns[] = {
    {"kind", CELL_TYPE_TEXT},
    {"access_count", CELL_TYPE_NUMBER},
    {"last_used", CELL_TYPE_TEXT},
    {"bytes", CELL_TYPE_NUMBER},
    {"dataset", CELL_TYPE_TEXT},
    {"asked", CELL_TYPE_TEXT},
    {0},
};

static void add_cache_rows(DataTable *table, const struct _fm__ListCacheResponse *response)
{
    for (int i = 0; i < response->__sizequestion; i++) {
        const struct fm__CachedQuestion *entry = &response->question[i];
        data_table_add_text(table, "question");
        data_table_add_integer(table, (uint64_t)entry->accessCount);
        data_table_add_time(table, &entry->lastUsed);
        data_table_add_integer(table, (uint64_t)entry->bytes);
        data_table_add_text(table, entry->dataset);
        data_table_add_text(table, entry->question);
    }
    for (int i = 0; i < response->__sizeitem; i++) {
        data_table_add_text(table, "item");
        data_table_add_integer(table, (uint64_t)response->item[i].accessCount);
        data_table_add_text(table, nullptr);
        data_table_add_text(table, nullptr);
        data_table_add_text(table, response->item[i].dataset);
        data_table_add_text(table, response->item[i].item);
    }
}

bool cache_list_run(const Arguments *arguments, GError **error)
{
    int64_t requested_limit = 0;
    g_auto(Session) session = {0};
    if (!session_parse_integer("top", arguments->settings[OPTION_TOP], 1, &requested_limit,
                               error) ||
        !session_start(&session, arguments, error))
        return false;
    int entry_limit = (int)requested_limit;
    struct _fm__ListCache request = {
        soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET]),
        requested_limit > 0 ? &entry_limit : nullptr};
    const struct _fm__ListCacheResponse *response =
        SESSION_CALL(&session, ListCache, &request, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("cache", columns, session.budget);
    add_cache_rows(table, response);
    if (!session_print_table(&session, table, error))
        return false;
    g_autofree char *size = g_format_size_full((guint64)response->bytes, G_FORMAT_SIZE_IEC_UNITS);
    diagnostics_print("%" G_GINT64_FORMAT " cache entries contain %s of results",
                      (int64_t)response->entries, size);
    return true;
}
