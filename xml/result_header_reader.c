#include "xml/result_header_reader.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/query/query_time.h"
#include "xml/pattern_codec.h"

/* Limits on the options, sites and notes of a result, whose memory is not charged to the budget. */
enum {
    MAX_SITES = 4096,
    MAX_HEADER_BYTES = 64 << 20,
    ENTRY_OVERHEAD_BYTES = 64,
    MAX_CONDITIONS = 1000
};

static void clear_site(void *pointer)
{
    ResultSite *site = pointer;
    g_free(site->name);
    g_free(site->version);
    g_free(site->missing_reason);
}

static bool read_root_attributes(QueryResult *result, const Tag *tag, GError **error)
{
    Correction *correction = query_result_get_correction(result);
    g_autofree char *log_corrections = tag_dup_value(tag, "log_corrections");
    if (correction != nullptr && log_corrections != nullptr &&
        !correction_parse(correction, log_corrections, result->budget, error))
        return false;
    return tag_parse_uint32(tag, "baskets", INT32_MAX, &result->baskets, error) &&
           tag_parse_uint32(tag, "min_count", UINT32_MAX, &result->min_count, error) &&
           tag_parse_bool(tag, "complete", &result->is_complete, error) &&
           tag_parse_bool(tag, "cached", &result->is_cached, error) &&
           tag_parse_uint64(tag, "access_count", INT64_MAX, &result->access_count, error) &&
           tag_parse_uint64(tag, "rounds", INT64_MAX, &result->n_rounds, error) &&
           tag_parse_uint64(tag, "wire_bytes", INT64_MAX, &result->wire_bytes, error) &&
           (!tag_has_attribute(tag, "fold_case") ||
            tag_parse_bool(tag, "fold_case", &result->is_case_folded, error));
}

bool result_header_reader_start(ResultHeaderReader *header, const Tag *tag, Budget *budget,
                                GError **error)
{
    g_autofree char *name = tag_dup_required_value(tag, "question", error);
    QueryKind query_kind = QUERY_KIND_ITEMSETS;
    if (name == nullptr || !query_kind_from_name(g_strstrip(name), &query_kind, error))
        return false;
    g_autoptr(Query) query = query_new(query_kind);
    QueryResult *result = header->result = query_result_new(query, budget);
    result->items = dictionary_new(budget);
    query->type->payload_type->init(result);
    result->is_ranked = true;
    header->sites = g_array_new(FALSE, TRUE, sizeof(ResultSite));
    g_array_set_clear_func(header->sites, clear_site);
    const PatternXmlCodec *codec = query->type->payload_type->xml_codec;
    return (codec->read_root_attributes == nullptr ||
            codec->read_root_attributes(result, tag, error)) &&
           read_root_attributes(result, tag, error);
}

void result_header_reader_clear(ResultHeaderReader *header)
{
    g_clear_pointer(&header->result, query_result_free);
    g_clear_pointer(&header->sites, g_array_unref);
}

static bool add_header_entry_size(ResultHeaderReader *header, size_t bytes, GError **error)
{
    header->used_bytes += bytes + ENTRY_OVERHEAD_BYTES;
    if (header->sites == nullptr)
        return error_set(error, ERROR_BAD_DATA,
                         "options, sites and notes must come before the patterns");
    return header->used_bytes <= MAX_HEADER_BYTES ||
           error_set(error, ERROR_BAD_DATA,
                     "the options, sites and notes exceed the limit of 64 MiB");
}

static bool read_as_of_time(const Tag *tag, ResultSite *site, GError **error)
{
    g_autofree char *text = tag_dup_required_value(tag, "as_of", error);
    g_autofree char *time = nullptr;
    return text != nullptr && save_target_parse_time(text, false, &time, error) &&
           query_time_parse(time, &site->snapshot_time_us);
}

