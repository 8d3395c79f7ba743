/* proxy/handlers/user_handlers.h: operation handlers for user accounts. */
#pragma once

#include "common/soap/service.h"

bool user_handlers_list(ServerCall *call, const struct _fm__ListUsers *request,
                        struct _fm__ListUsersResponse *response, GError **error);
bool user_handlers_add(ServerCall *call, const struct _fm__AddUser *request,
                       struct _fm__AddUserResponse *response, GError **error);
bool user_handlers_change(ServerCall *call, const struct _fm__ChangeUser *request,
                          struct _fm__ChangeUserResponse *response, GError **error);
bool user_handlers_set_password(ServerCall *call, const struct _fm__SetPassword *request,
                                struct _fm__SetPasswordResponse *response, GError **error);
bool user_handlers_revoke(ServerCall *call, const struct _fm__RevokeUser *request,
                          struct _fm__RevokeUserResponse *response, GError **error);
