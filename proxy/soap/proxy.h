/* proxy/soap/proxy.h: the components of a running proxy, shared by its operations. */
#pragma once

#include "common/soap/service.h"
#include "proxy/jobs/cache_refresher.h"
#include "proxy/jobs/paged_result_store.h"
#include "proxy/jobs/queue.h"
#include "proxy/sites/enrollment_service.h"

typedef struct {
    Accounts *accounts;
    Audit *audit;
    SiteRegistry *site_registry;
    EnrollmentService *enrollment_service;
    Memberships *memberships; /* The sites' dataset memberships, owned by `enrollment_service`. */
    CacheLimits cache_limits;
    Cache *cache;
    ReleaseStore *release_store;
    Runner *runner;
    PluginDirectory plugins;
    CacheRefresher *refresher;
    Queue *queue;
    PagedResultStore *paged_results;

    /* Components of higher layers, which are opaque here. */
    struct KnowledgeService *knowledge_service;
    struct WatchLimits *watch_limits;
    struct EventLog *events;
    struct WatchRegistry *watches;
    struct ScriptManager *processes;
    struct DeliveryService *deliveries;
    struct SiteListener *site_listener;
    struct Recovery *recovery;
    struct ClockMonitor *clock_monitor;
} Proxy;

/*
 * Returns a job budget that is valid until the call ends and is cancelled if the client
 * disconnects.
 */
Budget *proxy_new_call_budget(ServerCall *call);
