#include "common/mining/itemsets/masked_rounds.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/mining/itemsets/frequent_items.h"
#include "common/protocol/masked_vector.h"

static bool run_handshake(SiteGroup *group)
{
    g_auto(Round) round;
    round_init(&round, group);
    round_begin(&round, STEP_HANDSHAKE);
    if (!round_run(&round))
        return false;
    Buffer *step = round_begin(&round, STEP_AGREE_KEYS);
    group->max_masked_bytes = UINT64_MAX;
    for (ByteReader *in = round.readers; in < round.readers + group->n_sites; in++) {
        uint64_t limit = byte_reader_read_varint(in);
        group->max_masked_bytes = MIN(group->max_masked_bytes, limit);
        const char *name = byte_reader_read_string(in);
        const uint8_t *handshake_bytes = byte_reader_read_bytes(in, STEP_HANDSHAKE_BYTES);
        buffer_put_string(step, name);
        if (handshake_bytes != nullptr)
            buffer_append(step, handshake_bytes, STEP_HANDSHAKE_BYTES);
    }
    g_auto(CountVector) total = {.budget = group->budget};
    if (!round_check_replies(&round) || !round_run(&round) || !round_sum(&round, 1, &total))
        return false;
    group->n_baskets = total.counts[0];
    return group->n_baskets <= INT32_MAX ||
           budget_stop(group->budget,
                       g_error_new(FEDMINE_ERROR, ERROR_BAD_DATA,
                                   "the total basket count of the sites exceeds the limit of %d",
                                   INT32_MAX));
}

bool masked_rounds_open(SiteGroup *group, GError **error)
{
    const Site *unmasked_site = nullptr;
    const Site *masked_site = nullptr;
    for (uint32_t i = 0; i < group->n_sites; i++)
        *(group->sites[i]->state.is_masked ? &masked_site : &unmasked_site) = group->sites[i];
    if (masked_site == nullptr)
        return true;
    if (unmasked_site != nullptr) {
        error_set(error, ERROR_BAD_CONFIG,
                  "the dataset is private at site %s but not at this site; add a [private] section "
                  "to the configuration of every site",
                  masked_site->name);
        error_set_site(error, unmasked_site->name);
        return false;
    }
    group->is_masked = true;
    group->n_baskets = UINT32_MAX;
    return run_handshake(group) || budget_check(group->budget, error);
}

/*
 * Returns the vector length that the majority of sites sent, so that an error is attributed to the
 * site that sent a different length.
 */
static size_t find_majority_length(const Round *round)
{
    uint64_t majority_length = 0;
    uint32_t majority_vote_count = 0;
    for (uint32_t i = 0; i < round->group->n_sites; i++) {
        ByteReader reader_copy = round->readers[i];
        uint64_t length = byte_reader_read_length(&reader_copy);
        majority_length = majority_vote_count == 0 ? length : majority_length;
        majority_vote_count =
            length == majority_length ? majority_vote_count + 1 : majority_vote_count - 1;
    }
    return majority_length;
}

Dictionary *masked_rounds_fetch_item_names(Round *round, const uint32_t *catalog_indexes,
                                           uint32_t n_indexes)
{
    Buffer *step = round_begin(round, STEP_GET_ITEM_NAMES);
    for (uint32_t i = 0; i < n_indexes; i++)
        buffer_put_varint(step, catalog_indexes[i]);
    if (!round_run(round))
        return nullptr;
    g_autoptr(Dictionary) names = nullptr;
    for (uint32_t i = 0; i < round->group->n_sites; i++) {
        const Buffer *reply = &round->replies[i];
        if (i == 0)
            names = dictionary_unpack(&round->readers[0], round->group->budget);
        if (names == nullptr || dictionary_get_size(names) != n_indexes ||
            reply->size != round->replies[0].size ||
            memcmp(reply->data, round->replies[0].data, reply->size) != 0)
            byte_reader_set_failed(&round->readers[i]);
    }
    return round_check_replies(round) ? g_steal_pointer(&names) : nullptr;
}

bool masked_rounds_find_frequent_items(SiteGroup *group, const SearchSpec *search,
                                       FrequentItems *frequent_items)
{
    Budget *budget = group->budget;
    g_auto(Round) round;
    round_init(&round, group);
    frequent_items_pack_names(search->required_items, round_begin(&round, STEP_COUNT_CATALOG));
    g_auto(CountVector) totals = {.budget = budget};
    if (!round_run(&round) || !round_sum(&round, MAX(find_majority_length(&round), 1), &totals))
        return false;
    uint32_t n_items = (uint32_t)totals.length - 1;
    frequent_items->n_baskets = totals.counts[n_items];
    budget_auto uint32_t *catalog_indexes = budget_alloc(budget, n_items, sizeof *catalog_indexes);
    uint32_t n_frequent_items = 0;
    for (uint32_t item = 0; catalog_indexes != nullptr && item < n_items; item++) {
        catalog_indexes[n_frequent_items] = item;
        n_frequent_items += totals.counts[item] >= search->min_count;
    }
    g_autoptr(Dictionary) names =
        catalog_indexes != nullptr
            ? masked_rounds_fetch_item_names(&round, catalog_indexes, n_frequent_items)
            : nullptr;
    if (names == nullptr)
        return false;
    budget_auto uint32_t *order = sort_dictionary_ids(names, budget);
    frequent_items->items = dictionary_new(budget);
    frequent_items->counts = budget_alloc(budget, n_frequent_items, sizeof *frequent_items->counts);
    for (uint32_t i = 0; i < n_frequent_items && !budget_is_stopped(budget); i++) {
        frequent_items->counts[i] = totals.counts[catalog_indexes[order[i]]];
        dictionary_add(frequent_items->items, dictionary_get_text(names, order[i]),
                       dictionary_get_length(names, order[i]));
    }
    return !budget_is_stopped(budget);
}

bool masked_rounds_check_cost(SiteGroup *group, uint32_t n_items, uint64_t bytes)
{
    if (bytes <= group->max_masked_bytes)
        return true;
    g_autofree char *formatted_cost = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *formatted_limit =
        g_format_size_full(group->max_masked_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return budget_stop(
        group->budget,
        g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                    "masked counts are dense: the pairs of %u frequent items require at least %s "
                    "from each site, which exceeds their limit of %s (max-masked); raise "
                    "--min-support or --min-count, or restrict the query with --with",
                    n_items, formatted_cost, formatted_limit));
}
