#include "xml/container.h"

#include "common/base/error.h"
#include "common/formats/data_table_writer.h"
#include "common/formats/escape.h"
#include "common/formats/value_format.h"
#include "common/query/query_value.h"
#include "xml/result_writer.h"

const char *const provenance_names[N_PROVENANCE_FIELDS] = {
    "user", "saved", "imported_by", "dataset", "algorithm", "period_start", "period_end"};

void content_clear(ContainerContent *content)
{
    g_clear_pointer(&content->result, query_result_free);
    g_clear_pointer(&content->table, data_table_free);
}

const char *content_get_kind(const ContainerContent *content)
{
    return content->result != nullptr ? content->result->query->type->name : "table";
}

const char *content_get_algorithm(const ContainerContent *content)
{
    return content->result != nullptr ? value_algorithm.choices[content->result->query->algorithm]
                                      : nullptr;
}

bool provenance_init(Provenance *provenance, const ContainerContent *content, const char *user,
                     const char *dataset, const SaveTarget *save_target, GError **error)
{
    *provenance = (Provenance){1,
                               {[PROVENANCE_USER] = g_utf8_make_valid(user, -1),
                                [PROVENANCE_SAVE_TIME] = value_format_time(g_get_real_time()),
                                [PROVENANCE_DATASET] = g_strdup(dataset),
                                [PROVENANCE_ALGORITHM] = g_strdup(content_get_algorithm(content))}};
    return save_target_parse_period(save_target->period_start, save_target->period_end,
                                    &provenance->fields[PROVENANCE_PERIOD_START],
                                    &provenance->fields[PROVENANCE_PERIOD_END], error);
}

void provenance_clear(Provenance *provenance)
{
    for (ProvenanceField field = 0; field < N_PROVENANCE_FIELDS; field++)
        g_clear_pointer(&provenance->fields[field], g_free);
}

static void append_attribute(GString *out, const char *name, const char *value)
{
    if (value == nullptr)
        return;
    g_string_append_printf(out, " %s=\"", name);
    escape_xml(out, value);
    g_string_append_c(out, '"');
}

bool container_write_start(const char *name, bool is_root, ByteSink sink, GError **error)
{
    g_autoptr(GString) out = g_string_new(is_root ? RESULT_XML_DECLARATION : "");
    g_string_append(out, "<container");
    if (is_root)
        g_string_append_printf(out, " xmlns=\"urn:fedmine:container:1\" format=\"%d\"",
                               CONTAINER_FORMAT);
    append_attribute(out, "name", *name != '\0' ? name : nullptr);
    return byte_sink_write_string(sink, g_string_append(out, ">\n")->str, error);
}

bool container_write_version_start(const Provenance *provenance, ByteSink sink, GError **error)
{
    g_autoptr(GString) out = g_string_new(nullptr);
    g_string_append_printf(out, "<version number=\"%" G_GINT64_FORMAT "\"", provenance->number);
    for (ProvenanceField field = 0; field < N_PROVENANCE_FIELDS; field++)
        append_attribute(out, provenance_names[field], provenance->fields[field]);
    return byte_sink_write_string(sink, g_string_append(out, ">\n")->str, error);
}

static void append_row(GString *out, const DataTable *table, size_t row,
                       [[maybe_unused]] const void *context)
{
    g_string_append(out, "  <row>");
    for (size_t i = 0; i < table->n_columns; i++) {
        const char *cell = data_table_get_row(table, row)[i];
        escape_xml(g_string_append(out, "<cell>"), cell != nullptr ? cell : "");
        g_string_append(out, "</cell>");
    }
    g_string_append(out, "</row>\n");
}

bool container_write_content(const ContainerContent *content, ByteSink sink, GError **error)
{
    if (content->table == nullptr)
        return result_writer_write_element(content->result, sink, error);
    const DataTable *table = content->table;
    g_autoptr(GString) header = g_string_new("<table>\n");
    for (size_t i = 0; i < table->n_columns; i++) {
        append_attribute(g_string_append(header, "  <column"), "name", table->columns[i].name);
        append_attribute(header, "type",
                         table->columns[i].type == CELL_TYPE_NUMBER ? "number" : "text");
        g_string_append(header, "/>\n");
    }
    return data_table_write_rows(table, header->str, append_row, nullptr, "</table>\n", sink,
                                 error);
}

bool container_write_result(const QueryResult *result, const char *user, const char *dataset,
                            const SaveTarget *save_target, ByteSink sink, GError **error)
{
    const ContainerContent content = {.result = (QueryResult *)result};
    g_auto(Provenance) provenance = {0};
    g_autofree char *path = save_target_parse_path(
        save_target->path != nullptr ? save_target->path : content_get_kind(&content), nullptr,
        error);
    if (path == nullptr ||
        !provenance_init(&provenance, &content, user, dataset, save_target, error))
        return false;
    return container_write_start(save_target_get_name(path), true, sink, error) &&
           container_write_version_start(&provenance, sink, error) &&
           container_write_content(&content, sink, error) &&
           byte_sink_write_string(sink, CONTAINER_VERSION_END CONTAINER_END, error);
}
