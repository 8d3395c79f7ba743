#include "proxy/scripts/interpreter.h"

#include <lauxlib.h>
#include <lualib.h>
#include <time.h>
#include <unistd.h>

#include "common/process/sandbox.h"
#include "common/process/subprocess.h"
#include "proxy/scripts/json_value.h"

/*
 * A Lua error unwinds C frames with longjmp(), so code that can raise a Lua error must not own
 * memory allocated outside Lua.
 */

#define LIBRARY_NAME "=fedmine"

enum { BLOCK_OVERHEAD_BYTES = 16, READ_BYTES = 32 << 10 };

/*
 * Margin for heap fragmentation in the kernel's address space limit, which is a fallback for the
 * limit that allocate_within_limit() enforces.
 */
#define ADDRESS_SPACE_MARGIN_BYTES (UINT64_C(512) << 20)

static const char library_lua[] = {
#embed "proxy/scripts/library.lua"
    , 0};

static void *allocate_within_limit(void *context, void *block, size_t old_size, size_t size)
{
    size_t *remaining_bytes = context;
    size_t available_bytes =
        *remaining_bytes + (block != nullptr ? old_size + BLOCK_OVERHEAD_BYTES : 0);
    if (size == 0) {
        free(block);
        *remaining_bytes = available_bytes;
        return nullptr;
    }
    bool is_within_limit =
        size <= available_bytes && available_bytes - size >= BLOCK_OVERHEAD_BYTES;
    void *resized_block = is_within_limit ? realloc(block, size) : nullptr;
    if (resized_block != nullptr)
        *remaining_bytes = available_bytes - size - BLOCK_OVERHEAD_BYTES;
    return resized_block;
}

/*
 * Sends the Lua function's only argument, a list of strings, to the parent process as one message.
 */
static int send_message(lua_State *lua)
{
    lua_Integer n_fields = luaL_len(lua, 1);
    luaL_Buffer message;
    luaL_buffinit(lua, &message);
    for (lua_Integer i = 1; i <= n_fields; i++) {
        size_t size = 0;
        lua_rawgeti(lua, 1, i);
        /*
         * Reject non-string elements: a string is referenced by the list, whereas a string
         * converted from a number could be garbage-collected.
         */
        luaL_checktype(lua, -1, LUA_TSTRING);
        const char *field = lua_tolstring(lua, -1, &size);
        lua_pop(lua, 1);
        uint8_t length[VARINT_MAX_BYTES];
        luaL_addlstring(&message, (char *)length, (size_t)(varint_encode(length, size) - length));
        luaL_addlstring(&message, field, size + 1);
    }
    subprocess_send_to_parent(luaL_buffaddr(&message), luaL_bufflen(&message));
    return 0;
}

static int push_message(lua_State *lua)
{
    size_t size = subprocess_receive_message_size();
    void *message = lua_newuserdatauv(lua, size, 0);
    subprocess_read_from_parent(message, size);
    int n_fields = 0;
    for (ByteReader in = byte_reader_from_bytes(message, size); byte_reader_get_remaining(&in) > 0;
         n_fields++) {
        size_t length = byte_reader_read_length(&in);
        lua_pushlstring(lua, (const char *)byte_reader_read_bytes(&in, length + 1), length);
    }
    return n_fields;
}

/*
 * Pushes the strings of the next message from the parent and returns their count. Exits the process
 * on failure, because the remainder of the message would stay unread.
 */
static int receive_message(lua_State *lua)
{
    lua_settop(lua, 0);
    lua_pushcfunction(lua, push_message);
    if (lua_pcall(lua, 0, LUA_MULTRET, 0) != LUA_OK)
        _exit(INTERPRETER_OUT_OF_MEMORY);
    return lua_gettop(lua);
}

/* A JSON text received in messages of any size, terminated by an empty message. */
typedef struct {
    char *text;
    size_t size, capacity;
    /* The number of bytes of `text` that the last call to read_next_lines() returned. */
    size_t returned_bytes;
    size_t unread_bytes; /* Bytes remaining in the current message. */
    bool is_at_end;
} JsonStream;

static void read_chunk(JsonStream *in)
{
    in->unread_bytes = in->unread_bytes > 0 ? in->unread_bytes : subprocess_receive_message_size();
    in->is_at_end = in->unread_bytes == 0;
    size_t size = MIN(in->unread_bytes, READ_BYTES);
    if (in->size + size >= in->capacity) {
        in->capacity = 2 * (in->size + size + 1);
        in->text = g_realloc(in->text, in->capacity);
    }
    subprocess_read_from_parent(in->text + in->size, size);
    in->size += size;
    in->unread_bytes -= size;
}

