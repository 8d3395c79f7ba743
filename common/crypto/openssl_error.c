#include "common/crypto/openssl_error.h"

#include <openssl/err.h>

#include "common/base/error.h"

char *openssl_error_format(void)
{
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return g_strdup_printf("TLS: %s", reason != nullptr ? reason : "unknown failure");
}

bool openssl_error_check_status(int status, const char *path, GError **error)
{
    if (status == 1)
        return true;
    g_autofree char *reason = openssl_error_format();
    return error_set(error, ERROR_BAD_CONFIG, "cannot use %s: %s", path, reason);
}
