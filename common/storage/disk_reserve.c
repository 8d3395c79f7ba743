#include "common/storage/disk_reserve.h"

#include <fcntl.h>
#include <glib.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/scoped_lock.h"

static constexpr off_t RESERVE_BYTES = 8 << 20;
static constexpr off_t STARTUP_FREE_BYTES = 1 << 20;
static constexpr off_t ALLOCATION_BYTES = 256 << 10;

static pthread_mutex_t resize_lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t disk_get_free_bytes(const char *directory)
{
    struct statvfs filesystem_stat;
    return statvfs(directory, &filesystem_stat) == 0
               ? (uint64_t)filesystem_stat.f_bavail * filesystem_stat.f_frsize
               : 0;
}

/*
 * Grows the file at `path` to `size` bytes in increments, so that a file that cannot reach `size`
 * still acquires the available space.
 */
static void grow_file(const char *path, int open_flags, off_t size)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | open_flags, 0600);
    if (fd < 0)
        return;
    off_t offset = lseek(fd, 0, SEEK_END);
    while (offset < size && posix_fallocate(fd, offset, MIN(ALLOCATION_BYTES, size - offset)) == 0)
        offset += ALLOCATION_BYTES;
    close(fd);
}

static char *format_reserve_path(const char *directory)
{
    return g_build_filename(directory, "reserve", nullptr);
}

static void grow_reserve(const char *directory, int open_flags, off_t max_growth_bytes)
{
    g_autofree char *path = format_reserve_path(directory);
    struct stat file_stat;
    MUTEX_LOCK_SCOPED(&resize_lock);
    off_t size = stat(path, &file_stat) == 0 ? file_stat.st_size : 0;
    grow_file(path, open_flags, size + MIN(max_growth_bytes, RESERVE_BYTES - size));
}

/*
 * Shrinks the reserve file by up to `size` bytes, but not below `min_retained_bytes`. Returns the
 * number of bytes released.
 */
static off_t shrink_reserve(const char *directory, off_t size, off_t min_retained_bytes)
{
    g_autofree char *path = format_reserve_path(directory);
    struct stat file_stat;
    off_t released_bytes =
        stat(path, &file_stat) == 0 ? MIN(size, file_stat.st_size - min_retained_bytes) : 0;
    return released_bytes > 0 && truncate(path, file_stat.st_size - released_bytes) == 0
               ? released_bytes
               : 0;
}

void disk_reserve_prepare(const char *directory)
{
    uint64_t free_bytes = disk_get_free_bytes(directory);
    if (free_bytes >= RESERVE_BYTES + STARTUP_FREE_BYTES)
        grow_reserve(directory, O_CREAT, RESERVE_BYTES);
    else
        shrink_reserve(directory, STARTUP_FREE_BYTES,
                       free_bytes < STARTUP_FREE_BYTES ? 0 : RESERVE_BYTES / 2);
}

int64_t disk_reserve_transfer(const char *directory, const char *log_path, bool is_deletion)
{
    MUTEX_LOCK_SCOPED(&resize_lock);
    off_t released_bytes = is_deletion
                               ? shrink_reserve(directory, RESERVE_BYTES / 2, 0)
                               : shrink_reserve(directory, RESERVE_BYTES / 4, RESERVE_BYTES / 2);
    /*
     * Allocate the released space to the log immediately, before another writer can consume the
     * space.
     */
    grow_file(log_path, 0, released_bytes);
    return released_bytes;
}

void disk_reserve_refill(const char *directory, int64_t transferred_bytes)
{
    /*
     * Leave RESERVE_BYTES free, because a concurrent transfer from another reserve file to a log
     * may have released that space.
     */
    off_t excess_free_bytes = (off_t)disk_get_free_bytes(directory) - RESERVE_BYTES;
    grow_reserve(directory, 0, MAX(transferred_bytes, excess_free_bytes));
}
