#include "agent/uploads/upload.h"

void upload_free(Upload *upload)
{
    if (upload == nullptr)
        return;
    upload_request_free(upload->request);
    g_free(upload->stored_name);
    g_free(upload->sha256);
    g_strfreev(upload->notes);
    snapshot_unref(upload->snapshot);
    g_free(upload->version);
    g_free(upload->map_fingerprint);
    g_free(upload);
}

bool upload_equal(const Upload *a, const Upload *b)
{
    const GPtrArray *left_settings = a->request->settings;
    const GPtrArray *right_settings = b->request->settings;
    bool is_equal = strcmp(a->sha256, b->sha256) == 0 && left_settings->len == right_settings->len;
    for (guint i = 0; is_equal && i < left_settings->len; i++)
        is_equal = strcmp(left_settings->pdata[i], right_settings->pdata[i]) == 0;
    return is_equal;
}
