#include "proxy/releases/release_query.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/formats/columns.h"
#include "common/mining/itemsets/itemset_query.h"
#include "common/query/case_folding.h"
#include "common/query/estimate.h"
#include "common/query/itemset_filter.h"
#include "common/query/unknown_item_warnings.h"
#include "proxy/cache/tree_filter.h"

/* A Miner whose counts are the estimates of a release. An itemset outside it counts as zero. */
typedef struct {
    Miner miner;
    const Release *release;
} ReleaseMiner;

static bool reject_query(const char *prefix, const char *subject, const char *reason,
                         GError **error)
{
    return error_set(error, ERROR_FORBIDDEN,
                     "a differentially private dataset does not support %s%s: %s", prefix, subject,
                     reason);
}

bool release_query_check(const Query *query, GError **error)
{
    static const char content_reason[] =
        "its release contains only estimated counts of itemsets over all baskets of all sites";
    if (!query->type->allows_private_data || query->type->itemset_strategy == nullptr)
        return reject_query("", query->type->name, content_reason, error);
    if (query->value.is_shown)
        return reject_query("", "values",
                            "the amount of one basket is unbounded, so no noise can conceal it",
                            error);
    g_auto(GStrv) settings = query_get_settings(query);
    for (GStrv name = settings; *name != nullptr; name += 2) {
        if ((query_get_option_flags(*name) & QUERY_OPTION_PRIVACY_SAFE) == 0 ||
            g_str_equal(*name, "level"))
            return reject_query("--", *name, content_reason, error);
    }
    if (query->omits_redundant_rules ||
        (query->pattern_class != KIND_ALL && query->pattern_class != KIND_MAXIMAL))
        return reject_query(
            "--", query->omits_redundant_rules ? "non-redundant" : "kind other than all or maximal",
            "estimates cannot show that two counts are equal", error);
    if (query->has_confidence_intervals)
        return reject_query("--", "intervals",
                            "its results always include the intervals of the noise instead", error);
    return estimate_check_measures(query, error);
}

/* Sets `is_subsumed` for each itemset of `release` that has a superset of at least `min_count`. */
static void mark_subsumed_itemsets(const Release *release, uint32_t min_count, bool *is_subsumed)
{
    const ItemsetList *list = release->itemsets;
    for (const Itemset *itemset = list->sets; itemset < list->sets + list->length; itemset++) {
        uint64_t hash = itemset_index_hash(release->index, itemset->items, itemset->size);
        for (uint32_t i = 0; itemset->count >= min_count && i < itemset->size; i++) {
            const IndexSlot *slot = itemset_index_find(
                release->index, hash - release->index->item_hashes[itemset->items[i]], nullptr, 0);
            if (slot != nullptr)
                is_subsumed[slot->position] = true;
        }
    }
}

static ItemsetList *list_matching_itemsets(const Release *release, const SearchSpec *search,
                                           Budget *budget)
{
    g_autoptr(ItemsetList) list = itemset_list_new(budget);
    budget_auto bool *is_subsumed = budget_alloc0(budget, release->itemsets->length, sizeof(bool));
    budget_auto uint8_t *is_core_item =
        budget_alloc0(budget, dictionary_get_size(release->items), 1);
    if (budget_is_stopped(budget))
        return nullptr;
    if (search->kind == KIND_MAXIMAL)
        mark_subsumed_itemsets(release, search->min_count, is_subsumed);
    itemset_filter_flag_items(is_core_item, release->items, search->core_items, 1);
    for (size_t i = 0; i < release->itemsets->length; i++) {
        Itemset itemset = release->itemsets->sets[i];
        uint32_t other_item_count = 0;
        for (uint32_t j = 0; search->core_items != nullptr && j < itemset.size; j++)
            other_item_count += !is_core_item[itemset.items[j]];
        if (!is_subsumed[i] && other_item_count <= 1 &&
            !itemset_list_add(list, itemset.items, itemset.size, itemset.count))
            return nullptr;
    }
    return itemset_filter_apply_constraints(list, release->items, search) ? g_steal_pointer(&list)
                                                                          : nullptr;
}

