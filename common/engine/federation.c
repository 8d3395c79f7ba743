#include "common/engine/federation.h"

#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/base/parallel.h"
#include "common/engine/comparison_sides.h"
#include "common/engine/label_resolution.h"
#include "common/engine/value_query.h"
#include "common/mining/itemsets/frequent_items.h"
#include "common/mining/itemsets/level_wise.h"
#include "common/mining/itemsets/masked_rounds.h"
#include "common/protocol/describe_round.h"
#include "common/protocol/execution_context.h"
#include "common/protocol/frontier.h"
#include "common/protocol/label_round.h"
#include "common/protocol/shared_bins.h"
#include "common/query/case_folding.h"
#include "common/query/floor.h"
#include "common/query/query_value.h"
#include "common/query/unknown_item_warnings.h"

enum { ITEMSETS_PER_STEP = 1 << 20 };

struct Federation {
    Miner miner;
    const Query *query;
    SiteGroup group;
    GPtrArray *selected_sites; /* The Site pointers that the query selects. */
    /* For each selected site, the error from opening the site, or nullptr. */
    GError **open_errors;
};

static Dictionary *mine_itemsets_at_sites(Miner *miner, const SearchSpec *search, TreeSink *sink,
                                          uint64_t *n_itemsets)
{
    Federation *federation = (Federation *)miner;
    SiteGroup *group = &federation->group;
    Algorithm algorithm = federation->query->algorithm;
    g_auto(FrequentItems) frequent_items = {0};
    if (!(group->is_masked ? masked_rounds_find_frequent_items
                           : frequent_items_find)(group, search, &frequent_items))
        return nullptr;
    g_autoptr(Plan) plan =
        plan_new(search, &frequent_items, sink, algorithm,
                 frontier_get_worker_count(group, miner->n_threads), miner->budget);
    if (plan == nullptr)
        return nullptr;
    Site *first_site = group->sites[0];
    bool is_single_local_site =
        group->n_sites == 1 && first_site->class->mine_local_site != nullptr;
    if (plan->root.n_columns > 0 && is_single_local_site && algorithm != ALGORITHM_APRIORI)
        first_site->class->mine_local_site(first_site, plan);
    else if (plan->root.n_columns > 0)
        level_wise_mine(group, plan);
    if (budget_is_stopped(miner->budget) || !sink->end(sink))
        return nullptr;
    *n_itemsets = plan->output.n_itemsets;
    return g_steal_pointer(&plan->items);
}

static bool count_itemset_chunk(Round *round, const Dictionary *items, Itemset *itemsets,
                                size_t n_itemsets, uint32_t *counts_by_site)
{
    SiteGroup *group = round->group;
    Buffer *step = round_begin(round, STEP_COUNT_ITEMSETS);
    dictionary_pack(items, step);
    buffer_put_varint(step, n_itemsets);
    for (size_t i = 0; i < n_itemsets; i++) {
        if (itemsets[i].size > STEP_MAX_ITEMSET_SIZE)
            return budget_stop(group->budget,
                               g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                           "an itemset of %u items exceeds the limit of %d for "
                                           "per-site counts; set --max-size",
                                           itemsets[i].size, STEP_MAX_ITEMSET_SIZE));
        itemsets[i].count = 0;
        itemset_write(&itemsets[i], step);
    }
    g_auto(CountVector) counts = {.budget = group->budget};
    if (!round_run(round))
        return false;
    if (group->is_masked) {
        bool is_summed = round_sum(round, n_itemsets, &counts);
        for (size_t i = 0; is_summed && i < n_itemsets; i++)
            itemsets[i].count = counts.counts[i];
        return is_summed;
    }
    for (uint32_t s = 0; s < group->n_sites && count_vector_reset(&counts, n_itemsets); s++) {
        count_vector_add(&counts, &round->readers[s], (uint32_t)group->sites[s]->state.n_baskets);
        for (size_t i = 0; i < n_itemsets; i++) {
            itemsets[i].count += counts.counts[i];
            if (counts_by_site != nullptr)
                counts_by_site[i * group->n_sites + s] = counts.counts[i];
        }
    }
    return round_check_replies(round);
}

