/*
 * proxy/scripts/triggers.h: starts script runs on a schedule, on data changes and on watch alerts.
 *
 * A trigger's cursor advances in the transaction that queues the run, so a crash neither loses nor
 * repeats a run. No trigger fires while its script has an active run, so triggers cannot fill the
 * queue.
 */
#pragma once

#include "proxy/scripts/runs.h"

typedef struct TriggerDispatcher TriggerDispatcher;

/* Starts the trigger threads. All pointer arguments must outlive the returned TriggerDispatcher. */
TriggerDispatcher *triggers_start(const Proxy *proxy, Store *store, RunManager *runs,
                                  const ProcessLimits *limits, GError **error);
void triggers_stop(TriggerDispatcher *triggers);

/*
 * Validates a new trigger and sets `*trigger_cursor` to the trigger's initial cursor, which may be
 * nullptr. Free the cursor with g_free().
 */
bool triggers_get_initial_cursor(const Proxy *proxy, const char *owner, TriggerKind kind,
                                 const char *subject, Budget *budget, char **trigger_cursor,
                                 GError **error);
