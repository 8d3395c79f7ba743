#include "agent/streams/log_tailer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/streams/admission_control.h"
#include "common/append/event_lines.h"
#include "common/base/error.h"
#include "common/base/log.h"

enum {
    POLL_INTERVAL_US = 100000,
    /* A program continues to write to a renamed log until it is signalled to reopen the file. */
    ROTATION_GRACE_US = 1000000,
    FINGERPRINT_BYTES = 4096,
    MAX_LOGGED_LINES = 10,
};

typedef struct {
    Stream *stream;
    const char *path;
    int fd;
    FilePosition position;
    char *read_buffer; /* Read buffer of EVENT_LINE_MAX_BYTES. */
    /* True if the file has been rotated, so that its last line needs no line feed. */
    bool is_rotated;
} LogTailer;

static bool set_read_error(const LogTailer *tailer, GError **error)
{
    return error_set(error, ERROR_IO, "cannot read %s: %s", tailer->path, g_strerror(errno));
}

static uint64_t compute_fingerprint(int fd, uint64_t offset)
{
    char fingerprint_input[2 * FINGERPRINT_BYTES] = {0};
    size_t size = MIN(offset, FINGERPRINT_BYTES);
    bool is_complete =
        pread(fd, fingerprint_input, size, 0) == (ssize_t)size &&
        pread(fd, fingerprint_input + size, size, (off_t)(offset - size)) == (ssize_t)size;
    return XXH3_64bits(fingerprint_input, is_complete ? 2 * size : 0);
}

static bool matches_position(int fd, const FilePosition *position)
{
    struct stat file_stat;
    return fstat(fd, &file_stat) == 0 && S_ISREG(file_stat.st_mode) &&
           (uint64_t)file_stat.st_size >= position->offset &&
           compute_fingerprint(fd, position->offset) == position->fingerprint;
}

static int open_log(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/*
 * Returns the files in the directory of `path` whose names extend its name with a rotation suffix.
 */
static GPtrArray *list_rotated_paths(const char *path)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *base_name = g_path_get_basename(path);
    g_autoptr(GDir) directory_stream = g_dir_open(directory, 0, nullptr);
    for (const char *name = nullptr;
         directory_stream != nullptr && (name = g_dir_read_name(directory_stream)) != nullptr;) {
        const char *suffix = g_str_has_prefix(name, base_name) ? name + strlen(base_name) : "";
        if (*suffix != '\0' && suffix[strspn(suffix, ".-_0123456789")] == '\0')
            g_ptr_array_add(paths, g_build_filename(directory, name, nullptr));
    }
    return paths;
}

/*
 * Opens the log file that matches `tailer->position`, even if the file was renamed, or else a copy
 * of that file. Returns -1 if neither exists.
 */
static int open_file_at_position(const LogTailer *tailer)
{
    g_autoptr(GPtrArray) paths = list_rotated_paths(tailer->path);
    g_ptr_array_add(paths, g_strdup(tailer->path));
    int matching_fd = -1;
    for (guint i = 0; i < paths->len; i++) {
        int fd = open_log(paths->pdata[i]);
        struct stat file_stat;
        bool is_match =
            fd >= 0 && matches_position(fd, &tailer->position) && fstat(fd, &file_stat) == 0;
        bool is_same_inode = is_match && file_stat.st_ino == tailer->position.inode;
        bool is_copy =
            is_match && matching_fd < 0 && i + 1 < paths->len && tailer->position.offset > 0;
        int unused_fd = is_same_inode || is_copy ? matching_fd : fd;
        matching_fd = is_same_inode || is_copy ? fd : matching_fd;
        if (unused_fd >= 0)
            close(unused_fd);
    }
    return matching_fd;
}

static int64_t get_mtime_ns(const struct stat *file_stat)
{
    return file_stat->st_mtim.tv_sec * INT64_C(1000000000) + file_stat->st_mtim.tv_nsec;
}

/*
 * Opens the next log file. After several rotations, the intermediate files are opened first, unless
 * `previous_mtime_ns` is zero.
 */
static int open_next_log(const LogTailer *tailer, uint64_t previous_inode,
                         int64_t previous_mtime_ns)
{
    g_autoptr(GPtrArray) paths = list_rotated_paths(tailer->path);
    const char *next_path = tailer->path;
    int64_t next_mtime_ns = INT64_MAX;
    for (guint i = 0; previous_mtime_ns != 0 && i < paths->len; i++) {
        struct stat file_stat;
        if (stat(paths->pdata[i], &file_stat) == 0 && file_stat.st_ino != previous_inode &&
            get_mtime_ns(&file_stat) > previous_mtime_ns &&
            get_mtime_ns(&file_stat) < next_mtime_ns) {
            next_path = paths->pdata[i];
            next_mtime_ns = get_mtime_ns(&file_stat);
        }
    }
    return open_log(next_path);
}

