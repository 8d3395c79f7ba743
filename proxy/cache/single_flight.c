#include "proxy/cache/single_flight.h"

#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

struct InFlightQuery {
    char *name;
    unsigned n_waiters;
    pthread_cond_t completion_condition;
    bool is_complete;
    CachedResult result;
};

struct SingleFlight {
    pthread_mutex_t lock; /* Protects `queries_by_name` and each InFlightQuery. */
    GHashTable *queries_by_name;
    _Atomic uint64_t n_completed;
};

SingleFlight *single_flight_new(void)
{
    SingleFlight *single_flight = g_new(SingleFlight, 1);
    *single_flight =
        (SingleFlight){PTHREAD_MUTEX_INITIALIZER, g_hash_table_new(g_str_hash, g_str_equal), 0};
    return single_flight;
}

void single_flight_free(SingleFlight *single_flight)
{
    if (single_flight != nullptr)
        g_hash_table_unref(single_flight->queries_by_name);
    g_free(single_flight);
}

uint64_t single_flight_count_completed(SingleFlight *single_flight)
{
    return single_flight->n_completed;
}

static void free_if_unused(InFlightQuery *in_flight_query)
{
    if (!in_flight_query->is_complete || in_flight_query->n_waiters > 0)
        return;
    cached_result_clear(&in_flight_query->result);
    pthread_cond_destroy(&in_flight_query->completion_condition);
    g_free(in_flight_query->name);
    g_free(in_flight_query);
}

InFlightQuery *single_flight_begin_or_wait(SingleFlight *single_flight, const CacheKey *key,
                                           const Budget *budget, CachedResult *result)
{
    /*
     * The name includes the Dataset's address, which changes whenever the dataset's sites change.
     */
    g_autofree char *name = g_strdup_printf("%p %s", (const void *)key->dataset, key->query_line);
    InFlightQuery *new_query = nullptr;
    MUTEX_LOCK_SCOPED(&single_flight->lock);
    InFlightQuery *existing_query = g_hash_table_lookup(single_flight->queries_by_name, name);
    if (existing_query == nullptr) {
        new_query = g_new(InFlightQuery, 1);
        *new_query = (InFlightQuery){.name = g_steal_pointer(&name),
                                     .completion_condition = PTHREAD_COND_INITIALIZER};
        g_hash_table_insert(single_flight->queries_by_name, new_query->name, new_query);
    } else {
        existing_query->n_waiters++;
        while (!existing_query->is_complete && !budget_is_stopped(budget))
            timed_wait_on_condition(&existing_query->completion_condition, &single_flight->lock,
                                    STOP_POLL_INTERVAL_US);
        *result = cached_result_copy(&existing_query->result);
        existing_query->n_waiters--;
        free_if_unused(existing_query);
    }
    return new_query;
}

bool single_flight_has_waiters(SingleFlight *single_flight, const InFlightQuery *in_flight_query)
{
    MUTEX_LOCK_SCOPED(&single_flight->lock);
    return in_flight_query->n_waiters > 0;
}

void single_flight_complete(SingleFlight *single_flight, InFlightQuery *in_flight_query,
                            const CachedResult *result)
{
    MUTEX_LOCK_SCOPED(&single_flight->lock);
    g_hash_table_remove(single_flight->queries_by_name, in_flight_query->name);
    single_flight->n_completed++;
    in_flight_query->result = cached_result_copy(result);
    in_flight_query->is_complete = true;
    pthread_cond_broadcast(&in_flight_query->completion_condition);
    free_if_unused(in_flight_query);
}
