#include "common/knowledge/version_diff.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/formats/columns.h"
#include "common/formats/escape.h"
#include "common/formats/list_formatter.h"
#include "common/knowledge/noise_filter.h"
#include "common/knowledge/recount.h"
#include "common/query/case_folding.h"

#define INDEX_ABSENT UINT32_MAX

typedef enum {
    PATTERN_ADDED,
    /* The old version does not list the pattern, and its count there is unknown. */
    PATTERN_WAS_BELOW_THRESHOLD,
    PATTERN_REMOVED,
    /* The new version does not list the pattern, and its count there is unknown. */
    PATTERN_NOW_BELOW_THRESHOLD,
    MEASURE_IMPROVED,
    MEASURE_DEGRADED,
    PATTERN_UNCHANGED
} ChangeKind;
enum { OLD_VERSION, NEW_VERSION };

/* The indexes of one pattern in both results, and how the pattern changed. */
typedef struct {
    uint32_t indexes[2];
    ChangeKind kind;
    double magnitude;
    /* The counts in the version that does not list the pattern; zeroed unless it was recounted. */
    RuleCounts unlisted_counts;
} PatternChange;

typedef struct {
    const QueryResult *results[2];
    /* The formatter of each result's structured lists, or nullptr if it has only sets of items. */
    ListFormatter *list_formatters[2];
    ColumnKind key_column_kind;
    Measure measure;
    PatternChange *changes;
    size_t n_changes;
    /* Whether a pattern for which a result has no count is reported as absent from its data. */
    bool implies_absence[2];
} ResultComparison;

static bool has_estimates(const QueryResult *old_result, const QueryResult *new_result)
{
    return old_result->privacy != nullptr || new_result->privacy != nullptr;
}

/* Returns the epsilon of `result`, or NAN if `result` is exact or nullptr. */
static double get_epsilon(const QueryResult *result)
{
    return result != nullptr && result->privacy != nullptr ? result->privacy->epsilon : NAN;
}

static void add_interval_columns(DataTable *table, const char *name, Measure measure)
{
    for (int is_high = 0; is_high <= 1; is_high++) {
        g_autofree char *heading = g_strconcat(name, is_high ? "_high" : "_low", nullptr);
        data_table_add_column(table, heading,
                              measure == MEASURE_COUNT ? CELL_TYPE_NUMBER : CELL_TYPE_MEASURE);
    }
}

/*
 * Adds the interval of `measure` for pattern `index` of `result`, or two empty cells if `index` is
 * INDEX_ABSENT or the result is exact.
 */
static void add_interval_cells(DataTable *table, const QueryResult *result, uint32_t index,
                               Measure measure)
{
    Interval interval = {NAN, NAN};
    if (index != INDEX_ABSENT && result->privacy != nullptr) {
        NoisyCounts counts = noise_filter_load_counts(result, index);
        interval = estimate_compute_interval(&counts, measure);
    }
    data_table_add_double(table, interval.low);
    data_table_add_double(table, interval.high);
}

static Rule get_pattern(const QueryResult *result, size_t index)
{
    PatternRecord record;
    columns_load_record(result, index, &record);
    return record.rule;
}

static void append_items(GString *out, const QueryResult *result, Itemset itemset)
{
    for (uint32_t i = 0; i < itemset.size; i++)
        g_string_append(g_string_append(out, i > 0 ? DATA_TABLE_ITEM_SEPARATOR : ""),
                        dictionary_get_text(result->items, itemset.items[i]));
}

/* Appends to `out` the COLUMN_EVENTS of pattern `index`, in the notation of a table. */
static void append_events(GString *out, const QueryResult *result, size_t index)
{
    Itemset events =
        column_get_list(&(Column){.kind = COLUMN_EVENTS}, result, &(PatternRecord){.index = index});
    for (uint32_t i = 0; i < events.size; i++) {
        SequenceElement element = events.items[i];
        if (i > 0)
            g_string_append(out, sequence_element_is_event_start(element) ? " -> " : ", ");
        escape_terminal_item(
            out, dictionary_get_text(result->items, sequence_element_get_item(element)));
    }
}

