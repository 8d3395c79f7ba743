#include "tests/unit/random_baskets.h"

#include <math.h>

#include "common/engine/local_site.h"

const char *const hierarchy_level_names[HIERARCHY_LEVELS + 1] = {"shelf", "aisle", nullptr};

static uint32_t generate_random_index(GRand *random, uint32_t end)
{
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)end);
}

/*
 * Generates the item names. The lexicographic order of the names is independent of item frequency,
 * and one name may be a prefix of another name.
 */
static void generate_item_names(RandomBaskets *dataset, const BasketGeneratorConfig *shape,
                                GRand *random)
{
    static const char *const name_prefixes[] = {"a", "ab", "B", "0", "č", "茶"};
    dataset->items = g_new0(char *, dataset->n_items + 1);
    for (uint32_t item = 0; item < dataset->n_items; item++) {
        g_autofree char *padding =
            g_strnfill(generate_random_index(random, shape->max_name_padding + 1), '_');
        dataset->items[item] = g_strdup_printf(
            "%s%u%s", name_prefixes[generate_random_index(random, G_N_ELEMENTS(name_prefixes))],
            item, padding);
    }
}

/*
 * Builds a random item hierarchy in which some items have no first-level group and some items have
 * no group at any level.
 */
static void group_items(RandomBaskets *dataset, GRand *random, Budget *budget)
{
    dataset->hierarchy = hierarchy_new(hierarchy_level_names, budget, nullptr);
    for (size_t level = 0; level < HIERARCHY_LEVELS; level++)
        dataset->groups[level] = g_new0(char *, dataset->n_items);
    for (uint32_t item = 0; item < dataset->n_items; item++) {
        uint32_t group_index = generate_random_index(random, dataset->n_items / 3 + 1);
        uint32_t n_skipped_levels = generate_random_index(random, 8);
        char names[HIERARCHY_LEVELS][16] = {""};
        for (uint32_t level = n_skipped_levels <= HIERARCHY_LEVELS ? n_skipped_levels : 0;
             level < HIERARCHY_LEVELS; level++) {
            g_snprintf(names[level], sizeof names[level], "%u", group_index >> level);
            dataset->groups[level][item] =
                g_strjoin(":", hierarchy_level_names[level], names[level], nullptr);
        }
        if (!hierarchy_add(dataset->hierarchy, dataset->items[item],
                           (const char *[]){names[0], names[1]}, nullptr))
            g_error("hierarchy_add() rejected a random hierarchy");
    }
}

/*
 * Fills the incidence matrix. Each synthetic itemset is inserted into a contiguous range of
 * baskets, so that the itemset's support differs between sites.
 */
static void fill_baskets(RandomBaskets *dataset, const BasketGeneratorConfig *shape, GRand *random)
{
    size_t n_items = dataset->n_items;
    g_autofree double *weights = g_new(double, n_items);
    g_autofree uint32_t *injected_itemsets =
        g_new(uint32_t, (size_t)shape->injected_itemset_count * shape->injected_itemset_size + 1);
    double total_weight = 0;
    for (size_t item = 0; item < n_items; item++)
        total_weight += weights[item] = pow((double)item + 1, -shape->skew);
    for (size_t i = 0; i < (size_t)shape->injected_itemset_count * shape->injected_itemset_size;
         i++)
        injected_itemsets[i] = generate_random_index(random, dataset->n_items);
    double scale = shape->density * (double)n_items / total_weight;
    dataset->incidence_matrix = g_new0(bool, dataset->n_baskets *n_items);
    for (uint32_t basket = 0; basket < dataset->n_baskets; basket++) {
        bool *row = dataset->incidence_matrix + basket * n_items;
        if (basket > 0 && g_rand_double(random) < shape->duplicate_ratio) {
            memcpy(row, dataset->incidence_matrix + generate_random_index(random, basket) * n_items,
                   n_items);
            continue;
        }
        for (size_t item = 0; item < n_items; item++)
            row[item] = g_rand_double(random) < weights[item] * scale;
        if (shape->injected_itemset_count == 0 || g_rand_boolean(random))
            continue;
        size_t injected_itemset_index =
            (basket * shape->injected_itemset_count / dataset->n_baskets +
             generate_random_index(random, 2)) %
            shape->injected_itemset_count;
        for (size_t i = 0; i < shape->injected_itemset_size; i++)
            row[injected_itemsets[injected_itemset_index * shape->injected_itemset_size + i]] =
                true;
    }
}

static Segment *build_segment(const RandomBaskets *dataset, uint32_t first, uint32_t last,
                              Budget *budget)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (size_t basket = first; basket < last; basket++) {
        for (size_t item = 0; item < dataset->n_items; item++) {
            const char *name = dataset->items[item];
            if (dataset->incidence_matrix[basket * dataset->n_items + item])
                segment_builder_add_item(builder, name, strlen(name), nullptr);
        }
        segment_builder_end_basket(builder, nullptr);
    }
    return segment_builder_finish(builder, nullptr);
}

