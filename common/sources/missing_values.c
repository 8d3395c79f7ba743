#include "common/sources/missing_values.h"

static const char *const caseless_markers[] = {"NULL",    "\\N",    "N/A",   "None",
                                               "-",       "#N/A",   "#REF!", "#VALUE!",
                                               "#DIV/0!", "#NAME?", "#NUM!", nullptr};
/* These markers are case-sensitive, because Na and Nan are also personal names. */
static const char *const exact_markers[] = {"NA", "NaN", "nan", nullptr};
static const char *const non_legacy_markers[] = {"?", "<NA>", "NaT", nullptr};

static bool contains_cell(const char *const *texts, Cell cell)
{
    while (*texts != nullptr && !cell_equal(cell, cell_from_string(*texts)))
        texts++;
    return *texts != nullptr;
}

MissingValueRule missing_value_rule_from_spec(const SourceSpec *spec)
{
    return (MissingValueRule){source_option_get_list(spec, SETTING_MISSING_VALUE),
                              source_option_get_list(spec, SETTING_LITERAL_VALUE),
                              source_spec_uses_legacy_rules(spec)};
}

bool missing_value_is_declared(const MissingValueRule *rule, Cell cell)
{
    return contains_cell(rule->missing_values, cell);
}

bool missing_value_is_literal(const MissingValueRule *rule, Cell cell)
{
    return contains_cell(rule->literal_values, cell);
}

bool missing_value_is_marker(const MissingValueRule *rule, Cell cell)
{
    return cell.length > 0 && missing_value_is_possible(cell) &&
           (contains_cell(exact_markers, cell) || cell_matches_keyword(cell, caseless_markers) ||
            (!rule->uses_legacy_rules && contains_cell(non_legacy_markers, cell))) &&
           !missing_value_is_literal(rule, cell);
}

bool missing_value_is_attribute_marker(const MissingValueRule *rule, Cell cell, bool is_na_code)
{
    return missing_value_is_marker(rule, cell) &&
           !cell_matches_keyword(
               cell, (const char *[]){"None", "-", is_na_code ? "NA" : nullptr, nullptr});
}