static bool count_itemsets_at_sites(Miner *miner, const Dictionary *items, Itemset *itemsets,
                                    size_t n_itemsets, uint32_t *counts_by_site)
{
    g_auto(Round) round;
    round_init(&round, &((Federation *)miner)->group);
    for (size_t start = 0; start < n_itemsets; start += ITEMSETS_PER_STEP) {
        if (!count_itemset_chunk(
                &round, items, itemsets + start, MIN(n_itemsets - start, ITEMSETS_PER_STEP),
                counts_by_site != nullptr ? counts_by_site + start * miner->n_sites : nullptr))
            return false;
    }
    return true;
}

static gboolean has_site_name(gconstpointer site, gconstpointer name)
{
    return strcmp(((const Site *)site)->name, name) == 0;
}

static bool check_site_exists(const GPtrArray *sites, const char *name, GError **error)
{
    if (g_ptr_array_find_with_equal_func((GPtrArray *)sites, name, has_site_name, nullptr))
        return true;
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < sites->len; i++)
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", ((Site *)sites->pdata[i])->name);
    return error_set(error, ERROR_NOT_FOUND, "unknown site \"%s\"; the sites are %s", name,
                     names->str);
}

static bool select_sites(Federation *federation, const GPtrArray *sites, GError **error)
{
    const Query *query = federation->query;
    for (GStrv name = query->sites; *name != nullptr; name++) {
        if (!check_site_exists(sites, *name, error))
            return false;
    }
    for (guint i = 0; i < sites->len; i++) {
        const Site *site = sites->pdata[i];
        if (*query->sites == nullptr ||
            g_strv_contains((const char *const *)query->sites, site->name))
            g_ptr_array_add(federation->selected_sites, sites->pdata[i]);
    }
    if (federation->selected_sites->len == 0)
        return error_set(error, ERROR_NOT_FOUND, "the dataset has no sites");
    for (GStrv name = query->comparison.group_sites; *name != nullptr; name++) {
        if (!check_site_exists(federation->selected_sites, *name, error))
            return false;
    }
    return query->contrast_site == nullptr ||
           check_site_exists(federation->selected_sites, query->contrast_site, error);
}

static void open_site(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    Federation *federation = context;
    Site *site = federation->selected_sites->pdata[index];
    site->query = federation->query;
    if (!site->class->open(site, &federation->open_errors[index]))
        error_set_site(&federation->open_errors[index], site->name);
}

/*
 * Returns whether `query` may run without a site that failed with `failure`. Only an unreachable
 * site or an unavailable source counts as missing. Malformed data at a site always fails the query.
 */
static bool is_ignorable_failure(const Query *query, const GError *failure)
{
    return query->allows_missing_sites && !memory_pool_is_contention(failure) &&
           (g_error_matches(failure, FEDMINE_ERROR, ERROR_UNREACHABLE) ||
            g_error_matches(failure, FEDMINE_ERROR, ERROR_IO) ||
            g_error_matches(failure, FEDMINE_ERROR, ERROR_NOT_FOUND) ||
            g_error_matches(failure, FEDMINE_ERROR, ERROR_BUSY));
}

static bool collect_open_sites(Federation *federation, GError **error)
{
    SiteGroup *group = &federation->group;
    uint64_t basket_count = 0;
    for (guint i = 0; i < federation->selected_sites->len; i++) {
        Site *site = federation->selected_sites->pdata[i];
        const GError *failure = federation->open_errors[i];
        bool is_last_candidate = i + 1 == federation->selected_sites->len && group->n_sites == 0;
        if (failure != nullptr &&
            (is_last_candidate || !is_ignorable_failure(federation->query, failure))) {
            g_propagate_error(error, g_error_copy(failure));
            return false;
        }
        if (failure == nullptr) {
            group->sites[group->n_sites++] = site;
            basket_count += MIN(site->state.n_baskets, UINT32_MAX);
        }
    }
    if (basket_count > INT32_MAX)
        return error_set(
            error, ERROR_BAD_DATA,
            "the sites exceed the limit of %d baskets; select fewer sites with --sites", INT32_MAX);
    group->n_baskets = (uint32_t)basket_count;
    if (!masked_rounds_open(group, error))
        return false;
    federation->miner.n_baskets = group->n_baskets;
    federation->miner.n_sites = group->n_sites;
    return true;
}

