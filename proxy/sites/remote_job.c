#include "proxy/sites/remote_job.h"

#include "common/crypto/secret.h"

Federation *remote_job_open(RemoteJob *job, const Dataset *dataset, GError **error)
{
    if (job->spec.name == nullptr)
        job->spec.name = job->generated_name = secret_generate_token();
    job->spec.dataset = dataset->name;
    job->sites = soap_sites_new(dataset, &job->spec);
    if (budget_check(job->spec.budget, error))
        job->federation = federation_open(job->sites, job->spec.query, job->spec.budget, error);
    return job->federation;
}

void remote_job_close(RemoteJob *job)
{
    g_clear_pointer(&job->federation, federation_free);
    g_clear_pointer(&job->sites, g_ptr_array_unref);
    g_clear_pointer(&job->generated_name, g_free);
}