/* Appends to `out` the key column of pattern `index`; see PayloadType.key_column_index. */
static void append_key_column(GString *out, const ResultComparison *comparison, int side,
                              size_t index)
{
    const QueryResult *result = comparison->results[side];
    append_items(out, result, get_pattern(result, index).antecedent);
    if (comparison->key_column_kind == COLUMN_EVENTS)
        append_events(out, result, index);
    if (comparison->list_formatters[side] == nullptr)
        return;
    g_auto(Buffer) list_text = {.budget = result->budget};
    comparison->list_formatters[side]->append_list(comparison->list_formatters[side],
                                                   comparison->key_column_kind, index, &list_text);
    g_string_append_len(out, (const char *)list_text.data, (gssize)list_text.size);
}

/* Formats a key that is equal for equal patterns in both results. */
static void format_pattern_key(GString *out, const ResultComparison *comparison, int side,
                               size_t index)
{
    const QueryResult *result = comparison->results[side];
    append_key_column(g_string_truncate(out, 0), comparison, side, index);
    append_items(g_string_append(out, DATA_TABLE_ITEM_SEPARATOR DATA_TABLE_ITEM_SEPARATOR), result,
                 get_pattern(result, index).consequent);
}

static void match_patterns(ResultComparison *comparison, Budget *budget)
{
    g_autoptr(Dictionary) patterns = dictionary_new(budget);
    g_autoptr(GString) pattern_key = g_string_new(nullptr);
    for (int side = OLD_VERSION; side <= NEW_VERSION; side++) {
        const QueryResult *result = comparison->results[side];
        for (uint32_t i = 0; i < query_result_get_size(result) && !budget_is_stopped(budget); i++) {
            format_pattern_key(pattern_key, comparison, side, i);
            uint32_t id = dictionary_add(patterns, pattern_key->str, pattern_key->len);
            if (id == DICTIONARY_NONE)
                return;
            if (id == comparison->n_changes)
                comparison->changes[comparison->n_changes++] =
                    (PatternChange){.indexes = {INDEX_ABSENT, INDEX_ABSENT}};
            comparison->changes[id].indexes[side] = i;
        }
    }
}

static double get_measure_value(const ResultComparison *comparison, const PatternChange *change,
                                int side, Measure measure)
{
    if (change->indexes[side] == INDEX_ABSENT)
        return change->unlisted_counts.joint_count > 0
                   ? measure_compute(measure, &change->unlisted_counts)
                   : NAN;
    RuleCounts counts = get_pattern(comparison->results[side], change->indexes[side]).counts;
    return measure_compute(measure, &counts);
}

/* Returns the options of `query` that select patterns, except for the threshold and --top. */
static GStrv list_pattern_options(const Query *query)
{
    g_autoptr(GStrvBuilder) pattern_options = g_strv_builder_new();
    g_auto(GStrv) settings = query_get_settings(query);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if ((query_get_option_flags(pair[0]) &
             (QUERY_OPTION_THRESHOLD | QUERY_OPTION_DATA | QUERY_OPTION_EXECUTION)) == 0 &&
            !g_str_equal(pair[0], "top"))
            g_strv_builder_add_many(pattern_options, pair[0], pair[1], nullptr);
    }
    return g_strv_builder_end(pattern_options);
}

/* Returns whether `query` omits patterns that occur, for a reason other than count or rank. */
static bool has_data_dependent_filter(const Query *query)
{
    return query->pattern_class != KIND_ALL || fraction_is_set(query->min_confidence) ||
           fraction_is_set(query->min_lift) || query->conditions->len > 0 ||
           query->omits_redundant_rules || query_has_rule_tests(query) ||
           query_selects_by_value(query) || query->type->is_recommendation ||
           query->type->get_contrast != nullptr || query->type->uses_plugin ||
           query->sequence.history_events->len > 0;
}

/* Returns whether `result` would list any pattern of `other_result` that occurs in its data. */
static bool lists_all_occurring_patterns(const QueryResult *result, const QueryResult *other_result)
{
    const Query *query = result->query;
    g_auto(GStrv) options = list_pattern_options(query);
    g_auto(GStrv) other_options = list_pattern_options(other_result->query);
    return result->min_count <= 1 && result->floor <= 1 && result->is_complete &&
           (query->top == 0 || query_result_get_size(result) < query->top) &&
           !has_data_dependent_filter(query) && query_result_get_categories(result) == nullptr &&
           (*options == nullptr ||
            g_strv_equal((const char *const *)options, (const char *const *)other_options));
}

