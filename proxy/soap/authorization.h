/* proxy/soap/authorization.h: enforces user permissions on calls. */
#pragma once

#include "common/soap/service.h"
#include "proxy/auth/accounts.h"
#include "proxy/jobs/job.h"
#include "proxy/sites/site_registry.h"

/* Authentication and authorization callbacks for the Service. */
bool authorization_authenticate_user(ServerCall *call, const char *user, const char *password,
                                     GError **error);
bool authorization_check_operation(ServerCall *call, const Operation *operation, GError **error);

/*
 * Returns the dataset `name` if the caller has `permission` on it. If `name` is nullptr, uses the
 * only dataset that the caller may read. Errors never reveal a dataset that the caller may not
 * read. The dataset becomes the subject of the call's audit entry.
 */
const Dataset *authorization_get_dataset(ServerCall *call, const char *name, Permission permission,
                                         GError **error);

/*
 * Looks up a dataset as authorization_get_dataset() does, with the read permission of `user` and
 * outside a call.
 */
const Dataset *authorization_get_user_dataset(Accounts *accounts, const SiteRegistry *site_registry,
                                              const char *user, const char *name, GError **error);

/*
 * Checks that the caller has `permission` on the dataset `name`, which need not exist, and makes it
 * the audit subject.
 */
bool authorization_check_dataset(ServerCall *call, const char *name, Permission permission,
                                 GError **error);

/* Returns whether the caller may read `dataset`. Used to filter listings. */
bool authorization_can_read(const ServerCall *call, const char *dataset);

/*
 * Takes ownership of `job`, which may be nullptr. Returns `job` if the caller may still read the
 * job's dataset; otherwise frees it and returns nullptr.
 */
Job *authorization_check_job(ServerCall *call, Job *job, GError **error);

/*
 * Calls queue_fetch_result() for the caller, and fails unless the caller may still read the job's
 * dataset.
 */
Job *authorization_fetch_job(ServerCall *call, const char *id, Buffer *out, GError **error);

/*
 * Flushes the audit entry to disk when the call ends, not with the next batch. Used for permission
 * changes.
 */
void authorization_flush_audit_on_end(ServerCall *call);
