/* common/remote/remote_uploads.h: sends, lists and removes the uploads of a proxy's sites. */
#pragma once

#include "common/formats/data_table.h"
#include "common/remote/proxy_client.h"
#include "common/sources/source_spec.h"

/* The columns of the table that remote_uploads_send() returns. */
enum { UPLOAD_COLUMN_ID, UPLOAD_COLUMN_OUTCOME, UPLOAD_COLUMN_BASKETS };

/* The arguments of remote_uploads_send(). All members are borrowed. */
typedef struct {
    const char *dataset, *site;
    const char *path; /* The file to send, or "-" for standard input. */
    const char *id;   /* The upload's id, or nullptr to use the hash of the content. */
    bool should_replace;
    const SourceSpec *source_spec; /* The options with which the site reads the file. */
} FileUpload;

/* Sends a file, and returns a table with one row. Reports the site's warnings as notes. */
DataTable *remote_uploads_send(ProxyClient *client, const FileUpload *upload, Budget *budget,
                               GError **error);

/* Returns a table of uploads. A `dataset` or `site` of nullptr applies no filter. */
DataTable *remote_uploads_list(ProxyClient *client, const char *dataset, const char *site,
                               Budget *budget, GError **error);

/* Deletes the upload `id`. Fails with ERROR_NOT_FOUND if `site` has no such upload in `dataset`. */
bool remote_uploads_remove(ProxyClient *client, const char *dataset, const char *site,
                           const char *id, Budget *budget, GError **error);
