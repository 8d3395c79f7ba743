#include "client/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/interrupt.h"
#include "common/base/directory.h"
#include "common/base/error.h"

struct Output {
    FileSink file;
    /*
     * The destination path and the temporary file's path. Both are nullptr if the output is written
     * without a temporary file.
     */
    char *target_path, *temporary_path;
    /* The status of the existing target file; zeroed if the target file does not exist. */
    struct stat existing_stat;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool open_temporary_file(Output *output, const char *path, bool file_exists)
{
    if (file_exists && access(path, W_OK) != 0)
        return false;
    /* A symbolic link is preserved, and its target is replaced. */
    output->target_path = file_exists ? realpath(path, nullptr) : g_strdup(path);
    if (output->target_path == nullptr)
        return false;
    g_autofree char *directory = g_path_get_dirname(output->target_path);
    g_autofree char *temporary_path = g_build_filename(directory, ".fedmine-XXXXXX", nullptr);
    output->file.fd =
        g_mkstemp_full(temporary_path, O_WRONLY | O_CLOEXEC, file_exists ? 0600 : 0666);
    if (output->file.fd < 0)
        return false;
    output->temporary_path = g_steal_pointer(&temporary_path);
    interrupt_set_cleanup_path(output->temporary_path);
    if (!file_exists)
        return true;
    /*
     * If the file's group cannot be preserved, the group permissions are cleared, so that a
     * different group does not gain access.
     */
    mode_t mode = output->existing_stat.st_mode & 0777;
    if (fchown(output->file.fd, output->existing_stat.st_uid, output->existing_stat.st_gid) != 0 &&
        fchown(output->file.fd, (uid_t)-1, output->existing_stat.st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG;
    return fchmod(output->file.fd, mode) == 0;
}

static bool open_path(Output *output, const char *path)
{
    bool file_exists = stat(path, &output->existing_stat) == 0;
    struct stat stdout_stat;
    /* /dev/stdout may resolve to a file that the shell is appending to. */
    if (file_exists && fstat(STDOUT_FILENO, &stdout_stat) == 0 &&
        is_same_file(&output->existing_stat, &stdout_stat))
        return true;
    if (!file_exists || S_ISREG(output->existing_stat.st_mode))
        return open_temporary_file(output, path, file_exists);
    output->file.fd = open(path, O_WRONLY | O_CLOEXEC);
    return output->file.fd >= 0;
}

Output *output_open(const char *path, const Budget *budget, GError **error)
{
    bool is_stdout = path == nullptr || g_str_equal(path, "-");
    g_autoptr(Output) output = g_new(Output, 1);
    *output = (Output){.file = {is_stdout ? "standard output" : path, budget, STDOUT_FILENO}};
    if (is_stdout || open_path(output, path))
        return g_steal_pointer(&output);
    file_sink_set_error(&output->file, error);
    return nullptr;
}

bool output_is_same_file(const Output *output, const char *path)
{
    struct stat path_stat;
    return output->target_path != nullptr && path != nullptr && stat(path, &path_stat) == 0 &&
           is_same_file(&output->existing_stat, &path_stat);
}

bool output_check_not_input(const Output *output, const char *path, GError **error)
{
    return !output_is_same_file(output, path) ||
           error_set(error, ERROR_BAD_REQUEST, "--output would replace %s, which is an input",
                     path);
}

int output_get_fd(const Output *output)
{
    return output->file.fd;
}

FileSink *output_get_file(Output *output)
{
    return &output->file;
}

ByteSink output_get_sink(Output *output)
{
    return byte_sink_from_file(&output->file);
}

bool output_commit(Output *output, GError **error)
{
    if (output->temporary_path == nullptr)
        return true;
    /* Network file systems report a full disk only on close(). */
    int close_status = close(output->file.fd);
    output->file.fd = -1;
    if (close_status != 0 || rename(output->temporary_path, output->target_path) != 0)
        return file_sink_set_error(&output->file, error);
    interrupt_set_cleanup_path(nullptr);
    g_clear_pointer(&output->temporary_path, g_free);
    return true;
}

bool output_write_and_sync(const char *path, const Buffer *bytes, GError **error)
{
    g_autoptr(Output) output = output_open(path, bytes->budget, error);
    if (output == nullptr ||
        !output_get_sink(output).write(&output->file, bytes->data, bytes->size, error))
        return false;
    if (output->temporary_path == nullptr)
        return true;
    g_autofree char *directory = g_path_get_dirname(output->target_path);
    return (fsync(output->file.fd) == 0 || file_sink_set_error(&output->file, error)) &&
           output_commit(output, error) &&
           (directory_sync(directory) || file_sink_set_error(&output->file, error));
}

void output_free(Output *output)
{
    if (output == nullptr)
        return;
    if (output->file.fd >= 0 && output->file.fd != STDOUT_FILENO)
        close(output->file.fd);
    if (output->temporary_path != nullptr)
        unlink(output->temporary_path);
    interrupt_set_cleanup_path(nullptr);
    g_free(output->temporary_path);
    g_free(output->target_path);
    g_free(output);
}
