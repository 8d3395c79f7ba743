#include "proxy/scripts/script.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/process/subprocess.h"
#include "proxy/scripts/interpreter.h"

/*
 * glibc malloc settings that enable huge pages in the child process. With small pages, page faults
 * accounted for 25% of the time to read a large result.
 */
#define MALLOC_TUNABLES_VARIABLE                                                                   \
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mxfast=0:"                                 \
    "glibc.malloc.mmap_threshold=33554432:glibc.malloc.top_pad=4194304"

enum { MAX_ERROR_BYTES = 4096 };

typedef struct {
    const Script *script;
    ChildProcess child;
    Buffer in, out;
    ScriptField *fields;
    size_t field_capacity;
    size_t json_bytes; /* JSON bytes sent for the current reply. */
    bool has_script_ended;
} InterpreterSession;

const char *script_field_get_text(const ScriptField *field, GError **error)
{
    if (g_utf8_validate_len(field->value, field->size, nullptr))
        return field->value;
    error_set(error, ERROR_BAD_REQUEST, "%s: the value is not UTF-8 text", field->name);
    return nullptr;
}

static void put_string(Buffer *out, const void *bytes, size_t size)
{
    buffer_put_varint(out, size);
    buffer_append(out, bytes, size);
    buffer_append(out, "", 1);
}

static const char *read_string(ByteReader *in, size_t *size)
{
    *size = byte_reader_read_length(in);
    const char *bytes = (const char *)byte_reader_read_bytes(in, *size + 1);
    if (bytes != nullptr && bytes[*size] == '\0')
        return bytes;
    byte_reader_set_failed(in);
    *size = 0;
    return "";
}

