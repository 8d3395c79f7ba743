/*
 * Tests that jobs terminate cleanly when they exhaust their budget, are cancelled, or receive
 * corrupt bytes.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/formats/fimi_writer.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/gspan_writer.h"
#include "common/query/result_codec.h"
#include "tests/unit/oracle.h"
#include "tests/unit/random_graphs.h"
#include "tests/unit/result_text.h"
#include "tests/unit/suite.h"

enum { LARGE_BUDGET_BYTES = 32 << 20, MAX_RESULTS = 100000, CORRUPTIONS_PER_QUERY = 30 };

static const char *const query_templates[] = {
    "itemsets min-count=7",
    "itemsets min-count=7 algorithm=apriori threads=2",
    "itemsets min-count=7 algorithm=fp-growth",
    "itemsets min-count=7 kind=closed threads=3",
    "itemsets min-count=7 kind=maximal",
    "itemsets min-count=7 kind=generators with=@",
    "itemsets top=30 per-site",
    "itemsets min-count=40 kind=closed level=all",
    "rules min-count=9 max-consequent=2 non-redundant measures=all threads=2",
    "rules kind=closed top=5 per-site",
    "recommend basket=@ basket=Unsold level=shelf",
    "count itemset=@ itemset=@,unsold",
    "contrast min-count=9",
    "graphs min-count=3 max-edges=4 threads=2",
    "graphs min-count=2 directed kind=closed max-edges=3 without=Z",
    "graphs min-count=4 kind=maximal with=a threads=3",
    "graphs top=20 directed min-edges=2",
};

static RandomBaskets *dataset;
static GraphCollection *graph_collection;
/*
 * An in-memory file for discarded output. The file has a fixed size, because one corrupt byte can
 * make a record encode 2^50 itemsets.
 */
static int null_device_fd;

/* Builds query `index`, replacing @ with the most frequent item. */
static Query *build_query(size_t index)
{
    g_autoptr(GString) query_text = g_string_new(query_templates[index]);
    g_string_replace(query_text, "@", dataset->items[0], 0);
    Query *query = random_baskets_parse_query(query_text->str);
    query->threads = MAX(query->threads, 1);
    return query;
}

static GPtrArray *create_sites(const Query *query, bool is_pooled, Budget *budget)
{
    return query->type->id == QUERY_KIND_GRAPHS
               ? random_graphs_create_sites(graph_collection, is_pooled, query->threads, budget)
               : random_baskets_create_sites(dataset, is_pooled, query->threads, budget);
}

static bool has_error_code(const GError *error, ErrorCode code)
{
    return g_error_matches(error, FEDMINE_ERROR, (int)code);
}

static bool is_rejection_error(const GError *error)
{
    return has_error_code(error, ERROR_PROTOCOL) || has_error_code(error, ERROR_MEMORY_LIMIT) ||
           has_error_code(error, ERROR_RESULT_LIMIT) || has_error_code(error, ERROR_BAD_DATA) ||
           has_error_code(error, ERROR_IO);
}

static char *format_graphs(const QueryResult *result)
{
    GString *text = g_string_new(nullptr);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        Graph graph = query_result_get_graph(result, i);
        for (const GraphEdge *edge = graph.edges; edge < graph.edges + graph.n_edges; edge++)
            g_string_append_printf(text, "%u:%s %s %u:%s, ", edge->from,
                                   dictionary_get_text(result->items, graph.labels[edge->from]),
                                   dictionary_get_text(result->items, edge->label), edge->to,
                                   dictionary_get_text(result->items, graph.labels[edge->to]));
        g_string_append_printf(text, "%u\n", graph.count);
    }
    return g_string_free(text, FALSE);
}

/*
 * Writes `owned_result` with the streaming writer, then returns the ranked patterns as text. Takes
 * ownership of `owned_result`, which may be nullptr.
 */
static char *format_result(QueryResult *owned_result, GError **error)
{
    g_autoptr(QueryResult) result = owned_result;
    lseek(null_device_fd, 0, SEEK_SET);
    if (result != nullptr && result->query->type->id == QUERY_KIND_GRAPHS)
        return gspan_write_result(result, null_device_fd, error) && query_result_rank(result, error)
                   ? format_graphs(result)
                   : nullptr;
    return result != nullptr && fimi_write_result(result, null_device_fd, error) &&
                   query_result_rank(result, error)
               ? result_text_format(result)
               : nullptr;
}

