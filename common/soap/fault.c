#include "common/soap/fault.h"

#include "common/base/error.h"
#include "common/soap/credentials.h"
#include "common/soap/http_status.h"

/* SOAP 1.2 Part 1, section 5.4.7, lists the supported envelopes in order of preference. */
static constexpr char UPGRADE_HEADER[] =
    "<v12:Upgrade xmlns:v12=\"" SOAP12_NAMESPACE "\" xmlns:v11=\"" SOAP11_NAMESPACE "\">"
    "<v12:SupportedEnvelope qname=\"v12:Envelope\"/><v12:SupportedEnvelope qname=\"v11:Envelope\"/>"
    "</v12:Upgrade>";

static bool is_sender_fault(const FaultContext *context, const GError *error)
{
    return error->code == ERROR_BAD_REQUEST || error->code == ERROR_NOT_FOUND ||
           error->code == ERROR_UNAUTHORIZED || error->code == ERROR_FORBIDDEN ||
           (error->code == ERROR_BAD_DATA && context->has_data_payload);
}

/*
 * Returns the HTTP status for the fault of `error`. ERROR_BUSY also gets 500, as both SOAP bindings
 * prescribe; with 503, JAX-WS would not read the fault.
 */
static int choose_http_status(const struct soap *soap, const FaultContext *context,
                              const GError *error)
{
    if (context->http_status != 0)
        return context->http_status;
    /* Some clients send Basic credentials only when challenged. */
    if (error->code == ERROR_UNAUTHORIZED && context->security_code == nullptr &&
        credentials_get_token(soap) == nullptr)
        return context->is_from_browser ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_UNAUTHORIZED;
    if (soap->error == SOAP_MUSTUNDERSTAND || soap->error == SOAP_VERSIONMISMATCH)
        return HTTP_STATUS_INTERNAL_SERVER_ERROR;
    return is_sender_fault(context, error) && (soap->version == 2 || context->is_put)
               ? HTTP_STATUS_BAD_REQUEST
               : HTTP_STATUS_INTERNAL_SERVER_ERROR;
}

/*
 * Builds the NotUnderstood header, which names the header block at which parsing stopped; see SOAP
 * 1.2 Part 1, section 5.4.8.
 */
static const char *build_not_understood_header(struct soap *soap)
{
    const char *uri = soap_current_namespace_tag(soap, soap->tag);
    const char *colon = strchr(soap->tag, ':');
    if (uri == nullptr)
        return nullptr;
    g_autofree char *xml = g_markup_printf_escaped(
        "<SOAP-ENV:NotUnderstood qname=\"block:%s\" xmlns:block=\"%s\"/>",
        soap_types_copy_string(soap, colon != nullptr ? colon + 1 : soap->tag),
        soap_types_copy_string(soap, uri));
    return soap_types_copy_string(soap, xml);
}

static void set_fault_code(Channel *channel, const FaultContext *context, int parse_error)
{
    struct soap *soap = channel->soap;
    if (parse_error == SOAP_VERSIONMISMATCH) {
        *soap_faultcode(soap) = "SOAP-ENV:VersionMismatch";
        channel->header_xml = UPGRADE_HEADER;
    } else if (parse_error == SOAP_MUSTUNDERSTAND) {
        *soap_faultcode(soap) = "SOAP-ENV:MustUnderstand";
        channel->header_xml = soap->version == 2 ? build_not_understood_header(soap) : nullptr;
    } else if (context->security_code != nullptr) {
        /* In SOAP 1.1, which has no subcodes, the security code replaces the fault code. */
        *soap_faultsubcode(soap) = context->security_code;
    }
}

bool fault_send(Channel *channel, const FaultContext *context, const GError *error)
{
    struct soap *soap = channel->soap;
    if (soap->version == 0)
        soap_set_version(soap, channel_has_soap12_media_type(channel) ? 2 : 1);
    int http_status = choose_http_status(soap, context, error);
    int parse_error = soap->error;
    struct _fm__Problem fault_detail = {
        .code = soap_types_copy_string(soap, error_get_code_name(error)),
        .message = soap_types_copy_string(soap, error->message),
        .site = soap_types_copy_string(soap, error_get_site(error))};
    g_autofree char *reason =
        fault_detail.site != nullptr
            ? g_strdup_printf("site %s: %s", fault_detail.site, fault_detail.message)
            : g_strdup(fault_detail.message);
    soap->fault = nullptr;
    (is_sender_fault(context, error) ? soap_sender_fault : soap_receiver_fault)(soap, reason,
                                                                                nullptr);
    set_fault_code(channel, context, parse_error);
    struct SOAP_ENV__Detail detail = {.fm__Problem = &fault_detail};
    *(soap->version == 2 ? &soap->fault->SOAP_ENV__Detail : &soap->fault->detail) = &detail;

    soap->authrealm = "fedmine";
    soap->http_extra_header = context->http_header;
    if (error->code == ERROR_BUSY) {
        g_autofree char *header = g_strdup_printf("Retry-After: %u", error_get_retry_delay(error));
        soap->http_extra_header = soap_types_copy_string(soap, header);
    }
    return channel_send(channel, nullptr, http_status, SOAP_TYPE_SOAP_ENV__Fault, nullptr);
}
