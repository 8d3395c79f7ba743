/* Replaces statx() and statfs() with an NFS client that caches attributes and a slow server clock.
 */
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/sources/connectors/file_fingerprint.h"
#include "tests/unit/suite.h"

static struct statx server_attributes = {.stx_mode = S_IFREG,
                                         .stx_ctime = {.tv_sec = 1, .tv_nsec = 1}};
static struct statx cached_attributes = {.stx_mode = S_IFREG};

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int statx(int, const char *, int flags, unsigned, struct statx *output)
{
    if ((flags & AT_STATX_FORCE_SYNC) != 0)
        cached_attributes = server_attributes;
    *output = cached_attributes;
    return 0;
}

int statfs(const char *, struct statfs *output)
{
    *output = (struct statfs){.f_type = NFS_SUPER_MAGIC};
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void test_fingerprint_bypasses_attribute_cache(void)
{
    bool is_stable = false;
    g_autofree char *old_fingerprint = file_fingerprint_compute("cached.csv", &is_stable);
    server_attributes.stx_ctime.tv_sec++;
    g_autofree char *new_fingerprint = file_fingerprint_compute("cached.csv", &is_stable);
    CU_ASSERT_STRING_NOT_EQUAL(old_fingerprint, new_fingerprint);
}

static void test_fingerprint_ignores_server_clock(void)
{
    bool is_stable = true;
    g_free(file_fingerprint_compute("skewed.csv", &is_stable));
    CU_ASSERT_FALSE(is_stable);
    for (int i = 0; i < 1000 && !is_stable; i++, g_usleep(10'000))
        g_free(file_fingerprint_compute("skewed.csv", &is_stable));
    CU_ASSERT_TRUE(is_stable);
    server_attributes.stx_ctime.tv_sec++;
    g_free(file_fingerprint_compute("skewed.csv", &is_stable));
    CU_ASSERT_FALSE(is_stable);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"the fingerprint bypasses the attribute cache", test_fingerprint_bypasses_attribute_cache},
        {"the fingerprint ignores the server clock", test_fingerprint_ignores_server_clock},
        CU_TEST_INFO_NULL,
    };
    return suite_run("file fingerprints on NFS", tests);
}
