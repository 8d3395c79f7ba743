/* Tests the eviction order, the size limit and the reference counting of LruCache. */
#include <string.h>

#include "common/base/lru_cache.h"
#include "tests/unit/suite.h"

/*
 * Increments the reference count of a cached test value. Each value is an int that stores the
 * reference count.
 */
static void *ref_counter(void *counter)
{
    ++*(int *)counter;
    return counter;
}

static void unref_counter(void *counter)
{
    --*(int *)counter;
}

static void test_eviction_order(void)
{
    int reference_counts[4] = {};
    LruCache *cache = lru_cache_new(20, ref_counter, unref_counter);
    lru_cache_put(cache, "a", 1, &reference_counts[0], 10);
    lru_cache_put(cache, "ab", 2, &reference_counts[1], 10);
    CU_ASSERT(lru_cache_find(cache, "a", 1) == &reference_counts[0]);
    lru_cache_put(cache, "c", 1, &reference_counts[2], 10);
    CU_ASSERT_PTR_NULL(lru_cache_find(cache, "ab", 2));
    CU_ASSERT(memcmp(reference_counts, ((int[]){2, 0, 1, 0}), sizeof reference_counts) == 0);

    lru_cache_put(cache, "c", 1, &reference_counts[3], 10);
    CU_ASSERT(memcmp(reference_counts, ((int[]){2, 0, 0, 1}), sizeof reference_counts) == 0);
    lru_cache_free(cache);
    CU_ASSERT(memcmp(reference_counts, ((int[]){1, 0, 0, 0}), sizeof reference_counts) == 0);
}

static void test_oversized_value(void)
{
    int reference_count = 0;
    g_autoptr(LruCache) cache = lru_cache_new(20, ref_counter, unref_counter);
    lru_cache_put(cache, "a", 1, &reference_count, 21);
    CU_ASSERT_EQUAL(reference_count, 0);
}

static bool has_key(const void *key, [[maybe_unused]] const void *value, const void *expected)
{
    return memcmp(key, expected, 1) == 0;
}

static void test_removal_and_expiry(void)
{
    int reference_counts[2] = {};
    g_autoptr(LruCache) cache = lru_cache_new(20, ref_counter, unref_counter);
    lru_cache_put(cache, "a", 1, &reference_counts[0], 1);
    lru_cache_put(cache, "b", 1, &reference_counts[1], 1);
    lru_cache_remove_matching(cache, has_key, "b");
    lru_cache_expire(cache, 3600);
    CU_ASSERT(memcmp(reference_counts, ((int[]){1, 0}), sizeof reference_counts) == 0);
    for (int64_t start_us = g_get_monotonic_time(); g_get_monotonic_time() == start_us;)
        continue;
    lru_cache_expire(cache, 0);
    CU_ASSERT_EQUAL(reference_counts[0], 0);
}

int main(void)
{
    CU_TestInfo tests[] = {
        {"eviction order", test_eviction_order},
        {"an oversized value is not retained", test_oversized_value},
        {"removal and expiry", test_removal_and_expiry},
        CU_TEST_INFO_NULL,
    };
    return suite_run("lru cache", tests);
}
