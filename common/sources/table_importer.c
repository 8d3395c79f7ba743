#include "common/sources/table_importer.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/protocol/site.h"
#include "common/sources/amount_parser.h"
#include "common/sources/event_parser.h"
#include "common/sources/export_artifacts.h"
#include "common/sources/row_cleaner.h"
#include "common/sources/row_items.h"
#include "common/sources/split_sequences.h"

enum {
    MAX_SITES = 10000,
    /*
     * The number of incremental reads whose rows remain separate segments, so that the earlier
     * segments are neither copied nor compared with a retained version.
     */
    MAX_INCREMENTAL_SEGMENTS = 32,
};

static const char *const skipped_row_warnings[N_SKIP_REASONS] = {
    [SKIP_FILTERED] = "did not pass the row filters",
    [SKIP_NO_BASKET] = "had no basket id; skipped",
    [SKIP_NO_SITE] = "had no site; skipped",
    [SKIP_NO_PERSON] = "had no person id; skipped",
    [SKIP_TITLE] = "preceded the table; skipped",
    [SKIP_COMMENT] = "contained a comment; skipped",
    [SKIP_TOTAL] = "contained a total; skipped",
    [SKIP_HEADER] = "repeated the header; skipped",
    [SKIP_EMPTY] = "had only empty cells; skipped",
    [SKIP_ZERO] = "had only measures of zero; skipped",
    [SKIP_NEGATIVE] = "had a negative quantity, which is not counted as an item",
    [SKIP_NO_TIME] = "had no time; a basket without one matches no time range",
    [SKIP_INCOMPLETE_EVENT] = "had no sequence id or no time; skipped",
    [SKIP_NO_SEQUENCE] = "had no sequence id; a basket without one is in no sequence",
    [SKIP_NO_VALUE] = "had an empty value column; the item was counted with a value of zero",
    [SKIP_MISSING_VALUE] = "marked a missing value; treated as empty",
};

typedef struct {
    char *name;                  /* The site name, or nullptr if all rows belong to one site. */
    BasketGrouper *open_grouper; /* The grouper that receives new rows, or nullptr. */
    GPtrArray *closed_groupers;  /* Array of closed BasketGrouper pointers. */
    bool has_snapshot;           /* Whether a snapshot has been built from `closed_groupers`. */
} SiteRows;

struct TableImporter {
    const TablePlan *plan;
    ReadContext *read_context;
    RowItems items;
    RowCleaner *cleaner; /* Optional. */
    /* True if each row has only a basket id and an item to process, which enables the fast path. */
    bool has_only_id_and_item;
    char *selected_site;
    GPtrArray *sites;
    GHashTable *sites_by_name;
    /*
     * The last row's unnormalized site cell, cached because the rows of one site are usually
     * adjacent.
     */
    GString *last_site_cell;
    char *last_site_name;
    SiteRows *last_site;
    /* The item id plus one for each TypedCell `dictionary_code`, or zero if it is not cached. */
    uint32_t *items_by_code;
    size_t n_codes, codes_capacity;
    Buffer joined_cells, event_id;
    EventParser event_parser;
    AmountParser amount_parser;
    /*
     * The number of skipped rows for each SkipReason, excluding the rows counted in
     * `skip_counts_by_site`.
     */
    uint64_t skip_counts[N_SKIP_REASONS];
    /* Maps a site name to N_SKIP_REASONS counters. The map is empty unless the table is split by
     * site. */
    GHashTable *skip_counts_by_site;
};

static void free_site(void *data)
{
    SiteRows *site = data;
    g_free(site->name);
    basket_grouper_free(site->open_grouper);
    g_ptr_array_unref(site->closed_groupers);
    g_free(site);
}

static SiteRows *find_site(TableImporter *table, const char *name, GError **error)
{
    if (table->plan->site_column == NO_COLUMN && table->sites->len > 0)
        return table->sites->pdata[0];
    SiteRows *site = name != nullptr ? g_hash_table_lookup(table->sites_by_name, name) : nullptr;
    if (site != nullptr)
        return site;
    if (table->sites->len == MAX_SITES) {
        error_set(error, ERROR_BAD_DATA, "site-column exceeds the limit of %d values", MAX_SITES);
        return nullptr;
    }
    site = g_new(SiteRows, 1);
    *site = (SiteRows){g_strdup(name), nullptr,
                       g_ptr_array_new_with_free_func((GDestroyNotify)basket_grouper_free), false};
    g_ptr_array_add(table->sites, site);
    if (name != nullptr)
        g_hash_table_insert(table->sites_by_name, site->name, site);
    return site;
}

