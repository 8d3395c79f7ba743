/*
 * common/graph/arcs.h: the frequent edge types, each as an arc from either endpoint.
 *
 * An edge type has a name, so the rounds that find frequent items also find frequent edge types.
 * The second of two identical parallel edges is a separate type, as is the third. A pattern
 * therefore occurs wherever its vertices can be mapped, and identical edges never multiply its
 * embeddings.
 */
#pragma once

#include "common/base/dictionary.h"

#define ARC_NONE UINT32_MAX

/* The pseudo edge type of a graph in which two edges connect the same vertices. */
#define ARC_PARALLEL_NAME "parallel"

/*
 * Sets `name` to the name of an edge type. `to` is nullptr for a self-loop. For an undirected edge,
 * `from` must be the lesser label. `copy_number` starts at 1.
 */
void arc_format_type_name(GString *name, const char *from, const char *label, const char *to,
                          uint32_t copy_number);

/*
 * An edge type traversed from one endpoint. Vertex labels are ranks in ascending order of
 * frequency.
 */
typedef struct {
    uint32_t from, to;
    uint32_t label; /* The id of the edge label in ArcTable.texts. */
    uint32_t reverse_arc;
    uint32_t first_copy, next_copy;
    bool is_loop;
    bool is_reversed; /* Whether the edge points from `to` to `from`. */
} Arc;

/*
 * A vertex label and its contiguous range of arcs, in this order: ordinary edges, self-loops, and
 * then the additional copies of identical parallel edges.
 */
typedef struct {
    uint32_t text_id;
    uint32_t first_arc, first_loop_arc, first_duplicate_arc;
    /*
     * The representative of all vertex labels that have the same root in the site's label
     * hierarchy.
     */
    uint32_t root_label;
} ArcLabel;

/* Encoding of a label's parent in a site's reply. Parent label n is PARENT_INFREQUENT + 1 + n. */
enum { PARENT_UNKNOWN, PARENT_NONE, PARENT_INFREQUENT };

typedef struct {
    Dictionary *texts; /* The label strings in lexicographic order. */
    Arc *arcs;
    ArcLabel *labels;
    /*
     * For each edge type name, the arc that starts at the name's first vertex label, or ARC_NONE.
     */
    uint32_t *type_arcs;
    uint32_t n_arcs, n_labels;
    bool is_directed, has_parallel_edges;
} ArcTable;

/*
 * Builds the table from the `names` of the frequent edge types, in ascending order of frequency.
 * Returns nullptr if a name is malformed or the budget is exhausted.
 */
[[nodiscard]] ArcTable *arc_table_new(const Dictionary *names, bool is_directed, Budget *budget);
void arc_table_free(ArcTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArcTable, arc_table_free)
