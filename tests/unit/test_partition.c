/*
 * Tests that any two distinct unions of published blocks, from any versions of the data, differ by
 * at least the floor (the minimum cell size).
 */
#include "agent/publication/block_times.h"
#include "agent/publication/partition.h"
#include "tests/unit/suite.h"

constexpr uint32_t MAX_BASKETS = 64;
constexpr int64_t JANUARY_2025_US = INT64_C(1735689600) * G_USEC_PER_SEC;

/* A bit set of baskets, in which bit i represents the basket with id i. */
typedef uint64_t BasketSet;

typedef struct {
    Partition partition;
    Budget *budget;
    int64_t times_us[MAX_BASKETS];
    BasketSet blocks[MAX_BASKETS]; /* The currently published blocks. */
    size_t block_count;
} Site;

static void site_clear(Site *site)
{
    partition_clear(&site->partition);
    budget_unref(site->budget);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Site, site_clear)

static BasketSet make_basket_range(uint32_t first, uint32_t end)
{
    return (UINT64_C(1) << end) - (UINT64_C(1) << first);
}

/*
 * Updates the partition with `present_baskets` and the minimum cell size `floor`, and returns the
 * subset of baskets that is published.
 */
static BasketSet publish_baskets(Site *site, BasketSet present_baskets, uint32_t floor)
{
    uint64_t basket_bits[MAX_BASKETS];
    int64_t times_us[MAX_BASKETS];
    uint32_t blocks[MAX_BASKETS];
    uint32_t basket_count = 0;
    for (uint32_t id = 0; id < MAX_BASKETS; id++) {
        basket_bits[basket_count] = UINT64_C(1) << id;
        times_us[basket_count] = site->times_us[id];
        basket_count += (uint32_t)(present_baskets >> id & 1);
    }
    CU_ASSERT_FATAL(partition_update(&site->partition,
                                     (BasketKeys){basket_bits, times_us, basket_count}, floor,
                                     blocks, site->budget));
    BasketSet published_baskets = 0;
    site->block_count = 0;
    for (uint32_t i = 0; i < basket_count; i++) {
        if (blocks[i] == PARTITION_NONE || (published_baskets & basket_bits[i]) != 0)
            continue;
        BasketSet block = 0;
        for (uint32_t j = i; j < basket_count; j++)
            block |= blocks[j] == blocks[i] ? basket_bits[j] : 0;
        published_baskets |= site->blocks[site->block_count++] = block;
    }
    return published_baskets;
}

typedef struct {
    BasketSet baskets;
    uint32_t floor;
} BlockUnion;

/*
 * Adds each union of the published blocks of `site` to `block_unions`. Returns the number of pairs
 * of distinct unions that differ by fewer baskets than the earlier union's floor.
 */
static unsigned count_floor_violations(GArray *block_unions, const Site *site, uint32_t floor)
{
    unsigned violation_count = 0;
    for (uint32_t block_mask = 0; block_mask < 1U << site->block_count; block_mask++) {
        BlockUnion current_union = {0, floor};
        for (size_t i = 0; i < site->block_count; i++)
            current_union.baskets |= (block_mask >> i) & 1 ? site->blocks[i] : 0;
        bool is_known = false;
        for (guint i = block_unions->len; i-- > 0 && !is_known;) {
            BlockUnion other_union = g_array_index(block_unions, BlockUnion, i);
            uint32_t distance =
                (uint32_t)__builtin_popcountll(current_union.baskets ^ other_union.baskets);
            violation_count += distance > 0 && distance < other_union.floor;
            is_known = distance == 0 && other_union.floor == floor;
        }
        if (!is_known)
            g_array_append_val(block_unions, current_union);
    }
    return violation_count;
}

static void test_block_unions_differ_by_floor(void)
{
    for (uint32_t seed = 0; seed < 3000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_auto(Site) site = {.budget = budget_new(0, 0)};
        for (uint32_t id = 0; id < MAX_BASKETS; id++)
            site.times_us[id] = seed % 3 == 0 || g_rand_int_range(random, 0, 10) == 0
                                    ? SEGMENT_NO_TIME
                                    : g_rand_int_range(random, -40, 40) * G_TIME_SPAN_HOUR;
        g_autoptr(GArray) block_unions = g_array_new(false, false, sizeof(BlockUnion));
        uint32_t floor = 2 + seed % 4;
        int32_t id_count = 5 * (int32_t)floor;
        BasketSet present_baskets = make_basket_range(0, 3 * floor);
        for (int step = 0; step < 60; step++) {
            CU_ASSERT_EQUAL(publish_baskets(&site, present_baskets, floor) & ~present_baskets, 0);
            CU_ASSERT_EQUAL(count_floor_violations(block_unions, &site, floor), 0);
            for (int32_t remaining_change_count = g_rand_int_range(random, 1, 5);
                 remaining_change_count > 0; remaining_change_count--)
                present_baskets ^= UINT64_C(1) << g_rand_int_range(random, 0, id_count + step / 6);
            floor += g_rand_int_range(random, 0, 25) == 0;
        }
    }
}