TableImporter *table_importer_new(const TablePlan *plan, ReadContext *read_context)
{
    TableImporter *table = g_new0(TableImporter, 1);
    const char *selected_site = source_option_get_string(read_context->spec, SETTING_SITE_VALUE);
    table->plan = plan;
    table->read_context = read_context;
    table->items = (RowItems){
        .plan = plan,
        .separator = source_option_get_string(read_context->spec, SETTING_ITEM_SEPARATOR),
        .value_format = {.decimal_mark = plan->decimal_mark,
                         .date_style = {.order = read_context->date_order}},
        .scratch = {.budget = read_context->budget},
        .column_sums = plan->layout == LAYOUT_ONEHOT ? g_new0(double, plan->n_items + 1) : nullptr,
        .list_element = {.budget = read_context->budget}};
    table->cleaner = row_cleaner_new(plan, read_context->budget);
    table->has_only_id_and_item = plan->layout == LAYOUT_LONG && plan->n_basket_columns == 1 &&
                                  plan->n_time_columns == 0 && plan->label_column == NO_COLUMN &&
                                  plan->site_column == NO_COLUMN && plan->value_column_count == 0 &&
                                  plan->person_column == NO_COLUMN && plan->filters->len == 0 &&
                                  table->items.separator == nullptr && table->cleaner == nullptr &&
                                  !plan->has_quantities && !plan->items[0].has_lists &&
                                  plan->items[0].type.array_delimiter == '\0';
    table->joined_cells.budget = table->event_id.budget = read_context->budget;
    table->sites = g_ptr_array_new_with_free_func(free_site);
    table->sites_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    table->skip_counts_by_site = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    table->last_site_cell = g_string_new(nullptr);
    table->last_site_name = g_strdup("");
    table->event_parser =
        event_parser_create(read_context->spec, plan->sequence_column != NO_COLUMN);
    if (selected_site != nullptr)
        table->selected_site = item_normalize(selected_site, strlen(selected_site), false, nullptr);
    if (selected_site != nullptr && table->selected_site == nullptr)
        table->selected_site = g_strdup(selected_site);
    if (plan->site_column == NO_COLUMN || selected_site != nullptr)
        table->last_site = find_site(table, table->selected_site, nullptr);
    return table;
}

void table_importer_free(TableImporter *table)
{
    if (table == nullptr)
        return;
    buffer_clear(&table->items.scratch);
    buffer_clear(&table->items.list_element);
    g_free(table->items.column_sums);
    row_cleaner_free(table->cleaner);
    buffer_clear(&table->joined_cells);
    budget_free(table->items_by_code);
    g_hash_table_unref(table->sites_by_name);
    g_hash_table_unref(table->skip_counts_by_site);
    g_ptr_array_unref(table->sites);
    g_string_free(table->last_site_cell, true);
    buffer_clear(&table->event_id);
    event_parser_clear(&table->event_parser);
    g_free(table->last_site_name);
    g_free(table->selected_site);
    g_free(table);
}

static bool is_split_by_site(const TableImporter *table)
{
    return table->plan->site_column != NO_COLUMN && table->selected_site == nullptr;
}

/* Returns the N_SKIP_REASONS counters for the rows whose site column has the value `site_name`. */
static uint64_t *get_skip_counts(TableImporter *table, const char *site_name)
{
    if (!is_split_by_site(table) || *site_name == '\0')
        return table->skip_counts;
    uint64_t *counts = g_hash_table_lookup(table->skip_counts_by_site, site_name);
    if (counts == nullptr && g_hash_table_size(table->skip_counts_by_site) < MAX_SITES) {
        counts = g_new0(uint64_t, N_SKIP_REASONS);
        g_hash_table_insert(table->skip_counts_by_site, g_strdup(site_name), counts);
    }
    return counts != nullptr ? counts : table->skip_counts;
}

static bool skip_row(TableImporter *table, SkipReason reason)
{
    get_skip_counts(table, table->last_site_name)[reason]++;
    return true;
}

static void add_skip_counts(uint64_t *sums, const uint64_t *counts)
{
    for (SkipReason reason = 0; reason < N_SKIP_REASONS; reason++)
        sums[reason] += counts[reason];
}

