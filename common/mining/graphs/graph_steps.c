#include "common/mining/graphs/graph_steps.h"

#include "common/mining/graphs/graph_search.h"

/* The state that a site retains between graph steps. */
typedef struct {
    EdgeTypes *edge_types;   /* Set by STEP_EDGE_TYPES. */
    SiteGraphSearch *search; /* Set by STEP_ARCS. */
} GraphStepState;

void graph_steps_run(SiteData *data, void **site_state, Step *step)
{
    if (step->code == STEP_USE_EDGE_TYPES && *site_state == nullptr)
        *site_state = g_new0(GraphStepState, 1);
    GraphStepState *state = *site_state != nullptr ? *site_state : &(GraphStepState){};
    ByteReader *fields = &step->fields;
    if (step->code == STEP_USE_EDGE_TYPES && state->edge_types == nullptr) {
        state->edge_types = edge_types_new(data->snapshot, fields, step->reply, data->budget);
        if (state->edge_types != nullptr) {
            snapshot_unref(data->snapshot);
            data->snapshot = snapshot_ref(state->edge_types->frequent_items);
        }
    } else if (step->code == STEP_START_GRAPH_SEARCH && state->edge_types != nullptr) {
        graph_search_free(state->search);
        state->search =
            graph_search_new(state->edge_types, fields, step->reply, data->n_threads, data->budget);
    } else if (step->code == STEP_COUNT_ARCS && state->search != nullptr) {
        graph_search_count_arcs(state->search, fields, step->count_encoding, step->reply);
    } else if (step->code == STEP_RETAIN_ARCS && state->search != nullptr) {
        graph_search_retain_arcs(state->search, fields);
    } else if (step->code == STEP_GROW && state->search != nullptr) {
        graph_search_extend_patterns(state->search, fields, step->count_encoding, step->reply);
    } else if (step->code == STEP_COUNT_EXTENSIONS && state->search != nullptr) {
        graph_search_count_extensions(state->search, fields, step->reply);
    } else {
        byte_reader_set_failed(fields);
    }
}

void graph_steps_free_state(void *site_state)
{
    g_autofree GraphStepState *state = site_state;
    graph_search_free(state->search);
    edge_types_free(state->edge_types);
}
