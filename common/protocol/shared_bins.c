#include "common/protocol/shared_bins.h"

#include <string.h>

#include "common/base/error.h"

struct SharedBins {
    /* The bin entry of each column and the source that defined it, both keyed by column name. */
    GHashTable *entries, *source_names;
};

SharedBins *shared_bins_new(void)
{
    SharedBins shared_bins = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                              g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free)};
    return g_memdup2(&shared_bins, sizeof shared_bins);
}

void shared_bins_free(SharedBins *shared_bins)
{
    if (shared_bins == nullptr)
        return;
    g_hash_table_unref(shared_bins->source_names);
    g_hash_table_unref(shared_bins->entries);
    g_free(shared_bins);
}

static char *format_bin_edges(const char *source_name, const char *edges)
{
    return *edges != '\0' ? g_strdup_printf("%s has bin edges %s", source_name, edges)
                          : g_strdup_printf("%s has no bin edges", source_name);
}

bool shared_bins_add(SharedBins *shared_bins, const char *source_name, char *const *bins,
                     GError **error)
{
    for (; bins != nullptr && *bins != nullptr; bins++) {
        const char *equals_sign = strrchr(*bins, '=');
        if (equals_sign == nullptr)
            return error_set(error, ERROR_PROTOCOL, "malformed bins from %s", source_name);
        g_autofree char *column = g_strndup(*bins, (size_t)(equals_sign - *bins));
        const char *existing_entry = g_hash_table_lookup(shared_bins->entries, column);
        if (existing_entry == nullptr) {
            g_hash_table_insert(shared_bins->source_names, column, g_strdup(source_name));
            g_hash_table_insert(shared_bins->entries, g_steal_pointer(&column), g_strdup(*bins));
        } else if (strcmp(existing_entry, *bins) != 0) {
            g_autofree char *existing_description =
                format_bin_edges(g_hash_table_lookup(shared_bins->source_names, column),
                                 strrchr(existing_entry, '=') + 1);
            g_autofree char *new_description = format_bin_edges(source_name, equals_sign + 1);
            return error_set(error, ERROR_BAD_DATA,
                             "column %s requires the same bins in all sources, but %s and %s",
                             column, existing_description, new_description);
        }
    }
    return true;
}

void shared_bins_copy_entries(const SharedBins *shared_bins, GPtrArray *bins)
{
    GHashTableIter iter;
    void *entry = nullptr;
    g_hash_table_iter_init(&iter, shared_bins->entries);
    while (g_hash_table_iter_next(&iter, nullptr, &entry))
        g_ptr_array_add(bins, g_strdup(entry));
}