void table_importer_count_skipped(TableImporter *table, SkipReason reason, uint64_t count)
{
    table->skip_counts[reason] += count;
}

/* Stores `cell` in `last_value`, and returns whether `cell` differs from the previous value. */
static bool update_if_changed(GString *last_value, Cell cell)
{
    if (cell_equal(cell, (Cell){last_value->str, last_value->len}))
        return false;
    g_string_append_len(g_string_truncate(last_value, 0), cell.text, (gssize)cell.length);
    return true;
}

static bool update_site_name(TableImporter *table, Cell cell, GError **error)
{
    if (!update_if_changed(table->last_site_cell, cell))
        return true;
    g_free(table->last_site_name);
    table->last_site_name = item_normalize(cell.text, cell.length, false, error);
    table->last_site = nullptr;
    return table->last_site_name != nullptr;
}

/* Returns the cells of `columns` joined by `separator`, or an empty cell if the first is empty. */
static Cell join_cells(TableImporter *table, Row row, const size_t *columns, size_t n_columns,
                       char separator)
{
    if (n_columns == 1)
        return row_get_cell(row, columns[0]);
    table->joined_cells.size = 0;
    for (size_t i = 0; i < n_columns; i++) {
        Cell cell = row_get_cell(row, columns[i]);
        if (cell.length == 0 && i == 0)
            return cell;
        buffer_append(&table->joined_cells, &separator, i > 0 && cell.length > 0);
        buffer_append(&table->joined_cells, cell.text, cell.length);
    }
    return table->joined_cells.size > 0
               ? (Cell){(const char *)table->joined_cells.data, table->joined_cells.size}
               : cell_from_string("");
}

static bool is_missing_value(const TablePlan *plan, Cell cell)
{
    return cell.length == 0 || missing_value_is_marker(&plan->missing_value_rule, cell);
}

/* Sets `*time_us` to the time of `row`, unless the row has none. */
static bool read_time(TableImporter *table, Row row, int64_t *time_us, GError **error)
{
    const TablePlan *plan = table->plan;
    if (plan->n_time_columns == 0 ||
        is_missing_value(plan, row_get_cell(row, plan->time_columns[0])))
        return true;
    const TypedCell *timestamp = value_format_get_typed_cell(&table->items.value_format, row,
                                                             plan->time_columns[0], CELL_TIMESTAMP);
    if (timestamp != nullptr && plan->n_time_columns == 1) {
        table->event_parser.has_date = true;
        *time_us = event_parser_round_time(&table->event_parser, timestamp->time_us);
        return true;
    }
    Cell text = join_cells(table, row, plan->time_columns, plan->n_time_columns, ' ');
    if (text.length == 0 ||
        event_parser_parse_time(&table->event_parser, text, &table->items.value_format.date_style,
                                time_us, error))
        return true;
    g_prefix_error(error, "column %zu: ", plan->time_columns[0] + 1);
    return false;
}

/* Sets `*sequence_id` to the id of the sequence of `row`, unless the row has none. */
static bool read_sequence_id(TableImporter *table, Row row, uint64_t *sequence_id, GError **error)
{
    const TablePlan *plan = table->plan;
    Cell key = row_get_cell(row, plan->sequence_column);
    return plan->sequence_column == NO_COLUMN || is_missing_value(plan, key) ||
           (export_artifacts_check_id(key, error) &&
            event_parser_parse_key(&table->event_parser, key, sequence_id, error));
}

/*
 * Returns the basket id of `row`. It includes the person and the sequence, so that no basket has
 * two of either.
 */
static Cell get_basket_id(TableImporter *table, Row row, int64_t time_us)
{
    const TablePlan *plan = table->plan;
    size_t columns[PLAN_MAX_BASKET_COLUMNS + 2];
    size_t column_count = plan->n_basket_columns;
    memcpy(columns, plan->basket_columns, sizeof plan->basket_columns);
    if (plan->person_column != NO_COLUMN)
        columns[column_count++] = plan->person_column;
    if (plan->sequence_column != NO_COLUMN && !plan->has_time_in_basket_id)
        columns[column_count++] = plan->sequence_column;
    Cell id = join_cells(table, row, columns, column_count, '\0');
    if (!plan->has_time_in_basket_id)
        return id;
    /* The leading NUL prevents export_artifacts_check_id() from matching the binary time. */
    Buffer *event_id = &table->event_id;
    event_id->size = 0;
    buffer_append(event_id, "", 1);
    buffer_append(event_id, id.text, id.length);
    buffer_append(event_id, &time_us, sizeof time_us);
    return (Cell){(const char *)event_id->data, event_id->size};
}

