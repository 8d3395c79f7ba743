/* common/mining/rules/rule_types.c: the pattern types whose patterns are association rules. */
#include "common/base/error.h"
#include "common/mining/itemsets/itemset_query.h"
#include "common/mining/itemsets/itemset_types.h"
#include "common/mining/recommendations/scored_recommend_type.h"
#include "common/mining/rules/rule_payload.h"
#include "common/mining/rules/rule_ranking.h"
#include "common/mining/rules/rule_significance.h"
#include "common/mining/rules/top_rules.h"
#include "common/mining/rules/tree_rules.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"
#include "common/query/value_options.h"

/*
 * Checks that each side's required items are allowed in the rule and are not required on the other
 * side.
 */
static bool check_rule_sides(const Query *query, GError **error)
{
    const ItemConstraints *sides[] = {&query->antecedent, &query->consequent};
    uint32_t min_size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        min_size += MAX(MAX(sides[i]->min_size, g_strv_length(sides[i]->required_items)), 1);
        if (!query_check_constraints(
                &(ItemConstraints){.required_items = sides[i]->required_items,
                                   .excluded_items = query->itemset.excluded_items},
                "rule", error))
            return false;
    }
    for (GStrv item = query->antecedent.required_items; *item != nullptr; item++) {
        if (g_strv_contains((const char *const *)query->consequent.required_items, *item))
            return error_set(error, ERROR_BAD_REQUEST, "\"%s\" cannot be on both sides of a rule",
                             *item);
    }
    return query_check_constraints(
        &(ItemConstraints){.min_size = min_size,
                           .max_size = query->itemset.max_size,
                           .required_items = query->itemset.required_items,
                           .excluded_items = query->itemset.excluded_items},
        "rule", error);
}

static bool check_rules_query(const Query *query, GError **error)
{
    if (!value_options_check(query, error))
        return false;
    return itemset_type_check_query(query, error) &&
           query_check_constraints(&query->antecedent, "antecedent", error) &&
           query_check_constraints(&query->consequent, "consequent", error) &&
           check_rule_sides(query, error) && rule_significance_check_query(query, error);
}

static bool check_recommend_query(const Query *query, GError **error)
{
    if (query->recommendation.baskets->len > 0)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "--for-basket and --basket-file require --ranking combined or --ranking popularity");
    return *query->basket == nullptr ? error_set(error, ERROR_BAD_REQUEST,
                                                 "specify at least one basket item (--basket ITEM)")
                                     : check_rules_query(query, error);
}

/*
 * Stores the rule space of the query in `execution`. Without a threshold (`min_count` 0), the
 * search can descend to the lowest allowed threshold, so all items that reach it are included.
 */
static bool compute_rule_space(QueryExecution *execution, uint32_t min_count)
{
    SearchSpec search = execution->requested_search;
    search.min_count = MAX(min_count, floor_get_min_threshold(execution->result));
    execution->has_rule_space = rule_significance_describe_space(execution->query, execution->miner,
                                                                 &search, &execution->rule_space);
    return execution->has_rule_space;
}

static bool prepare_rule_search(QueryExecution *execution, uint32_t min_count)
{
    const Query *query = execution->query;
    SearchSpec *search = &execution->requested_search;
    search->sizes = rules_restrict_sizes(query, search->sizes);
    search->core_items =
        query->type->is_recommendation ? (const char *const *)query->basket : nullptr;
    return (query->measures >> MEASURE_ADJUSTED_P & 1) == 0 ||
           compute_rule_space(execution, min_count);
}

/* Passes the rules of `tree` to `stream` instead of the result, and takes ownership of `tree`. */
static bool stream_tree_rules(QueryExecution *execution, Tree *tree, const RuleSource *source,
                              TreeSink *stream)
{
    rule_payload.init(execution->result);
    if (stream->write_rule == nullptr) {
        stream->set_rule_sequence(stream, rule_ranking_new(tree, source, execution->query,
                                                           &execution->n_streamed_patterns));
        return !budget_is_stopped(execution->result->budget);
    }
    g_autoptr(Tree) owned_tree = tree;
    g_auto(TreeRules) rules = {};
    return tree_rules_init(&rules, owned_tree, source, execution->query) &&
           tree_rules_write_stream(&rules, stream, &execution->n_streamed_patterns);
}

