/*
 * common/query/pattern_type.h: the method table of one kind of query.
 *
 * Each PatternType is defined in the same module as its miner, and listed in
 * pattern_type_list.h. Other code calls these methods and tests these capability flags
 * instead of comparing QueryKind values. See docs/internals/adding-a-pattern-type.md.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/correction.h"
#include "common/query/pattern.h"
#include "common/query/pattern_type_list.h"

#define DECLARE_QUERY_KIND(query_kind, ...) query_kind,
typedef enum { PATTERN_TYPE_LIST(DECLARE_QUERY_KIND, ) N_QUERY_KINDS } QueryKind;

/* Forward declarations of the methods' parameter types, which refer back to PatternType. */
struct Categories;
struct Column;
struct ExecutionContext;
struct PatternRecord;
struct Query;
struct QueryResult;
struct SiteData;
struct Step;

/* The notations in which a ListFormatter writes a list. */
typedef enum {
    LIST_SYNTAX_TABLE,
    LIST_SYNTAX_CSV,
    LIST_SYNTAX_JSON,
    LIST_SYNTAX_XML,
    LIST_SYNTAX_CELL, /* The content of a DataTable cell of CELL_TYPE_ITEMS. */
} ListSyntax;

/*
 * The methods that store a result's patterns. Pattern types with the same kind of pattern share one
 * PayloadType.
 */
typedef struct {
    /* The XML element name of one pattern. Its plural is the JSON key of the pattern list. */
    const char *noun;
    /*
     * The supported output formats besides table, csv, json, xml and container; terminated by
     * nullptr.
     */
    const char *formats[4];
    /* The size of the struct to which QueryResult.payload points. The struct starts zeroed. */
    size_t storage_size;
    /* Whether a pattern has a consequent in its second list column, and so has rule measures. */
    bool has_consequent;
    /* Optional. Overrides `has_consequent` if only some queries produce rules. */
    bool (*is_rule_query)(const struct Query *query);
    /* The index of the list column that identifies a pattern, together with its consequent. */
    unsigned key_column_index;
    /* Whether no list column identifies a row, so that two results cannot be compared. */
    bool lacks_pattern_keys;
    /* The reader of xml/answer.xsd and the writer of fedmine.wsdl elements for one pattern. */
    const struct PatternXmlCodec *xml_codec;
    /* Initializes `result` with an empty pattern list, to which a parser can append. */
    void (*init)(struct QueryResult *result);
    void (*clear)(struct QueryResult *result);
    uint64_t (*get_size)(const struct QueryResult *result);
    /*
     * Sorts the patterns and applies Query.top. On failure, records the error in `result->budget`,
     * which cancels the job.
     */
    bool (*rank)(struct QueryResult *result, unsigned threads);
    void (*slice)(struct QueryResult *result, size_t start, size_t count);
    /*
     * Optional. Appends copies of `count` patterns of the ranked `source`, from index `start`, to
     * `result`, which has the same items. Without this method, a page requires the entire result.
     */
    bool (*append_range)(struct QueryResult *result, const struct QueryResult *source, size_t start,
                         size_t count);
    /*
     * Serializes the patterns of `result` to `out`: the encoding id, the number of patterns, and
     * the patterns.
     */
    void (*pack)(const struct QueryResult *result, Buffer *out);
    /*
     * Reads from `in` the `size` patterns that `pack` wrote in `encoding`. Sets the error flag of
     * `in` on malformed input.
     */
    void (*unpack)(struct QueryResult *result, ByteReader *in, uint64_t encoding, uint64_t size);
    /*
     * Optional. Appends to `key` a string that identifies pattern `index`, and returns the
     * pattern's count.
     */
    uint32_t (*append_key)(const struct QueryResult *result, size_t index, GString *key);

    /* Optional. These methods implement the query_result_get functions of the same names. */
    const struct Tree *(*get_itemset_tree)(const struct QueryResult *result);
    Correction *(*get_correction)(const struct QueryResult *result);
    uint64_t (*get_legacy_test_count)(const struct QueryResult *result);
    struct Categories *(*get_categories)(const struct QueryResult *result);

    /*
     * Creates the formatter of the structured lists of the ranked `result`, which are list columns
     * other than sets of items. This method is nullptr unless such a column is not COLUMN_EVENTS.
     */
    struct ListFormatter *(*new_list_formatter)(const struct QueryResult *result, ListSyntax syntax,
                                                Budget *budget);
    /* Returns the structured list `column` of pattern `index`, as fedmine_result_get_list() does.
     */
    const uint32_t *(*get_structured_list)(const struct QueryResult *result,
                                           const struct Column *column, size_t index,
                                           size_t *length);
    /* Applies columns_mark_items_used() to the structured lists of pattern `index`. */
    uint32_t (*mark_items_used)(const struct QueryResult *result, size_t index, bool *is_used);
} PayloadType;