static bool set_memory_error(const ScriptLimits *limits, const char *subject, const char *hint,
                             GError **error)
{
    g_autofree char *formatted_limit =
        g_format_size_full(limits->memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return error_set(error, ERROR_MEMORY_LIMIT,
                     "%s exceeds the memory limit of %s (script-memory); %s", subject,
                     formatted_limit, hint);
}

static bool set_result_size_error(const InterpreterSession *session, GError **error)
{
    return set_memory_error(&session->script->limits, "the result",
                            "request a smaller result, for example with top", error);
}

static bool send_raw_message(InterpreterSession *session, const void *bytes, size_t size,
                             GError **error)
{
    Buffer message = {.budget = session->out.budget, .data = (uint8_t *)bytes, .size = size};
    return subprocess_send(&session->child, &message, error);
}

static bool send_json(void *context, const void *bytes, size_t size, GError **error)
{
    InterpreterSession *session = context;
    session->json_bytes += size;
    if (session->json_bytes > session->script->limits.memory_bytes)
        return set_result_size_error(session, error);
    return size == 0 || send_raw_message(session, bytes, size, error);
}

/* Terminates the JSON text and sends the strings in `out`. */
static bool send_strings(InterpreterSession *session, GError **error)
{
    session->json_bytes = 0;
    return send_raw_message(session, "", 0, error) &&
           subprocess_send(&session->child, &session->out, error);
}

static bool read_request(InterpreterSession *session, ByteReader *in, ScriptRequest *request,
                         GError **error)
{
    Budget *budget = session->in.budget;
    request->subject = byte_reader_read_string(in);
    while (byte_reader_get_remaining(in) > 0) {
        if (!budget_grow(budget, &session->fields, &session->field_capacity, request->n_fields + 1,
                         sizeof *session->fields))
            return budget_check(budget, error);
        ScriptField *field = &session->fields[request->n_fields++];
        field->name = byte_reader_read_string(in);
        field->value = read_string(in, &field->size);
    }
    request->fields = session->fields;
    return !in->has_failed || error_set(error, ERROR_BAD_REQUEST,
                                        "a field name in the script's request is not UTF-8 text");
}

static bool handle_request(InterpreterSession *session, const char *verb, ByteReader *in,
                           GError **error)
{
    const Script *script = session->script;
    /*
     * The reply has a separate budget, so that an oversized result fails only this request and the
     * run can continue.
     */
    g_autoptr(Budget) reply_budget = budget_new(script->limits.memory_bytes, 0);
    ScriptRequest request = {.verb = verb};
    ScriptReply reply = {{send_json, session}, {.budget = reply_budget}, {.budget = reply_budget}};
    g_autoptr(GError) failure = nullptr;
    if (read_request(session, in, &request, &failure))
        script->on_request(script->context, &request, &reply, &failure);
    if (budget_is_stopped(reply_budget)) {
        g_clear_error(&failure);
        set_result_size_error(session, &failure);
    }
    buffer_put_string(&session->out, failure != nullptr ? error_get_code_name(failure) : "");
    if (failure != nullptr && error_get_site(failure) != nullptr)
        g_prefix_error(&failure, "site %s: ", error_get_site(failure));
    if (failure != nullptr)
        buffer_put_string(&session->out, failure->message);
    else
        put_string(&session->out, reply.text.data, reply.text.size);
    put_string(&session->out, reply.packed.data, failure == nullptr ? reply.packed.size : 0);
    buffer_clear(&reply.text);
    buffer_clear(&reply.packed);
    return send_strings(session, error);
}

static bool read_failure(ByteReader *in, GError **error)
{
    const char *code_name = byte_reader_read_string(in);
    size_t size = 0;
    const char *message = read_string(in, &size);
    g_autofree char *valid_message = g_utf8_make_valid(message, (gssize)MIN(size, MAX_ERROR_BYTES));
    return error_set(error, error_code_from_name(code_name), "%s",
                     *valid_message != '\0' ? valid_message
                                            : "the script failed with an empty message");
}

static bool handle_next_message(InterpreterSession *session, GError **error)
{
    const Script *script = session->script;
    buffer_clear(&session->out);
    if (!subprocess_receive(&session->child, &session->in, error))
        return false;
    ByteReader in = byte_reader_from_bytes(session->in.data, session->in.size);
    const char *verb = byte_reader_read_string(&in);
    session->has_script_ended = g_str_equal(verb, "end");
    if (session->has_script_ended)
        return true;
    if (g_str_equal(verb, "fail") || script->metadata == nullptr)
        return read_failure(&in, error);
    if (!g_str_equal(verb, "print"))
        return handle_request(session, verb, &in, error);
    size_t size = 0;
    const char *text = read_string(&in, &size);
    return script->on_print(script->context, text, size, error);
}

/* Sets `error` from the wait `status` of a child that exited without a final message. */
static bool set_exit_error(int status, const ScriptLimits *limits, GError **error)
{
    int exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (exit_code == INTERPRETER_OUT_OF_MEMORY)
        return set_memory_error(limits, "the script", "retain fewer or smaller results", error);
    if (exit_code == INTERPRETER_SANDBOX_FAILED)
        return error_set(error, ERROR_INTERNAL,
                         "cannot sandbox the script; the proxy requires seccomp filters and /proc");
    if (signal_number == SIGXCPU)
        return error_set(error, ERROR_RESULT_LIMIT,
                         "the script exceeded the CPU time limit of %" PRIu64
                         " s (script-cpu); check for an infinite loop",
                         limits->cpu_s);
    if (signal_number == SIGSYS)
        return error_set(error, ERROR_FORBIDDEN, "the script made a forbidden system call");
    if (signal_number != 0)
        return error_set(error, ERROR_INTERNAL, "the script's process crashed or was killed: %s",
                         g_strsignal(signal_number));
    return error_set(error, ERROR_INTERNAL, "the script's process exited with status %d",
                     exit_code);
}

bool script_run(const Script *script, Budget *budget, GError **error)
{
    g_autofree char *cpu_argument = g_strdup_printf("%" PRIu64, script->limits.cpu_s);
    g_autofree char *memory_argument = g_strdup_printf("%" PRIu64, script->limits.memory_bytes);
    InterpreterSession session = {script, .in = {.budget = budget}, .out = {.budget = budget}};
    if (!subprocess_start(
            &session.child,
            (const char *[]){INTERPRETER_ARGUMENT, cpu_argument, memory_argument, nullptr},
            (const char *[]){MALLOC_TUNABLES_VARIABLE, nullptr}, -1, budget, error))
        return false;
    buffer_put_string(&session.out, script->name);
    buffer_put_string(&session.out, script->source);
    buffer_put_string(&session.out, script->metadata != nullptr ? "run" : "check");
    g_autoptr(GError) failure = nullptr;
    bool ok = (script->on_start == nullptr || script->on_start(script->context, &failure)) &&
              (script->metadata == nullptr ||
               send_raw_message(&session, script->metadata, strlen(script->metadata), &failure)) &&
              send_strings(&session, &failure);
    while (ok && !session.has_script_ended)
        ok = handle_next_message(&session, &failure);
    int status = subprocess_finish(&session.child);
    buffer_clear(&session.in);
    buffer_clear(&session.out);
    budget_free(session.fields);
    if (session.child.is_disconnected)
        return set_exit_error(status, &script->limits, error);
    if (failure != nullptr)
        g_propagate_error(error, g_steal_pointer(&failure));
    return ok;
}
