#include "common/soap/channel.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/crypto/secret.h"

enum {
    /*
     * Without these flags, gSOAP corrupts non-Latin text, parses a missing number as 0, and tracks
     * id/href references.
     */
    COMMON_MODE = SOAP_IO_KEEPALIVE | SOAP_C_UTFSTRING | SOAP_XML_TREE,
    INPUT_MODE = COMMON_MODE | SOAP_XML_STRICT,
    OUTPUT_MODE = COMMON_MODE | SOAP_IO_BUFFER,
    MAX_DEPTH = 64,
    MAX_ELEMENT_OCCURRENCES = 1000000,
};

static bool is_at_end_of_body(const Channel *channel)
{
    return channel->has_content_length && channel->unread_bytes == 0;
}

static size_t receive_bytes(struct soap *soap, char *bytes, size_t capacity)
{
    Channel *channel = soap->user;
    if (is_at_end_of_body(channel))
        return 0;
    if (channel->has_content_length)
        capacity = MIN(capacity, channel->unread_bytes);
    channel->has_exceeded_limit = channel->read_limit_bytes == 0;
    size_t size =
        channel->has_exceeded_limit
            ? 0
            : socket_stream_read(channel->stream, bytes, MIN(capacity, channel->read_limit_bytes));
    channel->read_limit_bytes -= size;
    channel->unread_bytes -= channel->has_content_length ? size : 0;
    return size;
}

static size_t receive_utf16(struct soap *soap, char *bytes, size_t capacity)
{
    return utf16_reader_read(((Channel *)soap->user)->utf16_reader, bytes, capacity);
}

/*
 * Parses the HTTP headers and records Content-Length, because gSOAP ends a message where the XML
 * ends, regardless of Content-Length.
 */
static int parse_http_head(struct soap *soap)
{
    Channel *channel = soap->user;
    int status = channel->parse_http_head(soap);
    channel->has_content_length = soap->length > 0 && (soap->imode & SOAP_IO) != SOAP_IO_CHUNK;
    channel->unread_bytes = soap->length - MIN(soap->length, soap->buflen - soap->bufidx);
    return status;
}

static int send_bytes(struct soap *soap, const char *bytes, size_t size)
{
    Channel *channel = soap->user;
    channel->sent_bytes += size;
    return socket_stream_write(channel->stream, bytes, size) ? SOAP_OK : SOAP_EOF;
}

static int ignore_close_request([[maybe_unused]] struct soap *soap)
{
    return SOAP_OK;
}

/*
 * Never called. Setting this callback stops gSOAP from scanning each attachment for the MIME
 * boundary, which is random and so does not occur in the attachment.
 */
static size_t read_mime_stub([[maybe_unused]] struct soap *soap, [[maybe_unused]] void *handle,
                             [[maybe_unused]] char *bytes, [[maybe_unused]] size_t size)
{
    return 0;
}

Channel *channel_new(void *owner)
{
    /*
     * SocketStream handles TLS, so gSOAP's TLS initialization, which takes two milliseconds, is
     * skipped.
     */
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, soap_ssl_noinit);
    struct soap *soap = g_try_new(struct soap, 1);
    if (soap == nullptr)
        return nullptr;
    Channel *channel = g_new0(Channel, 1);
    soap_init2(soap, INPUT_MODE, OUTPUT_MODE);
    soap_set_namespaces(soap, namespaces);
    soap->user = channel;
    channel->parse_http_head = soap->fparse;
    soap->fparse = parse_http_head;
    soap->actor = SOAP12_NAMESPACE "/role/ultimateReceiver";
    soap->fsend = send_bytes;
    soap->fopen = nullptr;
    soap->fpoll = nullptr;
    soap->fclose = ignore_close_request;
    soap->fmimeread = read_mime_stub;
    soap->encodingStyle = nullptr;
    soap->maxlevel = MAX_DEPTH;
    soap->maxoccurs = MAX_ELEMENT_OCCURRENCES;
    soap->recv_maxlength = 0;
    channel->soap = soap;
    channel->owner = owner;
    return channel;
}

