#include "client/commands/query/jobs.h"

#include <stdio.h>

#include "client/cli/progress.h"
#include "client/cli/session.h"
#include "client/commands/query/result_printer.h"
#include "common/base/error.h"
#include "common/query/query_line.h"
#include "common/remote/remote_jobs.h"

bool jobs_submit(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    if (arguments->n_operands > 0 || settings[OPTION_CONTAINER] != nullptr ||
        settings[OPTION_SAVED_RESULT] != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--submit queries a proxy's sites, so it cannot be combined with a "
                         "source, --container or --saved");
    if (settings[OPTION_OUTPUT] != nullptr || settings[OPTION_FORMAT] != nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "--submit prints the job's id; pass --format and --output to `fedmine job fetch ID`");
    int64_t priority = 0;
    g_auto(Session) session = {0};
    if (!session_parse_integer("priority", settings[OPTION_PRIORITY], INT32_MIN, &priority,
                               error) ||
        !session_open(&session, arguments, error))
        return false;
    g_autoptr(DataTable) job =
        remote_jobs_submit(session.client, settings[OPTION_DATASET], arguments->query,
                           (int)priority, session.budget, error);
    if (job != nullptr)
        puts(job->cells[JOB_COLUMN_ID]);
    return job != nullptr;
}

bool jobs_list(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!session_open(&session, arguments, error))
        return false;
    g_autoptr(DataTable) jobs = remote_jobs_list(
        session.client, arguments->settings[OPTION_DATASET], session.budget, error);
    return jobs != nullptr && session_print_table(&session, jobs, error);
}

/* Calls remote_jobs_wait() while showing the job's progress. */
static DataTable *await_job(ProxyClient *client, const char *id, Budget *budget, GError **error)
{
    [[maybe_unused]] g_autoptr(Progress) progress = progress_start(budget);
    return remote_jobs_wait(client, id, budget, error);
}

static bool open_job_session(Session *session, const Arguments *arguments, GError **error)
{
    if (arguments->n_operands != 1)
        return error_set(error, ERROR_BAD_REQUEST,
                         "expected exactly one job id; see `fedmine jobs`");
    return session_open(session, arguments, error);
}

static bool fetch_result(Session *session, const Arguments *arguments, GError **error)
{
    const char *id = arguments->operands[0];
    int64_t offset = 0;
    int64_t limit = 0;
    if (!format_check_output(session->format, output_get_fd(session->output), error) ||
        !session_parse_integer("offset", arguments->settings[OPTION_OFFSET], 0, &offset, error) ||
        !session_parse_integer("limit", arguments->settings[OPTION_LIMIT], 1, &limit, error))
        return false;
    g_autoptr(DataTable) job = await_job(session->client, id, session->budget, error);
    if (job == nullptr)
        return false;
    const char *dataset = job->cells[JOB_COLUMN_DATASET];
    const char *query_line = job->cells[JOB_COLUMN_QUERY];
    g_autoptr(Query) query =
        query_line != nullptr ? query_line_parse(query_line, nullptr) : nullptr;
    g_autoptr(QueryResult) result =
        remote_jobs_fetch(session->client, id, offset, limit, session->budget, error);
    SaveOptions save_options = {query != nullptr ? query->save_target : (SaveTarget){0},
                                .user = (char *)proxy_client_get_user(session->client)};
    g_autoptr(TreeSink) row_stream = result_printer_new_row_stream(arguments, session->output);
    return result != nullptr &&
           format_prepare_result(session->format, result, row_stream != nullptr, error) &&
           result_printer_print(result, dataset, &save_options, session->format, row_stream,
                                session->output, error);
}

static bool fetch_job(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    return open_job_session(&session, arguments, error) && fetch_result(&session, arguments, error);
}

/* Applies `action` to the job, and prints the job's resulting state. */
static bool run_job_action(const Arguments *arguments, JobOperation *action, GError **error)
{
    g_auto(Session) session = {0};
    if (!open_job_session(&session, arguments, error))
        return false;
    g_autoptr(DataTable) job =
        action(session.client, arguments->operands[0], session.budget, error);
    return job != nullptr && session_print_table(&session, job, error);
}

static bool show_job(const Arguments *arguments, GError **error)
{
    return run_job_action(arguments, remote_jobs_get, error);
}

static bool wait_for_job(const Arguments *arguments, GError **error)
{
    return run_job_action(arguments, await_job, error);
}

static bool cancel_job(const Arguments *arguments, GError **error)
{
    return run_job_action(arguments, remote_jobs_cancel, error);
}

static bool delete_job(const Arguments *arguments, GError **error)
{
    return run_job_action(arguments, remote_jobs_delete, error);
}

#define OUTPUT_OPTION_GROUPS (ACCEPTS_PROXY | ACCEPTS_OUTPUT)

const Command job_subcommands[] = {
    {"job show", "Show a job's state, round count and current pattern count", "ID [options]",
     "  fedmine job show 5f0c2a9e41d7 --format json\n", OUTPUT_OPTION_GROUPS, .run = show_job},
    {"job wait", "Wait for a job to end, and fail if it fails; Ctrl-C leaves it running",
     "ID [options]", "  fedmine job wait 5f0c2a9e41d7\n", OUTPUT_OPTION_GROUPS,
     .run = wait_for_job},
    {"job fetch", "Wait for a job, and print its result in any format", "ID [options]",
     "  fedmine job fetch 5f0c2a9e41d7 --output rules.csv\n"
     "  fedmine job fetch 5f0c2a9e41d7 --offset 100 --limit 100\n",
     OUTPUT_OPTION_GROUPS | ACCEPTS_PAGINATION | ACCEPTS_UNSORTED, .run = fetch_job,
     .formats = FORMATS_ANY_RESULT},
    {"job cancel", "Cancel a job at the proxy and at the sites", "ID [options]",
     "  fedmine job cancel 5f0c2a9e41d7\n", OUTPUT_OPTION_GROUPS, .run = cancel_job},
    {"job delete", "Cancel a job, and delete it and its result", "ID [options]",
     "  fedmine job delete 5f0c2a9e41d7\n", OUTPUT_OPTION_GROUPS, .run = delete_job},
    {0},
};
