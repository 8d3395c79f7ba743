#include "agent/privacy/unit_table.h"

#include "common/base/sort.h"

/* Returns the catalog index, or DICTIONARY_NONE, of each of the `items`. */
static uint32_t *map_items_to_catalog(const Dictionary *items, const Dictionary *catalog,
                                      Budget *budget)
{
    uint32_t *catalog_indexes = budget_alloc(budget, dictionary_get_size(items), sizeof(uint32_t));
    for (uint32_t item = 0; catalog_indexes != nullptr && item < dictionary_get_size(items); item++)
        catalog_indexes[item] = dictionary_find(catalog, dictionary_get_text(items, item),
                                                dictionary_get_length(items, item));
    return catalog_indexes;
}

static bool copy_baskets(UnitTable *table, const Snapshot *snapshot, const Dictionary *catalog,
                         Budget *budget)
{
    budget_auto uint32_t *catalog_indexes = map_items_to_catalog(snapshot->items, catalog, budget);
    if (catalog_indexes == nullptr)
        return false;
    size_t entry_count = 0;
    size_t *basket_start = table->basket_starts;
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        const uint32_t *snapshot_items = snapshot->parts[part].items;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            *basket_start++ = entry_count;
            for (uint32_t i = segment->starts[basket], end = segment->starts[basket + 1]; i < end;
                 i++) {
                uint32_t catalog_index = catalog_indexes[snapshot_items[segment->entries[i]]];
                table->entries[entry_count] = catalog_index;
                entry_count += catalog_index != DICTIONARY_NONE;
            }
        }
    }
    *basket_start = entry_count;
    return true;
}

static bool get_person_key(const void *person_hashes, uint32_t basket, uint32_t depth,
                           uint64_t *key)
{
    *key = ((const uint64_t *)person_hashes)[basket];
    return depth == 0;
}

/* Reorders the baskets of `table` by their `person_hashes`, and makes each person one unit. */
static bool group_by_person(UnitTable *table, const uint64_t *person_hashes, Budget *budget)
{
    uint32_t basket_count = table->unit_count;
    budget_auto uint32_t *order =
        sort_compute_permutation(basket_count, get_person_key, person_hashes, 1, budget);
    budget_auto uint32_t *old_entries = table->entries;
    budget_auto size_t *old_starts = table->basket_starts;
    table->entries = budget_alloc(budget, old_starts[basket_count], sizeof(uint32_t));
    table->basket_starts = budget_alloc0(budget, (size_t)basket_count + 1, sizeof(size_t));
    if (budget_is_stopped(budget))
        return false;
    table->unit_count = 0;
    table->has_persons = true;
    for (uint32_t i = 0; i < basket_count; i++) {
        size_t size = old_starts[order[i] + 1] - old_starts[order[i]];
        memcpy(table->entries + table->basket_starts[i], old_entries + old_starts[order[i]],
               size * sizeof(uint32_t));
        table->basket_starts[i + 1] = table->basket_starts[i] + size;
        if (i == 0 || person_hashes[order[i]] != person_hashes[order[i - 1]])
            table->unit_starts[table->unit_count++] = i;
    }
    table->unit_starts[table->unit_count] = basket_count;
    return true;
}

bool unit_table_init(UnitTable *table, const Snapshot *snapshot, const Dictionary *catalog,
                     Budget *budget)
{
    size_t start_count = (size_t)snapshot->n_baskets + 1;
    *table = (UnitTable){.entries = budget_alloc(budget, snapshot->n_entries, sizeof(uint32_t)),
                         .basket_starts = budget_alloc(budget, start_count, sizeof(size_t)),
                         .unit_starts = budget_alloc(budget, start_count, sizeof(uint32_t)),
                         .squared_norms = budget_alloc(budget, start_count, sizeof(uint64_t)),
                         .unit_count = snapshot->n_baskets,
                         .catalog_size = dictionary_get_size(catalog)};
    if (budget_is_stopped(budget) || !copy_baskets(table, snapshot, catalog, budget))
        return false;
    for (size_t unit = 0; unit < start_count; unit++)
        table->unit_starts[unit] = (uint32_t)unit;
    g_auto(Buffer) person_hashes = {.budget = budget};
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        if (segment->person_hashes != nullptr)
            buffer_append(&person_hashes, segment->person_hashes,
                          segment->n_baskets * sizeof(uint64_t));
    }
    if (person_hashes.size == 0 || budget_is_stopped(budget))
        return !budget_is_stopped(budget);
    g_assert(person_hashes.size == snapshot->n_baskets * sizeof(uint64_t));
    return group_by_person(table, (const uint64_t *)(void *)person_hashes.data, budget);
}

void unit_table_clear(UnitTable *table)
{
    budget_free(table->entries);
    budget_free(table->basket_starts);
    budget_free(table->unit_starts);
    budget_free(table->squared_norms);
}