void channel_free(Channel *channel)
{
    if (channel == nullptr)
        return;
    channel_reset(channel, nullptr);
    soap_done(channel->soap);
    g_free(channel->soap);
    g_free(channel);
}

void channel_reset(Channel *channel, SocketStream *stream)
{
    struct soap *soap = channel->soap;
    /* soap_end() scans gSOAP's hash tables, and a channel without a stream has nothing to free. */
    if (channel->stream != nullptr || soap->alist != nullptr)
        soap_end(soap);
    soap_clr_mime(soap);
    soap->socket = stream != nullptr ? stream->fd : SOAP_INVALID_SOCKET;
    soap->imode = INPUT_MODE;
    soap->mode = soap->omode = OUTPUT_MODE;
    soap->keep_alive = -1;
    soap->bufidx = soap->buflen = 0;
    soap->error = SOAP_OK;
    soap->status = 0;
    soap->http_content = soap->http_extra_header = nullptr;
    soap->frecv = receive_bytes;
    utf16_reader_free(channel->utf16_reader);
    *channel = (Channel){.soap = soap,
                         .stream = stream,
                         .owner = channel->owner,
                         .parse_http_head = channel->parse_http_head};
}

struct fm__Packed *channel_attach(Channel *channel, const void *bytes, size_t size)
{
    static const struct fm__Packed attachment_reference = {
        .bytes = "<xop:Include xmlns:xop=\"http://www.w3.org/2004/08/xop/include\" "
                 "href=\"cid:packed@fedmine\"/>"};
    struct fm__Packed *packed =
        soap_types_copy(channel->soap, &attachment_reference, sizeof attachment_reference);
    packed->size = (LONG64)size;
    channel->attachment = size > 0 ? bytes : "";
    channel->attachment_size = size;
    return packed;
}

static bool add_attachment(Channel *channel)
{
    g_autofree char *mime_boundary = secret_generate_token();
    soap_set_mime(channel->soap, mime_boundary, "<envelope@fedmine>");
    channel->soap->omode |= SOAP_ENC_MTOM;
    return soap_set_mime_attachment(channel->soap, channel->attachment, channel->attachment_size,
                                    SOAP_MIME_BINARY, "application/octet-stream",
                                    "<packed@fedmine>", nullptr, nullptr) == SOAP_OK;
}

static bool put_header(struct soap *soap)
{
    const char *xml = ((const Channel *)soap->user)->header_xml;
    return xml == nullptr ||
           soap_send3(soap, "<SOAP-ENV:Header>", xml, "</SOAP-ENV:Header>") == SOAP_OK;
}

static bool put_envelope(struct soap *soap, int type, const void *body)
{
    return soap_envelope_begin_out(soap) == SOAP_OK && put_header(soap) &&
           soap_body_begin_out(soap) == SOAP_OK &&
           (type == SOAP_TYPE_SOAP_ENV__Fault
                ? soap_putfault(soap)
                : soap_putelement(soap, body, nullptr, 0, type)) == SOAP_OK &&
           soap_body_end_out(soap) == SOAP_OK && soap_envelope_end_out(soap) == SOAP_OK;
}

bool channel_send(Channel *channel, const char *url, int http_status, int type, const void *body)
{
    struct soap *soap = channel->soap;
    soap_clr_mime(soap);
    soap->mode = soap->omode = OUTPUT_MODE;
    soap->error = SOAP_OK;
    soap->action = nullptr;
    soap->http_content = nullptr;
    if (url != nullptr || soap->version == 0)
        soap_set_version(soap, 1);
    if (type != SOAP_TYPE_SOAP_ENV__Fault && channel->attachment != nullptr &&
        !add_attachment(channel))
        return false;
    /* The first pass only computes the message length. */
    return soap_begin_count(soap) == SOAP_OK && put_envelope(soap, type, body) &&
           soap_end_count(soap) == SOAP_OK &&
           (url != nullptr ? soap_connect(soap, url, "") : soap_response(soap, http_status)) ==
               SOAP_OK &&
           put_envelope(soap, type, body) && soap_end_send(soap) == SOAP_OK;
}

