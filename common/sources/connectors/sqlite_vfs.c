#include "common/sources/connectors/sqlite_vfs.h"

#include <pthread.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/sources/connectors/file_fingerprint.h"
#include "common/text/text_file.h"

/*
 * The delay before the first check for releasing the shared lock, and the interval between two
 * validations of an optimistic read.
 */
constexpr int64_t CHECK_INTERVAL_US = 20'000;
constexpr int64_t POLL_INTERVAL_US = 5'000;
/*
 * A file that was modified within this many seconds is expected to be modified again during a long
 * read.
 */
constexpr time_t RECENT_WRITE_THRESHOLD_S = 10;
constexpr int64_t EXPECTED_COPY_BYTES_PER_US = 1'000;

/* The database header has two format version bytes: 1 for a rollback journal and 2 for WAL. */
constexpr int VERSION_OFFSET = 18;
constexpr int VERSION_BYTES = 2;
constexpr uint8_t VERSION_ROLLBACK = 1;
constexpr uint8_t VERSION_WAL = 2;

typedef enum {
    MODE_UNLOCKED,
    /* A rollback-journal database, in which the reader's shared lock blocks writers. */
    MODE_ROLLBACK,
    /* A WAL database, in which SQLite's WAL protocol isolates the read from writers. */
    MODE_WAL,
    /*
     * A WAL database without WAL files, which is presented to SQLite as a rollback-journal
     * database. The shared lock neither blocks writers nor prevents a checkpoint.
     */
    MODE_CHECKPOINTED,
} ReadMode;

/*
 * Per-file state, stored in memory directly after the default VFS's structure for a main database
 * file.
 */
typedef struct {
    /* The I/O method table, to which the file's pMethods points. Must be the first member. */
    sqlite3_io_methods methods;
    const sqlite3_io_methods *base_methods;
    const char *path;
    const SourceRequest *request;
    ReadMode mode;
    int64_t lock_time_us, next_check_us;
    bool has_yielded_lock;
    /* The file fingerprint that an optimistic read expects; nullptr otherwise. */
    char *expected_fingerprint;
    bool is_modified; /* True if the file no longer matches `expected_fingerprint`. */
    /* Descriptor of a private copy of the file from which pages are read, or -1. */
    int copy_fd;
    sqlite3_int64 size; /* The file's size when it was locked. */
    GError *error;
} SourceFile;

static sqlite3_vfs source_vfs;
static sqlite3_vfs *base_vfs;
static size_t source_file_offset;
static thread_local bool was_clock_read;

static SourceFile *get_source_file(const sqlite3_file *file)
{
    return (SourceFile *)file->pMethods;
}

static sqlite3_file *get_main_file(sqlite3 *db)
{
    sqlite3_file *file = nullptr;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file;
}

static bool validate_fingerprint(SourceFile *source)
{
    if (source->expected_fingerprint != nullptr) {
        g_autofree char *fingerprint = file_fingerprint_compute(source->path, &(bool){false});
        source->is_modified |= g_strcmp0(fingerprint, source->expected_fingerprint) != 0;
    }
    return !source->is_modified;
}

/* Chooses the read mode under the shared lock, which keeps the WAL files from being deleted. */
static bool detect_read_mode(sqlite3_file *file)
{
    SourceFile *source = get_source_file(file);
    g_autofree char *shm_path = g_strconcat(source->path, "-shm", nullptr);
    uint8_t format_versions[VERSION_BYTES] = {};
    source->base_methods->xRead(file, format_versions, VERSION_BYTES, VERSION_OFFSET);
    do {
        struct stat wal_stat;
        bool has_wal = stat(sqlite3_filename_wal(source->path), &wal_stat) == 0;
        bool has_wal_frames = has_wal && wal_stat.st_size > 0;
        source->mode =
            format_versions[1] == VERSION_WAL || has_wal_frames ? MODE_WAL : MODE_ROLLBACK;
        if (source->mode == MODE_ROLLBACK || (has_wal && access(shm_path, F_OK) == 0))
            return true;
        /*
         * SQLite must create the -shm file. When running as root, SQLite assigns that file to the
         * database's owner.
         */
        if (has_wal_frames)
            return geteuid() == 0 || geteuid() == wal_stat.st_uid ||
                   source_request_set_error(
                       source->request, ERROR_IO,
                       "the database has a -wal file but no -shm file; open it once as its "
                       "owner to recover it",
                       nullptr, &source->error);
        source->mode = MODE_CHECKPOINTED;
        if (source->expected_fingerprint == nullptr)
            source->expected_fingerprint = file_fingerprint_compute_stable(source->path);
        if (source->expected_fingerprint != nullptr)
            return true;
        g_usleep(POLL_INTERVAL_US);
    } while (source_request_check(source->request, &source->error));
    return false;
}

