#include "common/formats/byte_sink.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/error.h"

bool file_sink_set_error(const FileSink *file, GError **error)
{
    return error_set(error, ERROR_IO, "cannot write to %s: %s", file->name, g_strerror(errno));
}

static bool write_to_file(void *context, const void *bytes, size_t size, GError **error)
{
    const FileSink *file = context;
    for (size_t offset = 0; offset < size;) {
        if (!budget_check(file->budget, error))
            return false;
        ssize_t bytes_written = write(file->fd, (const char *)bytes + offset, size - offset);
        if (bytes_written < 0 && errno != EINTR)
            return file_sink_set_error(file, error);
        offset += (size_t)MAX(bytes_written, 0);
    }
    return true;
}

ByteSink byte_sink_from_file(FileSink *file)
{
    return (ByteSink){write_to_file, file};
}

static bool append_to_buffer(void *context, const void *bytes, size_t size, GError **error)
{
    Buffer *buffer = context;
    buffer_append(buffer, bytes, size);
    return budget_check(buffer->budget, error);
}

ByteSink byte_sink_from_buffer(Buffer *buffer)
{
    return (ByteSink){append_to_buffer, buffer};
}
