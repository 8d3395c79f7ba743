#include "common/soap/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/scoped_lock.h"

static const int64_t bucket_bounds_us[] = {1000, 10000, 100000, 1000000, 10000000, 100000000};
enum { N_BUCKET_BOUNDS = G_N_ELEMENTS(bucket_bounds_us) };

typedef struct {
    _Atomic uint64_t bucket_counts[N_BUCKET_BOUNDS + 1];
    _Atomic uint64_t total_us, sent_bytes;
} CallCounters;

struct Metrics {
    const Operation *operations;
    size_t n_operations;
    /* One element per operation, then one for PUT, then one for unknown operations. */
    CallCounters *call_counters;
    int64_t start_us;
    pthread_mutex_t lock;
    GHashTable *fault_counts; /* Maps the name of each fault code to its count. */
};

Metrics *metrics_new(const Service *service)
{
    Metrics *metrics = g_new0(Metrics, 1);
    metrics->operations = service->operations;
    while (service->operations[metrics->n_operations].handle != nullptr)
        metrics->n_operations++;
    metrics->call_counters = g_new0(CallCounters, metrics->n_operations + 2);
    metrics->start_us = g_get_real_time();
    pthread_mutex_init(&metrics->lock, nullptr);
    metrics->fault_counts = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
    return metrics;
}

void metrics_free(Metrics *metrics)
{
    g_hash_table_unref(metrics->fault_counts);
    pthread_mutex_destroy(&metrics->lock);
    g_free(metrics->call_counters);
    g_free(metrics);
}

static void count_fault(Metrics *metrics, const char *code)
{
    MUTEX_LOCK_SCOPED(&metrics->lock);
    uint64_t *count = g_hash_table_lookup(metrics->fault_counts, code);
    if (count == nullptr)
        g_hash_table_insert(metrics->fault_counts, (void *)code, count = g_new0(uint64_t, 1));
    ++*count;
}

void metrics_record_call(Metrics *metrics, const Operation *operation, const GError *failure,
                         uint64_t bytes, int64_t duration_us)
{
    size_t index = 0;
    while (index < metrics->n_operations && &metrics->operations[index] != operation)
        index++;
    CallCounters *counters = &metrics->call_counters[index + (operation == nullptr)];
    size_t bucket = 0;
    while (bucket < N_BUCKET_BOUNDS && duration_us > bucket_bounds_us[bucket])
        bucket++;
    counters->bucket_counts[bucket]++;
    counters->total_us += (uint64_t)duration_us;
    counters->sent_bytes += bytes;
    if (failure != nullptr)
        count_fault(metrics, error_get_code_name(failure));
}

static void append_metric_header(GString *text, const char *name, const char *type,
                                 const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_add(GString *text, const char *name, const char *help, double value)
{
    append_metric_header(text, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", help);
    g_string_append_printf(text, "%s %.15g\n", name, value);
}

static void append_duration_histogram(GString *text, const char *operation,
                                      const CallCounters *counters)
{
    uint64_t cumulative_counts[N_BUCKET_BOUNDS + 1];
    uint64_t n_calls = 0;
    for (size_t i = 0; i <= N_BUCKET_BOUNDS; i++)
        cumulative_counts[i] = n_calls += counters->bucket_counts[i];
    if (n_calls == 0)
        return;
    for (size_t i = 0; i < N_BUCKET_BOUNDS; i++)
        g_string_append_printf(
            text, "fedmine_call_seconds_bucket{operation=\"%s\",le=\"%g\"} %" PRIu64 "\n",
            operation, (double)bucket_bounds_us[i] / G_USEC_PER_SEC, cumulative_counts[i]);
    g_string_append_printf(text,
                           "fedmine_call_seconds_bucket{operation=\"%s\",le=\"+Inf\"} %" PRIu64 "\n"
                           "fedmine_call_seconds_sum{operation=\"%s\"} %.6f\n"
                           "fedmine_call_seconds_count{operation=\"%s\"} %" PRIu64 "\n",
                           operation, n_calls, operation,
                           (double)counters->total_us / G_USEC_PER_SEC, operation, n_calls);
}

static void append_fault_counts(Metrics *metrics, GString *text)
{
    append_metric_header(text, "fedmine_faults_total", "counter",
                         "Calls that failed, by the fault's code.");
    GHashTableIter iter;
    void *code = nullptr;
    void *count = nullptr;
    MUTEX_LOCK_SCOPED(&metrics->lock);
    g_hash_table_iter_init(&iter, metrics->fault_counts);
    while (g_hash_table_iter_next(&iter, &code, &count))
        g_string_append_printf(text, "fedmine_faults_total{code=\"%s\"} %" PRIu64 "\n",
                               (const char *)code, *(const uint64_t *)count);
}

static double get_resident_bytes(void)
{
    g_autofree char *statm = nullptr;
    const char *resident_pages_field =
        g_file_get_contents("/proc/self/statm", &statm, nullptr, nullptr) ? strchr(statm, ' ')
                                                                          : nullptr;
    return resident_pages_field != nullptr
               ? g_ascii_strtod(resident_pages_field, nullptr) * (double)sysconf(_SC_PAGESIZE)
               : 0;
}

void metrics_write(Metrics *metrics, GString *text)
{
    size_t n_operations = metrics->n_operations;
    uint64_t bytes = 0;
    append_metric_header(text, "fedmine_call_seconds", "histogram",
                         "Calls by operation and duration.");
    for (size_t i = 0; i < n_operations + 2; i++) {
        const char *fallback_name = i == n_operations ? "PUT" : "unknown";
        append_duration_histogram(text,
                                  i < n_operations ? metrics->operations[i].name : fallback_name,
                                  &metrics->call_counters[i]);
        bytes += metrics->call_counters[i].sent_bytes;
    }
    append_fault_counts(metrics, text);
    metrics_add(text, "fedmine_sent_bytes_total", "Total size of all responses.", (double)bytes);
    metrics_add(text, "process_resident_memory_bytes", "Memory in use.", get_resident_bytes());
    metrics_add(text, "process_cpu_seconds_total", "Processor time used.",
                (double)clock() / CLOCKS_PER_SEC);
    metrics_add(text, "process_start_time_seconds",
                "Process start time, in seconds since the Unix epoch.",
                (double)metrics->start_us / G_USEC_PER_SEC);
}
