/* Tests the backoff after failed logins, using a simulated clock. */
#include "common/soap/login_throttle.h"
#include "tests/unit/suite.h"

static bool is_login_allowed(LoginThrottle *login_throttle, const char *user, const char *address,
                             int64_t time_s)
{
    return login_throttle_check(login_throttle,
                                &(LoginAttempt){user, address, .time_us = time_s * G_USEC_PER_SEC},
                                nullptr);
}

/*
 * Submits a wrong password whenever an attempt is allowed, until `end_s`. Returns the number of
 * attempts.
 */
static unsigned fail_logins_until(LoginThrottle *login_throttle, const char *address, int64_t end_s)
{
    unsigned n_attempts = 0;
    for (int64_t time_s = 0; time_s <= end_s; time_s++) {
        while (is_login_allowed(login_throttle, "ann", address, time_s))
            login_throttle_record_failure(
                login_throttle,
                &(LoginAttempt){
                    "ann", address, {(uint8_t)++n_attempts}, .time_us = time_s * G_USEC_PER_SEC});
    }
    return n_attempts;
}

static void test_limits_attempts_per_hour(void)
{
    LoginThrottle *login_throttle = login_throttle_new();
    /*
     * The throttle allows five attempts immediately, six more attempts by second 63, and then one
     * attempt every 64 seconds.
     */
    CU_ASSERT_EQUAL(fail_logins_until(login_throttle, "192.0.2.1", 3600), 5 + 6 + (3600 - 63) / 64);
    CU_ASSERT(is_login_allowed(login_throttle, "ann", "192.0.2.2", 3600));
    CU_ASSERT(is_login_allowed(login_throttle, "bob", "192.0.2.1", 3600));
    login_throttle_expire(login_throttle, INT64_C(3600) * G_USEC_PER_SEC);
    CU_ASSERT(!is_login_allowed(login_throttle, "ann", "192.0.2.1", 3600));
    login_throttle_expire(login_throttle, INT64_C(4600) * G_USEC_PER_SEC);
    CU_ASSERT_EQUAL(fail_logins_until(login_throttle, "192.0.2.1", 0), 5);
    login_throttle_free(login_throttle);
}

static void test_throttles_by_ipv6_prefix(void)
{
    LoginThrottle *login_throttle = login_throttle_new();
    fail_logins_until(login_throttle, "2001:db8:0:1::1", 0);
    fail_logins_until(login_throttle, "::ffff:192.0.2.1", 0);
    CU_ASSERT(!is_login_allowed(login_throttle, "ann", "2001:db8:0:1:ffff::2", 0));
    CU_ASSERT(is_login_allowed(login_throttle, "ann", "2001:db8:0:2::1", 0));
    CU_ASSERT(is_login_allowed(login_throttle, "ann", "::ffff:192.0.2.2", 0));
    login_throttle_free(login_throttle);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"failed login attempts per hour are limited", test_limits_attempts_per_hour},
        {"an IPv6 /64 network is throttled as one client", test_throttles_by_ipv6_prefix},
        CU_TEST_INFO_NULL,
    };
    return suite_run("guesses", tests);
}
