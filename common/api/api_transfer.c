/* Uploads and appends of files and Arrow tables. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/api/handles.h"
#include "common/api/remote_operation.h"
#include "common/api/table_csv.h"
#include "common/base/error.h"
#include "common/remote/remote_append.h"
#include "common/remote/remote_uploads.h"
#include "common/sources/site_operand.h"
#include "common/sources/upload_file.h"

static const char TABLE_FILE_NAME[] = "table.csv";

/* The file that an upload or an append sends. */
typedef struct {
    const char *site;
    char *path;
    char *temporary_directory; /* The directory of `path` if it is a copy of a table, or nullptr. */
    SourceSpec *source_spec;
} TransferFile;

static void clear_transfer_file(TransferFile *file)
{
    if (file->temporary_directory != nullptr) {
        unlink(file->path);
        rmdir(file->temporary_directory);
    }
    g_free(file->temporary_directory);
    g_free(file->path);
    source_spec_free(file->source_spec);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TransferFile, clear_transfer_file)

static bool write_temporary_csv(TransferFile *file, MemoryTable *table, bool has_event_rows,
                                Budget *budget, GError **error)
{
    g_autofree char *directory = g_build_filename(g_get_tmp_dir(), "fedmine-XXXXXX", nullptr);
    if (g_mkdtemp(directory) == nullptr)
        return error_set(error, ERROR_IO, "cannot create a directory in %s: %s; set TMPDIR",
                         g_get_tmp_dir(), g_strerror(errno));
    file->path = g_build_filename(directory, TABLE_FILE_NAME, nullptr);
    file->temporary_directory = g_steal_pointer(&directory);
    FileSink sink = {file->path, budget,
                     open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (sink.fd < 0)
        return file_sink_set_error(&sink, error);
    bool is_written = table_csv_write(table, file->site, has_event_rows, file->source_spec,
                                      byte_sink_from_file(&sink), budget, error);
    close(sink.fd);
    return is_written;
}

/* Fills the zeroed `file` from the only site of `data`. */
static bool prepare_transfer_file(TransferFile *file, const FedmineDataset *data,
                                  bool has_event_rows, Budget *budget, GError **error)
{
    const SiteOperand *operand = (const SiteOperand *)data->operands->data;
    if (data->operands->len != 1 || operand->spec == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "an upload or append requires exactly one file or table");
    file->site = operand->site;
    file->source_spec = source_spec_new();
    g_auto(GStrv) settings = source_spec_list_settings(operand->spec);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if (g_str_equal(pair[0], "source") && source_spec_is_path(pair[0], pair[1]))
            file->path = g_strdup(pair[1]);
        else if (!upload_file_accepts_option(pair[0]))
            return error_set(
                error, ERROR_BAD_REQUEST,
                "--%s does not apply to an upload or append, which sends one local file or table",
                pair[0]);
        else if (!source_spec_set(file->source_spec, pair[0], pair[1], error))
            return false;
    }
    return operand->table == nullptr ||
           write_temporary_csv(file, operand->table, has_event_rows, budget, error);
}

/* Fails unless every name in `options` is one of `valid_names`. */
static bool check_option_names(const char *const *options, const char *const *valid_names,
                               GError **error)
{
    if (!remote_operation_check_options(options, error))
        return false;
    for (; options != nullptr && *options != nullptr; options += 2) {
        if (!g_strv_contains(valid_names, *options))
            return error_set(error, ERROR_BAD_REQUEST, "unknown option \"%s\"", *options);
    }
    return true;
}

static const char *find_option_value(const char *const *options, const char *name)
{
    for (; options != nullptr && *options != nullptr; options += 2) {
        if (g_str_equal(options[0], name))
            return options[1];
    }
    return nullptr;
}

static DataTable *send_upload(RemoteOperation *operation, const char *dataset_name,
                              const FedmineDataset *data, const char *const *options)
{
    GError **error = &operation->cause;
    g_auto(TransferFile) file = {0};
    if (!check_option_names(options, (const char *const[]){"id", "replace", nullptr}, error) ||
        !prepare_transfer_file(&file, data, false, operation->budget, error))
        return nullptr;
    FileUpload upload = {dataset_name,
                         file.site,
                         file.path,
                         find_option_value(options, "id"),
                         g_strcmp0(find_option_value(options, "replace"), "true") == 0,
                         file.source_spec};
    return remote_uploads_send(operation->client, &upload, operation->budget, error);
}