static Dictionary *search_release(Miner *miner, const SearchSpec *search, TreeSink *sink,
                                  uint64_t *itemset_count)
{
    const Release *release = ((ReleaseMiner *)miner)->release;
    g_autoptr(ItemsetList) list = list_matching_itemsets(release, search, miner->budget);
    if (list == nullptr ||
        !tree_filter_list(list, release->items, search, sink, miner->budget, itemset_count))
        return nullptr;
    return dictionary_copy(release->items, miner->budget);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is that of Miner.count. */
static bool count_in_release(Miner *miner, const Dictionary *items, Itemset *itemsets,
                             size_t itemset_count, [[maybe_unused]] uint32_t *site_counts)
{
    const Release *release = ((ReleaseMiner *)miner)->release;
    for (Itemset *itemset = itemsets; itemset < itemsets + itemset_count; itemset++) {
        const IndexSlot *slot = release_find_itemset(release, items, *itemset);
        itemset->count = itemset->size == 0 ? release->basket_count
                         : slot != nullptr  ? slot->count
                                            : 0;
    }
    return true;
}

static QueryResult *create_result(const Release *release, const Query *query, uint32_t floor,
                                  Budget *budget)
{
    QueryResult *result = query_result_new(query, budget);
    result->baskets = release->basket_count;
    result->floor = floor;
    result->is_case_folded = release->is_case_folded;
    result->n_sites = g_strv_length(release->site_names);
    result->sites = g_new(ResultSite, result->n_sites);
    for (uint32_t i = 0; i < result->n_sites; i++)
        result->sites[i] = (ResultSite){.name = g_strdup(release->site_names[i]),
                                        .version = g_strdup_printf("release-%u", release->number),
                                        .snapshot_time_us = release->created_us,
                                        .is_masked = true};
    result->privacy = g_new(ResultPrivacy, 1);
    *result->privacy = (ResultPrivacy){.epsilon = zcdp_to_epsilon(release->rho, release->delta),
                                       .delta = release->delta,
                                       .release_number = release->number,
                                       .released_us = release->created_us,
                                       .min_count = MAX(release->min_count, floor),
                                       .baskets_error = release->basket_count_error,
                                       .is_per_person = release->is_per_person};
    return result;
}

/* Fails because `subject` requires counts below the threshold of the release of `result`. */
static bool reject_below_threshold(const QueryResult *result, const char *subject,
                                   const char *remedy, GError **error)
{
    const ResultPrivacy *privacy = result->privacy;
    return error_set(error, ERROR_FORBIDDEN,
                     "%s: differentially private release %u contains only the itemsets with an "
                     "estimated count of at least %u of %u baskets; %s, or ask an administrator "
                     "for a release with a higher --top",
                     subject, privacy->release_number, privacy->min_count, result->baskets, remedy);
}

static float find_standard_error(const Release *release, const Dictionary *items, Itemset itemset)
{
    const IndexSlot *slot = release_find_itemset(release, items, itemset);
    return slot != nullptr ? release->standard_errors[slot->position] : 0;
}

/* Returns the union of both sides of `rule`, whose items are stored in `items`. */
static Itemset merge_rule_sides(const Rule *rule, GArray *items)
{
    g_array_set_size(items, 0);
    g_array_append_vals(items, rule->antecedent.items, rule->antecedent.size);
    g_array_append_vals(items, rule->consequent.items, rule->consequent.size);
    g_array_sort(items, sort_compare_uint32);
    return (Itemset){(const uint32_t *)(void *)items->data, items->len, rule->counts.joint_count};
}

/* Sets the standard errors of the ranked `result`. Fails if a listed itemset is not released. */
static bool add_standard_errors(const Release *release, QueryResult *result, GError **error)
{
    size_t pattern_count = query_result_get_size(result);
    result->standard_errors = budget_alloc0(result->budget, pattern_count, sizeof(StandardErrors));
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < pattern_count && result->standard_errors != nullptr; i++) {
        PatternRecord record = {};
        result->query->type->load_record(result, i, &record);
        Itemset itemset = merge_rule_sides(&record.rule, items);
        if (itemset.count < result->privacy->min_count) {
            g_autoptr(GString) subject = g_string_new("cannot count");
            for (uint32_t j = 0; j < itemset.size; j++)
                g_string_append_printf(subject, "%s \"%s\"", j > 0 ? "," : "",
                                       dictionary_get_text(result->items, itemset.items[j]));
            return reject_below_threshold(result, subject->str, "omit this itemset", error);
        }
        StandardErrors *errors = &result->standard_errors[i];
        errors->count = find_standard_error(release, result->items, itemset);
        if (record.rule.consequent.size > 0) {
            errors->antecedent =
                find_standard_error(release, result->items, record.rule.antecedent);
            errors->consequent =
                find_standard_error(release, result->items, record.rule.consequent);
        }
    }
    return budget_check(result->budget, error);
}

