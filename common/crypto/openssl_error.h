/* common/crypto/openssl_error.h: reports the errors in this thread's OpenSSL error queue. */
#pragma once

#include <glib.h>

/* Formats the oldest error and clears the queue. The caller frees the string with g_free(). */
char *openssl_error_format(void);

/* Converts an OpenSSL `status` other than 1 into an ERROR_BAD_CONFIG error that names `path`. */
bool openssl_error_check_status(int status, const char *path, GError **error);
