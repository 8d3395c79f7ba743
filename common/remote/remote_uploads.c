#include "common/remote/remote_uploads.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/soap/rpc_client.h"
#include "common/soap/upload_request.h"

enum { CHUNK_BYTES = 256 << 10, CANCEL_POLL_INTERVAL_MS = 50 };

typedef struct {
    InputStream stream;
    const char *path;
    int fd;
    Budget *budget;
    struct stat initial_stat;
    int64_t n_bytes_read;
    char *chunk;
} FileInputStream;

static void file_input_stream_clear(FileInputStream *file)
{
    if (file->fd > STDIN_FILENO)
        close(file->fd);
    g_free(file->chunk);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileInputStream, file_input_stream_clear)

static bool set_read_error(const FileInputStream *file, GError **error)
{
    return error_set(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO, "cannot read %s: %s",
                     file->path, g_strerror(errno));
}

static bool has_file_changed(const FileInputStream *file)
{
    struct stat current_stat;
    return fstat(file->fd, &current_stat) != 0 ||
           current_stat.st_size != file->initial_stat.st_size ||
           current_stat.st_mtim.tv_sec != file->initial_stat.st_mtim.tv_sec ||
           current_stat.st_mtim.tv_nsec != file->initial_stat.st_mtim.tv_nsec;
}

/*
 * Reads the next chunk. A modification is detected before the last chunk is sent, so the site never
 * receives a complete upload of a partially written file.
 */
static bool read_chunk(InputStream *stream, const char **bytes, size_t *size, GError **error)
{
    FileInputStream *file = (FileInputStream *)stream;
    *bytes = file->chunk;
    *size = 0;
    if (file->n_bytes_read == stream->size)
        return true;
    struct pollfd poll_fd = {.fd = file->fd, .events = POLLIN};
    while (!budget_is_stopped(file->budget) && poll(&poll_fd, 1, CANCEL_POLL_INTERVAL_MS) <= 0)
        continue;
    if (!budget_check(file->budget, error))
        return false;
    ssize_t n_bytes = read(file->fd, file->chunk, CHUNK_BYTES);
    if (n_bytes < 0)
        return set_read_error(file, error);
    file->n_bytes_read += n_bytes;
    *size = (size_t)n_bytes;
    return stream->size < 0 || (n_bytes > 0 && !has_file_changed(file)) ||
           error_set(error, ERROR_IO, "%s changed during the transfer; the upload was aborted",
                     file->path);
}

static bool open_file(FileInputStream *file, GError **error)
{
    bool is_stdin = strcmp(file->path, "-") == 0;
    file->fd = is_stdin ? STDIN_FILENO : open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, &file->initial_stat) != 0)
        return set_read_error(file, error);
    bool has_known_size = !is_stdin && S_ISREG(file->initial_stat.st_mode);
    file->stream = (InputStream){read_chunk, has_known_size ? file->initial_stat.st_size : -1};
    file->chunk = g_malloc(CHUNK_BYTES);
    return true;
}

static UploadRequest *build_upload_request(const FileUpload *upload, GError **error)
{
    g_autofree char *name =
        strcmp(upload->path, "-") != 0 ? g_filename_display_basename(upload->path) : nullptr;
    g_autoptr(UploadRequest) request = upload_request_new(upload->dataset, upload->site, name);
    request->id = g_strdup(upload->id);
    request->should_replace = upload->should_replace;
    g_auto(GStrv) options = source_spec_list_settings(upload->source_spec);
    for (GStrv pair = options; *pair != nullptr; pair += 2)
        upload_request_add_setting(request, pair[0], pair[1]);
    return upload_request_check(request, error) ? g_steal_pointer(&request) : nullptr;
}

static void report_upload_warnings(const ProxyClient *client, const struct fm__StoredUpload *upload)
{
    g_auto(GStrv) notes = soap_types_to_strv(upload->note, upload->__sizenote);
    for (GStrv note = notes; *note != nullptr; note++)
        proxy_client_report_note(client, "%s: %s", upload->fileName, *note);
}

