#include "agent/publication/publisher.h"

#include <inttypes.h>
#include <pthread.h>

#include "agent/publication/publication.h"
#include "agent/streams/windows.h"
#include "common/base/error.h"
#include "common/base/log.h"

typedef struct {
    pthread_mutex_t lock; /* Held while the dataset's publication is updated. */
    /*
     * For a source: the latest publication, and the source version, floor and request start time
     * for which the publication was computed.
     */
    Publication *publication;
    char *source_version;
    uint32_t floor;
    int64_t start_time_us;
    /* For a stream: a copy of the stored publication state. Zero until the state is loaded. */
    PublicationState stream_state;
} DatasetEntry;

struct Publisher {
    char *state_directory;
    pthread_mutex_t lock; /* Protects `store` and `entries`. */
    Store *store;         /* The publications database, or nullptr until it is first needed. */
    GHashTable *entries;  /* Maps dataset name to DatasetEntry. Entries are never removed. */
};

static void free_entry(void *pointer)
{
    DatasetEntry *entry = pointer;
    publication_unref(entry->publication);
    g_free(entry->source_version);
    publication_state_clear(&entry->stream_state);
    g_free(entry);
}

Publisher *publisher_new(const char *state_directory)
{
    Publisher *publisher = g_new(Publisher, 1);
    *publisher =
        (Publisher){g_strdup(state_directory), PTHREAD_MUTEX_INITIALIZER,
                    .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_entry)};
    return publisher;
}

void publisher_free(Publisher *publisher)
{
    if (publisher == nullptr)
        return;
    g_hash_table_unref(publisher->entries);
    store_free(publisher->store);
    g_free(publisher->state_directory);
    g_free(publisher);
}

bool publisher_open_existing(Publisher *publisher, GError **error)
{
    if (!block_store_exists(publisher->state_directory))
        return true;
    publisher->store = block_store_open(publisher->state_directory, error);
    return publisher->store != nullptr;
}

/*
 * Opens the store if necessary, and returns the entry of `dataset` with its lock held, or nullptr
 * on failure.
 */
static DatasetEntry *lock_entry(Publisher *publisher, const char *dataset, GError **error)
{
    pthread_mutex_lock(&publisher->lock);
    if (publisher->store == nullptr)
        publisher->store = block_store_open(publisher->state_directory, error);
    DatasetEntry *entry = g_hash_table_lookup(publisher->entries, dataset);
    if (entry == nullptr && publisher->store != nullptr) {
        entry = g_new(DatasetEntry, 1);
        *entry = (DatasetEntry){.lock = PTHREAD_MUTEX_INITIALIZER};
        g_hash_table_insert(publisher->entries, g_strdup(dataset), entry);
    }
    pthread_mutex_unlock(&publisher->lock);
    if (entry != nullptr)
        pthread_mutex_lock(&entry->lock);
    return entry;
}

static bool update_source_publication(DatasetEntry *entry, const PublishRequest *request,
                                      const char *dataset, const SourcePin *pin, Budget *budget,
                                      GError **error)
{
    /*
     * A publication computed for a later request already includes every change that must be visible
     * to `request`.
     */
    if (entry->publication == nullptr || entry->floor != request->floor ||
        (entry->start_time_us <= request->start_time_us &&
         !g_str_equal(entry->source_version, pin->version))) {
        /* The publication outlives the request, so its memory is charged to a separate budget. */
        g_autoptr(Budget) publication_budget = budget_new_child(budget, budget->memory_limit_bytes);
        g_autoptr(Publication) previous_publication = entry->publication;
        entry->publication =
            publication_update(request->publisher->store, dataset, pin->snapshot, request->floor,
                               previous_publication, publication_budget, error);
        for (guint i = 0;
             entry->publication != previous_publication && i < pin->snapshot->notes->len; i++)
            log_warning("%s: %s", dataset, (const char *)pin->snapshot->notes->pdata[i]);
        g_free(entry->source_version);
        entry->source_version = g_strdup(pin->version);
        entry->floor = request->floor;
    }
    entry->start_time_us = MAX(entry->start_time_us, request->start_time_us);
    return entry->publication != nullptr;
}

