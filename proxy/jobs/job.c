#include "proxy/jobs/job.h"

#include "common/base/error.h"
#include "common/crypto/secret.h"

enum { JOB_ID_LENGTH = 12 };

/*
 * Maximum size of one row of a stored result. SQLite loads each value fully into memory and limits
 * it to one gigabyte.
 */
enum { RESULT_PART_BYTES = 8 << 20 };

static const char *const state_names[] = {"queued", "running", "done", "failed", "cancelled"};

/* The triggers that maintain space_usage for `table`, whose column `job` is a job id. */
#define SPACE_USAGE_TRIGGERS(table, job)                                                           \
    "CREATE TRIGGER " table "_added AFTER INSERT ON " table " BEGIN"                               \
    "  INSERT INTO space_usage SELECT user, length(new.bytes) FROM job WHERE id = new." job        \
    "  ON CONFLICT DO UPDATE SET size = size + excluded.size; END;"                                \
    "CREATE TRIGGER " table "_removed AFTER DELETE ON " table " BEGIN"                             \
    "  UPDATE space_usage SET size = size - length(old.bytes)"                                     \
    "  WHERE user = (SELECT user FROM job WHERE id = old." job ");"                                \
    "  DELETE FROM space_usage WHERE size = 0"                                                     \
    "  AND user = (SELECT user FROM job WHERE id = old." job "); END;"

static const StoreMigration migrations[] = {
    {.sql = "ALTER TABLE part ADD checksum INTEGER; UPDATE part SET checksum = checksum(bytes)"},
    {.sql = "CREATE TABLE page (owner TEXT NOT NULL REFERENCES job ON DELETE CASCADE,"
            "  number INTEGER NOT NULL, bytes BLOB NOT NULL, checksum INTEGER NOT NULL,"
            "  PRIMARY KEY (owner, number));"
            "CREATE TABLE space_usage (user TEXT PRIMARY KEY, size INTEGER NOT NULL);"
            "INSERT INTO space_usage SELECT user, sum(length(bytes))"
            "  FROM job JOIN part ON part.job = id GROUP BY user;"},
    {.sql = SPACE_USAGE_TRIGGERS("part", "job") SPACE_USAGE_TRIGGERS("page", "owner")},
};

static const StoreSchema jobs_schema = {
    .name = "jobs",
    STORE_MIGRATIONS(migrations),
    .create_sql =
        "CREATE TABLE job (id TEXT PRIMARY KEY, user TEXT NOT NULL, dataset TEXT NOT NULL,"
        "  question TEXT NOT NULL, priority INTEGER NOT NULL, submitted_us INTEGER NOT NULL,"
        "  state TEXT NOT NULL, started_us INTEGER NOT NULL, ended_us INTEGER NOT NULL,"
        "  rounds INTEGER NOT NULL, patterns INTEGER NOT NULL, starts INTEGER NOT NULL,"
        "  problem_code TEXT, problem TEXT, problem_site TEXT);"
        "CREATE TABLE part (job TEXT NOT NULL REFERENCES job ON DELETE CASCADE,"
        "  offset INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (job, offset));",
    .is_durable = true,
};

char *job_new_id(void)
{
    g_autofree char *token = secret_generate_token();
    return g_strndup(token, JOB_ID_LENGTH);
}

const char *job_state_to_string(JobState state)
{
    return state_names[state];
}

Job *job_copy(const Job *job)
{
    Job *copy = g_memdup2(job, sizeof *job);
    copy->id = g_strdup(job->id);
    copy->user = g_strdup(job->user);
    copy->dataset = g_strdup(job->dataset);
    copy->query_line = g_strdup(job->query_line);
    copy->failure = job->failure != nullptr ? g_error_copy(job->failure) : nullptr;
    copy->budget = nullptr;
    if (job->budget != nullptr) {
        /* Each attempt runs under a child of the job's budget. */
        const Budget *attempt_budget = job->budget->last_child;
        copy->round_count = attempt_budget != nullptr ? attempt_budget->round_count : 0;
        copy->pattern_count = attempt_budget != nullptr ? attempt_budget->pattern_count : 0;
    }
    return copy;
}

void job_free(Job *job)
{
    if (job == nullptr)
        return;
    g_free(job->id);
    g_free(job->user);
    g_free(job->dataset);
    g_free(job->query_line);
    g_clear_error(&job->failure);
    g_free(job);
}

Store *job_open_store(const char *directory, GError **error)
{
    return store_open(directory, &jobs_schema, error);
}

