#include "common/sources/source_spec.h"

#include <string.h>

#include "common/base/error.h"
#include "common/sources/connectors/database.h"
#include "common/sources/connectors/http.h"
#include "common/sources/file_format_list.h"

#define FORMAT_CHOICE(name) "|" #name

static const Option options[N_SETTINGS] = {
    [SETTING_SOURCE] = {"source", "SOURCE",
                        "a file, or an https://, postgresql:// or odbc: address", .is_path = true},
    [SETTING_SOURCE_FORMAT] = {"source-format", &(FOR_EACH_FILE_FORMAT(FORMAT_CHOICE))[1],
                               "the file's format, overriding detection"},
    [SETTING_ENCODING] = {"encoding", "NAME", "the file's encoding, if not UTF-8"},
    [SETTING_IGNORE_ITEM] = {"ignore-item", "ITEM", "exclude this item", .is_repeatable = true},
    [SETTING_FOLD_CASE] = {"fold-case", nullptr, "treat Milk and milk as one item"},
    [SETTING_CODE_MAP] = {"code-map", "FILE",
                          "a CSV file that maps local item codes to shared ones", .is_path = true},
    [SETTING_DELIMITER] = {"delimiter", "CHAR", "the CSV delimiter: a character, or tab"},
    [SETTING_HEADER] = {"header", "yes|no", "whether a CSV file has a header row"},
    [SETTING_LAYOUT] = {"layout", "baskets|long|onehot|attributes|edges", "the table's layout"},
    [SETTING_BASKET_COLUMN] = {"basket-column", "COLUMN", "the basket id, by name or position",
                               .is_repeatable = true},
    [SETTING_ITEM_COLUMN] = {"item-column", "COLUMN", "the item, by name or position"},
    [SETTING_ITEM_SEPARATOR] = {"item-separator", "TEXT", "the separator of items within one cell"},
    [SETTING_LABEL_COLUMN] = {"label-column", "COLUMN", "the item's display name"},
    [SETTING_SITE_COLUMN] = {"site-column", "COLUMN", "create one site per value of this column"},
    [SETTING_SITE_VALUE] = {"site-value", "VALUE", "read only this site's rows"},
    [SETTING_VALUE_COLUMN] = {"value-column", "COLUMN",
                              "the row's amount; twice for quantity times price",
                              .is_repeatable = true},
    [SETTING_PERSON_COLUMN] = {"person-column", "COLUMN",
                               "the person id, for differential privacy"},
    [SETTING_SEQUENCE_COLUMN] = {"sequence-column", "COLUMN",
                                 "the id of the row's sequence, such as a customer"},
    [SETTING_TIME_UNIT] = {"time-unit", "second|minute|hour|day|week",
                           "round times down to this unit; also the unit of numeric times"},
    [SETTING_TIME_COLUMN] = {"time-column", "COLUMN", "the row's time; twice for date and time",
                             .is_repeatable = true},
    [SETTING_IGNORE_COLUMN] = {"ignore-column", "COLUMN", "exclude this column",
                               .is_repeatable = true},
    [SETTING_KEEP_COLUMN] = {"keep-column", "COLUMN", "use this column although it resembles an id",
                             .is_repeatable = true},
    [SETTING_BINS] = {"bins", "COLUMN=EDGES", "divide an attribute into ranges: Age=18,40,65",
                      .is_repeatable = true},
    [SETTING_WHERE] = {"where", "CONDITION", "read only matching rows: 'Quantity>0', 'Invoice!^=C'",
                       .is_repeatable = true},
    [SETTING_DATE_ORDER] = {"date-order", "dmy|mdy|ymd",
                            "the field order of dates such as 01/02/24"},
    [SETTING_DECIMAL_MARK] = {"decimal-mark", "point|comma",
                              "the decimal mark in numbers such as 1,500"},
    [SETTING_MISSING_VALUE] = {"missing-value", "TEXT", "treat cells with this text as empty",
                               .is_repeatable = true},
    [SETTING_LITERAL_VALUE] = {"literal-value", "TEXT", "treat a marker such as NA or ? as a value",
                               .is_repeatable = true},
    [SETTING_BLANK_IDS] = {"blank-ids", "skip|fill",
                           "skip rows with an empty basket id, or fill it down"},
    [SETTING_ITEM_SYNTAX] = {"item-syntax", "text|list|quantity",
                             "how cells write items: tea, {tea,jam} or tea=2"},
    [SETTING_MEMBER] = {"member", "PATH", "the file to read from a zip or tar archive"},
    [SETTING_TRANSACTION_ELEMENT] = {"transaction-element", "NAME", "the XML element of a basket"},
    [SETTING_ITEM_ELEMENT] = {"item-element", "NAME", "the XML element of an item"},
    [SETTING_ITEM_ATTRIBUTE] = {"item-attribute", "NAME",
                                "the attribute that holds the item, if any"},
    [SETTING_SHEET] = {"sheet", "SHEET", "the sheet of a workbook, by name or position"},
    [SETTING_JSON_PATH] = {"json-path", "KEYS", "the JSON value with the records: data.orders"},
    [SETTING_JSON_ORIENT] = {"json-orient", "records|index|columns",
                             "whether a JSON object is, or holds, rows or columns"},
    [SETTING_VERTEX_LABEL] = {"vertex-label", "NAME",
                              "the column or GraphML key of a vertex's label"},
    [SETTING_VERTEX_IDS_AS_LABELS] = {"vertex-ids-as-labels", nullptr,
                                      "label each vertex with its id"},
    [SETTING_IGNORE_EDGE_LABELS] = {"ignore-edge-labels", nullptr, "read all edges as unlabelled"},
    [SETTING_EDGE_LABEL] = {"edge-label", "NAME", "the column or GraphML key of an edge's label"},
    [SETTING_CATEGORIES] = {"categories", "FILE",
                            "each graph's class, one per line; also SITE=FILE",
                            .is_repeatable = true, .is_path = true},
    [SETTING_GRAPH_COLUMN] = {"graph-column", "COLUMN",
                              "the graph's id, in tables of edges and vertices"},
    [SETTING_FROM_COLUMN] = {"from-column", "COLUMN", "the vertex where an edge starts"},
    [SETTING_TO_COLUMN] = {"to-column", "COLUMN", "the vertex where an edge ends"},
    [SETTING_FROM_LABEL] = {"from-label", "COLUMN", "the label of an edge's start"},
    [SETTING_TO_LABEL] = {"to-label", "COLUMN", "the label of an edge's end"},
    [SETTING_CATEGORY_COLUMN] = {"category-column", "COLUMN",
                                 "the graph's class: an edge table column or SDF field"},
    [SETTING_VERTEX_COLUMN] = {"vertex-column", "COLUMN", "the vertex id in a table of vertices"},
    [SETTING_VERTEX_FILE] = {"vertex-file", "FILE", "the vertices for a CSV file of edges",
                             .is_path = true},
    [SETTING_VERTEX_SQL] = {"vertex-sql", "QUERY", "the vertices for a query of edges"},
    [SETTING_SQL] = {"sql", "QUERY", "the rows to read from a database"},
    [SETTING_CHANGE_SQL] = {"change-sql", "QUERY",
                            "a cheap query whose result changes with the data"},
    [SETTING_INCREASING_COLUMN] = {"increasing-column", "COLUMN",
                                   "read only new rows; updates are not detected"},
    [SETTING_MAX_QUERIES] = {"max-queries", "N", "concurrent queries per database (default 2)"},
    [SETTING_MDX] = {"mdx", "QUERY", "the rows to read from a cube at an XMLA address"},
    [SETTING_CATALOG] = {"cube-catalog", "NAME", "the cube's XMLA catalog"},
    [SETTING_DATA_SOURCE_INFO] = {"cube-data-source", "NAME", "the cube's XMLA DataSourceInfo"},
    [SETTING_SOURCE_USER] = {"source-user", "NAME", "the user name for the database or web server"},
    [SETTING_PASSWORD_FILE] = {"source-password-file", "FILE",
                               "a file that contains the user's password", .is_path = true},
    [SETTING_PASSWORD_ENV] = {"source-password-env", "VARIABLE",
                              "an environment variable with the user's password"},
    [SETTING_CA_FILE] = {"source-ca-file", "FILE", "CA certificates for verifying the server",
                         .is_path = true},
    [SETTING_READ_EVERY_SECONDS] = {"read-every-seconds", "N",
                                    "an agent's reload interval (default: per query)"},
    [SETTING_TIMEOUT_SECONDS] = {"timeout-seconds", "N",
                                 "timeout of a query or download (default 600)"},
    [SETTING_MAX_SOURCE_MIB] = {"max-source-mib", "N", "maximum file size in MiB (default 32768)"},
};

