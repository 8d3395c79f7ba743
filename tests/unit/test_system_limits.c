/* Tests the parsing of cgroup hierarchies, which the test creates in a temporary directory. */
#include <glib/gstdio.h>

#include "common/base/system_limits.h"
#include "tests/unit/suite.h"

/*
 * Creates `files` in a temporary directory and returns the cgroup limits parsed from that
 * directory. `files` alternates relative paths and file contents; $ROOT in a file's content is
 * replaced by the directory's path.
 */
static SystemLimits read_cgroup_limits(const char *const *files)
{
    g_autofree char *root_directory = g_dir_make_tmp("cgroups-XXXXXX", nullptr);
    for (const char *const *file = files; *file != nullptr; file += 2) {
        g_autofree char *path = g_build_filename(root_directory, file[0], nullptr);
        g_autofree char *directory = g_path_get_dirname(path);
        g_autoptr(GString) text = g_string_new(file[1]);
        g_string_replace(text, "$ROOT", root_directory, 0);
        g_mkdir_with_parents(directory, 0700);
        CU_ASSERT(g_file_set_contents(path, text->str, -1, nullptr));
    }
    SystemLimits limits = system_limits_read_cgroups(root_directory);
    for (const char *const *file = files; *file != nullptr; file += 2) {
        g_autofree char *path = g_build_filename(root_directory, file[0], nullptr);
        while (strlen(path) > strlen(root_directory) && g_remove(path) == 0)
            *strrchr(path, '/') = '\0';
    }
    g_remove(root_directory);
    return limits;
}

static void test_v2_uses_lowest_ancestor_limit(void)
{
    SystemLimits limits = read_cgroup_limits((const char *const[]){
        "cgroup", "0::/slice/unit:1\n",                                                //
        "mountinfo", "30 1 0:26 / $ROOT/my\\040fs rw shared:4 - cgroup2 cgroup2 rw\n", //
        "my fs/slice/memory.max", "3000\n",                                            //
        "my fs/slice/cpu.max", "250000 100000\n",                                      //
        "my fs/slice/unit:1/memory.max", "max\n",                                      //
        "my fs/slice/unit:1/memory.high", "4000\n",                                    //
        "my fs/slice/unit:1/cpu.max", "max 100000\n",                                  //
        "my fs/other/memory.max", "1\n", nullptr});
    CU_ASSERT_EQUAL(limits.memory_bytes, 3000);
    CU_ASSERT_EQUAL(limits.cpu_count, 3);
}

static void test_v2_in_a_cgroup_namespace(void)
{
    SystemLimits limits = read_cgroup_limits(
        (const char *const[]){"cgroup", "0::/\n",                                           //
                              "mountinfo", "30 1 0:26 / $ROOT/fs rw - cgroup2 cgroup rw\n", //
                              "fs/memory.max", "5000\n",                                    //
                              "fs/memory.high", "4000\n",                                   //
                              "fs/cpu.max", "1000 100000\n", nullptr});
    CU_ASSERT_EQUAL(limits.memory_bytes, 4000);
    CU_ASSERT_EQUAL(limits.cpu_count, 1);
}

static void test_v1_with_mounts_rooted_at_the_container(void)
{
    const char *mountinfo_text = "1 0 0:1 /docker/a $ROOT/memory ro - cgroup cgroup rw,memory\n"
                                 "2 0 0:2 /docker/a $ROOT/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                                 "3 0 0:1 /dock $ROOT/unrelated ro - cgroup cgroup rw,memory\n";
    SystemLimits limits = read_cgroup_limits((const char *const[]){
        "cgroup", "5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a/b\n0::/\n", //
        "mountinfo", mountinfo_text, "memory/memory.limit_in_bytes", "7000\n",         //
        "unrelated/memory.limit_in_bytes", "1\n",                                      //
        "cpu/cpu.cfs_quota_us", "200000\n",                                            //
        "cpu/cpu.cfs_period_us", "50000\n",                                            //
        "cpu/b/cpu.cfs_quota_us", "-1\n",                                              //
        "cpu/b/cpu.cfs_period_us", "100000\n", nullptr});
    CU_ASSERT_EQUAL(limits.memory_bytes, 7000);
    CU_ASSERT_EQUAL(limits.cpu_count, 4);
}

static void test_missing_or_malformed_files_impose_no_limit(void)
{
    const char *const *cases[] = {
        (const char *const[]){nullptr},
        (const char *const[]){"cgroup", "0::/\njunk\n",                                       //
                              "mountinfo", " - cgroup\n1 0 0:1 / $ROOT/fs rw - cgroup2 x rw", //
                              "fs/memory.max", "lots",                                        //
                              "fs/cpu.max", "100 0", nullptr},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SystemLimits limits = read_cgroup_limits(cases[i]);
        CU_ASSERT_EQUAL(limits.memory_bytes, UINT64_MAX);
        CU_ASSERT_EQUAL(limits.cpu_count, UINT64_MAX);
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"cgroup v2 uses the lowest limit of any ancestor", test_v2_uses_lowest_ancestor_limit},
        {"v2 in a cgroup namespace", test_v2_in_a_cgroup_namespace},
        {"v1 with mounts rooted at the container", test_v1_with_mounts_rooted_at_the_container},
        {"missing or malformed files impose no limit",
         test_missing_or_malformed_files_impose_no_limit},
        CU_TEST_INFO_NULL,
    };
    return suite_run("system limits", tests);
}
