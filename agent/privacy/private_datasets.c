#include "agent/privacy/private_datasets.h"

#include <pthread.h>

#include "agent/privacy/allowlist.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/privacy/disclosure.h"
#include "common/privacy/item_catalog.h"

#define UNREADABLE_SOURCE_MESSAGE                                                                  \
    "the site cannot read its private dataset; see the site's log for the cause"

struct PrivateDataset {
    Source *source;
    AggregationGroup *group;
    char *person_column;
    pthread_mutex_t lock;
    /*
     * The latest version that was checked against the catalog. `has_unknown_items` and
     * `filtered_snapshot` hold the outcome of that check.
     */
    char *version;
    bool has_unknown_items;
    Snapshot *filtered_snapshot;
};

struct PrivateDatasets {
    pthread_mutex_t lock;
    GHashTable *datasets_by_name;
};

static void private_dataset_clear(void *pointer)
{
    PrivateDataset *private_dataset = pointer;
    source_unref(private_dataset->source);
    aggregation_group_unref(private_dataset->group);
    g_free(private_dataset->person_column);
    g_free(private_dataset->version);
    snapshot_unref(private_dataset->filtered_snapshot);
}

void private_dataset_unref(PrivateDataset *private_dataset)
{
    if (private_dataset != nullptr)
        g_atomic_rc_box_release_full(private_dataset, private_dataset_clear);
}

static bool is_case_folded_source(const Source *source)
{
    return g_strcmp0(source_spec_get_value(source_get_spec(source), "fold-case"), "true") == 0;
}

static bool add_private_dataset(PrivateDatasets *datasets, const ConfigSection *section,
                                const ConfigFile *file, GHashTable *sources,
                                size_t memory_limit_bytes, GError **error)
{
    void *name = nullptr;
    void *source = nullptr;
    if (!g_hash_table_steal_extended(sources, section->name, &name, &source)) {
        error_set(
            error, ERROR_BAD_CONFIG,
            "[dataset %s] not found; a [private] section requires a matching [dataset] section",
            section->name);
        return config_add_line_context(section->path, section->line, error);
    }
    g_autoptr(Budget) budget = budget_new(memory_limit_bytes, 0);
    PrivateDataset *private_dataset = g_atomic_rc_box_new(PrivateDataset);
    *private_dataset = (PrivateDataset){
        source,
        aggregation_group_read(section, is_case_folded_source(source),
                               disclosure_is_differentially_private(file), budget, error),
        g_strdup(config_section_get(config_file_find(file, "dataset", name), "person-column")),
        .lock = PTHREAD_MUTEX_INITIALIZER};
    g_hash_table_insert(datasets->datasets_by_name, name, private_dataset);
    return private_dataset->group != nullptr;
}

PrivateDatasets *private_datasets_read(const ConfigFile *file, GHashTable *sources,
                                       size_t memory_limit_bytes, GError **error)
{
    PrivateDatasets *datasets = g_new(PrivateDatasets, 1);
    *datasets = (PrivateDatasets){PTHREAD_MUTEX_INITIALIZER,
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                        (GDestroyNotify)private_dataset_unref)};
    for (guint i = 0; i < file->sections->len && datasets != nullptr; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, "private") == 0 &&
            !add_private_dataset(datasets, section, file, sources, memory_limit_bytes, error))
            g_clear_pointer(&datasets, private_datasets_free);
    }
    return datasets;
}

void private_datasets_free(PrivateDatasets *datasets)
{
    if (datasets != nullptr)
        g_hash_table_unref(datasets->datasets_by_name);
    g_free(datasets);
}

