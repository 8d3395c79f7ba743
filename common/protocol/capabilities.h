/*
 * common/protocol/capabilities.h: the parts of the site protocol that a peer may not implement.
 *
 * The proxy and an agent exchange their capability names in OpenJob and its response. Neither uses
 * an encoding or a step that the other has not listed, so sites can be upgraded independently.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Add a capability for each new encoding, step, query type or query option that reaches a site. `X`
 * receives its enumerator, its name in the site protocol, which must not change, and its
 * description for error messages.
 */
#define CAPABILITY_LIST(X)                                                                         \
    X(CAPABILITY_BIT_PACKED_COUNTS, "bit-packed-counts", "bit-packed count vectors")               \
    X(CAPABILITY_FP_GROWTH_LATTICES, "fp-growth-lattices", "--algorithm fp-growth")                \
    X(CAPABILITY_LABEL_LOOKUP, "label-lookup", "item labels in queries")                           \
    X(CAPABILITY_GRAPH_EXTENSION_COUNTS, "graph-extension-counts", "the graph closure search")     \
    X(CAPABILITY_INCREMENTAL_UPDATES, "incremental-updates", "updates of cached results")          \
    X(CAPABILITY_SEQUENCES, "sequences", "sequential patterns")                                    \
    X(CAPABILITY_VALUES, "values", "the values of patterns")                                       \
    X(CAPABILITY_EVALUATION, "evaluation", "evaluate")

#define DECLARE_CAPABILITY(capability, ...) capability,
typedef enum {
    CAPABILITY_BASE_PROTOCOL, /* Every peer has this capability, so no list contains it. */
    CAPABILITY_LIST(DECLARE_CAPABILITY) N_CAPABILITIES
} Capability;

/* A bit set, indexed by Capability. */
typedef uint32_t CapabilitySet;

/* The remedy in the error message for a site that is too old for a query. */
#define CAPABILITY_UPGRADE_STEP                                                                    \
    "upgrade fedmine-agent at the site to the proxy's version, or omit the site with --sites"

static inline bool capability_set_contains(CapabilitySet capabilities, Capability capability)
{
    return capability == CAPABILITY_BASE_PROTOCOL || (capabilities >> capability & 1) != 0;
}

/* Returns the space-separated names of this program's capabilities. The string is static. */
const char *capabilities_get_names(void);

/* Parses the space-separated `names`, which may be nullptr. Unknown names are ignored. */
CapabilitySet capabilities_parse_names(const char *names);

/* Returns a new ERROR_PROTOCOL that states that an agent lacks `capability`, and the remedy. */
[[nodiscard]] GError *capability_create_error(Capability capability);