static char *execute_with_limits(const Query *query, bool is_pooled, size_t max_bytes,
                                 uint64_t max_results, GError **error)
{
    g_autoptr(Budget) budget = budget_new(max_bytes, max_results);
    GPtrArray *sites = create_sites(query, is_pooled, budget);
    char *formatted_text =
        format_result(random_baskets_execute(dataset, sites, query, nullptr, budget, error), error);
    g_ptr_array_unref(sites);
    CU_ASSERT_EQUAL(budget->used_bytes, 0);
    return formatted_text;
}

static void test_enforces_memory_limits(void)
{
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(query_templates); i++) {
        g_autoptr(Query) query = build_query(i / 2);
        bool is_pooled = i % 2 == 0 && query->type->id != QUERY_KIND_CONTRAST;
        g_autofree char *expected = execute_with_limits(query, is_pooled, 0, 0, nullptr);
        g_autofree char *actual = nullptr;
        CU_ASSERT_FATAL(expected != nullptr && *expected != '\0');
        for (size_t bytes = 1 + i; actual == nullptr && bytes < LARGE_BUDGET_BYTES;
             bytes += bytes / 16 + 64) {
            g_autoptr(GError) error = nullptr;
            actual = execute_with_limits(query, is_pooled, bytes, 0, &error);
            CU_ASSERT(actual != nullptr ? error == nullptr
                                        : has_error_code(error, ERROR_MEMORY_LIMIT));
        }
        CU_ASSERT(g_strcmp0(actual, expected) == 0);
    }
}

static void test_enforces_result_limits(void)
{
    const char *const query_texts[] = {"itemsets min-count=7", "itemsets min-count=7 min-size=3",
                                       "itemsets min-count=7 kind=closed", "rules min-count=7",
                                       "graphs min-count=3 max-edges=4"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(query_texts); i++) {
        g_autoptr(Query) query = random_baskets_parse_query(query_texts[i / 2]);
        g_autofree char *expected = execute_with_limits(query, i % 2, 0, 0, nullptr);
        g_auto(GStrv) lines = g_strsplit_set(expected, "\n", -1);
        uint64_t size = g_strv_length(lines) - 1;
        g_autoptr(GError) error = nullptr;
        g_autofree char *output_at_limit = execute_with_limits(query, i % 2, 0, size, nullptr);
        g_autofree char *output_over_limit = execute_with_limits(query, i % 2, 0, size - 1, &error);
        CU_ASSERT(g_strcmp0(output_at_limit, expected) == 0);
        CU_ASSERT(output_over_limit == nullptr && has_error_code(error, ERROR_RESULT_LIMIT));
    }
}

static void corrupt_bytes(GByteArray *bytes, GRand *random)
{
    static const uint8_t max_varint[] = {0xff, 0xff, 0xff, 0xff, 0x0f};
    if (bytes->len == 0) {
        g_byte_array_append(bytes, max_varint, 1);
        return;
    }
    /*
     * Biases the offset toward the start of the message, which contains the sizes and step codes.
     */
    guint end = g_rand_boolean(random) ? bytes->len : MIN(bytes->len, 24);
    guint offset = g_rand_int(random) % end;
    switch (g_rand_int_range(random, 0, 6)) {
    case 0:
        g_byte_array_set_size(bytes, offset);
        break;
    case 1:
        g_byte_array_remove_index(bytes, offset);
        break;
    case 2:
        memcpy(bytes->data + offset, max_varint, MIN(sizeof max_varint, bytes->len - offset));
        break;
    case 3:
        bytes->data[offset] = (uint8_t)(bytes->data[offset] + (g_rand_boolean(random) ? 1 : -1));
        break;
    default:
        bytes->data[offset] ^= (uint8_t)(1U << g_rand_int_range(random, 0, 8));
    }
}

typedef enum { FAULT_CORRUPT_STEP, FAULT_CORRUPT_REPLY, FAULT_CANCEL } FaultKind;

/* A Site wrapper that injects a fault into one call. */
typedef struct {
    Site site;
    Site *wrapped_site;
    FaultKind fault;
    uint32_t target_call_index;
    _Atomic uint32_t *n_calls;
    GRand *random;
    Budget *budget;
} FaultySite;