/*
 * Sets the unlisted counts of the patterns that only the result opposite to `side` lists, provided
 * that `source` can recount them. Returns whether it has done so.
 */
static bool recount_unlisted_patterns(const ResultComparison *comparison, int side,
                                      const RecountSource *source, Budget *budget)
{
    const QueryResult *other_result = comparison->results[!side];
    budget_auto Rule *patterns =
        budget_alloc(budget, query_result_get_size(other_result), sizeof *patterns);
    if (patterns == nullptr)
        return false;
    PatternChange *changes = comparison->changes;
    size_t pattern_count = 0;
    for (size_t i = 0; i < comparison->n_changes; i++) {
        if (changes[i].indexes[side] == INDEX_ABSENT)
            patterns[pattern_count++] = get_pattern(other_result, changes[i].indexes[!side]);
    }
    if (!recount_patterns(source, other_result, patterns, pattern_count, budget))
        return false;
    for (size_t i = 0, pattern_index = 0; i < comparison->n_changes; i++) {
        if (changes[i].indexes[side] == INDEX_ABSENT)
            changes[i].unlisted_counts = patterns[pattern_index++].counts;
    }
    return true;
}

static void classify_change(const ResultComparison *comparison, PatternChange *change)
{
    bool occurs_unlisted = change->unlisted_counts.joint_count > 0;
    if (change->indexes[OLD_VERSION] == INDEX_ABSENT && !occurs_unlisted) {
        change->kind =
            comparison->implies_absence[OLD_VERSION] ? PATTERN_ADDED : PATTERN_WAS_BELOW_THRESHOLD;
        return;
    }
    if (change->indexes[NEW_VERSION] == INDEX_ABSENT && !occurs_unlisted) {
        change->kind = comparison->implies_absence[NEW_VERSION] ? PATTERN_REMOVED
                                                                : PATTERN_NOW_BELOW_THRESHOLD;
        return;
    }
    double measure_delta = get_measure_value(comparison, change, NEW_VERSION, comparison->measure) -
                           get_measure_value(comparison, change, OLD_VERSION, comparison->measure);
    if (measure_is_p_value(comparison->measure))
        measure_delta = -measure_delta;
    change->kind = measure_delta > 0   ? MEASURE_IMPROVED
                   : measure_delta < 0 ? MEASURE_DEGRADED
                                       : PATTERN_UNCHANGED;
    change->magnitude = change->kind != PATTERN_UNCHANGED ? fabs(measure_delta) : 0;
}

/* Reclassifies as PATTERN_UNCHANGED each change that the noise of the estimates can explain. */
static void discard_insignificant_changes(const ResultComparison *comparison)
{
    NoiseFilter filter =
        noise_filter_create(comparison->results, comparison->measure, comparison->n_changes);
    for (size_t i = 0; i < comparison->n_changes; i++) {
        PatternChange *change = &comparison->changes[i];
        int side = change->kind == PATTERN_REMOVED ? OLD_VERSION : NEW_VERSION;
        if (change->indexes[!side] == INDEX_ABSENT
                ? !noise_filter_accepts_absence(&filter, side, change->indexes[side])
                : !noise_filter_accepts_difference(&filter, change->indexes))
            change->kind = PATTERN_UNCHANGED;
    }
}

/* Computes the sort key that orders changes by kind, then by descending magnitude, then by rank. */
static bool get_change_sort_key(const void *changes, uint32_t element, uint32_t depth,
                                uint64_t *key)
{
    const PatternChange *change = (const PatternChange *)changes + element;
    uint64_t magnitude_bits = 0;
    memcpy(&magnitude_bits, &change->magnitude, sizeof magnitude_bits);
    *key = depth == 0 ? change->kind : depth == 1 ? ~magnitude_bits : element;
    return depth <= 2;
}

