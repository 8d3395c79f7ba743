#include "proxy/sites/version_check.h"

#include "common/base/error.h"
#include "common/base/steady_clock.h"
#include "common/base/timed_wait.h"
#include "proxy/sites/soap_site.h"

/*
 * Size limit of a batch's query text, which keeps a call well below an agent's max-request. Further
 * requests join the next batch.
 */
enum { MAX_BATCH_TEXT_BYTES = 256 << 10 };

/* A batch of concurrent requests that share one version check. */
typedef struct {
    GHashTable *site_queries; /* Maps user and query line to SiteQuery. */
    size_t text_bytes;
    unsigned n_requests;
    pthread_cond_t state_condition;
    bool is_started, is_done;
    SiteVersions *site_versions;
    GError *failure;
} VersionCheckBatch;

struct VersionChecker {
    pthread_mutex_t lock; /* Protects `batch_queues` and each batch. */
    /* Maps each set of sites to a GQueue of batches, of which only the head may run. */
    GHashTable *batch_queues;
};

SiteVersions *site_versions_ref(SiteVersions *site_versions)
{
    return site_versions != nullptr ? g_atomic_rc_box_acquire(site_versions) : nullptr;
}

static void site_versions_clear(void *site_versions)
{
    g_free(((SiteVersions *)site_versions)->versions_checksum);
    g_free(((SiteVersions *)site_versions)->notes_checksum);
}

void site_versions_unref(SiteVersions *site_versions)
{
    if (site_versions != nullptr)
        g_atomic_rc_box_release_full(site_versions, site_versions_clear);
}

static void checksum_add_string(GChecksum *checksum, const char *text)
{
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

SiteVersions *site_versions_from_sites(const GPtrArray *sites, int64_t start_us)
{
    SiteVersions *site_versions =
        g_atomic_rc_box_alloc0(sizeof *site_versions + sites->len * sizeof(int64_t));
    g_autoptr(GChecksum) versions = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GChecksum) notes = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < sites->len; i++) {
        const Site *site = sites->pdata[i];
        checksum_add_string(versions, site->name);
        checksum_add_string(versions, site->state.version != nullptr ? site->state.version : "");
        for (GStrv note = site->state.notes; note != nullptr && *note != nullptr; note++)
            checksum_add_string(notes, *note);
        checksum_add_string(notes, "");
        site_versions->snapshot_time_us[site_versions->n_sites++] = site->state.snapshot_time_us;
    }
    site_versions->versions_checksum = g_strdup(g_checksum_get_string(versions));
    site_versions->notes_checksum = g_strdup(g_checksum_get_string(notes));
    site_versions->start_us = start_us;
    return site_versions;
}

VersionChecker *version_checker_new(void)
{
    VersionChecker *checker = g_new(VersionChecker, 1);
    *checker = (VersionChecker){
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free)};
    return checker;
}

void version_checker_free(VersionChecker *checker)
{
    if (checker != nullptr)
        g_hash_table_unref(checker->batch_queues);
    g_free(checker);
}

static SiteVersions *request_site_versions(const Dataset *dataset, GStrv site_names,
                                           const GList *site_queries, Budget *budget,
                                           GError **error)
{
    int64_t start_us = steady_clock_get_time_us();
    JobSpec spec = {.dataset = dataset->name, .budget = budget};
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)client_call_free);
    for (guint i = 0; i < dataset->site_clients->len; i++) {
        const SiteClient *site_client = dataset->site_clients->pdata[i];
        if (*site_names != nullptr &&
            !g_strv_contains((const char *const *)site_names, site_client->name))
            continue;
        Site *site = soap_site_new(site_client, &spec);
        g_ptr_array_add(sites, site);
        ClientCall *call = soap_site_begin_version_check(site, site_queries, error);
        if (call == nullptr)
            return nullptr;
        g_ptr_array_add(calls, call);
    }
    for (guint i = 0; i < sites->len; i++) {
        if (!soap_site_end_version_check(sites->pdata[i], calls->pdata[i], error))
            return nullptr;
    }
    return site_versions_from_sites(sites, start_us);
}

static void site_query_free(void *pointer)
{
    SiteQuery *site_query = pointer;
    g_free(site_query->user);
    query_free(site_query->query);
    g_free(site_query);
}

