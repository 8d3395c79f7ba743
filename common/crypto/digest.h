/* common/crypto/digest.h: a SHA-256 hash chain. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { DIGEST_BYTES = 32 };

/*
 * A SHA-256 hash chain, initially all zeros. Two digests are equal only if identical chunks were
 * added in identical order.
 */
typedef struct {
    uint8_t bytes[DIGEST_BYTES];
} Digest;

void digest_add(Digest *digest, const void *bytes, size_t size);
void digest_add_text(Digest *digest, const char *text);

/* Returns the HMAC-SHA-256 of `message` under `key`. */
Digest digest_compute_hmac(const Digest *key, const Digest *message);
