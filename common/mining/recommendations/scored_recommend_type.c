#include "common/mining/recommendations/scored_recommend_type.h"

#include <math.h>

#include "common/base/error.h"
#include "common/mining/recommendations/basket_scorer.h"
#include "common/mining/recommendations/model_training.h"
#include "common/mining/recommendations/record_payload.h"
#include "common/protocol/execution_context.h"
#include "common/query/floor.h"
#include "common/query/unknown_item_warnings.h"

/* The indexes in ResultRecord.fields. They appear in stored results, so they must not change. */
enum { FIELD_BASKET, FIELD_RANK, FIELD_SCORE, FIELD_COUNT, FIELD_CONFIDENCE };

static bool check_query(const Query *query, GError **error)
{
    constexpr unsigned UNSUPPORTED_GROUPS = OPTIONS_MEASURES | OPTIONS_MAX_SIZE | OPTIONS_PER_SITE;
    g_auto(GStrv) settings = query_get_settings(query);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if ((query_find_option(pair[0])->scope & UNSUPPORTED_GROUPS) != 0)
            return error_set(error, ERROR_BAD_REQUEST,
                             "--%s applies only to --ranking confidence; remove one of the options",
                             pair[0]);
    }
    if ((*query->basket != nullptr) == (query->recommendation.baskets->len > 0))
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify either one basket with --basket ITEM, or a list of baskets with "
                         "--for-basket A,B or --basket-file FILE");
    return model_training_check_query(query, error);
}

static bool add_recommendation(QueryResult *result, const ScoringModel *model,
                               const ScoredItem *scored_item, guint basket_index, uint32_t index)
{
    const WeightedRule *rule = scored_item->strongest_rule;
    double count = rule != nullptr ? rule->count : model->item_counts[scored_item->item];
    double antecedent_count =
        rule != nullptr ? model->item_counts[rule->antecedent] : result->baskets;
    return record_list_add_record(
        result,
        &(ResultRecord){{rule != nullptr ? rule->antecedent : DICTIONARY_NONE, scored_item->item},
                        {[FIELD_BASKET] = basket_index + 1,
                         [FIELD_RANK] = index + 1,
                         [FIELD_SCORE] = (double)scored_item->score / WEIGHT_SCALE,
                         [FIELD_COUNT] = count,
                         [FIELD_CONFIDENCE] = count / antecedent_count}});
}

static bool score_baskets(QueryResult *result, const ScoringModel *model)
{
    const Query *query = result->query;
    const GPtrArray *baskets = query->recommendation.baskets;
    budget_auto uint32_t *item_ids =
        budget_alloc(result->budget, dictionary_get_size(model->items), sizeof *item_ids);
    g_auto(BasketScorer) scorer = {};
    bool ok = basket_scorer_init(
        &scorer, model, query->top > 0 ? query->top : DEFAULT_RECOMMENDATION_COUNT, result->budget);
    for (guint basket_index = 0; ok && basket_index < MAX(baskets->len, 1); basket_index++) {
        size_t basket_size = 0;
        for (GStrv name = baskets->len > 0 ? baskets->pdata[basket_index] : query->basket;
             *name != nullptr; name++) {
            uint32_t item = dictionary_find(model->items, *name, strlen(*name));
            if (item != DICTIONARY_NONE)
                item_ids[basket_size++] = item;
        }
        uint32_t ranked_count =
            basket_scorer_rank_items(&scorer, query->recommendation.ranking, item_ids, basket_size);
        for (uint32_t i = 0; ok && i < ranked_count; i++)
            ok = add_recommendation(result, model, &scorer.ranked_items[i], basket_index, i);
    }
    return ok;
}

static bool execute_query(QueryResult *result, const ExecutionContext *context, GError **error)
{
    g_auto(ScoringModel) model = {};
    if (model_training_fit_model(&model, result, context->miner, result->baskets) &&
        score_baskets(result, &model)) {
        result->items = g_steal_pointer(&model.items);
        result->is_ranked = true;
        warn_about_unknown_items(result, context->miner);
    }
    return budget_check(result->budget, error);
}

static void add_columns([[maybe_unused]] const QueryResult *result, GArray *columns)
{
    columns_add(columns, COLUMN_ANTECEDENT, "antecedent", 0);
    columns_add(columns, COLUMN_CONSEQUENT, "consequent", 0);
    columns_add(columns, COLUMN_INTEGER_FIELD, "basket", FIELD_BASKET);
    columns_add(columns, COLUMN_INTEGER_FIELD, "rank", FIELD_RANK);
    columns_add(columns, COLUMN_REAL_FIELD, "score", FIELD_SCORE);
    columns_add(columns, COLUMN_INTEGER_FIELD, "count", FIELD_COUNT);
    columns_add(columns, COLUMN_RATIO_FIELD, "confidence", FIELD_CONFIDENCE);
}

static void load_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    record_list_load_record(result, index, record);
    double count = record->fields[FIELD_COUNT];
    record->rule.counts.joint_count = (uint32_t)count;
    record->rule.counts.antecedent =
        (uint32_t)fmin(round(count / record->fields[FIELD_CONFIDENCE]), result->baskets);
}

const PatternType pattern_type_scored_recommend = {
    .id = QUERY_KIND_RECOMMEND,
    .name = "recommend",
    .option_groups = OPTIONS_RECOMMEND_QUERY,
    .input = INPUT_BASKETS,
    .payload_type = &recommendation_payload,
    .default_top_count = DEFAULT_RECOMMENDATION_COUNT,
    .check_query = check_query,
    .execute = execute_query,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_columns,
    .load_record = load_record,
    .table_style = {"offer", "offer <= mainly because of", 1, " <= "},
    .is_recommendation = true,
    .allows_private_data = true,
};
