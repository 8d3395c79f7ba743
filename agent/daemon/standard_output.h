/* agent/daemon/standard_output.h: the output of the agent's commands. */
#pragma once

#include "common/formats/data_table_writer.h"

/* Writes to standard output and flushes it. Fails with ERROR_IO. */
extern const ByteSink stdout_sink;
