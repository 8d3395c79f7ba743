#include "proxy/watches/drift.h"

#include <math.h>

#include "proxy/watches/adwin.h"
#include "proxy/watches/pattern_counter.h"

/*
 * Initializing a new pattern's history requires a pass over the window, so patterns ranked just
 * below DRIFT_TOP_PATTERN_COUNT are tracked from the start. A pattern that leaves the top ranks
 * remains tracked until evicted, because the rank change may itself indicate drift.
 */
enum {
    INITIAL_AUTO_TRACKED_COUNT = 3 * DRIFT_TOP_PATTERN_COUNT / 2,
    MAX_AUTO_TRACKED_COUNT = 2 * DRIFT_TOP_PATTERN_COUNT
};

/*
 * The item count assumed for the multiple-testing correction. If a pattern was selected by its
 * count in the window that also initializes its history, the correction counts all itemsets of the
 * pattern's size over this many items.
 */
enum { ASSUMED_ITEM_COUNT = 1 << 16 };

typedef struct {
    double selection_penalty;
    uint64_t last_top_ranked_update;
    Adwin adwin_by_site[];
} PatternDetector;

struct DriftMonitor {
    double false_alarm_rate;
    bool has_named_patterns;
    GHashTable *detectors; /* Maps pattern text to PatternDetector. */
    uint32_t n_sites;
    uint64_t n_updates;
};

DriftMonitor *drift_new(double false_alarm_rate, bool has_named_patterns)
{
    DriftMonitor *drift = g_new(DriftMonitor, 1);
    *drift =
        (DriftMonitor){false_alarm_rate, has_named_patterns,
                       .detectors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return drift;
}

void drift_free(DriftMonitor *drift)
{
    if (drift == nullptr)
        return;
    g_hash_table_unref(drift->detectors);
    g_free(drift);
}

void drift_reset(DriftMonitor *drift, uint32_t n_sites)
{
    g_hash_table_remove_all(drift->detectors);
    drift->n_sites = n_sites;
}

static void site_drift_clear(void *site_drift)
{
    g_array_unref(((SiteDrift *)site_drift)->changes);
}

GArray *drift_list_new(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(SiteDrift));
    g_array_set_clear_func(list, site_drift_clear);
    return list;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int64_t suppress_small_count(uint64_t count, uint32_t floor)
{
    return count >= floor ? (int64_t)count : COUNT_UNKNOWN;
}

static void add_pattern_change(GArray *changes, const char *pattern, AdwinBucket before,
                               AdwinBucket after, uint32_t floor)
{
    /*
     * Omit the change if the counts before and after are both below `floor`, the minimum cell size,
     * so that not even its direction is disclosed.
     */
    if (MAX(before.hit_count, after.hit_count) < floor ||
        MIN(before.basket_count, after.basket_count) < floor)
        return;
    bool has_increased = (double)after.hit_count / (double)after.basket_count >
                         (double)before.hit_count / (double)before.basket_count;
    PatternChange change = {has_increased ? "rose" : "fell",
                            pattern,
                            suppress_small_count(after.hit_count, floor),
                            (int64_t)after.basket_count,
                            suppress_small_count(before.hit_count, floor),
                            (int64_t)before.basket_count};
    g_array_append_val(changes, change);
}

static uint32_t get_site_basket_count(const WindowDelta *window_delta, uint32_t site)
{
    return (uint32_t)((const Site *)federation_get_sites(window_delta->federation)->pdata[site])
        ->state.n_baskets;
}

/*
 * Initializes the history of `new_patterns` from the full window if `part` is WINDOW_PART_ALL;
 * otherwise subtracts the counts of `part` from that history.
 */
static bool initialize_detectors(const DriftMonitor *drift, WindowDelta *window_delta,
                                 const GPtrArray *new_patterns, WindowPart part)
{
    if (new_patterns->len == 0 || window_delta->basket_counts[part] == 0)
        return true;
    budget_auto uint32_t *counts = pattern_counter_count_patterns(
        window_delta, part, (const char *const *)new_patterns->pdata, new_patterns->len);
    for (size_t i = 0; counts != nullptr && i < (size_t)new_patterns->len * drift->n_sites; i++) {
        uint32_t site = (uint32_t)(i % drift->n_sites);
        PatternDetector *detector =
            g_hash_table_lookup(drift->detectors, new_patterns->pdata[i / drift->n_sites]);
        Adwin *adwin = &detector->adwin_by_site[site];
        AdwinBucket bucket = {get_site_basket_count(window_delta, site), counts[i]};
        if (part != WINDOW_PART_ALL)
            bucket = (AdwinBucket){adwin->buckets[0].basket_count - bucket.basket_count,
                                   adwin->buckets[0].hit_count - bucket.hit_count};
        *adwin = (Adwin){{bucket}, bucket.basket_count > 0};
    }
    return counts != nullptr;
}

static bool update_detectors(DriftMonitor *drift, WindowDelta *window_delta,
                             WindowPart entered_part, GArray *site_drifts)
{
    guint n_patterns = 0;
    g_autofree const char **patterns =
        (const char **)g_hash_table_get_keys_as_array(drift->detectors, &n_patterns);
    if (n_patterns == 0 || window_delta->basket_counts[entered_part] == 0)
        return true;
    qsort(patterns, n_patterns, sizeof *patterns, compare_strings);
    budget_auto uint32_t *counts =
        pattern_counter_count_patterns(window_delta, entered_part, patterns, n_patterns);
    double log_inverse_error_rate =
        log((double)n_patterns * drift->n_sites / drift->false_alarm_rate);
    for (uint32_t s = 0; counts != nullptr && s < drift->n_sites; s++) {
        const Site *site = federation_get_sites(window_delta->federation)->pdata[s];
        g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(PatternChange));
        for (guint i = 0; i < n_patterns; i++) {
            PatternDetector *detector = g_hash_table_lookup(drift->detectors, patterns[i]);
            AdwinBucket batch = {get_site_basket_count(window_delta, s),
                                 counts[(size_t)i * drift->n_sites + s]};
            AdwinBucket before;
            AdwinBucket after;
            if (adwin_add(&detector->adwin_by_site[s], batch,
                          log_inverse_error_rate + detector->selection_penalty, &before, &after))
                add_pattern_change(changes, patterns[i], before, after,
                                   federation_get_floor(window_delta->federation));
        }
        if (changes->len > 0)
            g_array_append_vals(site_drifts, &(SiteDrift){site->name, g_array_ref(changes)}, 1);
    }
    return counts != nullptr;
}

