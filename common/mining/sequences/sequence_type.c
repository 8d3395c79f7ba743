/* common/mining/sequences/sequence_type.c: the PatternType of sequential patterns and rules. */
#include "common/formats/columns.h"
#include "common/mining/sequences/sequence_collector.h"
#include "common/mining/sequences/sequence_payload.h"
#include "common/mining/sequences/sequence_rules.h"
#include "common/mining/sequences/sequence_search.h"
#include "common/mining/sequences/sequence_steps.h"
#include "common/protocol/execution_context.h"
#include "common/query/floor.h"
#include "common/query/unknown_item_warnings.h"

/* Returns whether `minimum` and `maximum` have the same unit, and `minimum` is greater. */
static bool exceeds_distance(EventDistance minimum, EventDistance maximum)
{
    return (maximum.event_count != 0 && minimum.event_count > maximum.event_count) ||
           (maximum.duration_s != 0 && minimum.duration_s > maximum.duration_s);
}

static bool check_rule_options(const Query *query, GError **error)
{
    if (!sequence_payload.is_rule_query(query))
        return query->sort_measure <= MEASURE_CONFIDENCE ||
               error_set(
                   error, ERROR_BAD_REQUEST,
                   "sort: sequential patterns are ranked by count; to rank by %s, add --rules",
                   measure_get_name(query->sort_measure));
    if (query->sort_measure > MEASURE_LIFT)
        return error_set(error, ERROR_BAD_REQUEST,
                         "sort: expected count, support, confidence or lift for sequential rules");
    if (query->pattern_class != KIND_ALL)
        return error_set(error, ERROR_BAD_REQUEST,
                         "kind: sequential rules are derived from all patterns; omit --kind");
    if (query->itemset.max_size == 1)
        return error_set(error, ERROR_BAD_REQUEST, "max-size: a rule has at least 2 items");
    return g_strv_length(query->sequence.last_items) <= 1 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "ends-with: a sequential rule predicts one item; specify the option once");
}

static bool check_event_items(const Query *query, GStrv required_items, GError **error)
{
    ItemConstraints constraints = query->itemset;
    constraints.required_items = required_items;
    return query_check_constraints(&constraints, "pattern", error);
}

static bool check_sequence_options(const Query *query, GError **error)
{
    const SequenceOptions *options = &query->sequence;
    if (query->pattern_class == KIND_GENERATORS)
        return error_set(error, ERROR_BAD_REQUEST,
                         "kind: expected all, closed or maximal for sequential patterns");
    if (query->level != nullptr && g_ascii_strcasecmp(query->level, "all") == 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "level: sequential patterns are mined at one hierarchy level at a time; "
                         "specify a level other than \"all\"");
    if (exceeds_distance(options->min_gap, options->max_gap) ||
        exceeds_distance(options->min_gap, options->max_span))
        return error_set(error, ERROR_BAD_REQUEST, "min-gap must not exceed max-gap or max-span");
    return query_check_constraints(&query->itemset, "pattern", error) &&
           check_event_items(query, options->first_items, error) &&
           check_event_items(query, options->last_items, error) && check_rule_options(query, error);
}

static bool mine_patterns(QueryResult *result, const ExecutionContext *context, GError **error)
{
    const Query *query = result->query;
    bool has_threshold = fraction_is_set(query->min_support) || query->min_count != 0;
    uint32_t top_count = query->top != 0 || has_threshold ? query->top : DEFAULT_TOP_COUNT;
    TreeSink *stream = context->stream;
    if (query_result_has_consequent(result))
        return sequence_rules_execute(result, context->group, top_count, error);
    if (top_count == 0 && stream != nullptr && stream->payload_sink != nullptr)
        return sequence_search_run(result, query, context->group, stream->payload_sink, error) &&
               (stream->end(stream) || budget_check(result->budget, error));
    if (!sequence_collector_run(result, query, context->group, error))
        return false;
    result->is_ranked = top_count > 0 && sequence_storage_decode(result) &&
                        sequence_list_rank(&sequence_storage_get(result)->list, result, top_count);
    return budget_check(result->budget, error);
}

static bool execute_query(QueryResult *result, const ExecutionContext *context, GError **error)
{
    if (!mine_patterns(result, context, error))
        return false;
    /* The warning is based on counts of events, whereas a floor protects counts of sequences. */
    if (result->floor <= 1)
        warn_about_unknown_items(result, context->miner);
    return budget_check(result->budget, error);
}

static void add_sequence_columns(const QueryResult *result, GArray *columns)
{
    bool is_rule = query_result_has_consequent(result);
    columns_add(columns, COLUMN_EVENTS, "events", 0);
    if (is_rule)
        columns_add(columns, COLUMN_CONSEQUENT, "consequent", 0);
    columns_add_measures(columns, is_rule ? result->query->measures : 1U << MEASURE_SUPPORT);
}

static void load_sequence_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    const SequencePattern *pattern = &sequence_storage_get(result)->list.patterns[index];
    *record =
        (PatternRecord){.rule = {.consequent = {&pattern->last_item, pattern->antecedent_count > 0,
                                                pattern->consequent_count},
                                 .counts = sequence_pattern_get_counts(pattern, result)},
                        .index = index};
}

const PatternType pattern_type_sequences = {
    .id = QUERY_KIND_SEQUENCES,
    .name = "sequences",
    .option_groups =
        OPTIONS_SEARCH | OPTIONS_MIN_SIZE | OPTIONS_MAX_SIZE | OPTIONS_WINDOW | OPTIONS_SEQUENCES,
    .input = INPUT_SEQUENCES,
    .payload_type = &sequence_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = check_sequence_options,
    .execute = execute_query,
    .run_step = sequence_steps_run,
    .free_site_state = sequence_steps_free_state,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_sequence_columns,
    .load_record = load_sequence_record,
    .table_style = {"pattern", "events", 0, " => "},
    .allows_private_data = true,
};