static void add_change_row(DataTable *table, const ResultComparison *comparison,
                           const PatternChange *change)
{
    static const char *const kinds[] = {
        "new", "was_below_threshold", "gone", "now_below_threshold", "stronger", "weaker"};
    data_table_add_text(table, kinds[change->kind]);
    for (int side = OLD_VERSION; side <= NEW_VERSION; side++)
        data_table_add_double(table,
                              get_measure_value(comparison, change, side, comparison->measure));
    for (int side = OLD_VERSION; side <= NEW_VERSION; side++)
        data_table_add_double(table, get_measure_value(comparison, change, side, MEASURE_COUNT));
    int side = change->indexes[NEW_VERSION] == INDEX_ABSENT ? OLD_VERSION : NEW_VERSION;
    const QueryResult *result = comparison->results[side];
    g_autoptr(GString) text = g_string_new(nullptr);
    append_key_column(text, comparison, side, change->indexes[side]);
    data_table_add_text(table, text->str);
    append_items(g_string_truncate(text, 0), result,
                 get_pattern(result, change->indexes[side]).consequent);
    if (query_result_has_consequent(result))
        data_table_add_text(table, text->str);
    const QueryResult *const *results = comparison->results;
    if (!has_estimates(results[OLD_VERSION], results[NEW_VERSION]))
        return;
    data_table_add_double(
        table, fmax(get_epsilon(results[OLD_VERSION]), get_epsilon(results[NEW_VERSION])));
    for (side = OLD_VERSION; side <= NEW_VERSION; side++)
        add_interval_cells(table, results[side], change->indexes[side], comparison->measure);
}

static DataTable *compare_results(const RecountSource sources[2], Measure measure, Budget *budget)
{
    const QueryResult *old_result = sources[OLD_VERSION].result;
    const QueryResult *new_result = sources[NEW_VERSION].result;
    static const DataTableColumn columns[] = {
        {"change", CELL_TYPE_TEXT},        {"before", CELL_TYPE_MEASURE},
        {"after", CELL_TYPE_MEASURE},      {"count_before", CELL_TYPE_NUMBER},
        {"count_after", CELL_TYPE_NUMBER}, {0}};
    g_autoptr(GArray) result_columns = columns_from_result(new_result);
    Column key_column = g_array_index(result_columns, Column,
                                      new_result->query->type->payload_type->key_column_index);
    DataTable *table = data_table_new("changes", columns, budget);
    data_table_add_column(table, key_column.name,
                          key_column.kind == COLUMN_EVENTS ? CELL_TYPE_TEXT : CELL_TYPE_ITEMS);
    if (query_result_has_consequent(new_result))
        data_table_add_column(table, "consequent", CELL_TYPE_ITEMS);
    if (has_estimates(old_result, new_result)) {
        data_table_add_column(table, "epsilon", CELL_TYPE_NUMBER);
        add_interval_columns(table, "before", measure);
        add_interval_columns(table, "after", measure);
    }
    budget_auto PatternChange *changes =
        budget_alloc(budget, query_result_get_size(old_result) + query_result_get_size(new_result),
                     sizeof *changes);
    if (changes == nullptr)
        return table;
    g_autoptr(ListFormatter) before_formatter =
        list_formatter_new(old_result, LIST_SYNTAX_CELL, budget);
    g_autoptr(ListFormatter) after_formatter =
        list_formatter_new(new_result, LIST_SYNTAX_CELL, budget);
    ResultComparison comparison = {{old_result, new_result},
                                   {before_formatter, after_formatter},
                                   key_column.kind,
                                   measure,
                                   .changes = changes};
    match_patterns(&comparison, budget);
    /*
     * For estimates, discard_insignificant_changes() removes the mere threshold crossings. A
     * recount yields no adjusted_p, which depends on the search that a version ran.
     */
    for (int side = OLD_VERSION; side <= NEW_VERSION; side++)
        comparison.implies_absence[side] =
            has_estimates(old_result, new_result) ||
            lists_all_occurring_patterns(comparison.results[side], comparison.results[!side]) ||
            (measure != MEASURE_ADJUSTED_P &&
             recount_unlisted_patterns(&comparison, side, &sources[side], budget));
    for (size_t i = 0; i < comparison.n_changes; i++)
        classify_change(&comparison, &changes[i]);
    if (has_estimates(old_result, new_result))
        discard_insignificant_changes(&comparison);
    budget_auto uint32_t *sorted_indexes =
        sort_compute_permutation(comparison.n_changes, get_change_sort_key, changes, 1, budget);
    for (size_t i = 0; i < comparison.n_changes && !budget_is_stopped(budget); i++) {
        if (changes[sorted_indexes[i]].kind != PATTERN_UNCHANGED)
            add_change_row(table, &comparison, &changes[sorted_indexes[i]]);
    }
    return table;
}

