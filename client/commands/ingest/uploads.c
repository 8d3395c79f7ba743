#include "client/commands/ingest/uploads.h"

#include <stdio.h>

#include "client/cli/session.h"
#include "common/base/error.h"
#include "common/formats/escape.h"
#include "common/remote/remote_uploads.h"

static void print_receipt(const char *const *cells)
{
    const char *basket_count = cells[UPLOAD_COLUMN_BASKETS];
    g_autofree char *summary =
        g_strdup_printf("%s: %s basket%s as upload %s", cells[UPLOAD_COLUMN_OUTCOME], basket_count,
                        g_str_equal(basket_count, "1") ? "" : "s", cells[UPLOAD_COLUMN_ID]);
    g_autoptr(GString) line = g_string_new(nullptr);
    escape_terminal(line, summary);
    puts(line->str);
}

bool uploads_send(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    if (settings[OPTION_DATASET] == nullptr || settings[OPTION_SITE] == nullptr ||
        arguments->n_operands != 1)
        return error_set(error, ERROR_BAD_REQUEST,
                         "expected a dataset, a site and one file: fedmine upload --dataset NAME "
                         "--site SITE FILE");
    FileUpload upload = {settings[OPTION_DATASET],
                         settings[OPTION_SITE],
                         arguments->operands[0],
                         settings[OPTION_ID],
                         g_strcmp0(settings[OPTION_REPLACE], "true") == 0,
                         arguments->source_spec};
    g_auto(Session) session = {0};
    if (!session_open(&session, arguments, error))
        return false;
    g_autoptr(DataTable) receipt =
        remote_uploads_send(session.client, &upload, session.budget, error);
    if (receipt != nullptr)
        print_receipt(receipt->cells);
    return receipt != nullptr;
}

static bool remove_upload(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    if (arguments->n_operands != 1 || settings[OPTION_DATASET] == nullptr ||
        settings[OPTION_SITE] == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "usage: fedmine uploads remove ID --dataset NAME --site SITE");
    g_auto(Session) session = {0};
    if (!session_open(&session, arguments, error) ||
        !remote_uploads_remove(session.client, settings[OPTION_DATASET], settings[OPTION_SITE],
                               arguments->operands[0], session.budget, error))
        return false;
    puts("removed");
    return true;
}

bool uploads_list(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    g_auto(Session) session = {0};
    if (!session_open(&session, arguments, error))
        return false;
    g_autoptr(DataTable) table = remote_uploads_list(session.client, settings[OPTION_DATASET],
                                                     settings[OPTION_SITE], session.budget, error);
    return table != nullptr && session_print_table(&session, table, error);
}

const Command upload_subcommands[] = {
    {"uploads remove", "Delete an upload, with the cached results and job results of its dataset",
     "ID --dataset NAME --site SITE",
     "  fedmine uploads remove april --dataset shop --site north\n",
     ACCEPTS_DATASET | ACCEPTS_SITE | ACCEPTS_PROXY, .run = remove_upload},
    {0},
};
