/* Compares the high-utility itemset search with brute force, on data with negative values. */
#include <stdio.h>
#include <stdlib.h>

#include "common/engine/federation.h"
#include "common/engine/local_site.h"
#include "common/query/itemset_storage.h"
#include "tests/unit/suite.h"

enum { CASE_COUNT = 1200, MAX_BASKET_COUNT = 40, MAX_ITEM_COUNT = 10, SITE_COUNT = 3 };

/* Padding items occur in pairs with a large value, and exceed the limit of the dense search. */
enum { PADDING_ITEM_COUNT = 80, PADDING_VALUE = 100000 };

typedef struct {
    unsigned item_mask, site;
    int64_t cents[MAX_ITEM_COUNT];
} Basket;

typedef struct {
    Basket baskets[MAX_BASKET_COUNT];
    unsigned basket_count, item_count;
    bool has_padding;
} Dataset;

typedef struct {
    unsigned item_mask;
    uint32_t count;
    int64_t cents;
} ValuedItemset;

static bool draw_one_in(GRand *random, int denominator)
{
    return g_rand_int_range(random, 0, denominator) == 0;
}

static Dataset generate_dataset(GRand *random)
{
    Dataset dataset = {.basket_count = g_rand_int_range(random, 1, MAX_BASKET_COUNT + 1),
                       .item_count = g_rand_int_range(random, 1, MAX_ITEM_COUNT + 1),
                       .has_padding = draw_one_in(random, 4)};
    double density = g_rand_double_range(random, 0.2, 0.95);
    int min_amount = -g_rand_int_range(random, 0, 3) * 10;
    int64_t unit = draw_one_in(random, 4) ? 1000000007 : 1;
    for (Basket *basket = dataset.baskets; basket < dataset.baskets + dataset.basket_count;
         basket++) {
        basket->site = g_rand_int_range(random, 0, SITE_COUNT);
        for (unsigned item = 0; item < dataset.item_count; item++) {
            basket->item_mask |= (unsigned)(g_rand_double(random) < density) << item;
            /* Each site has a different number of decimal places. */
            basket->cents[item] = g_rand_int_range(random, min_amount, 20) * unit *
                                  (int64_t[]){1, 10, 100}[basket->site];
        }
    }
    return dataset;
}

static void add_line(SegmentBuilder *builder, const char *name, int64_t cents)
{
    uint32_t item = segment_builder_get_item_id(builder, name, strlen(name), nullptr);
    CU_ASSERT(segment_builder_add_valued_item(builder, item, (Decimal){cents, 2}, nullptr));
}

static Snapshot *build_snapshot(const Dataset *dataset, unsigned site_mask, Budget *budget)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (const Basket *basket = dataset->baskets; basket < dataset->baskets + dataset->basket_count;
         basket++) {
        if ((site_mask >> basket->site & 1) == 0)
            continue;
        for (unsigned item = 0; item < dataset->item_count; item++) {
            const char name[] = {(char)('a' + item), '\0'};
            if ((basket->item_mask >> item & 1) == 0)
                continue;
            add_line(builder, name, basket->cents[item] - 100);
            add_line(builder, name, 100);
        }
        CU_ASSERT(segment_builder_end_basket(builder, nullptr));
    }
    for (unsigned i = 0; dataset->has_padding && (site_mask & 1) && i < PADDING_ITEM_COUNT; i++) {
        g_autofree char *name = g_strdup_printf("z%u", i);
        add_line(builder, name, PADDING_VALUE);
        CU_ASSERT(i % 2 == 0 || segment_builder_end_basket(builder, nullptr));
    }
    g_autoptr(Segment) segment = segment_builder_finish(builder, nullptr);
    return snapshot_new(&segment, 1, budget, nullptr);
}

static ValuedItemset evaluate_itemset(const Dataset *dataset, unsigned item_mask)
{
    ValuedItemset itemset = {.item_mask = item_mask};
    for (const Basket *basket = dataset->baskets; basket < dataset->baskets + dataset->basket_count;
         basket++) {
        if ((basket->item_mask & item_mask) != item_mask)
            continue;
        itemset.count++;
        for (unsigned item = 0; item < dataset->item_count; item++)
            itemset.cents += (item_mask >> item & 1) != 0 ? basket->cents[item] : 0;
    }
    return itemset;
}

G_GNUC_PRINTF(3, 4) static void set_option(Query *query, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    CU_ASSERT(query_set_option(query, name, value, nullptr));
}

static Query *generate_query(GRand *random, const Dataset *dataset)
{
    Query *query = query_new(QUERY_KIND_ITEMSETS);
    set_option(query, "sort", "value");
    set_option(query, "threads", "%d", draw_one_in(random, 8) ? 3 : 1);
    /* The threshold equals the value of an itemset, to test that it is inclusive. */
    unsigned item_mask = g_rand_int_range(random, 1, 1 << dataset->item_count);
    if (!dataset->has_padding && draw_one_in(random, 3))
        set_option(query, "top", "%d", g_rand_int_range(random, 1, 30));
    if (query->top == 0 || draw_one_in(random, 3))
        set_option(query, "min-value", "%" G_GINT64_FORMAT "e-2",
                   evaluate_itemset(dataset, item_mask).cents);
    if (draw_one_in(random, 4))
        set_option(query, "min-count", "%d", g_rand_int_range(random, 1, 8));
    if (draw_one_in(random, 4))
        set_option(query, "min-size", "%d", g_rand_int_range(random, 1, 4));
    if (draw_one_in(random, 4))
        set_option(query, "max-size", "%d", g_rand_int_range(random, 3, 7));
    for (int item = 'a'; item <= 'c'; item++) {
        if (draw_one_in(random, 6))
            set_option(query, item == 'c' ? "without" : "with", "%c", item);
        if (draw_one_in(random, 10))
            set_option(query, "with-any", "%c", item + 3);
    }
    return query;
}

