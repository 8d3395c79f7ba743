/*
 * common/soap/http_put.h: the client and server sides of an HTTP PUT with a streamed body and a
 * SOAP response.
 */
#pragma once

#include "common/net/input_stream.h"
#include "common/soap/channel.h"

/*
 * The maximum length of a PUT target. gSOAP stores the host and the target in 1,024 bytes, and
 * silently truncates longer values.
 */
enum { PUT_MAX_TARGET_BYTES = 900 };

typedef struct {
    InputStream input;
    /* The channel from which the body is read. This field and the following field are private. */
    Channel *channel;
    uint64_t received_bytes;
} PutBody;

/*
 * Returns the target (path and query) of the PUT whose headers `channel` has just read, or nullptr
 * if the target is too long.
 */
const char *http_put_get_target(const Channel *channel, GError **error);

/* Returns a stream for the body of the PUT whose headers `channel` has just read. */
PutBody http_put_open_body(Channel *channel);

typedef struct {
    const char *url;
    const char *user, *password; /* Optional credentials for HTTP Basic authentication. */
} PutEndpoint;

/*
 * Sends `body` to `target`, relative to the peer's URL. Stops early if the peer responds. Sets
 * `error` only for failures that are not recorded in `stream->failure`.
 */
bool http_put_send(SocketStream *stream, const PutEndpoint *endpoint, const char *target,
                   InputStream *body, GError **error);
