/* common/crypto/sha256.h: SHA-256 of streamed bytes and of files, in lower-case hexadecimal. */
#pragma once

#include <openssl/evp.h>

#include "common/base/budget.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

/* Returns a context for EVP_DigestUpdate(). Aborts if OpenSSL has no SHA-256. */
EVP_MD_CTX *sha256_create_context(void);

/* Returns the hash, which the caller frees with g_free(). */
char *sha256_finish(EVP_MD_CTX *context);

/*
 * Hashes the remaining bytes of `input_fd`, and copies them to `output_fd` unless `output_fd` is
 * -1. Returns the hash, which the caller frees with g_free(), or nullptr with errno set. `budget`
 * may be nullptr; if `budget` is cancelled, errno is ECANCELED.
 */
[[nodiscard]] char *sha256_hash_file(int input_fd, int output_fd, const Budget *budget);
