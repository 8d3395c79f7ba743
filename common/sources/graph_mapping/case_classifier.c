#include "common/sources/graph_mapping/case_classifier.h"

#include <math.h>

typedef struct {
    const BusinessCases *business_cases;
    const Mapping *mapping;
    /*
     * The values of each aggregate, indexed by master vertex if its class is master data and by
     * case otherwise.
     */
    double **totals;
    /*
     * For each master-data vertex, one plus the index of the last business case that aggregated the
     * vertex. nullptr unless a measure aggregates master data.
     */
    uint32_t *last_business_case;
    double *values; /* The values of the measures for the current case. */
} BusinessCaseEvaluator;

static const GraphMeasure *get_measure(const BusinessCaseEvaluator *evaluator, size_t index)
{
    return evaluator->mapping->measures->pdata[index];
}

static bool is_master_data_measure(const GraphMeasure *measure)
{
    return measure->class != nullptr && measure->class->kind == CLASS_MASTER_DATA;
}

/*
 * Accumulates `value` into `total` with the aggregate `kind`. NaN denotes a missing value in both
 * `value` and `total`.
 */
static inline void accumulate_value(GraphMeasureKind kind, double *total, double value)
{
    if (isnan(value))
        return;
    if (isnan(*total) || (kind == GRAPH_MEASURE_MIN && value < *total) ||
        (kind == GRAPH_MEASURE_MAX && value > *total))
        *total = value;
    else if (kind == GRAPH_MEASURE_COUNT || kind == GRAPH_MEASURE_SUM)
        *total = formula_add(*total, value);
}

/*
 * Returns the master vertex or case that `row` belongs to. A relation row belongs to the case of
 * its transactional endpoint, even if the other endpoint is missing.
 */
static uint32_t find_row_owner(const BusinessCases *business_cases, const MappingClass *class,
                               uint32_t row)
{
    const InstanceGraph *graph = business_cases->graph;
    if (class->kind == CLASS_MASTER_DATA)
        return graph->vertices[class->index][row];
    if (class->kind == CLASS_TRANSACTIONAL)
        return business_cases_find_by_vertex(business_cases, graph->vertices[class->index][row]);
    for (size_t link = class->first_link; link < class->first_link + class->n_links; link++) {
        if (business_cases_contain_vertex(business_cases, graph->link_targets[link][row]))
            return business_cases_find_by_vertex(business_cases, graph->link_targets[link][row]);
    }
    return NO_VERTEX;
}

static double *aggregate_rows_by_owner(const BusinessCaseEvaluator *evaluator, size_t index)
{
    const BusinessCases *business_cases = evaluator->business_cases;
    const MappedRows *rows = business_cases->graph->rows;
    const GraphMeasure *measure = get_measure(evaluator, index);
    const double *values = (const void *)rows->measures[index].data;
    uint32_t n_totals = is_master_data_measure(measure)
                            ? business_cases->graph->n_master_data_vertices
                            : business_cases->n_business_cases;
    double *totals = budget_alloc(rows->budget, n_totals, sizeof *totals);
    if (totals == nullptr)
        return nullptr;
    for (uint32_t i = 0; i < n_totals; i++)
        totals[i] = NAN;
    for (uint32_t row = 0; row < rows->classes[measure->class->index].n_rows; row++) {
        uint32_t owner = find_row_owner(business_cases, measure->class, row);
        if (owner != NO_VERTEX)
            accumulate_value(measure->kind, &totals[owner], values[row]);
    }
    return totals;
}

/*
 * Accumulates the measures of each master vertex of case `index` once, regardless of the number of
 * edges that lead to the vertex.
 */
static void accumulate_master_data_values(BusinessCaseEvaluator *evaluator, uint32_t index)
{
    const BusinessCases *business_cases = evaluator->business_cases;
    for (uint32_t e = business_cases->edge_offsets[index];
         e < business_cases->edge_offsets[index + 1]; e++) {
        uint32_t endpoint = MAX(business_cases->edges[e].from, business_cases->edges[e].to);
        uint32_t master_data_vertex = endpoint & ~MASTER_DATA_VERTEX_FLAG;
        if (endpoint == master_data_vertex ||
            evaluator->last_business_case[master_data_vertex] == index + 1)
            continue;
        evaluator->last_business_case[master_data_vertex] = index + 1;
        for (guint i = 0; i < evaluator->mapping->measures->len; i++) {
            if (is_master_data_measure(get_measure(evaluator, i)))
                accumulate_value(get_measure(evaluator, i)->kind, &evaluator->values[i],
                                 evaluator->totals[i][master_data_vertex]);
        }
    }
}

static uint32_t classify_business_case(BusinessCaseEvaluator *evaluator, uint32_t index)
{
    const Mapping *mapping = evaluator->mapping;
    FormulaScope scope = {.measures = evaluator->values};
    for (guint i = 0; i < mapping->measures->len; i++) {
        bool is_per_business_case =
            evaluator->totals[i] != nullptr && !is_master_data_measure(get_measure(evaluator, i));
        evaluator->values[i] = is_per_business_case ? evaluator->totals[i][index] : NAN;
    }
    if (evaluator->last_business_case != nullptr)
        accumulate_master_data_values(evaluator, index);
    for (guint i = 0; i < mapping->measures->len; i++) {
        const GraphMeasure *measure = get_measure(evaluator, i);
        if (measure->kind == GRAPH_MEASURE_DERIVED)
            evaluator->values[i] = formula_evaluate(measure->value, &scope);
        else if (isnan(evaluator->values[i]) && measure->kind != GRAPH_MEASURE_MIN &&
                 measure->kind != GRAPH_MEASURE_MAX)
            evaluator->values[i] = 0;
    }
    if (!formula_is_true(mapping->graph_filter, &scope))
        return BUSINESS_CASE_EXCLUDED;
    for (guint i = 0; i < mapping->categories->len; i++) {
        if (formula_is_true(((CategoryRule *)mapping->categories->pdata[i])->condition, &scope))
            return i;
    }
    return BUSINESS_CASE_NO_CATEGORY;
}

uint32_t *case_classifier_classify(const BusinessCases *business_cases, GError **error)
{
    const MappedRows *rows = business_cases->graph->rows;
    guint n_measures = rows->mapping->measures->len;
    g_autofree double **totals = g_new0(double *, n_measures + 1);
    g_autofree double *values = g_new0(double, n_measures + 1);
    BusinessCaseEvaluator evaluator = {business_cases, rows->mapping, totals, nullptr, values};
    for (guint i = 0; i < n_measures; i++) {
        if (get_measure(&evaluator, i)->kind != GRAPH_MEASURE_DERIVED)
            totals[i] = aggregate_rows_by_owner(&evaluator, i);
        if (is_master_data_measure(get_measure(&evaluator, i)) &&
            evaluator.last_business_case == nullptr)
            evaluator.last_business_case = budget_alloc0(
                rows->budget, business_cases->graph->n_master_data_vertices, sizeof(uint32_t));
    }
    budget_auto uint32_t *classifications =
        budget_alloc(rows->budget, business_cases->n_business_cases, sizeof *classifications);
    for (uint32_t i = 0; i < business_cases->n_business_cases && !budget_is_stopped(rows->budget);
         i++)
        classifications[i] = classify_business_case(&evaluator, i);
    for (guint i = 0; i < n_measures; i++)
        budget_free(totals[i]);
    budget_free(evaluator.last_business_case);
    return budget_check(rows->budget, error) ? g_steal_pointer(&classifications) : nullptr;
}
