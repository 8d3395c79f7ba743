#include "common/soap/http_put.h"

#include <inttypes.h>

#include "common/base/error.h"

static bool set_target_too_long_error(GError **error)
{
    return error_set(error, ERROR_BAD_REQUEST,
                     "the names and options exceed the limit of %d bytes in a URL; set the options "
                     "in the site's [dataset] section",
                     PUT_MAX_TARGET_BYTES);
}

const char *http_put_get_target(const Channel *channel, GError **error)
{
    const struct soap *soap = channel->soap;
    if (strlen(soap->path) <= PUT_MAX_TARGET_BYTES &&
        strlen(soap->endpoint) < sizeof soap->endpoint - 1)
        return soap->path;
    set_target_too_long_error(error);
    return nullptr;
}

static bool read_body_chunk(InputStream *input, const char **bytes, size_t *size, GError **error)
{
    PutBody *body = (PutBody *)input;
    struct soap *soap = body->channel->soap;
    uint64_t remaining_bytes =
        input->size < 0 ? UINT64_MAX : (uint64_t)input->size - body->received_bytes;
    bool has_more_bytes = remaining_bytes > 0;
    while (has_more_bytes && soap->bufidx >= soap->buflen)
        has_more_bytes = soap_recv(soap) == SOAP_OK;
    *size = 0;
    if (!has_more_bytes) {
        /* gSOAP returns the same status for the last chunk and for a broken connection. */
        const GError *failure = body->channel->stream->failure;
        return (failure == nullptr && (remaining_bytes == 0 || input->size < 0)) ||
               error_set(error, ERROR_BAD_REQUEST,
                         "the file was truncated after %" PRIu64 " bytes: %s", body->received_bytes,
                         failure != nullptr ? failure->message
                                            : "unexpected end of the request body");
    }
    *bytes = soap->buf + soap->bufidx;
    *size = MIN(remaining_bytes, soap->buflen - soap->bufidx);
    soap->bufidx += *size;
    body->received_bytes += *size;
    return true;
}

PutBody http_put_open_body(Channel *channel)
{
    const struct soap *soap = channel->soap;
    bool is_chunked = (soap->mode & SOAP_IO) == SOAP_IO_CHUNK;
    channel->read_limit_bytes = SIZE_MAX;
    return (PutBody){
        {read_body_chunk, is_chunked ? -1 : (int64_t)MIN(soap->length, INT64_MAX)}, channel, 0};
}

static bool send_request_head(SocketStream *stream, const PutEndpoint *endpoint, const char *target,
                              int64_t size)
{
    g_autofree char *host_and_path = g_strdup(strstr(endpoint->url, "://") + strlen("://"));
    if (g_str_has_suffix(host_and_path, "/"))
        host_and_path[strlen(host_and_path) - 1] = '\0';
    int host_length = (int)strcspn(host_and_path, "/");
    g_autoptr(GString) head = g_string_new(nullptr);
    g_string_printf(head, "PUT %s%s HTTP/1.1\r\nHost: %.*s\r\n", host_and_path + host_length,
                    target, host_length, host_and_path);
    if (endpoint->user != nullptr) {
        g_autofree char *user_and_password =
            g_strconcat(endpoint->user, ":", endpoint->password, nullptr);
        g_autofree char *encoded_credentials =
            g_base64_encode((const guchar *)user_and_password, strlen(user_and_password));
        g_string_append_printf(head, "Authorization: Basic %s\r\n", encoded_credentials);
    }
    if (size < 0)
        g_string_append(head, "Transfer-Encoding: chunked\r\n\r\n");
    else
        g_string_append_printf(head, "Content-Length: %" PRId64 "\r\n\r\n", size);
    return socket_stream_write(stream, head->str, head->len);
}

static bool send_chunk(SocketStream *stream, const char *bytes, size_t size)
{
    g_autofree char *chunk_header = g_strdup_printf("%zx\r\n", size);
    return socket_stream_write(stream, chunk_header, strlen(chunk_header)) &&
           socket_stream_write(stream, bytes, size) && socket_stream_write(stream, "\r\n", 2);
}

bool http_put_send(SocketStream *stream, const PutEndpoint *endpoint, const char *target,
                   InputStream *body, GError **error)
{
    if (strlen(target) > PUT_MAX_TARGET_BYTES)
        return set_target_too_long_error(error);
    bool is_sending = send_request_head(stream, endpoint, target, body->size);
    while (is_sending && socket_stream_is_idle(stream)) {
        const char *bytes = "";
        size_t size = 0;
        if (!body->read_chunk(body, &bytes, &size, error))
            return false;
        is_sending = body->size < 0 ? send_chunk(stream, bytes, size)
                                    : socket_stream_write(stream, bytes, size);
        is_sending &= size > 0;
    }
    return true;
}
