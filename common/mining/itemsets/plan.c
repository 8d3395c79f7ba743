#include "common/mining/itemsets/plan.h"

#include "common/base/sort.h"

/* The roles of items, in column order. */
typedef enum {
    ROLE_LEAF,
    ROLE_MEMBER,
    ROLE_SELECTED,
    ROLE_REQUIRED,
    ROLE_WITNESS,
    ROLE_NONE
} ItemRole;

typedef struct {
    const uint8_t *roles;
    const uint32_t *counts;
} ItemRoles;

void frequent_items_clear(FrequentItems *frequent_items)
{
    dictionary_free(frequent_items->items);
    budget_free(frequent_items->counts);
}

/* Assigns `role` to the frequent items among `names`, and returns the number of those items. */
static uint32_t assign_role(const Plan *plan, const char *const *names, ItemRole role,
                            uint8_t *roles)
{
    uint32_t n_assigned_items = 0;
    for (; names != nullptr && *names != nullptr; names++) {
        uint32_t item = dictionary_find(plan->items, *names, strlen(*names));
        if (item != DICTIONARY_NONE) {
            roles[item] = (uint8_t)role;
            n_assigned_items++;
        }
    }
    return n_assigned_items;
}

static bool get_column_sort_key(const void *context, uint32_t item, uint32_t depth, uint64_t *key)
{
    const ItemRoles *item_roles = context;
    *key = depth == 0 ? (uint64_t)item_roles->roles[item] << 32 | ~item_roles->counts[item] : item;
    return depth < 2;
}

/*
 * Derives the root prefix class from a virtual parent class, in which one member represents the
 * required items.
 */
static CountingAction derive_root_class(Plan *plan, const FrequentItems *frequent_items,
                                        const uint8_t *roles, const uint32_t *order,
                                        TreeWriter *writer)
{
    uint32_t n_items = dictionary_get_size(plan->items);
    size_t capacity = (size_t)n_items + 1;
    uint32_t *array_storage = arena_alloc(&plan->arena, 5 * capacity, sizeof *array_storage);
    if (array_storage == nullptr)
        return COUNTING_DONE;
    PrefixClass parent = {
        .items = array_storage,
        .counts = memset(array_storage + capacity, 0, capacity * sizeof *array_storage)};
    Selection selection = {array_storage + 2 * capacity, array_storage + 3 * capacity, 0};
    plan->required_items = array_storage + 4 * capacity;
    for (uint32_t i = 0; i < n_items; i++) {
        uint32_t item = order[i];
        if (roles[item] == ROLE_REQUIRED)
            plan->required_items[plan->n_required_items++] = item;
        if (roles[item] == ROLE_REQUIRED || roles[item] == ROLE_NONE)
            continue;
        uint32_t column = selection.length + (roles[item] == ROLE_WITNESS);
        parent.items[column] = item;
        parent.first_member += roles[item] == ROLE_LEAF;
        parent.first_witness += roles[item] <= ROLE_SELECTED;
        selection.columns[selection.length] = column;
        selection.counts[selection.length++] = frequent_items->counts[item];
    }
    parent.counts[parent.first_witness] = frequent_items->n_baskets;
    return prefix_class_derive(plan, &parent, parent.first_witness, &selection, &plan->root,
                               &plan->arena, writer);
}

/*
 * Returns the flag of the required selector whose members have the lowest total count, which prunes
 * the most. Returns zero if the required items already satisfy every selector.
 */
static uint8_t choose_selector_flag(const SearchSelectors *selectors, const uint8_t *selector_flags,
                                    const ItemRoles *item_roles, uint32_t n_items)
{
    uint8_t best_flag = 0;
    uint64_t min_total_count = UINT64_MAX;
    for (SelectorScope scope = 0; scope < N_SELECTOR_SCOPES; scope++) {
        bool is_satisfied = selectors->required[scope] == nullptr;
        uint64_t total_count = 0;
        for (uint32_t item = 0; item < n_items && !is_satisfied; item++) {
            if ((selector_flags[item] >> scope & 1) == 0)
                continue;
            is_satisfied = item_roles->roles[item] == ROLE_REQUIRED;
            total_count += item_roles->roles[item] == ROLE_MEMBER ? item_roles->counts[item] : 0;
        }
        if (!is_satisfied && total_count < min_total_count) {
            best_flag = (uint8_t)(1 << scope);
            min_total_count = total_count;
        }
    }
    return best_flag;
}

