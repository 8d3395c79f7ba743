/* common/api/local_query.h: executes a query on in-process sites, without daemons. */
#pragma once

#include "common/dataset/read_report.h"
#include "common/query/dataset_statistics.h"
#include "common/query/query_result.h"
#include "common/query/tree_sink.h"

typedef struct {
    const GArray *operands;     /* Array of SiteOperand, one per source. */
    const char *hierarchy_path; /* The path of the item hierarchy file, or nullptr. */
    bool includes_versions;     /* Whether the result must include each site's data version. */
    /* Optional. The sink for streamed patterns, which is passed to federation_execute(). */
    TreeSink *stream;
} LocalRun;

typedef struct {
    /* Optional. Called with `context` for each file that has been read, in operand order. */
    void (*handle_report)(void *context, const ReadReport *report);
    void *context;
} ReadReportHandler;

/* Sets the handler for all later queries and descriptions of the calling thread. */
void local_query_set_report_handler(ReadReportHandler handler);

QueryResult *local_query_execute(const LocalRun *run, const Query *query, Budget *budget,
                                 GError **error);
DatasetStatistics *local_query_describe(const GArray *operands, const Query *query, Budget *budget,
                                        GError **error);
