/*
 * common/formats/description_writer.h: writes the statistics of a dataset as human-readable tables
 * or as JSON.
 */
#pragma once

#include "common/base/budget.h"
#include "common/formats/byte_sink.h"
#include "common/query/dataset_statistics.h"

bool description_write_table(const DatasetStatistics *dataset_statistics, Budget *budget,
                             ByteSink sink, GError **error);
bool description_write_json(const DatasetStatistics *dataset_statistics, ByteSink sink,
                            GError **error);
