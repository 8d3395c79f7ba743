#include "proxy/cache/key.h"

#include "common/query/query_line.h"

static bool includes_all_sites(const Dataset *dataset, GStrv names)
{
    for (guint i = 0; i < dataset->site_clients->len; i++) {
        const SiteClient *site_client = dataset->site_clients->pdata[i];
        if (!g_strv_contains((const char *const *)names, site_client->name))
            return false;
    }
    return g_strv_length(names) == dataset->site_clients->len;
}

static void normalize_query(Query *query, const Dataset *dataset)
{
    query_copy_options(query, &(Query){}, QUERY_OPTION_EXECUTION);
    ItemConstraints *const constraints[] = {&query->itemset, &query->antecedent,
                                            &query->consequent};
    for (size_t i = 0; i < G_N_ELEMENTS(constraints); i++) {
        if (constraints[i]->min_size == 1)
            constraints[i]->min_size = 0;
    }
    if (query->consequent.max_size == 1)
        query->consequent.max_size = 0;
    if (query->min_confidence.numerator == 0)
        query->min_confidence = (Fraction){0};
    if (includes_all_sites(dataset, query->sites)) {
        g_strfreev(query->sites);
        query->sites = g_new0(char *, 1);
    }
}

CacheKey *cache_key_new(const Dataset *dataset, const Query *query)
{
    Query *normalized_query = query_copy(query);
    normalize_query(normalized_query, dataset);
    GString *line = g_string_new(query->type->name);
    GString *key_group = g_string_new(dataset->name);
    GString *scope = g_string_new(nullptr);
    g_string_append(g_string_append_c(key_group, '\n'), line->str);
    g_auto(GStrv) pairs = query_get_settings(normalized_query);
    for (GStrv pair = pairs; *pair != nullptr; pair += 2) {
        size_t start = line->len;
        query_line_append_option(line, pair[0], pair[1]);
        QueryOptionFlags flags = query_get_option_flags(pair[0]);
        if ((flags & QUERY_OPTION_THRESHOLD) == 0)
            g_string_append(key_group, line->str + start);
        if ((flags & QUERY_OPTION_PATTERNS) == 0)
            g_string_append(scope, line->str + start);
    }
    CacheKey *key = g_atomic_rc_box_new(CacheKey);
    *key = (CacheKey){dataset, normalized_query, g_string_free(line, FALSE),
                      g_string_free(key_group, FALSE), g_string_free(scope, FALSE)};
    return key;
}

CacheKey *cache_key_ref(CacheKey *key)
{
    return g_atomic_rc_box_acquire(key);
}

static void key_clear(void *pointer)
{
    CacheKey *key = pointer;
    query_free(key->query);
    g_free(key->query_line);
    g_free(key->key_group);
    g_free(key->scope);
}

void cache_key_unref(CacheKey *key)
{
    if (key != nullptr)
        g_atomic_rc_box_release_full(key, key_clear);
}

static bool set_option_values(Query *query, const char *name, const char *const *items)
{
    while (items != nullptr && *items != nullptr && query_set_option(query, name, *items, nullptr))
        items++;
    return items == nullptr || *items == nullptr;
}

CacheKey *cache_key_from_search(const CacheKey *key, const SearchSpec *search)
{
    /*
     * A result at a hierarchy level is not reusable for deriving other results, because the
     * hierarchy affects more than the result's counts.
     */
    if (search->kind == KIND_GENERATORS || search->core_items != nullptr ||
        search_selectors_are_set(&search->selectors) || key->query->level != nullptr)
        return nullptr;
    g_autofree char *line =
        g_strconcat(pattern_types[QUERY_KIND_ITEMSETS]->name, key->scope, nullptr);
    g_autoptr(Query) query = query_line_parse(line, nullptr);
    if (query == nullptr || !set_option_values(query, "with", search->required_items) ||
        !set_option_values(query, "without", search->excluded_items))
        return nullptr;
    query->pattern_class = search->kind;
    query->min_count = search->min_count;
    query->itemset.min_size = MIN(search->sizes.min, INT32_MAX);
    query->itemset.max_size = search->sizes.max < INT32_MAX ? search->sizes.max : 0;
    return query_check(query, nullptr) ? cache_key_new(key->dataset, query) : nullptr;
}

/*
 * Returns whether --min-support of `query` can be relative to a subset of the data: one side of a
 * comparison, the training baskets, or a category.
 */
static bool is_support_relative_to_subset(const Query *query)
{
    return query->type->compares_sides || query->type->holds_out_baskets ||
           (query->type->payload_type->get_categories != nullptr && !query->ignores_categories);
}

bool cache_key_has_same_threshold(const CacheKey *a, const CacheKey *b, uint32_t basket_count)
{
    if (is_support_relative_to_subset(a->query) &&
        memcmp(&a->query->min_support, &b->query->min_support, sizeof(Fraction)) != 0)
        return false;
    return query_get_min_count(a->query, basket_count) ==
           query_get_min_count(b->query, basket_count);
}

void cache_key_copy_run_options(Query *stored_query, const Query *requested_query)
{
    query_copy_options(stored_query, requested_query,
                       QUERY_OPTION_THRESHOLD | QUERY_OPTION_EXECUTION);
}
