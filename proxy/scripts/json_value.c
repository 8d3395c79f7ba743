#include "proxy/scripts/json_value.h"

#include <lauxlib.h>
#include <math.h>
#include <string.h>

#include "common/query/measure.h"

#define INFINITY_TOKEN "\"Infinity\""

enum {
    MAX_NUMBER_BYTES = 64,
    UNICODE_ESCAPE_DIGITS = 4,
    MAX_BUFFERED_ELEMENTS = 8,
    MAX_DEPTH = 16
};
/*
 * Limits of the push_decimal() fast path: the digits as an integer, and five to the power of the
 * number of decimals, must each fit in 63 bits.
 */
enum { MAX_EXACT_DIGITS = 18, MAX_EXACT_DECIMALS = 27 };
enum { NAMES_PER_DEPTH = 16, N_CACHED_NAMES = 4 * NAMES_PER_DEPTH };

/*
 * The member name last seen at a given depth and position. The string is anchored on the Lua stack.
 */
typedef struct {
    const char *text;
    size_t length;
} CachedName;

typedef struct {
    lua_State *lua;
    JsonSource source;
    void *context;
    unsigned depth;
    /*
     * The member count of the last object at each depth, used to preallocate the table for the next
     * object.
     */
    int n_members[MAX_DEPTH + 1];
    /* Cached member names. The string of entry i is stored at Lua stack index i + 1. */
    CachedName name_cache[N_CACHED_NAMES];
} Decoder;

/* Each push function parses the value at `cursor`, pushes it, and returns the position after it. */
static const char *push_value(Decoder *decoder, const char *cursor);

static inline const char *skip_separators(const Decoder *decoder, const char *cursor)
{
    for (;;) {
        while (*cursor == ' ' || *cursor == ',' || *cursor == ':' || *cursor == '\n')
            cursor++;
        if (*cursor != '\0')
            return cursor;
        cursor = decoder->source(decoder->context);
        if (cursor == nullptr) {
            luaL_error(decoder->lua, "the proxy sent a truncated result");
            __builtin_unreachable();
        }
    }
}

static const char *append_escape_sequence(luaL_Buffer *text, const char *cursor)
{
    static const char escape_letters[] = "bfnrt";
    const char *letter = strchr(escape_letters, *cursor);
    if (*cursor != 'u') {
        luaL_addchar(text, letter != nullptr ? "\b\f\n\r\t"[letter - escape_letters] : *cursor);
        return cursor + (*cursor != '\0');
    }
    gunichar character = 0;
    for (int i = 0; i < UNICODE_ESCAPE_DIGITS && g_ascii_isxdigit(cursor[1]); i++)
        character = character * 16 + (gunichar)g_ascii_xdigit_value(*++cursor);
    char bytes[8];
    luaL_addlstring(text, bytes, (size_t)g_unichar_to_utf8(character, bytes));
    return cursor + 1;
}

static const char *push_string(lua_State *lua, const char *cursor)
{
    size_t unescaped_length = strcspn(++cursor, "\"\\");
    if (cursor[unescaped_length] == '"') {
        lua_pushlstring(lua, cursor, unescaped_length);
        return cursor + unescaped_length + 1;
    }
    luaL_Buffer text;
    luaL_buffinit(lua, &text);
    for (; cursor[unescaped_length] == '\\'; unescaped_length = strcspn(cursor, "\"\\")) {
        luaL_addlstring(&text, cursor, unescaped_length);
        cursor = append_escape_sequence(&text, cursor + unescaped_length + 1);
    }
    luaL_addlstring(&text, cursor, unescaped_length);
    luaL_pushresult(&text);
    return cursor + unescaped_length + (cursor[unescaped_length] != '\0');
}

/*
 * Returns digits / power_of_five / 2^binary_exponent, correctly rounded: the quotient has over 54
 * bits, and its lowest bit is a sticky bit for the remainder.
 */
static double divide_rounded(uint64_t digits, uint64_t power_of_five, int binary_exponent)
{
    if (digits == 0)
        return 0;
    int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(power_of_five);
    unsigned __int128 scaled_digits = (unsigned __int128)digits << shift;
    uint64_t quotient = (uint64_t)(scaled_digits / power_of_five);
    quotient |= (unsigned __int128)quotient * power_of_five != scaled_digits;
    return ldexp((double)quotient, -shift - binary_exponent);
}

/*
 * Parses the short decimal number at `cursor` and pushes it onto the Lua stack. This fast path
 * avoids strtod(), which accounted for 20% of the decoding time. Returns nullptr for any other
 * token.
 */
static const char *push_decimal(lua_State *lua, const char *cursor)
{
    const char *start = cursor;
    uint64_t digits = 0;
    for (; *cursor >= '0' && *cursor <= '9'; cursor++)
        digits = digits * 10 + (uint64_t)(*cursor - '0');
    ptrdiff_t n_digits = cursor - start;
    if (n_digits == 0 || n_digits > MAX_EXACT_DIGITS || *cursor == 'e' || *cursor == 'E')
        return nullptr;
    if (*cursor != '.') {
        lua_pushinteger(lua, (lua_Integer)digits);
        return cursor;
    }
    const char *decimal_point = cursor++;
    uint64_t power_of_five = 1;
    for (n_digits = digits > 0 ? n_digits : 0; *cursor >= '0' && *cursor <= '9'; cursor++) {
        digits = digits * 10 + (uint64_t)(*cursor - '0');
        power_of_five *= 5;
        n_digits += n_digits > 0 || *cursor != '0';
    }
    ptrdiff_t n_decimals = cursor - decimal_point - 1;
    if (n_digits > MAX_EXACT_DIGITS || n_decimals > MAX_EXACT_DECIMALS || *cursor == 'e' ||
        *cursor == 'E')
        return nullptr;
    lua_pushnumber(lua, divide_rounded(digits, power_of_five, (int)n_decimals));
    return cursor;
}

