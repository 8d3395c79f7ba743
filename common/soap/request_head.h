/* common/soap/request_head.h: buffers a request's HTTP header section before gSOAP parses it. */
#pragma once

#include "common/soap/soap_types.h"

/*
 * Reads from `soap->frecv` until the header section that starts at `soap->bufidx` is complete, the
 * buffer is full or the input ends. Removes each header field that exceeds gSOAP's line limit of
 * SOAP_HDRLEN bytes and that the server does not interpret, such as a large Cookie. gSOAP fails
 * with SOAP_HDR on any other oversized field.
 */
void request_head_prefetch(struct soap *soap);
