/*
 * Fuzz targets for messages from child processes, enrolling sites and OLAP cubes. The linker
 * replaces the functions that start a child process or fetch a URL with the __wrap_ functions in
 * this file, so the fuzz input supplies the messages and no process or host is contacted.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "common/engine/federation.h"
#include "common/net/control_protocol.h"
#include "common/plugins/plugin.h"
#include "common/sources/connectors/http.h"
#include "common/sources/connectors/xmla.h"
#include "proxy/scripts/script.h"
#include "tests/fuzz/query_fixtures.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */
typeof(subprocess_start) __wrap_subprocess_start;
typeof(subprocess_send) __wrap_subprocess_send;
typeof(subprocess_finish) __wrap_subprocess_finish;
typeof(http_fetch) __wrap_http_fetch;

static const FuzzInput *current_input;

/* Returns a socket from which `bytes` can be read. */
static int create_preloaded_socket(const void *bytes, size_t size)
{
    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
    require(write(sockets[1], bytes, size) == (ssize_t)size);
    close(sockets[1]);
    return sockets[0];
}

/*
 * Each message in the input has a one-byte length prefix, which is easier to mutate than the real
 * eight-byte prefix.
 */
bool __wrap_subprocess_start(ChildProcess *child, [[maybe_unused]] const char *const *arguments,
                             [[maybe_unused]] const char *const *environment,
                             [[maybe_unused]] int fd, Budget *budget,
                             [[maybe_unused]] GError **error)
{
    g_autoptr(GByteArray) messages = g_byte_array_new();
    for (ByteReader in = byte_reader_from_bytes(current_input->bytes, current_input->size);
         byte_reader_get_remaining(&in) > 0;) {
        size_t size = *byte_reader_read_bytes(&in, 1);
        size_t available_size = MIN(size, byte_reader_get_remaining(&in));
        g_byte_array_append(messages, (const uint8_t *)&size, sizeof size);
        g_byte_array_append(messages, byte_reader_read_bytes(&in, available_size),
                            (guint)available_size);
    }
    *child = (ChildProcess){getpid(), create_preloaded_socket(messages->data, messages->len),
                            budget, false};
    return true;
}

bool __wrap_subprocess_send([[maybe_unused]] ChildProcess *child, const Buffer *message,
                            GError **error)
{
    return budget_check(message->budget, error);
}

int __wrap_subprocess_finish(ChildProcess *child)
{
    return close(child->socket);
}

TextFile *__wrap_http_fetch(const SourceRequest *source_request, HttpRequest *request,
                            GError **error)
{
    return text_file_open(input_write_file(current_input, "reply"), "reply", request->text_options,
                          source_request->budget, error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */

#define SEED_LITERAL(budget, literal) write_seed_bytes(budget, literal, sizeof(literal) - 1)

static void write_seed_bytes(Budget *budget, const char *bytes, size_t size)
{
    Buffer seed = {.budget = budget};
    buffer_append(&seed, bytes, size);
    target_add_seed(&seed);
}

static void write_script_seeds(Budget *budget)
{
    SEED_LITERAL(budget, "\13\5print\0\2hi\0\20\3ask\0\1s\0\3top\0\0015\0\5\3end\0");
    SEED_LITERAL(budget, "\23\4fail\0\7BadData\0\2no\0");
}

static bool handle_script_request([[maybe_unused]] void *context, const ScriptRequest *request,
                                  ScriptReply *reply, GError **error)
{
    for (size_t i = 0; i < request->n_fields; i++) {
        const char *text = script_field_get_text(&request->fields[i], error);
        if (text == nullptr)
            return false;
        buffer_put_string(&reply->text, text);
    }
    return true;
}

static bool on_script_output([[maybe_unused]] void *context, const char *text, size_t size,
                             [[maybe_unused]] GError **error)
{
    g_free(g_memdup2(text, size));
    return true;
}

static bool fuzz_script_messages(const FuzzInput *input, GError **error)
{
    current_input = input;
    return script_run(&(Script){"script",
                                "",
                                "{}",
                                {1, 1 << 20},
                                handle_script_request,
                                on_script_output,
                                nullptr,
                                nullptr},
                      input->budget, error);
}

static void write_plugin_seeds(Budget *budget)
{
    SEED_LITERAL(budget, "\12\1\1p\0\0011\0\1s\0");
    SEED_LITERAL(budget, "\1\1\15\4\2\0\1\11\0\0\0\0\0\0\360\77\4\5\1s\0");
    SEED_LITERAL(budget, "\1\1\2\3q\2\2r\4\5\1s\0");
    SEED_LITERAL(budget, "\6\0\2\2no\0");
}

/* Every child process sends the same messages, whether its role is describe, merge or site. */
static bool fuzz_plugin_messages(const FuzzInput *input, GError **error)
{
    current_input = input;
    g_auto(GStrv) description = nullptr;
    plugin_free(plugin_load("library", &description, nullptr));
    g_autoptr(Plugin) plugin = plugin_new("p", "1", "library", 1);
    g_autoptr(Query) query = random_baskets_parse_query("plugin min-count=5 threads=1");
    query->plugin.library = plugin;
    g_autoptr(GPtrArray) sites =
        random_baskets_create_sites(query_fixtures_get_baskets(), true, 1, input->budget);
    g_autoptr(QueryResult) result = random_baskets_execute(query_fixtures_get_baskets(), sites,
                                                           query, nullptr, input->budget, error);
    return target_check_result_outputs(result, error);
}

static void write_control_message_seed(Budget *budget)
{
    SEED_LITERAL(budget, "\0\0\0\14serve\0north\0");
}

static bool fuzz_control_message(const FuzzInput *input, GError **error)
{
    g_autoptr(SocketStream) stream =
        socket_stream_new(create_preloaded_socket(input->bytes, input->size));
    stream->wait_options = (WaitOptions){.timeout_s = 1, .setting_name = "timeout"};
    g_auto(GStrv) tokens = control_protocol_receive(stream);
    require(tokens == nullptr || tokens[0] != nullptr);
    if (tokens == nullptr)
        g_propagate_error(error, g_error_copy(stream->failure));
    return tokens != nullptr;
}

static bool on_row([[maybe_unused]] void *context, Row row, [[maybe_unused]] GError **error)
{
    for (size_t i = 0; i < row.n_cells; i++)
        g_free(column_normalize_name(row.cells[i]));
    return true;
}

static bool fuzz_xmla_response(const FuzzInput *input, GError **error)
{
    current_input = input;
    return xmla_execute_query(
        &(SourceRequest){&(SourceConnectionConfig){.name = "cube"}, .budget = input->budget},
        &(XmlaQuery){.mdx = "select", .should_skip_zero_rows = true},
        &(RowSink){on_row, on_row, nullptr}, error);
}

const FuzzTarget peer_targets[] = {
    {"script", 5000, fuzz_script_messages, write_script_seeds},
    {"plugin", 2000, fuzz_plugin_messages, write_plugin_seeds},
    {"control", 5000, fuzz_control_message, write_control_message_seed},
    {"xmla", 3000, fuzz_xmla_response, nullptr},
    {0},
};
