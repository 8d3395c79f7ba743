#include "common/mining/recommendations/evaluation_steps.h"

#include "common/mining/recommendations/basket_scorer.h"
#include "common/mining/recommendations/holdout.h"

void evaluation_steps_free_state(void *state)
{
    if (state != nullptr)
        holdout_clear(state);
    g_free(state);
}

static void count_basket_times(const Snapshot *snapshot, Step *step)
{
    uint64_t range_start = byte_reader_read_varint(&step->fields);
    unsigned shift = byte_reader_read_bounded(&step->fields, 64 - TIME_DIGIT_BITS);
    g_auto(CountVector) histogram = {step->budget, .encoding = step->count_encoding};
    GError *error = nullptr;
    if (!step_check_decoded(step) || !count_vector_reset(&histogram, 1 << TIME_DIGIT_BITS))
        return;
    if (!holdout_check_times(snapshot, &error)) {
        budget_stop(step->budget, error);
        return;
    }
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            uint64_t time_key = holdout_encode_time(segment->times_us[basket]);
            uint64_t bin = (time_key - range_start) >> shift;
            if (segment->times_us[basket] != SEGMENT_NO_TIME && bin < histogram.length &&
                segment->starts[basket + 1] - segment->starts[basket] >= MIN_TEST_BASKET_SIZE)
                histogram.counts[bin]++;
        }
    }
    count_vector_pack(&histogram, step->reply);
}

static void split_baskets(SiteData *data, Holdout *holdout, Step *step)
{
    HoldoutSpec spec = {};
    spec.method = byte_reader_read_bounded(&step->fields, SPLIT_TIME);
    spec.seed = byte_reader_read_bounded(&step->fields, UINT32_MAX);
    spec.boundary = byte_reader_read_varint(&step->fields);
    g_auto(CountVector) counts = {step->budget, .encoding = step->count_encoding};
    if (!step_check_decoded(step) || !count_vector_reset(&counts, 2))
        return;
    GError *error = nullptr;
    Snapshot *training_snapshot =
        holdout_split_snapshot(holdout, data->snapshot, spec, data->budget, &error);
    if (training_snapshot == nullptr) {
        budget_stop(data->budget, error);
        return;
    }
    snapshot_unref(data->snapshot);
    data->snapshot = training_snapshot;
    counts.counts[0] = holdout->training_basket_count;
    counts.counts[1] = holdout->test_basket_count;
    count_vector_pack(&counts, step->reply);
}

/* One test basket, with ids in the model's dictionary. */
typedef struct {
    uint32_t
        hidden_items[MAX_HIDDEN_ITEM_COUNT]; /* An item outside the model is DICTIONARY_NONE. */
    size_t hidden_count;
    uint32_t *visible_items; /* The other items, except those outside the model. */
    size_t visible_count;
} TestBasket;

/* Adds the outcome of `ranking` for `basket` to `counts`; see OFFSET_HIT_BASKETS. */
static void count_hits(BasketScorer *scorer, Ranking ranking, const TestBasket *basket,
                       uint32_t *counts)
{
    uint32_t ranked_count =
        basket_scorer_rank_items(scorer, ranking, basket->visible_items, basket->visible_count);
    bool has_hit = false;
    for (uint32_t index = 0; index < ranked_count; index++) {
        uint32_t item = scorer->ranked_items[index].item;
        counts[OFFSET_RECOMMENDED_ITEMS + item]++;
        for (size_t i = 0; i < basket->hidden_count; i++) {
            counts[OFFSET_HIT_ITEMS + i] += basket->hidden_items[i] == item;
            has_hit |= basket->hidden_items[i] == item;
        }
    }
    for (size_t i = 0; i < basket->hidden_count; i++)
        counts[OFFSET_HIDDEN_ITEMS + i]++;
    counts[OFFSET_HIT_BASKETS] += has_hit;
}

static void score_test_baskets(const Holdout *holdout, BasketScorer *scorer,
                               size_t max_hidden_count, Step *step)
{
    const Dictionary *site_items = holdout->snapshot->items;
    const Dictionary *model_items = scorer->model->items;
    uint32_t item_count = dictionary_get_size(site_items);
    size_t section_length = (size_t)OFFSET_RECOMMENDED_ITEMS + dictionary_get_size(model_items);
    budget_auto uint32_t *model_ids = budget_alloc(step->budget, item_count, sizeof *model_ids);
    budget_auto uint32_t *visible_items = budget_alloc(step->budget, item_count, sizeof(uint32_t));
    g_auto(CountVector) counts = {step->budget, .encoding = step->count_encoding};
    if (budget_is_stopped(step->budget) ||
        !count_vector_reset(&counts, G_N_ELEMENTS(EVALUATED_RANKINGS) * section_length))
        return;
    for (uint32_t item = 0; item < item_count; item++)
        model_ids[item] = dictionary_find(model_items, dictionary_get_text(site_items, item),
                                          dictionary_get_length(site_items, item));
    for (uint32_t index = 0; index < holdout->test_basket_count && !budget_is_stopped(step->budget);
         index++) {
        const uint32_t *entries = holdout->entries + holdout->starts[index];
        size_t size = holdout->starts[index + 1] - holdout->starts[index];
        TestBasket basket = {.visible_items = visible_items};
        for (size_t i = 0; i < size; i++) {
            if (i < MIN(max_hidden_count, size - 1))
                basket.hidden_items[basket.hidden_count++] = model_ids[entries[i]];
            else if (model_ids[entries[i]] != DICTIONARY_NONE)
                visible_items[basket.visible_count++] = model_ids[entries[i]];
        }
        for (size_t i = 0; i < G_N_ELEMENTS(EVALUATED_RANKINGS); i++)
            count_hits(scorer, EVALUATED_RANKINGS[i], &basket, counts.counts + i * section_length);
    }
    count_vector_pack(&counts, step->reply);
}

static void score_holdout(const Holdout *holdout, Step *step)
{
    uint32_t top_count = byte_reader_read_bounded(&step->fields, INT32_MAX);
    uint32_t max_hidden_count = byte_reader_read_bounded(&step->fields, MAX_HIDDEN_ITEM_COUNT);
    g_auto(ScoringModel) model = {};
    g_auto(BasketScorer) scorer = {};
    if (!scoring_model_unpack(&model, &step->fields, step->budget))
        byte_reader_set_failed(&step->fields);
    else if (step_check_decoded(step) &&
             basket_scorer_init(&scorer, &model, top_count, step->budget))
        score_test_baskets(holdout, &scorer, max_hidden_count, step);
}

void evaluation_steps_run_step(SiteData *data, void **state, Step *step)
{
    if (step->code == STEP_COUNT_BASKET_TIMES)
        count_basket_times(data->snapshot, step);
    else if (step->code == STEP_SPLIT_BASKETS && *state == nullptr)
        split_baskets(data, *state = g_new0(Holdout, 1), step);
    else if (step->code == STEP_SCORE_HOLDOUT && *state != nullptr)
        score_holdout(*state, step);
    else
        byte_reader_set_failed(&step->fields);
}
