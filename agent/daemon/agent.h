/* agent/daemon/agent.h: the components of a running agent, shared by its operation handlers. */
#pragma once

#include "agent/daemon/agent_config.h"
#include "agent/daemon/dataset_registry.h"
#include "agent/daemon/ingest_server.h"
#include "agent/daemon/job_table.h"
#include "agent/daemon/stream_handlers.h"
#include "agent/enrollment/reverse_connector.h"
#include "agent/summaries/summary_store.h"
#include "agent/workers/dataset_distributor.h"
#include "common/privacy/privacy_ledger.h"

typedef struct {
    AgentConfig config;
    DatasetDistributor *distributor;
    JobTable *jobs;
    DatasetRegistry *dataset_registry;
    Publisher *publisher;
    Collector *collector;
    SummaryStore *summary_store;
    IngestServer *ingest_server;
    /*
     * The connector that opens reverse connections to the proxy, or nullptr if the configuration
     * has no [home] section.
     */
    ReverseConnector *reverse_connector;
    Audit *audit;
    /*
     * Nullptr unless the site uses differential privacy. If set, the members that serve exact
     * counts (`distributor`, and `dataset_registry` to `ingest_server`) are nullptr.
     */
    PrivacyLedger *ledger;
} Agent;

/* Returns `text`, or "" if it is nullptr. Even a required SOAP element can arrive as xsi:nil. */
static inline const char *string_or_empty(const char *text)
{
    return text != nullptr ? text : "";
}
