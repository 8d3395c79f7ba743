#include "agent/daemon/stream_listing.h"

#include "agent/daemon/dataset_state.h"

bool stream_listing_describe(ServerCall *call, const struct _site__DescribeStreams *request,
                             struct _site__DescribeStreamsResponse *response,
                             [[maybe_unused]] GError **error)
{
    const Agent *agent = call->context;
    response->stream =
        soap_types_alloc(call->soap, (size_t)request->__sizedataset, sizeof *response->stream);
    for (int i = 0; i < request->__sizedataset; i++) {
        struct _site__DescribeStream stream_request = {request->dataset[i]};
        struct _site__DescribeStreamResponse stream_response = {};
        g_autoptr(GError) failure = nullptr;
        if (!stream_handlers_describe(agent->collector, call, &stream_request, &stream_response,
                                      &failure))
            response->stream[response->__sizestream++] = (struct fm__StreamStatus){
                .dataset = request->dataset[i],
                .site = "",
                .problem = soap_types_copy_string(call->soap, failure->message)};
        else if (stream_response.stream != nullptr)
            response->stream[response->__sizestream++] = *stream_response.stream;
    }
    return true;
}
