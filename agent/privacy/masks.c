#include "agent/privacy/masks.h"

#include <openssl/evp.h>

#include "common/base/error.h"
#include "common/protocol/masked_vector.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

enum { CHUNK_BYTES = 8 << 10 };

static const uint8_t zero_block[CHUNK_BYTES];

/*
 * Adds the next `size` bytes of the keystream of `cipher` to `vector`, or subtracts them if
 * `should_subtract` is true.
 */
static bool add_mask(EVP_CIPHER_CTX *cipher, uint8_t *vector, size_t size, unsigned width,
                     bool should_subtract)
{
    uint8_t keystream[CHUNK_BYTES];
    for (size_t start = 0; start < size; start += CHUNK_BYTES) {
        int chunk_size = (int)MIN(size - start, CHUNK_BYTES);
        int n_generated = 0;
        if (!EVP_EncryptUpdate(cipher, keystream, &n_generated, zero_block, chunk_size) ||
            n_generated != chunk_size)
            return false;
        masked_vector_combine(vector + start, keystream, (size_t)n_generated, width,
                              should_subtract);
    }
    return true;
}

/*
 * Adds the masks for all other members to `vector`, which has `size` bytes of integers of `width`
 * bytes, followed by `checksum_size` bytes of 32-bit checksums.
 */
static bool add_member_masks(const AggregationGroup *group, const Digest *mask_context,
                             uint8_t *vector, size_t size, unsigned width, size_t checksum_size,
                             GError **error)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    bool ok =
        cipher != nullptr && EVP_EncryptInit_ex2(cipher, EVP_chacha20(), nullptr, nullptr, nullptr);
    for (uint32_t i = 0; i < group->n_members && ok; i++) {
        if (i == group->self_index)
            continue;
        Digest key = digest_compute_hmac(&group->members[i].secret, mask_context);
        /* Each key is used for only one vector, so the cipher's nonce can be zero. */
        ok = EVP_EncryptInit_ex2(cipher, nullptr, key.bytes, zero_block, nullptr) &&
             add_mask(cipher, vector, size, width, i < group->self_index) &&
             add_mask(cipher, vector + size, checksum_size, 4, i < group->self_index);
    }
    return ok || error_set(error, ERROR_INTERNAL, "OpenSSL cannot run ChaCha20");
}

void masks_apply(const AggregationGroup *group, const Digest *mask_context,
                 const CountVector *counts, unsigned width, Buffer *reply)
{
    size_t size = masked_vector_get_size(counts->length, width);
    buffer_put_varint(reply, counts->length);
    uint8_t *vector = buffer_reserve(reply, size);
    if (vector == nullptr)
        return;
    masked_vector_encode(vector, counts, width);
    GError *error = nullptr;
    if (add_member_masks(group, mask_context, vector, size - MASKED_CHECKSUM_BYTES, width,
                         MASKED_CHECKSUM_BYTES, &error))
        buffer_commit(reply, vector + size);
    else
        budget_stop(counts->budget, error);
}

bool masks_apply_64_bit(const AggregationGroup *group, const Digest *mask_context, uint64_t *values,
                        size_t length, GError **error)
{
    return add_member_masks(group, mask_context, (uint8_t *)values, length * sizeof *values,
                            sizeof *values, 0, error);
}
