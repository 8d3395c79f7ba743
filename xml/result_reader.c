#include "xml/result_reader.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "xml/result_header_reader.h"
#include "xml/result_privacy_xml.h"

struct ResultReader {
    ResultHeaderReader header;
    char *key; /* The name of the option, or the item of the label, that is being read. */
    const PatternXmlCodec *codec;
    PatternReader pattern;
    size_t n_patterns; /* The number of patterns, including the one that is being read. */
    uint32_t next_site;
    size_t site_count_capacity, score_capacity, value_capacity, standard_error_capacity;
};

/* Selects the codec of the result's payload type, which an <option> element may change. */
static void select_codec(ResultReader *reader)
{
    reader->codec = reader->header.result->query->type->payload_type->xml_codec;
    g_free(reader->pattern.codec_state);
    reader->pattern.codec_state = g_malloc0(reader->codec->state_size);
}

ResultReader *result_reader_new(const Tag *tag, Budget *budget, GError **error)
{
    g_autoptr(ResultReader) reader = g_new0(ResultReader, 1);
    if (!result_header_reader_start(&reader->header, tag, budget, error))
        return nullptr;
    reader->pattern.result = reader->header.result;
    select_codec(reader);
    return g_steal_pointer(&reader);
}

void result_reader_free(ResultReader *reader)
{
    if (reader == nullptr)
        return;
    result_header_reader_clear(&reader->header);
    g_free(reader->key);
    budget_free(reader->pattern.items);
    g_free(reader->pattern.codec_state);
    g_free(reader);
}

static bool read_value(const Tag *tag, Decimal *value, GError **error)
{
    g_autofree char *text = tag_dup_required_value(tag, "value", error);
    return text != nullptr &&
           (decimal_parse(text, strlen(g_strstrip(text)), value) ||
            error_set(error, ERROR_BAD_DATA,
                      "the attribute \"value\" must be a decimal number of at most 18 digits"));
}

static bool start_pattern(ResultReader *reader, const Tag *tag, GError **error)
{
    QueryResult *result = reader->header.result;
    if (!g_str_equal(tag->name, result->query->type->payload_type->noun))
        return error_set(error, ERROR_BAD_DATA, "a result of %s cannot contain <%s>",
                         result->query->type->name, tag->name);
    reader->pattern.counts = (RuleCounts){.baskets = result->baskets};
    reader->pattern.n_lists = reader->next_site = 0;
    if (!result_header_reader_close(&reader->header, error) ||
        !tag_parse_uint32(tag, "count", result->baskets, &reader->pattern.counts.joint_count,
                          error) ||
        !reader->codec->start_element(&reader->pattern, PART_PATTERN, tag, error))
        return false;
    size_t n_patterns = reader->n_patterns = query_result_get_size(result) + 1;
    if (result->query->has_per_site_counts)
        budget_grow(result->budget, &result->site_counts, &reader->site_count_capacity,
                    n_patterns * result->n_sites, sizeof *result->site_counts);
    if (result->query->type->has_scores &&
        budget_grow(result->budget, &result->scores, &reader->score_capacity, n_patterns,
                    sizeof *result->scores) &&
        !tag_parse_double(tag, "score", &result->scores[n_patterns - 1], error))
        return false;
    if (result->query->value.is_shown &&
        budget_grow(result->budget, &result->values, &reader->value_capacity, n_patterns,
                    sizeof *result->values) &&
        !read_value(tag, &result->values[n_patterns - 1], error))
        return false;
    if (!result_privacy_xml_read_errors(result, tag, n_patterns - 1,
                                        &reader->standard_error_capacity, error))
        return false;
    budget_check_result_count(result->budget, n_patterns, "patterns");
    return budget_check(result->budget, error);
}

static bool add_item(ResultReader *reader, const char *text, GError **error)
{
    QueryResult *result = reader->header.result;
    uint32_t id = 0;
    if (!pattern_codec_intern_item(result, text, &id, error))
        return false;
    if (budget_grow(result->budget, &reader->pattern.items, &reader->pattern.item_capacity,
                    reader->pattern.n_items + 1, sizeof *reader->pattern.items))
        reader->pattern.items[reader->pattern.n_items++] = id;
    return budget_check(result->budget, error);
}

static uint32_t *get_current_site_counts(const ResultReader *reader)
{
    return reader->header.result->site_counts +
           (reader->n_patterns - 1) * reader->header.result->n_sites;
}

static void skip_missing_sites(ResultReader *reader)
{
    const QueryResult *result = reader->header.result;
    while (reader->next_site < result->n_sites &&
           result->sites[reader->next_site].missing_reason != nullptr)
        get_current_site_counts(reader)[reader->next_site++] = 0;
}

static bool start_site_count(ResultReader *reader, const Tag *tag, GError **error)
{
    const QueryResult *result = reader->header.result;
    if (!result->query->has_per_site_counts || reader->pattern.n_lists == 0)
        return error_set(error, ERROR_BAD_DATA,
                         "<site_count> follows the items, and needs the option per-site");
    skip_missing_sites(reader);
    g_autofree char *name = tag_dup_value(tag, "site");
    return (reader->next_site < result->n_sites &&
            g_strcmp0(name, result->sites[reader->next_site].name) == 0) ||
           error_set(error, ERROR_BAD_DATA,
                     "the counts per site are not in the order of the sites");
}