void private_datasets_swap(PrivateDatasets *datasets, PrivateDatasets *new_datasets)
{
    GHashTableIter iter;
    void *name = nullptr;
    void *pointer = nullptr;
    MUTEX_LOCK_SCOPED(&datasets->lock);
    GHashTable *old_table = datasets->datasets_by_name;
    g_hash_table_iter_init(&iter, new_datasets->datasets_by_name);
    while (g_hash_table_iter_next(&iter, &name, &pointer)) {
        PrivateDataset *private_dataset = pointer;
        const PrivateDataset *previous_dataset = g_hash_table_lookup(old_table, name);
        /* Reuse the previous source, so that its loaded data need not be read again. */
        if (previous_dataset != nullptr &&
            source_equal(previous_dataset->source, private_dataset->source)) {
            source_unref(private_dataset->source);
            private_dataset->source = source_ref(previous_dataset->source);
        }
    }
    datasets->datasets_by_name = new_datasets->datasets_by_name;
    new_datasets->datasets_by_name = old_table;
}

PrivateDataset *private_datasets_find(PrivateDatasets *datasets, const char *dataset)
{
    MUTEX_LOCK_SCOPED(&datasets->lock);
    PrivateDataset *private_dataset = g_hash_table_lookup(datasets->datasets_by_name, dataset);
    if (private_dataset != nullptr)
        g_atomic_rc_box_acquire(private_dataset);
    return private_dataset;
}

bool private_datasets_contains(PrivateDatasets *datasets, const char *dataset)
{
    g_autoptr(PrivateDataset) private_dataset = private_datasets_find(datasets, dataset);
    return private_dataset != nullptr;
}

bool private_datasets_check_public(PrivateDatasets *datasets, const char *dataset,
                                   const char *operation_name, GError **error)
{
    return !private_datasets_contains(datasets, dataset) ||
           allowlist_reject_operation(operation_name, error);
}

static void log_parser_notes(const char *dataset, const Snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->notes->len; i++)
        log_warning("%s: %s", dataset, (const char *)snapshot->notes->pdata[i]);
}

/*
 * Checks a new version against the catalog, and logs the warnings and unknown items that are not
 * disclosed to the proxy.
 */
static bool check_items_in_catalog(PrivateDataset *private_dataset, const SourcePin *pin,
                                   Budget *read_budget, GError **error)
{
    const AggregationGroup *group = private_dataset->group;
    g_autoptr(GString) unknown_items = g_string_new(nullptr);
    g_clear_pointer(&private_dataset->version, g_free);
    g_clear_pointer(&private_dataset->filtered_snapshot, snapshot_unref);
    private_dataset->has_unknown_items =
        item_catalog_count_unknown_items(group->catalog, pin->snapshot, unknown_items) > 0;
    log_parser_notes(group->dataset, pin->snapshot);
    if (private_dataset->has_unknown_items)
        log_warning("%s: the catalogue does not list %s; %s (outside-catalogue)", group->dataset,
                    unknown_items->str,
                    group->ignores_unknown_items ? "these items are ignored"
                                                 : "every query is rejected");
    if (private_dataset->has_unknown_items && group->ignores_unknown_items) {
        private_dataset->filtered_snapshot =
            item_catalog_filter(group->catalog, pin->snapshot, read_budget, error);
        if (private_dataset->filtered_snapshot == nullptr)
            return false;
    }
    private_dataset->version = g_strdup(pin->version);
    return true;
}

AggregationGroup *private_dataset_get_group(const PrivateDataset *private_dataset)
{
    return private_dataset->group;
}

const char *private_dataset_get_person_column(const PrivateDataset *private_dataset)
{
    return private_dataset->person_column;
}

Snapshot *private_dataset_read_all(PrivateDataset *private_dataset, Budget *read_budget,
                                   GError **error)
{
    const AggregationGroup *group = private_dataset->group;
    g_auto(SourcePin) pin = {};
    g_autoptr(GError) failure = nullptr;
    if (!source_pin(private_dataset->source, read_budget, &pin, &failure)) {
        /* The returned error is constant, because even the code of `failure` depends on the data.
         */
        log_error("%s: %s", group->dataset, failure->message);
        error_set(error, ERROR_IO, UNREADABLE_SOURCE_MESSAGE);
        return nullptr;
    }
    MUTEX_LOCK_SCOPED(&private_dataset->lock);
    if (g_strcmp0(private_dataset->version, pin.version) != 0) {
        g_autoptr(GString) unknown_items = g_string_new(nullptr);
        if (item_catalog_count_unknown_items(group->catalog, pin.snapshot, unknown_items) > 0)
            log_warning("%s: the release omits items outside the catalogue: %s", group->dataset,
                        unknown_items->str);
        log_parser_notes(group->dataset, pin.snapshot);
        g_free(private_dataset->version);
        private_dataset->version = g_strdup(pin.version);
    }
    return g_steal_pointer(&pin.snapshot);
}

