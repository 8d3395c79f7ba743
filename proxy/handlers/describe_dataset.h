/* proxy/handlers/describe_dataset.h: the DescribeDataset operation. */
#pragma once

#include "common/soap/service.h"

bool describe_dataset(ServerCall *call, const struct _fm__DescribeDataset *request,
                      struct _fm__DescribeDatasetResponse *response, GError **error);
