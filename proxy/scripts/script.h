/* proxy/scripts/script.h: runs Lua in a child process and handles its requests. */
#pragma once

#include "common/base/buffer.h"
#include "common/formats/byte_sink.h"

typedef struct {
    uint64_t cpu_s, memory_bytes;
} ScriptLimits;

typedef struct {
    const char *name;
    /* The field's value, which is NUL-terminated and may contain embedded NULs. */
    const char *value;
    size_t size;
} ScriptField;

typedef struct {
    const char *verb, *subject;
    const ScriptField *fields;
    size_t n_fields;
} ScriptRequest;

/* The reply to one request. Both buffers start empty. */
typedef struct {
    /*
     * The sink for the reply's JSON text, which is streamed to the script and decoded into a Lua
     * value.
     */
    ByteSink json;
    Buffer text;
    /*
     * The serialized result, which the script sends back unchanged when a later request refers to
     * that result.
     */
    Buffer packed;
} ScriptReply;

typedef struct {
    const char *name, *source;
    const char *metadata; /* Run metadata as JSON, or nullptr to check only the syntax. */
    ScriptLimits limits;
    /*
     * Callbacks for the script's requests and output. The script can catch an error from
     * `on_request`; an error from `on_print` terminates the script.
     */
    bool (*on_request)(void *context, const ScriptRequest *request, ScriptReply *reply,
                       GError **error);
    bool (*on_print)(void *context, const char *text, size_t size, GError **error);
    void *context;
    /*
     * Optional. Called while the child process starts. The child receives the script source only if
     * `on_start` returns true.
     */
    bool (*on_start)(void *context, GError **error);
} Script;

/*
 * Runs `script` in a child process. A Lua error is reported as ERROR_BAD_DATA with the line number.
 * Cancelling `budget` kills the child process.
 */
bool script_run(const Script *script, Budget *budget, GError **error);

/* Returns the value of `field`, or nullptr with ERROR_BAD_REQUEST if it is not valid UTF-8. */
const char *script_field_get_text(const ScriptField *field, GError **error);
