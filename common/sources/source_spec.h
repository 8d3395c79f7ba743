/*
 * common/sources/source_spec.h: the location of a site's data, and the options for reading it.
 *
 * The command line and the agent's configuration file share one table of named options.
 */
#pragma once

#include <glib.h>

#include "common/base/option.h"
#include <stdint.h>

typedef struct SourceSpec SourceSpec;

/*
 * Returns the option at `index` in help order, or nullptr if `index` is out of range. Option 0 is
 * "source", the path or address of the data.
 */
const Option *source_spec_get_option(size_t index);

/*
 * Returns whether `value` of the option `name` is a file path, as opposed to a URL or a server
 * address.
 */
bool source_spec_is_path(const char *name, const char *value);

[[nodiscard]] SourceSpec *source_spec_new(void);
[[nodiscard]] SourceSpec *source_spec_copy(const SourceSpec *spec);
void source_spec_free(SourceSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceSpec, source_spec_free)

/*
 * Restricts `spec` to the file formats and inference rules of release 0.1.0. A site stores uploads
 * as files, so this keeps the baskets of the uploads that release 0.1.0 accepted unchanged.
 */
void source_spec_set_legacy_rules(SourceSpec *spec);
bool source_spec_uses_legacy_rules(const SourceSpec *spec);

/*
 * Makes the reading of `spec` depend only on its options, the file name and the column names, so
 * that no basket changes how another is read. Differential privacy requires this property.
 */
void source_spec_disable_inference(SourceSpec *spec);
bool source_spec_allows_inference(const SourceSpec *spec);

/*
 * Sets the option `name` to `value`, or appends `value` if the option is repeatable. A flag accepts
 * "true", "false", or nullptr for true. Fails with ERROR_BAD_REQUEST, naming the option.
 */
bool source_spec_set(SourceSpec *spec, const char *name, const char *value, GError **error);

/*
 * Returns the value of the option `name`, or nullptr if it is not set. The option must exist and
 * must not be repeatable.
 */
const char *source_spec_get_value(const SourceSpec *spec, const char *name);

/*
 * Returns alternating names and values of the options that are set. Free the array with
 * g_strfreev().
 */
GStrv source_spec_list_settings(const SourceSpec *spec);

/* Option ids, in the order of source_spec_get_option(). */
typedef enum {
    SETTING_SOURCE,
    SETTING_SOURCE_FORMAT,
    SETTING_ENCODING,
    SETTING_IGNORE_ITEM,
    SETTING_FOLD_CASE,
    SETTING_CODE_MAP,

    SETTING_DELIMITER,
    SETTING_HEADER,

    SETTING_LAYOUT,
    SETTING_BASKET_COLUMN,
    SETTING_ITEM_COLUMN,
    SETTING_ITEM_SEPARATOR,
    SETTING_LABEL_COLUMN,
    SETTING_SITE_COLUMN,
    SETTING_SITE_VALUE,
    SETTING_VALUE_COLUMN,
    SETTING_PERSON_COLUMN,
    SETTING_SEQUENCE_COLUMN,
    SETTING_TIME_UNIT,
    SETTING_TIME_COLUMN,
    SETTING_IGNORE_COLUMN,
    SETTING_KEEP_COLUMN,
    SETTING_BINS,
    SETTING_WHERE,
    SETTING_DATE_ORDER,
    SETTING_DECIMAL_MARK,

    SETTING_MISSING_VALUE,
    SETTING_LITERAL_VALUE,
    SETTING_BLANK_IDS,
    SETTING_ITEM_SYNTAX,

    SETTING_MEMBER,

    SETTING_TRANSACTION_ELEMENT,
    SETTING_ITEM_ELEMENT,
    SETTING_ITEM_ATTRIBUTE,
    SETTING_SHEET,
    SETTING_JSON_PATH,
    SETTING_JSON_ORIENT,

    SETTING_VERTEX_LABEL,
    SETTING_VERTEX_IDS_AS_LABELS,
    SETTING_IGNORE_EDGE_LABELS,
    SETTING_EDGE_LABEL,
    SETTING_CATEGORIES,

    SETTING_GRAPH_COLUMN,
    SETTING_FROM_COLUMN,
    SETTING_TO_COLUMN,
    SETTING_CATEGORY_COLUMN,
    SETTING_FROM_LABEL,
    SETTING_TO_LABEL,
    SETTING_VERTEX_COLUMN,
    SETTING_VERTEX_FILE,
    SETTING_VERTEX_SQL,

    SETTING_SQL,
    SETTING_CHANGE_SQL,
    SETTING_INCREASING_COLUMN,
    SETTING_MAX_QUERIES,

    SETTING_MDX,
    SETTING_CATALOG,
    SETTING_DATA_SOURCE_INFO,

    SETTING_SOURCE_USER,
    SETTING_PASSWORD_FILE,
    SETTING_PASSWORD_ENV,
    SETTING_CA_FILE,
    SETTING_READ_EVERY_SECONDS,
    SETTING_TIMEOUT_SECONDS,
    SETTING_MAX_SOURCE_MIB,
    N_SETTINGS,
} SourceOptionId;

/* Returns the option's first value, or nullptr if it is not set. */
const char *source_option_get_string(const SourceSpec *spec, SourceOptionId setting);

/* Returns the option's values as a nullptr-terminated array. */
const char *const *source_option_get_list(const SourceSpec *spec, SourceOptionId setting);

bool source_option_get_flag(const SourceSpec *spec, SourceOptionId setting);
uint64_t source_option_get_number(const SourceSpec *spec, SourceOptionId setting,
                                  uint64_t default_value);

/*
 * For an option whose argument is "a|b|c", returns 1 for a, 2 for b and so on, or 0 if it is not
 * set.
 */
unsigned source_option_get_choice(const SourceSpec *spec, SourceOptionId setting);

/*
 * Fails if any option from `first_option` to `last_option` is set. `description` names the kind of
 * source to which those options do not apply.
 */
bool source_options_check_unset(const SourceSpec *spec, SourceOptionId first_option,
                                SourceOptionId last_option, const char *description,
                                GError **error);

/*
 * Returns the options that affect the content of the baskets, as one string. Free the string with
 * g_free().
 */
char *source_options_format_semantic(const SourceSpec *spec);
