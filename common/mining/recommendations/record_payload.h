/* common/mining/recommendations/record_payload.h: the payload types that store a RecordList. */
#pragma once

#include "common/mining/recommendations/record_list.h"

extern const PayloadType recommendation_payload, evaluation_payload;