bool federation_check_bins(const Federation *federation, GError **error)
{
    const SiteGroup *group = &federation->group;
    g_autoptr(SharedBins) bins = shared_bins_new();
    for (uint32_t i = 0; i < group->n_sites; i++) {
        if (!shared_bins_add(bins, group->sites[i]->name, group->sites[i]->state.bins, error))
            return false;
    }
    return true;
}

static Federation *create_federation(const GPtrArray *sites, const Query *query, Budget *budget)
{
    Federation *federation = g_new0(Federation, 1);
    federation->miner =
        (Miner){mine_itemsets_at_sites, count_itemsets_at_sites,
                .n_threads = parallel_get_thread_count(query->threads), .budget = budget};
    federation->query = query;
    federation->group =
        (SiteGroup){g_new(Site *, sites->len), .budget = budget, .min_round_trip_us = INT64_MAX};
    federation->selected_sites = g_ptr_array_new();
    federation->open_errors = g_new0(GError *, sites->len);
    return federation;
}

/* Returns a federation of `sites`, a subset of the open sites of `federation`, sharing their jobs.
 */
static Federation *create_subset_federation(const Federation *federation, const GPtrArray *sites)
{
    Federation *subset = create_federation(sites, federation->query, federation->miner.budget);
    g_ptr_array_extend(subset->selected_sites, (GPtrArray *)sites, nullptr, nullptr);
    for (guint i = 0; i < sites->len; i++) {
        Site *site = subset->group.sites[i] = sites->pdata[i];
        subset->group.n_baskets += (uint32_t)site->state.n_baskets;
    }
    subset->miner.n_baskets = subset->group.n_baskets;
    subset->miner.n_sites = subset->group.n_sites = sites->len;
    return subset;
}

Federation *federation_open(const GPtrArray *sites, const Query *query, Budget *budget,
                            GError **error)
{
    g_autoptr(Federation) federation = create_federation(sites, query, budget);
    if (!select_sites(federation, sites, error))
        return nullptr;
    bool is_remote = ((const Site *)federation->selected_sites->pdata[0])->is_remote;
    parallel_for(is_remote ? PARALLEL_MAX_THREADS : federation->miner.n_threads,
                 federation->selected_sites->len, open_site, federation);
    return budget_check(budget, error) && collect_open_sites(federation, error)
               ? g_steal_pointer(&federation)
               : nullptr;
}

void federation_free(Federation *federation)
{
    if (federation == nullptr)
        return;
    for (guint i = 0; i < federation->selected_sites->len; i++)
        g_clear_error(&federation->open_errors[i]);
    g_free(federation->open_errors);
    g_free(federation->group.sites);
    g_ptr_array_unref(federation->selected_sites);
    g_free(federation);
}

const GPtrArray *federation_get_sites(const Federation *federation)
{
    return federation->selected_sites;
}

uint32_t federation_get_floor(const Federation *federation)
{
    uint32_t floor = 0;
    for (uint32_t i = 0; i < federation->group.n_sites; i++)
        floor = MAX(floor, federation->group.sites[i]->state.floor);
    return floor;
}

bool federation_label_items(Federation *federation, QueryResult *result)
{
    return label_round_add_result_labels(&federation->group, result, nullptr);
}

SiteGroup *federation_get_group(Federation *federation)
{
    return &federation->group;
}

Miner *federation_get_miner(Federation *federation)
{
    return &federation->miner;
}

