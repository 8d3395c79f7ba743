/* proxy/sites/remote_job.h: a job that is open at the sites of a dataset. */
#pragma once

#include "common/engine/federation.h"
#include "proxy/sites/soap_site.h"

/*
 * A job that is open at remote sites. The caller initializes `spec` and zeroes the other fields.
 * The struct must not be moved while the job is open.
 */
typedef struct {
    JobSpec spec;
    char *generated_name;
    GPtrArray *sites; /* One Site for each site of the dataset, even if opening failed. */
    Federation *federation;
} RemoteJob;

/*
 * Opens `job` at the sites of `dataset` that its query selects. Sets `spec.dataset`, and
 * `spec.name` to a random name if it is nullptr. Returns the federation, which `job` owns, or
 * nullptr. Call remote_job_close() in either case.
 */
[[nodiscard]] Federation *remote_job_open(RemoteJob *job, const Dataset *dataset, GError **error);

/* Closes `job` at its sites. Does nothing if `job` is not open. */
void remote_job_close(RemoteJob *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RemoteJob, remote_job_close)
