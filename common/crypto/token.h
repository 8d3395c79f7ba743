/*
 * common/crypto/token.h: an enrollment token, encoded as one string that is safe for email and
 * shells.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *url; /* The URL at which the proxy accepts connections from sites. */
    char *pin; /* The digest of the proxy's CA certificate and name; see token_compute_pin(). */
    char *secret;
} Token;

/*
 * Returns the digest with which a site authenticates its proxy on the first connection. Free the
 * result with g_free().
 */
char *token_compute_pin(const char *authority_pem, const char *proxy_name);

/* Returns the string form of `token`. Free the result with g_free(). */
char *token_format(const Token *token);

/* Parses `text` into `token`, which must be zeroed. Fails with ERROR_BAD_REQUEST. */
bool token_parse(const char *text, Token *token, GError **error);
void token_clear(Token *token);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Token, token_clear)
