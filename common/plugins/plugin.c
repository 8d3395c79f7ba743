#include "common/plugins/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"

enum { DESCRIBE_TIMEOUT_S = 10, MAX_NAME_LENGTH = 64 };

Plugin *plugin_new(const char *name, const char *version, const char *path, uint64_t timeout_s)
{
    Plugin *plugin = g_new(Plugin, 1);
    *plugin = (Plugin){g_strdup(name), g_strdup(version), g_strdup(path), timeout_s, nullptr};
    return plugin;
}

Plugin *plugin_copy(const Plugin *plugin)
{
    Plugin *copy = plugin_new(plugin->name, plugin->version, plugin->path, plugin->timeout_s);
    copy->library_fd =
        plugin->library_fd != nullptr ? g_atomic_rc_box_acquire(plugin->library_fd) : nullptr;
    return copy;
}

bool plugin_open_library(Plugin *plugin, GError **error)
{
    int fd = open(plugin->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, ERROR_BAD_CONFIG, "cannot open plug-in %s %s: %s", plugin->name,
                         plugin->version, g_strerror(errno));
    plugin->library_fd = g_atomic_rc_box_dup(sizeof fd, &fd);
    return true;
}

static void close_library_fd(void *library_fd)
{
    close(*(int *)library_fd);
}

void plugin_free(Plugin *plugin)
{
    if (plugin == nullptr)
        return;
    if (plugin->library_fd != nullptr)
        g_atomic_rc_box_release_full(plugin->library_fd, close_library_fd);
    g_free(plugin->name);
    g_free(plugin->version);
    g_free(plugin->path);
    g_free(plugin);
}

