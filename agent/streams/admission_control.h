/* agent/streams/admission_control.h: admits a batch to a stream, or applies backpressure. */
#pragma once

#include "agent/streams/group_commit.h"

/*
 * Appends the packed `batch` to the stream `name`, creating the stream if necessary, and returns
 * once the batch is durable. The caller sets the id, file position and bad-line count in `append`,
 * which also receives the result. Under overload, fails with ERROR_BUSY unless the stream is
 * configured to shed load. Batches from a tailed log file are never shed.
 */
bool admission_control_append(Streams *streams, const char *name, const Buffer *batch,
                              PendingAppend *append, Budget *budget, GError **error);