struct SourceSpec {
    GStrv values[N_SETTINGS];
    bool uses_legacy_rules, is_inference_disabled;
};

const Option *source_spec_get_option(size_t index)
{
    return index < N_SETTINGS ? &options[index] : nullptr;
}

SourceSpec *source_spec_new(void)
{
    return g_new0(SourceSpec, 1);
}

SourceSpec *source_spec_copy(const SourceSpec *spec)
{
    SourceSpec *copy = source_spec_new();
    for (SourceOptionId setting = 0; setting < N_SETTINGS; setting++)
        copy->values[setting] = g_strdupv(spec->values[setting]);
    copy->uses_legacy_rules = spec->uses_legacy_rules;
    copy->is_inference_disabled = spec->is_inference_disabled;
    return copy;
}

void source_spec_set_legacy_rules(SourceSpec *spec)
{
    spec->uses_legacy_rules = true;
}

bool source_spec_uses_legacy_rules(const SourceSpec *spec)
{
    return spec->uses_legacy_rules;
}

void source_spec_disable_inference(SourceSpec *spec)
{
    spec->is_inference_disabled = true;
}

bool source_spec_allows_inference(const SourceSpec *spec)
{
    return !spec->is_inference_disabled;
}

void source_spec_free(SourceSpec *spec)
{
    if (spec == nullptr)
        return;
    for (SourceOptionId setting = 0; setting < N_SETTINGS; setting++)
        g_strfreev(spec->values[setting]);
    g_free(spec);
}

