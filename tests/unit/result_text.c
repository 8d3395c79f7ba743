#include "tests/unit/result_text.h"

#include "common/query/itemset_storage.h"

void result_text_append_rule_counts(GString *out, const Query *query, const RuleCounts *counts)
{
    g_string_append_printf(out, "(%u of %u and %u in %u)", counts->joint_count, counts->antecedent,
                           counts->consequent, counts->baskets);
    if (query->measures >> MEASURE_ADJUSTED_P & 1)
        g_string_append_printf(out, " times e^%.9f", counts->log_correction);
}

void result_text_append_contrast(GString *out, Contrast contrast)
{
    g_string_append_printf(out, " s%u %g %g %g", contrast.site, contrast.site_support,
                           contrast.other_sites_support, contrast.chi_square);
}

static void append_itemset(GString *out, const QueryResult *result, Itemset set)
{
    for (uint32_t i = 0; i < set.size; i++)
        g_string_append_c(g_string_append(out, dictionary_get_text(result->items, set.items[i])),
                          ' ');
}

char *result_text_format(const QueryResult *result)
{
    GString *out = g_string_new(nullptr);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        if (query_result_has_consequent(result)) {
            Rule rule = query_result_get_rule(result, i);
            append_itemset(out, result, rule.antecedent);
            append_itemset(g_string_append(out, "=> "), result, rule.consequent);
            result_text_append_rule_counts(out, result->query, &rule.counts);
        } else {
            append_itemset(out, result, query_result_get_itemset(result, i));
            g_string_append_printf(out, "(%u)", query_result_get_itemset(result, i).count);
        }
        if (result->query->type->id == QUERY_KIND_CONTRAST)
            result_text_append_contrast(out, result->query->type->get_contrast(result, i));
        for (uint32_t site = 0; result->query->has_per_site_counts && site < result->n_sites;
             site++)
            g_string_append_printf(out, " %u", query_result_get_site_counts(result, i)[site]);
        g_string_append_c(out, '\n');
    }
    return g_string_free(out, FALSE);
}