static bool end_site_count(ResultReader *reader, const char *text, GError **error)
{
    g_autofree char *digits = g_strstrip(g_strdup(text));
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(digits, 10, 0,
                                    reader->header.result->sites[reader->next_site].baskets, &count,
                                    nullptr))
        return error_set(error, ERROR_BAD_DATA,
                         "a site's count must be an integer from 0 to its basket count");
    get_current_site_counts(reader)[reader->next_site++] = (uint32_t)count;
    return true;
}

static bool are_site_counts_consistent(ResultReader *reader)
{
    skip_missing_sites(reader);
    uint64_t total_count = 0;
    for (uint32_t site = 0; site < reader->next_site; site++)
        total_count += get_current_site_counts(reader)[site];
    return reader->next_site == reader->header.result->n_sites &&
           total_count == reader->pattern.counts.joint_count;
}

const GrammarRule *result_reader_find_rule(const ResultReader *reader, int parent, const char *name)
{
    static const GrammarRule pattern_rule = {.element = PART_PATTERN};
    if (parent == PART_RESULT &&
        g_ascii_strcasecmp(reader->header.result->query->type->payload_type->noun, name) == 0)
        return &pattern_rule;
    /* The element of another payload matches too, so that start_pattern() reports the mismatch. */
    for (QueryKind kind = 0; parent == PART_RESULT && kind < N_QUERY_KINDS; kind++) {
        if (g_ascii_strcasecmp(pattern_types[kind]->payload_type->noun, name) == 0)
            return &pattern_rule;
    }
    return pattern_codec_find_rule(reader->codec->grammar, parent, name);
}

bool result_reader_start(ResultReader *reader, int part, const Tag *tag, GError **error)
{
    switch (part) {
    case PART_OPTION:
    case PART_LABEL:
        g_free(reader->key);
        reader->key = tag_dup_required_value(tag, part == PART_LABEL ? "item" : "name", error);
        return reader->key != nullptr;
    case PART_SITE:
        return result_header_reader_add_site(&reader->header, tag, error);
    case PART_CATEGORY:
        return result_header_reader_add_category(&reader->header, tag, error);
    case PART_PRIVACY:
        return result_privacy_xml_read(reader->header.result, tag, error);
    case PART_PATTERN:
        return start_pattern(reader, tag, error);
    case PART_SITE_COUNT:
        return start_site_count(reader, tag, error);
    default:
        return part < PART_FIRST_CUSTOM ||
               reader->codec->start_element(&reader->pattern, part, tag, error);
    }
}

bool result_reader_end(ResultReader *reader, int part, const char *text, GError **error)
{
    switch (part) {
    case PART_OPTION:
        if (!result_header_reader_add_option(&reader->header, reader->key, text, error))
            return false;
        select_codec(reader);
        return true;
    case PART_LABEL:
        return result_header_reader_add_label(&reader->header, reader->key, text, error);
    case PART_NOTE:
        return result_header_reader_add_note(&reader->header, text, error);
    case PART_PATTERN:
        return reader->codec->end_element(&reader->pattern, part, text, error) &&
               (!reader->header.result->query->has_per_site_counts ||
                are_site_counts_consistent(reader) ||
                error_set(error, ERROR_BAD_DATA,
                          "the counts per site do not add up to the pattern's count"));
    case PART_ITEM:
        return add_item(reader, text, error);
    case PART_SITE_COUNT:
        return end_site_count(reader, text, error);
    default:
        return part < PART_FIRST_CUSTOM ||
               reader->codec->end_element(&reader->pattern, part, text, error);
    }
}

/*
 * Renumbers the items from order of appearance to lexicographic order, which QueryResult requires.
 */
static void renumber_items(QueryResult *result)
{
    g_autoptr(Dictionary) unsorted_items = g_steal_pointer(&result->items);
    budget_auto uint32_t *sorted_ids = sort_dictionary_ids(unsorted_items, result->budget);
    budget_auto uint32_t *new_item_ids =
        budget_alloc(result->budget, dictionary_get_size(unsorted_items), sizeof *new_item_ids);
    if (sorted_ids == nullptr || new_item_ids == nullptr)
        return;
    result->items = dictionary_new(result->budget);
    for (uint32_t i = 0; i < dictionary_get_size(unsorted_items); i++)
        new_item_ids[sorted_ids[i]] =
            dictionary_add(result->items, dictionary_get_text(unsorted_items, sorted_ids[i]),
                           dictionary_get_length(unsorted_items, sorted_ids[i]));
    result->query->type->payload_type->xml_codec->renumber_items(result, new_item_ids);
}

QueryResult *result_reader_finish(ResultReader *reader, GError **error)
{
    if (!result_header_reader_close(&reader->header, error))
        return nullptr;
    pattern_codec_normalize_items(reader->header.result);
    renumber_items(reader->header.result);
    return budget_check(reader->header.result->budget, error)
               ? g_steal_pointer(&reader->header.result)
               : nullptr;
}
