#include "common/api/format.h"

#include <string.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/formats/csv_writer.h"
#include "common/formats/data_table_writer.h"
#include "common/formats/fimi_writer.h"
#include "common/formats/html_writer.h"
#include "common/formats/json_writer.h"
#include "common/formats/parquet_writer.h"
#include "common/formats/row_writer.h"
#include "common/formats/table_writer.h"
#include "common/formats/xlsx_writer.h"
#include "common/mining/graphs/dot_writer.h"
#include "common/mining/graphs/graphml_writer.h"
#include "common/mining/graphs/gspan_writer.h"
#include "common/mining/sequences/spmf_writer.h"
#include "common/mining/values/utility_writer.h"
#include "xml/pmml.h"
#include "xml/result_writer.h"

static bool write_spmf(QueryResult *result, int fd, GError **error)
{
    return result->query->type->input == INPUT_SEQUENCES ? spmf_write_result(result, fd, error)
                                                         : utility_writer_write(result, fd, error);
}

/* The table of output formats, indexed by FormatId. */
static const Format formats[] = {
    {FORMAT_TABLE, "table", false, .write = table_writer_write},
    {FORMAT_CSV, "csv", false, .new_encoder = csv_encoder_new},
    {FORMAT_JSON, "json", true, .new_encoder = json_encoder_new},
    {FORMAT_XML, "xml", true, .write = result_writer_write_document},
    {FORMAT_CONTAINER, "container", .includes_versions = true},
    {FORMAT_PMML, "pmml", true, .write = pmml_write},
    {FORMAT_FIMI, "fimi", false, .write_unranked = fimi_write_result, .new_stream = fimi_sink_new},
    {FORMAT_GSPAN, "gspan", false, .write_unranked = gspan_write_result},
    {FORMAT_GRAPHML, "graphml", false, .write = graphml_write},
    {FORMAT_DOT, "dot", false, .write = dot_writer_write},
    {FORMAT_PARQUET, "parquet", true, .new_encoder = parquet_encoder_new},
    {FORMAT_XLSX, "xlsx", true, .write = xlsx_writer_write},
    {FORMAT_SPMF, "spmf", false, .write_unranked = write_spmf, .new_stream = spmf_sink_new},
    {FORMAT_HTML, "html", true, .write = html_writer_write},
};

const Format *format_get(FormatId id)
{
    return &formats[id];
}

const Format *format_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return nullptr;
}

TreeSink *format_new_stream(const Format *format, const Query *query, int fd, Budget *budget)
{
    if (format->id == FORMAT_SPMF && query->type->input != INPUT_SEQUENCES)
        return query_selects_by_value(query) ? utility_writer_new_sink(fd, budget) : nullptr;
    return format->new_stream != nullptr ? format->new_stream(fd, budget) : nullptr;
}

char *format_list_names(unsigned format_mask)
{
    GString *names = g_string_new(nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (format_mask >> formats[i].id & 1)
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", formats[i].name);
    }
    return g_string_free(names, FALSE);
}

/*
 * Checks that `format` can represent patterns of `type`. The check runs at write time because the
 * type of a saved result or a job is known only after the result has been fetched.
 */
static bool check_pattern_type(const Format *format, const PatternType *type, GError **error)
{
    unsigned format_mask = FORMATS_GENERIC;
    for (const char *const *name = type->payload_type->formats; *name != nullptr; name++)
        format_mask |= 1U << format_find(*name)->id;
    g_autofree char *names = format_list_names(format_mask);
    return (format_mask >> format->id & 1) != 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--format: %s cannot represent a result of %s; use one of %s", format->name,
                     type->name, names);
}

/* The line formats of other mining tools have no syntax for metadata or additional columns. */
static bool check_estimates(const Format *format, const QueryResult *result, GError **error)
{
    return result->privacy == nullptr || format->write_unranked == nullptr ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--format: %s cannot mark counts as differentially private estimates or "
                     "represent their intervals; use csv or json",
                     format->name);
}

bool format_check_output(const Format *format, int fd, GError **error)
{
    if ((FORMATS_BINARY >> format->id & 1) != 0 && isatty(fd))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--format %s is binary and cannot be written to a terminal; specify "
                         "--output FILE.%s or redirect standard output",
                         format->name, format->name);
    return true;
}

bool format_prepare_result(const Format *format, QueryResult *result, bool is_unsorted,
                           GError **error)
{
    if (format->id == FORMAT_XLSX && !xlsx_writer_check_row_count(result, error))
        return false;
    bool is_encodable_unranked = format->new_encoder != nullptr && result->query->top == 0 &&
                                 (query_result_get_itemset_tree(result) != nullptr ||
                                  (is_unsorted && query_result_has_consequent(result)));
    return format->write_unranked != nullptr || is_encodable_unranked ||
           query_result_rank(result, error);
}

bool format_write(const Format *format, QueryResult *result, FileSink *file, GError **error)
{
    if (!check_pattern_type(format, result->query->type, error) ||
        !check_estimates(format, result, error) || !format_check_output(format, file->fd, error))
        return false;
    if (format->new_encoder != nullptr)
        return row_writer_write(
            result, format->new_encoder(result, false, byte_sink_from_file(file)), error);
    return format->write != nullptr ? format->write(result, byte_sink_from_file(file), error)
                                    : format->write_unranked(result, file->fd, error);
}

bool format_write_table(const Format *format, const DataTable *table, ByteSink sink, GError **error)
{
    if (format->id == FORMAT_TABLE)
        return data_table_write_aligned(table, sink, error);
    if (format->id == FORMAT_CSV)
        return data_table_write_csv(table, sink, error);
    if (format->id == FORMAT_JSON)
        return data_table_write_json(table, sink, error);
    return error_set(error, ERROR_BAD_REQUEST,
                     "--format: rows are listed as table, csv or json, not as %s", format->name);
}
