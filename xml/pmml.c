/*
 * The output conforms to the schema and to the subset that R's arules can read: numeric ids, the
 * same attributes on every rule, and only item references inside an itemset.
 */
#include "xml/pmml.h"

#include "common/formats/columns.h"
#include "common/formats/escape.h"
#include "common/formats/parallel_writer.h"
#include "common/formats/value_format.h"
#include "common/query/estimate.h"
#include "common/query/itemset_storage.h"
#include "xml/result_writer.h"

/* The measures that have a PMML attribute. None of them can be infinite or undefined. */
static const char *const measure_attributes[N_MEASURES] = {
    [MEASURE_SUPPORT] = " support=\"",  [MEASURE_CONFIDENCE] = " confidence=\"",
    [MEASURE_LIFT] = " lift=\"",        [MEASURE_LEVERAGE] = " leverage=\"",
    [MEASURE_JACCARD] = " affinity=\"",
};

typedef struct {
    const QueryResult *result;
    bool *is_item_used;
    uint64_t n_items, n_itemsets, n_rules;
    /*
     * The itemset id of each rule side. Index 2r is rule r's antecedent, and 2r+1 is its
     * consequent. Equal itemsets share an id.
     */
    uint32_t *side_ids;
    /* For each itemset id, the index in `side_ids` of the first rule side with that id. */
    size_t *first_side_indexes;
} PmmlModel;