static DataTable *build_receipt_table(const ProxyClient *client,
                                      const struct _fm__UploadResponse *response, Budget *budget,
                                      GError **error)
{
    static const DataTableColumn columns[] = {
        {"id", CELL_TYPE_TEXT}, {"outcome", CELL_TYPE_TEXT}, {"baskets", CELL_TYPE_NUMBER}, {0}};
    const struct fm__StoredUpload *upload = response->upload;
    if (upload == nullptr || upload->id == nullptr || upload->baskets == nullptr ||
        response->outcome == nullptr) {
        error_set(
            error, ERROR_PROTOCOL,
            "malformed reply from the proxy: the upload's id, basket count or outcome is missing");
        return nullptr;
    }
    g_autoptr(DataTable) table = data_table_new("uploads", columns, budget);
    data_table_add_text(table, upload->id);
    data_table_add_text(table, response->outcome);
    data_table_add_integer(table, (uint64_t)*upload->baskets);
    report_upload_warnings(client, upload);
    return budget_check(budget, error) ? g_steal_pointer(&table) : nullptr;
}

DataTable *remote_uploads_send(ProxyClient *client, const FileUpload *upload, Budget *budget,
                               GError **error)
{
    g_autoptr(UploadRequest) request = build_upload_request(upload, error);
    g_auto(FileInputStream) file = {.path = upload->path, .budget = budget};
    if (request == nullptr || !open_file(&file, error))
        return nullptr;
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    g_autofree char *target = upload_request_to_target(request);
    if (call == nullptr || !client_call_put(call, target, &file.stream, error))
        return nullptr;
    const struct _fm__UploadResponse *response =
        client_call_receive(call, SOAP_TYPE__fm__UploadResponse, error);
    return response != nullptr ? build_receipt_table(client, response, budget, error) : nullptr;
}

bool remote_uploads_remove(ProxyClient *client, const char *dataset, const char *site,
                           const char *id, Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__RemoveUpload request = {proxy_client_copy_string(call, dataset),
                                        proxy_client_copy_string(call, site),
                                        proxy_client_copy_string(call, id)};
    const struct _fm__RemoveUploadResponse *response =
        CLIENT_CALL_INVOKE(call, fm__RemoveUpload, &request, error);
    return response != nullptr &&
           (response->removed == xsd__boolean__true_ ||
            error_set(error, ERROR_NOT_FOUND,
                      "upload \"%s\" not found in the dataset at this site; see `fedmine uploads`",
                      id));
}

static void add_optional_count(DataTable *table, const LONG64 *number)
{
    if (number != nullptr)
        data_table_add_integer(table, (uint64_t)*number);
    else
        data_table_add_text(table, nullptr);
}

static DataTable *build_upload_table(const ProxyClient *client,
                                     const struct _fm__ListUploadsResponse *response,
                                     Budget *budget)
{
    static const DataTableColumn columns[] = {
        {"site", CELL_TYPE_TEXT},      {"file", CELL_TYPE_TEXT},
        {"baskets", CELL_TYPE_NUMBER}, {"bytes", CELL_TYPE_NUMBER},
        {"time", CELL_TYPE_TEXT},      {"user", CELL_TYPE_TEXT},
        {"id", CELL_TYPE_TEXT},        {0},
    };
    DataTable *table = data_table_new("uploads", columns, budget);
    for (int i = 0; i < response->__sizeupload; i++) {
        const struct fm__StoredUpload *upload = &response->upload[i];
        data_table_add_text(table, upload->site);
        data_table_add_text(table, upload->fileName);
        add_optional_count(table, upload->baskets);
        add_optional_count(table, upload->size);
        data_table_add_time(table, &upload->time);
        data_table_add_text(table, upload->user);
        data_table_add_text(table, upload->id);
        report_upload_warnings(client, upload);
    }
    return table;
}

DataTable *remote_uploads_list(ProxyClient *client, const char *dataset, const char *site,
                               Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__ListUploads request = {proxy_client_copy_string(call, dataset),
                                       proxy_client_copy_string(call, site)};
    const struct _fm__ListUploadsResponse *response =
        CLIENT_CALL_INVOKE(call, fm__ListUploads, &request, error);
    return response != nullptr ? build_upload_table(client, response, budget) : nullptr;
}
