/*
 * common/soap/login_throttle.h: exponential backoff for failed logins, by user name and address.
 *
 * The first few failures have no delay. Each further failure doubles a lockout in which that
 * address is rejected for that user regardless of the password, so that no response reveals whether
 * a guess is correct. Other addresses are not affected, so a remote attacker cannot lock a user
 * out. Each pair uses memory, so the caller must make new user names expensive or map them to one
 * name. Not thread-safe.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum { LOGIN_DIGEST_BYTES = 32 };

typedef struct {
    const char *user, *address;
    uint8_t digest[LOGIN_DIGEST_BYTES]; /* The salted SHA-256 of the password. */
    int64_t time_us;                    /* The time of the attempt, on the monotonic clock. */
    bool is_failure_recorded;
} LoginAttempt;

LoginAttempt login_attempt_create(const char *user, const char *address, const char *salt,
                                  const char *password);

typedef struct LoginThrottle LoginThrottle;

[[nodiscard]] LoginThrottle *login_throttle_new(void);
void login_throttle_free(LoginThrottle *throttle);

/* Fails with ERROR_BUSY if the user and address of `attempt` are locked out. */
bool login_throttle_check(LoginThrottle *throttle, const LoginAttempt *attempt, GError **error);

/*
 * Records the failed `attempt`, at most once. An attempt that repeats the previous wrong password,
 * as a misconfigured script does, is not counted.
 */
void login_throttle_record_failure(LoginThrottle *throttle, LoginAttempt *attempt);

/* Removes the records of `throttle` whose last failure is more than 15 minutes before `now_us`. */
void login_throttle_expire(LoginThrottle *throttle, int64_t now_us);
