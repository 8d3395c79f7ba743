/*
 * Fuzz targets for steps and replies, masked and unmasked. An input consists of a query index, the
 * index of one exchange with the first site, and the bytes that replace its step or reply. All
 * other exchanges are unmodified.
 */
#include "common/protocol/site.h"
#include "tests/fuzz/query_fixtures.h"

enum { HEADER_BYTES = 2, MAX_SEED_ROUND_TRIPS = 8 };

typedef enum { MESSAGE_KIND_STEP, MESSAGE_KIND_REPLY } MessageKind;

typedef struct {
    Site site;
    Site *wrapped_site;
    MessageKind message_kind;
    /*
     * The fuzz input. If nullptr, the messages are recorded as corpus seeds instead of being
     * replaced.
     */
    const FuzzInput *input;
    Budget *budget;
    uint8_t query_index, n_round_trips;
} MutatingSite;

static bool mutating_site_open(Site *site, GError **error)
{
    Site *wrapped_site = ((MutatingSite *)site)->wrapped_site;
    wrapped_site->query = site->query;
    bool ok = wrapped_site->class->open(wrapped_site, error);
    site->state = (SiteState){.n_baskets = wrapped_site->state.n_baskets,
                              .version = g_strdup(""),
                              .is_masked = wrapped_site->state.is_masked};
    return ok;
}

static SiteCall *mutating_site_send([[maybe_unused]] Site *site, const uint8_t *step, size_t size,
                                    [[maybe_unused]] GError **error)
{
    return (SiteCall *)g_bytes_new(step, size);
}

static void replace_message(const MutatingSite *mutator, MessageKind message_kind,
                            const uint8_t **bytes, size_t *size)
{
    const FuzzInput *input = mutator->input;
    if (message_kind != mutator->message_kind)
        return;
    if (input == nullptr && mutator->n_round_trips < MAX_SEED_ROUND_TRIPS) {
        Buffer seed = {.budget = mutator->budget};
        buffer_append(&seed, (uint8_t[]){mutator->query_index, mutator->n_round_trips},
                      HEADER_BYTES);
        buffer_append(&seed, *bytes, *size);
        target_add_seed(&seed);
    } else if (input != nullptr && input->bytes[1] == mutator->n_round_trips) {
        *bytes = input->bytes + HEADER_BYTES;
        *size = input->size - HEADER_BYTES;
    }
}

static bool mutating_site_receive(Site *site, SiteCall *call, Buffer *reply, GError **error)
{
    MutatingSite *mutator = (MutatingSite *)site;
    Site *wrapped_site = mutator->wrapped_site;
    g_autoptr(GBytes) step = (GBytes *)call;
    g_auto(Buffer) original_reply = {.budget = mutator->budget};
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(step, &size);
    replace_message(mutator, MESSAGE_KIND_STEP, &bytes, &size);
    if (!wrapped_site->class->receive(wrapped_site,
                                      wrapped_site->class->send(wrapped_site, bytes, size, error),
                                      &original_reply, error))
        return false;
    bytes = original_reply.data;
    size = original_reply.size;
    replace_message(mutator, MESSAGE_KIND_REPLY, &bytes, &size);
    buffer_append(reply, bytes, size);
    mutator->n_round_trips++;
    return true;
}

static void mutating_site_free(Site *site)
{
    site_free(((MutatingSite *)site)->wrapped_site);
}

static bool execute_query(size_t query_index, MessageKind message_kind, const FuzzInput *input,
                          Budget *budget, GError **error)
{
    static const SiteClass class = {.open = mutating_site_open,
                                    .send = mutating_site_send,
                                    .receive = mutating_site_receive,
                                    .free = mutating_site_free};
    g_autoptr(GPtrArray) sites = query_fixtures_create_sites(query_index, budget);
    Site *wrapped_site = sites->pdata[0];
    MutatingSite mutator = {{.class = &class, .name = g_strdup(wrapped_site->name)},
                            wrapped_site,
                            message_kind,
                            input,
                            budget,
                            .query_index = (uint8_t)query_index};
    sites->pdata[0] = g_memdup2(&mutator, sizeof mutator);
    g_autoptr(QueryResult) result = query_fixtures_execute(query_index, sites, budget, error);
    return input != nullptr ? target_check_result_outputs(result, error) : result != nullptr;
}

static bool fuzz_round_trip(const FuzzInput *input, MessageKind message_kind, GError **error)
{
    return input->size < HEADER_BYTES || execute_query(input->bytes[0] % N_FUZZED_QUERIES,
                                                       message_kind, input, input->budget, error);
}

static bool fuzz_steps(const FuzzInput *input, GError **error)
{
    return fuzz_round_trip(input, MESSAGE_KIND_STEP, error);
}

static bool fuzz_replies(const FuzzInput *input, GError **error)
{
    return fuzz_round_trip(input, MESSAGE_KIND_REPLY, error);
}

static void write_step_seeds(Budget *budget)
{
    for (size_t query_index = 0; query_index < N_FUZZED_QUERIES; query_index++)
        require(execute_query(query_index, MESSAGE_KIND_STEP, nullptr, budget, nullptr));
}

static void write_reply_seeds(Budget *budget)
{
    for (size_t query_index = 0; query_index < N_FUZZED_QUERIES; query_index++)
        require(execute_query(query_index, MESSAGE_KIND_REPLY, nullptr, budget, nullptr));
}

const FuzzTarget round_targets[] = {
    {"steps", 1500, fuzz_steps, write_step_seeds},
    {"replies", 1500, fuzz_replies, write_reply_seeds},
    {0},
};