static bool stop_with_error(PluginProcess *process, ErrorCode code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static bool stop_with_error(PluginProcess *process, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const Plugin *plugin = process->plugin;
    return budget_stop(process->message.budget,
                       g_error_new(FEDMINE_ERROR, (int)code, "plug-in %s%s%s: %s", plugin->name,
                                   *plugin->version != '\0' ? " " : "", plugin->version, cause));
}

static char *format_memory_limit(const PluginProcess *process)
{
    return g_format_size_full(process->message.budget->memory_limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
}

static bool report_failure_message(PluginProcess *process)
{
    ErrorCode code = byte_reader_read_bounded(&process->in, ERROR_MEMORY_LIMIT);
    g_autofree char *memory_limit_text = format_memory_limit(process);
    g_autofree char *text = g_utf8_make_valid(
        byte_reader_get_remaining(&process->in) > 0 ? (char *)process->in.cursor : "",
        (gssize)byte_reader_get_remaining(&process->in));
    return code == ERROR_MEMORY_LIMIT
               ? stop_with_error(process, code, "exceeded the memory limit of %s (max-memory)",
                                 memory_limit_text)
               : stop_with_error(process, code, "%s", text);
}

static bool report_termination(PluginProcess *process)
{
    int status = subprocess_finish(&process->child);
    process->child.pid = 0;
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    g_autofree char *memory_limit_text = format_memory_limit(process);
    if (signal_number == SIGXCPU)
        return stop_with_error(process, ERROR_RESULT_LIMIT,
                               "exceeded the CPU time limit of %" G_GUINT64_FORMAT
                               " s (plugin-timeout)",
                               process->plugin->timeout_s);
    return stop_with_error(process, ERROR_INTERNAL, "the process %s; its memory is limited to %s",
                           signal_number == SIGSYS
                               ? "aborted, or made a system call that is forbidden to plug-ins"
                           : signal_number == 0 ? "exited before completing the job"
                                                : "crashed",
                           memory_limit_text);
}

bool plugin_process_start(PluginProcess *process, const Plugin *plugin, PluginRole role,
                          Budget *budget)
{
    *process = (PluginProcess){plugin, .message.budget = budget};
    g_autofree char *role_text = g_strdup_printf("%u", role);
    g_autofree char *timeout_text = g_strdup_printf("%" G_GUINT64_FORMAT, plugin->timeout_s);
    g_autofree char *memory_text = g_strdup_printf("%zu", budget->memory_limit_bytes);
    int fd = plugin->library_fd != nullptr ? *plugin->library_fd : -1;
    g_autofree char *path =
        fd >= 0 ? g_strdup_printf("/proc/self/fd/%d", CHILD_INHERITED_FD) : g_strdup(plugin->path);
    const char *const arguments[] = {PLUGIN_CHILD_ARGUMENT, role_text,   path,
                                     timeout_text,          memory_text, nullptr};
    GError *error = nullptr;
    if (subprocess_start(&process->child, arguments, (const char *const[]){nullptr}, fd, budget,
                         &error))
        return true;
    process->child.pid = 0;
    return budget_stop(budget, error);
}

void plugin_process_clear(PluginProcess *process)
{
    if (process->child.pid != 0)
        subprocess_finish(&process->child);
    process->child.pid = 0;
    buffer_clear(&process->message);
}

PluginMessage plugin_process_receive(PluginProcess *process)
{
    if (budget_is_stopped(process->message.budget))
        return PLUGIN_MESSAGE_FAILED;
    if (!subprocess_receive(&process->child, &process->message, nullptr))
        return process->child.is_disconnected ? report_termination(process) : PLUGIN_MESSAGE_FAILED;
    process->in = byte_reader_from_bytes(process->message.data, process->message.size);
    PluginMessage kind = byte_reader_read_bounded(&process->in, PLUGIN_MESSAGE_DONE);
    if (process->in.has_failed)
        plugin_process_reject_message(process);
    else if (kind == PLUGIN_MESSAGE_FAILED)
        report_failure_message(process);
    return kind;
}

bool plugin_process_send(PluginProcess *process, const void *bytes, size_t size)
{
    const Buffer message = {process->message.budget, (uint8_t *)bytes, .size = size};
    /* If the send fails, the child may have sent a failure message before closing its socket. */
    return subprocess_send(&process->child, &message, nullptr) ||
           plugin_process_expect_message(process, PLUGIN_MESSAGE_FAILED);
}

bool plugin_process_expect_message(PluginProcess *process, PluginMessage kind)
{
    return plugin_process_receive(process) == kind ? !budget_is_stopped(process->message.budget)
                                                   : plugin_process_reject_message(process);
}

bool plugin_process_reject_message(PluginProcess *process)
{
    return stop_with_error(process, ERROR_PROTOCOL,
                           "malformed or unexpected message from the plug-in process");
}

static bool is_valid_identifier(const char *text, const char *first_charset, const char *charset)
{
    size_t length = strlen(text);
    return length > 0 && length <= MAX_NAME_LENGTH && strchr(first_charset, text[0]) != nullptr &&
           strspn(text, charset) == length;
}

Plugin *plugin_load(const char *path, GStrv *description, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autofree char *absolute_path = g_canonicalize_filename(path, nullptr);
    g_autoptr(Plugin) placeholder_plugin = plugin_new(path, "", absolute_path, DESCRIBE_TIMEOUT_S);
    g_auto(PluginProcess) process;
    g_autoptr(GStrvBuilder) description_lines = g_strv_builder_new();
    if (!plugin_process_start(&process, placeholder_plugin, PLUGIN_ROLE_DESCRIBE, budget) ||
        !plugin_process_expect_message(&process, PLUGIN_MESSAGE_READY)) {
        budget_check(budget, error);
        return nullptr;
    }
    const char *name = byte_reader_read_string(&process.in);
    const char *version = byte_reader_read_string(&process.in);
    while (byte_reader_get_remaining(&process.in) > 0)
        g_strv_builder_add(description_lines,
                           g_strdelimit((char *)byte_reader_read_string(&process.in), "\r\n", ' '));
    if (process.in.has_failed ||
        !is_valid_identifier(name, G_CSET_a_2_z, G_CSET_a_2_z G_CSET_DIGITS "-_") ||
        !is_valid_identifier(version, G_CSET_DIGITS,
                             G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-")) {
        error_set(error, ERROR_BAD_REQUEST,
                  "plug-in %s: invalid metadata; it requires a name such as my-miner, a version "
                  "such as 1.2.0, and UTF-8 strings",
                  path);
        return nullptr;
    }
    if (description != nullptr)
        *description = g_strv_builder_end(description_lines);
    return plugin_new(name, version, absolute_path, INT32_MAX);
}
