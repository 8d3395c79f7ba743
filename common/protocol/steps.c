#include "common/protocol/steps.h"

#define STEP_TYPE(code, ...) [code] = {#code, .handler = __VA_ARGS__}
#define PATTERN_STEP_TYPE(code, kind, ...)                                                         \
    STEP_TYPE(code, HANDLER_PATTERN_TYPE, __VA_ARGS__, .owner = (kind))
#define VALUE_STEP_TYPE(code, ...)                                                                 \
    PATTERN_STEP_TYPE(code, QUERY_KIND_ITEMSETS, REDUCE_VALUE_SUMS, .is_exclusive = true,          \
                      .required_capability = CAPABILITY_VALUES, __VA_ARGS__)
#define EVALUATION_STEP_TYPE(code, ...)                                                            \
    PATTERN_STEP_TYPE(code, QUERY_KIND_EVALUATE, REDUCE_COUNTS, .required_operation = "evaluate",  \
                      .required_capability = CAPABILITY_EVALUATION, __VA_ARGS__)

static const StepType step_types[] = {
    {.name = "unknown step"},
    STEP_TYPE(STEP_SET_HIERARCHY_LEVEL, HANDLER_ITEMSETS, REDUCE_NO_REPLY, .is_exclusive = true,
              .is_maskable = true, .remaps_items = true),
    STEP_TYPE(STEP_SELECT_CANDIDATE_ITEMS, HANDLER_ITEMSETS, REDUCE_CANDIDATE_ITEMS),
    STEP_TYPE(STEP_COUNT_ITEMS, HANDLER_ITEMSETS, REDUCE_ITEM_COUNTS),
    STEP_TYPE(STEP_PLAN_SEARCH, HANDLER_ITEMSETS, REDUCE_PLAN, .is_exclusive = true,
              .is_maskable = true),
    STEP_TYPE(STEP_EXTEND, HANDLER_ITEMSETS, REDUCE_CANDIDATES, .is_maskable = true,
              .batch_creating_step = STEP_EXTEND),
    STEP_TYPE(STEP_RECOUNT, HANDLER_ITEMSETS, REDUCE_COUNTS, .batch_creating_step = STEP_EXTEND),
    STEP_TYPE(STEP_COUNT_ITEMSETS, HANDLER_ITEMSETS, REDUCE_COUNTS, .is_maskable = true),
    STEP_TYPE(STEP_GET_LABELS, HANDLER_METADATA, REDUCE_LOCAL),
    STEP_TYPE(STEP_DESCRIBE, HANDLER_METADATA, REDUCE_DESCRIPTION,
              .required_operation = "describe"),
    PATTERN_STEP_TYPE(STEP_USE_EDGE_TYPES, QUERY_KIND_GRAPHS, REDUCE_GRAPH_PROPERTIES,
                      .is_exclusive = true, .remaps_items = true),
    PATTERN_STEP_TYPE(STEP_START_GRAPH_SEARCH, QUERY_KIND_GRAPHS, REDUCE_LABEL_PARENTS,
                      .is_exclusive = true),
    PATTERN_STEP_TYPE(STEP_COUNT_ARCS, QUERY_KIND_GRAPHS, REDUCE_COUNTS, .is_exclusive = true),
    PATTERN_STEP_TYPE(STEP_RETAIN_ARCS, QUERY_KIND_GRAPHS, REDUCE_NO_REPLY, .is_exclusive = true),
    PATTERN_STEP_TYPE(STEP_GROW, QUERY_KIND_GRAPHS, REDUCE_COUNTS,
                      .batch_creating_step = STEP_GROW),
    PATTERN_STEP_TYPE(STEP_COUNT_EXTENSIONS, QUERY_KIND_GRAPHS, REDUCE_COUNTS,
                      .required_capability = CAPABILITY_GRAPH_EXTENSION_COUNTS),
    PATTERN_STEP_TYPE(STEP_OPEN_SEQUENCES, QUERY_KIND_SEQUENCES, REDUCE_COUNTS,
                      .is_exclusive = true, .is_maskable = true,
                      .required_capability = CAPABILITY_SEQUENCES),
    PATTERN_STEP_TYPE(STEP_COUNT_SEQUENCE_ITEMS, QUERY_KIND_SEQUENCES, REDUCE_COUNTS,
                      .is_maskable = true),
    PATTERN_STEP_TYPE(STEP_PLAN_SEQUENCES, QUERY_KIND_SEQUENCES, REDUCE_NO_REPLY,
                      .is_exclusive = true, .is_maskable = true),
    PATTERN_STEP_TYPE(STEP_EXTEND_SEQUENCES, QUERY_KIND_SEQUENCES, REDUCE_COUNTS,
                      .is_maskable = true),
    VALUE_STEP_TYPE(STEP_OPEN_VALUES, .is_maskable = true),
    VALUE_STEP_TYPE(STEP_SELECT_VALUE_ITEMS, .is_maskable = true),
    VALUE_STEP_TYPE(STEP_START_VALUE_SEARCH, .is_maskable = true),
    VALUE_STEP_TYPE(STEP_PROPOSE_VALUE_COLUMNS, .is_maskable = false),
    VALUE_STEP_TYPE(STEP_PROJECT_VALUES, .is_maskable = true),
    VALUE_STEP_TYPE(STEP_SUM_VALUES, .is_maskable = true),
    EVALUATION_STEP_TYPE(STEP_COUNT_BASKET_TIMES, .is_exclusive = false),
    EVALUATION_STEP_TYPE(STEP_SPLIT_BASKETS, .is_exclusive = true, .remaps_items = true),
    EVALUATION_STEP_TYPE(STEP_SCORE_HOLDOUT, .is_exclusive = false),
    STEP_TYPE(STEP_START_PLUGIN, HANDLER_PLUGIN, .is_exclusive = true),
    STEP_TYPE(STEP_QUERY_PLUGIN, HANDLER_PLUGIN, .is_exclusive = true),
    STEP_TYPE(STEP_MASKED, HANDLER_NONE),
    STEP_TYPE(STEP_HANDSHAKE, HANDLER_NONE, .is_maskable = true),
    STEP_TYPE(STEP_AGREE_KEYS, HANDLER_NONE, .is_exclusive = true, .is_maskable = true),
    STEP_TYPE(STEP_COUNT_CATALOG, HANDLER_NONE, .is_maskable = true),
    STEP_TYPE(STEP_GET_ITEM_NAMES, HANDLER_NONE, .is_maskable = true),
    STEP_TYPE(STEP_HISTORY, HANDLER_HISTORY, .is_exclusive = true),
    STEP_TYPE(STEP_FIND_LABELLED_ITEMS, HANDLER_METADATA, REDUCE_LOCAL,
              .required_capability = CAPABILITY_LABEL_LOOKUP),
    STEP_TYPE(STEP_DESCRIBE_CATALOG, HANDLER_NONE),
    STEP_TYPE(STEP_RESERVE_RHO, HANDLER_NONE, .is_exclusive = true),
    STEP_TYPE(STEP_NOISY_NORMS, HANDLER_NONE, .is_exclusive = true),
    STEP_TYPE(STEP_NOISY_COUNTS, HANDLER_NONE, .is_exclusive = true),
};

