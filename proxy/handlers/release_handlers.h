/* proxy/handlers/release_handlers.h: the operations on differentially private releases. */
#pragma once

#include "common/soap/service.h"

bool release_handlers_create(ServerCall *call, const struct _fm__CreateRelease *request,
                             struct _fm__CreateReleaseResponse *response, GError **error);
bool release_handlers_list(ServerCall *call, const struct _fm__ListReleases *request,
                           struct _fm__ListReleasesResponse *response, GError **error);
