#include "agent/uploads/site_dataset.h"

#include <pthread.h>

#include "agent/uploads/snapshot_union.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/sources/upload_file.h"
#include "common/text/rows.h"

enum { MAX_UPLOADS = 10000 };

struct SiteDataset {
    char *dataset;
    const SiteDatasetContext *dataset_context;

    /*
     * Protects `source` and `source_generation`. This mutex is separate from `lock`, which is held
     * while files are read.
     */
    pthread_mutex_t source_lock;
    Source *source;
    unsigned source_generation; /* Incremented each time the source is replaced. */

    pthread_mutex_t lock; /* Protects all fields below. */
    GPtrArray *uploads;
    GHashTable *uploads_by_id;
    /*
     * The cached union of the source and the uploads. Its snapshot is nullptr when it must be
     * rebuilt.
     */
    SourcePin merged_pin;
    char *merged_source_version, *merged_map_fingerprint;
    /*
     * The get_snapshot_weight() of the union if it is known to be valid for the two fields above,
     * even while `merged_pin` is empty; otherwise zero.
     */
    uint64_t validated_weight;
};

SiteDataset *site_dataset_new(const char *dataset, const SiteDatasetContext *dataset_context)
{
    SiteDataset *site_dataset = g_new(SiteDataset, 1);
    *site_dataset = (SiteDataset){g_strdup(dataset),
                                  dataset_context,
                                  PTHREAD_MUTEX_INITIALIZER,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .uploads = g_ptr_array_new(),
                                  .uploads_by_id = g_hash_table_new(g_str_hash, g_str_equal)};
    return site_dataset;
}

static void invalidate_merged_pin(SiteDataset *site_dataset)
{
    source_pin_clear(&site_dataset->merged_pin);
    site_dataset->validated_weight = 0;
    g_clear_pointer(&site_dataset->merged_source_version, g_free);
    g_clear_pointer(&site_dataset->merged_map_fingerprint, g_free);
}

void site_dataset_free(SiteDataset *site_dataset)
{
    invalidate_merged_pin(site_dataset);
    for (guint i = 0; i < site_dataset->uploads->len; i++)
        upload_free(site_dataset->uploads->pdata[i]);
    g_ptr_array_unref(site_dataset->uploads);
    g_hash_table_unref(site_dataset->uploads_by_id);
    source_unref(site_dataset->source);
    g_free(site_dataset->dataset);
    g_free(site_dataset);
}

void site_dataset_restore_upload(SiteDataset *site_dataset, Upload *upload)
{
    g_ptr_array_add(site_dataset->uploads, upload);
    g_hash_table_replace(site_dataset->uploads_by_id, upload->request->id, upload);
}

Source *site_dataset_get_source(SiteDataset *site_dataset)
{
    MUTEX_LOCK_SCOPED(&site_dataset->source_lock);
    return source_ref(site_dataset->source);
}

void site_dataset_set_source(SiteDataset *site_dataset, Source *source)
{
    Source *previous_source = nullptr;
    pthread_mutex_lock(&site_dataset->source_lock);
    if (!source_equal(site_dataset->source, source)) {
        previous_source = site_dataset->source;
        site_dataset->source = source_ref(source);
        site_dataset->source_generation++;
    }
    pthread_mutex_unlock(&site_dataset->source_lock);
    source_unref(previous_source);
}

/*
 * The state of the source for the duration of one operation. The source's settings also apply to
 * the uploads.
 */
typedef struct {
    Source *source; /* The dataset's source, or nullptr if the dataset has none. */
    const SourceSpec *spec;
    /*
     * Fingerprint of the source's settings and code map, or nullptr if the code map may be
     * changing.
     */
    char *fingerprint;
} SourceState;

static void source_state_clear(SourceState *source_state)
{
    source_unref(source_state->source);
    g_free(source_state->fingerprint);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceState, source_state_clear)

static SourceState capture_source_state(SiteDataset *site_dataset)
{
    pthread_mutex_lock(&site_dataset->source_lock);
    SourceState source_state = {.source = source_ref(site_dataset->source)};
    unsigned source_generation = site_dataset->source_generation;
    pthread_mutex_unlock(&site_dataset->source_lock);
    source_state.spec =
        source_state.source != nullptr ? source_get_spec(source_state.source) : nullptr;
    g_autofree char *map_fingerprint = upload_file_get_map_fingerprint(source_state.spec);
    source_state.fingerprint = map_fingerprint != nullptr
                                   ? g_strdup_printf("%u %s", source_generation, map_fingerprint)
                                   : nullptr;
    return source_state;
}