/* Updates `roles` for the excluded selector and for one required selector of `search`. */
static void apply_selectors(Plan *plan, const SearchSpec *search, const uint32_t *counts,
                            uint8_t *roles)
{
    uint32_t n_items = dictionary_get_size(plan->items);
    budget_auto uint8_t *selector_flags =
        search_selectors_flag_items(&search->selectors, plan->items, plan->output.budget);
    uint8_t *selected_item_flags = arena_alloc(&plan->arena, (size_t)n_items + 1, 1);
    if (selector_flags == nullptr || selected_item_flags == nullptr)
        return;
    for (uint32_t item = 0; item < n_items; item++) {
        if ((selector_flags[item] & SELECTOR_FLAG_EXCLUDED) != 0)
            roles[item] = plan->has_witnesses ? ROLE_WITNESS : ROLE_NONE;
    }
    uint8_t flag = choose_selector_flag(&search->selectors, selector_flags,
                                        &(ItemRoles){roles, counts}, n_items);
    if (flag == 0 || search->core_items != nullptr)
        return;
    for (uint32_t item = 0; item < n_items; item++) {
        selected_item_flags[item] =
            roles[item] == ROLE_MEMBER && (selector_flags[item] & flag) != 0;
        roles[item] = selected_item_flags[item] ? ROLE_SELECTED : roles[item];
    }
    plan->selected_item_flags = selected_item_flags;
}

static void init_root_class(Plan *plan, const SearchSpec *search,
                            const FrequentItems *frequent_items)
{
    Budget *budget = plan->output.budget;
    uint32_t n_items = dictionary_get_size(plan->items);
    budget_auto uint8_t *roles = budget_alloc(budget, n_items, 1);
    if (roles == nullptr)
        return;
    memset(roles, search->core_items != nullptr ? ROLE_LEAF : ROLE_MEMBER, n_items);
    assign_role(plan, search->core_items, ROLE_MEMBER, roles);
    uint32_t n_required_items = assign_role(plan, search->required_items, ROLE_REQUIRED, roles);
    assign_role(plan, search->excluded_items, plan->has_witnesses ? ROLE_WITNESS : ROLE_NONE,
                roles);
    if (search_selectors_are_set(&search->selectors))
        apply_selectors(plan, search, frequent_items->counts, roles);
    for (const char *const *name = search->required_items; name != nullptr && *name != nullptr;
         name++) {
        uint32_t item = dictionary_find(plan->items, *name, strlen(*name));
        if (item == DICTIONARY_NONE || roles[item] != ROLE_REQUIRED)
            return;
        for (uint32_t other_item = 0; plan->ancestors != nullptr && other_item < n_items;
             other_item++) {
            if (roles[other_item] == ROLE_REQUIRED &&
                ancestor_table_has_group(plan->ancestors, item, other_item))
                return;
        }
    }
    if (search->kind == KIND_ALL && search->core_items == nullptr)
        plan->output.required_size = n_required_items + (plan->selected_item_flags != nullptr);

    ItemRoles item_roles = {roles, frequent_items->counts};
    budget_auto uint32_t *order =
        sort_compute_permutation(n_items, get_column_sort_key, &item_roles, 1, budget);
    if (order == nullptr || frequent_items->n_baskets < search->min_count)
        return;
    TreeWriter writer;
    tree_writer_init(&writer, &plan->output, 0);
    if (derive_root_class(plan, frequent_items, roles, order, &writer) == COUNTING_DONE)
        plan->root.n_columns = 0;
    tree_writer_flush(&writer);
    tree_writer_clear(&writer);
}

Plan *plan_new(const SearchSpec *search, FrequentItems *frequent_items, TreeSink *sink,
               Algorithm algorithm, unsigned n_threads, Budget *budget)
{
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    plan->kind = search->kind;
    plan->algorithm = algorithm;
    plan->site_count_table = search->site_count_table;
    plan->n_threads = n_threads;
    plan->has_witnesses = search->kind == KIND_CLOSED || search->kind == KIND_MAXIMAL;
    plan->items = g_steal_pointer(&frequent_items->items);
    plan->arena.budget = budget;
    plan->output =
        (TreeOutput){sink, budget, {MAX(search->sizes.min, 1), search->sizes.max}, -1, 0};
    if (search->hierarchy != nullptr)
        plan->ancestors = ancestor_table_new(search->hierarchy, plan->items, budget);
    sink->min_count = search->min_count;
    if (!budget_is_stopped(budget) && sink->begin(sink, plan->items, plan->output.sizes, n_threads))
        init_root_class(plan, search, frequent_items);
    return budget_is_stopped(budget) ? nullptr : g_steal_pointer(&plan);
}

void plan_free(Plan *plan)
{
    if (plan == nullptr)
        return;
    dictionary_free(plan->items);
    budget_free(plan->ancestors);
    arena_clear(&plan->arena);
    g_free(plan);
}
