/*
 * common/knowledge/knowledge.h: a knowledge base, backed by a proxy's store or loaded from a file.
 * Thread-safe.
 */
#pragma once

#include "common/knowledge/reply.h"
#include "common/knowledge/request.h"
#include "common/knowledge/rule_index.h"
#include "common/knowledge/xpath.h"
#include "common/text/text_file.h"

typedef struct KnowledgeStore KnowledgeStore;

/*
 * Opens the knowledge base in `directory`. If `directory` is nullptr, the knowledge base is
 * temporary and single-threaded.
 */
[[nodiscard]] KnowledgeStore *knowledge_open(const char *directory, XpathLimits xpath_limits,
                                             GError **error);
void knowledge_free(KnowledgeStore *knowledge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnowledgeStore, knowledge_free)

/*
 * Executes `request`. `reply` must be zero-initialized. A change is atomic, and durable when this
 * function returns.
 */
bool knowledge_execute(KnowledgeStore *knowledge, const Request *request, Budget *budget,
                       Reply *reply, GError **error);

/*
 * Saves the ranked `result` as a new version, atomically and durably. Returns "PATH@N"; free it
 * with g_free(). `job_id` is nullptr or the id of a job that has not saved a version yet.
 */
char *knowledge_save(KnowledgeStore *knowledge, const QueryResult *result, const char *user,
                     const char *dataset, const SaveTarget *save_target, const char *job_id,
                     GError **error);

/*
 * A callback that runs just before the transaction that saves a version commits. If `run` fails,
 * the version is not saved.
 */
typedef struct {
    bool (*run)(void *context, QueryResult *result, const char *version_name, GError **error);
    void *context;
} SaveHook;

/*
 * Saves `result` as a new version like knowledge_save(), but rolls the transaction back if `hook`
 * fails. `hook` may be nullptr.
 */
[[nodiscard]] char *knowledge_save_with_hook(KnowledgeStore *knowledge, QueryResult *result,
                                             const char *user, const char *dataset,
                                             const SaveTarget *save_target, const char *job_id,
                                             const SaveHook *hook, GError **error);

/*
 * Returns the name ("PATH@N") of the version that job `job_id` saved, or nullptr if the job saved
 * none. Free the name with g_free().
 */
char *knowledge_find_saved_by_job(KnowledgeStore *knowledge, const char *job_id);

/* Imports the container in `file` unchanged, without recording an importer. */
bool knowledge_load_file(KnowledgeStore *knowledge, const TextFile *file, Budget *budget,
                         GError **error);

/*
 * Returns "PATH@N" of each version that contains counts from `site` in `dataset`, or in any dataset
 * if `dataset` is nullptr. Loads the contents of every version that may match. Free the list with
 * g_strfreev().
 */
GStrv knowledge_list_site_versions(KnowledgeStore *knowledge, const char *site, const char *dataset,
                                   Budget *budget, GError **error);

/*
 * Returns the number of write transactions so far. The counter is incremented after each commit and
 * before the write request returns, so callers can use it to invalidate caches.
 */
uint64_t knowledge_get_change_count(const KnowledgeStore *knowledge);

/* Resolves `version_ref` ("PATH" or "PATH@N") to `version`. */
bool knowledge_find_version(KnowledgeStore *knowledge, const char *version_ref, Version *version,
                            GError **error);

/* Resolves `version_ref` like knowledge_find_version() and builds an index of that version's rules.
 */
RuleIndex *knowledge_build_rule_index(KnowledgeStore *knowledge, const char *version_ref,
                                      Version *version, Budget *budget, GError **error);
