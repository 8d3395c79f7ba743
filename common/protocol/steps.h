/*
 * common/protocol/steps.h: the messages between the coordinator and a site.
 *
 * A step is its code followed by its fields, in the encoding of buffer.h. "Names" is a packed
 * dictionary, and "counts" is a vector packed as in count_vector.h. Every site receives the same
 * bytes.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/protocol/capabilities.h"
#include "common/query/pattern_type.h"

typedef enum {
    /*
     * Replaces each item with its group at one hierarchy level. Fields: the hierarchy and the
     * level. The step has no reply.
     */
    STEP_SET_HIERARCHY_LEVEL = 1,
    /*
     * Fields: required names, slack. Replies with the number of baskets that contain the required
     * items, then the name and count of each item whose count in those baskets exceeds the site's
     * slack.
     */
    STEP_SELECT_CANDIDATE_ITEMS,
    /*
     * Counts each listed item in the baskets that contain the required items. Fields: the required
     * item names and the item names to count.
     */
    STEP_COUNT_ITEMS,
    /*
     * Starts a search whose root is prefix class 0 of batch 0. Fields: algorithm, pattern class,
     * slack, required item names and column names. The step has no reply.
     */
    STEP_PLAN_SEARCH,
    /*
     * Fields: the new batch's number, the batches to free, then runs of tasks, each a batch number
     * and its tasks. A task is a prefix class of that batch, its TASK flags, and then:
     *
     *   TASK_RANGE     first, last
     *   TASK_LATTICE   member, the selected columns
     *   otherwise      member, the selected columns, first, last
     *
     * Each task except a lattice adds a prefix class to the new batch. The reply is the size of its
     * sparse part in eight bytes, the sparse part, and counts. A lattice adds its subsets to the
     * counts, and again with each witness. A narrow class adds a row of counts for each member. A
     * wide class adds to the sparse part, for each member, the number of columns above the site's
     * slack and a gap and count for each. In a search for maximal itemsets, every class then adds
     * its chain to the counts.
     */
    STEP_EXTEND,
    /*
     * Recounts candidates. Fields: a batch number, then rows of prefix class, member and
     * delta-encoded columns. The reply is a count vector.
     */
    STEP_RECOUNT,
    /*
     * Counts listed itemsets. Fields: item names, then itemsets as ids into those names. The reply
     * is a count vector.
     */
    STEP_COUNT_ITEMSETS,
    /*
     * Fields: item names. Replies, for each item, with the number of the item's labels, then each
     * label and its count.
     */
    STEP_GET_LABELS,
    /*
     * No fields. Replies with a histogram of basket lengths (its size, then the basket count of
     * each length from zero), then the name and count of every item.
     */
    STEP_DESCRIBE,
    /*
     * Fields: whether edges are directed, required labels, excluded labels, whether categories are
     * requested, and optionally a hierarchy and level. Items are edge types from this step on.
     * Replies with whether labels have ancestors and whether graphs have categories, then each
     * category's name and size. The reply is empty if both flags are false.
     */
    STEP_USE_EDGE_TYPES,
    /*
     * Fields: the names of the frequent edge types by ascending count, the category names, whether
     * to reply with each label's parent (see arcs.h), and whether labels are searched one at a
     * time. Starts a graph pattern search. With categories, each count becomes one count per
     * category. The reply is empty unless parents are requested.
     */
    STEP_START_GRAPH_SEARCH,
    /*
     * Field: the next label to search. Replies with the count of each arc in the graphs with that
     * label.
     */
    STEP_COUNT_ARCS,
    /*
     * Retains only the arcs that are frequent in the current label's graphs. The only field lists
     * those arcs. The step has no reply.
     */
    STEP_RETAIN_ARCS,
    /*
     * Fields: batches as in STEP_EXTEND, a range of root labels, then runs of tasks. A task is a
     * pattern, the candidate edge to add, the number of graphs that may lack a frequent candidate
     * of the extended pattern, and the pattern's frequent candidates as a list of words. Replies
     * for each task with the counts of its candidates and its memory use in KiB, which sizes the
     * next slices.
     */
    STEP_GROW,
    /*
     * Starts a plug-in's site function. The only field is the job description (see
     * common/plugins/plugin_child.h). The step has no reply.
     */
    STEP_START_PLUGIN,
    /*
     * Field: a request from the plug-in's merge function. Replies with the output of its site
     * function.
     */
    STEP_QUERY_PLUGIN,
    /*
     * Wraps every step of a private dataset. Fields: the width of the masked counts, a serial
     * number, and a step whose type has `is_maskable` set.
     * Counts are encoded as in masked_vector.h. STEP_EXTEND has no sparse
     * part: every prefix class adds its rows to the counts.
     */
    STEP_MASKED,
    /*
     * No fields. Replies with the maximum number of bytes that the site masks per job, then its
     * handshake.
     */
    STEP_HANDSHAKE,
    /*
     * Completes the handshake of a masked job. The fields are the handshakes of all sites. The
     * reply is one count, the number of baskets.
     */
    STEP_AGREE_KEYS,
    /*
     * Field: required names. Replies with a count for each catalog item, then the number of
     * baskets.
     */
    STEP_COUNT_CATALOG,
    /* Fields: catalog indexes. Replies with the names of those items. */
    STEP_GET_ITEM_NAMES,
    /* A HistoryStep and its fields; see history_steps.h. */
    STEP_HISTORY,
    /*
     * Fields: labels, as strings. Replies with the name of each item that has one of those labels.
     */
    STEP_FIND_LABELLED_ITEMS,
    /*
     * The first step of a differentially private release; see noisy_steps.h. No fields. Replies
     * with the size and the digest of the catalog.
     */
    STEP_DESCRIBE_CATALOG,
    /* Field: the total cost of the release, which the site charges to its ledger. No reply. */
    STEP_RESERVE_RHO,
    /*
     * Fields: the cost, the number of bins, and a candidate list. Replies with a noisy vector, the
     * histogram of the squared norms of the units' contributions.
     */
    STEP_NOISY_NORMS,
    /*
     * Fields: the cost, the squared clipping bound, and a candidate list unless it equals that of
     * the previous step. Replies with a noisy vector, the sum of the clipped contributions.
     */
    STEP_NOISY_COUNTS,
    /*
     * Fields: a limit in work units, then graph patterns, each a root label and a list of edges.
     * Replies with counts: for each pattern its support and the counts of every one-edge extension,
     * then a trailer; see extension_slots.h.
     */
    STEP_COUNT_EXTENSIONS,
    /*
     * Groups the baskets into sequences. Fields: the GapLimits. Replies with two counts: the number
     * of sequences, and of those that have an event with several items.
     */
    STEP_OPEN_SEQUENCES,
    /* Field: item names. Replies with the number of sequences that contain each item. */
    STEP_COUNT_SEQUENCE_ITEMS,
    /*
     * Builds the SequenceIndex. Fields: whether witnesses are counted, the maximum number of dense
     * blocks, then the list of columns, each a name and whether it is required. No reply.
     */
    STEP_PLAN_SEQUENCES,
    /*
     * Fields, repeated for each pattern: the number of extensions that it shares with the previous
     * pattern, the list of its other extensions (2 * column + kind), and the list of its candidate
     * blocks (EXTENSION_KIND_COUNT * index + kind, and four little-endian mask bytes); see
     * extension.h. Replies with the count of each candidate.
     */
    STEP_EXTEND_SEQUENCES,
    /*
     * The first step of a query with values. No fields. Replies with a sum vector (sum_vector.h)
     * whose element s is nonzero if a value has more than s decimal places.
     */
    STEP_OPEN_VALUES,
    /*
     * Fields: the value scale, the number of sites, and item names, whose indexes are the columns
     * of later steps. Replies with a sum vector: the local bound of each column.
     */
    STEP_SELECT_VALUE_ITEMS,
    /*
     * Creates the root of a search as node 0 of level 0. Fields: the maximum itemset size and the
     * root's columns. Replies with a sum vector: the ColumnTotals of each of those columns.
     */
    STEP_START_VALUE_SEARCH,
    /*
     * Fields: a level, the minimum value, the total number of baskets, then pairs of a node of that
     * level and one of its columns. Replies for each pair with the list of later columns whose
     * local bound reaches the site's share of the minimum value.
     */
    STEP_PROPOSE_VALUE_COLUMNS,
    /*
     * Replaces the nodes below a level. Fields: the level, then for each new node its parent in
     * that level, the parent's column plus one (zero to keep the prefix), and the list of retained
     * columns. Replies with a sum vector: the ColumnTotals of each retained column.
     */
    STEP_PROJECT_VALUES,
    /* Fields: itemsets, as lists of columns. Replies with a sum vector: each itemset's value. */
    STEP_SUM_VALUES,
    /*
     * Fields: the start of a range of encoded times, and the base-2 logarithm of the bin width.
     * Replies with a histogram of the times of the baskets that have at least two items.
     */
    STEP_COUNT_BASKET_TIMES,
    /*
     * Restricts later steps to the training baskets. Fields: the HoldoutSpec. Replies with two
     * counts: the numbers of training baskets and of test baskets.
     */
    STEP_SPLIT_BASKETS,
    /*
     * Fields: the numbers of items to recommend and to hide, and a ScoringModel. Replies with
     * counts of test baskets; see evaluation_steps.h.
     */
    STEP_SCORE_HOLDOUT,
} StepCode;

