/*
 * agent/workers/queues.h: pending worker tasks, in a JetStream work queue.
 *
 * The tasks of one bucket always go to the same queue, which is a pull consumer, so that a worker
 * can request the tasks for the buckets that it has cached. The broker redelivers a task to another
 * worker unless the first reports completion or progress within task-timeout.
 */
#pragma once

#include "agent/workers/broker.h"

/* Ensures that the queues from `first_queue` up to but excluding `end_queue` exist. */
natsStatus queues_create(const Broker *broker, uint32_t first_queue, uint32_t end_queue);
void queues_delete(const Broker *broker);

/* Publishes `task` to `queue`. The broker's JSON acknowledgement is sent to `ack_subscription`. */
void queue_push_task(const Broker *broker, uint32_t queue, const Buffer *task,
                     const Subscription *ack_subscription);

typedef enum { QUEUE_BUSY, QUEUE_EMPTY, QUEUE_MISSING, QUEUE_UNKNOWN } QueueState;

/* Returns the state of `queue`. A delivered but unacknowledged task counts as QUEUE_BUSY. */
QueueState queue_get_state(const Broker *broker, uint32_t queue);

/*
 * Pulls a task from `queue` if one is available. `subscription` must not be used for anything else.
 */
bool queue_pull_task(const Broker *broker, uint32_t queue, Subscription *subscription,
                     BrokerMessage *task);

typedef enum { TASK_DONE, TASK_IN_PROGRESS, TASK_REQUEUE } AckKind;
void queue_acknowledge_task(const Broker *broker, const BrokerMessage *task, AckKind ack_kind);