/* Pins the source and returns a reference to its baskets, restricted to the catalog's items. */
static Snapshot *read_catalog_baskets(PrivateDataset *private_dataset,
                                      const PublishRequest *request, Budget *read_budget,
                                      SourcePin *pin, GError **error)
{
    g_autoptr(GError) failure = nullptr;
    bool ok =
        source_pin(private_dataset->source, read_budget, pin, &failure) &&
        (request->floor == 1 || publisher_publish_source(request, private_dataset->group->dataset,
                                                         nullptr, read_budget, pin, &failure));
    pthread_mutex_lock(&private_dataset->lock);
    ok = ok && (g_strcmp0(private_dataset->version, pin->version) == 0 ||
                check_items_in_catalog(private_dataset, pin, read_budget, &failure));
    Snapshot *baskets = !ok                                  ? nullptr
                        : private_dataset->has_unknown_items ? private_dataset->filtered_snapshot
                                                             : pin->snapshot;
    if (baskets != nullptr)
        snapshot_ref(baskets);
    pthread_mutex_unlock(&private_dataset->lock);
    if (!ok) {
        /*
         * Log the error instead of returning it: even a line number reveals the size of the site's
         * data.
         */
        log_error("%s: %s", private_dataset->group->dataset, failure->message);
        error_set(error, error_code_from_name(error_get_code_name(failure)),
                  UNREADABLE_SOURCE_MESSAGE);
    } else if (baskets == nullptr) {
        error_set(error, ERROR_BAD_DATA,
                  "the site has items outside the catalogue, which are listed in its log; add them "
                  "to every site's catalogue, or set outside-catalogue = ignore");
    }
    return baskets;
}

static Snapshot *pin_catalog_baskets(PrivateDataset *private_dataset, const PublishRequest *request,
                                     Budget *read_budget, SourcePin *public_pin, GError **error)
{
    g_auto(SourcePin) pin = {0};
    g_autoptr(Snapshot) baskets =
        read_catalog_baskets(private_dataset, request, read_budget, &pin, error);
    Snapshot *empty_snapshot =
        baskets != nullptr ? snapshot_new(nullptr, 0, read_budget, error) : nullptr;
    if (empty_snapshot == nullptr)
        return nullptr;
    empty_snapshot->is_case_folded = private_dataset->group->is_case_folded;
    for (guint i = 0; i < pin.snapshot->bins->len; i++)
        g_ptr_array_add(empty_snapshot->bins, g_strdup(pin.snapshot->bins->pdata[i]));
    *public_pin = (SourcePin){
        .snapshot = empty_snapshot,
        .version = aggregation_group_compute_version(private_dataset->group, pin.version),
        .snapshot_time_us = pin.snapshot_time_us};
    return g_steal_pointer(&baskets);
}

bool private_dataset_pin_metadata(PrivateDataset *private_dataset, const PublishRequest *request,
                                  Budget *read_budget, SourcePin *public_pin, GError **error)
{
    g_autoptr(Snapshot) baskets =
        pin_catalog_baskets(private_dataset, request, read_budget, public_pin, error);
    return baskets != nullptr;
}

StepExecutor *private_dataset_open_job(PrivateDataset *private_dataset,
                                       const PublishRequest *request, const Query *query,
                                       unsigned thread_count, Budget *read_budget, Budget *budget,
                                       SourcePin *public_pin, GError **error)
{
    g_autoptr(Snapshot) baskets =
        allowlist_check_query(query, error)
            ? pin_catalog_baskets(private_dataset, request, read_budget, public_pin, error)
            : nullptr;
    return baskets != nullptr
               ? masked_job_new(private_dataset->group, query, baskets, thread_count, budget, error)
               : nullptr;
}
