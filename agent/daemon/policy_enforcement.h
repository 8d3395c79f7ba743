/*
 * agent/daemon/policy_enforcement.h: applies the site's policy to everything that an agent sends to
 * its proxy.
 */
#pragma once

#include "agent/policy/policy.h"
#include "agent/publication/publisher.h"
#include "common/soap/service.h"

/*
 * Returns a PublishRequest with the current floor and time. Must be called before the dataset is
 * pinned. If the request's `floor` is 1, its `publisher` must not be used.
 */
PublishRequest policy_enforcement_begin_request(Policy *policy, Publisher *publisher);

/*
 * Stores the minimum cell size (floor) of `policy` in `state`, and returns `state`. The floor is
 * appended to the version, so that results cached under a different floor are not reused.
 */
struct site__State *policy_filter_state(Policy *policy, ServerCall *call,
                                        struct site__State *state);

/*
 * If `policy` sets a minimum cell size, removes from `upload` the warnings, the counts below that
 * minimum, and the hash, which could be used to verify guessed content. An id that equals the hash
 * is replaced with `alias`.
 */
void policy_filter_upload(Policy *policy, struct fm__StoredUpload *upload, char *alias);

/*
 * If `policy` sets a minimum cell size, logs an `error` that may quote the data and replaces it
 * with a generic error. Always returns false.
 */
bool policy_redact_error(Policy *policy, GError **error);

/* Authorizes the `query` of a new job, and records it in the call's audit entry. */
bool policy_authorize_job(Policy *policy, ServerCall *call, const struct _site__OpenJob *request,
                          const Query *query, GError **error);

bool policy_authorize_step(Policy *policy, const Buffer *step, GError **error);

/* Authorizes the queries in `request`, whose results the proxy will serve from its cache. */
bool policy_authorize_requesters(Policy *policy, const struct _site__Confirm *request,
                                 GError **error);

/*
 * Writes an audit entry for each query of `request`. `failure` is the error that rejected the
 * request, or nullptr.
 */
void policy_audit_requesters(Audit *audit, const struct _site__Confirm *request,
                             const GError *failure);
