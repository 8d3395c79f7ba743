/*
 * proxy/scripts/json_value.h: decodes the JSON from fedmine's own writers into Lua values.
 *
 * Scripts receive results as JSON, so a result in Lua always has the same fields as the output of
 * `--format json`.
 */
#pragma once

#include <lua.h>

/*
 * Returns the next chunk of the JSON text, or nullptr after the last chunk. Each chunk ends at a
 * token boundary.
 */
typedef const char *(*JsonSource)(void *context);

/*
 * Decodes one JSON value from `source` and pushes it, mapping null to nil and a measure's
 * "Infinity" to math.huge. On failure, pushes the error message and returns false. Does not call
 * `source` after the end of the value.
 */
bool json_value_read(lua_State *lua, JsonSource source, void *context);