bool site_dataset_is_empty(SiteDataset *site_dataset)
{
    pthread_mutex_lock(&site_dataset->source_lock);
    bool has_source = site_dataset->source != nullptr;
    pthread_mutex_unlock(&site_dataset->source_lock);
    return !has_source && site_dataset_visit_uploads(site_dataset, nullptr, nullptr) == 0;
}

/* Offsets the ids of the sequences without keys in `upload`, so that no other file shares them. */
static void separate_anonymous_sequences(const Upload *upload)
{
    /* Halving the hash prevents overflow, so the ids remain ascending and nonzero. */
    uint64_t id_offset = segment_hash_sequence_key(upload->stored_name) / 2;
    for (size_t i = 0; i < upload->snapshot->n_parts; i++) {
        Segment *segment = upload->snapshot->parts[i].segment;
        for (uint32_t basket = 0; segment->has_anonymous_sequences && basket < segment->n_baskets;
             basket++)
            segment->sequence_ids[basket] += id_offset;
    }
}

static bool read_upload(const SiteDataset *site_dataset, const SourceState *source_state,
                        Upload *upload, Budget *budget, GError **error)
{
    const SiteDatasetContext *dataset_context = site_dataset->dataset_context;
    g_clear_pointer(&upload->snapshot, snapshot_unref);
    g_clear_pointer(&upload->version, g_free);
    g_free(upload->map_fingerprint);
    upload->map_fingerprint = g_strdup(source_state->fingerprint);
    g_autoptr(SourceSpec) upload_spec = upload_file_parse_spec(upload->request->settings, error);
    if (upload_spec == nullptr)
        return false;
    if (upload->uses_legacy_rules)
        source_spec_set_legacy_rules(upload_spec);
    upload->snapshot = upload_file_read(
        upload_store_open_file(dataset_context->upload_store, upload), upload->request->file_name,
        upload_spec, source_state->spec, dataset_context->thread_count, budget, error);
    if (upload->snapshot == nullptr)
        return false;
    separate_anonymous_sequences(upload);
    upload->n_baskets = upload->snapshot->n_baskets;
    upload->version =
        snapshot_compute_version(upload->snapshot, dataset_context->version_key, "", budget, error);
    return upload->version != nullptr;
}

/*
 * Reads the uploads that are unread or stale after a restart, a reload or an edit of the code map.
 */
static bool read_stale_uploads(const SiteDataset *site_dataset, const SourceState *source_state,
                               const GPtrArray *uploads, Budget *parent_budget, GError **error)
{
    for (guint i = 0; i < uploads->len; i++) {
        Upload *upload = uploads->pdata[i];
        if (upload->version != nullptr && source_state->fingerprint != nullptr &&
            g_strcmp0(upload->map_fingerprint, source_state->fingerprint) == 0)
            continue;
        g_autoptr(Budget) budget =
            budget_new_child(parent_budget, site_dataset->dataset_context->memory_limit_bytes);
        GError *failure = nullptr;
        if (upload_store_verify(site_dataset->dataset_context->upload_store, upload, budget,
                                &failure) &&
            read_upload(site_dataset, source_state, upload, budget, &failure))
            continue;
        g_prefix_error(&failure, "upload %s: ", upload->request->id);
        log_error("%s", failure->message);
        error_strip_data_lines(failure);
        g_propagate_error(error, failure);
        return false;
    }
    return true;
}

/* Returns the size of `snapshot` that snapshot_new() limits to INT32_MAX. */
static uint64_t get_snapshot_weight(const Snapshot *snapshot)
{
    return snapshot->n_entries + 2 * (uint64_t)snapshot->n_baskets;
}

static bool merge_uploads(SiteDataset *site_dataset, const SourceState *source_state,
                          const SourcePin *base_pin, const GPtrArray *uploads,
                          Budget *parent_budget, GError **error)
{
    invalidate_merged_pin(site_dataset);
    g_autoptr(Budget) budget = budget_new(site_dataset->dataset_context->memory_limit_bytes, 0);
    site_dataset->merged_map_fingerprint = g_strdup(source_state->fingerprint);
    site_dataset->merged_source_version = g_strdup(base_pin->version);
    if (!read_stale_uploads(site_dataset, source_state, uploads, parent_budget, error) ||
        !snapshot_union_pin(base_pin, uploads, budget, &site_dataset->merged_pin, error))
        return false;
    site_dataset->validated_weight = get_snapshot_weight(site_dataset->merged_pin.snapshot);
    return true;
}

/* Returns whether the last merge used the current version of the source and of its settings. */
static bool is_merged_source_current(const SiteDataset *site_dataset,
                                     const SourceState *source_state, const SourcePin *base_pin)
{
    return source_state->fingerprint != nullptr &&
           g_strcmp0(source_state->fingerprint, site_dataset->merged_map_fingerprint) == 0 &&
           g_strcmp0(base_pin->version, site_dataset->merged_source_version) == 0;
}