FedmineTable *fedmine_connection_upload(const FedmineConnection *connection, FedmineTask *task,
                                        const char *dataset_name, const FedmineDataset *data,
                                        const char *const *options, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *receipt = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        receipt = send_upload(&operation, dataset_name, data, options);
    return remote_operation_finish_with_table(&operation, receipt, error);
}

static DataTable *build_count_table(const AppendCounts *counts, Budget *budget)
{
    static const DataTableColumn columns[] = {
        {"accepted", CELL_TYPE_NUMBER}, {"duplicate", CELL_TYPE_NUMBER},
        {"filtered", CELL_TYPE_NUMBER}, {"late", CELL_TYPE_NUMBER},
        {"shed", CELL_TYPE_NUMBER},     {0}};
    DataTable *table = data_table_new("appends", columns, budget);
    data_table_add_integer(table, counts->n_accepted);
    data_table_add_integer(table, counts->n_duplicates);
    data_table_add_integer(table, counts->n_filtered);
    data_table_add_integer(table, counts->n_late);
    data_table_add_integer(table, counts->n_overload_dropped);
    return table;
}

static DataTable *send_append(RemoteOperation *operation, const char *dataset_name,
                              const FedmineDataset *data, const char *const *options)
{
    static const char *const option_names[] = {"id",         "retry",        "events",
                                               "key-column", "field-column", nullptr};
    GError **error = &operation->cause;
    if (!check_option_names(options, option_names, error))
        return nullptr;
    g_autoptr(GStrvBuilder) field_builder = g_strv_builder_new();
    for (const char *const *pair = options; pair != nullptr && *pair != nullptr; pair += 2) {
        if (g_str_equal(pair[0], "field-column"))
            g_strv_builder_add(field_builder, pair[1]);
    }
    g_auto(GStrv) field_columns = g_strv_builder_end(field_builder);
    AppendInput input = {.id = find_option_value(options, "id"),
                         .has_event_rows =
                             g_strcmp0(find_option_value(options, "events"), "true") == 0,
                         .key_column = find_option_value(options, "key-column"),
                         .field_columns = field_columns};
    g_auto(TransferFile) file = {0};
    if (!prepare_transfer_file(&file, data, append_input_has_event_rows(&input), operation->budget,
                               error))
        return nullptr;
    input.path = file.path;
    input.display_name = file.temporary_directory != nullptr ? TABLE_FILE_NAME : nullptr;
    input.source_spec = file.source_spec;
    AppendRequest request = {dataset_name, file.site, find_option_value(options, "retry"), input};
    AppendCounts counts = {0};
    return remote_append_send(operation->client, &request, &counts, operation->budget, error)
               ? build_count_table(&counts, operation->budget)
               : nullptr;
}

FedmineTable *fedmine_connection_append(const FedmineConnection *connection, FedmineTask *task,
                                        const char *dataset_name, const FedmineDataset *data,
                                        const char *const *options, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *counts = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        counts = send_append(&operation, dataset_name, data, options);
    return remote_operation_finish_with_table(&operation, counts, error);
}

FedmineTable *fedmine_connection_list_uploads(const FedmineConnection *connection,
                                              FedmineTask *task, const char *dataset_name,
                                              const char *site, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *uploads = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        uploads = remote_uploads_list(operation.client, dataset_name, site, operation.budget,
                                      &operation.cause);
    return remote_operation_finish_with_table(&operation, uploads, error);
}

bool fedmine_connection_remove_upload(const FedmineConnection *connection, FedmineTask *task,
                                      const char *dataset_name, const char *site,
                                      const char *upload_id, FedmineError **error)
{
    RemoteOperation operation;
    if (remote_operation_begin(&operation, connection, task))
        remote_uploads_remove(operation.client, dataset_name, site, upload_id, operation.budget,
                              &operation.cause);
    return remote_operation_finish(&operation, error);
}