static bool find_version_pair(Transaction *transaction, const VersionRef *version_ref,
                              const char *other_ref_text, Version *old_version,
                              Version *new_version, GError **error)
{
    if (other_ref_text == nullptr)
        return version_store_find(transaction, version_ref, new_version, error) &&
               version_store_find_previous(transaction, new_version, old_version, error);
    g_auto(VersionRef) other_ref = {0};
    return version_ref_parse(other_ref_text, &other_ref, error) &&
           version_store_find(transaction, version_ref, old_version, error) &&
           version_store_find(transaction, &other_ref, new_version, error);
}

static bool choose_measure(const QueryResult *old_result, const QueryResult *new_result,
                           const char *name, Measure *measure, GError **error)
{
    bool has_rules = query_result_has_consequent(new_result);
    *measure = has_rules ? MEASURE_CONFIDENCE : MEASURE_SUPPORT;
    if (name != nullptr && !measure_from_name(name, measure, error))
        return false;
    if (*measure == MEASURE_ADJUSTED_P &&
        (old_result->query->measures & new_result->query->measures) >> MEASURE_ADJUSTED_P == 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "cannot compare by adjusted_p: at least one of the versions was saved "
                         "without that measure");
    return has_rules || *measure <= MEASURE_SUPPORT ||
           error_set(error, ERROR_BAD_REQUEST,
                     "patterns other than rules can be compared only by support or count");
}

static DataTable *report_kind_mismatch(const char *first_kind, const char *second_kind,
                                       GError **error)
{
    error_set(error, ERROR_BAD_REQUEST,
              "both versions must contain the same pattern kind; these are %s and %s", first_kind,
              second_kind);
    return nullptr;
}

static DataTable *compare_sources(const RecountSource sources[2], const char *measure_name,
                                  Budget *budget, GError **error)
{
    const QueryResult *old_result = sources[OLD_VERSION].result;
    const QueryResult *new_result = sources[NEW_VERSION].result;
    if (old_result->query->type->payload_type->lacks_pattern_keys ||
        new_result->query->type->payload_type->lacks_pattern_keys) {
        error_set(error, ERROR_BAD_REQUEST,
                  "evaluations and scored recommendations cannot be compared; display each version "
                  "with `fedmine knowledge show`");
        return nullptr;
    }
    if (old_result->query->type->payload_type != new_result->query->type->payload_type)
        return report_kind_mismatch(old_result->query->type->name, new_result->query->type->name,
                                    error);
    if (old_result->query->type->compares_sides) {
        error_set(error, ERROR_BAD_REQUEST,
                  "results of the compare query cannot be compared with each other; save and "
                  "compare itemsets or rules instead");
        return nullptr;
    }
    if (query_result_has_consequent(old_result) != query_result_has_consequent(new_result))
        return report_kind_mismatch("rules", "patterns", error);
    if (old_result->query->is_directed != new_result->query->is_directed) {
        error_set(error, ERROR_BAD_REQUEST,
                  "cannot compare directed graphs with undirected graphs");
        return nullptr;
    }
    Measure measure = MEASURE_SUPPORT;
    return choose_measure(old_result, new_result, measure_name, &measure, error) &&
                   (!has_estimates(old_result, new_result) ||
                    (noise_filter_check_result(old_result, measure, error) &&
                     noise_filter_check_result(new_result, measure, error)))
               ? compare_results(sources, measure, budget)
               : nullptr;
}

DataTable *version_diff_compare_results(const QueryResult *old_result,
                                        const QueryResult *new_result, const char *measure_name,
                                        Budget *budget, GError **error)
{
    return compare_sources((const RecountSource[]){{.result = old_result}, {.result = new_result}},
                           measure_name, budget, error);
}