/* Identifies the module to which a SiteJob dispatches a step. */
typedef enum {
    HANDLER_NONE,
    HANDLER_METADATA,
    HANDLER_ITEMSETS,
    HANDLER_PATTERN_TYPE, /* PatternType.run_step of StepType.owner. */
    HANDLER_HISTORY,
    HANDLER_PLUGIN,
} StepHandlerKind;

/* How the agent of a distributed dataset computes a step's reply from those of its workers. */
typedef enum {
    REDUCE_UNSUPPORTED,
    REDUCE_NO_REPLY,    /* The step has no reply. Workers execute it before their next task. */
    REDUCE_LOCAL,       /* The agent computes the reply locally, without its workers. */
    REDUCE_COUNTS,      /* The reply is the element-wise sum of the workers' count vectors. */
    REDUCE_ITEM_COUNTS, /* REDUCE_LOCAL if the stored item counts apply, otherwise REDUCE_COUNTS. */
    REDUCE_CANDIDATE_ITEMS, /* Sums counts by item name, then applies the site's slack. */
    REDUCE_PLAN,            /* REDUCE_NO_REPLY, with the site's slack divided among the buckets. */
    REDUCE_CANDIDATES,      /* Merges sparse rows, and recounts the incomplete candidates. */
    REDUCE_DESCRIPTION,     /* Sums length histograms and item counts. */
    /*
     * Combines the flags in the workers' STEP_USE_EDGE_TYPES replies, and sums the category sizes.
     */
    REDUCE_GRAPH_PROPERTIES,
    REDUCE_LABEL_PARENTS, /* Merges the label-to-parent mappings in the workers' replies. */
    REDUCE_VALUE_SUMS,    /* The reply consists of sums of values, which workers do not store. */
} StepReduction;