bool channel_has_soap12_media_type(const Channel *channel)
{
    const char *media_type = channel->soap->http_content;
    return media_type != nullptr && strcasestr(media_type, "application/soap+xml") != nullptr;
}

static bool select_encoding(Channel *channel)
{
    struct soap *soap = channel->soap;
    if ((soap->mode & (SOAP_ENC_MIME | SOAP_ENC_DIME | SOAP_ENC_ZLIB)) != 0 ||
        !utf16_reader_detect(soap))
        return true;
    channel->utf16_reader = utf16_reader_new(soap);
    if (channel->utf16_reader == nullptr) {
        soap->error = SOAP_EOM;
        return false;
    }
    soap->frecv = receive_utf16;
    return true;
}

/*
 * Reads the start tag of the envelope. The tag is checked first, because soap_envelope_begin_in()
 * would replace the cause of a failure with the HTTP status.
 */
static bool receive_envelope_start(Channel *channel)
{
    struct soap *soap = channel->soap;
    if (soap_peek_element(soap) != SOAP_OK)
        return false;
    if (soap_match_tag(soap, soap->tag, "SOAP-ENV:Envelope") != SOAP_OK) {
        soap->error = SOAP_VERSIONMISMATCH;
        return false;
    }
    channel->has_envelope = soap_envelope_begin_in(soap) == SOAP_OK;
    return channel->has_envelope;
}

bool channel_receive_head(Channel *channel)
{
    struct soap *soap = channel->soap;
    return soap_begin_recv(soap) == SOAP_OK && select_encoding(channel) &&
           receive_envelope_start(channel) && soap_recv_header(soap) == SOAP_OK &&
           soap_body_begin_in(soap) == SOAP_OK;
}

void *channel_receive_body(Channel *channel, int *type)
{
    struct soap *soap = channel->soap;
    void *body = nullptr;
    if (soap_peek_element(soap) != SOAP_OK)
        return nullptr;
    if (soap_match_tag(soap, soap->tag, "SOAP-ENV:Fault") == SOAP_OK) {
        *type = SOAP_TYPE_SOAP_ENV__Fault;
        body = soap_getfault(soap) == SOAP_OK ? soap->fault : nullptr;
    } else if (soap_match_tag(soap, soap->tag, "site:Step") == SOAP_OK) {
        /* Steps are the most frequent messages, and soap_getelement() tries each type in turn. */
        *type = SOAP_TYPE__site__Step;
        body = soap_in__site__Step(soap, nullptr, nullptr, nullptr);
    } else if (soap_match_tag(soap, soap->tag, "site:StepResponse") == SOAP_OK) {
        *type = SOAP_TYPE__site__StepResponse;
        body = soap_in__site__StepResponse(soap, nullptr, nullptr, nullptr);
    } else {
        body = soap_getelement(soap, nullptr, type);
    }
    if (body == nullptr || soap_body_end_in(soap) != SOAP_OK ||
        soap_envelope_end_in(soap) != SOAP_OK)
        return nullptr;
    return body;
}

bool channel_receive_end(Channel *channel)
{
    struct soap *soap = channel->soap;
    if (soap_end_recv(soap) != SOAP_OK)
        return false;
    if (channel->utf16_reader != nullptr)
        utf16_reader_finish(channel->utf16_reader);
    /*
     * Unread bytes of the body would be parsed as the next message. Behind a reverse proxy, that
     * would let a client forge a request with the proxy's forwarded headers.
     */
    while (channel->has_content_length && receive_bytes(soap, soap->buf, sizeof soap->buf) > 0)
        continue;
    /* gSOAP accepts a truncated chunked message as complete. */
    return channel->stream->failure == nullptr && !channel->has_exceeded_limit;
}