DataTable *version_diff_compare(Transaction *transaction, const VersionRef *version_ref,
                                const Request *request, Budget *budget, GError **error)
{
    g_auto(Version) old_version = {0};
    g_auto(Version) new_version = {0};
    g_auto(ContainerContent) before = {0};
    g_auto(ContainerContent) after = {0};
    if (!find_version_pair(transaction, version_ref, request_get_value(request, "other"),
                           &old_version, &new_version, error) ||
        !version_store_read(transaction, &old_version, &before, budget, error) ||
        !version_store_read(transaction, &new_version, &after, budget, error))
        return nullptr;
    if (before.result == nullptr || after.result == nullptr)
        return report_kind_mismatch(old_version.kind, new_version.kind, error);
    const RecountSource sources[] = {
        {before.result, old_version.provenance.fields[PROVENANCE_DATASET], request->query_runner},
        {after.result, new_version.provenance.fields[PROVENANCE_DATASET], request->query_runner}};
    return compare_sources(sources, request_get_value(request, "measure"), budget, error);
}

typedef struct {
    GStrv items, consequent;
} NamedPattern;

static bool has_item_names(const QueryResult *result, Itemset itemset, GStrv names)
{
    uint32_t i = 0;
    while (i < itemset.size &&
           g_strcmp0(names[i], dictionary_get_text(result->items, itemset.items[i])) == 0)
        i++;
    return i == itemset.size && names[i] == nullptr;
}

static bool version_has_all_items(Transaction *transaction, const Version *version, GStrv items)
{
    while (*items != nullptr && version_store_has_item(transaction, version, *items))
        items++;
    return *items == nullptr;
}

/*
 * Returns a copy of `names` with labels resolved to the item names of `result`, and case-folded if
 * `result` is case-folded. `result` may be nullptr. Free the list with g_strfreev().
 */
static GStrv resolve_item_names(const QueryResult *result, GStrv names, GError **error)
{
    g_auto(GStrv) items = g_strdupv(names);
    if (result != nullptr &&
        !item_labels_resolve(
            result->labels, (KnownItems){result->items, result->is_case_folded, .is_partial = true},
            &items, error))
        return nullptr;
    return result != nullptr && result->is_case_folded ? fold_items_case(items)
                                                       : g_steal_pointer(&items);
}

static bool is_estimate_version(Transaction *transaction, const Version *version)
{
    return version_store_has_option(transaction, version, "epsilon", nullptr);
}

/* Returns whether the history of a rule or itemset under `version_ref` includes estimates. */
static bool history_has_estimates(Transaction *transaction, const VersionRef *version_ref,
                                  bool is_rule)
{
    bool is_found = false;
    sqlite3_stmt *cursor =
        version_store_walk(transaction, (VersionScope){version_ref, WALK_BY_TIME, false});
    for (g_auto(Version) version = {0}; version_store_next(transaction, cursor, &version);)
        is_found = is_found || (version_has_item_lists(&version, is_rule) &&
                                is_estimate_version(transaction, &version));
    return is_found;
}

