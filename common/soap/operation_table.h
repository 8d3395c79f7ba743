/* common/soap/operation_table.h: builds a service's Operation table from typed handlers. */
#pragma once

#include "common/soap/service.h"

/*
 * Defines HANDLER_adapter, which has the signature of Operation.handle and calls `handler`.
 * Compilation fails unless `handler` takes the request and response types of `element`.
 */
#define DEFINE_HANDLER_ADAPTER(prefix, element, handler, ...)                                      \
    static bool handler##_adapter(ServerCall *call, const void *request, void *response,           \
                                  GError **error)                                                  \
    {                                                                                              \
        return _Generic(handler,                                                                   \
            bool (*)(ServerCall *, const struct _##prefix##__##element *,                          \
                     struct _##prefix##__##element##Response *,                                    \
                     GError **): handler)(call, request, response, error);                         \
    }

#define OPERATION_TABLE_ENTRY(prefix, element, handler, ...)                                       \
    OPERATION(prefix, element, handler##_adapter, __VA_ARGS__),

/*
 * Defines the array `name`, for Service.operations. `list` is an X macro with entries such as
 * X(fm, ListSites, list_sites, .permission = REQUIRES_READ).
 */
#define DEFINE_OPERATION_TABLE(name, list)                                                         \
    list(DEFINE_HANDLER_ADAPTER) static const Operation name[] = {list(OPERATION_TABLE_ENTRY){}}
