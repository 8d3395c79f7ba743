#include "common/plugins/plugin_child.h"

#include <dlfcn.h>
#include <math.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/plugins/plugin_parameters.h"
#include "common/process/sandbox.h"
#include "common/process/subprocess.h"
#include "common/query/itemset_list.h"

/*
 * The state is global because the process runs one job and the plug-in's callbacks have no context
 * argument.
 */

enum { PATTERN_BATCH_BYTES = 256 << 10 };

static Budget *budget;
static Buffer message;
static FedmineJob job;
static FedmineBytes *replies;
static uint32_t n_sites;

static G_NORETURN void exit_with_error(ErrorCode code, const char *text)
{
    /* The message buffer is statically allocated, because the failure may be memory exhaustion. */
    static uint8_t failure_message[1024];
    size_t length = strnlen(text, sizeof failure_message - 2);
    failure_message[0] = PLUGIN_MESSAGE_FAILED;
    failure_message[1] = (uint8_t)code;
    memcpy(failure_message + 2, text, length);
    subprocess_send_to_parent(failure_message, length + 2);
    _exit(EXIT_SUCCESS);
}

static G_NORETURN void fail_job(const char *text)
{
    exit_with_error(ERROR_BAD_REQUEST, text);
}

static void *check_allocation(void *block)
{
    if (block == nullptr)
        exit_with_error(ERROR_MEMORY_LIMIT, "");
    return block;
}

static void *allocate_array(size_t count, size_t size)
{
    return check_allocation(calloc(MAX(count, 1), MAX(size, 1)));
}

static void begin_message(PluginMessage kind)
{
    message.size = 0;
    buffer_put_varint(&message, kind);
}

static void send_message(void)
{
    subprocess_send_to_parent(check_allocation(message.has_failed ? nullptr : message.data),
                              message.size);
}

static FedmineBytes receive_message(void)
{
    size_t size = subprocess_receive_message_size();
    void *data = check_allocation(malloc(MAX(size, 1)));
    subprocess_read_from_parent(data, size);
    return (FedmineBytes){data, size};
}

static const FedminePlugin *load_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
        fail_job(dlerror());
    const FedminePlugin *plugin = dlsym(library, "fedmine_plugin");
    if (plugin == nullptr)
        fail_job("the library does not define fedmine_plugin");
    if (plugin->interface_version != FEDMINE_INTERFACE)
        fail_job(
            g_strdup_printf("the library was built for interface %u; rebuild it for interface %d",
                            plugin->interface_version, FEDMINE_INTERFACE));
    if (plugin->name == nullptr || plugin->version == nullptr || plugin->summary == nullptr ||
        plugin->score == nullptr || plugin->site == nullptr || plugin->merge == nullptr)
        fail_job("fedmine_plugin must define name, version, summary, score, site and merge");
    return plugin;
}

static void send_description(const FedminePlugin *plugin)
{
    begin_message(PLUGIN_MESSAGE_READY);
    buffer_put_string(&message, plugin->name);
    buffer_put_string(&message, plugin->version);
    buffer_put_string(&message, plugin->summary);
    for (const FedmineParameter *parameter = plugin->parameters;
         parameter != nullptr && parameter->name != nullptr; parameter++)
        buffer_put_string(&message, plugin_parameter_format_help(parameter));
    send_message();
}

static void receive_job(const FedminePlugin *plugin)
{
    FedmineBytes job_message = receive_message();
    ByteReader in = byte_reader_from_bytes(job_message.data, job_message.size);
    uint32_t n_settings = byte_reader_read_length(&in);
    const char **settings = allocate_array(n_settings + 1, sizeof *settings);
    for (uint32_t i = 0; i < n_settings; i++)
        settings[i] = byte_reader_read_string(&in);
    GError *error = nullptr;
    job.parameters = plugin_parameters_read(plugin->parameters, settings, &error);
    if (job.parameters == nullptr)
        fail_job(error->message);
    free(settings);
    job.min_count = byte_reader_read_bounded(&in, UINT32_MAX);
    job.n_baskets = byte_reader_read_bounded(&in, UINT32_MAX);
    n_sites = byte_reader_read_bounded(&in, UINT16_MAX);
    job.n_items = byte_reader_read_length(&in);
    const char **items = allocate_array(job.n_items, sizeof *items);
    uint32_t *counts = allocate_array(job.n_items, sizeof *counts);
    for (uint32_t i = 0; i < job.n_items; i++)
        items[i] = byte_reader_read_string(&in);
    for (uint32_t i = 0; i < job.n_items; i++)
        counts[i] = byte_reader_read_bounded(&in, UINT32_MAX);
    job.items = items;
    job.item_counts = counts;
    job.allocate = allocate_array;
    job.fail = fail_job;
    begin_message(PLUGIN_MESSAGE_READY);
    send_message();
}

