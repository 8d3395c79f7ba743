#include "common/sources/connectors/file_fingerprint.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/base/scoped_lock.h"

/*
 * The kernel's clock ticks at least every 10 ms. Some file systems have a resolution of two
 * seconds.
 */
enum { FINE_TIMESTAMP_RESOLUTION_US = 50000, COARSE_TIMESTAMP_RESOLUTION_US = 2100000 };

typedef struct {
    int64_t first_seen_us; /* Monotonic time at which this process first observed `fingerprint`. */
    char fingerprint[];
} FingerprintObservation;

static bool is_on_network_file_system(const char *path)
{
    static constexpr uint32_t network_types[] = {
        NFS_SUPER_MAGIC,  SMB_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC,
        FUSE_SUPER_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC,     V9FS_MAGIC,       OCFS2_SUPER_MAGIC};
    struct statfs file_system_stat;
    if (statfs(path, &file_system_stat) != 0)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(network_types); i++) {
        if ((uint32_t)file_system_stat.f_type == network_types[i])
            return true;
    }
    return false;
}

/* Returns the monotonic time at which this process first observed `fingerprint` for `path`. */
static int64_t record_observation(const char *path, const char *fingerprint)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static GHashTable *observations;
    MUTEX_LOCK_SCOPED(&lock);
    if (observations == nullptr)
        observations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FingerprintObservation *observation = g_hash_table_lookup(observations, path);
    if (observation == nullptr || strcmp(observation->fingerprint, fingerprint) != 0) {
        size_t fingerprint_size = strlen(fingerprint) + 1;
        observation = g_malloc(sizeof *observation + fingerprint_size);
        observation->first_seen_us = g_get_monotonic_time();
        memcpy(observation->fingerprint, fingerprint, fingerprint_size);
        g_hash_table_insert(observations, g_strdup(path), observation);
    }
    return observation->first_seen_us;
}

char *file_fingerprint_compute(const char *path, bool *is_stable)
{
    int64_t now_us = g_get_real_time();
    int64_t monotonic_us = g_get_monotonic_time();
    struct statx file_stat;
    *is_stable = false;
    /*
     * Without AT_STATX_FORCE_SYNC, a network file system may return cached attributes that are a
     * minute old.
     */
    if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &file_stat) != 0 ||
        !S_ISREG(file_stat.stx_mode))
        return nullptr;
    char *fingerprint = g_strdup_printf(
        "%x:%x %llx %llx %llx.%x %llx.%x", file_stat.stx_dev_major, file_stat.stx_dev_minor,
        file_stat.stx_ino, file_stat.stx_size, file_stat.stx_ctime.tv_sec,
        file_stat.stx_ctime.tv_nsec, file_stat.stx_mtime.tv_sec, file_stat.stx_mtime.tv_nsec);
    /* Use ctime, because unlike mtime it cannot be set to an earlier value. */
    int64_t ctime_us =
        file_stat.stx_ctime.tv_sec * G_USEC_PER_SEC + file_stat.stx_ctime.tv_nsec / 1000;
    /*
     * On a network file system, timestamps come from the server's clock, which is not comparable
     * with the local clock.
     */
    int64_t age_us = is_on_network_file_system(path)
                         ? monotonic_us - record_observation(path, fingerprint)
                         : now_us - ctime_us;
    *is_stable = age_us > (file_stat.stx_ctime.tv_nsec == 0 ? COARSE_TIMESTAMP_RESOLUTION_US
                                                            : FINE_TIMESTAMP_RESOLUTION_US);
    return fingerprint;
}

char *file_fingerprint_compute_stable(const char *path)
{
    bool is_stable = false;
    g_autofree char *fingerprint = file_fingerprint_compute(path, &is_stable);
    return is_stable ? g_steal_pointer(&fingerprint) : nullptr;
}
