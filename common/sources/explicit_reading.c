#include "common/sources/explicit_reading.h"

#include "common/base/error.h"
#include "common/sources/table_shape.h"

bool explicit_reading_require_option(const char *source_name, const char *option_name,
                                     GError **error)
{
    return error_set(error, ERROR_BAD_REQUEST,
                     "%s: specify --%s; with differential privacy it is not inferred, because one "
                     "basket could change how all others are read",
                     source_name, option_name);
}

/* The references to columns in the options that assign roles. */
typedef struct {
    bool has_name;
    uint64_t max_position;
} ColumnReferences;

static ColumnReferences find_column_references(const SourceSpec *spec)
{
    static const SourceOptionId role_options[] = {
        SETTING_BASKET_COLUMN,   SETTING_ITEM_COLUMN,  SETTING_LABEL_COLUMN,
        SETTING_SITE_COLUMN,     SETTING_VALUE_COLUMN, SETTING_PERSON_COLUMN,
        SETTING_SEQUENCE_COLUMN, SETTING_TIME_COLUMN,  SETTING_IGNORE_COLUMN};
    ColumnReferences references = {};
    for (size_t i = 0; i < G_N_ELEMENTS(role_options); i++) {
        for (const char *const *column = source_option_get_list(spec, role_options[i]);
             *column != nullptr; column++) {
            uint16_t position = (uint16_t)g_ascii_strtoull(*column, nullptr, 10);
            if (column_is_position(*column))
                references.max_position = MAX(references.max_position, position);
            else
                references.has_name = true;
        }
    }
    return references;
}

static HeaderState find_header(const TableSample *sample, const SourceSpec *spec)
{
    HeaderState header = source_option_get_choice(spec, SETTING_HEADER);
    TableLayout layout = table_layout_from_spec(spec);
    if (sample->is_space_separated && layout <= LAYOUT_BASKETS)
        return HEADER_ABSENT;
    bool requires_names = find_column_references(spec).has_name || layout > LAYOUT_LONG;
    return sample->has_names || (header == HEADER_UNKNOWN && requires_names) ? HEADER_PRESENT
                                                                             : header;
}

static TableLayout find_layout(const TableSample *sample, TableLayout default_layout,
                               const SourceSpec *spec, Row header)
{
    TableLayout layout = table_layout_from_spec(spec);
    if (layout == LAYOUT_UNKNOWN)
        layout = sample->is_space_separated ? LAYOUT_BASKETS : default_layout;
    return layout == LAYOUT_UNKNOWN && header.n_cells > 0 ? table_layout_from_names(spec, header)
                                                          : layout;
}

static bool check_options(const ReadContext *read_context, TableLayout layout, HeaderState header,
                          GError **error)
{
    if (layout == LAYOUT_UNKNOWN || header == HEADER_UNKNOWN)
        return explicit_reading_require_option(
            read_context->name, header == HEADER_UNKNOWN ? "header" : "layout", error);
    const char *blank_ids = source_option_get_string(read_context->spec, SETTING_BLANK_IDS);
    const char *unsupported_option = layout == LAYOUT_EDGES              ? "--layout edges"
                                     : g_strcmp0(blank_ids, "fill") == 0 ? "--blank-ids fill"
                                     : layout > LAYOUT_LONG && header == HEADER_ABSENT
                                         ? "--header no in this layout"
                                         : nullptr;
    return unsupported_option == nullptr ||
           error_set(error, ERROR_BAD_REQUEST,
                     "%s: differential privacy does not support %s; remove the option",
                     read_context->name, unsupported_option);
}

/* Returns the number of columns of a table without a header. */
static size_t count_unnamed_columns(const TableSample *sample, const SourceSpec *spec,
                                    TableLayout layout)
{
    /* Only baskets of items in any column may differ in width from the first row. */
    return layout == LAYOUT_BASKETS &&
                   source_option_get_string(spec, SETTING_ITEM_COLUMN) == nullptr
               ? find_column_references(spec).max_position + 1
               : sample->rows[0].n_cells;
}

TablePlan *explicit_reading_create_plan(const TableSample *sample, TableLayout default_layout,
                                        TableJob *job, GError **error)
{
    const SourceSpec *spec = job->read_context->spec;
    HeaderState header = find_header(sample, spec);
    job->first_row = header == HEADER_PRESENT;
    job->header = header == HEADER_PRESENT ? sample->rows[0] : (Row){};
    job->split_list_column = NO_COLUMN;
    TableLayout layout = find_layout(sample, default_layout, spec, job->header);
    if (!check_options(job->read_context, layout, header, error))
        return nullptr;
    size_t column_count = header == HEADER_PRESENT ? row_get_used_column_count(job->header)
                                                   : count_unnamed_columns(sample, spec, layout);
    g_autofree Cell *names = g_new(Cell, column_count);
    for (size_t column = 0; column < column_count; column++)
        names[column] = row_get_cell(job->header, column);
    TablePlan *plan = table_plan_new(spec, layout, (Row){names, column_count}, error);
    if (plan == nullptr) {
        g_prefix_error(error, "%s: ", job->read_context->name);
        return nullptr;
    }
    for (ItemColumn *item = plan->items; item < plan->items + plan->n_items; item++) {
        item->has_markers = layout == LAYOUT_ATTRIBUTES;
        item->allows_unique_values = true;
    }
    if (job->read_context->report != nullptr)
        job->read_context->report->layout = table_layout_get_name(layout);
    return plan;
}
