/*
 * client/cli/output.h: writes to standard output, or to a file that is replaced atomically once the
 * result is complete.
 */
#pragma once

#include "common/base/budget.h"
#include "common/formats/byte_sink.h"

typedef struct Output Output;

/* Opens `path`; nullptr or "-" selects standard output. Devices and pipes are written directly. */
[[nodiscard]] Output *output_open(const char *path, const Budget *budget, GError **error);

/* Returns whether `output` would replace the existing file at `path`. */
bool output_is_same_file(const Output *output, const char *path);

/*
 * Fails with ERROR_BAD_REQUEST if `output` would replace the file at `path`, which may be nullptr.
 */
bool output_check_not_input(const Output *output, const char *path, GError **error);

int output_get_fd(const Output *output);
FileSink *output_get_file(Output *output);
ByteSink output_get_sink(Output *output);

/*
 * Renames the temporary file to the target path. Without this call, output_free() leaves the
 * existing file unchanged.
 */
bool output_commit(Output *output, GError **error);

void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

/*
 * Writes `bytes` to `path`, as output_open() interprets it. A regular file is synced to disk before
 * the function returns.
 */
bool output_write_and_sync(const char *path, const Buffer *bytes, GError **error);
