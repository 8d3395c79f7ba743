#include "common/api/handles.h"
#include "common/base/error.h"
#include "common/sources/memory_table.h"
#include "common/sources/site_operand.h"

/* The arguments of fedmine_dataset_add_baskets(). */
typedef struct {
    const char *const *item_names;
    size_t item_name_count;
    const uint32_t *item_indexes;
    const size_t *basket_offsets;
    size_t basket_count;
} BasketArrays;

FedmineDataset *fedmine_dataset_new(void)
{
    return g_memdup2(&(FedmineDataset){.operands = site_operands_new()}, sizeof(FedmineDataset));
}

static bool check_site_name(const FedmineDataset *dataset, const char *site, GError **error)
{
    if (site == nullptr || *site == '\0' || !g_utf8_validate(site, -1, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "a site name must be non-empty UTF-8");
    for (guint i = 0; i < dataset->operands->len; i++) {
        if (g_str_equal(g_array_index(dataset->operands, SiteOperand, i).site, site))
            return error_set(error, ERROR_BAD_REQUEST, "the dataset already has a site \"%s\"",
                             site);
    }
    return true;
}

/* Adds a site that reads either `source` or `table`. Takes ownership of `table`. */
static bool add_site(FedmineDataset *dataset, const char *site, const char *source,
                     MemoryTable *table, const char *const *options, FedmineError **error)
{
    g_autoptr(MemoryTable) owned_table = table;
    g_autoptr(SourceSpec) spec = source_spec_new();
    GError *cause = nullptr;
    if (!check_site_name(dataset, site, &cause) ||
        (table == nullptr && !source_spec_set(spec, "source", source, &cause)))
        return api_export_error(cause, nullptr, error);
    for (; options != nullptr && *options != nullptr; options += 2) {
        if (options[1] == nullptr)
            error_set(&cause, ERROR_BAD_REQUEST, "%s: the option has no value", options[0]);
        if (cause != nullptr || !source_spec_set(spec, options[0], options[1], &cause))
            return api_export_error(cause, options[0], error);
    }
    SiteOperand operand = {.site = g_strdup(site),
                           .spec = g_steal_pointer(&spec),
                           .table = g_steal_pointer(&owned_table)};
    g_array_append_val(dataset->operands, operand);
    return true;
}

bool fedmine_dataset_add_source(FedmineDataset *dataset, const char *site, const char *source,
                                const char *const *options, FedmineError **error)
{
    return add_site(dataset, site, source, nullptr, options, error);
}

bool fedmine_dataset_add_arrow_stream(FedmineDataset *dataset, const char *site,
                                      struct ArrowArrayStream *stream, const char *const *options,
                                      FedmineError **error)
{
    GError *cause = nullptr;
    MemoryTable *table = memory_table_from_stream(stream, &cause);
    return api_export_error(cause, nullptr, error) &&
           add_site(dataset, site, nullptr, table, options, error);
}

bool fedmine_dataset_add_arrow_batch(FedmineDataset *dataset, const char *site,
                                     const struct ArrowSchema *schema,
                                     const struct ArrowArray *batch, bool has_integer_names,
                                     const char *const *options, FedmineError **error)
{
    return add_site(dataset, site, nullptr,
                    memory_table_from_batch(schema, batch, has_integer_names), options, error);
}

/* Appends basket `index` of `arrays`. `item_ids` maps item indexes to the builder's ids. */
static bool append_basket(SegmentBuilder *builder, const BasketArrays *arrays, size_t index,
                          const uint32_t *item_ids, GError **error)
{
    size_t start = arrays->basket_offsets[index];
    size_t end = arrays->basket_offsets[index + 1];
    if (end < start)
        return error_set(error, ERROR_BAD_DATA,
                         "basket_offsets decreases from %zu to %zu at index %zu", start, end,
                         index + 1);
    if (!segment_builder_reserve(builder, end - start, error))
        return false;
    for (size_t i = start; i < end; i++) {
        uint32_t item_index = arrays->item_indexes[i];
        if (item_index >= arrays->item_name_count)
            return error_set(error, ERROR_BAD_DATA,
                             "item_indexes[%zu] is %u, but item_name_count is %zu", i, item_index,
                             arrays->item_name_count);
        if (item_ids[item_index] != SEGMENT_NO_ITEM)
            segment_builder_put_item(builder, item_ids[item_index]);
    }
    return segment_builder_end_basket(builder, error);
}

static Snapshot *build_snapshot(const BasketArrays *arrays, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    budget_auto uint32_t *item_ids =
        budget_alloc(budget, arrays->item_name_count, sizeof *item_ids);
    if (!budget_check(budget, error))
        return nullptr;
    for (size_t i = 0; i < arrays->item_name_count; i++) {
        const char *name = arrays->item_names[i];
        item_ids[i] = segment_builder_intern_item(builder, name, strlen(name), error);
        if (item_ids[i] == SEGMENT_INVALID_ITEM) {
            g_prefix_error(error, "item_names[%zu]: ", i);
            return nullptr;
        }
    }
    for (size_t i = 0; i < arrays->basket_count; i++) {
        if (!append_basket(builder, arrays, i, item_ids, error))
            return nullptr;
    }
    g_autoptr(Segment) segment = segment_builder_finish(builder, error);
    return segment != nullptr ? snapshot_new(&segment, 1, budget, error) : nullptr;
}

bool fedmine_dataset_add_baskets(FedmineDataset *dataset, const char *site,
                                 const char *const *item_names, size_t item_name_count,
                                 const uint32_t *item_indexes, const size_t *basket_offsets,
                                 size_t basket_count, FedmineError **error)
{
    BasketArrays basket_arrays = {item_names, item_name_count, item_indexes, basket_offsets,
                                  basket_count};
    GError *cause = nullptr;
    Snapshot *snapshot =
        check_site_name(dataset, site, &cause) ? build_snapshot(&basket_arrays, &cause) : nullptr;
    if (snapshot != nullptr)
        g_array_append_vals(dataset->operands, &(SiteOperand){g_strdup(site), .snapshot = snapshot},
                            1);
    return api_export_error(cause, nullptr, error);
}

void fedmine_dataset_set_hierarchy(FedmineDataset *dataset, const char *path)
{
    g_free(dataset->hierarchy_path);
    dataset->hierarchy_path = g_strdup(path);
}

void fedmine_dataset_free(FedmineDataset *dataset)
{
    if (dataset == nullptr)
        return;
    g_array_unref(dataset->operands);
    g_free(dataset->hierarchy_path);
    g_free(dataset);
}
