#include "agent/daemon/dataset_registry.h"

#include <pthread.h>

#include "agent/daemon/policy_enforcement.h"
#include "agent/uploads/removal_log.h"
#include "agent/uploads/site_dataset.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/soap/http_put.h"
#include "common/sources/upload_file.h"

struct DatasetRegistry {
    const AgentConfig *config;
    SiteDatasetContext dataset_context;
    pthread_mutex_t lock;
    GHashTable *datasets_by_name; /* Maps name to SiteDataset. Entries are never removed. */
    /* The site's streams, or nullptr until dataset_registry_set_streams() is called. */
    Streams *streams;
    Store *removal_log;
};

/* Accumulates the upload entries of a response. */
typedef struct {
    struct soap *soap;
    GArray *uploads;
    /*
     * The policy that filters each upload entry. It is nullptr in the response to the uploader, who
     * already has the file.
     */
    Policy *policy;
    bool is_for_sender; /* True if the listing is the response to the upload itself. */
} UploadListing;

static const char *const outcome_names[] = {
    [UPLOAD_ADDED] = "added", [UPLOAD_REPLACED] = "replaced", [UPLOAD_UNCHANGED] = "unchanged"};

static SiteDataset *find_dataset(DatasetRegistry *registry, const char *dataset, bool should_create)
{
    MUTEX_LOCK_SCOPED(&registry->lock);
    SiteDataset *site_dataset = g_hash_table_lookup(registry->datasets_by_name, dataset);
    if (site_dataset == nullptr && should_create) {
        site_dataset = site_dataset_new(dataset, &registry->dataset_context);
        g_hash_table_insert(registry->datasets_by_name, g_strdup(dataset), site_dataset);
    }
    return site_dataset;
}

void dataset_registry_set_sources(DatasetRegistry *registry, GHashTable *sources)
{
    g_autoptr(GList) names = g_hash_table_get_keys(sources);
    for (const GList *name = names; name != nullptr; name = name->next)
        find_dataset(registry, name->data, true);
    pthread_mutex_lock(&registry->lock);
    g_autoptr(GList) all_names = g_hash_table_get_keys(registry->datasets_by_name);
    pthread_mutex_unlock(&registry->lock);
    for (const GList *name = all_names; name != nullptr; name = name->next)
        site_dataset_set_source(find_dataset(registry, name->data, false),
                                g_hash_table_lookup(sources, name->data));
}

static bool reject_private_uploads(const char *dataset, GError **error)
{
    return error_set(error, ERROR_BAD_CONFIG,
                     "dataset %s has uploads, which a private dataset does not support; remove "
                     "them before adding its [private] section",
                     dataset);
}

DatasetRegistry *dataset_registry_open(const AgentConfig *config, const char *state_directory,
                                       GError **error)
{
    DatasetRegistry *registry = g_new(DatasetRegistry, 1);
    *registry = (DatasetRegistry){
        config,
        {nullptr, config->version_key, (unsigned)config->thread_count, config->max_memory_bytes},
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)site_dataset_free),
        .removal_log = removal_log_open(state_directory, error)};
    if (registry->removal_log == nullptr) {
        dataset_registry_free(registry);
        return nullptr;
    }
    dataset_registry_set_sources(registry, config->sources);
    g_hash_table_remove_all(config->sources);
    if (config->upload_datasets == nullptr && !upload_store_exists(state_directory))
        return registry;
    g_autoptr(GPtrArray) stored_uploads = g_ptr_array_new();
    UploadStoreLimits limits = {config->max_upload_bytes, config->max_stored_bytes};
    registry->dataset_context.upload_store =
        upload_store_open(state_directory, limits, stored_uploads, error);
    bool ok = registry->dataset_context.upload_store != nullptr;
    for (guint i = 0; i < stored_uploads->len; i++) {
        Upload *upload = stored_uploads->pdata[i];
        if (ok && private_datasets_contains(config->private_datasets, upload->request->dataset))
            ok = reject_private_uploads(upload->request->dataset, error);
        site_dataset_restore_upload(find_dataset(registry, upload->request->dataset, true), upload);
    }
    if (ok)
        return registry;
    dataset_registry_free(registry);
    return nullptr;
}

void dataset_registry_free(DatasetRegistry *registry)
{
    if (registry == nullptr)
        return;
    g_hash_table_unref(registry->datasets_by_name);
    upload_store_free(registry->dataset_context.upload_store);
    store_free(registry->removal_log);
    g_free(registry);
}

