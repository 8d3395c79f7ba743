/* common/api/remote_operation.h: the state of one call of a function of fedmine_remote.h. */
#pragma once

#include "common/formats/data_table.h"
#include "common/include/fedmine_remote.h"
#include "common/query/query_result.h"
#include "common/remote/proxy_client.h"

struct FedmineTable {
    DataTable *data_table;
    GPtrArray *notes;
};

typedef struct {
    ProxyClient *client; /* A child of the connection's client, or nullptr if `cause` is set. */
    Budget *budget;
    GPtrArray *notes; /* The notes that `client` has reported. */
    GError *cause;    /* The operation's error, or nullptr. */
} RemoteOperation;

/*
 * Initializes `operation`, and returns whether it can proceed. In either case, exactly one of the
 * three functions below must be called to release it and to export its error.
 */
bool remote_operation_begin(RemoteOperation *operation, const FedmineConnection *connection,
                            FedmineTask *task);
bool remote_operation_finish(RemoteOperation *operation, FedmineError **error);

/* These functions take ownership of `data_table` or `query_result`, which is nullptr on failure. */
FedmineTable *remote_operation_finish_with_table(RemoteOperation *operation, DataTable *data_table,
                                                 FedmineError **error);
FedmineResult *remote_operation_finish_with_result(RemoteOperation *operation,
                                                   QueryResult *query_result, FedmineError **error);

/* Fails if `options`, which may be nullptr, ends with a name that has no value. */
bool remote_operation_check_options(const char *const *options, GError **error);