static const char *push_literal(lua_State *lua, const char *cursor)
{
    const char *end = push_decimal(lua, cursor);
    if (end != nullptr)
        return end;
    char token[MAX_NUMBER_BYTES] = "";
    size_t length = strcspn(cursor, ",]} \n");
    memcpy(token, cursor, MIN(length, sizeof token - 1));
    if (*cursor == 't' || *cursor == 'f')
        lua_pushboolean(lua, *cursor == 't');
    else if (*cursor == 'n')
        lua_pushnil(lua);
    else if (length >= sizeof token)
        lua_pushnumber(lua, strtod(cursor, nullptr));
    else if (lua_stringtonumber(lua, token) == 0)
        luaL_error(lua, "the proxy sent a malformed result: invalid number");
    return cursor + length;
}

static const char *push_list(Decoder *decoder, const char *cursor)
{
    lua_State *lua = decoder->lua;
    /*
     * Buffer the first elements on the Lua stack, so that the table of a short list is allocated
     * once at its exact size.
     */
    int n_buffered_elements = 0;
    for (cursor = skip_separators(decoder, cursor + 1);
         *cursor != ']' && n_buffered_elements < MAX_BUFFERED_ELEMENTS; n_buffered_elements++)
        cursor = skip_separators(decoder, push_value(decoder, cursor));
    lua_createtable(lua, n_buffered_elements, 0);
    lua_insert(lua, -n_buffered_elements - 1);
    for (int i = n_buffered_elements; i > 0; i--)
        lua_rawseti(lua, -i - 1, i);
    for (lua_Integer size = n_buffered_elements; *cursor != ']';
         cursor = skip_separators(decoder, cursor)) {
        cursor = push_value(decoder, cursor);
        lua_rawseti(lua, -2, ++size);
    }
    return cursor + 1;
}

/*
 * Pushes the member name at `cursor`. Rows repeat their member names, and comparing with the cached
 * name is faster than interning the string in Lua.
 */
static const char *push_member_name(Decoder *decoder, unsigned position, const char *cursor)
{
    lua_State *lua = decoder->lua;
    int index =
        (int)((decoder->depth * NAMES_PER_DEPTH + position % NAMES_PER_DEPTH) % N_CACHED_NAMES);
    CachedName *name = &decoder->name_cache[index];
    if (*cursor != '"')
        luaL_error(lua, "the proxy sent a malformed result: expected a member name");
    if (name->text != nullptr && strncmp(cursor + 1, name->text, name->length) == 0 &&
        cursor[name->length + 1] == '"') {
        lua_pushvalue(lua, index + 1);
        return cursor + name->length + 2;
    }
    cursor = push_string(lua, cursor);
    lua_copy(lua, -1, index + 1);
    name->text = lua_tolstring(lua, -1, &name->length);
    /* A member name that requires escaping differs from its JSON text, so it is not cached. */
    if (strcspn(name->text, "\"\\") < name->length)
        name->text = nullptr;
    return cursor;
}

static const char *push_object(Decoder *decoder, const char *cursor)
{
    lua_State *lua = decoder->lua;
    int *n_members = &decoder->n_members[decoder->depth];
    lua_createtable(lua, 0, *n_members);
    cursor = skip_separators(decoder, cursor + 1);
    for (*n_members = 0; *cursor != '}'; ++*n_members) {
        cursor = skip_separators(decoder, push_member_name(decoder, (unsigned)*n_members, cursor));
        Measure measure = MEASURE_COUNT;
        if (*cursor == '"' && strncmp(cursor, INFINITY_TOKEN, strlen(INFINITY_TOKEN)) == 0 &&
            measure_from_name(lua_tostring(lua, -1), &measure, nullptr)) {
            lua_pushnumber(lua, HUGE_VAL);
            cursor += strlen(INFINITY_TOKEN);
        } else {
            cursor = push_value(decoder, cursor);
        }
        lua_rawset(lua, -3);
        cursor = skip_separators(decoder, cursor);
    }
    return cursor + 1;
}

static const char *push_value(Decoder *decoder, const char *cursor)
{
    if (*cursor == '"')
        return push_string(decoder->lua, cursor);
    if (*cursor != '[' && *cursor != '{')
        return push_literal(decoder->lua, cursor);
    if (++decoder->depth > MAX_DEPTH)
        luaL_error(decoder->lua, "the proxy sent a malformed result: nesting is too deep");
    cursor = *cursor == '[' ? push_list(decoder, cursor) : push_object(decoder, cursor);
    decoder->depth--;
    return cursor;
}

static int decode_value(lua_State *lua)
{
    Decoder *decoder = lua_touserdata(lua, 1);
    luaL_checkstack(lua, N_CACHED_NAMES + MAX_DEPTH * (MAX_BUFFERED_ELEMENTS + 1) + LUA_MINSTACK,
                    nullptr);
    lua_settop(lua, N_CACHED_NAMES);
    push_value(decoder, skip_separators(decoder, ""));
    return 1;
}

bool json_value_read(lua_State *lua, JsonSource source, void *context)
{
    lua_pushcfunction(lua, decode_value);
    lua_pushlightuserdata(lua, &(Decoder){lua, source, .context = context});
    return lua_pcall(lua, 1, 1, 0) == LUA_OK;
}
