#include "proxy/sites/memberships.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "proxy/sites/policy_check.h"

enum { MAX_DATASETS = 1000, MAX_ADVERTISED_DATASETS = 100 };

struct Memberships {
    SiteRegistry *site_registry;
    Store *store;
    pthread_mutex_t lock;
    /*
     * Serializes joins and removals. Held during a call to a site, so that the call blocks only
     * uploads. Must be acquired before `lock`.
     */
    pthread_mutex_t uploads_lock;
};

/* Adds a placeholder for each unverified site that is not known to be withdrawn from `dataset`. */
static void add_unverified_sites(Transaction *transaction, SiteRegistry *site_registry,
                                 const char *dataset)
{
    sqlite3_stmt *rows = store_query(transaction,
                                     "SELECT site FROM unverified_sites EXCEPT SELECT site"
                                     "  FROM memberships WHERE dataset = ? AND state = 'withdrawn'",
                                     "t", dataset);
    while (store_next_row(transaction, rows))
        site_registry_add_placeholder(site_registry, dataset, store_get_text(rows, 0));
}

static void add_placeholders(Transaction *transaction, SiteRegistry *site_registry)
{
    const GPtrArray *site_clients = site_registry->site_clients;
    bool needs_recovery =
        store_execute_sql(transaction, "SELECT needs_recovery FROM origin", "") != 0;
    for (guint i = 0; needs_recovery && i < site_clients->len; i++)
        store_execute_sql(transaction, "REPLACE INTO unverified_sites VALUES (?, 1)", "t",
                          ((const SiteClient *)site_clients->pdata[i])->name);
    store_execute_sql(transaction, "UPDATE origin SET needs_recovery = 0 WHERE needs_recovery", "");
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT dataset, site FROM memberships WHERE state = 'unconfirmed'", "");
    while (store_next_row(transaction, rows))
        site_registry_add_placeholder(site_registry, store_get_text(rows, 0),
                                      store_get_text(rows, 1));
    const GPtrArray *datasets = site_registry->datasets;
    for (guint i = 0; i < datasets->len; i++)
        add_unverified_sites(transaction, site_registry,
                             ((const Dataset *)datasets->pdata[i])->name);
}

/*
 * Applies the stored memberships to `site_registry`. A membership that the configuration file now
 * lists is deleted from `store`, unless it was withdrawn.
 */
static bool restore_memberships(Store *store, SiteRegistry *site_registry, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    sqlite3_stmt *rows =
        store_query(transaction,
                    "SELECT dataset, site, rowid, state = 'present' FROM memberships"
                    "  WHERE state IN ('present', 'withdrawn') ORDER BY rowid",
                    "");
    while (store_next_row(transaction, rows)) {
        const char *dataset = store_get_text(rows, 0);
        const char *site = store_get_text(rows, 1);
        bool is_present = sqlite3_column_int(rows, 3) != 0;
        if (is_present && site_registry_find_site(site_registry, site, nullptr) == nullptr)
            log_write(LOG_LEVEL_WARNING, (LogFields){.site = site},
                      "dataset %s excludes site %s, which no longer has a [site] section", dataset,
                      site);
        else if (is_present && site_registry_has_membership(site_registry, dataset, site))
            store_execute_sql(transaction, "DELETE FROM memberships WHERE rowid = ?", "i",
                              (int64_t)sqlite3_column_int64(rows, 2));
        else
            site_registry_set_membership(site_registry, dataset, site, is_present);
    }
    add_placeholders(transaction, site_registry);
    return store_commit(transaction, error);
}

Memberships *memberships_open(Store *store, SiteRegistry *site_registry, GError **error)
{
    Memberships *memberships = g_new(Memberships, 1);
    *memberships =
        (Memberships){site_registry, store, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    if (restore_memberships(store, site_registry, error))
        return memberships;
    memberships_free(memberships);
    return nullptr;
}

void memberships_free(Memberships *memberships)
{
    g_free(memberships);
}

bool memberships_reload(Memberships *memberships, SiteRegistry *staged_registry, GError **error)
{
    MUTEX_LOCK_SCOPED(&memberships->lock);
    bool ok = restore_memberships(memberships->store, staged_registry, error);
    if (ok)
        site_registry_commit(memberships->site_registry, staged_registry);
    return ok;
}

static bool check_dataset_limit(const Memberships *memberships, const char *dataset, GError **error)
{
    return memberships->site_registry->datasets->len < MAX_DATASETS ||
           site_registry_find_dataset(memberships->site_registry, dataset, nullptr) != nullptr ||
           error_set(error, ERROR_BAD_REQUEST,
                     "the proxy has reached the limit of %d datasets; remove the uploads of unused "
                     "datasets",
                     MAX_DATASETS);
}

/*
 * Returns whether `sql`, bound to `dataset` and `site`, yields a nonzero value. Returns false on
 * failure.
 */
static bool query_is_true(Memberships *memberships, const char *sql, const char *dataset,
                          const char *site)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(memberships->store, STORE_READ);
    return store_execute_sql(transaction, sql, "tt", dataset, site) != 0;
}

