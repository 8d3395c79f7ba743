#include "client/commands/watches/summary.h"

#include <math.h>

#include "client/cli/diagnostics.h"
#include "client/cli/options.h"
#include "client/commands/watches/pattern_cells.h"
#include "common/base/error.h"

static DataTable *build_summary_table(const struct fm__Summary *summary, bool is_rule_query,
                                      Budget *budget)
{
    static const DataTableColumn columns[] = {{"min_count", CELL_TYPE_NUMBER},
                                              {"max_count", CELL_TYPE_NUMBER},
                                              {"min_support", CELL_TYPE_MEASURE},
                                              {"max_support", CELL_TYPE_MEASURE},
                                              {0}};
    DataTable *table = data_table_new(is_rule_query ? "rules" : "itemsets", columns, budget);
    if (is_rule_query) {
        data_table_add_column(table, "min_confidence", CELL_TYPE_MEASURE);
        data_table_add_column(table, "max_confidence", CELL_TYPE_MEASURE);
        data_table_add_column(table, "antecedent", CELL_TYPE_ITEMS);
    }
    data_table_add_column(table, is_rule_query ? "consequent" : "items", CELL_TYPE_ITEMS);
    for (int i = 0; i < summary->__sizeestimate; i++) {
        const struct fm__Estimate *estimate = &summary->estimate[i];
        data_table_add_integer(table, (uint64_t)estimate->minCount);
        data_table_add_integer(table, (uint64_t)estimate->maxCount);
        data_table_add_double(table, (double)estimate->minCount / (double)summary->baskets);
        data_table_add_double(table, (double)estimate->maxCount / (double)summary->baskets);
        if (is_rule_query) {
            data_table_add_double(
                table, estimate->minConfidence != nullptr ? *estimate->minConfidence : NAN);
            data_table_add_double(
                table, estimate->maxConfidence != nullptr ? *estimate->maxConfidence : NAN);
            pattern_cells_add_items(table, estimate->pattern, false);
        }
        pattern_cells_add_items(table, estimate->pattern, is_rule_query);
    }
    return table;
}

static void print_error_bounds(const struct fm__Summary *summary)
{
    for (int i = 0; i < summary->__sizenote; i++)
        diagnostics_print("%s", summary->note[i] != nullptr ? summary->note[i] : "");
    if (summary->sampled != nullptr)
        diagnostics_print("from a sample of %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                          " baskets; each range holds with 99%% confidence",
                          (int64_t)*summary->sampled, (int64_t)summary->baskets);
    if (summary->maxError != nullptr)
        diagnostics_print("of %" G_GINT64_FORMAT
                          " baskets; the bounds are guaranteed, and at most %" G_GINT64_FORMAT
                          " apart",
                          (int64_t)summary->baskets, (int64_t)*summary->maxError);
}

bool summary_run(const Arguments *arguments, GError **error)
{
    Query *query = arguments->query;
    if (arguments->n_operands > 0)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "a summary requires a stream, not the operand '%s'; specify --dataset NAME",
            arguments->operands[0]);
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    enum xsd__boolean uses_sample =
        soap_types_from_bool(options_get_value(arguments, "sample") != nullptr);
    struct _fm__Summarize request = {
        .dataset = soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET]),
        .query = soap_types_encode_query(session.soap, query),
        .sample = &uses_sample};
    const struct _fm__SummarizeResponse *response =
        SESSION_CALL(&session, Summarize, &request, error);
    if (response == nullptr)
        return false;
    if (response->summary == nullptr)
        return error_set(error, ERROR_PROTOCOL,
                         "malformed response from the proxy: it contains no summary");
    g_autoptr(DataTable) table = build_summary_table(
        response->summary, query->type->payload_type->has_consequent, session.budget);
    if (!session_print_table(&session, table, error))
        return false;
    print_error_bounds(response->summary);
    return true;
}

bool summary_items_run(const Arguments *arguments, GError **error)
{
    arguments->query->itemset.max_size = 1;
    return query_check(arguments->query, error) && summary_run(arguments, error);
}
