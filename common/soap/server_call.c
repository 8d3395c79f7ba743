#include "common/soap/server_call.h"

#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/query/query_line.h"

typedef struct {
    void *object;
    GDestroyNotify destroy;
} OwnedObject;

void server_call_cancel_on_disconnect(ServerCall *call, Budget *budget)
{
    disconnect_monitor_watch(call->disconnect_monitor, call->channel->stream->fd, budget);
    call->is_monitored = true;
    server_call_take_ownership(call, memory_lease_new(budget, false),
                               (GDestroyNotify)memory_lease_free);
}

void *server_call_take_ownership(ServerCall *call, void *object, GDestroyNotify destroy)
{
    OwnedObject owned_object = {object, destroy};
    g_array_append_val(call->owned_objects, owned_object);
    return object;
}

static void destroy_owned_object(void *pointer)
{
    const OwnedObject *owned_object = pointer;
    owned_object->destroy(owned_object->object);
}

void server_call_require_min_rate(ServerCall *call)
{
    call->channel->stream->wait_options.requires_min_rate = call->user != nullptr;
}

bool server_call_receive_attachment(ServerCall *call, const struct fm__Packed *packed,
                                    Buffer *buffer, GError **error)
{
    server_call_require_min_rate(call);
    call->is_fully_received = channel_receive_attachment(call->channel, packed, buffer);
    return call->is_fully_received ||
           (budget_check(buffer->budget, error) &&
            channel_report_error(call->channel, ERROR_BAD_REQUEST, error));
}

struct fm__Packed *server_call_attach(ServerCall *call, Buffer *bytes)
{
    struct fm__Packed *packed = channel_attach(
        call->channel, server_call_take_ownership(call, bytes->data, budget_free), bytes->size);
    *bytes = (Buffer){.budget = bytes->budget};
    return packed;
}

static void set_audit_field(ServerCall *call, const char **field, const char *text)
{
    if (text != nullptr)
        *field = soap_strdup(call->soap, text);
}

void server_call_set_audit_subject(ServerCall *call, const char *subject, const char *detail)
{
    set_audit_field(call, &call->audit_entry.subject, subject);
    set_audit_field(call, &call->audit_entry.detail, detail);
}

static void append_detail(ServerCall *call, const char *text)
{
    const char *detail = call->audit_entry.detail;
    g_autofree char *joined_detail =
        detail != nullptr ? g_strconcat(detail, " ", text, nullptr) : nullptr;
    server_call_set_audit_subject(call, nullptr, joined_detail != nullptr ? joined_detail : text);
}

void server_call_audit_parameter(ServerCall *call, const char *name, const char *value)
{
    if (value == nullptr)
        return;
    g_autoptr(GString) text = g_string_new(nullptr);
    query_line_append_option(text, name, value);
    append_detail(call, g_strchug(text->str));
}

void server_call_audit_query(ServerCall *call, const Query *query)
{
    g_autofree char *line = query_to_line(query);
    append_detail(call, line);
}

void server_call_set_audit_user(ServerCall *call, const char *user)
{
    set_audit_field(call, &call->audit_entry.user, user);
}

void server_call_set_audit_job(ServerCall *call, const char *job)
{
    set_audit_field(call, &call->audit_entry.job, job);
}

bool server_call_init(ServerCall *call, void *owner, void *context,
                      DisconnectMonitor *disconnect_monitor)
{
    Channel *channel = channel_new(owner);
    if (channel == nullptr)
        return false;
    *call = (ServerCall){.channel = channel,
                         .soap = channel->soap,
                         .context = context,
                         .disconnect_monitor = disconnect_monitor,
                         .owned_objects = g_array_new(FALSE, FALSE, sizeof(OwnedObject))};
    g_array_set_clear_func(call->owned_objects, destroy_owned_object);
    return true;
}

void server_call_clear(ServerCall *call)
{
    channel_free(call->channel);
    g_array_unref(call->owned_objects);
}

void server_call_begin(ServerCall *call, SocketStream *stream, const char *address)
{
    channel_reset(call->channel, stream);
    call->user = nullptr;
    call->address = address;
    call->audit_entry = (AuditEntry){.address = address};
    call->is_monitored = call->is_fully_received = false;
}

void server_call_end(ServerCall *call)
{
    g_array_set_size(call->owned_objects, 0);
    channel_reset(call->channel, nullptr);
}