static bool is_dataset_advertised(Memberships *memberships, const char *dataset, const char *site)
{
    return query_is_true(memberships, "SELECT 1 FROM offers WHERE dataset = ? AND site = ?",
                         dataset, site);
}

/* Stores `state` and applies it to the site registry. */
static bool set_membership_state(Memberships *memberships, const char *dataset, const char *site,
                                 const char *state, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(memberships->store, STORE_WRITE);
    store_execute_sql(transaction, "REPLACE INTO memberships VALUES (?, ?, ?)", "ttt", dataset,
                      site, state);
    bool is_present = g_str_equal(state, "present");
    if (is_present)
        add_unverified_sites(transaction, memberships->site_registry, dataset);
    if (!store_commit(transaction, error))
        return false;
    if (g_str_equal(state, "unconfirmed"))
        site_registry_add_placeholder(memberships->site_registry, dataset, site);
    else
        site_registry_set_membership(memberships->site_registry, dataset, site, is_present);
    return true;
}

static bool check_not_withdrawn(Memberships *memberships, const char *dataset,
                                const SiteClient *site_client, GError **error)
{
    static const char is_withdrawn_sql[] =
        "SELECT 1 FROM memberships WHERE dataset = ? AND site = ? AND state = 'withdrawn'";
    return (site_client->revocation_reason == nullptr &&
            !query_is_true(memberships, is_withdrawn_sql, dataset, site_client->name)) ||
           error_set(
               error, ERROR_FORBIDDEN,
               "site \"%s\" was withdrawn from \"%s\"; use `fedmine site grant` to add it again",
               site_client->name, dataset);
}

bool memberships_check_admission(Memberships *memberships, const char *dataset,
                                 const SiteClient *site_client, Budget *budget, GError **error)
{
    /*
     * A revoked site is not rejected here, because the subsequent call to the site fails with the
     * revocation reason.
     */
    if (site_registry_has_membership(memberships->site_registry, dataset, site_client->name) ||
        site_client->revocation_reason != nullptr)
        return true;
    const Dataset *existing_dataset =
        site_registry_find_dataset(memberships->site_registry, dataset, nullptr);
    return check_dataset_limit(memberships, dataset, error) &&
           check_not_withdrawn(memberships, dataset, site_client, error) &&
           (existing_dataset == nullptr ||
            policy_check_admission(existing_dataset, site_client, budget, error));
}

static bool join_dataset(Memberships *memberships, const char *dataset,
                         const SiteClient *site_client, GError **error)
{
    return site_registry_has_membership(memberships->site_registry, dataset, site_client->name) ||
           (check_not_withdrawn(memberships, dataset, site_client, error) &&
            set_membership_state(memberships, dataset, site_client->name, "present", error));
}

bool memberships_join_unless_deleted(Memberships *memberships, const char *dataset,
                                     const SiteClient *site_client,
                                     bool (*is_deleted)(void *context), void *context,
                                     GError **error)
{
    pthread_mutex_lock(&memberships->uploads_lock);
    bool can_skip_join =
        site_registry_has_membership(memberships->site_registry, dataset, site_client->name) ||
        is_deleted(context);
    pthread_mutex_lock(&memberships->lock);
    bool ok = can_skip_join || join_dataset(memberships, dataset, site_client, error);
    pthread_mutex_unlock(&memberships->lock);
    pthread_mutex_unlock(&memberships->uploads_lock);
    return ok;
}

/*
 * Removes a site that has no remaining data from `dataset`, unless the membership is configured or
 * the site advertises the dataset.
 */
static bool leave_dataset_if_joined(Memberships *memberships, const char *dataset,
                                    const SiteClient *site_client, GError **error)
{
    static const char is_joined_sql[] =
        "SELECT 1 FROM memberships WHERE dataset = ? AND site = ? AND state = 'present'";
    return !query_is_true(memberships, is_joined_sql, dataset, site_client->name) ||
           is_dataset_advertised(memberships, dataset, site_client->name) ||
           set_membership_state(memberships, dataset, site_client->name, "left", error);
}

bool memberships_leave_after_removal(Memberships *memberships, const char *dataset,
                                     const SiteClient *site_client, RemovalFunction remove_data,
                                     void *context, GError **error)
{
    bool is_empty = false;
    pthread_mutex_lock(&memberships->uploads_lock);
    bool ok = remove_data(context, &is_empty, error);
    pthread_mutex_lock(&memberships->lock);
    ok = ok && (!is_empty || leave_dataset_if_joined(memberships, dataset, site_client, error));
    pthread_mutex_unlock(&memberships->lock);
    pthread_mutex_unlock(&memberships->uploads_lock);
    return ok;
}