/* The headings and column layout that the table output format uses for a pattern type. */
typedef struct {
    /* The singular name of the pattern type, as printed in the summary line. */
    const char *noun;
    const char *heading;       /* The heading of the list columns, or nullptr if there are none. */
    unsigned first_list_index; /* The index of the list column that is shown first: 0 or 1. */
    /* The text between the two list columns, or nullptr to omit the consequent. */
    const char *separator;
} TableStyle;

enum { DEFAULT_TOP_COUNT = 20, DEFAULT_RECOMMENDATION_COUNT = 10 };

typedef enum { INPUT_BASKETS, INPUT_GRAPHS, INPUT_SEQUENCES } InputDataKind;

typedef struct PatternType {
    QueryKind id;
    const char *name; /* The command name, which is also the first token of a stored query. */
    InputDataKind input;
    unsigned
        option_groups; /* The accepted groups of options: a set of the OPTIONS_ bits in query.h. */
    const PayloadType *payload_type;
    /* The number of patterns returned if the query sets neither a support threshold nor --top. */
    uint32_t default_top_count;

    /*
     * Optional. Returns the type that implements the options of `query`: this type, or a variant
     * with the same `id`, `name` and `option_groups`. query_set_option() stores it in Query.type.
     */
    const struct PatternType *(*select_variant)(const struct Query *query);
    /* Validates the combination of the type's options. Fails with ERROR_BAD_REQUEST. */
    bool (*check_query)(const struct Query *query, GError **error);
    /*
     * Runs the query, and adds the patterns, the minimum count and any notes to `result`. The
     * caller has set `result->query` and `result->sites`.
     */
    bool (*execute)(struct QueryResult *result, const struct ExecutionContext *context,
                    GError **error);
    /*
     * Optional. Executes at a site a step whose StepType.owner is this pattern type. `*state` is
     * nullptr until an exclusive step sets it, and is released with `free_site_state`.
     */
    void (*run_step)(struct SiteData *data, void **state, struct Step *step);
    GDestroyNotify free_site_state;
    /* Non-null for the pattern types that itemset_query_execute() can run on any Miner. */
    const struct ItemsetStrategy *itemset_strategy;
    /*
     * Fails with ERROR_FORBIDDEN if `result` discloses a count below `result->floor`, the minimum
     * cell size.
     */
    bool (*check_disclosure)(const struct QueryResult *result, GError **error);

    /*
     * Appends to `columns` each Column except the per-site counts, starting with the list columns.
     */
    void (*add_columns)(const struct QueryResult *result, GArray *columns);
    /*
     * Fills the members of `record` that the columns read, for pattern `index` of a ranked result.
     * A writer fetches this method once per result.
     */
    void (*load_record)(const struct QueryResult *result, size_t index,
                        struct PatternRecord *record);
    /*
     * Optional. Returns the Contrast of pattern `index`. A pattern type that implements this method
     * always computes per-site counts.
     */
    Contrast (*get_contrast)(const struct QueryResult *result, size_t index);
    TableStyle table_style;

    /* Whether the query lists the patterns to count, and has no support threshold. */
    bool has_explicit_patterns;
    /* Whether the query recommends items for a basket, and can run on saved rules. */
    bool is_recommendation;
    /* Whether the query needs Query.plugin.library, and bypasses the result cache. */
    bool uses_plugin;
    /* Whether `execute` requires ExecutionContext.side_miners, which Query.comparison defines. */
    bool compares_sides;
    /* Whether the query splits the baskets of each site, which a site with a floor rejects. */
    bool holds_out_baskets;
    bool has_scores; /* Whether results of this pattern type populate QueryResult.scores. */
    /* Whether the result can be derived from the cached itemsets of a more general query. */
    bool supports_subsumption;
    bool supports_watch;
    /*
     * Among watchable types, a higher level discloses more counts. The sites' policies evaluate a
     * job that updates several watches by the watch with the highest level.
     */
    unsigned disclosure_level;
    /* Whether the query needs only totals over all sites, and so can run on a private dataset. */
    bool allows_private_data;
    bool supports_sample, supports_lossy_counters;
} PatternType;

#define DECLARE_PATTERN_TYPE(query_kind, pattern_type, ...) extern const PatternType pattern_type;
PATTERN_TYPE_LIST(DECLARE_PATTERN_TYPE, )

/* The registry of all pattern types, indexed by PatternType.id. */
extern const PatternType *const pattern_types[N_QUERY_KINDS];