void dataset_registry_set_streams(DatasetRegistry *registry, Streams *streams)
{
    registry->streams = streams;
}

bool dataset_registry_has_dataset(DatasetRegistry *registry, const char *dataset)
{
    SiteDataset *site_dataset = find_dataset(registry, dataset, false);
    return site_dataset != nullptr && !site_dataset_is_empty(site_dataset);
}

bool dataset_registry_check_exists(DatasetRegistry *registry, const char *dataset, GError **error)
{
    return dataset_registry_has_dataset(registry, dataset) ||
           error_set(error, ERROR_NOT_FOUND, "unknown dataset \"%s\" at the agent", dataset);
}

bool dataset_registry_check_datasets(DatasetRegistry *registry, const ConfigFile *file,
                                     GError **error)
{
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        SiteDataset *new_private_dataset = g_str_equal(section->kind, "private")
                                               ? find_dataset(registry, section->name, false)
                                               : nullptr;
        if (new_private_dataset != nullptr &&
            site_dataset_visit_uploads(new_private_dataset, nullptr, nullptr) > 0)
            reject_private_uploads(section->name, error);
        else if (g_str_equal(section->kind, "dataset") &&
                 streams_find(registry->streams, section->name) != nullptr)
            error_set(error, ERROR_BAD_CONFIG,
                      "[dataset %s] conflicts with a stream of the same name; rename the dataset",
                      section->name);
        else
            continue;
        return config_add_line_context(section->path, section->line, error);
    }
    return true;
}

void dataset_registry_add_names(DatasetRegistry *registry, GHashTable *names)
{
    GHashTableIter iter;
    void *name = nullptr;
    void *site_dataset = nullptr;
    MUTEX_LOCK_SCOPED(&registry->lock);
    g_hash_table_iter_init(&iter, registry->datasets_by_name);
    while (g_hash_table_iter_next(&iter, &name, &site_dataset)) {
        if (site_dataset_visit_uploads(site_dataset, nullptr, nullptr) > 0)
            g_hash_table_add(names, name);
    }
}

static bool check_not_stream(const DatasetRegistry *registry, const char *dataset, GError **error)
{
    return registry->streams == nullptr || streams_find(registry->streams, dataset) == nullptr ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is a stream, which does not support uploads; append to it with "
                     "`fedmine append`",
                     dataset);
}

bool dataset_registry_pin_snapshot(DatasetRegistry *registry, const char *dataset, Budget *budget,
                                   SourcePin *pin, GError **error)
{
    return private_datasets_check_public(registry->config->private_datasets, dataset,
                                         "this operation", error) &&
           dataset_registry_check_exists(registry, dataset, error) &&
           site_dataset_pin(find_dataset(registry, dataset, false), budget, pin, error);
}

Source *dataset_registry_get_distributed_source(DatasetRegistry *registry, const char *dataset)
{
    SiteDataset *site_dataset = find_dataset(registry, dataset, false);
    g_autoptr(Source) source =
        site_dataset != nullptr ? site_dataset_get_source(site_dataset) : nullptr;
    return source != nullptr && source_has_spill(source) ? g_steal_pointer(&source) : nullptr;
}

static bool check_not_distributed(DatasetRegistry *registry, const char *dataset, GError **error)
{
    g_autoptr(Source) source = dataset_registry_get_distributed_source(registry, dataset);
    return source == nullptr ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is distributed over workers, which receive only its source; add the "
                     "baskets to the source, or upload them as another dataset",
                     dataset);
}

static bool check_accepts_uploads(const DatasetRegistry *registry, const char *dataset,
                                  GError **error)
{
    const char *const *accepted_datasets = (const char *const *)registry->config->upload_datasets;
    return (accepted_datasets != nullptr && (g_strv_contains(accepted_datasets, "*") ||
                                             g_strv_contains(accepted_datasets, dataset))) ||
           error_set(error, ERROR_FORBIDDEN,
                     "the site does not accept uploads to \"%s\" (accept-uploads)", dataset);
}