static bool can_join_dataset(Memberships *memberships, const char *dataset, const char *site)
{
    static const char is_granted_sql[] =
        "SELECT 1 FROM memberships WHERE dataset = ? AND site = ? AND state = 'granted'";
    static const char is_unassigned_sql[] =
        "SELECT NOT EXISTS (SELECT 1 FROM memberships"
        "  WHERE dataset = ? AND (site != ? OR state = 'withdrawn'))";
    static const char below_limit_sql[] = "SELECT count(*) < ? FROM memberships WHERE site = ?";
    if (query_is_true(memberships, is_granted_sql, dataset, site))
        return true;
    g_autoptr(Transaction) transaction = store_begin_transaction(memberships->store, STORE_READ);
    return site_registry_find_dataset(memberships->site_registry, dataset, nullptr) == nullptr &&
           check_dataset_limit(memberships, dataset, nullptr) &&
           store_execute_sql(transaction, is_unassigned_sql, "tt", dataset, site) != 0 &&
           store_execute_sql(transaction, below_limit_sql, "it", (int64_t)MAX_ADVERTISED_DATASETS,
                             site) != 0;
}

static bool store_advertised_datasets(Memberships *memberships, const char *site,
                                      char *const *datasets, GError **error)
{
    if (g_strv_length((GStrv)datasets) > MAX_ADVERTISED_DATASETS)
        return error_set(error, ERROR_BAD_REQUEST, "a site may offer at most %d datasets",
                         MAX_ADVERTISED_DATASETS);
    g_autoptr(Transaction) transaction = store_begin_transaction(memberships->store, STORE_WRITE);
    store_execute_sql(transaction, "DELETE FROM offers WHERE site = ?", "t", site);
    for (; *datasets != nullptr; datasets++) {
        if (!certificate_check_name("dataset", *datasets, error))
            return false;
        store_execute_sql(transaction, "REPLACE INTO offers VALUES (?, ?)", "tt", site, *datasets);
    }
    return store_commit(transaction, error);
}

bool memberships_record_advertised(Memberships *memberships, const SiteClient *site_client,
                                   char *const *datasets, GPtrArray *pending_datasets,
                                   GError **error)
{
    MUTEX_LOCK_SCOPED(&memberships->lock);
    bool ok = store_advertised_datasets(memberships, site_client->name, datasets, error);
    for (; ok && *datasets != nullptr; datasets++) {
        if (site_registry_has_membership(memberships->site_registry, *datasets, site_client->name))
            continue;
        if (can_join_dataset(memberships, *datasets, site_client->name))
            ok = join_dataset(memberships, *datasets, site_client, error);
        else
            g_ptr_array_add(pending_datasets, *datasets);
    }
    return ok;
}

bool memberships_grant(Memberships *memberships, const char *dataset, const char *site,
                       GError **error)
{
    MUTEX_LOCK_SCOPED(&memberships->lock);
    const SiteClient *site_client =
        site_registry_find_site(memberships->site_registry, site, nullptr);
    bool can_join_immediately =
        site_registry_has_placeholder(memberships->site_registry, dataset, site) ||
        (site_client != nullptr && site_client->revocation_reason == nullptr &&
         (!site_client->is_enrolled || is_dataset_advertised(memberships, dataset, site)));
    return site_registry_has_membership(memberships->site_registry, dataset, site) ||
           (check_dataset_limit(memberships, dataset, error) &&
            set_membership_state(memberships, dataset, site,
                                 can_join_immediately ? "present" : "granted", error));
}

static GStrv store_withdrawal(Memberships *memberships, const char *dataset_name, const char *site,
                              GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(memberships->store, STORE_WRITE);
    const GPtrArray *datasets = memberships->site_registry->datasets;
    for (guint i = 0; i < datasets->len; i++) {
        const char *name = ((const Dataset *)datasets->pdata[i])->name;
        bool is_requested_dataset = g_strcmp0(dataset_name, name) == 0;
        if (((dataset_name == nullptr || is_requested_dataset) &&
             site_registry_has_membership(memberships->site_registry, name, site)) ||
            (is_requested_dataset &&
             site_registry_has_placeholder(memberships->site_registry, name, site)))
            store_execute_sql(transaction, "REPLACE INTO memberships VALUES (?, ?, 'withdrawn')",
                              "tt", name, site);
    }
    if (dataset_name == nullptr)
        store_execute_sql(transaction, "DELETE FROM unverified_sites WHERE site = ?", "t", site);
    sqlite3_stmt *rows = store_query(transaction,
                                     "UPDATE memberships SET state = 'withdrawn' WHERE site = ?1"
                                     "  AND (?2 IS NULL OR dataset = ?2) RETURNING dataset",
                                     "tt", site, dataset_name);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    while (store_next_row(transaction, rows))
        g_strv_builder_add(names, store_get_text(rows, 0));
    return store_commit(transaction, error) ? g_strv_builder_end(names) : nullptr;
}