static bool derive_rules(QueryExecution *execution, const SearchSpec *search, TreeSink *stream)
{
    QueryResult *result = execution->result;
    const Query *query = execution->query;
    /* The statistical tests must see all rules before --top applies. */
    bool has_rule_tests = query_has_rule_tests(query);
    bool has_cutoff = rule_cutoff_applies(query) && !has_rule_tests;
    bool can_stream =
        stream != nullptr && !has_cutoff && !has_rule_tests && !query->has_per_site_counts;
    bool is_streamed = can_stream && stream->write_rule != nullptr;
    RuleSource source = {itemset_storage_get(result)->itemsets, result->items,
                         search->kind == KIND_ALL && *search->required_items == nullptr &&
                             search_selectors_get_required_mask(&search->selectors) == 0,
                         execution->miner,
                         .rule_space =
                             execution->has_rule_space ? &execution->rule_space : nullptr};
    g_autoptr(Tree) tree = g_steal_pointer(&itemset_storage_get(result)->tree);
    /* Rule derivation ranks the rules if it applies a cutoff. */
    result->is_ranked = has_cutoff;
    if (tree != nullptr && has_cutoff)
        return top_rules_find(result, tree, execution->requested_search.sizes, &source);
    if (tree != nullptr && source.has_all_subsets && can_stream &&
        (is_streamed || (stream->set_rule_sequence != nullptr && rule_ranking_applies(query))))
        return stream_tree_rules(execution, g_steal_pointer(&tree), &source, stream);
    if (tree != nullptr) {
        source.list = itemset_storage_get(result)->itemsets =
            itemset_list_from_tree(tree, result->items, execution->miner->n_threads);
        g_clear_pointer(&tree, tree_free);
    }
    if (source.list == nullptr)
        return false;
    uint64_t n_rules = 0;
    itemset_storage_get(result)->rules =
        has_rule_tests ? rule_significance_derive_rules(&source, query)
                       : rules_derive(&source, query, is_streamed ? stream : nullptr, &n_rules);
    execution->n_streamed_patterns = is_streamed ? n_rules : 0;
    return itemset_storage_get(result)->rules != nullptr;
}

static void add_rule_columns(const QueryResult *result, GArray *columns)
{
    columns_add(columns, COLUMN_ANTECEDENT, "antecedent", 0);
    columns_add(columns, COLUMN_CONSEQUENT, "consequent", 0);
    columns_add_measures(columns, result->query->measures);
    if (result->query->has_confidence_intervals)
        columns_add_confidence_intervals(columns);
}

static void load_rule_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    record->rule = query_result_get_rule(result, index);
    record->site_counts = query_result_get_site_counts(result, index);
    record->index = index;
}

static const ItemsetStrategy rules_strategy = {
    .probe_size_factor = DEFAULT_PROBE_SIZE_FACTOR,
    .needs_subsets = true,
    .accepts_tree = true,
    .prepare_search = prepare_rule_search,
    .derive_patterns = derive_rules,
};

const PatternType pattern_type_rules = {
    .id = QUERY_KIND_RULES,
    .name = "rules",
    .option_groups = OPTIONS_ITEMSET_SEARCH | OPTIONS_MEASURES | OPTIONS_RULES |
                     OPTIONS_RULE_TESTS | OPTIONS_SHOW_VALUE | OPTIONS_SELECT_BY_VALUE,
    .input = INPUT_BASKETS,
    .payload_type = &rule_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = check_rules_query,
    .execute = itemset_type_execute,
    .itemset_strategy = &rules_strategy,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_rule_columns,
    .load_record = load_rule_record,
    .table_style = {"rule", "rule", 0, " => "},
    .supports_subsumption = true,
    .supports_watch = true,
    .disclosure_level = 1,
    .allows_private_data = true,
    .supports_sample = true,
};

static const PatternType *select_recommend_variant(const Query *query)
{
    return query->recommendation.ranking == RANKING_CONFIDENCE ? &pattern_type_recommend
                                                               : &pattern_type_scored_recommend;
}

const PatternType pattern_type_recommend = {
    .id = QUERY_KIND_RECOMMEND,
    .name = "recommend",
    .option_groups = OPTIONS_RECOMMEND_QUERY,
    .input = INPUT_BASKETS,
    .payload_type = &rule_payload,
    .default_top_count = DEFAULT_RECOMMENDATION_COUNT,
    .select_variant = select_recommend_variant,
    .check_query = check_recommend_query,
    .execute = itemset_type_execute,
    .itemset_strategy = &rules_strategy,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_rule_columns,
    .load_record = load_rule_record,
    .table_style = {"offer", "offer <= because of", 1, " <= "},
    .is_recommendation = true,
    .supports_subsumption = true,
    .allows_private_data = true,
};
