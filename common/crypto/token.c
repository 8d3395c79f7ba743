#include "common/crypto/token.h"

#include <string.h>

#include "common/base/error.h"

char *token_compute_pin(const char *authority_pem, const char *proxy_name)
{
    g_autofree char *hash_input =
        g_strdup_printf("%zu %s%s", strlen(proxy_name), proxy_name, authority_pem);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, hash_input, -1);
}

char *token_format(const Token *token)
{
    g_autofree char *encoded_url = g_base64_encode((const guchar *)token->url, strlen(token->url));
    g_strdelimit(g_strdelimit(encoded_url, "+", '-'), "/", '_');
    return g_strdup_printf("fedmine1.%.*s.%s.%s", (int)strcspn(encoded_url, "="), encoded_url,
                           token->pin, token->secret);
}

bool token_parse(const char *text, Token *token, GError **error)
{
    /* Whitespace is removed, because mail clients wrap long lines. */
    g_auto(GStrv) fragments = g_strsplit_set(text, " \t\r\n", -1);
    g_autofree char *compact_text = g_strjoinv("", fragments);
    if (!g_regex_match_simple("^fedmine1\\.[-\\w]+\\.[0-9a-f]{64}\\.[0-9a-f]{32}$", compact_text,
                              G_REGEX_RAW, 0))
        return error_set(error, ERROR_BAD_REQUEST,
                         "the token is incomplete or malformed; copy the entire output of `fedmine "
                         "site invite`");
    g_auto(GStrv) parts = g_strsplit(compact_text, ".", -1);
    g_strdelimit(g_strdelimit(parts[1], "-", '+'), "_", '/');
    g_autofree char *padded_url =
        g_strdup_printf("%s%.*s", parts[1], (int)(-strlen(parts[1]) % 4), "===");
    gsize size = 0;
    g_base64_decode_inplace(padded_url, &size);
    *token = (Token){g_strndup(padded_url, size), g_strdup(parts[2]), g_strdup(parts[3])};
    return true;
}

void token_clear(Token *token)
{
    g_free(token->url);
    g_free(token->pin);
    g_free(token->secret);
}
