/*
 * common/sources/connectors/source_request.h: the connection settings of a database or web server,
 * and the limits of one request.
 */
#pragma once

#include "common/base/budget.h"

/*
 * Connection settings. The strings are borrowed, and all except `address` and `name` may be
 * nullptr.
 */
typedef struct {
    const char *address;
    const char *name; /* Display name for messages. */
    const char *user;
    const char *password_file, *password_env;
    const char *ca_file;
    unsigned timeout_s; /* Timeout of one request, including its time in the queue. */
    /* Maximum number of concurrent requests from this process to `address`. */
    unsigned max_queries;
} SourceConnectionConfig;

typedef struct {
    const SourceConnectionConfig *endpoint;
    Budget *budget;
    /* True if no client is waiting for the request, which then has lower priority. */
    bool is_background;
    int64_t deadline_us;
} SourceRequest;

static inline struct timespec timespec_from_us(int64_t time_us)
{
    return (struct timespec){time_us / G_USEC_PER_SEC, time_us % G_USEC_PER_SEC * 1000};
}

/* Returns a request whose deadline is the endpoint's `timeout_s` from now. */
SourceRequest source_request_start(const SourceConnectionConfig *endpoint, Budget *budget,
                                   bool is_background);

/* Fails if the budget of `request` is cancelled or exhausted, or if the deadline has passed. */
bool source_request_check(const SourceRequest *request, GError **error);

/*
 * Sets `*password` to a newly allocated string, or to nullptr if none is configured. The password
 * is re-read on each call.
 */
bool source_request_get_password(const SourceRequest *request, char **password, GError **error);

/*
 * Sets `error` to `cause` and returns false. `server_message` may quote data, so it is added on a
 * separate line, with the password redacted.
 */
bool source_request_set_error(const SourceRequest *request, int code, const char *cause,
                              const char *server_message, GError **error);