/*
 * Validates `value` against the argument's name in help text: "N" denotes a number, and "a|b" a
 * choice.
 */
static bool check_option_value(const Option *option, const char *value, GError **error)
{
    const char *argument = option->argument != nullptr ? option->argument : "true|false";
    if (value == nullptr || *value == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "%s requires a value", option->name);
    if (strcmp(argument, "N") == 0 &&
        !g_ascii_string_to_unsigned(value, 10, 1, INT32_MAX, nullptr, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "%s: \"%s\" is not an integer from 1 to %d",
                         option->name, value, INT32_MAX);
    g_auto(GStrv) choices = g_strsplit(argument, "|", -1);
    if (choices[1] != nullptr && !g_strv_contains((const char *const *)choices, value))
        return error_set(error, ERROR_BAD_REQUEST, "%s: \"%s\" is not one of %s", option->name,
                         value, argument);
    return true;
}

static SourceOptionId find_setting(const char *name)
{
    SourceOptionId setting = 0;
    while (setting < N_SETTINGS && strcmp(options[setting].name, name) != 0)
        setting++;
    return setting;
}

static bool is_address(const char *source)
{
    return http_is_address(source) || database_is_server(source);
}

static bool contains_password(const char *source)
{
    return is_address(source) &&
           g_regex_match_simple("^\\w+://[^/@]*:[^/]*@|[:;?&]\\s*(pwd|password)\\s*=", source,
                                G_REGEX_CASELESS, 0);
}

bool source_spec_set(SourceSpec *spec, const char *name, const char *value, GError **error)
{
    SourceOptionId setting = find_setting(name);
    if (setting == N_SETTINGS)
        return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not an option of a source", name);
    const Option *option = &options[setting];
    if (option->argument == nullptr && value == nullptr)
        value = "true";
    if (!check_option_value(option, value, error))
        return false;
    if (setting == SETTING_SOURCE && contains_password(value))
        return error_set(error, ERROR_BAD_REQUEST,
                         "a password in the source's address would be visible in process lists; "
                         "use source-password-file or source-password-env");

    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    if (option->is_repeatable)
        g_strv_builder_addv(values, (const char **)source_option_get_list(spec, setting));
    g_strv_builder_add(values, value);
    g_strfreev(spec->values[setting]);
    spec->values[setting] = g_strv_builder_end(values);
    return true;
}

bool source_spec_is_path(const char *name, const char *value)
{
    const Option *option = source_spec_get_option(find_setting(name));
    return option != nullptr && option->is_path && *value != '\0' && !is_address(value);
}

const char *source_spec_get_value(const SourceSpec *spec, const char *name)
{
    return source_option_get_string(spec, find_setting(name));
}

GStrv source_spec_list_settings(const SourceSpec *spec)
{
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    for (SourceOptionId setting = 0; setting < N_SETTINGS; setting++) {
        for (const char *const *value = source_option_get_list(spec, setting); *value != nullptr;
             value++)
            g_strv_builder_add_many(settings, options[setting].name, *value, nullptr);
    }
    return g_strv_builder_end(settings);
}

const char *const *source_option_get_list(const SourceSpec *spec, SourceOptionId setting)
{
    static const char *const empty_list[] = {nullptr};
    return spec->values[setting] != nullptr ? (const char *const *)spec->values[setting]
                                            : empty_list;
}

const char *source_option_get_string(const SourceSpec *spec, SourceOptionId setting)
{
    return source_option_get_list(spec, setting)[0];
}

bool source_option_get_flag(const SourceSpec *spec, SourceOptionId setting)
{
    return g_strcmp0(source_option_get_string(spec, setting), "true") == 0;
}

uint64_t source_option_get_number(const SourceSpec *spec, SourceOptionId setting,
                                  uint64_t default_value)
{
    const char *text = source_option_get_string(spec, setting);
    return text != nullptr ? g_ascii_strtoull(text, nullptr, 10) : default_value;
}

unsigned source_option_get_choice(const SourceSpec *spec, SourceOptionId setting)
{
    const char *text = source_option_get_string(spec, setting);
    g_auto(GStrv) choices = g_strsplit(options[setting].argument, "|", -1);
    for (unsigned i = 0; choices[i] != nullptr; i++) {
        if (g_strcmp0(choices[i], text) == 0)
            return i + 1;
    }
    return 0;
}

bool source_options_check_unset(const SourceSpec *spec, SourceOptionId first_option,
                                SourceOptionId last_option, const char *description, GError **error)
{
    for (SourceOptionId setting = first_option; setting <= last_option; setting++) {
        if (spec->values[setting] != nullptr)
            return error_set(error, ERROR_BAD_REQUEST, "%s does not apply to %s",
                             options[setting].name, description);
    }
    return true;
}

char *source_options_format_semantic(const SourceSpec *spec)
{
    GString *text = g_string_new(nullptr);
    for (SourceOptionId setting = SETTING_IGNORE_ITEM; setting <= SETTING_SQL; setting++) {
        for (const char *const *value = source_option_get_list(spec, setting); *value != nullptr;
             value++)
            g_string_append_printf(text, "%s %zu %s\n", options[setting].name, strlen(*value),
                                   *value);
    }
    return g_string_free(text, false);
}