bool publisher_publish_source(const PublishRequest *request, const char *dataset,
                              const Query *query, Budget *budget, SourcePin *pin, GError **error)
{
    if (pin->snapshot->partitioned_snapshot != nullptr)
        return error_set(
            error, ERROR_BAD_CONFIG,
            "dataset \"%s\" is distributed over workers, and a floor of %u requires its baskets at "
            "the agent; exclude the dataset from [workers], or set floor = 1",
            dataset, request->floor);
    DatasetEntry *entry = lock_entry(request->publisher, dataset, error);
    if (entry == nullptr)
        return false;
    g_autoptr(Publication) publication =
        update_source_publication(entry, request, dataset, pin, budget, error)
            ? publication_ref(entry->publication)
            : nullptr;
    pthread_mutex_unlock(&entry->lock);
    return publication != nullptr && publication_pin(publication, query, budget, pin, error);
}

/*
 * Returns the smallest block size of at least `floor` that is a multiple or a divisor of
 * `previous_size`. Results under both sizes then consist of entire blocks of the smaller size.
 */
static uint64_t choose_block_size(uint64_t previous_size, uint64_t floor)
{
    if (previous_size < floor)
        return previous_size == 0 ? floor
                                  : (floor + previous_size - 1) / previous_size * previous_size;
    uint64_t block_size = floor;
    while (previous_size % block_size != 0)
        block_size++;
    return block_size;
}

static bool update_stream_publication(PublicationState *stored_state, const PublishRequest *request,
                                      const Stream *stream, SequenceRange retained_range,
                                      StreamPublication *publication, GError **error)
{
    Store *store = request->publisher->store;
    if (stored_state->content_id == nullptr) {
        g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
        *stored_state = block_store_load_state(transaction, stream_get_name(stream));
        if (!store_check_status(transaction, error))
            return false;
    }
    uint64_t block_size = stored_state->block_size =
        choose_block_size(stored_state->block_size, request->floor);
    uint64_t end = retained_range.end / block_size * block_size;
    SequenceRange sequence_range = {
        MIN((retained_range.first + block_size - 1) / block_size * block_size, end), end};
    StreamState published_state = {.retained_range = sequence_range};
    g_autofree char *range_version = stream_format_version(stream, &published_state);
    g_autofree char *content_id = g_strdup_printf("%s %" PRIu64, range_version, block_size);
    if (!g_str_equal(content_id, stored_state->content_id)) {
        publication_state_set_content_id(stored_state, content_id);
        g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
        block_store_save_state(transaction, stream_get_name(stream), stored_state);
        if (!store_commit(transaction, error))
            return false;
    }
    g_autofree char *version = publication_state_get_version(stored_state);
    *publication = (StreamPublication){sequence_range, block_size,
                                       .snapshot_time_us = stored_state->snapshot_time_us};
    g_strlcpy(publication->version, version, sizeof publication->version);
    return true;
}

bool publisher_publish_stream(const PublishRequest *request, const Stream *stream,
                              const StreamState *state, StreamPublication *publication,
                              GError **error)
{
    DatasetEntry *entry = lock_entry(request->publisher, stream_get_name(stream), error);
    if (entry == nullptr)
        return false;
    bool ok = update_stream_publication(&entry->stream_state, request, stream,
                                        state->retained_range, publication, error);
    if (!ok)
        publication_state_clear(&entry->stream_state);
    pthread_mutex_unlock(&entry->lock);
    return ok;
}

void publisher_evict(Publisher *publisher, const char *dataset)
{
    pthread_mutex_lock(&publisher->lock);
    DatasetEntry *entry = g_hash_table_lookup(publisher->entries, dataset);
    pthread_mutex_unlock(&publisher->lock);
    if (entry == nullptr)
        return;
    pthread_mutex_lock(&entry->lock);
    g_clear_pointer(&entry->publication, publication_unref);
    pthread_mutex_unlock(&entry->lock);
}
