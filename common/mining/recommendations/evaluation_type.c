/* common/mining/recommendations/evaluation_type.c: the PatternType of `evaluate`. */
#include "common/base/error.h"
#include "common/mining/recommendations/evaluation_steps.h"
#include "common/mining/recommendations/holdout.h"
#include "common/mining/recommendations/model_training.h"
#include "common/mining/recommendations/record_payload.h"
#include "common/protocol/execution_context.h"
#include "common/query/floor.h"
#include "common/query/query_time.h"

/* The indexes in ResultRecord.fields. They appear in stored results, so they must not change. */
enum {
    FIELD_RANKING,
    FIELD_TOP,
    FIELD_COUNT,
    FIELD_HITS,
    FIELD_HIT_RATE,
    FIELD_PRECISION,
    FIELD_RECALL,
    FIELD_COVERAGE,
};

constexpr Fraction DEFAULT_HOLDOUT_SHARE = {1, 5};

typedef struct {
    uint32_t training_count, test_count; /* The numbers of baskets at all sites. */
} SplitSizes;

static bool check_query(const Query *query, GError **error)
{
    const EvaluationOptions *options = &query->evaluation;
    Fraction share = options->holdout_share;
    if (fraction_is_set(share) && (share.numerator <= 0 || share.numerator >= share.denominator))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--holdout must be greater than 0 and less than 100%%, such as 20%%");
    if (fraction_is_set(share) && options->holdout_start.is_set)
        return error_set(error, ERROR_BAD_REQUEST, "specify --holdout or --holdout-from, not both");
    if (options->max_hidden_count > MAX_HIDDEN_ITEM_COUNT)
        return error_set(error, ERROR_BAD_REQUEST, "--hide must be at most %d, but is %u",
                         MAX_HIDDEN_ITEM_COUNT, options->max_hidden_count);
    return model_training_check_query(query, error);
}

/*
 * Sets `*boundary` to the latest encoded time at or after which at least `share` of the testable
 * baskets lie. This is a radix selection, with one round per digit of the time.
 */
static bool find_time_boundary(Round *round, Fraction share, uint64_t *boundary)
{
    g_auto(CountVector) histogram = {.budget = round->group->budget};
    uint64_t remaining_count = 0;
    *boundary = 0;
    for (int shift = 64 - TIME_DIGIT_BITS; shift >= 0; shift -= TIME_DIGIT_BITS) {
        Buffer *step = round_begin(round, STEP_COUNT_BASKET_TIMES);
        buffer_put_varint(step, *boundary);
        buffer_put_varint(step, (uint64_t)shift);
        if (!round_run(round) || !round_sum(round, 1 << TIME_DIGIT_BITS, &histogram))
            return false;
        if (shift == 64 - TIME_DIGIT_BITS) {
            uint64_t basket_count = 0;
            for (size_t bin = 0; bin < histogram.length; bin++)
                basket_count += histogram.counts[bin];
            remaining_count = fraction_multiply_ceil(share, basket_count);
        }
        uint64_t bin = histogram.length - 1;
        for (; bin > 0 && histogram.counts[bin] < remaining_count; bin--)
            remaining_count -= histogram.counts[bin];
        *boundary |= bin << shift;
    }
    return true;
}

static bool resolve_holdout_spec(Round *round, const EvaluationOptions *options, HoldoutSpec *spec)
{
    Fraction share =
        fraction_is_set(options->holdout_share) ? options->holdout_share : DEFAULT_HOLDOUT_SHARE;
    *spec = (HoldoutSpec){options->holdout_start.is_set ? SPLIT_TIME : options->split_method,
                          options->seed, 0};
    if (spec->method == SPLIT_HASH)
        spec->boundary = fraction_multiply_ceil(share, UINT64_C(1) << 32);
    else if (options->holdout_start.is_set)
        spec->boundary = holdout_encode_time(options->holdout_start.unix_us);
    else
        return find_time_boundary(round, share, &spec->boundary);
    return true;
}

static void add_split_note(QueryResult *result, HoldoutSpec spec, SplitSizes sizes)
{
    int64_t start_us = (int64_t)(spec.boundary ^ holdout_encode_time(0));
    g_autofree char *start_text =
        query_time_format((TimeBound){spec.method == SPLIT_TIME, start_us});
    query_result_add_note(result, "trained on %u baskets, and tested on %u held out %s%s",
                          sizes.training_count, sizes.test_count,
                          start_text != nullptr ? "from " : "by hash",
                          start_text != nullptr ? start_text : "");
}

static bool split_baskets(QueryResult *result, Round *round, SplitSizes *sizes)
{
    HoldoutSpec spec = {};
    if (!resolve_holdout_spec(round, &result->query->evaluation, &spec))
        return false;
    Buffer *step = round_begin(round, STEP_SPLIT_BASKETS);
    buffer_put_varint(step, spec.method);
    buffer_put_varint(step, spec.seed);
    buffer_put_varint(step, spec.boundary);
    g_auto(CountVector) counts = {.budget = result->budget};
    if (!round_run(round) || !round_sum(round, 2, &counts))
        return false;
    *sizes = (SplitSizes){counts.counts[0], counts.counts[1]};
    if (sizes->training_count == 0 || sizes->test_count == 0)
        return budget_stop(
            result->budget,
            g_error_new(FEDMINE_ERROR, ERROR_BAD_REQUEST,
                        "the split yields %u training baskets and %u test baskets of two or more "
                        "items, but both must be positive; change --holdout or --holdout-from",
                        sizes->training_count, sizes->test_count));
    add_split_note(result, spec, *sizes);
    return true;
}

