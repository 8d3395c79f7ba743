/*
 * common/crypto/certificate_reloader.h: reloads the certificate and key of a TLS context when their
 * files change.
 */
#pragma once

#include <glib.h>
#include <openssl/ssl.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/*
 * Loads the certificate and key files into `context`, and makes each handshake reload the files if
 * they have changed. If the certificate and key do not match, for example while both are being
 * replaced, the last valid pair stays in use.
 */
bool certificate_reloader_attach(SSL_CTX *context, const char *certificate_path,
                                 const char *key_path, GError **error);
