#include "common/knowledge/version_list.h"

#include <math.h>

#include "common/base/error.h"

typedef struct {
    char *name;
    char *value; /* The required option value, or nullptr to match any value. */
    /*
     * Whether the version must record the option. False matches the option's default value, which
     * versions do not record.
     */
    bool is_set;
} ParameterFilter;

typedef struct {
    const char *query_kind;
    GArray *parameters;
    GStrv items;
    char *min_save_time, *max_save_time;
    char *covered_period_start, *covered_period_end;
} VersionFilter;

static void parameter_clear(void *pointer)
{
    const ParameterFilter *parameter = pointer;
    g_free(parameter->name);
    g_free(parameter->value);
}

static void filter_clear(VersionFilter *filter)
{
    g_array_unref(filter->parameters);
    g_strfreev(filter->items);
    g_free(filter->min_save_time);
    g_free(filter->max_save_time);
    g_free(filter->covered_period_start);
    g_free(filter->covered_period_end);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VersionFilter, filter_clear)

static void add_parameter_requirement(VersionFilter *filter, const char *name, const char *value,
                                      bool is_set)
{
    ParameterFilter parameter = {g_strdup(name), g_strdup(value), is_set};
    g_array_append_val(filter->parameters, parameter);
}

/*
 * Adds a filter on the query option `name`. Normalizes `value` by parsing it into a Query, so that
 * 2% matches 0.02.
 */
static bool add_parameter_filter(VersionFilter *filter, const char *name, const char *value,
                                 GError **error)
{
    const Option *option = query_find_option(name);
    if (option == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "parameter: unknown query option \"%s\"", name);
    if (value == nullptr) {
        add_parameter_requirement(filter, name, nullptr, true);
        return true;
    }
    QueryKind query_kind = 0;
    while ((pattern_types[query_kind]->option_groups & option->scope) == 0)
        query_kind++;
    g_autoptr(Query) query = query_new(query_kind);
    if (!query_set_option(query, name, value, error))
        return false;
    guint initial_length = filter->parameters->len;
    g_auto(GStrv) setting_pairs = query_get_settings(query);
    for (GStrv pair = setting_pairs; *pair != nullptr; pair += 2) {
        if (g_str_equal(pair[0], name))
            add_parameter_requirement(filter, name, pair[1], true);
    }
    if (filter->parameters->len == initial_length)
        add_parameter_requirement(filter, name, nullptr, false);
    return true;
}

static bool parse_filter(VersionFilter *filter, const Request *request, GError **error)
{
    g_auto(GStrv) parameters = request_get_values(request, "parameter");
    for (GStrv text = parameters; *text != nullptr; text++) {
        char *equals_sign = strchr(*text, '=');
        if (equals_sign != nullptr)
            *equals_sign = '\0';
        if (!add_parameter_filter(filter, g_strstrip(*text),
                                  equals_sign != nullptr ? g_strstrip(equals_sign + 1) : nullptr,
                                  error))
            return false;
    }
    const char *algorithm = request_get_value(request, "algorithm");
    const char *covered_period = request_get_value(request, "covers");
    filter->query_kind = request_get_value(request, "question");
    filter->items = request_get_items(request, "item", error);
    QueryKind parsed_kind = QUERY_KIND_ITEMSETS;
    return filter->items != nullptr &&
           (algorithm == nullptr || add_parameter_filter(filter, "algorithm", algorithm, error)) &&
           (filter->query_kind == nullptr || g_str_equal(filter->query_kind, "table") ||
            query_kind_from_name(filter->query_kind, &parsed_kind, error)) &&
           save_target_parse_period(request_get_value(request, "since"),
                                    request_get_value(request, "until"), &filter->min_save_time,
                                    &filter->max_save_time, error) &&
           save_target_parse_period(covered_period, covered_period, &filter->covered_period_start,
                                    &filter->covered_period_end, error);
}

/* Returns true if `start_time` is not after `end_time`. A nullptr time is unbounded. */
static bool is_chronological(const char *start_time, const char *end_time)
{
    return start_time == nullptr || end_time == nullptr || strcmp(start_time, end_time) <= 0;
}

