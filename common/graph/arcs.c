#include "common/graph/arcs.h"

#include "common/base/sort.h"

/* Delimiters within an edge type name. These control characters cannot occur in a label. */
#define SEPARATOR "\x1f"
#define LOOP_MARKER "\x1e"

enum { FIELD_FROM, FIELD_LABEL, FIELD_TO, FIELD_COPY, N_FIELDS };

typedef struct {
    uint32_t text_ids[FIELD_COPY];
    /* The 1-based index among identical parallel edges; zero for ARC_PARALLEL_NAME. */
    uint32_t copy_number;
    /* The edge type ids of the preceding copy and of the first copy of a parallel edge. */
    uint32_t previous_copy_type, first_copy_type;
    bool is_loop;
} EdgeType;

typedef struct {
    EdgeType *types;
    uint32_t n_types;
    uint32_t *ranks; /* The rank of each vertex label, indexed by text id. */
    bool is_directed;
} ArcTableBuilder;

void arc_format_type_name(GString *name, const char *from, const char *label, const char *to,
                          uint32_t copy_number)
{
    g_string_append(g_string_assign(name, from), SEPARATOR);
    g_string_append(g_string_append(name, label), SEPARATOR);
    g_string_append(name, to != nullptr ? to : LOOP_MARKER);
    if (copy_number == 1)
        g_string_append(name, SEPARATOR "1");
    else
        g_string_append_printf(name, SEPARATOR "%u", copy_number);
}

static bool parse_edge_type(const Dictionary *names, uint32_t id, Dictionary *texts, EdgeType *type)
{
    *type = (EdgeType){.previous_copy_type = DICTIONARY_NONE, .first_copy_type = id};
    if (strcmp(dictionary_get_text(names, id), ARC_PARALLEL_NAME) == 0)
        return true;
    g_auto(GStrv) fields = g_strsplit(dictionary_get_text(names, id), SEPARATOR, -1);
    guint64 copy_number = 0;
    if (g_strv_length(fields) != N_FIELDS ||
        !g_ascii_string_to_unsigned(fields[FIELD_COPY], 10, 1, INT32_MAX, &copy_number, nullptr))
        return false;
    type->copy_number = (uint32_t)copy_number;
    type->is_loop = strcmp(fields[FIELD_TO], LOOP_MARKER) == 0;
    for (int field = FIELD_FROM; field <= FIELD_TO; field++) {
        const char *text = fields[field == FIELD_TO && type->is_loop ? FIELD_FROM : field];
        type->text_ids[field] = dictionary_add(texts, text, strlen(text));
        if (type->text_ids[field] == DICTIONARY_NONE)
            return false;
    }
    if (type->copy_number == 1)
        return true;
    g_autoptr(GString) name = g_string_new(nullptr);
    const char *to = type->is_loop ? nullptr : fields[FIELD_TO];
    arc_format_type_name(name, fields[FIELD_FROM], fields[FIELD_LABEL], to, type->copy_number - 1);
    type->previous_copy_type = dictionary_find(names, name->str, name->len);
    arc_format_type_name(name, fields[FIELD_FROM], fields[FIELD_LABEL], to, 1);
    type->first_copy_type = dictionary_find(names, name->str, name->len);
    return type->previous_copy_type != DICTIONARY_NONE && type->first_copy_type != DICTIONARY_NONE;
}

/*
 * Renumbers the label strings in lexicographic order, and ranks each vertex label by its most
 * frequent edge type.
 */
static bool rank_labels(ArcTable *table, ArcTableBuilder *builder, const Dictionary *texts,
                        Budget *budget)
{
    uint32_t n_texts = dictionary_get_size(texts);
    budget_auto uint32_t *order = sort_dictionary_ids(texts, budget);
    budget_auto uint32_t *sorted_ids = budget_alloc(budget, n_texts, sizeof *sorted_ids);
    table->labels = budget_alloc0(budget, n_texts, sizeof *table->labels);
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t i = 0; i < n_texts; i++) {
        sorted_ids[order[i]] = dictionary_add(table->texts, dictionary_get_text(texts, order[i]),
                                              dictionary_get_length(texts, order[i]));
        builder->ranks[i] = ARC_NONE;
    }
    for (uint32_t k = builder->n_types; k-- > 0 && !budget_is_stopped(budget);) {
        for (int field = FIELD_FROM; field <= FIELD_TO && builder->types[k].copy_number > 0;
             field++) {
            uint32_t text = builder->types[k].text_ids[field] =
                sorted_ids[builder->types[k].text_ids[field]];
            if (field != FIELD_LABEL && builder->ranks[text] == ARC_NONE)
                builder->ranks[text] = table->n_labels++;
        }
    }
    for (uint32_t text = 0; text < n_texts; text++) {
        if (builder->ranks[text] != ARC_NONE) {
            builder->ranks[text] = table->n_labels - 1 - builder->ranks[text];
            table->labels[builder->ranks[text]].text_id = text;
        }
    }
    return !budget_is_stopped(budget);
}

