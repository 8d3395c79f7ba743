#include "common/privacy/mask_key.h"

#include <openssl/err.h>
#include <string.h>

#include "common/base/error.h"
#include "common/config/config_file.h"
#include "common/crypto/pem.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

MaskKey *mask_key_read(const char *path, GError **error)
{
    g_autofree char *text = pem_load(path, error);
    if (text == nullptr)
        return nullptr;
    g_autoptr(MaskKey) key = pem_to_private_key(text);
    if (key == nullptr || !EVP_PKEY_is_a(key, "X25519")) {
        error_set(error, ERROR_BAD_CONFIG,
                  "%s is not an X25519 key; generate a key with `fedmine-agent make-key SITE FILE`",
                  path);
        return nullptr;
    }
    return config_check_file_permissions(path, error) ? g_steal_pointer(&key) : nullptr;
}

void mask_key_free(MaskKey *key)
{
    EVP_PKEY_free(key);
}

static bool generate_key(const char *path, GError **error)
{
    g_autoptr(MaskKey) key = EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519");
    g_autofree char *text = pem_from_private_key(key);
    if (text == nullptr)
        return error_set(error, ERROR_INTERNAL, "OpenSSL cannot generate an X25519 key");
    return config_save_private_file(path, text, error);
}

static PinnedKey get_public_key(const MaskKey *key)
{
    PinnedKey pinned_key = {0};
    EVP_PKEY_get_raw_public_key(key, pinned_key.key, &(size_t){MASK_KEY_BYTES});
    return pinned_key;
}

char *mask_key_create_if_missing(const char *path, const char *site, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !generate_key(path, error))
        return nullptr;
    g_autoptr(MaskKey) key = mask_key_read(path, error);
    if (key == nullptr)
        return nullptr;
    PinnedKey pinned_key = get_public_key(key);
    g_autofree char *text = g_base64_encode(pinned_key.key, MASK_KEY_BYTES);
    return g_strconcat(site, " ", text, nullptr);
}

bool mask_key_parse(const char *line, PinnedKey *pinned_key, GError **error)
{
    g_autoptr(GRegex) pattern = g_regex_new("^(.*\\S)\\s+([A-Za-z0-9+/]{43}=)$", 0, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    if (!g_utf8_validate(line, -1, nullptr) || !g_regex_match(pattern, line, 0, &match))
        return error_set(error, ERROR_BAD_CONFIG,
                         "a member must be a site's name and its public key, as printed by "
                         "`fedmine-agent make-key`");
    g_autofree char *text = g_match_info_fetch(match, 2);
    memcpy(pinned_key->key, g_base64_decode_inplace(text, &(gsize){0}), MASK_KEY_BYTES);
    pinned_key->site = g_match_info_fetch(match, 1);
    return true;
}

bool mask_key_matches(const MaskKey *key, const PinnedKey *pinned_key)
{
    PinnedKey public_key = get_public_key(key);
    return memcmp(public_key.key, pinned_key->key, MASK_KEY_BYTES) == 0;
}

bool mask_key_derive_secret(MaskKey *key, const PinnedKey *peer_key, Digest *secret, GError **error)
{
    g_autoptr(MaskKey) peer_public_key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, peer_key->key, MASK_KEY_BYTES);
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new(key, nullptr);
    uint8_t shared_secret[MASK_KEY_BYTES];
    /* OpenSSL rejects the low-order keys that would yield an all-zero secret. */
    if (peer_public_key == nullptr || context == nullptr || EVP_PKEY_derive_init(context) <= 0 ||
        EVP_PKEY_derive_set_peer(context, peer_public_key) <= 0 ||
        EVP_PKEY_derive(context, shared_secret, &(size_t){sizeof shared_secret}) <= 0) {
        ERR_clear_error();
        return error_set(error, ERROR_BAD_CONFIG,
                         "the key of member \"%s\" is not a usable X25519 key", peer_key->site);
    }
    *secret = (Digest){0};
    digest_add(secret, shared_secret, sizeof shared_secret);
    OPENSSL_cleanse(shared_secret, sizeof shared_secret);
    return true;
}
