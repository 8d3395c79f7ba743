#include "common/remote/remote_append.h"

#include "common/base/error.h"
#include "common/crypto/secret.h"
#include "common/query/query_value.h"
#include "common/soap/rpc_client.h"
#include "common/soap/soap_events.h"

enum { DEFAULT_RETRY_TIMEOUT_S = 10, MIN_BACKOFF_US = 10000, MAX_BACKOFF_US = 500000 };

typedef struct {
    const AppendRequest *request;
    ProxyClient *client;
    Budget *budget;
    ClientCall *call; /* The call that sent `batch`. */
    /* The prefix of each batch id. A batch id has the form PREFIX#BATCH_NUMBER. */
    const char *batch_id_prefix;
    uint32_t retry_timeout_s;
    EventBatch *batch;  /* The batch that was sent and is not acknowledged yet. */
    GError *send_error; /* The error from sending `batch`, or nullptr. */
    uint64_t n_batches; /* The number of acknowledged batches. */
    bool has_failed, has_reported_overload;
    AppendCounts counts;
} BatchSender;

static void send_batch(BatchSender *sender)
{
    const Buffer *bytes = &sender->batch->bytes;
    client_call_free(sender->call);
    ClientCall *call = proxy_client_begin_call(sender->client, sender->budget, &sender->send_error);
    sender->call = call;
    if (call == nullptr)
        return;
    g_autofree char *id =
        g_strdup_printf("%s#%" G_GUINT64_FORMAT, sender->batch_id_prefix, sender->n_batches + 1);
    struct _fm__AppendPacked request = {
        proxy_client_copy_string(call, sender->request->dataset),
        proxy_client_copy_string(call, sender->request->site), proxy_client_copy_string(call, id),
        channel_attach(client_call_get_channel(call), bytes->data, bytes->size)};
    client_call_send(call, SOAP_TYPE__fm__AppendPacked, &request, &sender->send_error);
}

static bool receive_ack(BatchSender *sender, bool is_retry, GError **error)
{
    if (sender->send_error != nullptr) {
        g_propagate_error(error, g_steal_pointer(&sender->send_error));
        return false;
    }
    const struct _fm__AppendPackedResponse *response =
        client_call_receive(sender->call, SOAP_TYPE__fm__AppendPackedResponse, error);
    if (response == nullptr)
        return false;
    const struct fm__Receipt *ack = response->receipt;
    if (ack == nullptr)
        return error_set(error, ERROR_PROTOCOL,
                         "malformed reply to AppendPacked: the receipt element is missing");
    bool is_duplicate = ack->repeated == xsd__boolean__true_ && !is_retry;
    *(is_duplicate ? &sender->counts.n_duplicates : &sender->counts.n_accepted) +=
        (uint64_t)ack->accepted;
    sender->counts.n_filtered += (uint64_t)ack->filtered;
    sender->counts.n_late += (uint64_t)ack->late;
    sender->counts.n_overload_dropped += (uint64_t)ack->shed;
    sender->n_batches++;
    return true;
}

/*
 * Waits for the current batch's acknowledgement. Retries without limit while the site applies
 * backpressure, and for `retry_timeout_s` seconds while the site is unreachable.
 */
