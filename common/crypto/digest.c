#include "common/crypto/digest.h"

#include <glib.h>
#include <openssl/evp.h>
#include <string.h>

void digest_add(Digest *digest, const void *bytes, size_t size)
{
    /*
     * Uses OpenSSL, because GLib's SHA-256 does not use the CPU's SHA instructions and a hashed
     * step message can be several megabytes.
     */
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (context == nullptr || !EVP_DigestInit_ex(context, EVP_sha256(), nullptr) ||
        !EVP_DigestUpdate(context, digest->bytes, DIGEST_BYTES) ||
        !EVP_DigestUpdate(context, bytes, size) ||
        !EVP_DigestFinal_ex(context, digest->bytes, nullptr))
        g_error("OpenSSL cannot compute SHA-256");
    EVP_MD_CTX_free(context);
}

void digest_add_text(Digest *digest, const char *text)
{
    digest_add(digest, text, strlen(text));
}

Digest digest_compute_hmac(const Digest *key, const Digest *message)
{
    g_autoptr(GHmac) mac = g_hmac_new(G_CHECKSUM_SHA256, key->bytes, DIGEST_BYTES);
    g_hmac_update(mac, message->bytes, DIGEST_BYTES);
    Digest hmac;
    gsize size = DIGEST_BYTES;
    g_hmac_get_digest(mac, hmac.bytes, &size);
    return hmac;
}
