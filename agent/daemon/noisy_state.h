/*
 * agent/daemon/noisy_state.h: the State that a site with differential privacy reports. It depends
 * only on the configuration and the ledger, and is allocated in the call's memory.
 */
#pragma once

#include "agent/daemon/agent.h"

/*
 * Returns a new reference to `dataset`. Fails if the policy excludes the dataset, or if the dataset
 * has no catalog.
 */
PrivateDataset *noisy_state_find_dataset(ServerCall *call, const char *dataset, GError **error);

/* Returns the State of `private_dataset`. */
struct site__State *noisy_state_build(ServerCall *call, const PrivateDataset *private_dataset);

/* Returns the State of `dataset`. Fails like noisy_state_find_dataset(). */
struct site__State *noisy_state_get(ServerCall *call, const char *dataset, GError **error);
