#include "common/mining/graphs/threshold_probe.h"

#include <math.h>

/*
 * The ratio of the two thresholds from which the growth exponent is estimated, and the factor by
 * which a search aims above the pattern limit, so that one search usually exceeds that limit.
 */
static constexpr double SAMPLE_THRESHOLD_RATIO = 1.25;
static constexpr double OVERSHOOT_FACTOR = 1.25;

void threshold_probe_clear(ThresholdProbe *probe)
{
    g_clear_pointer(&probe->tree, graph_tree_free);
    g_clear_pointer(&probe->labels, dictionary_free);
}

static uint64_t count_frequent_patterns(const GraphTree *tree, uint32_t min_count)
{
    uint64_t n_patterns = 0;
    for (size_t node = 0; node < tree->n_nodes; node++)
        n_patterns += tree->nodes[node].count >= min_count;
    return n_patterns;
}

/*
 * Returns the threshold for the next search, by power-law extrapolation of the pattern count. The
 * result is below `probe->min_count`, and at least half of that count.
 */
static uint32_t predict_threshold(const ThresholdProbe *probe, size_t max_patterns)
{
    double ratio = pow((double)(probe->n_patterns + 1) / (OVERSHOOT_FACTOR * (double)max_patterns),
                       1 / MAX(probe->growth_exponent, 0.1));
    return MIN((uint32_t)(probe->min_count * CLAMP(ratio, 0.5, 1)), probe->min_count - 1);
}

/* Raises `probe->min_count` until at most `max_patterns` patterns remain in `probe->tree`. */
static void trim_tree(ThresholdProbe *probe, uint32_t n_graphs, size_t max_patterns)
{
    GraphTree *tree = probe->tree;
    for (uint32_t high = n_graphs + 1; probe->min_count < high;) {
        uint32_t middle = probe->min_count + (high - probe->min_count) / 2;
        if (count_frequent_patterns(tree, middle) > max_patterns)
            probe->min_count = middle + 1;
        else
            high = middle;
    }
    for (size_t node = 0; node < tree->n_nodes; node++)
        tree->nodes[node].count *= tree->nodes[node].count >= probe->min_count;
    tree->n_patterns = count_frequent_patterns(tree, probe->min_count);
}

bool threshold_probe_lower_count(ThresholdProbe *probe, SiteGroup *group, GraphSearch search,
                                 size_t max_patterns)
{
    uint32_t min_threshold = search.min_count;
    search.top = max_patterns + 1;
    search.omits_ties = true;
    probe->min_count = probe->min_count > 0 ? probe->min_count : MAX(group->n_baskets, 1);
    bool is_limit_exceeded = false;
    do {
        threshold_probe_clear(probe);
        search.min_count = MAX(predict_threshold(probe, max_patterns), min_threshold);
        probe->min_count = search.min_count;
        probe->tree = graph_rounds_search(group, &search, &probe->labels, &probe->outcome);
        if (probe->tree == nullptr)
            return false;
        is_limit_exceeded = probe->tree->n_patterns > max_patterns;
        if (is_limit_exceeded)
            trim_tree(probe, group->n_baskets, max_patterns);
        probe->n_patterns = probe->tree->n_patterns;
        uint64_t n_sample_patterns = count_frequent_patterns(
            probe->tree, (uint32_t)ceil(probe->min_count * SAMPLE_THRESHOLD_RATIO));
        probe->growth_exponent =
            log((double)(probe->n_patterns + 1) / (double)(n_sample_patterns + 1)) /
            log(SAMPLE_THRESHOLD_RATIO);
    } while (!is_limit_exceeded && search.min_count > min_threshold);
    return true;
}