static void append_upload_entry(void *context, const Upload *upload)
{
    UploadListing *listing = context;
    struct soap *soap = listing->soap;
    struct fm__StoredUpload entry = {
        .id = soap_types_copy_string(soap, upload->request->id),
        .fileName = soap_types_copy_string(soap, upload->request->file_name),
        .size = soap_types_copy(soap, &(LONG64){(LONG64)upload->size}, sizeof(LONG64)),
        .sha256 = soap_types_copy_string(soap, upload->sha256),
        .baskets = soap_types_copy(soap, &(LONG64){(LONG64)upload->n_baskets}, sizeof(LONG64)),
        .user = soap_types_copy_string(soap, upload->request->user),
        .time = upload->time_us / G_USEC_PER_SEC};
    /* The report quotes column names, so only the sender, who has the file, receives it. */
    const ReadReport *report = listing->is_for_sender && upload->snapshot != nullptr
                                   ? upload->snapshot->read_report
                                   : nullptr;
    g_autofree char *report_line = report != nullptr ? read_report_format_line(report) : nullptr;
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    for (GStrv note = upload->notes; *note != nullptr; note++)
        g_ptr_array_add(notes, *note);
    if (report_line != nullptr)
        g_ptr_array_add(notes, report_line);
    entry.note =
        soap_types_copy_strings(soap, (char **)notes->pdata, notes->len, &entry.__sizenote);
    if (listing->policy != nullptr)
        policy_filter_upload(listing->policy, &entry,
                             soap_types_copy_string(soap, upload->stored_name));
    g_array_append_val(listing->uploads, entry);
}

static UploadListing upload_listing_new(ServerCall *call, Policy *policy)
{
    GArray *uploads = g_array_new(false, false, sizeof(struct fm__StoredUpload));
    return (UploadListing){call->soap,
                           server_call_take_ownership(call, uploads, (GDestroyNotify)g_array_unref),
                           policy, false};
}

/*
 * Receives the request body as an upload. All checks that do not need the body run first. Takes
 * ownership of `request`.
 */
static Upload *receive_upload(DatasetRegistry *registry, ServerCall *call, UploadRequest *request,
                              GError **error)
{
    g_autoptr(Upload) upload = g_new0(Upload, 1);
    upload->request = request;
    if (!private_datasets_check_public(registry->config->private_datasets, request->dataset,
                                       "uploads", error) ||
        !check_accepts_uploads(registry, request->dataset, error) ||
        !check_not_stream(registry, request->dataset, error) ||
        !check_not_distributed(registry, request->dataset, error))
        return nullptr;
    g_autoptr(SourceSpec) spec = upload_file_parse_spec(request->settings, error);
    PutBody body = http_put_open_body(call->channel);
    if (spec == nullptr ||
        !upload_store_receive(registry->dataset_context.upload_store, &body.input, upload, error)) {
        upload_store_discard(registry->dataset_context.upload_store, upload);
        return nullptr;
    }
    /* The connection remains open, which saves the proxy's next call a TLS handshake. */
    call->is_fully_received = true;
    /*
     * Store the settings in canonical order, so that a retry is recognized regardless of their
     * order in the request.
     */
    g_auto(GStrv) settings = source_spec_list_settings(spec);
    g_ptr_array_set_size(request->settings, 0);
    for (GStrv pair = settings; *pair != nullptr; pair += 2)
        upload_request_add_setting(request, pair[0], pair[1]);
    request->id = request->id != nullptr ? request->id : g_strdup(upload->sha256);
    request->file_name = request->file_name != nullptr ? request->file_name : g_strdup("upload");
    request->user = request->user != nullptr ? request->user : g_strdup("");
    return g_steal_pointer(&upload);
}

bool dataset_registry_handle_upload(DatasetRegistry *registry, SnapshotHistory *snapshot_history,
                                    ServerCall *call, struct _fm__UploadResponse *response,
                                    GError **error)
{
    const char *target = http_put_get_target(call->channel, error);
    UploadRequest *request = target != nullptr ? upload_request_parse(target, error) : nullptr;
    if (request == nullptr)
        return false;
    g_autofree char *log_prefix =
        g_strdup_printf("upload to %s for %s", request->dataset,
                        request->user != nullptr ? request->user : "nobody");
    upload_request_audit(request, call);
    server_call_set_audit_user(call, request->user);
    if (!policy_check(registry->config->policy, request->dataset, "upload", error)) {
        upload_request_free(request);
        return false;
    }
    bool has_id = request->id != nullptr;
    g_autofree char *dataset = g_strdup(request->dataset);
    Upload *upload = receive_upload(registry, call, request, error);
    if (upload != nullptr && upload->request->should_replace)
        removal_log_add(registry->removal_log, upload->request->dataset);
    g_autoptr(Budget) budget = budget_new(registry->dataset_context.memory_limit_bytes, 0);
    server_call_cancel_on_disconnect(call, budget);
    UploadListing listing = upload_listing_new(call, nullptr);
    listing.is_for_sender = true;
    UploadOutcome outcome = UPLOAD_UNCHANGED;
    if (upload == nullptr ||
        !site_dataset_add_upload(find_dataset(registry, upload->request->dataset, true), upload,
                                 budget, &outcome, append_upload_entry, &listing, error)) {
        /*
         * Log only the first line: later lines quote uploaded rows, which only the uploader may
         * see.
         */
        log_warning("%s: %s: %.*s", log_prefix, error_get_code_name(*error),
                    (int)strcspn((*error)->message, "\n"), (*error)->message);
        return false;
    }
    if (outcome == UPLOAD_REPLACED)
        snapshot_history_remove(snapshot_history, dataset);
    response->outcome = (char *)outcome_names[outcome];
    response->upload = &g_array_index(listing.uploads, struct fm__StoredUpload, 0);
    if (!has_id)
        server_call_audit_parameter(call, "id", response->upload->id);
    log_info("%s: %s %s", log_prefix, response->outcome, response->upload->id);
    return true;
}

