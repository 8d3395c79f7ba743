/* common/base/error.h: the project's GError domain, whose codes are also the SOAP fault codes. */
#pragma once

#include <glib.h>

#define FEDMINE_ERROR (error_quark())

typedef enum {
    ERROR_INTERNAL,
    ERROR_BAD_REQUEST, /* The request is invalid. */
    ERROR_BAD_DATA,    /* A data source is malformed or ambiguous. */
    ERROR_BAD_CONFIG,
    ERROR_IO, /* A file or database cannot be read or written. */
    ERROR_NOT_FOUND,
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_UNREACHABLE,
    ERROR_PROTOCOL, /* A peer sent a malformed or unexpected message. */
    ERROR_MEMORY_LIMIT,
    ERROR_RESULT_LIMIT,
    ERROR_CANCELLED,
    ERROR_BUSY,
} ErrorCode;

GQuark error_quark(void);

/*
 * Sets `error` to `code` and the formatted message. Always returns false, so that a caller can
 * report the error and return in one statement.
 */
bool error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/*
 * Returns the stable name of the error's code, such as "BadRequest", or "Internal" for an error of
 * another domain.
 */
const char *error_get_code_name(const GError *error);

/* Returns the code called `name`, or ERROR_INTERNAL if the name is unknown. */
ErrorCode error_code_from_name(const char *name);

/*
 * Records `site` as the origin of `*error` without changing the message. Has no effect if a site is
 * already recorded.
 */
void error_set_site(GError **error, const char *site);

/*
 * Returns the name of the site that caused `error`, or nullptr. The message omits the site name, so
 * code that reports the error must add the name.
 */
const char *error_get_site(const GError *error);

/*
 * Records in `*error` that a retry can succeed after `delay_s` seconds. `*error` must have been set
 * by error_set().
 */
void error_set_retry_delay(GError **error, unsigned delay_s);

/* Returns the retry delay of `error` in seconds, or 1 if no delay was recorded. */
unsigned error_get_retry_delay(const GError *error);
