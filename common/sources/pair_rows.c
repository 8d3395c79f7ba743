#include "common/sources/pair_rows.h"

#include "common/sources/typed_cell_text.h"

/* The text of a column's latest integer, which avoids formatting a repeated id. */
typedef struct {
    ValueBuffer buffer;
    int64_t integer;
    Cell text;
} IntegerText;

/* Returns the text of `cell`, or an empty cell if `cell` is padded or neither text nor integer. */
static inline Cell get_unpadded_text(const TypedCell *cell, IntegerText *integer_text)
{
    if (cell->type == CELL_TEXT)
        return cell_trim(cell->text).length == cell->text.length ? cell->text : (Cell){"", 0};
    if (cell->type != CELL_INTEGER)
        return (Cell){"", 0};
    if (integer_text->text.length == 0 || integer_text->integer != cell->integer) {
        integer_text->integer = cell->integer;
        integer_text->text = typed_cell_format_scalar(cell, &integer_text->buffer);
    }
    return integer_text->text;
}

bool pair_rows_add(TablePart *part, const TypedCell *batch_cells, size_t n_rows, size_t n_columns,
                   size_t *row_index, GError **error)
{
    const TableJob *job = part->job;
    BasketGrouper *grouper = table_importer_get_pair_grouper(part->importer);
    if (grouper == nullptr || !job->has_defined_names || part->deferred_row.cells != nullptr ||
        n_columns != job->plan->n_columns)
        return true;
    size_t id_column = job->plan->basket_columns[0];
    size_t item_column = job->plan->items[0].column;
    IntegerText id_text = {};
    IntegerText item_text = {};
    size_t row = *row_index;
    bool ok = true;
    for (; row < n_rows; row++) {
        const TypedCell *cells = batch_cells + row * n_columns;
        Cell id = get_unpadded_text(&cells[id_column], &id_text);
        Cell item = get_unpadded_text(&cells[item_column], &item_text);
        /* A first cell that starts like a keyword may belong to a header or a total row. */
        if (missing_value_is_possible(id) || item.length == 0 ||
            cells[item_column].dictionary_code != 0 ||
            (id_column == 0 && job->is_keyword_first_byte[(uint8_t)id.text[0]]) ||
            (item_column == 0 && job->is_keyword_first_byte[(uint8_t)item.text[0]]))
            break;
        ok = basket_grouper_add_item(grouper, id, item, error);
        if (!ok)
            break;
    }
    part->n_rows += row - *row_index;
    *row_index = row;
    return ok;
}
