#include "proxy/handlers/user_handlers.h"

#include "common/base/error.h"
#include "common/crypto/secret.h"
#include "proxy/auth/user_edit.h"
#include "proxy/handlers/user_cleanup.h"
#include "proxy/soap/authorization.h"

enum { MIN_PASSWORD_CHARACTERS = 12, MAX_PASSWORD_BYTES = 256 };

typedef struct {
    ServerCall *call;
    bool includes_all_users;
    GArray *users; /* Array of struct fm__User. */
} UserListing;

static Accounts *get_accounts(const ServerCall *call)
{
    return ((const Proxy *)call->context)->accounts;
}

static GArray *new_call_scoped_array(ServerCall *call, guint element_size)
{
    return server_call_take_ownership(call, g_array_new(false, false, element_size),
                                      (GDestroyNotify)g_array_unref);
}

static void append_user(void *context, const User *user)
{
    const UserListing *listing = context;
    struct soap *soap = listing->call->soap;
    if (!listing->includes_all_users && strcmp(user->name, listing->call->user) != 0)
        return;
    GArray *grants = new_call_scoped_array(listing->call, sizeof(struct fm__Grant));
    for (Permission permission = 0; permission < N_PERMISSIONS; permission++) {
        for (GStrv target = user->grants.targets[permission];
             target != nullptr && *target != nullptr; target++) {
            struct fm__Grant grant = {(char *)permission_to_name(permission),
                                      soap_types_copy_string(soap, *target)};
            g_array_append_val(grants, grant);
        }
    }
    struct fm__User soap_user = {.name = soap_types_copy_string(soap, user->name),
                                 .__sizegrant = (int)grants->len,
                                 .grant = (struct fm__Grant *)(void *)grants->data,
                                 .maxRate = (LONG64)user->max_rate,
                                 .configured = soap_types_from_bool(user->is_configured)};
    g_array_append_val(listing->users, soap_user);
}

bool user_handlers_list(ServerCall *call, [[maybe_unused]] const struct _fm__ListUsers *request,
                        struct _fm__ListUsersResponse *response, [[maybe_unused]] GError **error)
{
    UserListing listing = {call,
                           accounts_check_administrator(get_accounts(call), call->user, nullptr),
                           new_call_scoped_array(call, sizeof *response->user)};
    accounts_visit_users(get_accounts(call), append_user, &listing);
    response->__sizeuser = (int)listing.users->len;
    response->user = (struct fm__User *)(void *)listing.users->data;
    return true;
}

static bool set_user_name(ServerCall *call, const char *name, UserEdit *user_edit, GError **error)
{
    if (!users_check_name(name, error))
        return false;
    g_autofree char *subject = g_strconcat("user ", name, nullptr);
    server_call_set_audit_subject(call, subject, nullptr);
    user_edit->name = name;
    return true;
}

/*
 * Checks that the caller may add or remove `grant`. The share permission exposes results of any
 * dataset, so it requires an administrator of the entire proxy.
 */
static bool check_grant_permission(const ServerCall *call, const Grant *grant, GError **error)
{
    Accounts *accounts = get_accounts(call);
    if (grant->permission == PERMISSION_SHARE || strcmp(grant->target, "*") == 0)
        return accounts_check_administrator(accounts, call->user, error);
    return (*grant->target == '/' ? accounts_check_container : accounts_check_dataset)(
        accounts, call->user, PERMISSION_ADMINISTER, grant->target, error);
}

/*
 * Parses and authorizes `requested_grants`. Appends each grant to `audit_detail`, prefixed by
 * `sign`.
 */
static const GArray *read_grants(ServerCall *call, const struct fm__Grant *requested_grants,
                                 int grant_count, char sign, GString *audit_detail, GError **error)
{
    GArray *grants = new_call_scoped_array(call, sizeof(Grant));
    for (int i = 0; i < grant_count; i++) {
        Grant grant = {0};
        if (permission_from_name(requested_grants[i].right, &grant.permission, error))
            grant.target = server_call_take_ownership(
                call, grants_normalize_target(grant.permission, requested_grants[i].on, error),
                g_free);
        if (grant.target == nullptr || !check_grant_permission(call, &grant, error))
            return nullptr;
        g_array_append_val(grants, grant);
        g_string_append_printf(audit_detail, "%s%c%s=%s", audit_detail->len > 0 ? " " : "", sign,
                               requested_grants[i].right, grant.target);
    }
    server_call_set_audit_subject(call, nullptr, audit_detail->str);
    return grants;
}