void dataset_registry_list_uploads(DatasetRegistry *registry, ServerCall *call, const char *dataset,
                                   struct _site__ListFilesResponse *response)
{
    SiteDataset *site_dataset = find_dataset(registry, dataset, false);
    UploadListing listing = upload_listing_new(call, registry->config->policy);
    if (site_dataset != nullptr)
        response->__sizeupload =
            (int)site_dataset_visit_uploads(site_dataset, append_upload_entry, &listing);
    response->upload = (struct fm__StoredUpload *)(void *)listing.uploads->data;
}

bool dataset_registry_remove_upload(DatasetRegistry *registry,
                                    const struct _site__RemoveFile *request,
                                    struct _site__RemoveFileResponse *response, GError **error)
{
    if (request->dataset == nullptr || request->id == nullptr || request->user == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the request must specify the dataset, the upload id and the user");
    SiteDataset *site_dataset = find_dataset(registry, request->dataset, false);
    bool was_removed = false;
    if (!check_not_stream(registry, request->dataset, error))
        return false;
    if (site_dataset == nullptr)
        return true;
    removal_log_add(registry->removal_log, request->dataset);
    if (!site_dataset_remove_upload(site_dataset, request->id, &was_removed, error))
        return false;
    if (was_removed)
        log_write(LOG_LEVEL_INFO, (LogFields){.user = request->user},
                  "upload to %s for %s: removed %s", request->dataset, request->user, request->id);
    response->removed = soap_types_from_bool(was_removed);
    response->uploadsLeft = site_dataset_visit_uploads(site_dataset, nullptr, nullptr);
    return true;
}

void dataset_registry_log_stream_removal(DatasetRegistry *registry, const char *dataset)
{
    if (dataset != nullptr && streams_find(registry->streams, dataset) != nullptr)
        removal_log_add(registry->removal_log, dataset);
}

bool dataset_registry_get_inventory(DatasetRegistry *registry, struct soap *soap,
                                    struct _site__GetInventoryResponse *response, GError **error)
{
    g_auto(GStrv) datasets_with_removals = removal_log_read(registry->removal_log, error);
    if (datasets_with_removals == nullptr)
        return false;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    dataset_registry_add_names(registry, names);
    g_autoptr(GPtrArray) streams = streams_list(registry->streams);
    for (guint i = 0; i < streams->len; i++) {
        if (stream_get_state(streams->pdata[i]).retained_range.end > 0)
            g_hash_table_add(names, (void *)stream_get_name(streams->pdata[i]));
    }
    guint stored_count = 0;
    g_autofree char **stored_names = (char **)g_hash_table_get_keys_as_array(names, &stored_count);
    response->stored =
        soap_types_copy_strings(soap, stored_names, stored_count, &response->__sizestored);
    response->removedFrom =
        soap_types_copy_strings(soap, datasets_with_removals, g_strv_length(datasets_with_removals),
                                &response->__sizeremovedFrom);
    response->emptied =
        soap_types_alloc(soap, g_strv_length(datasets_with_removals), sizeof(char *));
    for (GStrv name = datasets_with_removals; *name != nullptr; name++) {
        if (!dataset_registry_has_dataset(registry, *name) &&
            streams_find(registry->streams, *name) == nullptr &&
            !private_datasets_contains(registry->config->private_datasets, *name))
            response->emptied[response->__sizeemptied++] = soap_types_copy_string(soap, *name);
    }
    return true;
}