const StepType *step_get_type(uint64_t code)
{
    return &step_types[code < G_N_ELEMENTS(step_types) ? code : 0];
}

Slack slack_compute(uint32_t min_count, uint32_t n_baskets, uint32_t n_sites)
{
    /*
     * With the maximum slack, nearly every proposed candidate would require a recount. With 60% of
     * the maximum, most candidates are pruned by their upper bound without a recount.
     */
    uint32_t max_total_slack = min_count - 1;
    uint32_t total_slack =
        MAX(MIN(max_total_slack, n_sites), (uint32_t)((uint64_t)max_total_slack * 6 / 10));
    return (Slack){n_sites > 1 ? total_slack : max_total_slack, n_baskets, n_sites};
}

uint32_t slack_get_site_allocation(Slack slack, uint64_t n_site_baskets)
{
    if (slack.n_sites == 0 || slack.n_baskets == 0)
        return 0;
    /*
     * Part of the slack is distributed evenly among the sites, so that a site with few baskets does
     * not disclose counts of 1.
     */
    uint32_t uniform_slack =
        MAX(slack.total_slack / slack.n_sites / 4, slack.total_slack >= slack.n_sites);
    uint64_t proportional_slack = slack.total_slack - uniform_slack * slack.n_sites;
    return uniform_slack +
           (uint32_t)(proportional_slack * MIN(n_site_baskets, slack.n_baskets) / slack.n_baskets);
}

void slack_pack(Slack slack, Buffer *out)
{
    buffer_put_varint(out, slack.total_slack);
    buffer_put_varint(out, slack.n_baskets);
    buffer_put_varint(out, slack.n_sites);
}

Slack slack_unpack(ByteReader *in)
{
    Slack slack = {0};
    slack.total_slack = byte_reader_read_bounded(in, INT32_MAX - 1);
    slack.n_baskets = byte_reader_read_bounded(in, INT32_MAX);
    slack.n_sites = byte_reader_read_bounded(in, INT32_MAX);
    return slack;
}