static void evict_lru_detector(DriftMonitor *drift)
{
    GHashTableIter iterator;
    void *pattern = nullptr;
    void *detector = nullptr;
    void *lru_pattern = nullptr;
    uint64_t oldest_update = UINT64_MAX;
    g_hash_table_iter_init(&iterator, drift->detectors);
    while (g_hash_table_iter_next(&iterator, &pattern, &detector)) {
        if (((const PatternDetector *)detector)->last_top_ranked_update < oldest_update) {
            oldest_update = ((const PatternDetector *)detector)->last_top_ranked_update;
            lru_pattern = pattern;
        }
    }
    g_hash_table_remove(drift->detectors, lru_pattern);
}

static PatternDetector *add_detector(DriftMonitor *drift, const char *pattern)
{
    PatternDetector *detector = g_malloc0(sizeof *detector + drift->n_sites * sizeof(Adwin));
    detector->selection_penalty =
        drift->has_named_patterns ? 0 : pattern_text_count_items(pattern) * log(ASSUMED_ITEM_COUNT);
    g_hash_table_insert(drift->detectors, g_strdup(pattern), detector);
    return detector;
}

bool drift_update(DriftMonitor *drift, const WindowPatterns *window_patterns,
                  WindowDelta *window_delta, const WindowPart *entered_part, GArray *site_drifts)
{
    g_autoptr(GPtrArray) new_patterns = g_ptr_array_new();
    uint32_t n_top_patterns = dictionary_get_size(window_patterns->patterns);
    if (!drift->has_named_patterns)
        n_top_patterns = MIN(n_top_patterns, g_hash_table_size(drift->detectors) == 0
                                                 ? INITIAL_AUTO_TRACKED_COUNT
                                                 : DRIFT_TOP_PATTERN_COUNT);
    drift->n_updates++;
    for (uint32_t id = 0; id < n_top_patterns; id++) {
        const char *pattern = dictionary_get_text(window_patterns->patterns, id);
        PatternDetector *detector = g_hash_table_lookup(drift->detectors, pattern);
        if (detector == nullptr) {
            detector = add_detector(drift, pattern);
            g_ptr_array_add(new_patterns, (char *)pattern);
        }
        detector->last_top_ranked_update = drift->n_updates;
    }
    while (!drift->has_named_patterns &&
           g_hash_table_size(drift->detectors) > MAX_AUTO_TRACKED_COUNT)
        evict_lru_detector(drift);
    /* If all baskets of the window are new, a new pattern has no history. */
    bool has_history = entered_part == nullptr || window_delta->basket_counts[*entered_part] <
                                                      window_delta->basket_counts[WINDOW_PART_ALL];
    if (has_history && !initialize_detectors(drift, window_delta, new_patterns, WINDOW_PART_ALL))
        return false;
    return entered_part == nullptr ||
           ((!has_history ||
             initialize_detectors(drift, window_delta, new_patterns, *entered_part)) &&
            update_detectors(drift, window_delta, *entered_part, site_drifts));
}

void drift_pack(const DriftMonitor *drift, Buffer *out)
{
    GHashTableIter iterator;
    void *pattern = nullptr;
    void *value = nullptr;
    buffer_put_varint(out, drift->n_updates);
    buffer_put_varint(out, g_hash_table_size(drift->detectors));
    g_hash_table_iter_init(&iterator, drift->detectors);
    while (g_hash_table_iter_next(&iterator, &pattern, &value)) {
        const PatternDetector *detector = value;
        buffer_put_string(out, pattern);
        buffer_put_varint(out, detector->last_top_ranked_update);
        for (uint32_t site = 0; site < drift->n_sites; site++)
            adwin_pack(&detector->adwin_by_site[site], out);
    }
}

void drift_unpack(DriftMonitor *drift, uint32_t n_sites, ByteReader *in)
{
    drift_reset(drift, n_sites);
    drift->n_updates = byte_reader_read_varint(in);
    for (uint32_t n_remaining = byte_reader_read_length(in); n_remaining > 0 && !in->has_failed;
         n_remaining--) {
        PatternDetector *detector = add_detector(drift, byte_reader_read_string(in));
        detector->last_top_ranked_update = byte_reader_read_varint(in);
        for (uint32_t site = 0; site < n_sites; site++)
            adwin_unpack(&detector->adwin_by_site[site], in);
    }
}
