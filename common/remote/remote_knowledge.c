#include "common/remote/remote_knowledge.h"

#include "common/base/error.h"
#include "common/soap/rpc_client.h"

bool remote_knowledge_execute(ProxyClient *client, const Request *request, Budget *budget,
                              Reply *reply, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    if (call == nullptr)
        return false;
    Channel *channel = client_call_get_channel(call);
    struct soap *soap = channel->soap;
    struct _fm__ConsultPacked soap_request = {
        .command = (char *)request_get_verb_name(request->verb),
        .__sizesetting = (int)request->settings->len / 2,
        .setting = soap_types_alloc(soap, request->settings->len / 2, sizeof *soap_request.setting),
        .query =
            request->query != nullptr ? soap_types_encode_query(soap, request->query) : nullptr,
        .inputName =
            soap_types_copy_string(soap, request->input.name != nullptr ? request->input.name : ""),
        .input = channel_attach(channel, request->input.bytes, request->input.size)};
    for (int i = 0; i < soap_request.__sizesetting; i++) {
        const char *value = request->settings->pdata[2 * i + 1];
        soap_request.setting[i] = (struct fm__Setting){request->settings->pdata[2 * i],
                                                       soap_types_copy_string(soap, value)};
        if (strcmp(value, soap_request.setting[i].value) != 0)
            return error_set(error, ERROR_BAD_REQUEST, "%s: the text is not printable UTF-8",
                             soap_request.setting[i].name);
    }
    const struct _fm__ConsultPackedResponse *response =
        CLIENT_CALL_INVOKE(call, fm__ConsultPacked, &soap_request, error);
    g_auto(Buffer) packed_reply = {.budget = budget};
    return response != nullptr &&
           client_call_receive_attachment(call, response->reply, &packed_reply, error) &&
           reply_unpack(&packed_reply, reply, error);
}
