/*
 * common/soap/service.h: the definition of a daemon's SOAP service, and the ServerCall API for its
 * handlers.
 */
#pragma once

#include "common/net/disconnect_monitor.h"
#include "common/query/query.h"
#include "common/soap/channel.h"
#include "common/storage/audit.h"

typedef struct {
    Channel *channel;
    struct soap *soap;
    void *context; /* The value of Service.context. */
    /*
     * The authenticated user; nullptr if the caller is authenticated by certificate or needs no
     * authentication.
     */
    const char *user;
    const char *address; /* The caller's network address. */
    /*
     * The monitor that detects a client disconnect. This field and the following fields are
     * private.
     */
    DisconnectMonitor *disconnect_monitor;
    GArray *owned_objects;
    AuditEntry audit_entry;
    bool is_monitored, is_fully_received;
} ServerCall;

/*
 * The permission that the caller needs on at least one resource. The handler then checks the
 * permission on the resource that the request names.
 */
typedef enum {
    REQUIRES_GLOBAL_ADMIN, /* Requires the administer permission on the entire proxy. */
    REQUIRES_ADMIN,
    REQUIRES_WRITE,
    REQUIRES_READ,
    REQUIRES_ACCOUNT,
    /* No password is required: the request contains its own proof of authorization. */
    REQUIRES_NO_PERMISSION,
} RequiredPermission;

typedef struct {
    const char *name;
    int request_type, response_type;
    size_t response_size;
    /* Fills in the zeroed `response`. An error becomes a SOAP fault; `error` is never nullptr. */
    bool (*handle)(ServerCall *call, const void *request, void *response, GError **error);
    /*
     * The permission that the operation requires. Only services that authenticate with passwords
     * check this field.
     */
    RequiredPermission permission;
    /*
     * Whether the request has an attachment, which the handler must read with
     * server_call_receive_attachment().
     */
    bool has_attachment;
    /* Whether the request contains data to store, which makes ERROR_BAD_DATA a Sender fault. */
    bool has_data_payload;
    /*
     * Whether the call blocks until an event occurs. A draining daemon does not wait for such a
     * call.
     */
    bool is_long_poll;
    /* Whether the call continues work in progress. A draining daemon still accepts such a call. */
    bool is_continuation;
    /*
     * Whether only failed calls are written to the audit log. Set for operations that disclose no
     * data.
     */
    bool audits_only_failures;
    /* Whether clients call the operation periodically; see AuditEntry.is_poll. */
    bool is_polled;
} Operation;

/*
 * Defines an Operation, for example OPERATION(fm, ListSites, list_sites, .permission =
 * REQUIRES_READ).
 */
#define OPERATION(prefix, element, ...)                                                            \
    {#element, SOAP_TYPE__##prefix##__##element, SOAP_TYPE__##prefix##__##element##Response,       \
     sizeof(struct _##prefix##__##element##Response), .handle = __VA_ARGS__}

/* The content of a GET response, which must remain valid until the response is sent. */
typedef struct {
    const char *content_type;
    const void *bytes;
    size_t size;
} Page;

typedef struct {
    const char *wsdl; /* The name of the WSDL file to serve at ?wsdl. */
    /* The service's operations, terminated by an entry whose handler is nullptr. */
    const Operation *operations;
    /* Handles HTTP PUT, and receives no SOAP request; see http_put.h. */
    const Operation *put_operation;
    void *context;
    Audit *audit;
    /*
     * Callers authenticate either with a certificate for `peer_name` from the CA `authority`, or
     * with a password.
     */
    const char *authority, *peer_name;
    /*
     * Verifies the password. Sets `call->user` if the user exists, even if the password is wrong.
     */
    bool (*authenticate)(ServerCall *call, const char *user, const char *password, GError **error);
    bool (*authorize)(ServerCall *call, const Operation *operation, GError **error);
    /*
     * If not zero, the read end of a pipe of SocketStream pointers. Each stream is an outbound TLS
     * connection of the service on which a request is arriving. The server takes ownership of the
     * streams.
     */
    int reverse_connection_fd;
    /* Runs the service's periodic maintenance. Called about once per second. */
    void (*run_maintenance)(void *context);
    /*
     * Applies the settings marked SETTING_RELOADABLE atomically: all of them, or none on failure.
     */
    bool (*reload)(void *context, ConfigFile *file, GError **error);

    /* The remaining callbacks are optional. */

    /* Starts the service's background threads, after startup has succeeded. */
    bool (*start_threads)(void *context, GError **error);
    /* Called when a signal to drain or stop arrives; the service starts no more queued work. */
    void (*prepare_stop)(void *context);
    /*
     * Finds a page that is served without authentication. `path` has no leading slash and no query.
     */
    bool (*find_page)(void *context, const char *path, Page *page);
    /* Appends the service's metrics to /metrics with metrics_add(). */
    void (*write_metrics)(void *context, GString *text);
    /*
     * Returns whether the service has work in progress outside any call, which delays the
     * completion of draining.
     */
    bool (*is_busy)(void *context);
} Service;

/* Cancels `budget` if the caller disconnects, or the daemon stops, before the handler returns. */
void server_call_cancel_on_disconnect(ServerCall *call, Budget *budget);

/*
 * Transfers ownership of `object` to `call`, and returns `object`. `destroy` is called after the
 * response is sent.
 */
void *server_call_take_ownership(ServerCall *call, void *object, GDestroyNotify destroy);

bool server_call_receive_attachment(ServerCall *call, const struct fm__Packed *packed,
                                    Buffer *buffer, GError **error);

/*
 * Takes ownership of the data in `bytes`, and returns the response element that references the data
 * as an attachment.
 */
struct fm__Packed *server_call_attach(ServerCall *call, Buffer *bytes);

/*
 * Each function sets fields of the call's audit log entry. Strings are copied; nullptr leaves a
 * field unchanged.
 */
void server_call_set_audit_subject(ServerCall *call, const char *subject, const char *detail);
void server_call_set_audit_user(ServerCall *call, const char *user);
void server_call_set_audit_job(ServerCall *call, const char *job);

/* Appends "--NAME VALUE" to the detail of the call's audit entry, unless `value` is nullptr. */
void server_call_audit_parameter(ServerCall *call, const char *name, const char *value);

/* Appends `query`, as a command line, to the detail of the call's audit entry. */
void server_call_audit_query(ServerCall *call, const Query *query);