static bool is_merged_pin_current(const SiteDataset *site_dataset, const SourceState *source_state,
                                  const SourcePin *base_pin)
{
    return site_dataset->merged_pin.snapshot != nullptr &&
           is_merged_source_current(site_dataset, source_state, base_pin);
}

bool site_dataset_pin(SiteDataset *site_dataset, Budget *budget, SourcePin *pin, GError **error)
{
    g_auto(SourcePin) base_pin = {.snapshot_time_us = g_get_real_time()};
    g_auto(SourceState) source_state = capture_source_state(site_dataset);
    if (source_state.source != nullptr &&
        !source_pin(source_state.source, budget, &base_pin, error))
        return false;
    pthread_mutex_lock(&site_dataset->lock);
    const SourcePin *current_pin =
        site_dataset->uploads->len > 0 ? &site_dataset->merged_pin : &base_pin;
    if (current_pin != &base_pin && base_pin.snapshot != nullptr &&
        base_pin.snapshot->partitioned_snapshot != nullptr) {
        pthread_mutex_unlock(&site_dataset->lock);
        return error_set(error, ERROR_BAD_CONFIG,
                         "dataset %s has uploads, which workers would not receive; remove them, or "
                         "exclude the dataset from [workers]",
                         site_dataset->dataset);
    }
    if (current_pin != &base_pin && !is_merged_pin_current(site_dataset, &source_state, &base_pin))
        merge_uploads(site_dataset, &source_state, &base_pin, site_dataset->uploads, budget, error);
    else if (current_pin->snapshot == nullptr)
        error_set(error, ERROR_NOT_FOUND, "unknown dataset \"%s\" at the agent",
                  site_dataset->dataset);
    *pin = (SourcePin){current_pin->snapshot != nullptr ? snapshot_ref(current_pin->snapshot)
                                                        : nullptr,
                       g_strdup(current_pin->version), base_pin.snapshot_time_us};
    pthread_mutex_unlock(&site_dataset->lock);
    return pin->snapshot != nullptr;
}

static Upload *find_upload(const SiteDataset *site_dataset, const char *id)
{
    return g_hash_table_lookup(site_dataset->uploads_by_id, id);
}

static void delete_upload(const SiteDataset *site_dataset, Upload *upload)
{
    if (upload != nullptr)
        upload_store_discard(site_dataset->dataset_context->upload_store, upload);
    upload_free(upload);
}

static bool classify_upload(const SiteDataset *site_dataset, const Upload *upload,
                            UploadOutcome *outcome, GError **error)
{
    const Upload *previous_upload = find_upload(site_dataset, upload->request->id);
    *outcome = previous_upload == nullptr              ? UPLOAD_ADDED
               : upload_equal(previous_upload, upload) ? UPLOAD_UNCHANGED
                                                       : UPLOAD_REPLACED;
    if (*outcome == UPLOAD_REPLACED && !upload->request->should_replace)
        return error_set(error, ERROR_BAD_REQUEST,
                         "upload %s already exists with different %s; specify --id and --replace "
                         "to overwrite it",
                         previous_upload->request->id,
                         strcmp(previous_upload->sha256, upload->sha256) != 0 ? "content"
                                                                              : "options");
    return previous_upload != nullptr || site_dataset->uploads->len < MAX_UPLOADS ||
           error_set(error, ERROR_BAD_DATA,
                     "the dataset has reached the limit of %d uploads; merge or remove uploads",
                     MAX_UPLOADS);
}

/*
 * Returns whether the union certainly remains valid when `upload` is added to it, in time that is
 * independent of the number of uploads.
 */
static bool can_defer_merge(const SiteDataset *site_dataset, const SourceState *source_state,
                            const SourcePin *base_pin, const Upload *upload)
{
    const GPtrArray *uploads = site_dataset->uploads;
    return site_dataset->validated_weight > 0 &&
           is_merged_source_current(site_dataset, source_state, base_pin) &&
           site_dataset->validated_weight + get_snapshot_weight(upload->snapshot) <= INT32_MAX &&
           snapshot_union_has_same_layout(upload->snapshot,
                                          ((Upload *)uploads->pdata[uploads->len - 1])->snapshot);
}

/* Commits the new `upload`, and leaves the union to be rebuilt by the next query. */
static bool append_upload(SiteDataset *site_dataset, Upload *upload, GError **error)
{
    if (!upload_store_replace_entry(site_dataset->dataset_context->upload_store, nullptr, upload,
                                    error))
        return false;
    source_pin_clear(&site_dataset->merged_pin);
    site_dataset->validated_weight += get_snapshot_weight(upload->snapshot);
    site_dataset_restore_upload(site_dataset, upload);
    return true;
}

