#include "client/commands/admin/users.h"

#include <stdio.h>

#include "client/cli/diagnostics.h"
#include "client/cli/options.h"
#include "client/cli/session.h"
#include "common/base/error.h"

static const Option password_options[] = {
    {"password-stdin", nullptr,
     .help = "Read the password from standard input; by default one is generated"},
    {0},
};

/* The parsed arguments of a `fedmine user` subcommand. */
typedef struct {
    char *name, *password;
    struct fm__Grant *grants;
    int n_grants;
    LONG64 *max_rate;
} UserArguments;

typedef bool (*UserAction)(Session *session, const UserArguments *user_arguments, GError **error);

static void add_user_row(DataTable *table, const struct fm__User *user)
{
    g_autoptr(GString) permissions = g_string_new(nullptr);
    for (int i = 0; i < user->__sizegrant; i++)
        g_string_append_printf(permissions, "%s%s=%s", i > 0 ? DATA_TABLE_ITEM_SEPARATOR : "",
                               user->grant[i].right, user->grant[i].on);
    data_table_add_text(table, user->name);
    data_table_add_text(table, user->configured == xsd__boolean__true_ ? "configured" : "added");
    data_table_add_integer(table, (uint64_t)user->maxRate);
    data_table_add_text(table, permissions->len > 0 ? permissions->str : nullptr);
}

bool users_list(const Arguments *arguments, GError **error)
{
    static const DataTableColumn columns[] = {{"name", CELL_TYPE_TEXT},
                                              {"origin", CELL_TYPE_TEXT},
                                              {"max_rate", CELL_TYPE_NUMBER},
                                              {"rights", CELL_TYPE_ITEMS},
                                              {0}};
    g_auto(Session) session = {0};
    struct _fm__ListUsers request;
    const struct _fm__ListUsersResponse *response =
        session_start(&session, arguments, error)
            ? SESSION_CALL(&session, ListUsers, &request, error)
            : nullptr;
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("users", columns, session.budget);
    for (int i = 0; i < response->__sizeuser; i++)
        add_user_row(table, &response->user[i]);
    return session_print_table(&session, table, error);
}

static bool show_password(const UserArguments *user_arguments, const char *generated_password)
{
    if (generated_password != nullptr) {
        diagnostics_print("password for %s (shown only once):", user_arguments->name);
        puts(generated_password);
    }
    return true;
}

static bool call_add_user(Session *session, const UserArguments *user_arguments, GError **error)
{
    struct _fm__AddUser request = {user_arguments->name, user_arguments->password,
                                   user_arguments->n_grants, user_arguments->grants,
                                   user_arguments->max_rate};
    const struct _fm__AddUserResponse *response = SESSION_CALL(session, AddUser, &request, error);
    return response != nullptr && show_password(user_arguments, response->password);
}

static bool call_grant_permissions(Session *session, const UserArguments *user_arguments,
                                   GError **error)
{
    struct _fm__ChangeUser request = {user_arguments->name, user_arguments->n_grants,
                                      user_arguments->grants, .maxRate = user_arguments->max_rate};
    return SESSION_CALL(session, ChangeUser, &request, error) != nullptr;
}

static bool call_revoke_permissions(Session *session, const UserArguments *user_arguments,
                                    GError **error)
{
    struct _fm__ChangeUser request = {
        user_arguments->name, .__sizewithdraw = user_arguments->n_grants,
        .withdraw = user_arguments->grants, .maxRate = user_arguments->max_rate};
    return SESSION_CALL(session, ChangeUser, &request, error) != nullptr;
}

static bool call_set_password(Session *session, const UserArguments *user_arguments, GError **error)
{
    struct _fm__SetPassword request = {user_arguments->name, user_arguments->password};
    const struct _fm__SetPasswordResponse *response =
        SESSION_CALL(session, SetPassword, &request, error);
    return response != nullptr && show_password(user_arguments, response->password);
}

