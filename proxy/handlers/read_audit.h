/* proxy/handlers/read_audit.h: the ReadAudit operation. */
#pragma once

#include "common/soap/service.h"

bool read_audit(ServerCall *call, const struct _fm__ReadAudit *request,
                struct _fm__ReadAuditResponse *response, GError **error);