static bool matches_filter(Transaction *transaction, const VersionFilter *filter,
                           const Version *version)
{
    char *const *fields = version->provenance.fields;
    bool has_period =
        fields[PROVENANCE_PERIOD_START] != nullptr || fields[PROVENANCE_PERIOD_END] != nullptr;
    bool is_match =
        (filter->query_kind == nullptr || g_str_equal(filter->query_kind, version->kind)) &&
        is_chronological(filter->min_save_time, fields[PROVENANCE_SAVE_TIME]) &&
        is_chronological(fields[PROVENANCE_SAVE_TIME], filter->max_save_time) &&
        (filter->covered_period_start == nullptr || has_period) &&
        is_chronological(fields[PROVENANCE_PERIOD_START], filter->covered_period_end) &&
        is_chronological(filter->covered_period_start, fields[PROVENANCE_PERIOD_END]) &&
        (filter->parameters->len == 0 || fields[PROVENANCE_ALGORITHM] != nullptr);
    for (guint i = 0; is_match && i < filter->parameters->len; i++) {
        const ParameterFilter *parameter = &g_array_index(filter->parameters, ParameterFilter, i);
        is_match = version_store_has_option(transaction, version, parameter->name,
                                            parameter->value) == parameter->is_set;
    }
    for (GStrv item = filter->items; is_match && *item != nullptr; item++)
        is_match = version_store_has_item(transaction, version, *item);
    return is_match;
}

static void add_version_row(DataTable *table, Transaction *transaction, const Version *version)
{
    bool is_mining_result = version->provenance.fields[PROVENANCE_ALGORITHM] != nullptr;
    data_table_add_text(table, version->path);
    data_table_add_integer(table, (uint64_t)version->provenance.number);
    data_table_add_text(table, version->kind);
    data_table_add_integer(table, (uint64_t)version->size);
    data_table_add_double(table, is_mining_result ? (double)version->baskets : NAN);
    data_table_add_text(table, !is_mining_result      ? nullptr
                               : version->is_complete ? "true"
                                                      : "false");
    for (ProvenanceField field = 0; field < N_PROVENANCE_FIELDS; field++)
        data_table_add_text(table, version->provenance.fields[field]);
    g_autofree char *options = version_store_format_options(transaction, version);
    data_table_add_text(table, options);
}

DataTable *version_list_build(Transaction *transaction, const VersionRef *version_ref,
                              const Request *request, Budget *budget, GError **error)
{
    static const DataTableColumn columns[] = {{"path", CELL_TYPE_TEXT},
                                              {"version", CELL_TYPE_NUMBER},
                                              {"question", CELL_TYPE_TEXT},
                                              {"size", CELL_TYPE_NUMBER},
                                              {"baskets", CELL_TYPE_NUMBER},
                                              {"complete", CELL_TYPE_TEXT},
                                              {0}};
    g_auto(VersionFilter)
        filter = {.parameters = g_array_new(FALSE, FALSE, sizeof(ParameterFilter))};
    g_array_set_clear_func(filter.parameters, parameter_clear);
    if (!parse_filter(&filter, request, error) ||
        !version_store_check_exists(transaction, version_ref, error))
        return nullptr;
    g_autoptr(DataTable) table = data_table_new("versions", columns, budget);
    for (ProvenanceField field = 0; field < N_PROVENANCE_FIELDS; field++)
        data_table_add_column(table, provenance_names[field], CELL_TYPE_TEXT);
    data_table_add_column(table, "parameters", CELL_TYPE_ITEMS);
    sqlite3_stmt *cursor =
        version_store_walk(transaction, (VersionScope){version_ref, WALK_BY_PATH,
                                                       request_get_flag(request, "latest")});
    for (g_auto(Version) version = {0};
         !budget_is_stopped(budget) && version_store_next(transaction, cursor, &version);) {
        if (matches_filter(transaction, &filter, &version))
            add_version_row(table, transaction, &version);
    }
    return g_steal_pointer(&table);
}
