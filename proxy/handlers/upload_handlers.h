/* proxy/handlers/upload_handlers.h: forwards uploads to their sites without storing them. */
#pragma once

#include "common/soap/service.h"

/* Handles an HTTP PUT upload, which has no SOAP request; `request` is unused. */
bool upload_handlers_put(ServerCall *call, const struct _fm__Upload *request,
                         struct _fm__UploadResponse *response, GError **error);
bool upload_handlers_upload(ServerCall *call, const struct _fm__Upload *request,
                            struct _fm__UploadResponse *response, GError **error);
bool upload_handlers_list(ServerCall *call, const struct _fm__ListUploads *request,
                          struct _fm__ListUploadsResponse *response, GError **error);
bool upload_handlers_remove(ServerCall *call, const struct _fm__RemoveUpload *request,
                            struct _fm__RemoveUploadResponse *response, GError **error);
