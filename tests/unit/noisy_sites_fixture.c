#include "tests/unit/noisy_sites_fixture.h"

#include "agent/privacy/noisy_job.h"

typedef struct {
    Site site;
    StepExecutor *executor;
} NoisySite;

static bool record_charge(void *charged_rho, Rho rho, [[maybe_unused]] GError **error)
{
    *(Rho *)charged_rho += rho;
    return true;
}

static bool open_site([[maybe_unused]] Site *site, [[maybe_unused]] GError **error)
{
    return true;
}

static SiteCall *send_step([[maybe_unused]] Site *site, const uint8_t *step, size_t size,
                           [[maybe_unused]] GError **error)
{
    return (SiteCall *)g_byte_array_append(g_byte_array_new(), step, (guint)size);
}

static bool receive_reply(Site *site, SiteCall *call, Buffer *reply, GError **error)
{
    g_autoptr(GByteArray) step = (GByteArray *)call;
    return step_executor_execute(((NoisySite *)site)->executor, step->data, step->len, reply,
                                 error);
}

static void free_site(Site *site)
{
    step_executor_free(((NoisySite *)site)->executor);
}

static AggregationGroup *create_group(Snapshot *catalog, uint32_t member_count, uint32_t self_index)
{
    AggregationGroup *group = g_atomic_rc_box_new(AggregationGroup);
    *group = (AggregationGroup){.members = g_new0(GroupMember, member_count),
                                .n_members = member_count,
                                .self_index = self_index,
                                .catalog = snapshot_ref(catalog)};
    for (uint32_t i = 0; i < member_count; i++) {
        group->members[i].pinned_key.site = g_strdup_printf("s%u", i);
        group->members[i].secret.bytes[0] = (uint8_t)(1 << i | 1 << self_index);
    }
    return group;
}

NoisySites *noisy_sites_open(Snapshot *const *snapshots, uint32_t site_count, Snapshot *catalog,
                             bool is_roster)
{
    static const SiteClass class = {
        .open = open_site, .send = send_step, .receive = receive_reply, .free = free_site};
    NoisySites *noisy_sites = g_new(NoisySites, 1);
    Budget *budget = budget_new(0, 0);
    *noisy_sites = (NoisySites){{.group_count = 1, .budget = budget},
                                .query = query_new(QUERY_KIND_ITEMSETS),
                                .sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free)};
    noisy_sites->query->threads = 1;
    PrivacyAccount account = {record_charge, &noisy_sites->charged_rho, nullptr,
                              NOISY_SITES_MAX_RHO};
    for (uint32_t i = 0; i < site_count; i++) {
        g_autoptr(AggregationGroup) group = create_group(catalog, is_roster ? site_count : 0, i);
        NoisySite *site = g_new(NoisySite, 1);
        *site = (NoisySite){{&class, g_strdup_printf("s%u", i), .state.is_masked = is_roster},
                            noisy_job_new(group, snapshots[i], account, budget)};
        g_ptr_array_add(noisy_sites->sites, site);
    }
    GError *error = nullptr;
    noisy_sites->federation =
        federation_open(noisy_sites->sites, noisy_sites->query, budget, &error);
    g_assert_no_error(error);
    noisy_sites->release_sites.groups[0] = federation_get_group(noisy_sites->federation);
    return noisy_sites;
}

void noisy_sites_free(NoisySites *noisy_sites)
{
    federation_free(noisy_sites->federation);
    g_ptr_array_unref(noisy_sites->sites);
    query_free(noisy_sites->query);
    budget_unref(noisy_sites->release_sites.budget);
    g_free(noisy_sites);
}