/*
 * Partitions the baskets over a random number of sites. On average, a quarter of the sites are
 * empty and a quarter contain one basket.
 */
static void partition_baskets(RandomBaskets *dataset, GRand *random, Budget *budget)
{
    Segment *segments[BASKETS_MAX_SITES];
    dataset->n_sites = 2 + generate_random_index(random, BASKETS_MAX_SITES - 1);
    for (uint32_t site = 0; site < dataset->n_sites; site++) {
        uint32_t first = dataset->starts[site];
        uint32_t n_remaining = dataset->n_baskets - first;
        uint32_t size = generate_random_index(random, 4);
        size = size < 2 ? MIN(size, n_remaining) : generate_random_index(random, n_remaining + 1);
        dataset->starts[site + 1] = first + (site + 1 < dataset->n_sites ? size : n_remaining);
        segments[site] = build_segment(dataset, first, dataset->starts[site + 1], budget);
        dataset->sites[site] = snapshot_new(&segments[site], 1, budget, nullptr);
    }
    dataset->pooled_snapshot = snapshot_new(segments, dataset->n_sites, budget, nullptr);
    for (uint32_t site = 0; site < dataset->n_sites; site++)
        segment_unref(segments[site]);
}

RandomBaskets *random_baskets_new(const BasketGeneratorConfig *shape, GRand *random)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    RandomBaskets *dataset = g_new0(RandomBaskets, 1);
    dataset->n_baskets =
        shape->max_baskets - generate_random_index(random, shape->max_baskets / 2 + 1);
    dataset->n_items = shape->max_items - generate_random_index(random, shape->max_items / 2 + 1);
    generate_item_names(dataset, shape, random);
    group_items(dataset, random, budget);
    fill_baskets(dataset, shape, random);
    partition_baskets(dataset, random, budget);
    return dataset;
}

void random_baskets_free(RandomBaskets *dataset)
{
    for (size_t level = 0; level < HIERARCHY_LEVELS; level++) {
        for (uint32_t item = 0; item < dataset->n_items; item++)
            g_free(dataset->groups[level][item]);
        g_free(dataset->groups[level]);
    }
    for (uint32_t site = 0; site < dataset->n_sites; site++)
        snapshot_unref(dataset->sites[site]);
    snapshot_unref(dataset->pooled_snapshot);
    hierarchy_free(dataset->hierarchy);
    g_strfreev(dataset->items);
    g_free(dataset->incidence_matrix);
    g_free(dataset);
}

GPtrArray *random_baskets_create_sites(const RandomBaskets *dataset, bool is_pooled,
                                       unsigned thread_count, Budget *budget)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (uint32_t site = 0; site < (is_pooled ? 1 : dataset->n_sites); site++) {
        g_autofree char *name = g_strdup_printf("s%u", site);
        Snapshot *snapshot = is_pooled ? dataset->pooled_snapshot : dataset->sites[site];
        g_ptr_array_add(sites, local_site_new(name, snapshot, false, thread_count, budget));
    }
    return sites;
}

QueryResult *random_baskets_execute(const RandomBaskets *dataset, const GPtrArray *sites,
                                    const Query *query, TreeSink *stream, Budget *budget,
                                    GError **error)
{
    g_autoptr(Federation) federation = federation_open(sites, query, budget, error);
    return federation != nullptr ? federation_execute(federation, dataset->hierarchy, stream, error)
                                 : nullptr;
}

Query *random_baskets_parse_query(const char *query_text)
{
    g_auto(GStrv) parts = g_strsplit(query_text, " ", -1);
    g_autoptr(GError) error = nullptr;
    QueryKind query_kind = QUERY_KIND_ITEMSETS;
    query_kind_from_name(parts[0], &query_kind, &error);
    Query *query = query_new(query_kind);
    for (GStrv token = parts + 1; *token != nullptr && error == nullptr; token++) {
        g_auto(GStrv) pair = g_strsplit(*token, "=", 2);
        query_set_option(query, pair[0], pair[1], &error);
    }
    if (error != nullptr)
        g_error("%s: %s", query_text, error->message);
    return query;
}

static uint32_t get_env_number(const char *name, uint32_t default_value)
{
    return g_getenv(name) != nullptr ? (uint32_t)g_ascii_strtoull(g_getenv(name), nullptr, 10)
                                     : default_value;
}

uint32_t random_baskets_get_first_seed(void)
{
    return get_env_number("FEDMINE_TEST_SEED", 0);
}

uint32_t random_baskets_get_repeat_count(void)
{
    return get_env_number("FEDMINE_TEST_TIMES", 1);
}