static bool set_basket_person(Cell person, SegmentBuilder *builder, GError **error)
{
    g_autofree char *person_id = item_normalize(person.text, person.length, false, error);
    return person_id != nullptr &&
           segment_builder_set_person(builder, XXH3_64bits(person_id, strlen(person_id)), error);
}

/* Stores `time_us` and `sequence_id` in the open basket, if the table has those columns. */
static bool set_basket_event(TableImporter *table, SegmentBuilder *builder, int64_t time_us,
                             uint64_t sequence_id, GError **error)
{
    const TablePlan *plan = table->plan;
    if (plan->n_time_columns == 0)
        return true;
    if (time_us == SEGMENT_NO_TIME)
        skip_row(table, SKIP_NO_TIME);
    if (plan->sequence_column != NO_COLUMN && sequence_id == SEGMENT_NO_SEQUENCE)
        skip_row(table, SKIP_NO_SEQUENCE);
    return segment_builder_set_time(builder, time_us, error) &&
           (plan->sequence_column == NO_COLUMN ||
            segment_builder_set_sequence(builder, sequence_id, error));
}

/* Sets the value of the next item to the product of the value columns of `row`. */
static bool read_row_value(TableImporter *table, Row row, GError **error)
{
    bool is_missing = false;
    table->items.is_row_value_used = false;
    return amount_parser_parse_row(&table->amount_parser, table->plan, &table->items.value_format,
                                   row, &table->items.row_value, &is_missing, error) &&
           (!is_missing || skip_row(table, SKIP_NO_VALUE));
}

static bool add_row_to_site(TableImporter *table, Row row, GError **error)
{
    const TablePlan *plan = table->plan;
    int64_t time_us = SEGMENT_NO_TIME;
    uint64_t sequence_id = SEGMENT_NO_SEQUENCE;
    if (!read_time(table, row, &time_us, error) ||
        !read_sequence_id(table, row, &sequence_id, error))
        return false;
    if (plan->has_time_in_basket_id && time_us == SEGMENT_NO_TIME)
        return skip_row(table, SKIP_INCOMPLETE_EVENT);
    if (plan->value_column_count > 0 && !read_row_value(table, row, error))
        return false;
    if (table->last_site == nullptr &&
        (table->last_site = find_site(table, table->last_site_name, error)) == nullptr)
        return false;
    SiteRows *site = table->last_site;
    if (site->open_grouper == nullptr)
        site->open_grouper =
            basket_grouper_new(&table->read_context->rules, table->read_context->budget);
    Cell id = get_basket_id(table, row, time_us);
    if (table->joined_cells.has_failed || table->event_id.has_failed)
        return budget_check(table->joined_cells.budget, error);
    uint64_t previous_negative_count = table->items.n_negative_cells;
    if (!(plan->n_basket_columns > 0 ? basket_grouper_select_basket(site->open_grouper, id, error)
                                     : basket_grouper_start_run(site->open_grouper, error)) ||
        !row_items_add(&table->items, row, site->open_grouper->builder, error) ||
        (plan->person_column != NO_COLUMN &&
         !set_basket_person(row_get_cell(row, plan->person_column), site->open_grouper->builder,
                            error)))
        return false;
    if (table->items.n_negative_cells > previous_negative_count)
        skip_row(table, SKIP_NEGATIVE);
    if (table->items.n_missing_cells > 0)
        get_skip_counts(table, table->last_site_name)[SKIP_MISSING_VALUE] +=
            table->items.n_missing_cells;
    return set_basket_event(table, site->open_grouper->builder, time_us, sequence_id, error);
}

/* Sets `*is_match` to whether `row` passes `filter`. A marker is neither a number nor a date. */
static bool evaluate_filter(TableImporter *table, const RowFilter *filter, Row row, bool *is_match,
                            GError **error)
{
    if (row_filter_evaluate(filter, row, &table->items.value_format, is_match, error))
        return true;
    if (!missing_value_is_marker(&table->plan->missing_value_rule,
                                 row_get_cell(row, row_filter_get_column(filter))))
        return false;
    g_clear_error(error);
    *is_match = false;
    return true;
}

