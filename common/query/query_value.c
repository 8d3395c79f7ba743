#include "common/query/query_value.h"

#include <csv.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/item.h"

/* Lists are sorted by insertion, so their length is limited to bound the quadratic cost. */
enum { MAX_LIST_LENGTH = 10000 };

static bool parse_choice(const ValueType *type, const char *text, void *field, GError **error)
{
    for (unsigned i = 0; type->choices[i] != nullptr; i++) {
        if (g_ascii_strcasecmp(text, type->choices[i]) == 0) {
            *(unsigned *)field = i;
            return true;
        }
    }
    g_autofree char *choices = g_strjoinv(", ", (GStrv)type->choices);
    return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not one of %s", text, choices);
}

static void format_choice(const ValueType *type, const void *field, GPtrArray *formatted_values)
{
    if (*(const unsigned *)field != 0)
        g_ptr_array_add(formatted_values, g_strdup(type->choices[*(const unsigned *)field]));
}

const ValueType value_kind = {
    parse_choice, format_choice,
    (const char *const[]){"all", "closed", "maximal", "generators", nullptr}};
const ValueType value_algorithm = {parse_choice, format_choice,
                                   (const char *const[]){"auto", "apriori", "fp-growth", nullptr}};
const ValueType value_ranking = {
    parse_choice, format_choice,
    (const char *const[]){"confidence", "combined", "popularity", nullptr}};
const ValueType value_split_method = {parse_choice, format_choice,
                                      (const char *const[]){"hash", "time", nullptr}};

static bool parse_flag(const ValueType *type, const char *text, void *field, GError **error)
{
    unsigned choice_index = 0;
    if (!parse_choice(type, text, &choice_index, error))
        return false;
    *(bool *)field = choice_index != 0;
    return true;
}

static void format_flag(const ValueType *type, const void *field, GPtrArray *formatted_values)
{
    unsigned choice_index = *(const bool *)field;
    format_choice(type, &choice_index, formatted_values);
}

const ValueType value_flag = {parse_flag, format_flag,
                              (const char *const[]){"false", "true", nullptr}};

static bool parse_number([[maybe_unused]] const ValueType *type, const char *text, void *field,
                         GError **error)
{
    /*
     * Exponent notation such as 1e6 is accepted. "1.000" is rejected, because it could mean 1 or
     * 1000.
     */
    Bound number = {};
    if (strpbrk(text, strpbrk(text, "eE") != nullptr ? "%/" : "%/.") != nullptr ||
        !bound_parse(text, &number, nullptr) || number.exact_value.denominator != 1 ||
        number.value < 1 || number.value > INT32_MAX)
        return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not an integer from 1 to %d", text,
                         INT32_MAX);
    *(uint32_t *)field = (uint32_t)number.exact_value.numerator;
    return true;
}

static void format_number([[maybe_unused]] const ValueType *type, const void *field,
                          GPtrArray *formatted_values)
{
    if (*(const uint32_t *)field != 0)
        g_ptr_array_add(formatted_values, g_strdup_printf("%u", *(const uint32_t *)field));
}

const ValueType value_number = {parse_number, format_number, nullptr};

static bool parse_duration([[maybe_unused]] const ValueType *type, const char *text, void *field,
                           GError **error)
{
    static const char units[] = "wdhms";
    static const uint32_t seconds_per_unit[] = {604800, 86400, 3600, 60, 1};
    uint64_t total_s = 0;
    const char *cursor = text;
    /* Units must appear in descending order, as in 1h30m. A number without a unit is in seconds. */
    for (size_t unit = 0; unit < G_N_ELEMENTS(seconds_per_unit); unit++) {
        size_t length = strspn(cursor, G_CSET_DIGITS);
        bool is_unitless = cursor == text && cursor[length] == '\0' && seconds_per_unit[unit] == 1;
        if (length == 0 || (cursor[length] != units[unit] && !is_unitless))
            continue;
        total_s += MIN(g_ascii_strtoull(cursor, nullptr, 10), UINT32_MAX) * seconds_per_unit[unit];
        cursor += length + !is_unitless;
    }
    if (cursor != text && *cursor == '\0' && total_s <= INT32_MAX) {
        *(uint32_t *)field = (uint32_t)total_s;
        return true;
    }
    return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not a duration such as 30s, 5m, 2h or 1d",
                     text);
}

const ValueType value_seconds = {parse_duration, format_number, nullptr};

static bool parse_fraction([[maybe_unused]] const ValueType *type, const char *text, void *field,
                           GError **error)
{
    return fraction_parse(text, field, error);
}

static void format_fraction([[maybe_unused]] const ValueType *type, const void *field,
                            GPtrArray *formatted_values)
{
    if (fraction_is_set(*(const Fraction *)field))
        g_ptr_array_add(formatted_values, fraction_format(*(const Fraction *)field));
}

const ValueType value_fraction = {parse_fraction, format_fraction, nullptr};

static bool parse_bound([[maybe_unused]] const ValueType *type, const char *text, void *field,
                        GError **error)
{
    return bound_parse(text, field, error);
}

