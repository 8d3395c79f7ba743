/*
 * Tests recovery of the knowledge base when a save is interrupted at each write, by SIGKILL or by a
 * full disk.
 */
#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/knowledge/knowledge.h"
#include "common/query/itemset_storage.h"
#include "tests/unit/random_baskets.h"
#include "tests/unit/suite.h"
#include "xml/result_writer.h"

typedef enum { FAULT_KILL, FAULT_DISK_FULL } FaultKind;

static const SaveTarget save_target = {.path = "shop/rules"};
static FaultKind active_fault_kind;
/* The number of writes that succeed before the fault; negative disables the fault. */
static long writes_before_fault = -1;
static bool is_fault_injected;

static ssize_t write_with_fault(int fd, const void *bytes, size_t size, off_t offset)
{
    if (writes_before_fault != 0) {
        writes_before_fault -= writes_before_fault > 0;
        return pwrite(fd, bytes, size, offset);
    }
    bool is_first_fault = !is_fault_injected;
    is_fault_injected = true;
    ssize_t partial_size = is_first_fault && size > 1 ? pwrite(fd, bytes, size / 2, offset) : -1;
    if (active_fault_kind == FAULT_KILL)
        (void)raise(SIGKILL);
    errno = ENOSPC;
    return partial_size;
}

static KnowledgeStore *open_knowledge(const char *directory)
{
    KnowledgeStore *knowledge = knowledge_open(directory, (XpathLimits){0}, nullptr);
    CU_ASSERT_PTR_NOT_NULL_FATAL(knowledge);
    return knowledge;
}

static bool save_result(KnowledgeStore *knowledge, const QueryResult *result, GError **error)
{
    g_autofree char *name =
        knowledge_save(knowledge, result, "tester", nullptr, &save_target, nullptr, error);
    return name != nullptr;
}

static GBytes *result_to_xml(const QueryResult *result)
{
    g_auto(Buffer) text = {.budget = result->budget};
    CU_ASSERT(result_writer_write_document(result, byte_sink_from_buffer(&text), nullptr));
    return g_bytes_new(text.data, text.size);
}

/*
 * Returns the number of saved versions. Asserts that each version is indexed under an item of
 * `result` and equals `result` when read back.
 */
static size_t count_intact_versions(KnowledgeStore *knowledge, const QueryResult *result)
{
    g_autoptr(GBytes) expected = result_to_xml(result);
    g_autoptr(Request) list_request = request_new(VERB_LIST);
    g_auto(Reply) all_versions = {0};
    g_auto(Reply) indexed_versions = {0};
    CU_ASSERT_FATAL(
        knowledge_execute(knowledge, list_request, result->budget, &all_versions, nullptr));
    request_add_setting(
        list_request, "item",
        dictionary_get_text(result->items, query_result_get_rule(result, 0).consequent.items[0]));
    CU_ASSERT_FATAL(
        knowledge_execute(knowledge, list_request, result->budget, &indexed_versions, nullptr));
    size_t n_versions = data_table_count_rows(all_versions.content.table);
    CU_ASSERT_EQUAL(data_table_count_rows(indexed_versions.content.table), n_versions);
    for (size_t version_number = 1; version_number <= n_versions; version_number++) {
        g_autoptr(Request) show_request = request_new(VERB_SHOW);
        g_autofree char *version_ref = g_strdup_printf("%s@%zu", save_target.path, version_number);
        request_add_setting(show_request, "path", version_ref);
        g_auto(Reply) show_reply = {0};
        CU_ASSERT_FATAL(
            knowledge_execute(knowledge, show_request, result->budget, &show_reply, nullptr));
        g_autoptr(GBytes) actual = result_to_xml(show_reply.content.result);
        CU_ASSERT(g_bytes_equal(actual, expected));
    }
    return n_versions;
}

/*
 * Kills a child process after `n_writes` writes of a save, and checks the recovered store. Returns
 * whether the child was killed. The writes include the write-ahead log checkpoint that runs when
 * the store is closed.
 */