G_GNUC_NO_INLINE static bool add_row_slow_path(TableImporter *table, Row row, GError **error)
{
    const TablePlan *plan = table->plan;
    table->items.n_missing_cells = 0;
    if (table->cleaner != nullptr &&
        !row_cleaner_apply(table->cleaner, &row, &table->items.n_missing_cells, error))
        return false;
    if (plan->site_column != NO_COLUMN &&
        !update_site_name(table, row_get_cell(row, plan->site_column), error))
        return false;
    bool is_site_missing = plan->site_column != NO_COLUMN && *table->last_site_name == '\0';
    if (table->selected_site != nullptr && !is_site_missing &&
        strcmp(table->last_site_name, table->selected_site) != 0)
        return true;
    if (is_site_missing && table->selected_site != nullptr)
        return skip_row(table, SKIP_NO_SITE);
    for (unsigned i = 0; i < plan->filters->len; i++) {
        bool is_match = false;
        if (!evaluate_filter(table, plan->filters->pdata[i], row, &is_match, error))
            return false;
        if (!is_match)
            return skip_row(table, SKIP_FILTERED);
    }
    if (is_site_missing)
        return error_set(error, ERROR_BAD_DATA,
                         "the row has no site; fill in the site column, or exclude such rows with "
                         "--where '%zu!='",
                         plan->site_column + 1);
    for (size_t i = 0, n_na_cells = 0; i < plan->n_basket_columns; i++) {
        Cell part = row_get_cell(row, plan->basket_columns[i]);
        /*
         * "NA" is treated as a null marker only if all id columns are "NA"; otherwise it is
         * probably a region code.
         */
        if (missing_value_is_possible(part) &&
            (part.length == 0 || missing_value_is_marker(&plan->missing_value_rule, part)) &&
            (!cell_equal(part, cell_from_string("NA")) || ++n_na_cells == plan->n_basket_columns))
            return skip_row(table,
                            plan->has_time_in_basket_id ? SKIP_INCOMPLETE_EVENT : SKIP_NO_BASKET);
        if (!export_artifacts_check_id(part, error))
            return false;
    }
    if (plan->person_column != NO_COLUMN &&
        is_missing_value(plan, row_get_cell(row, plan->person_column)))
        return skip_row(table, SKIP_NO_PERSON);
    return add_row_to_site(table, row, error);
}

BasketGrouper *table_importer_get_pair_grouper(const TableImporter *table)
{
    return table->has_only_id_and_item ? table->last_site->open_grouper : nullptr;
}

bool table_importer_add_row(TableImporter *table, Row row, GError **error)
{
    const TablePlan *plan = table->plan;
    BasketGrouper *grouper = table_importer_get_pair_grouper(table);
    Cell id = row_get_cell(row, plan->basket_columns[0]);
    if (grouper == nullptr || missing_value_is_possible(id))
        return add_row_slow_path(table, row, error);
    Cell item = row_get_cell(row, plan->items[0].column);
    return basket_grouper_add_item(grouper, id, item, error);
}

static bool add_coded_item(TableImporter *table, BasketGrouper *grouper, Cell id,
                           const TypedCell *cell, GError **error)
{
    size_t code = cell->dictionary_code;
    if (code >= table->n_codes) {
        if (!budget_grow(table->read_context->budget, &table->items_by_code, &table->codes_capacity,
                         code + 1, sizeof *table->items_by_code))
            return budget_check(table->read_context->budget, error);
        memset(table->items_by_code + table->n_codes, 0,
               (code + 1 - table->n_codes) * sizeof *table->items_by_code);
        table->n_codes = code + 1;
    }
    SegmentBuilder *builder = grouper->builder;
    size_t entry_index = 0;
    if (!basket_grouper_append_entry(grouper, id, &entry_index, error))
        return false;
    if (table->items_by_code[code] == 0)
        table->items_by_code[code] =
            segment_builder_get_item_id(builder, cell->text.text, cell->text.length, error) + 1;
    builder->entries[entry_index] = table->items_by_code[code] - 1;
    return builder->entries[entry_index] != SEGMENT_INVALID_ITEM;
}

