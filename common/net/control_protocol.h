/*
 * common/net/control_protocol.h: the first message that a site sends on a connection to the proxy,
 * and its reply.
 *
 * Each message is a four-byte big-endian length, followed by NUL-terminated fields. A reply starts
 * with "ok", or consists of "refused", a fault code and a message. An absent value is "".
 *
 *   authority                  -> the CA certificate as PEM, the proxy's name
 *   enrol SECRET KEY AUTHORITY -> site, certificate, the site's URL
 *   report SITE DATASET...     -> seconds until the next report, a renewed certificate, note...
 *   serve SITE, reserve SITE   -> nothing; SOAP follows, with the proxy as the client
 *   leave SITE                 -> nothing
 */
#pragma once

#include "common/net/socket_stream.h"

enum { CONTROL_MESSAGE_MAX_BYTES = 128 << 10 };

/*
 * Sends one message. `fields` is terminated by nullptr. An error is recorded in `stream->failure`.
 */
bool control_protocol_send(SocketStream *stream, const char *const *fields);
bool control_protocol_reject(SocketStream *stream, const GError *reason);

/*
 * Receives one message. Returns its fields (at least one), or nullptr on failure. Free the result
 * with g_strfreev().
 */
GStrv control_protocol_receive(SocketStream *stream);

/*
 * Sends `fields` and waits for the reply. Returns the reply's fields after "ok", or nullptr if the
 * request is rejected or the reply has fewer than `min_reply_fields` such fields.
 */
GStrv control_protocol_request(SocketStream *stream, const char *const *fields,
                               unsigned min_reply_fields, GError **error);
