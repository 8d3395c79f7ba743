/*
 * common/soap/upload_request.h: the metadata of an upload.
 *
 * The metadata is sent as the target of a PUT:
 * /uploads/DATASET/SITE/FILE?id=ID&replace=true&OPTION=VALUE. The names are only compared and
 * displayed; no name becomes part of a file path.
 */
#pragma once

#include <glib.h>

#include "common/soap/service.h"

typedef struct {
    char *dataset, *site;
    /* Optional. The uploaded file's name, from which the file format is inferred. */
    char *file_name;
    char *id;   /* The upload's id. If nullptr, the hash of the content is used as the id. */
    char *user; /* The uploading user, which the proxy forwards to the site. */
    bool should_replace;
    GPtrArray *settings; /* Alternating names and values of the options for reading the file. */
} UploadRequest;

/*
 * Creates a request with copies of `dataset`, `site` and `file_name`, each of which may be nullptr
 * until upload_request_check().
 */
[[nodiscard]] UploadRequest *upload_request_new(const char *dataset, const char *site,
                                                const char *file_name);
void upload_request_free(UploadRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UploadRequest, upload_request_free)

void upload_request_add_setting(UploadRequest *request, const char *name, const char *value);

/* Validates `request`. Fails with ERROR_BAD_REQUEST. */
bool upload_request_check(const UploadRequest *request, GError **error);

/*
 * upload_request_to_target() formats a validated request as a PUT target, which the caller frees
 * with g_free(). upload_request_parse() parses a PUT target into a request.
 */
char *upload_request_to_target(const UploadRequest *request);
[[nodiscard]] UploadRequest *upload_request_parse(const char *target, GError **error);

/* Records the dataset, site, file name, id and settings of `request` in the audit entry of `call`.
 */
void upload_request_audit(const UploadRequest *request, ServerCall *call);