bool result_header_reader_add_site(ResultHeaderReader *header, const Tag *tag, GError **error)
{
    if (!add_header_entry_size(header, 0, error))
        return false;
    if (header->sites->len == MAX_SITES)
        return error_set(error, ERROR_BAD_DATA, "the result exceeds the limit of %d sites",
                         MAX_SITES);
    g_array_set_size(header->sites, header->sites->len + 1);
    ResultSite *site = &g_array_index(header->sites, ResultSite, header->sites->len - 1);
    site->name = tag_dup_required_value(tag, "name", error);
    if (site->name == nullptr)
        return false;
    site->missing_reason = tag_dup_value(tag, "missing");
    site->version = site->missing_reason != nullptr ? g_strdup("")
                                                    : tag_dup_required_value(tag, "version", error);
    if (site->version == nullptr)
        return false;
    header->used_bytes +=
        strlen(site->name) +
        strlen(site->missing_reason != nullptr ? site->missing_reason : site->version);
    g_autofree char *baskets = tag_dup_value(tag, "baskets");
    site->is_masked = site->missing_reason == nullptr && baskets == nullptr;
    return site->missing_reason != nullptr ||
           ((site->is_masked ||
             tag_parse_uint32(tag, "baskets", header->result->baskets, &site->baskets, error)) &&
            read_as_of_time(tag, site, error));
}

bool result_header_reader_add_option(ResultHeaderReader *header, const char *name, const char *text,
                                     GError **error)
{
    Query *query = header->result->query;
    if (!add_header_entry_size(header, strlen(text), error))
        return false;
    if (query->conditions->len >= MAX_CONDITIONS)
        return error_set(error, ERROR_BAD_DATA, "the result exceeds the limit of %d filters",
                         MAX_CONDITIONS);
    g_autofree char *value = g_strstrip(g_strdup(text));
    const PayloadType *payload_type = query->type->payload_type;
    bool is_set = query_set_option(query, name, value, error);
    if (query->type->payload_type != payload_type) {
        /* The option has selected a variant of the pattern type; see PatternType.select_variant. */
        payload_type->clear(header->result);
        g_free(header->result->payload);
        header->result->payload = g_malloc0(query->type->payload_type->storage_size);
        query->type->payload_type->init(header->result);
    }
    return is_set;
}

bool result_header_reader_add_label(const ResultHeaderReader *header, const char *key,
                                    const char *text, GError **error)
{
    QueryResult *result = header->result;
    g_autofree char *item = item_normalize(key, strlen(key), false, error);
    g_autofree char *label =
        item != nullptr ? item_normalize(text, strlen(text), false, error) : nullptr;
    if (label == nullptr)
        return false;
    if (result->labels == nullptr)
        result->labels = item_labels_new(result->budget);
    item_labels_set(result->labels, item, label);
    return budget_check(result->budget, error);
}

bool result_header_reader_add_note(ResultHeaderReader *header, const char *text, GError **error)
{
    query_result_add_note(header->result, "%s", text);
    return add_header_entry_size(header, strlen(text), error);
}

bool result_header_reader_add_category(const ResultHeaderReader *header, const Tag *tag,
                                       GError **error)
{
    Categories *categories = query_result_get_categories(header->result);
    if (categories == nullptr)
        return error_set(error, ERROR_BAD_DATA,
                         "<category> belongs to an answer of graphs that has the attribute tests");
    g_autofree char *name = tag_dup_required_value(tag, "name", error);
    uint32_t n_graphs = 0;
    if (name == nullptr || !tag_parse_uint32(tag, "graphs", INT32_MAX, &n_graphs, error))
        return false;
    Category *new_category = categories->entries + categories->length;
    if (query_result_get_size(header->result) > 0 ||
        categories_add(categories, name, n_graphs) != new_category)
        return error_set(error, ERROR_BAD_DATA,
                         "a result may have up to %d categories, which must be nonempty, sorted by "
                         "name and precede the patterns",
                         GRAPH_MAX_CATEGORIES);
    return tag_parse_uint32(tag, "min_count", UINT32_MAX, &new_category->min_count, error);
}

bool result_header_reader_close(ResultHeaderReader *header, GError **error)
{
    QueryResult *result = header->result;
    if (header->sites == nullptr)
        return true;
    result->n_sites = header->sites->len;
    result->sites = (ResultSite *)(void *)g_array_free(g_steal_pointer(&header->sites), FALSE);
    save_target_clear(&result->query->save_target);
    uint64_t total_baskets = 0;
    bool are_all_sites_masked = !result->query->has_per_site_counts;
    for (uint32_t i = 0; i < result->n_sites; i++) {
        total_baskets += result->sites[i].baskets;
        are_all_sites_masked &= result->sites[i].is_masked;
    }
    return (result->n_sites > 0 && (are_all_sites_masked || total_baskets == result->baskets)) ||
           error_set(error, ERROR_BAD_DATA,
                     "the basket counts of the sites do not sum to the result's basket count");
}
