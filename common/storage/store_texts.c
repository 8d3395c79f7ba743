#include "common/storage/store_texts.h"

GStrv store_read_strings(Transaction *transaction, const char *sql, GError **error)
{
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    sqlite3_stmt *rows = store_query(transaction, sql, "");
    while (store_next_row(transaction, rows))
        g_strv_builder_add(texts, store_get_text(rows, 0));
    return store_check_status(transaction, error) ? g_strv_builder_end(texts) : nullptr;
}
