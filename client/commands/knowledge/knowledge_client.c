#include "client/commands/knowledge/knowledge_client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "common/base/error.h"
#include "common/knowledge/knowledge.h"
#include "common/remote/remote_knowledge.h"

enum { FILE_XPATH_TIMEOUT_S = 600, READ_CHUNK_BYTES = 1 << 20, LOCK_RETRY_INTERVAL_US = 20000 };

/* A container file, loaded into a temporary knowledge base. */
typedef struct {
    const char *path;
    KnowledgeStore *knowledge;
    int directory_fd; /* The file's directory, locked while the file is modified. */
} OpenFile;

static void open_file_clear(OpenFile *file)
{
    knowledge_free(file->knowledge);
    if (file->directory_fd >= 0)
        close(file->directory_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpenFile, open_file_clear)

/* Locks the directory rather than the file, because each modification replaces the file. */
static bool lock_directory(OpenFile *file, const Budget *budget, GError **error)
{
    g_autofree char *real_path = realpath(file->path, nullptr);
    g_autofree char *directory = g_path_get_dirname(real_path != nullptr ? real_path : file->path);
    if (g_str_equal(file->path, "-"))
        return error_set(error, ERROR_BAD_REQUEST, "standard input cannot be modified");
    file->directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (file->directory_fd < 0 || flock(file->directory_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return error_set(error, ERROR_IO, "cannot lock %s: %s", directory, g_strerror(errno));
        if (!budget_check(budget, error))
            return false;
        g_usleep(LOCK_RETRY_INTERVAL_US);
    }
    return true;
}

static bool open_container_file(OpenFile *file, bool is_writable, Budget *budget, GError **error)
{
    XpathLimits limits = {FILE_XPATH_TIMEOUT_S, budget->memory_limit_bytes};
    file->knowledge = knowledge_open(nullptr, limits, error);
    if (file->knowledge == nullptr || (is_writable && !lock_directory(file, budget, error)))
        return false;
    if (is_writable && access(file->path, F_OK) != 0 && errno == ENOENT)
        return true;
    g_autoptr(TextFile) text =
        text_file_open(file->path, file->path, (TextOptions){0}, budget, error);
    return text != nullptr && knowledge_load_file(file->knowledge, text, budget, error);
}

static bool write_container_file(const OpenFile *file, Budget *budget, GError **error)
{
    g_autoptr(Request) export_request = request_new(VERB_EXPORT);
    g_auto(Reply) reply = {0};
    return knowledge_execute(file->knowledge, export_request, budget, &reply, error) &&
           output_write_and_sync(file->path, &reply.document, error);
}

static bool run_request_on_file(const char *path, Request *request, Budget *budget, Reply *reply,
                                GError **error)
{
    g_auto(OpenFile) file = {path, .directory_fd = -1};
    bool is_write = request_verb_is_write(request->verb);
    request->user = g_get_user_name();
    return open_container_file(&file, is_write, budget, error) &&
           knowledge_execute(file.knowledge, request, budget, reply, error) &&
           (!is_write || write_container_file(&file, budget, error));
}

static bool run_request_at_proxy(const char *config_path, const Request *request, Budget *budget,
                                 Reply *reply, GError **error)
{
    g_autoptr(ProxyClient) client = proxy_client_new(config_path, error);
    return client != nullptr && remote_knowledge_execute(client, request, budget, reply, error);
}

bool knowledge_client_run(const Arguments *arguments, Request *request, Budget *budget,
                          Reply *reply, GError **error)
{
    const char *path = arguments->settings[OPTION_CONTAINER];
    return path != nullptr ? run_request_on_file(path, request, budget, reply, error)
                           : run_request_at_proxy(arguments->settings[OPTION_CONFIG], request,
                                                  budget, reply, error);
}

static char *save_result_in_file(const char *path, const QueryResult *result, const char *user,
                                 const char *dataset, const SaveTarget *save_target, GError **error)
{
    g_auto(OpenFile) file = {path, .directory_fd = -1};
    if (!open_container_file(&file, true, result->budget, error))
        return nullptr;
    g_autofree char *name =
        knowledge_save(file.knowledge, result, user, dataset, save_target, nullptr, error);
    return name != nullptr && write_container_file(&file, result->budget, error)
               ? g_steal_pointer(&name)
               : nullptr;
}

char *knowledge_client_save(const Arguments *arguments, const QueryResult *result, const char *user,
                            const SaveTarget *save_target, GError **error)
{
    const char *const *settings = arguments->settings;
    if (settings[OPTION_CONTAINER] != nullptr)
        return save_result_in_file(settings[OPTION_CONTAINER], result, user,
                                   settings[OPTION_DATASET], save_target, error);
    g_auto(Buffer) document = {.budget = result->budget};
    if (!container_write_result(result, user, nullptr, save_target,
                                byte_sink_from_buffer(&document), error))
        return nullptr;
    g_autoptr(Request) request = request_new(VERB_ADD);
    request_add_setting(request, "path", save_target->path);
    request->input = (RequestInput){"the result", document.data, document.size, false};
    g_auto(Reply) reply = {0};
    if (!run_request_at_proxy(settings[OPTION_CONFIG], request, result->budget, &reply, error))
        return nullptr;
    const DataTable *saved_table = reply.content.table;
    if (saved_table != nullptr && saved_table->n_cells == 2)
        return g_strconcat(saved_table->cells[0], "@", saved_table->cells[1], nullptr);
    error_set(error, ERROR_PROTOCOL,
              "malformed reply from the proxy: the saved path and version are missing");
    return nullptr;
}

bool knowledge_client_check_output(const Arguments *arguments, const Output *output, GError **error)
{
    const char *path = arguments->settings[OPTION_CONTAINER];
    const char *output_path = arguments->settings[OPTION_OUTPUT];
    if (path == nullptr || output_path == nullptr)
        return true;
    g_autofree char *absolute_container_path = g_canonicalize_filename(path, nullptr);
    g_autofree char *absolute_output_path = g_canonicalize_filename(output_path, nullptr);
    return !(output_is_same_file(output, path) ||
             g_str_equal(absolute_container_path, absolute_output_path)) ||
           error_set(error, ERROR_BAD_REQUEST, "--output would replace the container %s", path);
}

bool knowledge_client_read_file(const char *path, Buffer *buffer, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    for (uint8_t *cursor = nullptr; file != nullptr && !feof(file) && !ferror(file) &&
                                    (cursor = buffer_reserve(buffer, READ_CHUNK_BYTES)) != nullptr;)
        buffer_commit(buffer, cursor + fread(cursor, 1, READ_CHUNK_BYTES, file));
    bool ok = budget_check(buffer->budget, error) &&
              ((file != nullptr && !ferror(file)) ||
               error_set(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO, "cannot read %s: %s",
                         path, g_strerror(errno)));
    if (file != nullptr && !is_stdin)
        (void)fclose(file);
    return ok;
}