static void fill_site_metadata(const Federation *federation, QueryResult *result)
{
    result->n_sites = federation->selected_sites->len;
    result->sites = g_new0(ResultSite, result->n_sites);
    result->baskets = federation->group.n_baskets;
    result->is_complete = federation->group.n_sites == result->n_sites;
    result->floor = federation_get_floor(federation);
    result->is_case_folded = true;
    for (uint32_t i = 0; i < result->n_sites; i++) {
        const Site *site = federation->selected_sites->pdata[i];
        const GError *failure = federation->open_errors[i];
        if (failure != nullptr) {
            result->sites[i] = (ResultSite){g_strdup(site->name), .version = g_strdup(""),
                                            .missing_reason = g_strdup(failure->message)};
            continue;
        }
        result->sites[i] = (ResultSite){g_strdup(site->name), (uint32_t)site->state.n_baskets,
                                        g_strdup(site->state.version), site->state.snapshot_time_us,
                                        .is_masked = site->state.is_masked};
        result->is_case_folded &= site->state.is_case_folded;
        for (GStrv note = site->state.notes; note != nullptr && *note != nullptr; note++) {
            if (!g_str_has_prefix(*note, SITE_SHARED_NOTE_PREFIX))
                query_result_add_note(result, "%s: %s", site->name, *note);
            else if (!g_ptr_array_find_with_equal_func(result->notes, *note, g_str_equal, nullptr))
                query_result_add_note(result, "%s", *note);
        }
    }
}

QueryResult *federation_create_result(const Federation *federation, const Query *query)
{
    QueryResult *result = query_result_new(query, federation->miner.budget);
    fill_site_metadata(federation, result);
    return result;
}

static bool apply_hierarchy_level(Federation *federation, const Hierarchy *hierarchy,
                                  uint32_t *level, GError **error)
{
    if (!hierarchy_find_level(hierarchy, federation->query->level, level, error))
        return false;
    g_auto(Round) round;
    round_init(&round, &federation->group);
    Buffer *step = round_begin(&round, STEP_SET_HIERARCHY_LEVEL);
    hierarchy_pack(hierarchy, step);
    buffer_put_varint(step, *level);
    return round_run(&round) || budget_check(federation->miner.budget, error);
}

/*
 * Maps the items of `*basket` to hierarchy level `level`, matching the mapping that the sites
 * apply to their baskets.
 */
static void roll_up_basket(GStrv *basket, const Hierarchy *hierarchy, uint32_t level)
{
    g_auto(GStrv) original_items = *basket;
    *basket = g_new0(char *, 1);
    for (GStrv item = original_items; *item != nullptr; item++) {
        if (level == HIERARCHY_ALL_LEVELS ||
            hierarchy_get_group(hierarchy, *item, level) == nullptr)
            query_value_add_item(basket, *item, nullptr);
        for (uint32_t level_index = 0; level_index < hierarchy_get_level_count(hierarchy);
             level_index++) {
            const char *group = hierarchy_get_group(hierarchy, *item, level_index);
            if (group != nullptr && (level_index == level || level == HIERARCHY_ALL_LEVELS))
                query_value_add_item(basket, group, nullptr);
        }
    }
}

/*
 * Opens the sides of the comparison in `result`, and executes it on them. `hierarchy` is the
 * dataset's hierarchy, whose level the separate jobs of a period must also apply.
 */
static bool execute_comparison(Federation *federation, QueryResult *result,
                               ExecutionContext context, const Hierarchy *hierarchy, GError **error)
{
    g_auto(ComparisonSides) sides = {};
    if (!comparison_sides_init(&sides, &federation->group, result->query, error))
        return false;
    g_autoptr(GPtrArray) side_federations =
        g_ptr_array_new_with_free_func((GDestroyNotify)federation_free);
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        const Query *period_query = sides.period_queries[side];
        Federation *side_federation =
            period_query != nullptr
                ? federation_open(sides.sites[side], period_query, result->budget, error)
                : create_subset_federation(federation, sides.sites[side]);
        if (side_federation == nullptr)
            return false;
        g_ptr_array_add(side_federations, side_federation);
        uint32_t level = 0;
        if (period_query != nullptr && period_query->level != nullptr &&
            !apply_hierarchy_level(side_federation, hierarchy, &level, error))
            return false;
        context.side_miners[side] = &side_federation->miner;
    }
    if (!comparison_sides_describe(&sides, &federation->group, result, error))
        return false;
    if (!result->query->type->execute(result, &context, error))
        return false;
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        const Federation *side_federation = side_federations->pdata[side];
        federation->group.n_rounds += side_federation->group.n_rounds;
        federation->group.wire_bytes += side_federation->group.wire_bytes;
    }
    return true;
}