static VersionCheckBatch *join_batch(GQueue *batch_queue, const Requester *requester)
{
    VersionCheckBatch *batch = g_queue_peek_tail(batch_queue);
    if (batch == nullptr || batch->is_started || batch->text_bytes > MAX_BATCH_TEXT_BYTES) {
        batch = g_new(VersionCheckBatch, 1);
        *batch = (VersionCheckBatch){
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, site_query_free),
            .state_condition = PTHREAD_COND_INITIALIZER};
        g_queue_push_tail(batch_queue, batch);
    }
    batch->n_requests++;
    if (requester == nullptr)
        return batch;
    g_autofree char *name = g_strconcat(requester->user, "\n", requester->query_line, nullptr);
    SiteQuery *site_query = g_hash_table_lookup(batch->site_queries, name);
    if (site_query == nullptr) {
        site_query = g_new(SiteQuery, 1);
        *site_query = (SiteQuery){g_strdup(requester->user), query_copy(requester->query), 0};
        batch->text_bytes += strlen(name);
        g_hash_table_insert(batch->site_queries, g_steal_pointer(&name), site_query);
    }
    site_query->request_count++;
    return batch;
}

static void dequeue_batch(VersionChecker *checker, const char *queue_key, VersionCheckBatch *batch)
{
    GQueue *batch_queue = g_hash_table_lookup(checker->batch_queues, queue_key);
    g_queue_remove(batch_queue, batch);
    if (batch_queue->length > 0)
        pthread_cond_signal(&((VersionCheckBatch *)batch_queue->head->data)->state_condition);
    else
        g_hash_table_remove(checker->batch_queues, queue_key);
}

static void batch_free(VersionCheckBatch *batch)
{
    g_hash_table_unref(batch->site_queries);
    site_versions_unref(batch->site_versions);
    g_clear_error(&batch->failure);
    pthread_cond_destroy(&batch->state_condition);
    g_free(batch);
}

SiteVersions *version_checker_get_versions(VersionChecker *checker, const Dataset *dataset,
                                           GStrv sites, const Requester *requester, Budget *budget,
                                           GError **error)
{
    g_autofree char *site_names = g_strjoinv("\n", sites);
    /* The key includes the Dataset's address, which changes whenever the dataset's sites change. */
    g_autofree char *queue_key = g_strdup_printf("%p %s", (const void *)dataset, site_names);
    pthread_mutex_lock(&checker->lock);
    GQueue *batch_queue = g_hash_table_lookup(checker->batch_queues, queue_key);
    if (batch_queue == nullptr) {
        batch_queue = g_queue_new();
        g_hash_table_insert(checker->batch_queues, g_strdup(queue_key), batch_queue);
    }
    VersionCheckBatch *batch = join_batch(batch_queue, requester);
    bool has_run_check = false;
    while (!batch->is_done && !budget_is_stopped(budget)) {
        if (batch->is_started || batch_queue->head->data != batch) {
            timed_wait_on_condition(&batch->state_condition, &checker->lock, STOP_POLL_INTERVAL_US);
            continue;
        }
        batch->is_started = true;
        g_clear_error(&batch->failure);
        pthread_mutex_unlock(&checker->lock);
        g_autoptr(GList) site_queries = g_hash_table_get_values(batch->site_queries);
        batch->site_versions =
            request_site_versions(dataset, sites, site_queries, budget, &batch->failure);
        pthread_mutex_lock(&checker->lock);
        /* If this request was cancelled, another request of the batch repeats the check. */
        batch->is_started = batch->site_versions != nullptr || !budget_is_stopped(budget);
        batch->is_done = has_run_check = batch->is_started;
        pthread_cond_broadcast(&batch->state_condition);
    }
    SiteVersions *site_versions =
        batch->is_done ? site_versions_ref(batch->site_versions) : nullptr;
    if (site_versions == nullptr && budget_check(budget, error))
        g_propagate_error(error, g_error_copy(batch->failure));
    bool is_last_request = --batch->n_requests == 0;
    if (has_run_check || (is_last_request && !batch->is_done))
        dequeue_batch(checker, queue_key, batch);
    pthread_mutex_unlock(&checker->lock);
    if (is_last_request)
        batch_free(batch);
    return site_versions;
}