static void format_bound([[maybe_unused]] const ValueType *type, const void *field,
                         GPtrArray *formatted_values)
{
    if (bound_is_set(*(const Bound *)field))
        g_ptr_array_add(formatted_values, bound_format(*(const Bound *)field));
}

const ValueType value_bound = {parse_bound, format_bound, nullptr};

static char *normalize_name(const char *text, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    g_autofree char *item = item_normalize(text, strlen(text), false, &cause);
    if (item != nullptr && *item != '\0')
        return g_steal_pointer(&item);
    error_set(error, ERROR_BAD_REQUEST, "%s", item == nullptr ? cause->message : "a name is empty");
    return nullptr;
}

static bool parse_name([[maybe_unused]] const ValueType *type, const char *text, void *field,
                       GError **error)
{
    g_free(*(char **)field);
    *(char **)field = normalize_name(text, error);
    return *(char **)field != nullptr;
}

static void format_name([[maybe_unused]] const ValueType *type, const void *field,
                        GPtrArray *formatted_values)
{
    if (*(char *const *)field != nullptr)
        g_ptr_array_add(formatted_values, g_strdup(*(char *const *)field));
}

const ValueType value_name = {parse_name, format_name, nullptr};

bool query_value_add_item(GStrv *items, const char *text, GError **error)
{
    g_autofree char *item = normalize_name(text, error);
    if (item == nullptr)
        return false;
    size_t length = g_strv_length(*items);
    size_t insert_index = length;
    while (insert_index > 0 && strcmp((*items)[insert_index - 1], item) > 0)
        insert_index--;
    if (insert_index > 0 && strcmp((*items)[insert_index - 1], item) == 0)
        return true;
    if (length == MAX_LIST_LENGTH)
        return error_set(error, ERROR_BAD_REQUEST, "the list exceeds the limit of %d names",
                         MAX_LIST_LENGTH);
    *items = g_renew(char *, *items, length + 2);
    memmove(*items + insert_index + 1, *items + insert_index,
            (length - insert_index + 1) * sizeof **items);
    (*items)[insert_index] = g_steal_pointer(&item);
    return true;
}

static bool parse_item([[maybe_unused]] const ValueType *type, const char *text, void *field,
                       GError **error)
{
    return query_value_add_item(field, text, error);
}

static void format_items([[maybe_unused]] const ValueType *type, const void *field,
                         GPtrArray *formatted_values)
{
    for (GStrv item = *(const GStrv *)field; *item != nullptr; item++)
        g_ptr_array_add(formatted_values, g_strdup(*item));
}

const ValueType value_items = {parse_item, format_items, nullptr};

static bool parse_assignment([[maybe_unused]] const ValueType *type, const char *text, void *field,
                             GError **error)
{
    size_t length = strcspn(text, "=");
    if (length == 0 || text[length] == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not NAME=VALUE", text);
    for (GStrv assignment = *(GStrv *)field; *assignment != nullptr; assignment++) {
        if (strncmp(*assignment, text, length + 1) == 0)
            return error_set(error, ERROR_BAD_REQUEST, "%.*s is set twice", (int)length, text);
    }
    return query_value_add_item(field, text, error);
}

const ValueType value_assignments = {parse_assignment, format_items, nullptr};

static void append_cell(void *text, size_t length, void *cells)
{
    g_ptr_array_add(cells, length > 0 ? g_strndup(text, length) : g_strdup(""));
}

/* Parses one CSV record, so that a name may contain a comma. */
static bool parse_names([[maybe_unused]] const ValueType *type, const char *text, void *field,
                        GError **error)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_parse(&parser, text, strlen(text), append_cell, nullptr, cells);
    csv_fini(&parser, append_cell, nullptr, cells);
    csv_free(&parser);
    if (cells->len == 0)
        return error_set(error, ERROR_BAD_REQUEST, "the list is empty");
    for (guint i = 0; i < cells->len; i++) {
        if (!query_value_add_item(field, cells->pdata[i], error))
            return false;
    }
    return true;
}

static void format_names([[maybe_unused]] const ValueType *type, const void *field,
                         GPtrArray *formatted_values)
{
    GStrv names = *(const GStrv *)field;
    if (*names == nullptr)
        return;
    GString *record = g_string_new(nullptr);
    for (; *names != nullptr; names++) {
        size_t length = strlen(*names);
        g_autofree char *quoted_name = g_malloc0(2 * length + 3);
        csv_write(quoted_name, 2 * length + 2, *names, length);
        g_string_append(record, strpbrk(*names, ",\"\r\n") != nullptr ? quoted_name : *names);
        g_string_append(record, names[1] != nullptr ? "," : "");
    }
    g_ptr_array_add(formatted_values, g_string_free(record, FALSE));
}

const ValueType value_names = {parse_names, format_names, nullptr};

static bool parse_itemset(const ValueType *type, const char *text, void *field, GError **error)
{
    g_auto(GStrv) items = g_new0(char *, 1);
    if (!parse_names(type, text, &items, error))
        return false;
    g_ptr_array_add(*(GPtrArray **)field, g_steal_pointer(&items));
    return true;
}

