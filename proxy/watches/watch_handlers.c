#include "proxy/watches/watch_handlers.h"

#include "common/base/error.h"
#include "proxy/soap/authorization.h"
#include "proxy/watches/events.h"
#include "proxy/watches/soap_pattern.h"
#include "proxy/watches/watches.h"

enum { DEFAULT_EVENT_LIMIT = 100, MAX_EVENTS = 10000, MAX_WAIT_S = 300 };

/* Returns `name`, or "" if `name` is nullptr. Even a required SOAP element can be xsi:nil. */
static const char *string_or_empty(const char *name)
{
    return name != nullptr ? name : "";
}

static LONG64 *count_to_soap(struct soap *soap, LONG64 number)
{
    return number != COUNT_UNKNOWN ? soap_types_copy(soap, &number, sizeof number) : nullptr;
}

static struct fm__Movement *changes_to_soap(struct soap *soap, const PatternChange *changes,
                                            size_t n_changes, int *size)
{
    struct fm__Movement *soap_changes = soap_types_alloc(soap, n_changes, sizeof *soap_changes);
    for (size_t i = 0; i < n_changes; i++)
        soap_changes[i] =
            (struct fm__Movement){.status = soap_types_copy_string(soap, changes[i].status),
                                  .pattern = soap_pattern_from_text(soap, changes[i].pattern),
                                  .count = count_to_soap(soap, changes[i].count),
                                  .baskets = changes[i].baskets,
                                  .earlierCount = count_to_soap(soap, changes[i].previous_count),
                                  .earlierBaskets = changes[i].previous_basket_count};
    *size = (int)n_changes;
    return soap_changes;
}

/* Returns the SOAP description of `watch`. The caller must hold `watch->lock`. */
static struct fm__Watch describe_watch_locked(ServerCall *call, const Watch *watch)
{
    struct soap *soap = call->soap;
    g_autofree char *query_line = watch_format_line(watch);
    struct fm__Watch soap_watch = {.name = soap_types_copy_string(soap, watch->name),
                                   .dataset = soap_types_copy_string(soap, watch->dataset),
                                   .question = soap_types_copy_string(soap, query_line),
                                   .updates = (LONG64)watch->update_count,
                                   .minings = (LONG64)watch->mining_count};
    if (watch->current_patterns != nullptr && authorization_can_read(call, watch->dataset)) {
        soap_watch.updated =
            soap_types_copy(soap, &(time_t){watch->updated_us / G_USEC_PER_SEC}, sizeof(time_t));
        soap_watch.baskets = count_to_soap(soap, watch->current_patterns->baskets);
        soap_watch.patterns =
            count_to_soap(soap, dictionary_get_size(watch->current_patterns->patterns));
    }
    if (watch->failure != nullptr) {
        const char *site = error_get_site(watch->failure);
        g_autofree char *message =
            site != nullptr ? g_strdup_printf("site %s: %s", site, watch->failure->message)
                            : g_strdup(watch->failure->message);
        soap_watch.problem = soap_types_copy_string(soap, message);
    }
    return soap_watch;
}

static struct fm__Watch *watch_to_soap(ServerCall *call, Watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    struct fm__Watch soap_watch = describe_watch_locked(call, watch);
    pthread_mutex_unlock(&watch->lock);
    return soap_types_copy(call->soap, &soap_watch, sizeof soap_watch);
}

static Budget *new_cancellable_budget(ServerCall *call)
{
    const Proxy *proxy = call->context;
    Budget *budget = runner_new_budget(proxy->runner);
    server_call_cancel_on_disconnect(call, budget);
    return budget;
}

