#include "agent/workers/queues.h"

constexpr int64_t NS_PER_SECOND = 1000000000;

/* These limits only discard the tasks of finished jobs; a running job would requeue its tasks. */
enum { MAX_DELIVERIES = 8, MAX_TASK_AGE_S = 3600 };

enum { PULL_TIMEOUT_MS = 500 };

static char *format_consumer_name(uint32_t queue)
{
    return g_strdup_printf("queue%u", queue);
}

static natsStatus add_consumer(const Broker *broker, const char *stream, uint32_t queue)
{
    g_autofree char *name = format_consumer_name(queue);
    g_autofree char *subject = broker_format_subject(broker, "task.%u", queue);
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.Durable = name;
    config.FilterSubject = subject;
    config.DeliverPolicy = js_DeliverAll;
    config.AckPolicy = js_AckExplicit;
    config.AckWait = (int64_t)broker->settings->task_timeout_s * NS_PER_SECOND;
    config.MaxDeliver = MAX_DELIVERIES;
    return js_AddConsumer(nullptr, broker->jetstream, stream, &config, nullptr, nullptr);
}

natsStatus queues_create(const Broker *broker, uint32_t first_queue, uint32_t end_queue)
{
    g_autofree char *stream = broker_format_stream_name(broker, "tasks");
    g_autofree char *subjects = broker_format_subject(broker, "task.*");
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = stream;
    config.Subjects = (const char *[]){subjects};
    config.SubjectsLen = 1;
    config.Retention = js_WorkQueuePolicy;
    config.Storage = js_MemoryStorage;
    config.MaxAge = MAX_TASK_AGE_S * NS_PER_SECOND;
    natsStatus status = js_AddStream(nullptr, broker->jetstream, &config, nullptr, nullptr);
    for (uint32_t queue = first_queue; queue < end_queue && status == NATS_OK; queue++)
        status = add_consumer(broker, stream, queue);
    return status;
}

void queues_delete(const Broker *broker)
{
    g_autofree char *stream = broker_format_stream_name(broker, "tasks");
    if (broker_is_connected(broker))
        js_DeleteStream(broker->jetstream, stream, nullptr, nullptr);
}

void queue_push_task(const Broker *broker, uint32_t queue, const Buffer *task,
                     const Subscription *ack_subscription)
{
    g_autofree char *subject = broker_format_subject(broker, "task.%u", queue);
    broker_send(broker, subject, ack_subscription->subject, task->data, task->size);
}

QueueState queue_get_state(const Broker *broker, uint32_t queue)
{
    g_autofree char *stream = broker_format_stream_name(broker, "tasks");
    g_autofree char *name = format_consumer_name(queue);
    jsConsumerInfo *info = nullptr;
    if (!broker_is_connected(broker))
        return QUEUE_UNKNOWN;
    jsErrCode code = 0;
    if (js_GetConsumerInfo(&info, broker->jetstream, stream, name, nullptr, &code) != NATS_OK)
        return code == JSStreamNotFoundErr || code == JSConsumerNotFoundErr ? QUEUE_MISSING
                                                                            : QUEUE_UNKNOWN;
    bool is_busy = info->NumPending > 0 || info->NumAckPending > 0;
    jsConsumerInfo_Destroy(info);
    return is_busy ? QUEUE_BUSY : QUEUE_EMPTY;
}

/*
 * Sends the pull request directly, because the pull API of libnats requires one subscription per
 * consumer.
 */
bool queue_pull_task(const Broker *broker, uint32_t queue, Subscription *subscription,
                     BrokerMessage *task)
{
    static const char request[] = "{\"batch\":1,\"no_wait\":true}";
    /* The response to an earlier request may have arrived after its timeout. */
    while (subscription_receive(subscription, 0, task)) {
        if (byte_reader_get_remaining(&task->body) > 0)
            return true;
    }
    g_autofree char *stream = broker_format_stream_name(broker, "tasks");
    g_autofree char *name = format_consumer_name(queue);
    g_autofree char *subject =
        g_strconcat("$JS.API.CONSUMER.MSG.NEXT.", stream, ".", name, nullptr);
    if (!broker_is_connected(broker))
        return false;
    broker_send(broker, subject, subscription->subject, request, strlen(request));
    return subscription_receive(subscription, PULL_TIMEOUT_MS, task) &&
           byte_reader_get_remaining(&task->body) > 0;
}

void queue_acknowledge_task(const Broker *broker, const BrokerMessage *task, AckKind ack_kind)
{
    static const char *const ack_payloads[] = {
        [TASK_DONE] = "+ACK", [TASK_IN_PROGRESS] = "+WPI", [TASK_REQUEUE] = "-NAK"};
    const char *subject = natsMsg_GetReply(task->message);
    if (subject != nullptr)
        broker_send(broker, subject, nullptr, ack_payloads[ack_kind],
                    strlen(ack_payloads[ack_kind]));
}
