#include "common/protocol/capabilities.h"

#include "common/base/error.h"

#define CAPABILITY_ENTRY(capability, name, feature) [capability] = {name, feature},
static const struct {
    const char *name, *feature;
} capability_table[N_CAPABILITIES] = {CAPABILITY_LIST(CAPABILITY_ENTRY)};

static_assert(N_CAPABILITIES <= 8 * sizeof(CapabilitySet));

#define SPACE_AND_NAME(capability, name, feature) " " name

const char *capabilities_get_names(void)
{
    static const char names[] = CAPABILITY_LIST(SPACE_AND_NAME);
    return &names[1];
}

CapabilitySet capabilities_parse_names(const char *names)
{
    g_auto(GStrv) name_list = g_strsplit(names != nullptr ? names : "", " ", 0);
    CapabilitySet capabilities = 0;
    for (Capability capability = 1; capability < N_CAPABILITIES; capability++) {
        if (g_strv_contains((const char *const *)name_list, capability_table[capability].name))
            capabilities |= 1U << capability;
    }
    return capabilities;
}

GError *capability_create_error(Capability capability)
{
    return g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                       "the agent is too old for %s (capability %s); " CAPABILITY_UPGRADE_STEP,
                       capability_table[capability].feature, capability_table[capability].name);
}
