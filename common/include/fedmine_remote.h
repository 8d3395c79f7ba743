/*
 * fedmine_remote.h: the part of libfedmine that calls a proxy. The conventions of fedmine.h apply.
 *
 * Each function that takes a task blocks until the proxy has responded. Cancelling the task aborts
 * the call, and also a query that the call has started. A fault keeps its code and site. Where a
 * `dataset_name` is optional, NULL selects all datasets, or for a query the proxy's only dataset.
 */
#ifndef FEDMINE_REMOTE_H
#define FEDMINE_REMOTE_H

#include "fedmine.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct FedmineConnection FedmineConnection;
typedef struct FedmineTable FedmineTable;

/* Connections */

/*
 * Creates a connection from the client.conf at `config_path`, or if that is NULL, from the file
 * that the command would use. `settings` is NULL or a NULL-terminated list of alternating names and
 * values that override the file: "url", "user", "password", "authority" and "timeout". With "url"
 * and no `config_path`, no file is read. Sockets are opened on demand and then reused.
 */
FedmineConnection *fedmine_connection_new(const char *config_path, const char *const *settings,
                                          FedmineError **error);
const char *fedmine_connection_get_url(const FedmineConnection *connection);
const char *fedmine_connection_get_user(const FedmineConnection *connection);
void fedmine_connection_free(FedmineConnection *connection);

/* Executes `query` on a dataset of the proxy. The query option "save" saves the result there. */
FedmineResult *fedmine_connection_run_query(const FedmineConnection *connection, FedmineTask *task,
                                            const char *dataset_name, const FedmineQuery *query,
                                            FedmineError **error);

/* Returns the table of `fedmine sites`. */
FedmineTable *fedmine_connection_list_sites(const FedmineConnection *connection, FedmineTask *task,
                                            const char *dataset_name, FedmineError **error);

/* Jobs: each table has the columns of `fedmine jobs` */

FedmineTable *fedmine_connection_list_jobs(const FedmineConnection *connection, FedmineTask *task,
                                           const char *dataset_name, FedmineError **error);

/* Queues `query`, and returns a table whose only row is the new job. */
FedmineTable *fedmine_connection_submit_job(const FedmineConnection *connection, FedmineTask *task,
                                            const char *dataset_name, const FedmineQuery *query,
                                            int priority, FedmineError **error);

/*
 * Applies `command`, which is "show", "wait", "cancel" or "delete", to the job `job_id`, and
 * returns a table whose only row is the job. "wait" fails unless the job succeeds; cancelling
 * `task` ends the wait and leaves the job running.
 */
FedmineTable *fedmine_connection_run_job_command(const FedmineConnection *connection,
                                                 FedmineTask *task, const char *command,
                                                 const char *job_id, FedmineError **error);

/*
 * Waits for the job `job_id`, and returns at most `limit` rows of its result from row `offset` on.
 * A `limit` of zero selects all remaining rows.
 */
FedmineResult *fedmine_connection_fetch_job(const FedmineConnection *connection, FedmineTask *task,
                                            const char *job_id, int64_t offset, int64_t limit,
                                            FedmineError **error);

/*
 * Uploads and appends: `data` must have one site, which is a file or an Arrow table. The data goes
 * to the proxy's site of the same name. An Arrow table is sent as CSV. `options` is NULL or a
 * NULL-terminated list of alternating names and values.
 */

/* Accepts the options "id" and "replace". Returns one row with id, outcome and baskets. */
FedmineTable *fedmine_connection_upload(const FedmineConnection *connection, FedmineTask *task,
                                        const char *dataset_name, const FedmineDataset *data,
                                        const char *const *options, FedmineError **error);

/*
 * Accepts the options "id", "retry", "events", "key-column" and "field-column". Returns one row
 * with the basket counts accepted, duplicate, filtered, late and shed.
 */
FedmineTable *fedmine_connection_append(const FedmineConnection *connection, FedmineTask *task,
                                        const char *dataset_name, const FedmineDataset *data,
                                        const char *const *options, FedmineError **error);

/* Returns the table of `fedmine uploads`. `site` may be NULL, which selects all sites. */
FedmineTable *fedmine_connection_list_uploads(const FedmineConnection *connection,
                                              FedmineTask *task, const char *dataset_name,
                                              const char *site, FedmineError **error);
bool fedmine_connection_remove_upload(const FedmineConnection *connection, FedmineTask *task,
                                      const char *dataset_name, const char *site,
                                      const char *upload_id, FedmineError **error);

/* The knowledge base */

/*
 * Executes `command`, which is "list", "show", "query", "compare", "follow", "delete" or
 * "recommend". `options` is as above, with the options of `fedmine knowledge`, and with "path",
 * "other" and "xpath" for its operands. `query` is the recommendation query, or NULL for another
 * command. On success, stores an object in either `*result` or `*table`, and NULL in the other.
 */
bool fedmine_connection_run_knowledge_command(const FedmineConnection *connection,
                                              FedmineTask *task, const char *command,
                                              const char *const *options, const FedmineQuery *query,
                                              FedmineResult **result, FedmineTable **table,
                                              FedmineError **error);

/* Tables: every response that does not consist of patterns. Indexes must be in range. */

size_t fedmine_table_get_row_count(const FedmineTable *table);
size_t fedmine_table_get_column_count(const FedmineTable *table);
const char *fedmine_table_get_column_name(const FedmineTable *table, size_t column);
FedmineColumnType fedmine_table_get_column_type(const FedmineTable *table, size_t column);

/*
 * Returns the text of a cell, or NULL for an empty cell. A number has JSON syntax, and items are
 * separated by U+001F, which no item contains.
 */
const char *fedmine_table_get_cell(const FedmineTable *table, size_t column, size_t row);

/* Returns note `index`, such as a site's warning about skipped rows, or NULL past the last. */
const char *fedmine_table_get_note(const FedmineTable *table, size_t index);
void fedmine_table_free(FedmineTable *table);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