bool table_importer_add_typed_row(TableImporter *table, Row row, const TypedCell *typed_cells,
                                  GError **error)
{
    const TablePlan *plan = table->plan;
    BasketGrouper *grouper = table_importer_get_pair_grouper(table);
    if (grouper != nullptr && row.n_cells >= plan->n_columns) {
        const TypedCell *item = &typed_cells[plan->items[0].column];
        Cell id = row_get_cell(row, plan->basket_columns[0]);
        if (item->type == CELL_TEXT && item->dictionary_code != 0 && !missing_value_is_possible(id))
            return add_coded_item(table, grouper, id, item, error);
        if (item->type != CELL_LIST)
            return table_importer_add_row(table, row, error);
    }
    table->items.value_format.typed_cells = typed_cells;
    bool ok = add_row_slow_path(table, row, error);
    table->items.value_format.typed_cells = nullptr;
    return ok;
}

const double *table_importer_get_column_sums(const TableImporter *table)
{
    return table->items.column_sums;
}

void table_importer_clear_dictionary(TableImporter *table)
{
    table->n_codes = 0;
}

static bool close_grouper(SiteRows *site, GError **error)
{
    BasketGrouper *grouper = g_steal_pointer(&site->open_grouper);
    if (grouper == nullptr)
        return true;
    g_ptr_array_add(site->closed_groupers, grouper);
    return basket_grouper_close(grouper, error);
}

bool table_importer_merge(TableImporter *table, TableImporter *other_importer, GError **error)
{
    for (unsigned i = 0; i < other_importer->sites->len; i++) {
        SiteRows *source_site = other_importer->sites->pdata[i];
        SiteRows *target_site = find_site(table, source_site->name, error);
        if (target_site == nullptr || !close_grouper(target_site, error) ||
            !close_grouper(source_site, error))
            return false;
        while (source_site->closed_groupers->len > 0)
            g_ptr_array_add(target_site->closed_groupers,
                            g_ptr_array_steal_index(source_site->closed_groupers, 0));
    }
    add_skip_counts(table->skip_counts, other_importer->skip_counts);
    GHashTableIter sites;
    g_hash_table_iter_init(&sites, other_importer->skip_counts_by_site);
    for (void *name = nullptr, *counts = nullptr; g_hash_table_iter_next(&sites, &name, &counts);)
        add_skip_counts(get_skip_counts(table, name), counts);
    amount_parser_merge(&table->amount_parser, &other_importer->amount_parser);
    event_parser_merge(&table->event_parser, &other_importer->event_parser);
    date_style_merge(&table->items.value_format.date_style,
                     &other_importer->items.value_format.date_style);
    return true;
}

static Snapshot *build_site_snapshot(const TableImporter *table, SiteRows *site, GError **error)
{
    unsigned n_threads = table->read_context->threads;
    unsigned max_groupers = n_threads + (site->has_snapshot ? MAX_INCREMENTAL_SEGMENTS : 0);
    if (!close_grouper(site, error) ||
        !basket_grouper_merge(site->closed_groupers, max_groupers, n_threads, error))
        return nullptr;
    site->has_snapshot = true;
    g_autofree Segment **segments = g_new(Segment *, site->closed_groupers->len);
    for (unsigned i = 0; i < site->closed_groupers->len; i++)
        segments[i] = ((BasketGrouper *)site->closed_groupers->pdata[i])->segment;
    g_autoptr(Snapshot) snapshot =
        snapshot_new(segments, site->closed_groupers->len, table->read_context->budget, error);
    if (snapshot == nullptr || (table->plan->layout == LAYOUT_ATTRIBUTES &&
                                !row_items_check_attributes(table->plan, snapshot, error)))
        return nullptr;
    for (size_t i = 0; table->plan->layout == LAYOUT_ATTRIBUTES && i < table->plan->n_items; i++) {
        const ItemColumn *column = &table->plan->items[i];
        const char *edges = column->bins != nullptr ? column->bins->edge_list : "";
        g_ptr_array_add(snapshot->bins, g_strconcat(column->name, edges, nullptr));
    }
    return g_steal_pointer(&snapshot);
}

/*
 * Adds the skip counts of each site whose rows were all skipped to `table->skip_counts`, because
 * such a site has no snapshot in which to report the counts.
 */
static void merge_empty_site_skip_counts(TableImporter *table)
{
    GHashTableIter sites;
    g_hash_table_iter_init(&sites, table->skip_counts_by_site);
    for (void *name = nullptr, *counts = nullptr; g_hash_table_iter_next(&sites, &name, &counts);) {
        if (!g_hash_table_contains(table->sites_by_name, name))
            add_skip_counts(table->skip_counts, counts);
    }
}