static void pmml_model_clear(PmmlModel *model)
{
    budget_free(model->is_item_used);
    budget_free(model->side_ids);
    budget_free(model->first_side_indexes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PmmlModel, pmml_model_clear)

static Itemset get_rule_side(const QueryResult *result, size_t side)
{
    Rule rule = query_result_get_rule(result, side / 2);
    Itemset itemset = side % 2 == 0 ? rule.antecedent : rule.consequent;
    itemset.count = side % 2 == 0 ? rule.counts.antecedent : rule.counts.consequent;
    return itemset;
}

static bool assign_side_ids(PmmlModel *model)
{
    Budget *budget = model->result->budget;
    size_t n_sides = 2 * model->n_rules;
    g_autoptr(Dictionary) side_dictionary = dictionary_new(budget);
    model->side_ids = budget_alloc(budget, n_sides, sizeof *model->side_ids);
    model->first_side_indexes = budget_alloc(budget, n_sides, sizeof *model->first_side_indexes);
    for (size_t side = 0; side < n_sides && !budget_is_stopped(budget); side++) {
        Itemset itemset = get_rule_side(model->result, side);
        model->side_ids[side] = dictionary_add(side_dictionary, (const char *)itemset.items,
                                               itemset.size * sizeof(uint32_t));
        if (model->side_ids[side] == model->n_itemsets)
            model->first_side_indexes[model->n_itemsets++] = side;
    }
    return !budget_is_stopped(budget);
}

static bool pmml_model_fill(PmmlModel *model)
{
    const QueryResult *result = model->result;
    model->is_item_used = columns_find_used_items(result);
    if (model->is_item_used == nullptr)
        return false;
    for (uint32_t item = 0; item < dictionary_get_size(result->items); item++)
        model->n_items += model->is_item_used[item];
    if (!query_result_has_consequent(result)) {
        model->n_itemsets = query_result_get_size(result);
        return true;
    }
    model->n_rules = query_result_get_size(result);
    return assign_side_ids(model);
}

static void put_text(Buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

/* Appends an attribute with an integer value. `prefix` ends with the attribute's opening quote. */
static void put_integer_attribute(Buffer *out, const char *prefix, uint64_t value)
{
    char *cursor = (char *)buffer_reserve(out, strlen(prefix) + TEXT_NUMBER_BYTES + 1);
    if (cursor != nullptr)
        buffer_commit(out, mempcpy(value_format_integer(stpcpy(cursor, prefix), value), "\"", 1));
}

static void put_double_attribute(Buffer *out, const char *prefix, double value)
{
    char *cursor = (char *)buffer_reserve(out, strlen(prefix) + TEXT_NUMBER_BYTES + 1);
    if (cursor != nullptr)
        buffer_commit(out, mempcpy(value_format_double(stpcpy(cursor, prefix), value), "\"", 1));
}

static double compute_support(const QueryResult *result, uint32_t count)
{
    return result->baskets > 0 ? MIN((double)count / result->baskets, 1) : 0;
}

static void put_header(const void *context, size_t row [[maybe_unused]], Buffer *out)
{
    const PmmlModel *model = context;
    const QueryResult *result = model->result;
    Fraction confidence = result->query->min_confidence;
    put_text(out,
             RESULT_XML_DECLARATION "<PMML xmlns=\"http://www.dmg.org/PMML-4_4\" version=\"4.4\">\n"
                                    "  <Header");
    if (result->privacy != nullptr) {
        g_autofree char *description =
            g_strdup_printf(" description=\"Differentially private estimates (epsilon %g, delta "
                            "%g). The model's Extension contains their 95%% intervals.\"",
                            result->privacy->epsilon, result->privacy->delta);
        put_text(out, description);
    }
    put_text(out,
             "><Application name=\"fedmine\" version=\"" FEDMINE_VERSION "\"/></Header>\n"
             "  <DataDictionary numberOfFields=\"2\">\n"
             "    <DataField name=\"transaction\" optype=\"categorical\" dataType=\"string\"/>\n"
             "    <DataField name=\"item\" optype=\"categorical\" dataType=\"string\"/>\n"
             "  </DataDictionary>\n"
             "  <AssociationModel functionName=\"associationRules\"");
    put_integer_attribute(out, " numberOfTransactions=\"", result->baskets);
    put_double_attribute(out, "\n      minimumSupport=\"",
                         compute_support(result, result->min_count));
    put_double_attribute(out, " minimumConfidence=\"",
                         fraction_is_set(confidence) ? fraction_to_double(confidence) : 0);
    put_integer_attribute(out, "\n      numberOfItems=\"", model->n_items);
    put_integer_attribute(out, " numberOfItemsets=\"", model->n_itemsets);
    put_integer_attribute(out, " numberOfRules=\"", model->n_rules);
    put_text(out, ">\n    <MiningSchema>\n"
                  "      <MiningField name=\"transaction\" usageType=\"group\"/>\n"
                  "      <MiningField name=\"item\" usageType=\"active\"/>\n"
                  "    </MiningSchema>\n");
}

static void put_item(const void *context, size_t item, Buffer *out)
{
    const PmmlModel *model = context;
    if (!model->is_item_used[item])
        return;
    g_autoptr(GString) attributes_text = g_string_new(" value=\"");
    const char *text = dictionary_get_text(model->result->items, (uint32_t)item);
    const char *label = query_result_get_label(model->result, (uint32_t)item);
    escape_xml(attributes_text, text);
    if (model->result->labels != nullptr)
        escape_xml(g_string_append(attributes_text, "\" mappedValue=\""),
                   label != nullptr ? label : text);
    g_string_append(attributes_text, "\"/>\n");
    put_integer_attribute(out, "    <Item id=\"", item + 1);
    put_text(out, attributes_text->str);
}

static void put_itemset(const void *context, size_t id, Buffer *out)
{
    const PmmlModel *model = context;
    Itemset itemset = model->n_rules > 0
                          ? get_rule_side(model->result, model->first_side_indexes[id])
                          : query_result_get_itemset(model->result, id);
    put_integer_attribute(out, "    <Itemset id=\"", id + 1);
    put_double_attribute(out, " support=\"", compute_support(model->result, itemset.count));
    put_integer_attribute(out, " numberOfItems=\"", itemset.size);
    for (uint32_t i = 0; i < itemset.size; i++)
        put_integer_attribute(out, i > 0 ? "/><ItemRef itemRef=\"" : "><ItemRef itemRef=\"",
                              itemset.items[i] + 1);
    put_text(out, "/></Itemset>\n");
}

static void put_rule(const void *context, size_t index, Buffer *out)
{
    const PmmlModel *model = context;
    Rule rule = query_result_get_rule(model->result, index);
    put_integer_attribute(out, "    <AssociationRule id=\"", index + 1);
    put_integer_attribute(out, " antecedent=\"", model->side_ids[2 * index] + 1);
    put_integer_attribute(out, " consequent=\"", model->side_ids[2 * index + 1] + 1);
    for (Measure measure = 0; measure < N_MEASURES; measure++) {
        if (measure_attributes[measure] != nullptr && model->result->query->measures >> measure & 1)
            put_double_attribute(out, measure_attributes[measure],
                                 measure_compute(measure, &rule.counts));
    }
    put_text(out, "/>\n");
}

/* Returns true if `result` contains information that standard PMML cannot represent. */
static bool needs_extension(const QueryResult *result)
{
    bool is_extension_required =
        !result->is_complete || result->query->has_per_site_counts || result->privacy != nullptr;
    for (Measure measure = MEASURE_SUPPORT; measure < N_MEASURES; measure++)
        is_extension_required |=
            measure_attributes[measure] == nullptr && result->query->measures >> measure & 1;
    return is_extension_required;
}

static bool write_extension(const QueryResult *result, ByteSink sink, GError **error)
{
    return byte_sink_write_string(sink, "    <Extension extender=\"fedmine\" name=\"answer\">\n",
                                  error) &&
           result_writer_write_element(result, sink, error) &&
           byte_sink_write_string(sink, "    </Extension>\n", error);
}

bool pmml_write(const QueryResult *result, ByteSink sink, GError **error)
{
    g_auto(PmmlModel) model = {.result = result};
    if (!pmml_model_fill(&model))
        return budget_check(result->budget, error);
    const RowFormatter formatters[] = {put_header, put_item, put_itemset, put_rule};
    const size_t row_counts[] = {1, dictionary_get_size(result->items), model.n_itemsets,
                                 model.n_rules};
    for (size_t i = 0; i < G_N_ELEMENTS(formatters); i++) {
        ParallelWriteJob write_job = {formatters[i], &model, row_counts[i], result->query->threads,
                                      result->budget};
        if (!parallel_writer_write(&write_job, sink, error))
            return false;
    }
    return (!needs_extension(result) || write_extension(result, sink, error)) &&
           byte_sink_write_string(sink, "  </AssociationModel>\n</PMML>\n", error);
}