static bool await_ack(BatchSender *sender, GError **error)
{
    int64_t deadline_us = 0;
    for (int64_t backoff_us = MIN_BACKOFF_US;; backoff_us = MIN(2 * backoff_us, MAX_BACKOFF_US)) {
        g_autoptr(GError) failure = nullptr;
        if (receive_ack(sender, backoff_us > MIN_BACKOFF_US, &failure))
            return true;
        if (!budget_check(sender->budget, error))
            return false;
        bool is_busy = g_error_matches(failure, FEDMINE_ERROR, ERROR_BUSY);
        bool is_unreachable = g_error_matches(failure, FEDMINE_ERROR, ERROR_UNREACHABLE) ||
                              g_error_matches(failure, FEDMINE_ERROR, ERROR_CANCELLED);
        bool is_new_outage = deadline_us == 0 && is_unreachable;
        if (is_new_outage)
            deadline_us =
                g_get_monotonic_time() + (int64_t)sender->retry_timeout_s * G_USEC_PER_SEC;
        if (!is_busy && (!is_unreachable || g_get_monotonic_time() >= deadline_us)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (is_new_outage)
            proxy_client_report_note(sender->client, "%s; retrying for up to %u s",
                                     failure->message, sender->retry_timeout_s);
        if (is_busy && backoff_us == MAX_BACKOFF_US && !sender->has_reported_overload) {
            sender->has_reported_overload = true;
            proxy_client_report_note(sender->client, "%s; waiting to retry", failure->message);
        }
        deadline_us = is_busy ? 0 : deadline_us;
        g_usleep((gulong)backoff_us);
        send_batch(sender);
    }
}

/*
 * Awaits the acknowledgement of the previous batch, then sends `batch`. Only one batch is in flight
 * while the next batch is read, because concurrent batches could be reordered.
 */
static bool on_batch(void *context, EventBatch *batch, GError **error)
{
    BatchSender *sender = context;
    sender->has_failed = sender->batch != nullptr && !await_ack(sender, error);
    batch_free(sender->batch);
    sender->batch = batch;
    if (batch != nullptr && !sender->has_failed)
        send_batch(sender);
    return !sender->has_failed;
}

/*
 * Sends all batches. If reading the input fails, the batches already sent remain appended, so the
 * last acknowledgement is still awaited.
 */
static bool send_all_batches(BatchSender *sender, bool *is_repeatable, GError **error)
{
    bool is_input_read =
        append_input_read(&sender->request->input, sender->client, &(BatchSink){on_batch, sender},
                          is_repeatable, sender->budget, error);
    bool ok = !sender->has_failed && on_batch(sender, nullptr, is_input_read ? error : nullptr) &&
              is_input_read;
    batch_free(sender->batch);
    return ok;
}

char *remote_append_format_counts(const AppendCounts *counts)
{
    const struct {
        uint64_t count;
        const char *label;
    } skipped_counts[] = {{counts->n_duplicates, "already stored"},
                          {counts->n_filtered, "filtered out"},
                          {counts->n_late, "too late"},
                          {counts->n_overload_dropped, "shed under overload"}};
    GString *line = g_string_new(nullptr);
    g_string_printf(line, "appended %" G_GUINT64_FORMAT " basket%s", counts->n_accepted,
                    counts->n_accepted == 1 ? "" : "s");
    for (size_t i = 0; i < G_N_ELEMENTS(skipped_counts); i++) {
        if (skipped_counts[i].count > 0)
            g_string_append_printf(line, "; %" G_GUINT64_FORMAT " %s", skipped_counts[i].count,
                                   skipped_counts[i].label);
    }
    return g_string_free(line, false);
}

bool remote_append_send(ProxyClient *client, const AppendRequest *request, AppendCounts *counts,
                        Budget *budget, GError **error)
{
    g_autofree char *token = secret_generate_token();
    BatchSender sender = {request, client, budget,
                          .batch_id_prefix =
                              request->input.id != nullptr ? request->input.id : token,
                          .retry_timeout_s = DEFAULT_RETRY_TIMEOUT_S};
    if (request->retry_timeout != nullptr &&
        !value_seconds.parse(&value_seconds, request->retry_timeout, &sender.retry_timeout_s,
                             error)) {
        g_prefix_error(error, "retry: ");
        return false;
    }
    bool is_repeatable = true;
    bool ok = soap_events_check_names(request->dataset, sender.batch_id_prefix, error) &&
              send_all_batches(&sender, &is_repeatable, error);
    client_call_free(sender.call);
    *counts = sender.counts;
    if (ok)
        return true;
    g_autofree char *summary = remote_append_format_counts(counts);
    bool is_outcome_unknown =
        sender.has_failed && (g_error_matches(*error, FEDMINE_ERROR, ERROR_UNREACHABLE) ||
                              g_error_matches(*error, FEDMINE_ERROR, ERROR_CANCELLED));
    if (is_repeatable && (is_outcome_unknown || sender.n_batches > 0))
        proxy_client_report_note(
            client, "%s so far; rerun the command with --id %s to append only the remainder",
            summary, sender.batch_id_prefix);
    else if (is_outcome_unknown || sender.n_batches > 0)
        proxy_client_report_note(
            client, "%s so far%s", summary,
            is_outcome_unknown ? ", and the outcome of the last batch is unknown" : "");
    return false;
}
