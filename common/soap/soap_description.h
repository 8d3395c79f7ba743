/* common/soap/soap_description.h: converts DatasetStatistics to and from its SOAP type. */
#pragma once

#include "common/query/dataset_statistics.h"
#include "common/soap/soap_types.h"

struct fm__Description *soap_description_encode(struct soap *soap,
                                                const DatasetStatistics *description);
DatasetStatistics *soap_description_decode(const struct fm__Description *soap_description,
                                           GError **error);
