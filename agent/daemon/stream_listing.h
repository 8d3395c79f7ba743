/* agent/daemon/stream_listing.h: the handler of DescribeStreams. */
#pragma once

#include "common/soap/service.h"

/*
 * Responds with the status of each requested dataset that is a stream. If the site's policy rejects
 * a stream, the error is reported in the `problem` field of that stream, so the call itself never
 * fails.
 */
bool stream_listing_describe(ServerCall *call, const struct _site__DescribeStreams *request,
                             struct _site__DescribeStreamsResponse *response, GError **error);