static bool read_max_rate(ServerCall *call, const LONG64 *requested_rate, UserEdit *user_edit,
                          GError **error)
{
    if (requested_rate == nullptr)
        return true;
    user_edit->max_rate = (uint64_t)*requested_rate;
    return accounts_check_administrator(get_accounts(call), call->user, error) &&
           ((*requested_rate >= 1 && *requested_rate <= INT32_MAX) ||
            error_set(error, ERROR_BAD_REQUEST, "maxRate must be from 1 to %d", INT32_MAX));
}

/*
 * Validates `password` and stores its hash in `user_edit`. If `password` is nullptr, generates one
 * and stores it in `generated_password`.
 */
static bool read_password(ServerCall *call, const char *password, char **generated_password,
                          UserEdit *user_edit, GError **error)
{
    if (password == nullptr)
        password = *generated_password =
            server_call_take_ownership(call, secret_generate_token(), g_free);
    if (g_utf8_strlen(password, -1) < MIN_PASSWORD_CHARACTERS ||
        strlen(password) > MAX_PASSWORD_BYTES)
        return error_set(error, ERROR_BAD_REQUEST,
                         "a password must have at least %d characters and at most %d bytes",
                         MIN_PASSWORD_CHARACTERS, MAX_PASSWORD_BYTES);
    user_edit->password_hash = server_call_take_ownership(
        call, accounts_hash_password(get_accounts(call), password), g_free);
    return user_edit->password_hash != nullptr ||
           error_set(error, ERROR_INTERNAL, "cannot hash the password");
}

static bool apply_edit(ServerCall *call, AccountsEdit edit_function, UserEdit *user_edit,
                       GError **error)
{
    authorization_flush_audit_on_end(call);
    return accounts_edit(get_accounts(call), edit_function, user_edit, error);
}

bool user_handlers_add(ServerCall *call, const struct _fm__AddUser *request,
                       struct _fm__AddUserResponse *response, GError **error)
{
    UserEdit user_edit = {0};
    g_autoptr(GString) audit_detail = g_string_new(nullptr);
    if (set_user_name(call, request->name, &user_edit, error))
        user_edit.added_grants =
            read_grants(call, request->grant, request->__sizegrant, '+', audit_detail, error);
    return user_edit.added_grants != nullptr &&
           read_max_rate(call, request->maxRate, &user_edit, error) &&
           read_password(call, request->password, &response->password, &user_edit, error) &&
           (accounts_has_user(get_accounts(call), user_edit.name) ||
            user_cleanup_discard(call->context, user_edit.name, error)) &&
           apply_edit(call, user_edit_add, &user_edit, error);
}

bool user_handlers_change(ServerCall *call, const struct _fm__ChangeUser *request,
                          [[maybe_unused]] struct _fm__ChangeUserResponse *response, GError **error)
{
    UserEdit user_edit = {0};
    g_autoptr(GString) audit_detail = g_string_new(nullptr);
    if (request->__sizegrant + request->__sizewithdraw == 0 && request->maxRate == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify a permission, such as read=shop, or a rate");
    if (set_user_name(call, request->name, &user_edit, error))
        user_edit.added_grants =
            read_grants(call, request->grant, request->__sizegrant, '+', audit_detail, error);
    if (user_edit.added_grants != nullptr)
        user_edit.removed_grants =
            read_grants(call, request->withdraw, request->__sizewithdraw, '-', audit_detail, error);
    return user_edit.removed_grants != nullptr &&
           read_max_rate(call, request->maxRate, &user_edit, error) &&
           apply_edit(call, user_edit_change, &user_edit, error);
}

bool user_handlers_set_password(ServerCall *call, const struct _fm__SetPassword *request,
                                struct _fm__SetPasswordResponse *response, GError **error)
{
    UserEdit user_edit = {0};
    return set_user_name(call, request->name, &user_edit, error) &&
           (strcmp(user_edit.name, call->user) == 0 ||
            accounts_check_administrator(get_accounts(call), call->user, error)) &&
           read_password(call, request->password, &response->password, &user_edit, error) &&
           apply_edit(call, user_edit_change, &user_edit, error);
}

bool user_handlers_revoke(ServerCall *call, const struct _fm__RevokeUser *request,
                          [[maybe_unused]] struct _fm__RevokeUserResponse *response, GError **error)
{
    UserEdit user_edit = {0};
    return set_user_name(call, request->name, &user_edit, error) &&
           apply_edit(call, user_edit_revoke, &user_edit, error) &&
           user_cleanup_discard(call->context, user_edit.name, error);
}
