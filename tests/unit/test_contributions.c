/* Compares the sums of contributions with their definition, and checks their sensitivity. */
#include "agent/privacy/contributions.h"
#include "common/protocol/noisy_steps.h"
#include "tests/unit/suite.h"

constexpr uint32_t ITEM_COUNT = 12;
constexpr uint32_t BASKET_COUNT = 1100;
constexpr uint32_t BASKET_WEIGHT = 3;

/* Baskets and candidates are bit sets of items.  */
typedef struct {
    uint32_t baskets_per_unit;
    uint32_t candidate_count; /* The number of listed candidates, or zero for the catalog. */
    bool is_centered;
    uint32_t squared_bound;
    bool has_only_pairs;
} ListCase;

/* Returns the bit set of the candidate at `index` in `list`. */
static uint32_t get_candidate_items(const ListCase *list, uint32_t index)
{
    if (list->has_only_pairs)
        return 1U << index % ITEM_COUNT | 1U << (index + 1 + index / ITEM_COUNT) % ITEM_COUNT;
    return list->candidate_count > 0 ? index + 1 : 1U << index;
}

static uint32_t get_basket_items(uint32_t basket)
{
    return basket * 2654435761U >> (32 - ITEM_COUNT);
}

static UnitTable create_units(uint32_t baskets_per_unit, Budget *budget)
{
    uint32_t unit_count = BASKET_COUNT / baskets_per_unit;
    UnitTable units = {
        .entries = budget_alloc(budget, (size_t)BASKET_COUNT * ITEM_COUNT, sizeof(uint32_t)),
        .basket_starts = budget_alloc0(budget, BASKET_COUNT + 1, sizeof(size_t)),
        .unit_starts = budget_alloc(budget, unit_count + 1, sizeof(uint32_t)),
        .squared_norms = budget_alloc(budget, unit_count, sizeof(uint64_t)),
        .unit_count = unit_count,
        .catalog_size = ITEM_COUNT,
        .has_persons = baskets_per_unit > 1};
    for (uint32_t basket = 0, entry_count = 0; basket < BASKET_COUNT; basket++) {
        for (uint32_t item = ITEM_COUNT; item-- > 0;) {
            if (get_basket_items(basket) >> item & 1)
                units.entries[entry_count++] = item;
        }
        units.basket_starts[basket + 1] = entry_count;
    }
    for (uint32_t unit = 0; unit <= unit_count; unit++)
        units.unit_starts[unit] = unit * baskets_per_unit;
    return units;
}

static void encode_item_list(uint32_t item_bits, Buffer *out)
{
    buffer_put_varint(out, (uint64_t)__builtin_popcount(item_bits));
    for (uint32_t item = 0; item < ITEM_COUNT; item++) {
        if (item_bits >> item & 1)
            buffer_put_varint(out, item);
    }
}

static Contributions *read_list(const ListCase *list, UnitTable *units, Budget *budget)
{
    g_auto(Buffer) encoding = {.budget = budget};
    buffer_put_varint(&encoding,
                      list->candidate_count > 0 ? CANDIDATES_LISTED : CANDIDATES_CATALOG);
    buffer_put_varint(&encoding, list->is_centered);
    buffer_put_varint(&encoding, BASKET_WEIGHT);
    encode_item_list((1 << ITEM_COUNT) - 1, &encoding);
    buffer_put_varint(&encoding, list->candidate_count);
    for (uint32_t i = 0; i < list->candidate_count; i++)
        encode_item_list(get_candidate_items(list, i), &encoding);
    ByteReader fields = byte_reader_from_bytes(encoding.data, encoding.size);
    return contributions_read(&fields, units, budget);
}

