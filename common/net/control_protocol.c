#include "common/net/control_protocol.h"

#include "common/base/error.h"

bool control_protocol_send(SocketStream *stream, const char *const *fields)
{
    uint32_t size = 0;
    g_autoptr(GString) message = g_string_new_len((const char *)&size, sizeof size);
    for (; *fields != nullptr; fields++)
        g_string_append_len(message, *fields, (gssize)strlen(*fields) + 1);
    if (message->len - sizeof size > CONTROL_MESSAGE_MAX_BYTES)
        return socket_stream_fail(stream, ERROR_BAD_REQUEST,
                                  "the control message exceeds the limit of %d bytes",
                                  CONTROL_MESSAGE_MAX_BYTES);
    size = GUINT32_TO_BE((uint32_t)(message->len - sizeof size));
    memcpy(message->str, &size, sizeof size);
    return socket_stream_write(stream, message->str, message->len);
}

bool control_protocol_reject(SocketStream *stream, const GError *reason)
{
    return control_protocol_send(
        stream, (const char *[]){"refused", error_get_code_name(reason), reason->message, nullptr});
}

static bool read_exact_bytes(SocketStream *stream, void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size && stream->failure == nullptr;)
        offset += socket_stream_read(stream, (char *)bytes + offset, size - offset);
    return stream->failure == nullptr;
}

GStrv control_protocol_receive(SocketStream *stream)
{
    uint32_t size = 0;
    if (!read_exact_bytes(stream, &size, sizeof size))
        return nullptr;
    size = GUINT32_FROM_BE(size);
    g_autofree char *bytes = size <= CONTROL_MESSAGE_MAX_BYTES ? g_try_malloc(size) : nullptr;
    if (bytes == nullptr || !read_exact_bytes(stream, bytes, size) || bytes[size - 1] != '\0') {
        socket_stream_fail(stream, ERROR_PROTOCOL,
                           "malformed control message between a site and its proxy");
        return nullptr;
    }
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    for (const char *field = bytes; field < bytes + size; field += strlen(field) + 1)
        g_strv_builder_add(fields, field);
    return g_strv_builder_end(fields);
}

GStrv control_protocol_request(SocketStream *stream, const char *const *fields,
                               unsigned min_reply_fields, GError **error)
{
    g_auto(GStrv) reply =
        control_protocol_send(stream, fields) ? control_protocol_receive(stream) : nullptr;
    if (reply == nullptr)
        g_propagate_error(error, g_error_copy(stream->failure));
    else if (g_str_equal(reply[0], "ok") && g_strv_length(reply) > min_reply_fields)
        return g_strdupv(reply + 1);
    else if (g_str_equal(reply[0], "refused") && g_strv_length(reply) == 3)
        error_set(error, error_code_from_name(reply[1]), "refused: %s", reply[2]);
    else
        error_set(error, ERROR_PROTOCOL,
                  "malformed reply to a control message: unknown status or wrong number of fields");
    return nullptr;
}