static bool faulty_site_open(Site *site, GError **error)
{
    Site *wrapped_site = ((FaultySite *)site)->wrapped_site;
    bool ok = wrapped_site->class->open(wrapped_site, error);
    site->state = (SiteState){.n_baskets = wrapped_site->state.n_baskets, .version = g_strdup("")};
    return ok;
}

static SiteCall *faulty_site_send([[maybe_unused]] Site *site, const uint8_t *step, size_t size,
                                  [[maybe_unused]] GError **error)
{
    return (SiteCall *)g_byte_array_append(g_byte_array_new(), step, (guint)size);
}

static bool faulty_site_receive(Site *site, SiteCall *call, Buffer *reply, GError **error)
{
    FaultySite *faulty_site = (FaultySite *)site;
    Site *wrapped_site = faulty_site->wrapped_site;
    g_autoptr(GByteArray) bytes = (GByteArray *)call;
    bool is_target_call = (*faulty_site->n_calls)++ == faulty_site->target_call_index;
    if (is_target_call && faulty_site->fault == FAULT_CORRUPT_STEP)
        corrupt_bytes(bytes, faulty_site->random);
    if (is_target_call && faulty_site->fault == FAULT_CANCEL)
        budget_cancel(faulty_site->budget);
    /* An exact-size copy of the step lets the sanitizer detect an out-of-bounds read. */
    g_autofree uint8_t *step = g_memdup2(bytes->data, bytes->len);
    if (!wrapped_site->class->receive(
            wrapped_site, wrapped_site->class->send(wrapped_site, step, bytes->len, error), reply,
            error))
        return false;
    if (is_target_call && faulty_site->fault == FAULT_CORRUPT_REPLY) {
        g_byte_array_append(g_byte_array_set_size(bytes, 0), reply->data, (guint)reply->size);
        corrupt_bytes(bytes, faulty_site->random);
        reply->size = 0;
        buffer_append(reply, bytes->data, bytes->len);
    }
    return true;
}

static void faulty_site_free(Site *site)
{
    site_free(((FaultySite *)site)->wrapped_site);
}

/*
 * Executes `query` with `fault` injected into call `target_call_index`. Returns the number of calls
 * that the sites received.
 */
static uint32_t execute_with_fault(const Query *query, FaultKind fault, uint32_t target_call_index,
                                   GRand *random, GError **error)
{
    static const SiteClass class = {.open = faulty_site_open,
                                    .send = faulty_site_send,
                                    .receive = faulty_site_receive,
                                    .free = faulty_site_free};
    _Atomic uint32_t n_calls = 0;
    g_autoptr(Budget) budget = budget_new(LARGE_BUDGET_BYTES, MAX_RESULTS);
    GPtrArray *sites = create_sites(query, false, budget);
    for (guint i = 0; i < sites->len; i++) {
        Site *wrapped_site = sites->pdata[i];
        FaultySite faulty_site = {{.class = &class, .name = g_strdup(wrapped_site->name)},
                                  wrapped_site,
                                  fault,
                                  target_call_index,
                                  &n_calls,
                                  random,
                                  budget};
        sites->pdata[i] = g_memdup2(&faulty_site, sizeof faulty_site);
    }
    g_free(format_result(random_baskets_execute(dataset, sites, query, nullptr, budget, error),
                         error));
    g_ptr_array_unref(sites);
    CU_ASSERT_EQUAL(budget->used_bytes, 0);
    return n_calls;
}

/*
 * Injects `fault` into random calls of every query. A corrupt count is indistinguishable from a
 * valid count, so only some corruptions are detected.
 */
