#include "common/crypto/secret.h"

#include <crypt.h>
#include <glib.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

char *secret_generate_token(void)
{
    uint64_t bits[2];
    arc4random_buf(bits, sizeof bits);
    return g_strdup_printf("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

static char *compute_hash(const char *password, const char *setting)
{
    g_autofree struct crypt_data *scratch = g_new0(struct crypt_data, 1);
    return g_strdup(crypt_rn(password, setting, scratch, sizeof *scratch));
}

char *secret_hash_password(const char *password)
{
    char setting[CRYPT_GENSALT_OUTPUT_SIZE];
    if (crypt_gensalt_rn(nullptr, 0, nullptr, 0, setting, sizeof setting) == nullptr)
        return nullptr;
    return compute_hash(password, setting);
}

bool secret_is_secure_hash(const char *hash)
{
    return crypt_checksalt(hash) == CRYPT_SALT_OK;
}

bool secret_check_password(const char *password, const char *hash)
{
    g_autofree char *computed_hash = compute_hash(password, hash);
    return computed_hash != nullptr && strlen(computed_hash) == strlen(hash) &&
           CRYPTO_memcmp(computed_hash, hash, strlen(hash)) == 0;
}
