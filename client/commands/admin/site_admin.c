#include "client/commands/admin/site_admin.h"

#include "client/cli/diagnostics.h"
#include "client/cli/options.h"
#include "client/cli/session.h"
#include "common/base/error.h"
#include "common/formats/value_format.h"

static char *copy_operand(const Session *session, const Arguments *arguments, size_t index)
{
    return index < arguments->n_operands
               ? soap_types_copy_string(session->soap, arguments->operands[index])
               : nullptr;
}

static bool start_session(Session *session, const Arguments *arguments, const char *usage,
                          size_t min_operands, size_t max_operands, GError **error)
{
    if (arguments->n_operands < min_operands || arguments->n_operands > max_operands)
        return error_set(error, ERROR_BAD_REQUEST, "usage: fedmine site %s", usage);
    return session_start(session, arguments, error);
}

static bool invite_site(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, "invite SITE [DATASET...]", 1, SIZE_MAX, error))
        return false;
    int64_t token_lifetime_s = 0;
    if (!session_parse_integer("valid-for", options_get_value(arguments, "valid-for"), 1,
                               &token_lifetime_s, error))
        return false;
    int lifetime_argument_s = (int)token_lifetime_s;
    struct _fm__InviteSite request = {
        .site = copy_operand(&session, arguments, 0),
        .url = soap_types_copy_string(session.soap, options_get_value(arguments, "url")),
        .validSeconds = lifetime_argument_s > 0 ? &lifetime_argument_s : nullptr};
    request.dataset = soap_types_copy_strings(session.soap, (char *const *)arguments->operands + 1,
                                              arguments->n_operands - 1, &request.__sizedataset);
    const struct _fm__InviteSiteResponse *response =
        SESSION_CALL(&session, InviteSite, &request, error);
    if (response == nullptr)
        return false;
    g_autofree char *line = g_strdup_printf("%s\n", response->token);
    if (!byte_sink_write_string(output_get_sink(session.output), line, error) ||
        !output_commit(session.output, error))
        return false;
    for (int i = 0; i < response->__sizenote; i++)
        diagnostics_print("%s", response->note[i]);
    g_autofree char *expiry_time = value_format_time(response->expires * G_USEC_PER_SEC);
    diagnostics_print("the token is valid for one use, until %s; send it privately", expiry_time);
    diagnostics_print("run at the site: fedmine-agent enrol DIR TOKEN --disclosure exact|dp "
                      "--dataset NAME --source FILE");
    return true;
}

static bool list_sites(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, "list", 0, 0, error))
        return false;
    static const DataTableColumn columns[] = {
        {"site", CELL_TYPE_TEXT},      {"state", CELL_TYPE_TEXT},
        {"datasets", CELL_TYPE_ITEMS}, {"granted", CELL_TYPE_ITEMS},
        {"offered", CELL_TYPE_ITEMS},  {"certificate_expires", CELL_TYPE_TEXT},
        {"url", CELL_TYPE_TEXT},       {0},
    };
    const struct _fm__ListEnrolmentsResponse *response =
        SESSION_CALL(&session, ListEnrolments, &(struct _fm__ListEnrolments){}, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("enrolments", columns, session.budget);
    for (int i = 0; i < response->__sizeenrolment; i++) {
        const struct fm__Enrolment *entry = &response->enrolment[i];
        data_table_add_text(table, entry->site);
        data_table_add_text(table, entry->state);
        session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, entry->dataset, entry->__sizedataset);
        session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, entry->granted, entry->__sizegranted);
        session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, entry->offered, entry->__sizeoffered);
        data_table_add_time(table, entry->certificateExpires);
        data_table_add_text(table, entry->url);
    }
    return session_print_table(&session, table, error);
}

static bool grant_dataset(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, "grant SITE DATASET", 2, 2, error))
        return false;
    struct _fm__GrantDataset request = {copy_operand(&session, arguments, 0),
                                        copy_operand(&session, arguments, 1)};
    const struct _fm__GrantDatasetResponse *response =
        SESSION_CALL(&session, GrantDataset, &request, error);
    if (response != nullptr)
        diagnostics_print("site %s %s %s", request.site,
                          response->joined == xsd__boolean__true_ ? "is a member of"
                                                                  : "will join once it offers",
                          request.dataset);
    return response != nullptr;
}

static bool revoke_site(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, "revoke SITE", 1, 1, error))
        return false;
    struct _fm__RevokeSite request = {copy_operand(&session, arguments, 0)};
    if (SESSION_CALL(&session, RevokeSite, &request, error) == nullptr)
        return false;
    diagnostics_print(
        "site %s was revoked; queries on its datasets fail until it re-enrols or is withdrawn",
        request.site);
    return true;
}

static bool revoke_site_datasets(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, "withdraw SITE [DATASET]", 1, 2, error))
        return false;
    static const DataTableColumn columns[] = {{"container", CELL_TYPE_TEXT}, {0}};
    struct _fm__WithdrawSite request = {copy_operand(&session, arguments, 0),
                                        copy_operand(&session, arguments, 1)};
    const struct _fm__WithdrawSiteResponse *response =
        SESSION_CALL(&session, WithdrawSite, &request, error);
    if (response == nullptr)
        return false;
    for (int i = 0; i < response->__sizepurged; i++)
        diagnostics_print("site %s was withdrawn from %s, whose cached results are purged",
                          request.site, response->purged[i]);
    diagnostics_print("retained saved versions that include its data: %d",
                      response->__sizecontainer);
    g_autoptr(DataTable) table = data_table_new("containers", columns, session.budget);
    for (int i = 0; i < response->__sizecontainer; i++)
        data_table_add_text(table, response->container[i]);
    return session_print_table(&session, table, error);
}

static const Option invite_options[] = {
    {"url", "URL",
     .help = "URL at which the proxy connects to the site; by default the site opens a reverse "
             "connection"},
    {"valid-for", "SECONDS", .help = "The token's lifetime; by default one day"},
    {0},
};

const Command site_admin_subcommands[] = {
    {"site invite", "Print a token with which one site can enrol, and grant it datasets",
     "SITE [DATASET...] [options]",
     "  fedmine site invite north shop\n"
     "  fedmine site invite south shop --url https://south.example.org:8701/ --output token.txt\n",
     ACCEPTS_PROXY | ACCEPTS_OUTPUT, .run = invite_site, .options = invite_options,
     .formats = FORMATS_TEXT},
    {"site list", "Show each site's state and its active, granted and offered datasets",
     "[options]", "  fedmine site list\n", ACCEPTS_PROXY | ACCEPTS_OUTPUT, .run = list_sites},
    {"site grant", "Allow a site to join a dataset", "SITE DATASET",
     "  fedmine site grant north web\n", ACCEPTS_PROXY, .run = grant_dataset},
    {"site revoke", "Revoke a site immediately; queries on its datasets fail until it re-enrols",
     "SITE", "  fedmine site revoke north\n", ACCEPTS_PROXY, .run = revoke_site},
    {"site withdraw",
     "Remove a site, purge the cache, and list the saved results that include its data",
     "SITE [DATASET] [options]",
     "  fedmine site withdraw north\n"
     "  fedmine site withdraw north web --format csv\n",
     ACCEPTS_PROXY | ACCEPTS_OUTPUT, .run = revoke_site_datasets},
    {0},
};