/* The properties of one step code, as returned by step_get_type(). */
typedef struct {
    const char *name;
    StepHandlerKind handler;
    StepReduction reduction;
    /*
     * Whether the step changes the meaning of later steps, so that no other step may run
     * concurrently.
     */
    bool is_exclusive;
    bool is_maskable; /* Whether a private dataset allows the step inside a STEP_MASKED. */
    /* Whether the step replaces the dataset's items with other items, such as hierarchy groups. */
    bool remaps_items;
    /*
     * If the step's tasks read batches, the code of the step that creates those batches; otherwise
     * zero.
     */
    StepCode batch_creating_step;
    const char
        *required_operation; /* An operation that the site's policy must allow, or nullptr. */
    QueryKind owner;         /* The pattern type that executes a HANDLER_PATTERN_TYPE step. */
    Capability required_capability; /* round_run() fails if a site lacks this capability. */
} StepType;

/* Returns the type of step `code`. An unknown code has a type that no executor supports. */
const StepType *step_get_type(uint64_t code);

/*
 * A handshake is a site's name followed by this many bytes: a nonce, and the digests of its member
 * list and catalog.
 */
enum { STEP_HANDSHAKE_BYTES = 96 };

/*
 * The maximum size of an itemset in STEP_COUNT_ITEMSETS. Counting an itemset uses one stack frame
 * per item.
 */
enum { STEP_MAX_ITEMSET_SIZE = 10000 };

enum {
    TASK_RANGE = 1, /* The task is a range of members of the root prefix class. */
    TASK_LATTICE = 2,
    TASK_DEEP = 4,
    /*
     * The multiplier with which the task flags encode the number of trailing witness columns of a
     * TASK_LATTICE task.
     */
    TASK_WITNESS = 8,
};

/*
 * The total count that the sites may omit from their proposals. Each site omits counts up to its
 * share of `total_slack`, which is below the threshold, so every frequent pattern is proposed by at
 * least one site.
 */
typedef struct {
    uint32_t total_slack, n_baskets, n_sites;
} Slack;

Slack slack_compute(uint32_t min_count, uint32_t n_baskets, uint32_t n_sites);
uint32_t slack_get_site_allocation(Slack slack, uint64_t n_site_baskets);
void slack_pack(Slack slack, Buffer *out);
Slack slack_unpack(ByteReader *in);
