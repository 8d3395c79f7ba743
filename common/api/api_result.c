#include "common/api/arrow_export.h"
#include "common/api/arrow_names.h"
#include "common/api/format.h"
#include "common/api/handles.h"
#include "common/base/error.h"
#include "common/formats/columns.h"
#include "common/formats/json_writer.h"
#include "xml/container.h"

FedmineResult *api_result_new(QueryResult *query_result, bool is_compact, GError **error)
{
    /* The Arrow export accepts the same unranked results as the Parquet writer. */
    if (!(is_compact ? format_prepare_result(format_get(FORMAT_PARQUET), query_result, false, error)
                     : query_result_rank(query_result, error))) {
        query_result_free(query_result);
        return nullptr;
    }
    FedmineResult result = {.query_result = query_result,
                            .columns = columns_from_result(query_result),
                            .read_reports = g_ptr_array_new_with_free_func(g_free),
                            .metadata_json = json_writer_format_metadata(query_result)};
    return g_memdup2(&result, sizeof result);
}

static const Column *get_column(const FedmineResult *result, size_t index)
{
    return &g_array_index(result->columns, Column, index);
}

uint64_t fedmine_result_get_basket_count(const FedmineResult *result)
{
    return result->query_result->baskets;
}

size_t fedmine_result_get_row_count(const FedmineResult *result)
{
    return query_result_get_size(result->query_result);
}

size_t fedmine_result_get_column_count(const FedmineResult *result)
{
    return result->columns->len;
}

const char *fedmine_result_get_column_name(const FedmineResult *result, size_t column)
{
    return get_column(result, column)->name;
}

FedmineColumnType fedmine_result_get_column_type(const FedmineResult *result, size_t column)
{
    ColumnKind kind = get_column(result, column)->kind;
    if (column_is_list(get_column(result, column)))
        return kind == COLUMN_EDGES    ? FEDMINE_COLUMN_EDGES
               : kind == COLUMN_EVENTS ? FEDMINE_COLUMN_EVENTS
                                       : FEDMINE_COLUMN_ITEMS;
    return kind < COLUMN_COUNT ? FEDMINE_COLUMN_TEXT : FEDMINE_COLUMN_NUMBER;
}

void fedmine_result_read_numbers(const FedmineResult *result, size_t column, double *values)
{
    PatternRecord record;
    size_t row_count = fedmine_result_get_row_count(result);
    for (size_t row = 0; row < row_count; row++) {
        columns_load_record(result->query_result, row, &record);
        values[row] = column_get_value(get_column(result, column), &record);
    }
}

const char *fedmine_result_get_text(const FedmineResult *result, size_t column, size_t row)
{
    PatternRecord record;
    columns_load_record(result->query_result, row, &record);
    size_t name_index = (size_t)column_get_value(get_column(result, column), &record);
    return column_get_name_by_index(get_column(result, column), result->query_result, name_index);
}

const uint32_t *fedmine_result_get_list(const FedmineResult *result, size_t column, size_t row,
                                        size_t *length)
{
    PatternRecord record;
    columns_load_record(result->query_result, row, &record);
    Itemset itemset = column_get_list(get_column(result, column), result->query_result, &record);
    *length = itemset.size;
    return itemset.items;
}

const char *fedmine_result_get_item(const FedmineResult *result, uint32_t id)
{
    const Dictionary *items = result->query_result->items;
    return id < dictionary_get_size(items) ? dictionary_get_text(items, id) : nullptr;
}

const char *fedmine_result_get_note(const FedmineResult *result, size_t index)
{
    const GPtrArray *notes = result->query_result->notes;
    return index < notes->len ? notes->pdata[index] : nullptr;
}

const char *fedmine_result_get_read_report(const FedmineResult *result, size_t index)
{
    return index < result->read_reports->len ? result->read_reports->pdata[index] : nullptr;
}

const char *fedmine_result_get_metadata(const FedmineResult *result)
{
    return result->metadata_json;
}

bool fedmine_result_require_integer_items(FedmineResult *result, FedmineError **error)
{
    GError *cause = nullptr;
    const Dictionary *items = result->query_result->items;
    for (uint32_t id = 0; cause == nullptr && id < dictionary_get_size(items); id++) {
        if (!arrow_names_parse_integer(dictionary_get_text(items, id), &(int64_t){}))
            error_set(&cause, ERROR_BAD_DATA,
                      "the item \"%s\" is not a 64-bit integer without leading zeros; request the "
                      "items as strings",
                      dictionary_get_text(items, id));
    }
    result->has_integer_items = cause == nullptr;
    return api_export_error(cause, nullptr, error);
}

bool fedmine_result_export_arrow(const FedmineResult *result, FedmineTextType text_type,
                                 struct ArrowArrayStream *stream, FedmineError **error)
{
    GError *cause = nullptr;
    arrow_export_result(result->query_result, text_type, result->has_integer_items, stream, &cause);
    return api_export_error(cause, nullptr, error);
}

bool fedmine_check_output_format(const char *format, FedmineError **error)
{
    GError *cause = nullptr;
    const Format *output_format = format_find(format);
    g_autofree char *format_names = format_list_names(FORMATS_ANY_RESULT);
    if (output_format == nullptr)
        error_set(&cause, ERROR_BAD_REQUEST, "the format \"%s\" is not one of %s", format,
                  format_names);
    else
        format_check_output(output_format, -1, &cause);
    return api_export_error(cause, "format", error);
}

static void write_container(FedmineResult *result, FileSink *file_sink, GError **error)
{
    if (result->is_remote)
        error_set(error, ERROR_BAD_REQUEST,
                  "the container format applies only to a local query; at a proxy, specify --save");
    else
        container_write_result(result->query_result, g_get_user_name(), nullptr,
                               &result->query_result->query->save_target,
                               byte_sink_from_file(file_sink), error);
}

bool fedmine_result_write(FedmineResult *result, const char *format, int fd, FedmineError **error)
{
    if (!fedmine_check_output_format(format, error))
        return false;
    GError *cause = nullptr;
    const Format *output_format = format_find(format);
    FileSink file_sink = {"the file descriptor", result->query_result->budget, fd};
    if (!format_prepare_result(output_format, result->query_result, false, &cause))
        return api_export_error(cause, nullptr, error);
    if (output_format->id == FORMAT_CONTAINER)
        write_container(result, &file_sink, &cause);
    else
        format_write(output_format, result->query_result, &file_sink, &cause);
    return api_export_error(cause, nullptr, error);
}

void fedmine_result_free(FedmineResult *result)
{
    if (result == nullptr)
        return;
    g_array_unref(result->columns);
    g_ptr_array_unref(result->read_reports);
    query_result_free(result->query_result);
    g_free(result->metadata_json);
    g_free(result);
}
