/* common/soap/soap_events.h: converts the events of an Append request to a packed batch. */
#pragma once

#include "common/events/batch.h"
#include "common/soap/soap_types.h"

/* Validates the stream name `dataset` and the optional batch `id`. Fails with ERROR_BAD_REQUEST. */
bool soap_events_check_names(const char *dataset, const char *id, GError **error);

/*
 * Serializes the events of `request` as one batch. An invalid event fails with ERROR_BAD_DATA, and
 * the error message includes the event's position.
 */
EventBatch *soap_events_pack(const struct _fm__Append *request, Budget *budget, GError **error);