static void switch_file(LogTailer *tailer, int fd, bool should_rewind)
{
    struct stat file_stat = {0};
    if (tailer->fd >= 0)
        close(tailer->fd);
    tailer->fd = fd;
    tailer->is_rotated = false;
    if (fstat(fd, &file_stat) == 0 && should_rewind)
        tailer->position =
            (FilePosition){file_stat.st_ino, .fingerprint = compute_fingerprint(fd, 0),
                           .header = tailer->position.header};
}

/* Ensures that the open file of `tailer` matches its saved position. */
static bool locate_file(LogTailer *tailer, GError **error)
{
    if (tailer->fd >= 0 && matches_position(tailer->fd, &tailer->position))
        return true;
    int fd = tailer->position.inode != 0 ? open_file_at_position(tailer) : -1;
    bool is_file_missing = fd < 0;
    /*
     * If a log was truncated while open, a newer rotated file may be an incomplete copy of it, so
     * rotated files are skipped.
     */
    fd = is_file_missing ? open_next_log(tailer, 0, tailer->fd < 0 ? tailer->position.mtime_ns : 0)
                         : fd;
    if (fd < 0)
        return set_read_error(tailer, error);
    if (is_file_missing && tailer->position.offset > 0)
        log_error("stream %s: any lines of %s after line %" G_GUINT64_FORMAT
                  " are lost; continuing from the start of the next file",
                  tailer->stream->name, tailer->path, tailer->position.n_lines);
    switch_file(tailer, fd, is_file_missing);
    return matches_position(fd, &tailer->position) ||
           error_set(error, ERROR_IO, "%s is not a regular file", tailer->path);
}

/*
 * Restores the header saved in `position`. A program whose log is truncated externally writes no
 * new header, so the saved header may still apply.
 */
static bool restore_header(const FilePosition *position, EventLines *lines, GError **error)
{
    if (position->header == nullptr || !event_lines_needs_header(lines))
        return true;
    bool is_new_file = position->n_lines == 0;
    bool is_valid =
        event_lines_add(lines, cell_from_string(position->header), is_new_file ? nullptr : error);
    if (is_new_file)
        event_lines_expect_header(lines);
    return is_valid || is_new_file;
}

static bool is_offset_mid_line(const LogTailer *tailer)
{
    char last_byte = '\n';
    return tailer->position.n_lines > 0 &&
           pread(tailer->fd, &last_byte, 1, (off_t)tailer->position.offset - 1) == 1 &&
           last_byte != '\n';
}

/*
 * Parses `size` bytes of the read buffer. An invalid line is counted and skipped, because a log
 * cannot be corrected. An invalid header is an error.
 */