static Job *read_job(sqlite3_stmt *row)
{
    Job job = {.id = g_strdup(store_get_text(row, 0)),
               .user = g_strdup(store_get_text(row, 1)),
               .dataset = g_strdup(store_get_text(row, 2)),
               .query_line = g_strdup(store_get_text(row, 3)),
               .priority = sqlite3_column_int(row, 4),
               .submitted_us = sqlite3_column_int64(row, 5),
               .started_us = sqlite3_column_int64(row, 7),
               .ended_us = sqlite3_column_int64(row, 8),
               .round_count = (uint64_t)sqlite3_column_int64(row, 9),
               .pattern_count = (uint64_t)sqlite3_column_int64(row, 10),
               .n_starts = (unsigned)sqlite3_column_int(row, 11)};
    while (job.state < JOB_CANCELLED && strcmp(state_names[job.state], store_get_text(row, 6)) != 0)
        job.state++;
    if (store_get_text(row, 13) != nullptr)
        error_set(&job.failure, error_code_from_name(store_get_text(row, 12)), "%s",
                  store_get_text(row, 13));
    if (job.failure != nullptr && store_get_text(row, 14) != nullptr)
        error_set_site(&job.failure, store_get_text(row, 14));
    return g_memdup2(&job, sizeof job);
}

GList *job_read_all(Transaction *transaction)
{
    GList *jobs = nullptr;
    sqlite3_stmt *rows = store_query(transaction, "SELECT * FROM job ORDER BY rowid DESC", "");
    while (store_next_row(transaction, rows))
        jobs = g_list_prepend(jobs, read_job(rows));
    return jobs;
}

static void delete_result(Transaction *transaction, const char *id)
{
    store_execute_sql(transaction, "DELETE FROM part WHERE job = ?", "t", id);
    store_execute_sql(transaction, "DELETE FROM page WHERE owner = ?", "t", id);
}

void job_write(Transaction *transaction, const Job *job)
{
    const GError *failure = job->failure;
    store_execute_sql(
        transaction,
        "INSERT INTO job VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14,"
        "  ?15) ON CONFLICT (id) DO UPDATE SET state = ?7, started_us = ?8, ended_us = ?9,"
        "  rounds = ?10, patterns = ?11, starts = ?12, problem_code = ?13, problem = ?14,"
        "  problem_site = ?15",
        "ttttiitiiiiittt", job->id, job->user, job->dataset, job->query_line,
        (int64_t)job->priority, job->submitted_us, state_names[job->state], job->started_us,
        job->ended_us, (int64_t)job->round_count, (int64_t)job->pattern_count,
        (int64_t)job->n_starts, failure != nullptr ? error_get_code_name(failure) : nullptr,
        failure != nullptr ? failure->message : nullptr,
        failure != nullptr ? error_get_site(failure) : nullptr);
    if (job->state != JOB_DONE)
        delete_result(transaction, job->id);
}

void job_delete(Transaction *transaction, const char *id)
{
    /* The result is deleted first, because the triggers read the user from the job's row. */
    delete_result(transaction, id);
    store_execute_sql(transaction, "DELETE FROM job WHERE id = ?", "t", id);
}

void job_write_result(Transaction *transaction, const char *id, const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += RESULT_PART_BYTES)
        store_execute_sql(transaction, "INSERT INTO part VALUES (?1, ?2, ?3, checksum(?3))", "tib",
                          id, (int64_t)offset, bytes + offset,
                          MIN(size - offset, (size_t)RESULT_PART_BYTES));
}

bool job_read_result(Transaction *transaction, const char *id, Buffer *out, GError **error)
{
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT bytes, checksum FROM part WHERE job = ? ORDER BY offset", "t", id);
    while (!out->has_failed && store_next_row(transaction, rows)) {
        const void *bytes = nullptr;
        size_t size = 0;
        if (!store_get_verified_blob(rows, 0, &bytes, &size))
            return error_set(error, ERROR_IO,
                             "%s.db is corrupt: the result of job %s fails its checksum; delete "
                             "the job and submit it again",
                             jobs_schema.name, id);
        buffer_append(out, bytes, size);
    }
    return true;
}

uint64_t job_sum_result_bytes(Transaction *transaction, const char *user)
{
    return (uint64_t)store_execute_sql(transaction, "SELECT size FROM space_usage WHERE user = ?",
                                       "t", user);
}

bool job_has_result(Transaction *transaction, const char *id)
{
    return store_execute_sql(transaction, "SELECT 1 FROM part WHERE job = ? LIMIT 1", "t", id) == 1;
}

void job_delete_page_indexes(Transaction *transaction, const char *user)
{
    store_execute_sql(transaction,
                      "DELETE FROM page WHERE owner IN (SELECT id FROM job WHERE user = ?)", "t",
                      user);
}