/*
 * Returns the next complete lines of the JSON text, or nullptr at the end. The proxy's JSON writers
 * break lines only between tokens.
 */
static const char *read_next_lines(void *context)
{
    JsonStream *in = context;
    if (in->is_at_end)
        return nullptr;
    in->size -= in->returned_bytes;
    if (in->returned_bytes > 0)
        memmove(in->text, in->text + in->returned_bytes, in->size);
    char *line_end = nullptr;
    while (line_end == nullptr) {
        size_t old_size = in->size;
        read_chunk(in);
        line_end = in->is_at_end ? in->text + in->size
                                 : memrchr(in->text + old_size, '\n', in->size - old_size);
    }
    *line_end = '\0';
    in->returned_bytes = (size_t)(line_end + 1 - in->text);
    return in->text;
}

/*
 * Decodes a JSON text as the proxy streams it. Returns two Lua values: true and the decoded value,
 * or false and the error message.
 */
static int receive_json_value(lua_State *lua)
{
    JsonStream in = {0};
    bool ok = json_value_read(lua, read_next_lines, &in);
    while (read_next_lines(&in) != nullptr)
        continue;
    g_free(in.text);
    lua_pushboolean(lua, ok);
    lua_insert(lua, -2);
    return 2;
}

/* Pushes "NAME.lua:LINE: " for the innermost call in a script. */
static int push_script_location(lua_State *lua)
{
    lua_Debug frame;
    int level = 0;
    while (lua_getstack(lua, level, &frame) && lua_getinfo(lua, "Sl", &frame) &&
           (frame.currentline <= 0 || g_str_equal(frame.source, LIBRARY_NAME)))
        level++;
    luaL_where(lua, level);
    return 1;
}

static int start_interpreter(lua_State *lua)
{
    /* The standard libraries that scripts may use. library.lua removes their unsafe functions. */
    static const luaL_Reg standard_libraries[] = {
        {LUA_GNAME, luaopen_base},       {LUA_COLIBNAME, luaopen_coroutine},
        {LUA_TABLIBNAME, luaopen_table}, {LUA_STRLIBNAME, luaopen_string},
        {LUA_MATHLIBNAME, luaopen_math}, {LUA_UTF8LIBNAME, luaopen_utf8},
        {LUA_OSLIBNAME, luaopen_os},
    };
    static const luaL_Reg host_functions[] = {{"send", send_message},
                                              {"receive", receive_message},
                                              {"receive_value", receive_json_value},
                                              {"place", push_script_location},
                                              {0}};
    for (size_t i = 0; i < G_N_ELEMENTS(standard_libraries); i++) {
        luaL_requiref(lua, standard_libraries[i].name, standard_libraries[i].func, 1);
        lua_pop(lua, 1);
    }
    if (luaL_loadbufferx(lua, library_lua, strlen(library_lua), LIBRARY_NAME, "t") != LUA_OK)
        return lua_error(lua);
    lua_newtable(lua);
    luaL_setfuncs(lua, host_functions, 0);
    lua_call(lua, 1, 0);
    return 0;
}

void interpreter_run_if_child(int argc, char **argv)
{
    if (argc != 4 || !g_str_equal(argv[1], INTERPRETER_ARGUMENT))
        return;
    uint64_t cpu_limit_s = MIN(g_ascii_strtoull(argv[2], nullptr, 10), INT32_MAX);
    size_t remaining_bytes = MIN(g_ascii_strtoull(argv[3], nullptr, 10), SIZE_MAX / 8);
    /*
     * Load the time zone now; otherwise os.date() would open the time zone file inside the sandbox.
     */
    g_setenv("TZ", "UTC0", TRUE);
    tzset();
    if (!sandbox_enter(cpu_limit_s, 2 * remaining_bytes + ADDRESS_SPACE_MARGIN_BYTES, nullptr))
        _exit(INTERPRETER_SANDBOX_FAILED);
    lua_State *lua = lua_newstate(allocate_within_limit, &remaining_bytes);
    if (lua == nullptr)
        _exit(INTERPRETER_OUT_OF_MEMORY);
    lua_pushcfunction(lua, start_interpreter);
    _exit(lua_pcall(lua, 0, 0, 0) == LUA_ERRMEM ? INTERPRETER_OUT_OF_MEMORY : EXIT_FAILURE);
}