static bool add_history_row(DataTable *table, Transaction *transaction, const Version *version,
                            NamedPattern pattern, bool has_intervals, Budget *budget,
                            GError **error)
{
    g_auto(ContainerContent) content = {0};
    if (((has_intervals && is_estimate_version(transaction, version)) ||
         (version_has_all_items(transaction, version, pattern.items) &&
          version_has_all_items(transaction, version, pattern.consequent))) &&
        !version_store_read(transaction, version, &content, budget, error))
        return false;
    g_auto(GStrv) items = resolve_item_names(content.result, pattern.items, error);
    g_auto(GStrv) consequent =
        items != nullptr ? resolve_item_names(content.result, pattern.consequent, error) : nullptr;
    if (consequent == nullptr)
        return false;
    pattern = (NamedPattern){items, consequent};
    Rule rule = {0};
    bool is_found = false;
    uint32_t index = INDEX_ABSENT;
    for (uint32_t i = 0;
         content.result != nullptr && !is_found && i < query_result_get_size(content.result); i++) {
        rule = get_pattern(content.result, i);
        is_found = has_item_names(content.result, rule.antecedent, pattern.items) &&
                   has_item_names(content.result, rule.consequent, pattern.consequent);
        index = is_found ? i : INDEX_ABSENT;
    }
    data_table_add_text(table, version->path);
    data_table_add_integer(table, (uint64_t)version->provenance.number);
    data_table_add_text(table, version->provenance.fields[PROVENANCE_SAVE_TIME]);
    data_table_add_text(table, version->provenance.fields[PROVENANCE_PERIOD_START]);
    data_table_add_text(table, version->provenance.fields[PROVENANCE_PERIOD_END]);
    data_table_add_integer(table, (uint64_t)version->baskets);
    data_table_add_integer(table, (uint64_t)version->min_count);
    Measure last_measure = *pattern.consequent != nullptr ? MEASURE_LIFT : MEASURE_SUPPORT;
    for (Measure measure = MEASURE_COUNT; measure <= last_measure; measure++)
        data_table_add_double(table, is_found ? measure_compute(measure, &rule.counts) : NAN);
    if (has_intervals) {
        data_table_add_double(table, get_epsilon(content.result));
        for (Measure measure = MEASURE_COUNT; measure <= MIN(last_measure, MEASURE_CONFIDENCE);
             measure++)
            add_interval_cells(table, content.result, index, measure);
    }
    return budget_check(budget, error);
}

DataTable *version_diff_get_history(Transaction *transaction, const VersionRef *version_ref,
                                    const Request *request, Budget *budget, GError **error)
{
    static const DataTableColumn columns[] = {
        {"path", CELL_TYPE_TEXT},        {"version", CELL_TYPE_NUMBER},
        {"saved", CELL_TYPE_TEXT},       {"period_start", CELL_TYPE_TEXT},
        {"period_end", CELL_TYPE_TEXT},  {"baskets", CELL_TYPE_NUMBER},
        {"min_count", CELL_TYPE_NUMBER}, {"count", CELL_TYPE_NUMBER},
        {"support", CELL_TYPE_MEASURE},  {0}};
    g_auto(GStrv) items = request_get_items(request, "item", error);
    g_auto(GStrv) consequent =
        items != nullptr ? request_get_items(request, "consequent", error) : nullptr;
    if (consequent == nullptr || !version_store_check_exists(transaction, version_ref, error))
        return nullptr;
    if (*items == nullptr) {
        error_set(error, ERROR_BAD_REQUEST, "specify the items of the pattern (--item ITEM)");
        return nullptr;
    }
    bool is_rule = *consequent != nullptr;
    g_autoptr(DataTable) table = data_table_new("sightings", columns, budget);
    for (Measure measure = MEASURE_CONFIDENCE; is_rule && measure <= MEASURE_LIFT; measure++)
        data_table_add_column(table, measure_get_name(measure), CELL_TYPE_MEASURE);
    bool has_intervals = history_has_estimates(transaction, version_ref, is_rule);
    if (has_intervals) {
        data_table_add_column(table, "epsilon", CELL_TYPE_NUMBER);
        for (Measure measure = MEASURE_COUNT;
             measure <= (is_rule ? MEASURE_CONFIDENCE : MEASURE_SUPPORT); measure++)
            add_interval_columns(table, measure_get_name(measure), measure);
    }
    sqlite3_stmt *cursor =
        version_store_walk(transaction, (VersionScope){version_ref, WALK_BY_TIME, false});
    for (g_auto(Version) version = {0}; version_store_next(transaction, cursor, &version);) {
        if (version_has_item_lists(&version, is_rule) &&
            !add_history_row(table, transaction, &version, (NamedPattern){items, consequent},
                             has_intervals, budget, error))
            return nullptr;
    }
    if (table->n_cells == 0 && store_check_status(transaction, error))
        error_set(error, ERROR_NOT_FOUND, "no %s are saved at this path; a rule can be followed %s",
                  is_rule ? "rules" : "itemsets",
                  is_rule ? "in saved rules only" : "with --consequent ITEM");
    return table->n_cells > 0 ? g_steal_pointer(&table) : nullptr;
}