/*
 * Commits an upload. Unless can_defer_merge() is true, the union of source and uploads is built
 * first, so that an upload that would make the dataset invalid is rejected.
 */
static bool commit_upload(SiteDataset *site_dataset, const SourceState *source_state,
                          const SourcePin *base_pin, Upload *upload, Budget *budget, GError **error)
{
    Upload *previous_upload = find_upload(site_dataset, upload->request->id);
    if (previous_upload == nullptr && can_defer_merge(site_dataset, source_state, base_pin, upload))
        return append_upload(site_dataset, upload, error);
    g_autoptr(GPtrArray) uploads = g_ptr_array_copy(site_dataset->uploads, nullptr, nullptr);
    g_ptr_array_remove(uploads, previous_upload);
    g_ptr_array_add(uploads, upload);
    if (!merge_uploads(site_dataset, source_state, base_pin, uploads, budget, error) ||
        !upload_store_replace_entry(site_dataset->dataset_context->upload_store, previous_upload,
                                    upload, error)) {
        invalidate_merged_pin(site_dataset);
        return false;
    }
    g_ptr_array_unref(site_dataset->uploads);
    site_dataset->uploads = g_steal_pointer(&uploads);
    g_hash_table_replace(site_dataset->uploads_by_id, upload->request->id, upload);
    delete_upload(site_dataset, previous_upload);
    return true;
}

bool site_dataset_add_upload(SiteDataset *site_dataset, Upload *upload, Budget *budget,
                             UploadOutcome *outcome, UploadVisitor visit, void *context,
                             GError **error)
{
    g_auto(SourcePin) base_pin = {0};
    g_auto(SourceState) source_state = capture_source_state(site_dataset);
    pthread_mutex_lock(&site_dataset->lock);
    bool ok = classify_upload(site_dataset, upload, outcome, error);
    if (ok && *outcome != UPLOAD_UNCHANGED) {
        /*
         * Release the lock while the file is read. Queries and other uploads, possibly of the same
         * file, proceed concurrently.
         */
        pthread_mutex_unlock(&site_dataset->lock);
        ok = read_upload(site_dataset, &source_state, upload, budget, error);
        g_autoptr(Budget) read_budget =
            budget_new_child(budget, site_dataset->dataset_context->memory_limit_bytes);
        /* An unavailable source does not fail the upload. */
        if (ok && source_state.source != nullptr)
            source_pin(source_state.source, read_budget, &base_pin, nullptr);
        pthread_mutex_lock(&site_dataset->lock);
        ok = ok && classify_upload(site_dataset, upload, outcome, error) &&
             budget_check(budget, error);
    }
    bool is_new = ok && *outcome != UPLOAD_UNCHANGED;
    if (is_new) {
        upload->notes = snapshot_copy_strings(upload->snapshot->notes);
        upload->time_us = g_get_real_time();
        ok = is_new = commit_upload(site_dataset, &source_state, &base_pin, upload, budget, error);
    } else if (ok) {
        ok = upload_store_repair(site_dataset->dataset_context->upload_store,
                                 find_upload(site_dataset, upload->request->id), upload, error);
    }
    if (ok)
        visit(context, find_upload(site_dataset, upload->request->id));
    pthread_mutex_unlock(&site_dataset->lock);
    if (!is_new)
        delete_upload(site_dataset, upload);
    return ok;
}

bool site_dataset_remove_upload(SiteDataset *site_dataset, const char *id, bool *was_removed,
                                GError **error)
{
    MUTEX_LOCK_SCOPED(&site_dataset->lock);
    Upload *upload = find_upload(site_dataset, id);
    for (guint i = 0; upload == nullptr && i < site_dataset->uploads->len; i++) {
        Upload *candidate = site_dataset->uploads->pdata[i];
        upload = strcmp(candidate->stored_name, id) == 0 ? candidate : nullptr;
    }
    *was_removed =
        upload != nullptr && upload_store_replace_entry(site_dataset->dataset_context->upload_store,
                                                        upload, nullptr, error);
    bool ok = upload == nullptr || *was_removed;
    if (*was_removed) {
        invalidate_merged_pin(site_dataset);
        g_ptr_array_remove(site_dataset->uploads, upload);
        g_hash_table_remove(site_dataset->uploads_by_id, upload->request->id);
        delete_upload(site_dataset, upload);
    }
    return ok;
}

unsigned site_dataset_visit_uploads(SiteDataset *site_dataset, UploadVisitor visit, void *context)
{
    MUTEX_LOCK_SCOPED(&site_dataset->lock);
    unsigned count = site_dataset->uploads->len;
    for (guint i = 0; visit != nullptr && i < count; i++)
        visit(context, site_dataset->uploads->pdata[i]);
    return count;
}