/* Replaces the notes of `result`, because those of an exact search describe missing counts as 0. */
static void replace_notes(const Release *release, QueryResult *result, bool uses_default_top)
{
    g_ptr_array_set_size(result->notes, 0);
    estimate_add_note(result);
    if (uses_default_top)
        query_result_add_note(result,
                              "showing up to %u; choose with --top, --min-support or --min-count",
                              result->query->top);
    g_autoptr(Dictionary) query_items = list_query_items(result->query, nullptr, result->budget);
    for (uint32_t item = 0; item < dictionary_get_size(query_items); item++) {
        if (release_find_itemset(release, query_items, (Itemset){&item, 1, 0}) == nullptr)
            query_result_add_note(
                result, "the item \"%s\" is not in the release, so it is rare or misspelled",
                dictionary_get_text(query_items, item));
    }
}

/* Finds the patterns of a query without a threshold, at the threshold of the release. */
static bool execute_without_threshold(QueryResult *result, Miner *miner, GError **error)
{
    Query *query = result->query;
    bool has_explicit_top = query->top > 0;
    itemset_query_resolve_threshold(result);
    query->min_count = result->privacy->min_count;
    bool is_executed = itemset_query_execute(result, miner, nullptr, nullptr, error) &&
                       query_result_rank(result, error);
    query->min_count = 0;
    /* The best rules are defined relative to a chosen threshold, but the top itemsets are not. */
    if (!is_executed || !has_explicit_top || query_result_get_size(result) == query->top ||
        query_result_has_consequent(result) || query->pattern_class != KIND_ALL)
        return is_executed;
    g_autofree char *subject = g_strdup_printf("--top %u exceeds the %" PRIu64 " matching itemsets",
                                               query->top, query_result_get_size(result));
    return reject_below_threshold(result, subject, "lower --top, add --min-count", error);
}

QueryResult *release_query_execute(const Release *release, const Query *query, uint32_t floor,
                                   Budget *budget, GError **error)
{
    g_autoptr(QueryResult) result = create_result(release, query, floor, budget);
    ReleaseMiner release_miner = {{.search = search_release,
                                   .count = count_in_release,
                                   .n_baskets = result->baskets,
                                   .n_sites = result->n_sites,
                                   .n_threads = 1,
                                   .budget = budget},
                                  release};
    if (result->is_case_folded)
        fold_query_items(result->query);
    if (!query_check(result->query, error))
        return nullptr;
    uint32_t min_count = query_get_min_count(query, result->baskets);
    bool lacks_threshold = min_count == 0 && !query->type->has_explicit_patterns;
    if (min_count > 0 && min_count < result->privacy->min_count) {
        g_autofree char *subject = g_strdup_printf("a minimum count of %u is too low", min_count);
        reject_below_threshold(result, subject, "raise --min-support or --min-count", error);
        return nullptr;
    }
    if (!(lacks_threshold
              ? execute_without_threshold(result, &release_miner.miner, error)
              : itemset_query_execute(result, &release_miner.miner, nullptr, nullptr, error)) ||
        !query_result_rank(result, error) || !add_standard_errors(release, result, error))
        return nullptr;
    replace_notes(release, result, lacks_threshold && query->top == 0);
    return budget_check(budget, error) ? g_steal_pointer(&result) : nullptr;
}
