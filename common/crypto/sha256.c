#include "common/crypto/sha256.h"

#include <errno.h>
#include <openssl/sha.h>
#include <unistd.h>

static constexpr size_t BUFFER_BYTES = 256 << 10;

EVP_MD_CTX *sha256_create_context(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (context == nullptr || EVP_DigestInit_ex(context, EVP_sha256(), nullptr) != 1)
        g_error("OpenSSL cannot compute SHA-256");
    return context;
}

char *sha256_finish(EVP_MD_CTX *context)
{
    unsigned char digest[SHA256_DIGEST_LENGTH] = {};
    EVP_DigestFinal_ex(context, digest, nullptr);
    GString *text = g_string_new(nullptr);
    for (size_t i = 0; i < sizeof digest; i++)
        g_string_append_printf(text, "%02x", digest[i]);
    return g_string_free(text, false);
}

static bool write_all_bytes(int fd, const char *bytes, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        ssize_t n_written = write(fd, bytes + offset, size - offset);
        if (n_written < 0)
            return false;
        offset += (size_t)n_written;
    }
    return true;
}

char *sha256_hash_file(int input_fd, int output_fd, const Budget *budget)
{
    g_autoptr(EVP_MD_CTX) context = sha256_create_context();
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    while (budget == nullptr || !budget_is_stopped(budget)) {
        ssize_t size = read(input_fd, buffer, BUFFER_BYTES);
        if (size == 0)
            return sha256_finish(context);
        if (size < 0 || (output_fd >= 0 && !write_all_bytes(output_fd, buffer, (size_t)size)))
            return nullptr;
        EVP_DigestUpdate(context, buffer, (size_t)size);
    }
    errno = ECANCELED;
    return nullptr;
}
