/* client/cli/session.h: the state that a command needs to call the proxy and print the response. */
#pragma once

#include "client/cli/command.h"
#include "client/cli/output.h"
#include "common/api/format.h"
#include "common/remote/proxy_client.h"
#include "common/soap/rpc_client.h"

/*
 * The proxy connection and output of one command. Must be zero-initialized before session_open().
 */
typedef struct {
    const Format *format;
    Budget *budget;
    ProxyClient *client;
    Output *output;
    ClientCall *call;  /* The current call. */
    struct soap *soap; /* The gSOAP context that owns the current call's memory. */
} Session;

bool session_open(Session *session, const Arguments *arguments, GError **error);
void session_clear(Session *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* Starts a call. Ends the previous call and frees its response. */
bool session_begin_call(Session *session, GError **error);

/* Opens a session whose output, if any, is a table, and begins its first call. */
bool session_start(Session *session, const Arguments *arguments, GError **error);

/* Sends the request of the current call, and returns the response, or nullptr on error. */
#define SESSION_CALL(session, name, ...)                                                           \
    CLIENT_CALL_INVOKE((session)->call, fm__##name, __VA_ARGS__)

bool session_print_table(Session *session, const DataTable *table, GError **error);

/* Appends one cell to `table`. The cell is empty if `n_strings` is 0. */
void session_add_strings(DataTable *table, const char *separator, char *const *strings,
                         int n_strings);

/*
 * Parses `text`, the value of `option`, as an integer from `min_value` to INT32_MAX. If `text` is
 * nullptr, `*number` is unchanged.
 */
bool session_parse_integer(const char *option, const char *text, int64_t min_value, int64_t *number,
                           GError **error);