static bool parse_lines(const LogTailer *tailer, size_t size, EventLines *lines,
                        FilePosition *position, uint64_t *n_invalid_lines, GError **error)
{
    const char *end = tailer->read_buffer + size;
    bool is_skipping_line = is_offset_mid_line(tailer);
    const char *cursor = tailer->read_buffer;
    /*
     * A writer without O_APPEND continues at its previous offset after a truncation, which leaves a
     * sparse region of zero bytes.
     */
    for (; position->n_lines == 0 && cursor < end && *cursor == '\0'; cursor++)
        position->offset++;
    for (; cursor < end; is_skipping_line = false) {
        const char *line_end = memchr(cursor, '\n', (size_t)(end - cursor));
        Cell line = {cursor, (size_t)((line_end != nullptr ? line_end : end) - cursor)};
        if (line_end == nullptr && line.length < EVENT_LINE_MAX_BYTES &&
            !(tailer->is_rotated && size < EVENT_LINE_MAX_BYTES))
            break;
        cursor += line.length + (line_end != nullptr);
        position->offset += line.length + (line_end != nullptr);
        position->n_lines += !is_skipping_line;
        g_autoptr(GError) failure = nullptr;
        if (is_skipping_line || event_lines_add(lines, line, &failure))
            continue;
        error_strip_data_lines(failure);
        g_prefix_error(&failure, "%s, line %" G_GUINT64_FORMAT ": ", tailer->path,
                       position->n_lines);
        if (event_lines_needs_header(lines)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (++*n_invalid_lines <= MAX_LOGGED_LINES)
            log_warning("stream %s: skipped %s", tailer->stream->name, failure->message);
    }
    return true;
}

/* Commits the next complete lines, if there are any. */
static bool commit_lines(LogTailer *tailer, GError **error)
{
    Stream *stream = tailer->stream;
    g_autoptr(Budget) budget = budget_new(stream->streams->memory_limit_bytes, 0);
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_autoptr(EventLines) lines = event_lines_new(&stream->rules->format, writer, error);
    if (lines == nullptr || !restore_header(&tailer->position, lines, error))
        return false;
    FilePosition position = tailer->position;
    ssize_t size =
        pread(tailer->fd, tailer->read_buffer, EVENT_LINE_MAX_BYTES, (off_t)position.offset);
    struct stat file_stat;
    if (size < 0 || fstat(tailer->fd, &file_stat) != 0)
        return set_read_error(tailer, error);
    position.mtime_ns = get_mtime_ns(&file_stat);
    PendingAppend append = {.file_position = &position};
    if (!parse_lines(tailer, (size_t)size, lines, &position, &append.n_invalid_lines, error))
        return false;
    position.fingerprint = compute_fingerprint(tailer->fd, position.offset);
    g_autofree char *header = position.header = g_strdup(event_lines_get_header(lines));
    /* The file may have been truncated and rewritten since it was located. */
    if (position.offset == tailer->position.offset ||
        !matches_position(tailer->fd, &tailer->position))
        return true;
    g_autoptr(EventBatch) batch = batch_writer_finish(writer, error);
    if (batch == nullptr || !admission_control_append(stream->streams, stream->name, &batch->bytes,
                                                      &append, budget, error))
        return false;
    g_free(tailer->position.header);
    tailer->position = position;
    tailer->position.header = g_steal_pointer(&header);
    return true;
}

/*
 * Processes new lines or a rotation. Sets `*has_pending_input` if the caller should poll again
 * without sleeping.
 */
static bool poll_log(LogTailer *tailer, bool *has_pending_input, GError **error)
{
    struct stat open_file_stat;
    struct stat current_file_stat;
    if (!locate_file(tailer, error))
        return false;
    /* Call stat() before fstat(), or lines written just before a rotation would be missed. */
    bool has_newer_file =
        stat(tailer->path, &current_file_stat) == 0 && current_file_stat.st_size > 0;
    if (fstat(tailer->fd, &open_file_stat) != 0)
        return set_read_error(tailer, error);
    uint64_t offset = tailer->position.offset;
    bool has_unread_data = (uint64_t)open_file_stat.st_size > offset;
    if (has_unread_data && !commit_lines(tailer, error))
        return false;
    *has_pending_input = tailer->position.offset != offset;
    if (*has_pending_input || !has_newer_file ||
        current_file_stat.st_ino == open_file_stat.st_ino ||
        llabs(g_get_real_time() - get_mtime_ns(&open_file_stat) / 1000) < ROTATION_GRACE_US)
        return true;
    tailer->is_rotated = true;
    if (has_unread_data)
        return true;
    int fd = open_next_log(tailer, open_file_stat.st_ino, get_mtime_ns(&open_file_stat));
    if (fd < 0)
        return set_read_error(tailer, error);
    switch_file(tailer, fd, true);
    *has_pending_input = true;
    return true;
}

static bool load_position(LogTailer *tailer, GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(tailer->stream->streams->store, STORE_READ);
    tailer->position = stream_store_load_position(transaction, tailer->stream->name);
    return store_check_status(transaction, error);
}

void log_tailer_run(Stream *stream)
{
    g_autofree char *read_buffer = g_try_malloc(EVENT_LINE_MAX_BYTES);
    while (read_buffer == nullptr && registry_sleep(stream->streams, POLL_INTERVAL_US))
        read_buffer = g_try_malloc(EVENT_LINE_MAX_BYTES);
    g_autofree char *last_error_message = nullptr;
    LogTailer tailer = {stream, stream->rules->tailed_log_path, -1, .read_buffer = read_buffer};
    bool is_loaded = false;
    for (bool has_pending_input = true;
         registry_sleep(stream->streams, has_pending_input ? 0 : POLL_INTERVAL_US);) {
        g_autoptr(GError) failure = nullptr;
        has_pending_input = false;
        is_loaded = is_loaded || load_position(&tailer, &failure);
        if (is_loaded && poll_log(&tailer, &has_pending_input, &failure))
            g_clear_pointer(&last_error_message, g_free);
        bool is_stalled =
            failure != nullptr && !g_error_matches(failure, FEDMINE_ERROR, ERROR_BUSY);
        /* Look the stream up by name, because a removal replaces it with a new Stream. */
        streams_find(stream->streams, stream->name)->is_stalled = is_stalled;
        if (!is_stalled || g_strcmp0(last_error_message, failure->message) == 0)
            continue;
        g_free(last_error_message);
        last_error_message = g_strdup(failure->message);
        error_strip_data_lines(failure);
        log_warning("stream %s: %s; retrying", stream->name, failure->message);
    }
    if (tailer.fd >= 0)
        close(tailer.fd);
    g_free(tailer.position.header);
}
