/* The file formats are those of cgroups(7), proc(5) and the kernel's cgroup-v2 guide. */
#include "common/base/system_limits.h"

#include <glib.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

/* Indexes of the space-separated fields in a line of mountinfo. */
enum { MOUNT_ROOT = 3, MOUNT_POINT = 4, MOUNT_OPTIONAL_FIELDS = 6 };

/*
 * Reads the file `name` in `directory`, and splits the contents at `separators`. Returns an empty
 * array if the file is unreadable.
 */
static GStrv read_fields(const char *directory, const char *name, const char *separators)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    g_autofree char *text = nullptr;
    return g_strsplit_set(g_file_get_contents(path, &text, nullptr, nullptr) ? text : "",
                          separators, -1);
}

/*
 * Returns field `index` of the file `name` as a positive number. Returns UINT64_MAX for any other
 * value, such as "max" and -1, which mean unlimited.
 */
static uint64_t read_limit_field(const char *directory, const char *name, guint index)
{
    g_auto(GStrv) fields = read_fields(directory, name, " \n");
    guint64 number = UINT64_MAX;
    if (index < g_strv_length(fields))
        g_ascii_string_to_unsigned(fields[index], 10, 1, UINT64_MAX, &number, nullptr);
    return number;
}

static void apply_cgroup_limits(const char *directory, bool is_v2, SystemLimits *limits)
{
    uint64_t max_bytes =
        read_limit_field(directory, is_v2 ? "memory.max" : "memory.limit_in_bytes", 0);
    uint64_t high_bytes = is_v2 ? read_limit_field(directory, "memory.high", 0) : UINT64_MAX;
    limits->memory_bytes = MIN(limits->memory_bytes, MIN(max_bytes, high_bytes));
    uint64_t quota_us = read_limit_field(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota_us == UINT64_MAX)
        return;
    uint64_t period_us =
        read_limit_field(directory, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);
    if (period_us != UINT64_MAX)
        limits->cpu_count = MIN(limits->cpu_count, (quota_us - 1) / period_us + 1);
}

static bool has_element(const char *comma_separated_list, const char *element)
{
    g_auto(GStrv) elements = g_strsplit(comma_separated_list, ",", -1);
    return g_strv_contains((const char *const *)elements, element);
}

/*
 * Returns the cgroup path in `cgroup_lines` for the v1 `controller`, or the v2 path if `controller`
 * is "". Returns nullptr if no line matches.
 */
static const char *find_cgroup_path(char *const *cgroup_lines, const char *controller)
{
    for (; *cgroup_lines != nullptr; cgroup_lines++) {
        g_auto(GStrv) fields = g_strsplit(*cgroup_lines, ":", 3);
        if (g_strv_length(fields) == 3 &&
            (g_str_equal(fields[1], controller) || has_element(fields[1], controller)))
            return *cgroup_lines + strlen(fields[0]) + strlen(fields[1]) + 2;
    }
    return nullptr;
}

/*
 * Lowers `limits` to the limits of the cgroup at `path` and of each ancestor cgroup that the mount
 * exposes.
 */
static void apply_hierarchy_limits(char *const *mount_fields, const char *path, bool is_v2,
                                   SystemLimits *limits)
{
    /* mountinfo escapes spaces and backslashes in octal. */
    g_autofree char *root = g_strcompress(mount_fields[MOUNT_ROOT]);
    g_autofree char *mount_point = g_strcompress(mount_fields[MOUNT_POINT]);
    size_t root_length = g_str_equal(root, "/") ? 0 : strlen(root);
    if (path == nullptr || strncmp(path, root, root_length) != 0 ||
        (path[root_length] != '/' && path[root_length] != '\0'))
        return;
    g_autofree char *directory = g_strconcat(mount_point, path + root_length, nullptr);
    char *subpath = directory + strlen(mount_point);
    for (char *end = strchr(subpath, '\0'); end != nullptr; end = strrchr(subpath, '/')) {
        *end = '\0';
        apply_cgroup_limits(directory, is_v2, limits);
    }
}

static void apply_mount_limits(const char *mount_line, char *const *cgroup_lines,
                               SystemLimits *limits)
{
    const char *separator = strstr(mount_line, " - cgroup");
    if (separator == nullptr)
        return;
    g_auto(GStrv) fields = g_strsplit(mount_line, " ", MOUNT_OPTIONAL_FIELDS);
    if (g_strv_length(fields) < MOUNT_OPTIONAL_FIELDS)
        return;
    if (g_str_has_prefix(separator, " - cgroup2 ")) {
        apply_hierarchy_limits(fields, find_cgroup_path(cgroup_lines, ""), true, limits);
        return;
    }
    const char *options = strrchr(separator, ' ') + 1;
    if (has_element(options, "memory"))
        apply_hierarchy_limits(fields, find_cgroup_path(cgroup_lines, "memory"), false, limits);
    if (has_element(options, "cpu"))
        apply_hierarchy_limits(fields, find_cgroup_path(cgroup_lines, "cpu"), false, limits);
}

SystemLimits system_limits_read_cgroups(const char *proc_directory)
{
    SystemLimits limits = {UINT64_MAX, UINT64_MAX};
    g_auto(GStrv) cgroup_lines = read_fields(proc_directory, "cgroup", "\n");
    g_auto(GStrv) mount_lines = read_fields(proc_directory, "mountinfo", "\n");
    for (GStrv line = mount_lines; *line != nullptr; line++)
        apply_mount_limits(*line, cgroup_lines, &limits);
    return limits;
}

uint64_t system_limits_get_rlimit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                               : UINT64_MAX;
}

static SystemLimits process_limits;

static void read_process_limits(void)
{
    process_limits = system_limits_read_cgroups("/proc/self");
    const uint64_t memory_limits[] = {
        (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        system_limits_get_rlimit(RLIMIT_AS),
        system_limits_get_rlimit(RLIMIT_DATA),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(memory_limits); i++)
        process_limits.memory_bytes = MIN(process_limits.memory_bytes, memory_limits[i]);
}

SystemLimits system_limits_get(void)
{
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, read_process_limits);
    return process_limits;
}

uint64_t system_limits_get_default_memory(void)
{
    return system_limits_get().memory_bytes / 2;
}
