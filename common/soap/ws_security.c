#include "common/soap/ws_security.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/text/timestamp.h"

/* The allowed clock skew and the response lifetime both equal WCF's defaults. */
constexpr int MAX_CLOCK_SKEW_S = 300;
constexpr int RESPONSE_LIFETIME_S = 300;

static const struct wsse__SecurityHeaderType *get_security_header(const struct soap *soap)
{
    return soap->header != nullptr ? soap->header->wsse__Security : nullptr;
}

/*
 * Parses the xs:dateTime in `element` into `*time_us`. Leaves `*time_us` unchanged if `element` is
 * nullptr.
 */
static bool parse_time(const struct wsu__DateTime *element, int64_t *time_us)
{
    if (element == nullptr)
        return true;
    Cell text = cell_trim(cell_from_string(element->__item != nullptr ? element->__item : ""));
    return text.length >= strlen("2024-03-01T08:30:00") && text.text[strlen("2024")] == '-' &&
           timestamp_parse(text, &(DateStyle){}, time_us, nullptr);
}

static bool check_validity_period(const struct wsu__TimestampType *timestamp, bool *has_expired,
                                  GError **error)
{
    int64_t created_us = INT64_MIN;
    int64_t expires_us = INT64_MAX;
    if (!parse_time(timestamp->wsu__Created, &created_us) ||
        !parse_time(timestamp->wsu__Expires, &expires_us))
        return error_set(error, ERROR_BAD_REQUEST,
                         "wsu:Created and wsu:Expires must be xs:dateTime values such as "
                         "2024-03-01T08:30:00Z");
    int64_t now_us = g_get_real_time();
    int64_t skew_us = (int64_t)MAX_CLOCK_SKEW_S * G_USEC_PER_SEC;
    *has_expired = expires_us < now_us - skew_us;
    if (*has_expired || created_us > now_us + skew_us)
        return error_set(
            error, ERROR_UNAUTHORIZED,
            "%s %" PRId64 " s %s the server's time; the allowed clock skew is %d s",
            *has_expired ? "the message has expired: wsu:Expires is" : "wsu:Created is",
            (*has_expired ? now_us - expires_us : created_us - now_us) / G_USEC_PER_SEC,
            *has_expired ? "before" : "after", MAX_CLOCK_SKEW_S);
    return created_us <= expires_us ||
           error_set(error, ERROR_BAD_REQUEST, "wsu:Expires is before wsu:Created");
}

bool ws_security_check_timestamp(const struct soap *soap, const char **fault_code, GError **error)
{
    const struct wsse__SecurityHeaderType *security_header = get_security_header(soap);
    if (security_header == nullptr || security_header->__sizeTimestamp == 0)
        return true;
    bool has_expired = false;
    if (security_header->__sizeTimestamp > 1)
        error_set(error, ERROR_BAD_REQUEST, "wsse:Security has %d wsu:Timestamp elements; send one",
                  security_header->__sizeTimestamp);
    else if (check_validity_period(security_header->wsu__Timestamp, &has_expired, error))
        return true;
    *fault_code = has_expired ? "wsse:MessageExpired" : "wsse:InvalidSecurity";
    return false;
}

static char *format_time(int64_t time_s)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_s);
    return g_date_time_format_iso8601(time);
}

const char *ws_security_build_response_header(struct soap *soap)
{
    if (get_security_header(soap) == nullptr)
        return nullptr;
    int64_t now_s = g_get_real_time() / G_USEC_PER_SEC;
    g_autofree char *created_text = format_time(now_s);
    g_autofree char *expires_text = format_time(now_s + RESPONSE_LIFETIME_S);
    /*
     * The header block has no mustUnderstand attribute, so clients that only send a token can
     * ignore the block.
     */
    g_autofree char *xml = g_strdup_printf(
        "<wsse:Security><wsu:Timestamp xmlns:wsu=\"" WSU_NAMESPACE "\" wsu:Id=\"timestamp\">"
        "<wsu:Created>%s</wsu:Created><wsu:Expires>%s</wsu:Expires></wsu:Timestamp>"
        "</wsse:Security>",
        created_text, expires_text);
    return soap_types_copy_string(soap, xml);
}
