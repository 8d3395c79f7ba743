#include "common/query/query_result.h"

#include "common/base/parallel.h"
#include "common/query/result_privacy.h"

QueryResult *query_result_new(const Query *query, Budget *budget)
{
    QueryResult *result = g_new0(QueryResult, 1);
    result->query = query_copy(query);
    result->budget = budget_ref(budget);
    result->payload = g_malloc0(query->type->payload_type->storage_size);
    result->is_complete = true;
    result->access_count = 1;
    result->notes = g_ptr_array_new_with_free_func(g_free);
    return result;
}

void query_result_clear_patterns(QueryResult *result)
{
    g_clear_pointer(&result->items, dictionary_free);
    result->query->type->payload_type->clear(result);
    g_clear_pointer(&result->site_counts, budget_free);
    g_clear_pointer(&result->scores, budget_free);
    g_clear_pointer(&result->values, budget_free);
    g_clear_pointer(&result->standard_errors, budget_free);
    result->is_ranked = false;
}

void query_result_free(QueryResult *result)
{
    if (result == nullptr)
        return;
    query_result_clear_patterns(result);
    for (uint32_t i = 0; i < result->n_sites; i++) {
        g_free(result->sites[i].name);
        g_free(result->sites[i].version);
        g_free(result->sites[i].missing_reason);
    }
    g_free(result->sites);
    g_free(result->payload);
    g_free(result->privacy);
    item_labels_free(result->labels);
    g_ptr_array_unref(result->notes);
    query_free(result->query);
    budget_unref(result->budget);
    g_free(result);
}

void query_result_add_note(QueryResult *result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(result->notes, g_utf8_make_valid(note, -1));
}

const char *query_result_get_label(const QueryResult *result, uint32_t item)
{
    return item_labels_find(result->labels, dictionary_get_text(result->items, item));
}

uint64_t query_result_get_size(const QueryResult *result)
{
    return result->query->type->payload_type->get_size(result);
}

bool query_result_rank(QueryResult *result, GError **error)
{
    if (!result->is_ranked)
        result->is_ranked = result->query->type->payload_type->rank(
            result, parallel_get_thread_count(result->query->threads));
    return result->is_ranked || budget_check(result->budget, error);
}

void query_result_slice_array(void *array, size_t start, size_t count, size_t element_size)
{
    if (array != nullptr)
        memmove(array, (char *)array + start * element_size, count * element_size);
}

void query_result_slice(QueryResult *result, size_t start, size_t count)
{
    query_result_slice_array(result->standard_errors, start, count, sizeof(StandardErrors));
    query_result_slice_array(result->values, start, count, sizeof *result->values);
    query_result_slice_array(result->scores, start, count, sizeof *result->scores);
    query_result_slice_array(result->site_counts, start, count, result->n_sites * sizeof(uint32_t));
    result->query->type->payload_type->slice(result, start, count);
}

const uint32_t *query_result_get_site_counts(const QueryResult *result, size_t index)
{
    return result->site_counts != nullptr ? result->site_counts + index * result->n_sites : nullptr;
}

/* Calls the optional PayloadType `method` on `result`, or evaluates to `fallback` if it is absent.
 */
#define CALL_OPTIONAL_METHOD(result, method, fallback)                                             \
    ((result)->query->type->payload_type->method != nullptr                                        \
         ? (result)->query->type->payload_type->method(result)                                     \
         : (fallback))

const struct Tree *query_result_get_itemset_tree(const QueryResult *result)
{
    return CALL_OPTIONAL_METHOD(result, get_itemset_tree, nullptr);
}

Categories *query_result_get_categories(const QueryResult *result)
{
    return CALL_OPTIONAL_METHOD(result, get_categories, nullptr);
}

Correction *query_result_get_correction(const QueryResult *result)
{
    return query_result_get_categories(result) != nullptr
               ? &query_result_get_categories(result)->correction
               : CALL_OPTIONAL_METHOD(result, get_correction, nullptr);
}

uint64_t query_result_get_legacy_test_count(const QueryResult *result)
{
    return CALL_OPTIONAL_METHOD(result, get_legacy_test_count, 0);
}

bool query_result_has_legacy_correction(const QueryResult *result)
{
    const Categories *categories = query_result_get_categories(result);
    return query_result_get_legacy_test_count(result) > 0 ||
           (categories != nullptr && categories->correction.length == 0);
}