static int lock_file(sqlite3_file *file, int level)
{
    SourceFile *source = get_source_file(file);
    int status = source->base_methods->xLock(file, level);
    if (status != SQLITE_OK || source->mode != MODE_UNLOCKED)
        return status;
    source->lock_time_us = g_get_monotonic_time();
    source->next_check_us = source->lock_time_us + CHECK_INTERVAL_US;
    if (validate_fingerprint(source) && detect_read_mode(file))
        return source->base_methods->xFileSize(file, &source->size);
    return SQLITE_IOERR_LOCK;
}

static void close_copy(SourceFile *source)
{
    if (source->copy_fd >= 0)
        close(source->copy_fd);
    source->copy_fd = -1;
}

static int unlock_file(sqlite3_file *file, int level)
{
    SourceFile *source = get_source_file(file);
    if (level == SQLITE_LOCK_NONE) {
        if (source->copy_fd < 0)
            validate_fingerprint(source);
        /*
         * A checkpoint need not update the change counter by which SQLite invalidates its page
         * cache, so the expected fingerprint is retained for the next transaction.
         */
        if (source->mode != MODE_CHECKPOINTED)
            g_clear_pointer(&source->expected_fingerprint, g_free);
        close_copy(source);
        source->mode = MODE_UNLOCKED;
        source->has_yielded_lock = false;
    }
    return source->base_methods->xUnlock(file, level);
}

static int read_copy(const SourceFile *source, uint8_t *bytes, int size, sqlite3_int64 offset)
{
    ssize_t read_size = pread(source->copy_fd, bytes, size, offset);
    if (read_size < 0)
        return SQLITE_IOERR_READ;
    memset(bytes + read_size, 0, size - read_size);
    return read_size == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int read_file(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    const SourceFile *source = get_source_file(file);
    int status = source->copy_fd >= 0 ? read_copy(source, bytes, size, offset)
                                      : source->base_methods->xRead(file, bytes, size, offset);
    if (source->mode == MODE_CHECKPOINTED && offset == 0 && size >= VERSION_OFFSET + VERSION_BYTES)
        memset((uint8_t *)bytes + VERSION_OFFSET, VERSION_ROLLBACK, VERSION_BYTES);
    return status;
}

static int close_file(sqlite3_file *file)
{
    SourceFile *source = get_source_file(file);
    close_copy(source);
    g_free(source->expected_fingerprint);
    g_clear_error(&source->error);
    file->pMethods = source->base_methods;
    return file->pMethods->xClose(file);
}

static int open_file([[maybe_unused]] sqlite3_vfs *vfs, const char *path, sqlite3_file *file,
                     int flags, int *output_flags)
{
    int status = base_vfs->xOpen(base_vfs, path, file, flags, output_flags);
    if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0)
        return status;
    SourceFile *source = (SourceFile *)((char *)file + source_file_offset);
    *source = (SourceFile){
        .methods = *file->pMethods, .base_methods = file->pMethods, .path = path, .copy_fd = -1};
    /* Version 2 of sqlite3_io_methods has no memory-mapped I/O, which would bypass read_file(). */
    source->methods.iVersion = MIN(source->methods.iVersion, 2);
    source->methods.xLock = lock_file;
    source->methods.xUnlock = unlock_file;
    source->methods.xRead = read_file;
    source->methods.xClose = close_file;
    file->pMethods = &source->methods;
    return SQLITE_OK;
}

static int read_clock([[maybe_unused]] sqlite3_vfs *vfs, sqlite3_int64 *now)
{
    was_clock_read = true;
    return base_vfs->xCurrentTimeInt64(base_vfs, now);
}

