#include "proxy/delivery/webhook.h"

#include "common/sources/connectors/http.h"

enum { SHA256_BYTES = 32 };

/* Returns the base64 HMAC of "ID.TIMESTAMP.BODY". Free the result with g_free(). */
static char *compute_signature(GHmac *hmac, const Delivery *delivery, const char *timestamp)
{
    const char *parts[] = {delivery->id, ".", timestamp, ".", delivery->body};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_hmac_update(hmac, (const guchar *)parts[i], -1);
    guint8 digest[SHA256_BYTES];
    size_t digest_size = sizeof digest;
    g_hmac_get_digest(hmac, digest, &digest_size);
    return g_base64_encode(digest, digest_size);
}

bool webhook_send(const Destination *destination, const Delivery *delivery, Budget *budget,
                  GError **error)
{
    g_autoptr(GHmac) hmac = destination_create_hmac(destination, error);
    if (hmac == nullptr)
        return false;
    g_autofree char *timestamp =
        g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time() / G_USEC_PER_SEC);
    g_autofree char *signature = compute_signature(hmac, delivery, timestamp);
    g_autofree char *versioned_signature = g_strconcat("v1,", signature, nullptr);
    g_autofree char *source = g_strconcat(delivery->user, "/", delivery->source, nullptr);
    g_autofree char *escaped_source = g_uri_escape_string(source, "/:@", false);
    const HttpHeader headers[] = {
        {"Content-Type", delivery->is_html ? "text/html; charset=utf-8" : "application/json"},
        {"webhook-id", delivery->id},
        {"webhook-timestamp", timestamp},
        {"webhook-signature", versioned_signature},
        {"fedmine-source", escaped_source},
        {0}};
    SourceConnectionConfig endpoint = {destination->url, destination->name,
                                       .ca_file = destination->ca_file,
                                       .timeout_s = (unsigned)destination->timeout_s};
    SourceRequest request = source_request_start(&endpoint, budget, true);
    return http_post(&request, headers, delivery->body, error);
}
