/* common/engine/metadata_steps.h: handlers of the protocol steps that only return metadata. */
#pragma once

#include "common/protocol/site_data.h"
#include "common/protocol/step_executor.h"

/* Executes a HANDLER_METADATA step. Labels are read from `original_snapshot`. */
void metadata_steps_run(const SiteData *data, const Snapshot *original_snapshot, Step *step);
