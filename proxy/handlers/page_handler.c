#include "proxy/handlers/page_handler.h"

#include "proxy/handlers/job_handlers.h"
#include "proxy/knowledge/knowledge_handlers.h"
#include "proxy/soap/paging.h"

bool page_handler_get_page(ServerCall *call, const struct _fm__GetPage *request,
                           struct _fm__GetPageResponse *response, GError **error)
{
    PageRange range = {};
    g_autofree char *source = paging_parse_token(request, &range, error);
    if (source == nullptr)
        return false;
    if (g_str_has_prefix(source, PAGE_SOURCE_JOB))
        return job_handlers_get_page(call, source + strlen(PAGE_SOURCE_JOB), range,
                                     &response->result, error);
    if (g_str_has_prefix(source, PAGE_SOURCE_VERSION))
        return knowledge_handlers_get_page(call, source + strlen(PAGE_SOURCE_VERSION), range,
                                           &response->result, error);
    return paging_get_retained_page(call, source, range, &response->result, error);
}
