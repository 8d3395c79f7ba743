#include "agent/daemon/standard_output.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/error.h"

static bool write_stdout([[maybe_unused]] void *context, const void *bytes, size_t size,
                         GError **error)
{
    return (fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0) ||
           error_set(error, ERROR_IO, "cannot write to standard output: %s", g_strerror(errno));
}

const ByteSink stdout_sink = {write_stdout, nullptr};