static void format_itemsets(const ValueType *type, const void *field, GPtrArray *formatted_values)
{
    const GPtrArray *itemsets = *(GPtrArray *const *)field;
    for (guint i = 0; i < itemsets->len; i++)
        format_names(type, &itemsets->pdata[i], formatted_values);
}

const ValueType value_itemsets = {parse_itemset, format_itemsets, nullptr};

static bool parse_measure([[maybe_unused]] const ValueType *type, const char *text, void *field,
                          GError **error)
{
    return measure_from_name(text, field, error);
}

static void format_measure([[maybe_unused]] const ValueType *type, const void *field,
                           GPtrArray *formatted_values)
{
    if (*(const Measure *)field != MEASURE_CONFIDENCE)
        g_ptr_array_add(formatted_values, g_strdup(measure_get_name(*(const Measure *)field)));
}

const ValueType value_measure = {parse_measure, format_measure, nullptr};

static bool parse_measures([[maybe_unused]] const ValueType *type, const char *text, void *field,
                           GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    for (GStrv name = names; *name != nullptr; name++) {
        Measure measure = MEASURE_COUNT;
        if (g_ascii_strcasecmp(*name, "all") == 0)
            *(uint32_t *)field = (1U << N_MEASURES) - 1;
        else if (!measure_from_name(*name, &measure, error))
            return false;
        *(uint32_t *)field |= 1U << measure;
    }
    return true;
}

static void format_measures([[maybe_unused]] const ValueType *type, const void *field,
                            GPtrArray *formatted_values)
{
    for (Measure measure = MEASURE_LIFT + 1; measure < N_MEASURES; measure++) {
        if (*(const uint32_t *)field >> measure & 1)
            g_ptr_array_add(formatted_values, g_strdup(measure_get_name(measure)));
    }
}

const ValueType value_measures = {parse_measures, format_measures, nullptr};

static bool parse_condition([[maybe_unused]] const ValueType *type, const char *text, void *field,
                            GError **error)
{
    const char *operator_start = strpbrk(text, "<>=");
    if (operator_start == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"%s\" is not a comparison such as leverage>=0.01 or p_value<0.05", text);
    GArray *conditions = *(GArray **)field;
    if (conditions->len == MAX_LIST_LENGTH)
        return error_set(error, ERROR_BAD_REQUEST, "the query exceeds the limit of %d filters",
                         MAX_LIST_LENGTH);
    g_autofree char *name = g_strndup(text, operator_start - text);
    Condition condition = {.accepts_less = *operator_start == '<',
                           .accepts_greater = *operator_start == '>'};
    condition.accepts_equal = *operator_start == '=' || operator_start[1] == '=';
    if (!measure_from_name(name, &condition.measure, error) ||
        !bound_parse(operator_start + 1 + (operator_start[1] == '='), &condition.bound, error))
        return false;
    g_array_append_val(conditions, condition);
    return true;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void format_conditions([[maybe_unused]] const ValueType *type, const void *field,
                              GPtrArray *formatted_values)
{
    const GArray *conditions = *(GArray *const *)field;
    for (guint i = 0; i < conditions->len; i++) {
        const Condition *condition = &g_array_index(conditions, Condition, i);
        g_autofree char *bound = bound_format(condition->bound);
        g_ptr_array_add(formatted_values,
                        g_strconcat(measure_get_name(condition->measure),
                                    condition->accepts_less ? "<" : "",
                                    condition->accepts_greater ? ">" : "",
                                    condition->accepts_equal ? "=" : "", bound, nullptr));
    }
    g_ptr_array_sort(formatted_values, compare_strings);
}

const ValueType value_conditions = {parse_condition, format_conditions, nullptr};

static bool parse_nonzero_duration([[maybe_unused]] const ValueType *type, const char *text,
                                   void *field, GError **error)
{
    return value_seconds.parse(&value_seconds, text, field, error) &&
           (*(uint32_t *)field != 0 ||
            error_set(error, ERROR_BAD_REQUEST, "a period must be at least one second"));
}

const ValueType value_span = {parse_nonzero_duration, format_number, nullptr};

static bool parse_event_distance([[maybe_unused]] const ValueType *type, const char *text,
                                 void *field, GError **error)
{
    EventDistance *distance = field;
    *distance = (EventDistance){};
    return parse_number(nullptr, text, &distance->event_count, nullptr) ||
           parse_nonzero_duration(nullptr, text, &distance->duration_s, nullptr) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is neither a positive number of events nor a duration such as 30s, "
                     "5m, 2h or 7d",
                     text);
}

static void format_event_distance(const ValueType *type, const void *field,
                                  GPtrArray *formatted_values)
{
    const EventDistance *distance = field;
    format_number(type, &distance->event_count, formatted_values);
    if (distance->duration_s != 0)
        g_ptr_array_add(formatted_values, g_strdup_printf("%us", distance->duration_s));
}

const ValueType value_event_distance = {parse_event_distance, format_event_distance, nullptr};