GStrv memberships_withdraw(Memberships *memberships, const char *dataset, const char *site,
                           GError **error)
{
    MUTEX_LOCK_SCOPED(&memberships->lock);
    GStrv datasets = store_withdrawal(memberships, dataset, site, error);
    for (GStrv name = datasets; name != nullptr && *name != nullptr; name++)
        site_registry_set_membership(memberships->site_registry, *name, site, false);
    return datasets;
}

/*
 * Restores the membership in `dataset` that `site_client` reports. An enrolled site rejoins only if
 * it was previously a member or could join by advertising the dataset; otherwise its membership is
 * stored as unconfirmed.
 */
static bool recover_membership(Memberships *memberships, const char *dataset,
                               const SiteClient *site_client, GError **error)
{
    static const char was_member_sql[] =
        "SELECT 1 FROM memberships WHERE dataset = ? AND site = ? AND state = 'left'";
    if (site_registry_has_membership(memberships->site_registry, dataset, site_client->name) ||
        !check_not_withdrawn(memberships, dataset, site_client, nullptr))
        return true;
    bool is_trusted = !site_client->is_enrolled ||
                      query_is_true(memberships, was_member_sql, dataset, site_client->name) ||
                      can_join_dataset(memberships, dataset, site_client->name);
    log_write(LOG_LEVEL_INFO, (LogFields){.site = site_client->name},
              "site %s stores data of dataset %s%s", site_client->name, dataset,
              is_trusted
                  ? ", and has joined it again"
                  : ", whose queries fail until `fedmine site grant` or `fedmine site withdraw`");
    return check_dataset_limit(memberships, dataset, error) &&
           set_membership_state(memberships, dataset, site_client->name,
                                is_trusted ? "present" : "unconfirmed", error);
}

static bool mark_site_verified(Memberships *memberships, const char *site, GError **error)
{
    static const char is_unconfirmed_sql[] =
        "SELECT 1 FROM memberships WHERE dataset = ? AND site = ? AND state = 'unconfirmed'";
    g_autoptr(Transaction) transaction = store_begin_transaction(memberships->store, STORE_WRITE);
    store_execute_sql(transaction, "DELETE FROM unverified_sites WHERE site = ?", "t", site);
    g_autoptr(GPtrArray) non_member_datasets = g_ptr_array_new();
    const GPtrArray *datasets = memberships->site_registry->datasets;
    for (guint i = 0; i < datasets->len; i++) {
        char *dataset = ((const Dataset *)datasets->pdata[i])->name;
        if (site_registry_has_placeholder(memberships->site_registry, dataset, site) &&
            store_execute_sql(transaction, is_unconfirmed_sql, "tt", dataset, site) == 0)
            g_ptr_array_add(non_member_datasets, dataset);
    }
    if (!store_commit(transaction, error))
        return false;
    for (guint i = 0; i < non_member_datasets->len; i++)
        site_registry_set_membership(memberships->site_registry, non_member_datasets->pdata[i],
                                     site, false);
    return true;
}

bool memberships_verify_site(Memberships *memberships, const SiteClient *site_client,
                             char *const *datasets, char *const *emptied_datasets,
                             RemovalCheckpoint removal_checkpoint, GError **error)
{
    pthread_mutex_lock(&memberships->uploads_lock);
    pthread_mutex_lock(&memberships->lock);
    bool is_stale = removal_checkpoint_has_overlap(removal_checkpoint, REMOVAL_ATOMIC) ||
                    removal_checkpoint_has_overlap(removal_checkpoint, REMOVAL_INCREMENTAL) ||
                    site_client->revocation_reason != nullptr;
    bool ok = !is_stale ||
              error_set(error, ERROR_BUSY, "the site's inventory may have changed during the call");
    for (; ok && *datasets != nullptr; datasets++)
        ok = recover_membership(memberships, *datasets, site_client, error);
    for (; ok && *emptied_datasets != nullptr; emptied_datasets++)
        ok = leave_dataset_if_joined(memberships, *emptied_datasets, site_client, error);
    ok = ok && mark_site_verified(memberships, site_client->name, error);
    pthread_mutex_unlock(&memberships->lock);
    pthread_mutex_unlock(&memberships->uploads_lock);
    return ok;
}