static unsigned convert_names_to_mask(GStrv names)
{
    unsigned item_mask = 0;
    for (; *names != nullptr; names++)
        item_mask |= 1U << (**names - 'a');
    return item_mask;
}

static bool satisfies_query(ValuedItemset itemset, const Query *query)
{
    const ItemConstraints *constraints = &query->itemset;
    uint32_t size = (uint32_t)__builtin_popcount(itemset.item_mask);
    unsigned selected_mask = convert_names_to_mask(constraints->with_any.items);
    int64_t min_cents = INT64_MIN;
    if (query->value.has_minimum)
        decimal_to_units(query->value.minimum, 2, &min_cents);
    return itemset.count >= MAX(query->min_count, 1) && itemset.cents >= min_cents &&
           size >= constraints->min_size &&
           (constraints->max_size == 0 || size <= constraints->max_size) &&
           (convert_names_to_mask(constraints->required_items) & ~itemset.item_mask) == 0 &&
           (convert_names_to_mask(constraints->excluded_items) & itemset.item_mask) == 0 &&
           (selected_mask == 0 || (selected_mask & itemset.item_mask) != 0);
}

static int compare_ranks(const void *left_itemset, const void *right_itemset)
{
    const ValuedItemset *left = left_itemset;
    const ValuedItemset *right = right_itemset;
    int size_difference =
        __builtin_popcount(left->item_mask) - __builtin_popcount(right->item_mask);
    unsigned differing_items = left->item_mask ^ right->item_mask;
    if (left->cents != right->cents)
        return left->cents > right->cents ? -1 : 1;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    if (size_difference != 0)
        return size_difference;
    return (left->item_mask & differing_items & -differing_items) != 0 ? -1 : 1;
}

static GArray *mine_by_brute_force(const Dataset *dataset, const Query *query)
{
    GArray *itemsets = g_array_new(FALSE, FALSE, sizeof(ValuedItemset));
    for (unsigned item_mask = 1; item_mask < 1U << dataset->item_count; item_mask++) {
        ValuedItemset itemset = evaluate_itemset(dataset, item_mask);
        if (satisfies_query(itemset, query))
            g_array_append_val(itemsets, itemset);
    }
    g_array_sort(itemsets, compare_ranks);
    return query->top > 0 ? g_array_set_size(itemsets, MIN(itemsets->len, query->top)) : itemsets;
}

/* Returns the result of `query`, without the itemsets of padding items. */
static GArray *mine_at_sites(const Dataset *dataset, const Query *query, unsigned site_count)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (unsigned site = 0; site < site_count; site++) {
        g_autoptr(Snapshot) snapshot =
            build_snapshot(dataset, site_count > 1 ? 1U << site : ~0U, budget);
        g_ptr_array_add(sites, local_site_new("site", snapshot, false, 1, budget));
    }
    g_autoptr(GError) error = nullptr;
    g_autoptr(Federation) federation = federation_open(sites, query, budget, &error);
    g_autoptr(QueryResult) result = federation_execute(federation, nullptr, nullptr, &error);
    g_assert_no_error(error);
    GArray *itemsets = g_array_new(FALSE, FALSE, sizeof(ValuedItemset));
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        Itemset items = query_result_get_itemset(result, i);
        ValuedItemset itemset = {.count = items.count};
        decimal_to_units(result->values[i], 2, &itemset.cents);
        for (uint32_t position = 0; position < items.size; position++)
            itemset.item_mask |=
                1U << (*dictionary_get_text(result->items, items.items[position]) - 'a');
        if (itemset.item_mask < 1U << MAX_ITEM_COUNT)
            g_array_append_val(itemsets, itemset);
    }
    return itemsets;
}

static void test_search_matches_brute_force(void)
{
    size_t itemset_count = 0;
    for (uint32_t seed = 0; seed < CASE_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Dataset dataset = generate_dataset(random);
        g_autoptr(Query) query = generate_query(random, &dataset);
        g_autoptr(GArray) expected = mine_by_brute_force(&dataset, query);
        itemset_count += expected->len;
        for (unsigned site_count = 1; site_count <= SITE_COUNT; site_count += SITE_COUNT - 1) {
            g_autoptr(GArray) actual = mine_at_sites(&dataset, query, site_count);
            if (actual->len != expected->len ||
                (actual->len > 0 &&
                 memcmp(actual->data, expected->data, actual->len * sizeof(ValuedItemset)) != 0)) {
                fprintf(stderr, "seed %u, %u sites: %u itemsets, expected %u\n", seed, site_count,
                        actual->len, expected->len);
                CU_FAIL("the result differs from brute force");
                return;
            }
        }
    }
    CU_ASSERT(itemset_count > 10 * CASE_COUNT);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"the search matches brute force", test_search_matches_brute_force},
        CU_TEST_INFO_NULL,
    };
    return suite_run("value search", tests);
}