static void append_reply(const void *data, size_t size)
{
    buffer_append(&message, data, size);
}

static G_NORETURN void run_site_component(const FedminePlugin *plugin)
{
    FedmineBytes basket_offsets = receive_message();
    const FedmineSite site = {(uint32_t)(basket_offsets.size / sizeof(uint32_t) - 1),
                              basket_offsets.data, receive_message().data, append_reply};
    for (;;) {
        FedmineBytes request = receive_message();
        begin_message(PLUGIN_MESSAGE_REPLY);
        plugin->site(&job, &site, request);
        send_message();
        free((void *)request.data);
    }
}

static const FedmineBytes *query_sites(const void *data, size_t size)
{
    send_message();
    begin_message(PLUGIN_MESSAGE_REQUEST);
    buffer_append(&message, data, size);
    send_message();
    for (uint32_t i = 0; i < n_sites; i++) {
        free((void *)replies[i].data);
        replies[i] = receive_message();
    }
    begin_message(PLUGIN_MESSAGE_PATTERNS);
    return replies;
}

static void report_pattern(const uint32_t *items, uint32_t n_items, uint32_t count, double score)
{
    bool is_valid = n_items > 0 && count <= job.n_baskets && isfinite(score);
    for (uint32_t i = 0; i < n_items && is_valid; i++)
        is_valid = items[i] < job.n_items && (i == 0 || items[i - 1] < items[i]);
    if (!is_valid)
        exit_with_error(ERROR_PROTOCOL, "a reported pattern must have ascending item ids, a count "
                                        "of at most the number of baskets, and a finite score");
    itemset_write(&(Itemset){items, n_items, count}, &message);
    buffer_put_varint(&message, count);
    buffer_append(&message, &score, sizeof score);
    if (message.size >= PATTERN_BATCH_BYTES || message.has_failed) {
        send_message();
        begin_message(PLUGIN_MESSAGE_PATTERNS);
    }
}

static void run_merge_component(const FedminePlugin *plugin)
{
    replies = allocate_array(n_sites, sizeof *replies);
    begin_message(PLUGIN_MESSAGE_PATTERNS);
    plugin->merge(&job, &(FedmineMerge){n_sites, query_sites, report_pattern});
    send_message();
    begin_message(PLUGIN_MESSAGE_DONE);
    buffer_put_string(&message, plugin->score);
    send_message();
}

void plugin_child_run_if_requested(int argc, char **argv)
{
    if (argc != 6 || !g_str_equal(argv[1], PLUGIN_CHILD_ARGUMENT))
        return;
    PluginRole role = (PluginRole)g_ascii_strtoull(argv[2], nullptr, 10);
    message.budget = budget = budget_new(g_ascii_strtoull(argv[5], nullptr, 10), 0);
    uint64_t cpu_limit_s = g_ascii_strtoull(argv[4], nullptr, 10);
    GError *error = nullptr;
    if (!sandbox_enter_for_loading(cpu_limit_s, budget->memory_limit_bytes, &error))
        exit_with_error(ERROR_INTERNAL, error->message);
    const FedminePlugin *plugin = load_plugin(argv[3]);
    close(CHILD_INHERITED_FD);
    if (!(role == PLUGIN_ROLE_SITE ? sandbox_enter_persistent : sandbox_enter)(
            cpu_limit_s, budget->memory_limit_bytes, &error))
        exit_with_error(ERROR_INTERNAL, error->message);
    if (role == PLUGIN_ROLE_DESCRIBE)
        send_description(plugin);
    else
        receive_job(plugin);
    if (role == PLUGIN_ROLE_SITE)
        run_site_component(plugin);
    if (role == PLUGIN_ROLE_MERGE)
        run_merge_component(plugin);
    _exit(EXIT_SUCCESS);
}
