#include "tests/unit/private_sites_fixture.h"

#include <glib/gstdio.h>
#include <pthread.h>

typedef struct {
    Site site;
    PrivateSitesFixture *fixture;
    uint32_t index;
    Budget *budget;
    StepExecutor *executor;
} FixtureSite;

static pthread_mutex_t record_lock = PTHREAD_MUTEX_INITIALIZER;

static void create_aggregation_groups(PrivateSitesFixture *fixture, const RandomBaskets *dataset,
                                      Budget *budget)
{
    g_autofree char *directory = g_dir_make_tmp(nullptr, nullptr);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t site = 0; site < fixture->n_sites; site++) {
        g_autofree char *name = g_strdup_printf("s%u", site);
        g_ptr_array_add(paths, g_build_filename(directory, name, nullptr));
        g_ptr_array_add(members, mask_key_create_if_missing(paths->pdata[site], name, nullptr));
    }
    g_ptr_array_add(paths, g_build_filename(directory, "catalogue", nullptr));
    const char *catalog_path = paths->pdata[fixture->n_sites];
    g_autofree char *catalog = g_strjoinv("\n", dataset->items);
    g_file_set_contents_full(catalog_path, catalog, -1, G_FILE_SET_CONTENTS_NONE, 0600, nullptr);
    for (uint32_t site = 0; site < fixture->n_sites; site++) {
        g_autoptr(ConfigFile) file = config_file_new(catalog_path);
        ConfigSection *section = config_file_add(file, "private", "market");
        config_section_add(section, "key", paths->pdata[site]);
        config_section_add(section, "catalogue", catalog_path);
        for (uint32_t i = 0; i < fixture->n_sites; i++)
            config_section_add(section, "member", members->pdata[(site + i) % fixture->n_sites]);
        GError *error = nullptr;
        fixture->groups[site] = aggregation_group_read(section, false, false, budget, &error);
        if (error != nullptr)
            g_error("%s", error->message);
    }
    for (guint i = 0; i < paths->len; i++)
        g_unlink(paths->pdata[i]);
    g_rmdir(directory);
}

PrivateSitesFixture *private_sites_fixture_new(const RandomBaskets *dataset, bool is_pooled)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    PrivateSitesFixture *fixture = g_new0(PrivateSitesFixture, 1);
    fixture->n_sites = MAX(dataset->n_sites, GROUP_MIN_MEMBERS);
    fixture->steps = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (uint32_t site = 0; site < fixture->n_sites; site++) {
        bool is_empty = site >= (is_pooled ? 1 : dataset->n_sites);
        fixture->snapshots[site] =
            is_empty ? snapshot_new(nullptr, 0, budget, nullptr)
                     : snapshot_ref(is_pooled ? dataset->pooled_snapshot : dataset->sites[site]);
        fixture->replies[site] = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    }
    create_aggregation_groups(fixture, dataset, budget);
    return fixture;
}

void private_sites_fixture_free(PrivateSitesFixture *fixture)
{
    for (uint32_t site = 0; site < fixture->n_sites; site++) {
        aggregation_group_unref(fixture->groups[site]);
        snapshot_unref(fixture->snapshots[site]);
        g_ptr_array_unref(fixture->replies[site]);
    }
    g_ptr_array_unref(fixture->steps);
    g_free(fixture);
}

static bool open_site(Site *site, GError **error)
{
    FixtureSite *self = (FixtureSite *)site;
    self->executor = masked_job_new(self->fixture->groups[self->index], site->query,
                                    self->fixture->snapshots[self->index], 2, self->budget, error);
    site->state = (SiteState){.version = g_strdup(""), .is_masked = true};
    return self->executor != nullptr;
}

static SiteCall *send_step(Site *site, const uint8_t *step, size_t size,
                           [[maybe_unused]] GError **error)
{
    const FixtureSite *self = (FixtureSite *)site;
    GByteArray *copy = g_byte_array_append(g_byte_array_new(), step, (guint)size);
    if (self->fixture->mutate_step != nullptr)
        self->fixture->mutate_step(self->index, copy);
    return (SiteCall *)copy;
}

static bool receive_reply(Site *site, SiteCall *call, Buffer *reply, GError **error)
{
    const FixtureSite *self = (FixtureSite *)site;
    g_autoptr(GByteArray) step = (GByteArray *)call;
    bool ok = step_executor_execute(self->executor, step->data, step->len, reply, error);
    pthread_mutex_lock(&record_lock);
    if (self->index == 0)
        g_ptr_array_add(self->fixture->steps, g_bytes_new(step->data, step->len));
    g_ptr_array_add(self->fixture->replies[self->index], g_bytes_new(reply->data, reply->size));
    pthread_mutex_unlock(&record_lock);
    return ok;
}

static void free_site(Site *site)
{
    step_executor_free(((FixtureSite *)site)->executor);
    budget_unref(((FixtureSite *)site)->budget);
}

GPtrArray *private_sites_fixture_create_sites(PrivateSitesFixture *fixture, Budget *budget)
{
    static const SiteClass class = {
        .open = open_site, .send = send_step, .receive = receive_reply, .free = free_site};
    GPtrArray *sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    g_ptr_array_set_size(fixture->steps, 0);
    for (uint32_t index = 0; index < fixture->n_sites; index++) {
        g_ptr_array_set_size(fixture->replies[index], 0);
        FixtureSite *site = g_new(FixtureSite, 1);
        *site = (FixtureSite){{.class = &class, .name = g_strdup_printf("s%u", index)},
                              fixture,
                              index,
                              budget_new_child(budget, 0),
                              nullptr};
        g_ptr_array_add(sites, site);
    }
    return sites;
}
