#include "common/soap/login_throttle.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/base/error.h"

enum { LOCKOUT_THRESHOLD = 5, MAX_BACKOFF_EXPONENT = 6, RECORD_TTL_S = 900, IPV6_PREFIX_BYTES = 8 };

typedef struct {
    unsigned n_failures;
    uint8_t last_digest[LOGIN_DIGEST_BYTES];
    int64_t last_failure_us, locked_until_us;
} FailureRecord;

struct LoginThrottle {
    GHashTable *records; /* Maps "ADDRESS USER" to a FailureRecord. */
};

LoginAttempt login_attempt_create(const char *user, const char *address, const char *salt,
                                  const char *password)
{
    LoginAttempt attempt = {.user = user, .address = address};
    gsize size = sizeof attempt.digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)salt, -1);
    g_checksum_update(checksum, (const guchar *)password, -1);
    g_checksum_get_digest(checksum, attempt.digest, &size);
    return attempt;
}

LoginThrottle *login_throttle_new(void)
{
    LoginThrottle *throttle = g_new(LoginThrottle, 1);
    throttle->records = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return throttle;
}

void login_throttle_free(LoginThrottle *throttle)
{
    g_hash_table_unref(throttle->records);
    g_free(throttle);
}

/*
 * Returns the hash table key "ADDRESS USER" for `attempt`. IPv6 addresses are grouped by /64
 * prefix, because one client usually controls the entire prefix.
 */
static char *build_record_key(const LoginAttempt *attempt)
{
    struct in6_addr address;
    char network[INET6_ADDRSTRLEN];
    const char *source_address = attempt->address;
    if (inet_pton(AF_INET6, source_address, &address) == 1 && !IN6_IS_ADDR_V4MAPPED(&address)) {
        memset(address.s6_addr + IPV6_PREFIX_BYTES, 0, sizeof address - IPV6_PREFIX_BYTES);
        source_address = inet_ntop(AF_INET6, &address, network, sizeof network);
    }
    return g_strdup_printf("%s %.128s", source_address, attempt->user);
}

bool login_throttle_check(LoginThrottle *throttle, const LoginAttempt *attempt, GError **error)
{
    if (g_hash_table_size(throttle->records) == 0)
        return true;
    g_autofree char *key = build_record_key(attempt);
    const FailureRecord *record = g_hash_table_lookup(throttle->records, key);
    if (record == nullptr || attempt->time_us >= record->locked_until_us)
        return true;
    unsigned delay_s =
        (unsigned)((record->locked_until_us - attempt->time_us - 1) / G_USEC_PER_SEC) + 1;
    error_set(error, ERROR_BUSY,
              "failed login limit exceeded for this user from this address; retry in %u s",
              delay_s);
    error_set_retry_delay(error, delay_s);
    return false;
}

void login_throttle_record_failure(LoginThrottle *throttle, LoginAttempt *attempt)
{
    if (attempt->is_failure_recorded)
        return;
    attempt->is_failure_recorded = true;
    g_autofree char *key = build_record_key(attempt);
    FailureRecord *record = g_hash_table_lookup(throttle->records, key);
    if (record == nullptr)
        g_hash_table_insert(throttle->records, g_steal_pointer(&key),
                            record = g_new0(FailureRecord, 1));
    else if (memcmp(record->last_digest, attempt->digest, sizeof attempt->digest) == 0)
        return;
    memcpy(record->last_digest, attempt->digest, sizeof attempt->digest);
    record->last_failure_us = attempt->time_us;
    if (++record->n_failures >= LOCKOUT_THRESHOLD)
        record->locked_until_us =
            attempt->time_us + ((int64_t)G_USEC_PER_SEC << MIN(
                                    record->n_failures - LOCKOUT_THRESHOLD, MAX_BACKOFF_EXPONENT));
}

static gboolean is_record_expired([[maybe_unused]] void *key, void *record, void *now_us)
{
    return *(int64_t *)now_us - ((FailureRecord *)record)->last_failure_us >
           (int64_t)RECORD_TTL_S * G_USEC_PER_SEC;
}

void login_throttle_expire(LoginThrottle *throttle, int64_t now_us)
{
    g_hash_table_foreach_remove(throttle->records, is_record_expired, &now_us);
}
