/* proxy/query/result_saver.h: saves query results to the knowledge base, with access control. */
#pragma once

#include "proxy/auth/accounts.h"
#include "proxy/query/job_request.h"

/* Checks that `user` may write to `save_target`. Succeeds if `save_target` has no path. */
[[nodiscard]] bool result_saver_authorize(Accounts *accounts, const char *user,
                                          const SaveTarget *save_target, GError **error);

/*
 * Authorizes `user`, ranks `result` and calls knowledge_save_with_hook(). `dataset`, `job` and
 * `hook` may be nullptr. Returns the version name, which the caller frees with g_free().
 */
[[nodiscard]] char *result_saver_write_version(KnowledgeStore *knowledge, Accounts *accounts,
                                               QueryResult *result, const char *user,
                                               const char *dataset, const SaveTarget *save_target,
                                               const char *job, const SaveHook *hook,
                                               GError **error);

/*
 * If the query of `request` has a save target, saves `result` and adds a note with the version
 * name. If an earlier run of a retryable request has already saved a version, only adds the note.
 */
[[nodiscard]] bool result_saver_save(KnowledgeStore *knowledge, Accounts *accounts,
                                     QueryResult *result, const JobRequest *request,
                                     const char *dataset, GError **error);
