#include "common/protocol/site.h"

void site_free(Site *site)
{
    if (site == nullptr)
        return;
    site->class->free(site);
    g_free(site->name);
    site_state_clear(&site->state);
    g_free(site);
}

void site_state_clear(SiteState *state)
{
    g_free(state->version);
    g_strfreev(state->notes);
    g_strfreev(state->bins);
}
