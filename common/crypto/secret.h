/* common/crypto/secret.h: random tokens, and password hashes in crypt(3) format. */
#pragma once

/* Returns 128 random bits in hexadecimal. The caller frees the string with g_free(). */
char *secret_generate_token(void);

/*
 * Hashes `password` with a random salt and the system's preferred method. Returns the hash, which
 * the caller frees with g_free(), or nullptr on failure.
 */
char *secret_hash_password(const char *password);

/* Returns whether `hash` uses a method that is secure for passwords. */
bool secret_is_secure_hash(const char *hash);

/*
 * Returns whether `password` matches `hash`. The hash function is deliberately slow (tens of
 * milliseconds).
 */
bool secret_check_password(const char *password, const char *hash);