static void check_faults(FaultKind fault)
{
    size_t n_rejected_queries = 0;
    g_autoptr(GRand) random = g_rand_new_with_seed(random_baskets_get_first_seed());
    size_t n_attempts = fault == FAULT_CANCEL
                            ? 8
                            : (size_t)CORRUPTIONS_PER_QUERY * random_baskets_get_repeat_count();
    for (size_t i = 0; i < G_N_ELEMENTS(query_templates); i++) {
        g_autoptr(Query) query = build_query(i);
        query->threads = 1;
        uint32_t n_calls = execute_with_fault(query, fault, UINT32_MAX, random, nullptr);
        for (size_t n = 0; n < n_attempts; n++) {
            g_autoptr(GError) error = nullptr;
            execute_with_fault(query, fault, g_rand_int(random) % n_calls, random, &error);
            CU_ASSERT(fault == FAULT_CANCEL ? has_error_code(error, ERROR_CANCELLED)
                                            : error == nullptr || is_rejection_error(error));
            n_rejected_queries += error != nullptr;
        }
    }
    CU_ASSERT(n_rejected_queries > G_N_ELEMENTS(query_templates) * n_attempts / 3);
}

static void test_cancels_at_any_step(void)
{
    check_faults(FAULT_CANCEL);
}

static void test_handles_corrupt_steps(void)
{
    check_faults(FAULT_CORRUPT_STEP);
}

static void test_handles_corrupt_replies(void)
{
    check_faults(FAULT_CORRUPT_REPLY);
}

static void read_packed_result(const uint8_t *bytes, size_t size, GError **error)
{
    g_autoptr(Budget) budget = budget_new(LARGE_BUDGET_BYTES, MAX_RESULTS);
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    g_free(format_result(result_unpack(copy, size, budget, error), error));
    CU_ASSERT_EQUAL(budget->used_bytes, 0);
}

static void test_handles_corrupt_results(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(random_baskets_get_first_seed());
    for (size_t i = 0; i < G_N_ELEMENTS(query_templates); i++) {
        g_autoptr(Query) query = build_query(i);
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(GPtrArray) sites = create_sites(query, false, budget);
        g_autoptr(QueryResult) result =
            random_baskets_execute(dataset, sites, query, nullptr, budget, nullptr);
        g_auto(Buffer) packed_result = {.budget = budget};
        CU_ASSERT_FATAL(result != nullptr && result_pack(result, &packed_result, nullptr));
        for (size_t n_truncated_bytes = 1; n_truncated_bytes <= packed_result.size;
             n_truncated_bytes += 1 + n_truncated_bytes / 16) {
            g_autoptr(GError) error = nullptr;
            read_packed_result(packed_result.data, packed_result.size - n_truncated_bytes, &error);
            CU_ASSERT(has_error_code(error, ERROR_PROTOCOL));
        }
        for (size_t n = 0;
             n < (size_t)CORRUPTIONS_PER_QUERY * 3 * random_baskets_get_repeat_count(); n++) {
            g_autoptr(GError) error = nullptr;
            g_autoptr(GByteArray) bytes = g_byte_array_append(
                g_byte_array_new(), packed_result.data, (guint)packed_result.size);
            corrupt_bytes(bytes, random);
            read_packed_result(bytes->data, bytes->len, &error);
            CU_ASSERT(error == nullptr || is_rejection_error(error));
        }
    }
}

int main(void)
{
    /*
     * In this dataset, more than 64 items are frequent, and a few frequent items occur in a large
     * fraction of the baskets.
     */
    static const BasketGeneratorConfig shape = {"staples", 400, 200, 0.05, 0.55, 2, 8, 0.1, 0};
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    dataset = random_baskets_new(&shape, random);
    /*
     * Some graphs are small enough for the bit set representation, and the others require the
     * subgraph matcher.
     */
    graph_collection = random_graphs_new(
        &(GraphGeneratorConfig){"mixed", 12, 5, 7, 2, .padded_vertices = 270}, random);
    null_device_fd = memfd_create("discard", MFD_ALLOW_SEALING);
    if (ftruncate(null_device_fd, 4 << 20) != 0 ||
        fcntl(null_device_fd, F_ADD_SEALS, F_SEAL_GROW) != 0)
        return EXIT_FAILURE;
    const CU_TestInfo tests[] = {
        {"every memory limit", test_enforces_memory_limits},
        {"result limits", test_enforces_result_limits},
        {"cancelling at any step", test_cancels_at_any_step},
        {"corrupt steps", test_handles_corrupt_steps},
        {"corrupt replies", test_handles_corrupt_replies},
        {"corrupt results", test_handles_corrupt_results},
        CU_TEST_INFO_NULL,
    };
    int status = suite_run("mining faults", tests);
    random_graphs_free(graph_collection);
    random_baskets_free(dataset);
    return status;
}