static void test_only_small_changes_are_pending(void)
{
    g_auto(Site) site = {.budget = budget_new(0, 0)};
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(0, 4), 5), 0);
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(0, 25), 5), make_basket_range(0, 25));
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(0, 29), 5), make_basket_range(0, 25));
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(1, 25), 5), make_basket_range(5, 25));
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(0, 25), 5), make_basket_range(0, 25));
    BasketSet retained_baskets = make_basket_range(0, 25) & ~UINT64_C(0b100001000010000100001);
    CU_ASSERT_EQUAL(publish_baskets(&site, retained_baskets, 5), retained_baskets);
    retained_baskets = (retained_baskets & ~UINT64_C(0b10)) | make_basket_range(25, 30);
    CU_ASSERT_EQUAL(publish_baskets(&site, retained_baskets, 5), retained_baskets);
    CU_ASSERT_EQUAL(publish_baskets(&site, retained_baskets, 7), retained_baskets);
}

static void test_modified_basket_counts_once(void)
{
    g_auto(Site) site = {.budget = budget_new(0, 0)};
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(0, 3), 2), make_basket_range(0, 3));
    CU_ASSERT_EQUAL(publish_baskets(&site, make_basket_range(1, 4), 2), 0);
}

/*
 * Modifies one of 1,000 baskets in each step, and checks that fewer than a fifth of the baskets are
 * unpublished at any time.
 */
static void test_pending_basket_count_is_bounded(void)
{
    constexpr uint32_t basket_count = 1000;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(Site) site = {.budget = budget_new(0, 0)};
    uint64_t hashes[basket_count];
    int64_t times_us[basket_count];
    uint32_t blocks[basket_count];
    for (uint32_t i = 0; i < basket_count; i++) {
        hashes[i] = i;
        times_us[i] = SEGMENT_NO_TIME;
    }
    uint32_t max_pending_count = 0;
    for (uint32_t step = 0; step < 2000; step++) {
        CU_ASSERT_FATAL(partition_update(
            &site.partition, (BasketKeys){hashes, times_us, basket_count}, 5, blocks, site.budget));
        uint32_t pending_count = 0;
        for (uint32_t i = 0; i < basket_count; i++)
            pending_count += blocks[i] == PARTITION_NONE;
        max_pending_count = MAX(max_pending_count, pending_count);
        hashes[g_rand_int_range(random, 0, basket_count)] = basket_count + step;
    }
    CU_ASSERT(max_pending_count < basket_count / 5);
}

static void test_blocks_align_to_time_units(void)
{
    g_auto(Site) site = {.budget = budget_new(0, 0)};
    for (uint32_t id = 0; id < 21; id++)
        site.times_us[id] = JANUARY_2025_US + id / 7 * G_TIME_SPAN_DAY + id * INT64_C(1234567891);
    publish_baskets(&site, make_basket_range(0, 21), 5);
    CU_ASSERT_EQUAL_FATAL(site.block_count, 3);
    for (uint32_t day = 0; day < 3; day++)
        CU_ASSERT_EQUAL(site.blocks[day], make_basket_range(7 * day, 7 * day + 7));

    /*
     * The first block spans 00:10 to 01:50, and the second block spans 02:20 to 02:07 on the next
     * day.
     */
    TimeInterval blocks[] = {{10 * G_TIME_SPAN_MINUTE, 110 * G_TIME_SPAN_MINUTE},
                             {140 * G_TIME_SPAN_MINUTE, 1567 * G_TIME_SPAN_MINUTE}};
    CU_ASSERT(block_times_round_bounds(blocks, 2, JANUARY_2025_US, site.budget));
    CU_ASSERT(blocks[0].from_us == 0 && blocks[0].before_us == 2 * G_TIME_SPAN_HOUR);
    CU_ASSERT(blocks[1].from_us == 2 * G_TIME_SPAN_HOUR &&
              blocks[1].before_us == 2 * G_TIME_SPAN_DAY);
}

int main(void)
{
    static const CU_TestInfo tests[] = {
        {"unions differ by the floor", test_block_unions_differ_by_floor},
        {"only small changes are pending", test_only_small_changes_are_pending},
        {"one modified basket is not two witnesses", test_modified_basket_counts_once},
        {"repeated updates leave few baskets pending", test_pending_basket_count_is_bounded},
        {"block boundaries align to time units", test_blocks_align_to_time_units},
        CU_TEST_INFO_NULL};
    return suite_run("partition", tests);
}