/*
 * Adds a warning to `snapshot` for each nonzero counter in `counts`, which has N_SKIP_REASONS
 * counters or is nullptr.
 */
static void add_skip_notes(Snapshot *snapshot, const char *prefix, const uint64_t *counts)
{
    for (SkipReason reason = 0; counts != nullptr && reason < N_SKIP_REASONS; reason++) {
        if (counts[reason] > 0)
            g_ptr_array_add(snapshot->notes,
                            g_strdup_printf("%s%" PRIu64 " %s%s %s", prefix, counts[reason],
                                            reason == SKIP_MISSING_VALUE ? "cell" : "row",
                                            counts[reason] == 1 ? "" : "s",
                                            skipped_row_warnings[reason]));
    }
}

static void add_notes(const TableImporter *table, const char *site_name, Snapshot *snapshot)
{
    if (is_split_by_site(table)) {
        g_autofree char *prefix =
            g_strconcat(SITE_SHARED_NOTE_PREFIX, table->read_context->name, ": ", nullptr);
        add_skip_notes(snapshot, "", g_hash_table_lookup(table->skip_counts_by_site, site_name));
        add_skip_notes(snapshot, prefix, table->skip_counts);
    } else {
        add_skip_notes(snapshot, "", table->skip_counts);
    }
    if (table->selected_site != nullptr && snapshot->n_baskets == 0)
        g_ptr_array_add(snapshot->notes, g_strdup("no row has this site's site-value"));
    bool has_item_lists = false;
    for (uint32_t item = 0; snapshot->n_entries <= snapshot->n_baskets && !has_item_lists &&
                            item < dictionary_get_size(snapshot->items);
         item++)
        has_item_lists = strpbrk(dictionary_get_text(snapshot->items, item), ",;| \t") != nullptr;
    if (has_item_lists && table->sites->len == 1 && table->plan->layout <= LAYOUT_LONG)
        g_ptr_array_add(snapshot->notes, g_strdup("baskets average one item or less; if a cell "
                                                  "lists several items, specify --item-separator"));
}

/* Adds a warning to each of `parts` if the site column assigns a sequence to several sites. */
static bool add_split_sequence_notes(const TableImporter *table, const GPtrArray *parts,
                                     GError **error)
{
    size_t sequence_count = 0;
    if (table->plan->sequence_column != NO_COLUMN && parts->len > 1 &&
        !split_sequences_count(parts, table->read_context->budget, &sequence_count, error))
        return false;
    for (guint i = 0; sequence_count > 0 && i < parts->len; i++)
        g_ptr_array_add(((SourcePart *)parts->pdata[i])->snapshot->notes,
                        g_strdup_printf("%s%s: %zu sequence id%s at several sites; the rows at "
                                        "each site form a separate sequence",
                                        SITE_SHARED_NOTE_PREFIX, table->read_context->name,
                                        sequence_count,
                                        sequence_count == 1 ? " occurs" : "s occur"));
    return true;
}

static int compare_sites(const void *a, const void *b)
{
    return g_strcmp0((*(SiteRows *const *)a)->name, (*(SiteRows *const *)b)->name);
}

GPtrArray *table_importer_build_parts(TableImporter *table, GError **error)
{
    g_autoptr(GPtrArray) parts = read_context_parts_new();
    bool ok = amount_parser_check_consistency(&table->amount_parser, error) &&
              event_parser_finish(&table->event_parser, &table->items.value_format.date_style,
                                  table->read_context, error) &&
              (table->sites->len > 0 ||
               error_set(error, ERROR_BAD_DATA,
                         "cannot determine the sites: no rows remain after filtering"));
    g_ptr_array_sort(table->sites, compare_sites);
    merge_empty_site_skip_counts(table);
    for (unsigned i = 0; ok && i < table->sites->len; i++) {
        SiteRows *site = table->sites->pdata[i];
        Snapshot *snapshot = build_site_snapshot(table, site, error);
        ok = snapshot != nullptr;
        if (!ok)
            break;
        read_context_parts_add(parts, site->name, snapshot);
        export_artifacts_check_items(snapshot);
        add_notes(table, site->name, snapshot);
        event_parser_add_note(&table->event_parser, snapshot);
    }
    if (ok && add_split_sequence_notes(table, parts, error))
        return g_steal_pointer(&parts);
    g_prefix_error(error, "%s: ", table->read_context->name);
    return nullptr;
}
