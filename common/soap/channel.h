/*
 * common/soap/channel.h: SOAP messages over a SocketStream, for both client and server.
 *
 * gSOAP handles HTTP and XML, and the SocketStream does the I/O, so that every wait can be
 * cancelled. A message may have one MTOM attachment, which is read directly into its destination.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/net/socket_stream.h"
#include "common/soap/soap_types.h"
#include "common/soap/utf16_reader.h"

typedef struct {
    struct soap *soap;
    /* The connection's stream, borrowed from the caller of channel_reset(). */
    SocketStream *stream;
    /* The number of bytes of this message that gSOAP may still read. */
    size_t read_limit_bytes;
    bool has_exceeded_limit; /* Set if gSOAP tried to read past `read_limit_bytes`. */
    uint64_t sent_bytes;     /* The number of bytes sent since the last channel_reset(). */
    bool has_envelope;       /* Whether the received message starts with a SOAP envelope. */
    const char *header_xml;  /* The SOAP header blocks for the next outgoing message, or nullptr. */
    void *owner;
    /* The bytes passed to channel_attach(). This field and the following fields are private. */
    const void *attachment;
    size_t attachment_size;
    /* gSOAP's default HTTP header parser, which the channel wraps. */
    int (*parse_http_head)(struct soap *soap);
    bool has_content_length;
    /*
     * The number of unread bytes in the received body. Valid only if `has_content_length` is set.
     */
    uint64_t unread_bytes;
    Utf16Reader *utf16_reader;
} Channel;

/* Allocates a channel of about 165 KB. Returns nullptr if out of memory. */
[[nodiscard]] Channel *channel_new(void *owner);
void channel_free(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)

/* Frees the previous messages, and prepares for a request and response on `stream`. */
void channel_reset(Channel *channel, SocketStream *stream);

/*
 * Returns the element that references `bytes` in the next message sent. `bytes` must remain valid
 * until that message is sent.
 */
struct fm__Packed *channel_attach(Channel *channel, const void *bytes, size_t size);

/*
 * Sends a request to `url`, or a response if `url` is nullptr. `type` is the SOAP_TYPE of `body`.
 */
bool channel_send(Channel *channel, const char *url, int http_status, int type, const void *body);

/*
 * Reads the HTTP headers and the start of the SOAP envelope. The caller then reads the body,
 * followed by either the end of the message or the attachment.
 */
bool channel_receive_head(Channel *channel);
void *channel_receive_body(Channel *channel, int *type);
bool channel_receive_end(Channel *channel);
bool channel_receive_attachment(Channel *channel, const struct fm__Packed *packed, Buffer *buffer);

/* Returns whether the received Content-Type is application/soap+xml, the SOAP 1.2 media type. */
bool channel_has_soap12_media_type(const Channel *channel);

/*
 * Sets `error` to the cause of a failed channel operation. Uses `code` for a malformed or oversized
 * message. Returns false.
 */
bool channel_report_error(Channel *channel, int code, GError **error);
