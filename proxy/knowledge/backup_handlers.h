/*
 * proxy/knowledge/backup_handlers.h: operation handlers for `fedmine backup` and `fedmine restore`.
 */
#pragma once

#include "common/soap/service.h"

bool backup_handlers_create_backup(ServerCall *call, const struct _fm__BackUpPacked *request,
                                   struct _fm__BackUpPackedResponse *response, GError **error);
bool backup_handlers_restore(ServerCall *call, const struct _fm__RestorePacked *request,
                             struct _fm__RestorePackedResponse *response, GError **error);
bool backup_handlers_get_restore_state(ServerCall *call, const struct _fm__GetRestoreState *request,
                                       struct _fm__GetRestoreStateResponse *response,
                                       GError **error);