static void register_vfs(void)
{
    base_vfs = sqlite3_vfs_find(nullptr);
    constexpr size_t alignment = alignof(SourceFile);
    source_file_offset = (base_vfs->szOsFile + alignment - 1) / alignment * alignment;
    source_vfs = *base_vfs;
    source_vfs.zName = "fedmine-source";
    source_vfs.szOsFile = (int)(source_file_offset + sizeof(SourceFile));
    source_vfs.xOpen = open_file;
    source_vfs.xCurrentTimeInt64 = read_clock;
    sqlite3_vfs_register(&source_vfs, false);
}

const char *sqlite_vfs_get_name(void)
{
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, register_vfs);
    return source_vfs.zName;
}

bool sqlite_vfs_consume_clock_flag(void)
{
    bool was_read = was_clock_read;
    was_clock_read = false;
    return was_read;
}

void sqlite_vfs_set_request(sqlite3 *db, const SourceRequest *request)
{
    get_source_file(get_main_file(db))->request = request;
}

/*
 * Copies the database to a private temporary file. Reads through SQLite's file descriptor, because
 * closing a second descriptor would release this process's POSIX locks.
 */
static bool copy_file(sqlite3_file *file)
{
    SourceFile *source = get_source_file(file);
    const SourceRequest *request = source->request;
    TextCopy copy;
    if (!text_copy_start(&copy, request->endpoint->name, UINT64_MAX, request->budget,
                         &source->error))
        return false;
    source->copy_fd = copy.fd;
    g_autofree char *chunk = g_malloc(TEXT_FILE_CHUNK_BYTES);
    for (sqlite3_int64 offset = 0; offset < source->size; offset += TEXT_FILE_CHUNK_BYTES) {
        int size = (int)MIN(source->size - offset, TEXT_FILE_CHUNK_BYTES);
        if (source->base_methods->xRead(file, chunk, size, offset) != SQLITE_OK)
            return source_request_set_error(request, ERROR_IO, "cannot read the database file",
                                            nullptr, &source->error);
        if (!text_copy_write(&copy, chunk, size, &source->error))
            return false;
    }
    return validate_fingerprint(source);
}

static bool is_recently_modified(const char *path)
{
    struct stat file_stat;
    return stat(path, &file_stat) != 0 ||
           time(nullptr) - file_stat.st_mtime < RECENT_WRITE_THRESHOLD_S;
}

bool sqlite_vfs_yield_lock(sqlite3 *db)
{
    sqlite3_file *file = get_main_file(db);
    SourceFile *source = get_source_file(file);
    if (source->error != nullptr || source->is_modified)
        return false;
    int64_t now_us = g_get_monotonic_time();
    int64_t lock_duration_us = now_us - source->lock_time_us;
    if (source->mode == MODE_UNLOCKED || source->mode == MODE_WAL || now_us < source->next_check_us)
        return true;
    source->next_check_us = now_us + CHECK_INTERVAL_US;
    if (source->has_yielded_lock)
        return source->copy_fd >= 0 || validate_fingerprint(source);
    if (is_recently_modified(source->path) ||
        (source->expected_fingerprint == nullptr &&
         (source->expected_fingerprint = file_fingerprint_compute_stable(source->path)) ==
             nullptr)) {
        /*
         * Retain the lock until the query has run for the estimated duration of a copy, so that
         * short queries avoid the copy.
         */
        if (lock_duration_us < source->size / EXPECTED_COPY_BYTES_PER_US)
            return true;
        if (!copy_file(file))
            return false;
    }
    source->has_yielded_lock = true;
    if (source->mode == MODE_ROLLBACK)
        source->base_methods->xUnlock(file, SQLITE_LOCK_NONE);
    return true;
}

bool sqlite_vfs_validate_read(sqlite3 *db, GError **error)
{
    SourceFile *source = get_source_file(get_main_file(db));
    if (source->mode != MODE_UNLOCKED && source->copy_fd < 0)
        validate_fingerprint(source);
    if (source->error == nullptr)
        return !source->is_modified ||
               source_request_set_error(source->request, ERROR_BUSY,
                                        "the database was modified during the read", nullptr,
                                        error);
    g_propagate_error(error, g_error_copy(source->error));
    return false;
}
