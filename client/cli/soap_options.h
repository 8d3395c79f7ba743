/* client/cli/soap_options.h: converts a query's data selection options to their SOAP type. */
#pragma once

#include "common/soap/soap_types.h"

struct fm__Options *soap_options_from_query(struct soap *soap, const Query *query);