/* Converts the summed `counts` of one ranking to its metrics; see OFFSET_HIT_BASKETS. */
static ResultRecord compute_metrics(Ranking ranking, const uint32_t *counts,
                                    const ScoringModel *model, uint32_t top_count)
{
    double hidden_item_count = 0;
    double hit_item_count = 0;
    double recommended_item_count = 0;
    for (size_t i = 0; i < MAX_HIDDEN_ITEM_COUNT; i++) {
        hidden_item_count += counts[OFFSET_HIDDEN_ITEMS + i];
        hit_item_count += counts[OFFSET_HIT_ITEMS + i];
    }
    for (uint32_t item = 0; item < dictionary_get_size(model->items); item++)
        recommended_item_count += counts[OFFSET_RECOMMENDED_ITEMS + item] > 0;
    double basket_count = counts[OFFSET_HIDDEN_ITEMS];
    return (ResultRecord){
        {DICTIONARY_NONE, DICTIONARY_NONE},
        {[FIELD_RANKING] = ranking,
         [FIELD_TOP] = top_count,
         [FIELD_COUNT] = basket_count,
         [FIELD_HITS] = counts[OFFSET_HIT_BASKETS],
         [FIELD_HIT_RATE] = counts[OFFSET_HIT_BASKETS] / basket_count,
         [FIELD_PRECISION] = hit_item_count / (basket_count * top_count),
         [FIELD_RECALL] = hit_item_count / hidden_item_count,
         [FIELD_COVERAGE] = recommended_item_count / MAX(model->popular_item_count, 1)}};
}

static bool score_holdout(QueryResult *result, Round *round, const ScoringModel *model)
{
    const Query *query = result->query;
    uint32_t top_count = query->top > 0 ? query->top : DEFAULT_RECOMMENDATION_COUNT;
    Buffer *step = round_begin(round, STEP_SCORE_HOLDOUT);
    buffer_put_varint(step, top_count);
    buffer_put_varint(step, MAX(query->evaluation.max_hidden_count, 1));
    scoring_model_pack(model, step);
    size_t section_length = (size_t)OFFSET_RECOMMENDED_ITEMS + dictionary_get_size(model->items);
    g_auto(CountVector) counts = {.budget = result->budget};
    bool ok = round_run(round) &&
              round_sum(round, G_N_ELEMENTS(EVALUATED_RANKINGS) * section_length, &counts);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(EVALUATED_RANKINGS); i++) {
        ResultRecord record = compute_metrics(EVALUATED_RANKINGS[i],
                                              counts.counts + i * section_length, model, top_count);
        ok = record_list_add_record(result, &record);
    }
    return ok;
}

static bool execute_query(QueryResult *result, const ExecutionContext *context, GError **error)
{
    g_auto(Round) round;
    round_init(&round, context->group);
    g_auto(ScoringModel) model = {};
    SplitSizes sizes = {};
    result->items = dictionary_new(result->budget);
    result->is_ranked =
        split_baskets(result, &round, &sizes) &&
        model_training_fit_model(&model, result, context->miner, sizes.training_count) &&
        score_holdout(result, &round, &model);
    return budget_check(result->budget, error);
}

static bool check_disclosure(const QueryResult *result, GError **error)
{
    return floor_check_holdout(result->floor, error);
}

static void add_columns([[maybe_unused]] const QueryResult *result, GArray *columns)
{
    columns_add(columns, COLUMN_RANKING, "ranking", FIELD_RANKING);
    columns_add(columns, COLUMN_INTEGER_FIELD, "top", FIELD_TOP);
    columns_add(columns, COLUMN_INTEGER_FIELD, "count", FIELD_COUNT);
    columns_add(columns, COLUMN_INTEGER_FIELD, "hits", FIELD_HITS);
    columns_add(columns, COLUMN_RATIO_FIELD, "hit_rate", FIELD_HIT_RATE);
    columns_add(columns, COLUMN_RATIO_FIELD, "precision", FIELD_PRECISION);
    columns_add(columns, COLUMN_RATIO_FIELD, "recall", FIELD_RECALL);
    columns_add(columns, COLUMN_RATIO_FIELD, "coverage", FIELD_COVERAGE);
}

const PatternType pattern_type_evaluate = {
    .id = QUERY_KIND_EVALUATE,
    .name = "evaluate",
    .option_groups = OPTIONS_COMMON | OPTIONS_WINDOW | OPTIONS_ALGORITHM | OPTIONS_THRESHOLD |
                     OPTIONS_EXCLUDED_ITEMS | OPTIONS_EXCLUDED_SELECTOR | OPTIONS_EVALUATE,
    .input = INPUT_BASKETS,
    .payload_type = &evaluation_payload,
    .default_top_count = DEFAULT_RECOMMENDATION_COUNT,
    .check_query = check_query,
    .execute = execute_query,
    .run_step = evaluation_steps_run_step,
    .free_site_state = evaluation_steps_free_state,
    .check_disclosure = check_disclosure,
    .add_columns = add_columns,
    .load_record = record_list_load_record,
    .table_style = {"ranking"},
    .holds_out_baskets = true,
};
