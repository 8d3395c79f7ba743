#include "common/mining/itemsets/frequent_items.h"

#include "common/base/sort.h"

typedef struct {
    uint32_t count;
    /*
     * Upper bound on the item's total count at the sites that did not report the item as a
     * candidate.
     */
    uint32_t max_unreported_count;
} ItemCountBounds;

typedef struct {
    Dictionary *names;
    ItemCountBounds *bounds;
    size_t capacity;
} CandidateItems;

void frequent_items_pack_names(const char *const *names, Buffer *out)
{
    buffer_put_varint(out, names != nullptr ? g_strv_length((GStrv)names) : 0);
    for (; names != nullptr && *names != nullptr; names++)
        buffer_put_string(out, *names);
}

static bool read_candidate_items(Round *round, Slack slack, CandidateItems *candidates,
                                 uint32_t *n_baskets)
{
    SiteGroup *group = round->group;
    uint32_t total_slack = 0;
    for (uint32_t s = 0; s < group->n_sites; s++)
        total_slack += slack_get_site_allocation(slack, group->sites[s]->state.n_baskets);
    for (uint32_t s = 0; s < group->n_sites; s++) {
        ByteReader *in = &round->readers[s];
        uint32_t local_slack = slack_get_site_allocation(slack, group->sites[s]->state.n_baskets);
        uint32_t n_site_baskets = byte_reader_read_bounded(in, group->sites[s]->state.n_baskets);
        *n_baskets += n_site_baskets;
        while (byte_reader_get_remaining(in) > 0) {
            const char *name = byte_reader_read_string(in);
            uint32_t next_id = dictionary_get_size(candidates->names);
            uint32_t id = dictionary_add(candidates->names, name, strlen(name));
            if (id == DICTIONARY_NONE ||
                !budget_grow(group->budget, &candidates->bounds, &candidates->capacity, id + 1,
                             sizeof(ItemCountBounds)))
                return false;
            if (id == next_id)
                candidates->bounds[id] = (ItemCountBounds){0, total_slack};
            candidates->bounds[id].count += byte_reader_read_bounded(in, n_site_baskets);
            candidates->bounds[id].max_unreported_count -= local_slack;
        }
    }
    return round_check_replies(round);
}

static bool needs_exact_count(const ItemCountBounds *item_bounds, uint32_t min_count)
{
    return item_bounds->max_unreported_count > 0 &&
           item_bounds->count + item_bounds->max_unreported_count >= min_count;
}

static bool recount_inexact_items(Round *round, const SearchSpec *search,
                                  CandidateItems *candidates)
{
    uint32_t n_names = dictionary_get_size(candidates->names);
    uint32_t n_inexact_items = 0;
    for (uint32_t id = 0; id < n_names; id++)
        n_inexact_items += needs_exact_count(&candidates->bounds[id], search->min_count);
    if (n_inexact_items == 0)
        return true;
    Buffer *step = round_begin(round, STEP_COUNT_ITEMS);
    frequent_items_pack_names(search->required_items, step);
    buffer_put_varint(step, n_inexact_items);
    for (uint32_t id = 0; id < n_names; id++) {
        if (needs_exact_count(&candidates->bounds[id], search->min_count))
            buffer_put_string(step, dictionary_get_text(candidates->names, id));
    }
    g_auto(CountVector) sums = {.budget = round->group->budget};
    if (!round_run(round) || !round_sum(round, n_inexact_items, &sums))
        return false;
    for (uint32_t id = 0, index = 0; id < n_names; id++) {
        if (needs_exact_count(&candidates->bounds[id], search->min_count))
            candidates->bounds[id] = (ItemCountBounds){sums.counts[index++], 0};
    }
    return true;
}

static bool retain_frequent_items(const CandidateItems *candidates, uint32_t min_count,
                                  FrequentItems *frequent_items, Budget *budget)
{
    uint32_t n_names = dictionary_get_size(candidates->names);
    budget_auto uint32_t *order = sort_dictionary_ids(candidates->names, budget);
    frequent_items->items = dictionary_new(budget);
    frequent_items->counts = budget_alloc(budget, n_names, sizeof *frequent_items->counts);
    for (uint32_t i = 0; i < n_names && !budget_is_stopped(budget); i++) {
        uint32_t id = order[i];
        if (candidates->bounds[id].count < min_count)
            continue;
        frequent_items->counts[dictionary_get_size(frequent_items->items)] =
            candidates->bounds[id].count;
        dictionary_add(frequent_items->items, dictionary_get_text(candidates->names, id),
                       dictionary_get_length(candidates->names, id));
    }
    return !budget_is_stopped(budget);
}

bool frequent_items_find(SiteGroup *group, const SearchSpec *search, FrequentItems *frequent_items)
{
    g_auto(Round) round;
    round_init(&round, group);
    Slack slack = slack_compute(search->min_count, group->n_baskets, group->n_sites);
    Buffer *step = round_begin(&round, STEP_SELECT_CANDIDATE_ITEMS);
    frequent_items_pack_names(search->required_items, step);
    slack_pack(slack, step);

    g_autoptr(Dictionary) names = dictionary_new(group->budget);
    CandidateItems candidates = {names, budget_alloc(group->budget, 1, sizeof(ItemCountBounds)), 1};
    bool ok = candidates.bounds != nullptr && round_run(&round) &&
              read_candidate_items(&round, slack, &candidates, &frequent_items->n_baskets) &&
              recount_inexact_items(&round, search, &candidates) &&
              retain_frequent_items(&candidates, search->min_count, frequent_items, group->budget);
    budget_free(candidates.bounds);
    return ok;
}