static bool call_revoke_user(Session *session, const UserArguments *user_arguments, GError **error)
{
    struct _fm__RevokeUser request = {user_arguments->name};
    return SESSION_CALL(session, RevokeUser, &request, error) != nullptr;
}

static bool parse_permission(struct soap *soap, const char *argument, UserArguments *user_arguments,
                             GError **error)
{
    char *name = soap_types_copy_string(soap, argument);
    char *value = strchr(name, '=');
    if (value == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "invalid permission '%s': expected PERMISSION=DATASET or "
                         "PERMISSION=/PATH, such as read=shop",
                         argument);
    *value++ = '\0';
    if (strcmp(name, "max-rate") != 0) {
        user_arguments->grants[user_arguments->n_grants++] = (struct fm__Grant){name, value};
        return true;
    }
    int64_t rate_limit = 0;
    bool ok = session_parse_integer("max-rate", value, 1, &rate_limit, error);
    user_arguments->max_rate = soap_types_copy(soap, &(LONG64){rate_limit}, sizeof(LONG64));
    return ok;
}

static char *read_password(struct soap *soap)
{
    char line[1024] = "";
    if (fgets(line, sizeof line, stdin) != nullptr)
        line[strcspn(line, "\r\n")] = '\0';
    return soap_types_copy_string(soap, line);
}

static bool run_user_action(const Arguments *arguments, bool accepts_permissions, UserAction action,
                            GError **error)
{
    if (arguments->n_operands == 0 || (arguments->n_operands > 1 && !accepts_permissions))
        return error_set(error, ERROR_BAD_REQUEST,
                         "expected exactly one user name; see `fedmine user --help`");
    bool reads_password = options_get_value(arguments, "password-stdin") != nullptr;
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct soap *soap = session.soap;
    UserArguments user_arguments = {
        soap_types_copy_string(soap, arguments->operands[0]),
        reads_password ? read_password(soap) : nullptr,
        .grants = soap_types_alloc(soap, arguments->n_operands, sizeof *user_arguments.grants)};
    for (size_t i = 1; i < arguments->n_operands; i++) {
        if (!parse_permission(soap, arguments->operands[i], &user_arguments, error))
            return false;
    }
    return action(&session, &user_arguments, error);
}

static bool add_user(const Arguments *arguments, GError **error)
{
    return run_user_action(arguments, true, call_add_user, error);
}

static bool grant_permissions(const Arguments *arguments, GError **error)
{
    return run_user_action(arguments, true, call_grant_permissions, error);
}

static bool revoke_permissions(const Arguments *arguments, GError **error)
{
    return run_user_action(arguments, true, call_revoke_permissions, error);
}

static bool set_password(const Arguments *arguments, GError **error)
{
    return run_user_action(arguments, false, call_set_password, error);
}

static bool revoke_user(const Arguments *arguments, GError **error)
{
    return run_user_action(arguments, false, call_revoke_user, error);
}

#define PERMISSIONS_USAGE "NAME [read|write|administer|share=DATASET|/PATH]... [max-rate=N]"

const Command user_subcommands[] = {
    {"user add", "Add a user with these permissions, and print a new password", PERMISSIONS_USAGE,
     "  fedmine user add ann read=shop write=/shop/ann\n", ACCEPTS_PROXY, .run = add_user,
     .options = password_options},
    {"user grant", "Grant permissions to a user, or change the rate limit", PERMISSIONS_USAGE,
     "  fedmine user grant ann 'administer=*'\n", ACCEPTS_PROXY, .run = grant_permissions},
    {"user withdraw", "Withdraw permissions from a user", PERMISSIONS_USAGE,
     "  fedmine user withdraw ann read=shop\n", ACCEPTS_PROXY, .run = revoke_permissions},
    {"user password", "Reset a user's password, and print it", "NAME [options]",
     "  fedmine user password ann\n", ACCEPTS_PROXY, .run = set_password,
     .options = password_options},
    {"user revoke", "Revoke a user's access, and delete their jobs, processes and watches", "NAME",
     "  fedmine user revoke ann\n", ACCEPTS_PROXY, .run = revoke_user},
    {0},
};
