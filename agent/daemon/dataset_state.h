/*
 * agent/daemon/dataset_state.h: the dataset size and version that the agent reports to the proxy.
 */
#pragma once

#include "agent/daemon/agent.h"

/*
 * Pins the data of `dataset` (source and uploads) that the site discloses to `query`, or all
 * disclosed data if `query` is nullptr. A disconnect of the client cancels the read of the source.
 * The selection of a time range is charged to `budget`.
 */
bool dataset_state_pin(ServerCall *call, const char *dataset, const Query *query, Budget *budget,
                       SourcePin *pin, GError **error);

/* Returns the stream named `dataset`, or nullptr if the dataset is not a stream. */
Stream *dataset_state_find_stream(const ServerCall *call, const char *dataset);

/*
 * Returns the state of `pin`, limited to what the site's policy discloses. The result is allocated
 * in the gSOAP context of `call`.
 */
struct site__State *dataset_state_from_pin(ServerCall *call, const SourcePin *pin);

/* Returns the state of a private dataset. `public_pin` contains only data that may be disclosed. */
struct site__State *dataset_state_from_masked_pin(ServerCall *call, const SourcePin *public_pin);

/* Handlers for the operations Describe and Confirm. */
bool dataset_state_describe(ServerCall *call, const struct _site__Describe *request,
                            struct _site__DescribeResponse *response, GError **error);
bool dataset_state_confirm_version(ServerCall *call, const struct _site__Confirm *request,
                                   struct _site__ConfirmResponse *response, GError **error);
