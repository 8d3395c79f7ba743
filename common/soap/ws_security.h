/*
 * common/soap/ws_security.h: validates and generates wsu:Timestamp headers, as specified in OASIS
 * SOAP Message Security 1.1, section 10.
 */
#pragma once

#include "common/soap/soap_types.h"

/*
 * Checks the request's wsu:Timestamp, if present, against the system clock. On failure, sets
 * `error`, and sets `*fault_code` to a static QName such as "wsse:MessageExpired".
 */
[[nodiscard]] bool ws_security_check_timestamp(const struct soap *soap, const char **fault_code,
                                               GError **error);

/*
 * Returns the XML of the response's wsse:Security header block, or nullptr if the request had no
 * such block. WCF rejects a response without the block. `soap` owns the string.
 */
const char *ws_security_build_response_header(struct soap *soap);