/* Adds the clipped contribution of `unit`, which has `length` elements, to `sums`. */
static void add_expected_term(const ListCase *list, uint32_t unit, size_t length, uint64_t *sums)
{
    int64_t basket_count = list->baskets_per_unit;
    g_autofree int64_t *elements = g_new0(int64_t, length);
    elements[length - 1] = basket_count * BASKET_WEIGHT;
    int64_t squared_norm = elements[length - 1] * elements[length - 1];
    for (uint32_t i = 0; i + 1 < length; i++) {
        uint32_t candidate = get_candidate_items(list, i);
        for (uint32_t j = 0; j < basket_count; j++)
            elements[i] += (candidate & ~get_basket_items(unit * list->baskets_per_unit + j)) == 0;
        elements[i] = list->is_centered ? 2 * elements[i] - basket_count : elements[i];
        squared_norm += elements[i] * elements[i];
    }
    int64_t weight = NOISY_WEIGHT_SCALE;
    while ((uint64_t)(weight * weight * squared_norm) >
           noisy_steps_get_squared_sensitivity(list->squared_bound))
        weight--;
    for (size_t i = 0; i < length; i++)
        sums[i] += (uint64_t)(weight * elements[i]);
}

static const ListCase list_cases[] = {
    {1, 0, false, 14, false},    {1, 0, true, 21, false},     {1, 300, false, 30, false},
    {1, 300, true, 309, false},  {1, 300, true, 100, false},  {1, 2100, false, 60, false},
    {5, 0, false, 300, false},   {5, 300, true, 4500, false}, {5, 300, false, 1, false},
    {5, 300, false, 500, false}, {1, 40, false, 15, true},    {5, 40, false, 300, true},
};

static void test_sums_match_definition(void)
{
    for (const ListCase *list = list_cases; list < list_cases + G_N_ELEMENTS(list_cases); list++) {
        g_autoptr(Budget) budget = budget_new(0, 0);
        UnitTable units = create_units(list->baskets_per_unit, budget);
        g_autoptr(Contributions) contributions = read_list(list, &units, budget);
        size_t length = contributions_get_length(contributions);
        g_autofree uint64_t *sums = g_new0(uint64_t, length);
        g_autofree uint64_t *expected_sums = g_new0(uint64_t, length);
        contributions_sum_clipped(contributions, list->squared_bound, sums);
        for (uint32_t unit = 0; unit < units.unit_count; unit++)
            add_expected_term(list, unit, length, expected_sums);
        CU_ASSERT(memcmp(sums, expected_sums, length * sizeof *sums) == 0);
        unit_table_clear(&units);
    }
}

/* Returns the lowest memory limit within which `list` is matched against `units`. */
static size_t find_min_memory_limit(const ListCase *list, UnitTable *units)
{
    size_t failing_limit = 1 << 12;
    size_t passing_limit = 1 << 20;
    while (passing_limit - failing_limit > 1) {
        size_t limit = (failing_limit + passing_limit) / 2;
        g_autoptr(Budget) budget = budget_new(limit, 0);
        g_autoptr(Contributions) contributions = read_list(list, units, budget);
        *(contributions != nullptr ? &passing_limit : &failing_limit) = limit;
    }
    return passing_limit;
}

static void test_step_memory_is_independent_of_units(void)
{
    for (uint32_t baskets_per_unit = 1; baskets_per_unit <= 2; baskets_per_unit++) {
        ListCase list = {baskets_per_unit, .candidate_count = 300};
        g_autoptr(Budget) budget = budget_new(0, 0);
        UnitTable units = create_units(baskets_per_unit, budget);
        size_t expected_limit = find_min_memory_limit(&list, &units);
        units.unit_count /= 2;
        CU_ASSERT_EQUAL(find_min_memory_limit(&list, &units), expected_limit);
        unit_table_clear(&units);
    }
}

int main(void)
{
    static const CU_TestInfo tests[] = {
        {"sums match their definition", test_sums_match_definition},
        {"a step's memory is independent of the units", test_step_memory_is_independent_of_units},
        CU_TEST_INFO_NULL,
    };
    return suite_run("contributions", tests);
}
