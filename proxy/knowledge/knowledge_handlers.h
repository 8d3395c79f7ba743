/*
 * proxy/knowledge/knowledge_handlers.h: operation handlers for the knowledge base, using SOAP
 * elements.
 */
#pragma once

#include "common/soap/service.h"
#include "common/storage/page_index.h"

/* Builds the page `range` of the saved version that `source`, from a page token, names. */
bool knowledge_handlers_get_page(ServerCall *call, const char *source, PageRange range,
                                 struct fm__Result **result, GError **error);

bool knowledge_handlers_list(ServerCall *call, const struct _fm__ListKnowledge *request,
                             struct _fm__ListKnowledgeResponse *response, GError **error);
bool knowledge_handlers_get(ServerCall *call, const struct _fm__GetKnowledge *request,
                            struct _fm__GetKnowledgeResponse *response, GError **error);
bool knowledge_handlers_query(ServerCall *call, const struct _fm__QueryKnowledge *request,
                              struct _fm__QueryKnowledgeResponse *response, GError **error);
bool knowledge_handlers_compare(ServerCall *call, const struct _fm__CompareVersions *request,
                                struct _fm__CompareVersionsResponse *response, GError **error);
bool knowledge_handlers_get_history(ServerCall *call, const struct _fm__FollowPattern *request,
                                    struct _fm__FollowPatternResponse *response, GError **error);
bool knowledge_handlers_recommend(ServerCall *call, const struct _fm__RecommendSaved *request,
                                  struct _fm__RecommendSavedResponse *response, GError **error);
bool knowledge_handlers_save_table(ServerCall *call, const struct _fm__SaveTable *request,
                                   struct _fm__SaveTableResponse *response, GError **error);
bool knowledge_handlers_delete(ServerCall *call, const struct _fm__DeleteKnowledge *request,
                               struct _fm__DeleteKnowledgeResponse *response, GError **error);
bool knowledge_handlers_export(ServerCall *call, const struct _fm__ExportKnowledge *request,
                               struct _fm__ExportKnowledgeResponse *response, GError **error);
bool knowledge_handlers_import(ServerCall *call, const struct _fm__ImportKnowledge *request,
                               struct _fm__ImportKnowledgeResponse *response, GError **error);
bool knowledge_handlers_get_container(ServerCall *call, const struct _fm__GetContainer *request,
                                      struct _fm__GetContainerResponse *response, GError **error);