/*
 * Returns whether `endpoint` exists. Edge type k has the endpoints 2k and 2k + 1, or only 2k if the
 * type is symmetric.
 */
static bool has_endpoint(const ArcTableBuilder *builder, uint32_t endpoint)
{
    const EdgeType *type = &builder->types[endpoint / 2];
    bool is_asymmetric = !type->is_loop && (builder->is_directed ||
                                            type->text_ids[FIELD_FROM] != type->text_ids[FIELD_TO]);
    return type->copy_number > 0 && (endpoint % 2 == 0 || is_asymmetric);
}

static bool get_endpoint_sort_key(const void *context, uint32_t endpoint, uint32_t depth,
                                  uint64_t *key)
{
    const ArcTableBuilder *builder = context;
    const EdgeType *type = &builder->types[endpoint / 2];
    *key = endpoint;
    if (depth == 0 && !has_endpoint(builder, endpoint))
        *key = UINT64_MAX;
    else if (depth == 0)
        *key = (uint64_t)builder->ranks[type->text_ids[endpoint % 2 ? FIELD_TO : FIELD_FROM]] * 4 +
               (type->copy_number > 1 ? 2 : type->is_loop);
    return depth < 2;
}

static bool build_arcs(ArcTable *table, const ArcTableBuilder *builder, Budget *budget)
{
    size_t n_endpoints = 2 * (size_t)builder->n_types;
    budget_auto uint32_t *order =
        sort_compute_permutation(n_endpoints, get_endpoint_sort_key, builder, 1, budget);
    budget_auto uint32_t *ids = budget_alloc(budget, n_endpoints, sizeof *ids);
    table->arcs = budget_alloc(budget, n_endpoints, sizeof *table->arcs);
    table->type_arcs = budget_alloc(budget, builder->n_types, sizeof *table->type_arcs);
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t id = 0; id < n_endpoints; id++) {
        ids[order[id]] = has_endpoint(builder, order[id]) ? table->n_arcs++ : ARC_NONE;
        table->arcs[id].next_copy = ARC_NONE;
    }
    for (uint32_t id = 0; id < table->n_arcs; id++) {
        uint32_t endpoint = order[id];
        uint32_t side = endpoint % 2;
        const EdgeType *type = &builder->types[endpoint / 2];
        if (ids[2 * type->first_copy_type + side] == ARC_NONE)
            return false;
        Arc *arc = &table->arcs[id];
        *arc = (Arc){builder->ranks[type->text_ids[side ? FIELD_TO : FIELD_FROM]],
                     builder->ranks[type->text_ids[side ? FIELD_FROM : FIELD_TO]],
                     type->text_ids[FIELD_LABEL],
                     has_endpoint(builder, endpoint ^ 1) ? ids[endpoint ^ 1] : id,
                     ids[2 * type->first_copy_type + side],
                     arc->next_copy,
                     type->is_loop,
                     side == 1};
        if (type->copy_number > 1)
            table->arcs[ids[2 * type->previous_copy_type + side]].next_copy = id;
        ArcLabel *label = &table->labels[arc->from];
        if (id == 0 || arc[-1].from != arc->from)
            label->first_arc = label->first_loop_arc = label->first_duplicate_arc = id;
        label->first_loop_arc += type->copy_number == 1 && !type->is_loop;
        label->first_duplicate_arc += type->copy_number == 1;
    }
    for (uint32_t k = 0; k < builder->n_types; k++) {
        table->type_arcs[k] = ids[2 * (size_t)k];
        table->has_parallel_edges |= builder->types[k].copy_number == 0;
    }
    return true;
}

ArcTable *arc_table_new(const Dictionary *names, bool is_directed, Budget *budget)
{
    uint32_t n_types = dictionary_get_size(names);
    g_autoptr(ArcTable) table = g_new0(ArcTable, 1);
    g_autoptr(Dictionary) texts = dictionary_new(budget);
    budget_auto EdgeType *types = budget_alloc(budget, n_types, sizeof *types);
    budget_auto uint32_t *ranks = budget_alloc(budget, (size_t)n_types * FIELD_COPY, sizeof *ranks);
    table->texts = dictionary_new(budget);
    table->is_directed = is_directed;
    if (types == nullptr || ranks == nullptr)
        return nullptr;
    for (uint32_t id = 0; id < n_types; id++) {
        if (!parse_edge_type(names, id, texts, &types[id]))
            return nullptr;
    }
    ArcTableBuilder builder = {types, n_types, ranks, is_directed};
    return rank_labels(table, &builder, texts, budget) && build_arcs(table, &builder, budget)
               ? g_steal_pointer(&table)
               : nullptr;
}

void arc_table_free(ArcTable *table)
{
    if (table == nullptr)
        return;
    dictionary_free(table->texts);
    budget_free(table->arcs);
    budget_free(table->labels);
    budget_free(table->type_arcs);
    g_free(table);
}