bool watch_handlers_add(ServerCall *call, const struct _fm__AddWatch *request,
                        struct _fm__AddWatchResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const void *const query_elements[N_QUERY_KINDS] = {[QUERY_KIND_ITEMSETS] =
                                                           request->MineItemsets,
                                                       [QUERY_KIND_RULES] = request->MineRules,
                                                       [QUERY_KIND_COUNT] = request->CountItemsets};
    SoapQuery soap_query = {0};
    if (!soap_query_from_request(query_elements, request->dataset, request->query, &soap_query,
                                 error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    server_call_audit_query(call, query);
    server_call_audit_parameter(call, "watch", request->name);
    const Dataset *dataset =
        authorization_get_dataset(call, soap_query.dataset, PERMISSION_READ, error);
    if (dataset == nullptr)
        return false;
    WatchSpec spec = {.user = call->user,
                      .name = string_or_empty(request->name),
                      .dataset = dataset->name,
                      .query = query,
                      .report_interval = request->every != nullptr ? *request->every : 0,
                      .upper_threshold = request->above,
                      .lower_threshold = request->below,
                      .false_alarm_rate = request->falseAlarms};
    g_autoptr(Budget) budget = new_cancellable_budget(call);
    response->cursor = events_get_end_cursor(proxy->events);
    g_autoptr(Watch) watch = watches_add(proxy->watches, &spec, budget, error);
    if (watch != nullptr)
        response->watch = watch_to_soap(call, watch);
    return watch != nullptr;
}

bool watch_handlers_list(ServerCall *call, [[maybe_unused]] const struct _fm__ListWatches *request,
                         struct _fm__ListWatchesResponse *response, [[maybe_unused]] GError **error)
{
    const Proxy *proxy = call->context;
    g_autoptr(GPtrArray) watches = watches_list(proxy->watches, call->user);
    response->__sizewatch = (int)watches->len;
    response->watch = soap_types_alloc(call->soap, watches->len, sizeof *response->watch);
    for (guint i = 0; i < watches->len; i++)
        response->watch[i] = *watch_to_soap(call, watches->pdata[i]);
    return true;
}

bool watch_handlers_get(ServerCall *call, const struct _fm__GetWatch *request,
                        struct _fm__GetWatchResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_parameter(call, "watch", request->name);
    g_autoptr(Budget) budget = new_cancellable_budget(call);
    g_autoptr(Watch) watch =
        watches_find(proxy->watches, call->user, string_or_empty(request->name), error);
    if (watch == nullptr ||
        !authorization_check_dataset(call, watch->dataset, PERMISSION_READ, error) ||
        !watches_wait_for_result(watch, budget, error))
        return false;
    pthread_mutex_lock(&watch->lock);
    struct fm__Watch soap_watch = describe_watch_locked(call, watch);
    WindowPatterns *const *state_slots = watch->state_slots;
    g_autoptr(WindowPatterns) current_patterns = window_patterns_ref(watch->current_patterns);
    g_autoptr(WindowPatterns) previous_patterns = window_patterns_ref(
        state_slots[WATCH_STATE_PREVIOUS] != nullptr ? state_slots[WATCH_STATE_PREVIOUS]
                                                     : state_slots[WATCH_STATE_REPORTED]);
    response->cursor = events_get_end_cursor(proxy->events);
    pthread_mutex_unlock(&watch->lock);
    if (current_patterns == nullptr)
        return error_set(error, ERROR_BUSY, "watch %s is restarting; retry the request",
                         watch->name);
    response->watch = soap_types_copy(call->soap, &soap_watch, sizeof soap_watch);
    g_autoptr(GArray) changes =
        window_patterns_compare(current_patterns, previous_patterns, true).changes;
    response->movement = changes_to_soap(call->soap, (const void *)changes->data, changes->len,
                                         &response->__sizemovement);
    return true;
}

bool watch_handlers_remove(ServerCall *call, const struct _fm__RemoveWatch *request,
                           struct _fm__RemoveWatchResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_parameter(call, "watch", request->name);
    g_autoptr(Watch) watch =
        watches_find(proxy->watches, call->user, string_or_empty(request->name), error);
    if (watch == nullptr || !watches_remove(proxy->watches, watch, error))
        return false;
    response->watch = watch_to_soap(call, watch);
    return true;
}

typedef struct {
    ServerCall *call;
    struct _fm__PollEventsResponse *response;
} PollContext;

static void append_event_to_response(void *context, const Event *event)
{
    const PollContext *poll_context = context;
    struct soap *soap = poll_context->call->soap;
    if (event->dataset != nullptr && !authorization_can_read(poll_context->call, event->dataset))
        return;
    struct fm__WatchEvent *soap_event =
        &poll_context->response->event[poll_context->response->__sizeevent++];
    *soap_event = (struct fm__WatchEvent){
        .cursor = event->cursor,
        .time = event->time_us / G_USEC_PER_SEC,
        .kind = soap_types_copy_string(soap, event_kind_get_name(event->kind)),
        .source = soap_types_copy_string(soap, event->source),
        .dataset = soap_types_copy_string(soap, event->dataset),
        .site = soap_types_copy_string(soap, event->site),
        .message = soap_types_copy_string(soap, event->message)};
    soap_event->movement =
        changes_to_soap(soap, event->changes, event->n_changes, &soap_event->__sizemovement);
}

bool watch_handlers_poll(ServerCall *call, const struct _fm__PollEvents *request,
                         struct _fm__PollEventsResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    int event_limit = request->limit != nullptr ? *request->limit : DEFAULT_EVENT_LIMIT;
    if (event_limit < 1 || event_limit > MAX_EVENTS)
        return error_set(error, ERROR_BAD_REQUEST, "limit: must be from 1 to %d", MAX_EVENTS);
    g_autoptr(Budget) budget = new_cancellable_budget(call);
    response->event = soap_types_alloc(call->soap, (size_t)event_limit, sizeof *response->event);
    EventReadRequest read_request = {
        .user = call->user,
        .source = request->source,
        .cursor =
            request->after != nullptr ? *request->after : events_get_end_cursor(proxy->events),
        .max_count = (size_t)event_limit,
        .wait_s = request->waitSeconds != nullptr ? MIN(*request->waitSeconds, MAX_WAIT_S) : 0,
        .budget = budget,
        .visit = append_event_to_response,
        .context = &(PollContext){call, response}};
    bool ok = events_read(proxy->events, &read_request, error);
    response->cursor = read_request.cursor;
    return ok;
}
