/* proxy/knowledge/knowledge_service.h: the proxy's knowledge base, with per-user access control. */
#pragma once

#include "common/config/settings.h"
#include "proxy/auth/accounts.h"
#include "proxy/knowledge/index_cache.h"
#include "proxy/query/runner.h"

typedef struct KnowledgeService {
    KnowledgeStore *knowledge;
    IndexCache *index_cache;
    Accounts *accounts;
    char *state_directory;
    /* The fields below are read from the [knowledge] section of the configuration file. */
    XpathLimits xpath_limits;
    uint64_t rule_memory_bytes;
} KnowledgeService;

/* Settings of the [knowledge] section. */
extern const Setting knowledge_settings[];

/* Opens the knowledge base in the state directory. A pending restore must be completed first. */
[[nodiscard]] KnowledgeService *knowledge_service_open(ConfigFile *file, Accounts *accounts,
                                                       GError **error);
void knowledge_service_free(KnowledgeService *knowledge_service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnowledgeService, knowledge_service_free)

/*
 * Calls knowledge_execute() with the permissions of `request->user`. `runner` executes the queries
 * that recount patterns for VERB_COMPARE.
 */
bool knowledge_service_run_request(const KnowledgeService *knowledge_service, Runner *runner,
                                   const Request *request, Budget *budget, Reply *reply,
                                   GError **error);

/* Calls index_cache_get() with the permissions of `user`. */
CachedIndex *knowledge_service_get_rules(const KnowledgeService *knowledge_service,
                                         const char *user, const char *version_ref, GError **error);