static bool expect_text(struct soap *soap, const char *text)
{
    while (*text != '\0' && soap_getchar(soap) == *text)
        text++;
    return *text == '\0';
}

/*
 * Reads exactly `size` bytes of the body into `bytes`. A body without transfer or content coding
 * bypasses gSOAP's buffer.
 */
static bool receive_exact_bytes(Channel *channel, char *bytes, size_t size)
{
    struct soap *soap = channel->soap;
    bool is_encoded = (soap->mode & (SOAP_ENC_ZLIB | SOAP_IO)) != 0;
    size_t n_received = 0;
    do {
        size_t n_buffered_bytes = MIN(size - n_received, soap->buflen - soap->bufidx);
        memcpy(bytes + n_received, soap->buf + soap->bufidx, n_buffered_bytes);
        soap->bufidx += n_buffered_bytes;
        n_received += n_buffered_bytes;
    } while (n_received < size && is_encoded && soap_recv(soap) == SOAP_OK);
    for (size_t count = 1; n_received < size && !is_encoded && count > 0; n_received += count)
        count = receive_bytes(soap, bytes + n_received, size - n_received);
    return n_received == size;
}

/*
 * The attachment's size is known, so this function bypasses gSOAP's reader, which scans for the
 * MIME boundary byte by byte.
 */
bool channel_receive_attachment(Channel *channel, const struct fm__Packed *packed, Buffer *buffer)
{
    struct soap *soap = channel->soap;
    bool is_length_known = channel->has_content_length && (soap->mode & SOAP_ENC_ZLIB) == 0;
    if (packed == nullptr || packed->size < 0 ||
        (is_length_known && (ULONG64)packed->size > soap->length) ||
        (soap->mode & SOAP_ENC_MIME) == 0 || soap->mime.boundary == nullptr ||
        soap_getmimehdr(soap) != SOAP_OK) {
        soap->error = SOAP_MIME_ERROR;
        return false;
    }
    size_t size = (size_t)packed->size;
    uint8_t *bytes = buffer_reserve(buffer, size);
    if (bytes == nullptr) {
        soap->error = SOAP_EOM;
        return false;
    }
    /*
     * An attachment is charged to the budget of `buffer`, and does not count against
     * `read_limit_bytes`.
     */
    size_t read_limit_bytes = channel->read_limit_bytes;
    channel->read_limit_bytes = SIZE_MAX;
    bool is_complete = receive_exact_bytes(channel, (char *)bytes, size);
    channel->read_limit_bytes = read_limit_bytes;
    if (!is_complete || !expect_text(soap, "\r\n--") || !expect_text(soap, soap->mime.boundary) ||
        !expect_text(soap, "--")) {
        soap->error = SOAP_MIME_ERROR;
        return false;
    }
    buffer_commit(buffer, bytes + size);
    soap->mode &= ~(soap_mode)SOAP_ENC_MIME;
    return channel_receive_end(channel);
}

bool channel_report_error(Channel *channel, int code, GError **error)
{
    if (channel->stream->failure != nullptr) {
        g_propagate_error(error, g_error_copy(channel->stream->failure));
        return false;
    }
    if (channel->has_exceeded_limit)
        return error_set(error, code, "the message exceeds the size limit (max-request)");
    if (channel->soap->error == SOAP_VERSIONMISMATCH)
        return error_set(error, code,
                         "malformed message: the root element is not an Envelope in the "
                         "namespace " SOAP11_NAMESPACE " or " SOAP12_NAMESPACE);
    if (channel->soap->error == SOAP_EOF)
        return error_set(error, code, "malformed message: the body ends before its SOAP envelope");
    channel->soap->fault = nullptr;
    soap_set_fault(channel->soap);
    const char *reason = soap_fault_string(channel->soap);
    return error_set(error, code, "malformed message: %s", reason != nullptr ? reason : "no XML");
}