static bool execute_basket_query(Federation *federation, QueryResult *result,
                                 ExecutionContext context, GError **error)
{
    const Hierarchy *hierarchy = context.hierarchy;
    uint32_t level = 0;
    if (federation->query->level != nullptr) {
        if (!apply_hierarchy_level(federation, hierarchy, &level, error))
            return false;
        roll_up_basket(&result->query->basket, hierarchy, level);
        GPtrArray *baskets = result->query->recommendation.baskets;
        for (guint i = 0; i < baskets->len; i++)
            roll_up_basket((GStrv *)&baskets->pdata[i], hierarchy, level);
    }
    context.hierarchy = level == HIERARCHY_ALL_LEVELS ? hierarchy : nullptr;
    if (!(result->query->type->compares_sides
              ? execute_comparison(federation, result, context, hierarchy, error)
          : result->query->value.is_shown ? value_query_execute(result, &context, error)
                                          : result->query->type->execute(result, &context, error)))
        return false;
    if (federation->query->level != nullptr)
        warn_about_ungrouped_items(result, hierarchy);
    return context.stream != nullptr ||
           label_round_add_result_labels(&federation->group, result, error);
}

/*
 * Case-folds the query's items, and `hierarchy` if the query selects a hierarchy level, to match
 * the sites' case-folded items.
 */
static bool fold_query_case(QueryResult *result, const Hierarchy *hierarchy,
                            Hierarchy **folded_hierarchy, GError **error)
{
    bool uses_hierarchy = hierarchy != nullptr && result->query->level != nullptr;
    fold_query_items(result->query);
    *folded_hierarchy =
        uses_hierarchy ? hierarchy_fold_case(hierarchy, result->budget, error) : nullptr;
    return (!uses_hierarchy || *folded_hierarchy != nullptr) && query_check(result->query, error);
}

QueryResult *federation_execute(Federation *federation, const Hierarchy *hierarchy,
                                TreeSink *stream, GError **error)
{
    if (!federation_check_bins(federation, error))
        return nullptr;
    g_autoptr(QueryResult) result = federation_create_result(federation, federation->query);
    g_autoptr(Hierarchy) folded_hierarchy = nullptr;
    if (!floor_check_threshold(result, error) ||
        (result->query->type->input != INPUT_GRAPHS &&
         !label_resolution_apply(result, &federation->group, &federation->miner, error)) ||
        (result->is_case_folded && !fold_query_case(result, hierarchy, &folded_hierarchy, error)))
        return nullptr;
    /* Only the sink of the SPMF format, which has a `payload_sink`, can write values. */
    if (stream != nullptr && result->query->value.is_shown &&
        (stream->payload_sink == nullptr || !value_query_can_stream(result->query)))
        stream = nullptr;
    if (stream != nullptr && stream->writes_labels && label_round_is_available(&federation->group))
        stream = nullptr;
    if (stream != nullptr)
        stream->result = result;
    ExecutionContext context = {&federation->group, &federation->miner,
                                folded_hierarchy != nullptr ? folded_hierarchy : hierarchy, stream,
                                .plugin = federation->query->plugin.library};
    if (!(result->query->type->input != INPUT_GRAPHS
              ? execute_basket_query(federation, result, context, error)
              : result->query->type->execute(result, &context, error)))
        return nullptr;
    result->n_rounds = federation->group.n_rounds;
    result->wire_bytes = federation->group.wire_bytes;
    return floor_check_result(result, error) ? g_steal_pointer(&result) : nullptr;
}

DatasetStatistics *federation_describe(Federation *federation, GError **error)
{
    return describe_round_run(&federation->group, federation->selected_sites,
                              federation->open_errors, federation->query->top,
                              federation_get_floor(federation), error);
}
