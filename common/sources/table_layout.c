#include "common/sources/table_layout.h"

#include "common/base/error.h"

static const char *const basket_prefixes[] = {"basket", "transaction", "trans",   "txn",  "tid",
                                              "order",  "invoice",     "receipt", "bill", "ticket",
                                              "cart",   "session",     "visit",   nullptr};
static const char *const item_prefixes[] = {"item",    "items", "product",   "products",
                                            "article", "sku",   "stockcode", nullptr};
static const char *const name_suffixes[] = {"",     "id",  "no",   "nr",          "num",  "number",
                                            "code", "key", "name", "description", nullptr};

/*
 * Returns whether `key` consists of one of `prefixes` and a suffix that satisfies
 * `is_valid_suffix`.
 */
static bool matches_prefix_and_suffix(const char *key, const char *const *prefixes,
                                      bool (*is_valid_suffix)(const char *))
{
    for (; *prefixes != nullptr; prefixes++) {
        if (g_str_has_prefix(key, *prefixes) && is_valid_suffix(key + strlen(*prefixes)))
            return true;
    }
    return false;
}

static bool is_name_suffix(const char *suffix)
{
    return g_strv_contains(name_suffixes, suffix);
}

static bool is_number(const char *suffix)
{
    return *suffix != '\0' && suffix[strspn(suffix, G_CSET_DIGITS)] == '\0';
}

static ColumnRole get_simple_name_role(Cell name)
{
    enum { MAX_NAME_LENGTH = 40 };
    if (name.length > MAX_NAME_LENGTH)
        return ROLE_OTHER;
    g_autofree char *key = column_normalize_name(name);
    if (strcmp(key, "id") == 0)
        return ROLE_ID;
    if (matches_prefix_and_suffix(key, basket_prefixes, is_name_suffix))
        return ROLE_BASKET;
    if (matches_prefix_and_suffix(key, item_prefixes, is_name_suffix))
        return ROLE_ITEM;
    return matches_prefix_and_suffix(key, item_prefixes, is_number) ? ROLE_NUMBERED_ITEM
                                                                    : ROLE_OTHER;
}

ColumnRole table_layout_get_column_role(Cell name)
{
    ColumnRole role = get_simple_name_role(name);
    for (const char *dot; role == ROLE_OTHER && name.length > 0 &&
                          (dot = memchr(name.text, '.', name.length)) != nullptr;) {
        name = (Cell){dot + 1, name.length - (size_t)(dot + 1 - name.text)};
        role = get_simple_name_role(name);
        role = role == ROLE_BASKET || role == ROLE_ITEM ? role : ROLE_OTHER;
    }
    return role;
}

bool table_layout_is_numbered_name(Cell name)
{
    static const char *const generic_prefixes[] = {"",       "v",   "x",     "c",       "col",
                                                   "column", "var", "field", "unnamed", nullptr};
    if (name.length == 0 || !g_ascii_isdigit(name.text[name.length - 1]))
        return false;
    g_autofree char *key = column_normalize_name(name);
    return matches_prefix_and_suffix(key, generic_prefixes, is_number) ||
           matches_prefix_and_suffix(key, item_prefixes, is_number);
}

const char *table_layout_get_name(TableLayout layout)
{
    static const char *const names[] = {[LAYOUT_BASKETS] = "baskets",
                                        [LAYOUT_LONG] = "long",
                                        [LAYOUT_ONEHOT] = "onehot",
                                        [LAYOUT_ATTRIBUTES] = "attributes",
                                        [LAYOUT_EDGES] = "edges"};
    return names[layout];
}

size_t table_layout_find_unique_column(Row names, ColumnRole role)
{
    size_t matching_column = NO_COLUMN;
    for (size_t column = 0; column < names.n_cells; column++) {
        if (table_layout_get_column_role(row_get_cell(names, column)) != role)
            continue;
        if (matching_column != NO_COLUMN)
            return NO_COLUMN;
        matching_column = column;
    }
    return matching_column;
}

bool table_layout_has_basket_option(const SourceSpec *spec)
{
    return source_option_get_string(spec, SETTING_BASKET_COLUMN) != nullptr ||
           source_option_get_string(spec, SETTING_SEQUENCE_COLUMN) != nullptr;
}

TableLayout table_layout_from_spec(const SourceSpec *spec)
{
    if (source_option_get_string(spec, SETTING_LAYOUT) != nullptr)
        return source_option_get_choice(spec, SETTING_LAYOUT);
    if (source_option_get_string(spec, SETTING_BINS) != nullptr ||
        source_option_get_string(spec, SETTING_KEEP_COLUMN) != nullptr)
        return LAYOUT_ATTRIBUTES;
    if (source_option_get_string(spec, SETTING_ITEM_COLUMN) == nullptr)
        return LAYOUT_UNKNOWN;
    bool has_basket_per_row = source_option_get_string(spec, SETTING_ITEM_SEPARATOR) != nullptr &&
                              source_option_get_string(spec, SETTING_BASKET_COLUMN) == nullptr;
    return has_basket_per_row ? LAYOUT_BASKETS : LAYOUT_LONG;
}

TableLayout table_layout_from_names(const SourceSpec *spec, Row names)
{
    TableLayout layout = table_layout_from_spec(spec);
    size_t width = row_get_used_column_count(names);
    size_t role_counts[ROLE_NUMBERED_ITEM + 1] = {0};
    if (layout != LAYOUT_UNKNOWN)
        return layout;
    for (size_t column = 0; column < width; column++)
        role_counts[table_layout_get_column_role(row_get_cell(names, column))]++;
    size_t n_ids = role_counts[ROLE_BASKET] + role_counts[ROLE_ID];
    if (role_counts[ROLE_NUMBERED_ITEM] > 0)
        return n_ids <= 1 && role_counts[ROLE_NUMBERED_ITEM] + n_ids == width ? LAYOUT_BASKETS
                                                                              : LAYOUT_UNKNOWN;
    /* If the sequence and time columns leave one column, that column contains the items. */
    if (source_option_get_string(spec, SETTING_SEQUENCE_COLUMN) != nullptr &&
        width == 2 + g_strv_length((GStrv)source_option_get_list(spec, SETTING_TIME_COLUMN)))
        return LAYOUT_LONG;
    if (role_counts[ROLE_ITEM] != 1)
        return LAYOUT_UNKNOWN;
    if (width == 1)
        return LAYOUT_BASKETS;
    bool has_basket = table_layout_has_basket_option(spec) || role_counts[ROLE_BASKET] == 1 ||
                      (width == 2 && n_ids == 1);
    return has_basket ? LAYOUT_LONG : LAYOUT_UNKNOWN;
}

bool table_layout_set_unknown_error(GError **error)
{
    return error_set(error, ERROR_BAD_DATA,
                     "cannot detect the table layout; specify --basket-column and --item-column if "
                     "each row contains one item, or else --layout baskets, onehot or attributes");
}