static bool check_kill_recovery(const char *directory, const QueryResult *result, long n_writes)
{
    int ack_pipe_fds[2];
    CU_ASSERT_FATAL(pipe(ack_pipe_fds) == 0);
    pid_t child_pid = fork();
    if (child_pid == 0) {
        KnowledgeStore *knowledge = open_knowledge(directory);
        writes_before_fault = n_writes;
        bool is_acknowledged =
            save_result(knowledge, result, nullptr) && write(ack_pipe_fds[1], "", 1) == 1;
        knowledge_free(knowledge);
        _exit(is_acknowledged ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    char byte = 0;
    close(ack_pipe_fds[1]);
    CU_ASSERT_FATAL(waitpid(child_pid, &status, 0) == child_pid);
    bool is_save_acknowledged = read(ack_pipe_fds[0], &byte, 1) == 1;
    close(ack_pipe_fds[0]);
    CU_ASSERT(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : is_save_acknowledged);

    g_autoptr(KnowledgeStore) knowledge = open_knowledge(directory);
    size_t n_versions = count_intact_versions(knowledge, result);
    CU_ASSERT(n_versions == 2 || (n_versions == 1 && !is_save_acknowledged));
    return WIFSIGNALED(status);
}

static bool check_disk_full_recovery(const char *directory, const QueryResult *result,
                                     long n_writes)
{
    KnowledgeStore *knowledge = open_knowledge(directory);
    g_autoptr(GError) error = nullptr;
    is_fault_injected = false;
    writes_before_fault = n_writes;
    bool is_save_acknowledged = save_result(knowledge, result, &error);
    CU_ASSERT(is_save_acknowledged || strstr(error->message, "full") != nullptr);
    if (is_save_acknowledged)
        g_clear_pointer(&knowledge, knowledge_free);
    writes_before_fault = -1;

    /*
     * After disk space becomes available, a store whose write failed must accept writes without
     * being reopened.
     */
    knowledge = knowledge != nullptr ? knowledge : open_knowledge(directory);
    CU_ASSERT_EQUAL(count_intact_versions(knowledge, result), 1U + is_save_acknowledged);
    CU_ASSERT(save_result(knowledge, result, nullptr));
    knowledge_free(knowledge);
    return is_fault_injected;
}

static void inject_fault_at_each_write(FaultKind kind)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(RandomBaskets) dataset =
        random_baskets_new(&(BasketGeneratorConfig){"small", 60, 8, .density = 0.5}, random);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites = random_baskets_create_sites(dataset, false, 1, budget);
    g_autoptr(Query) query = random_baskets_parse_query("rules min-count=2 per-site threads=1");
    g_autoptr(QueryResult) result =
        random_baskets_execute(dataset, sites, query, nullptr, budget, nullptr);
    CU_ASSERT_FATAL(result != nullptr && query_result_rank(result, nullptr) &&
                    query_result_get_size(result) > 0);

    sqlite3_vfs *vfs = sqlite3_vfs_find(nullptr);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_with_fault);
    active_fault_kind = kind;
    long n_writes = 0;
    for (bool should_continue = true; should_continue; n_writes++) {
        g_autofree char *directory = g_dir_make_tmp(nullptr, nullptr);
        KnowledgeStore *knowledge = open_knowledge(directory);
        CU_ASSERT(save_result(knowledge, result, nullptr));
        knowledge_free(knowledge);
        should_continue = (kind == FAULT_KILL ? check_kill_recovery : check_disk_full_recovery)(
            directory, result, n_writes);
        g_autofree char *database_path = g_build_filename(directory, "knowledge.db", nullptr);
        CU_ASSERT(g_unlink(database_path) == 0 && g_rmdir(directory) == 0);
    }
    CU_ASSERT(n_writes > 20);
}

static void test_save_is_atomic_when_killed(void)
{
    inject_fault_at_each_write(FAULT_KILL);
}

static void test_save_is_atomic_when_disk_is_full(void)
{
    inject_fault_at_each_write(FAULT_DISK_FULL);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"a save is atomic if the process is killed at any write", test_save_is_atomic_when_killed},
        {"a save is atomic if the disk is full at any write",
         test_save_is_atomic_when_disk_is_full},
        CU_TEST_INFO_NULL,
    };
    return suite_run("knowledge faults", tests);
}
