-- Defines the Lua API and executes the script. This code has the same privileges as the script:
-- both run in the kernel sandbox, and the proxy authorizes every request.
local host = ...

-- Local aliases, because a script may redefine these globals.
local builtin_load, concat, sort, format, pack = load, table.concat, table.sort, string.format, table.pack
local type, next, select, error, pairs, ipairs, tostring = type, next, select, error, pairs, ipairs, tostring
local assert, setmetatable, getmetatable, collectgarbage = assert, setmetatable, getmetatable, collectgarbage
local math, tonumber = math, tonumber

-- The last request error, so that a run that terminates with it reports its fault code.
local last_code, last_failure

local function raise_error(code, message)
  last_code, last_failure = code, format("%s%s: %s", host.place(), code, message)
  error(last_failure, 0)
end

local function check_type(value, type_name, label)
  if type(value) ~= type_name then
    raise_error("BadRequest", format("%s must be a %s, not %s", label, type_name, type(value)))
  end
  return value
end

-- Decoding a reply creates no garbage, so the collector is stopped during decoding. It does not
-- account for that memory, so a full collection runs here whenever the heap has doubled.
local gc_threshold_kb = 4096

local function collect_above_threshold()
  if collectgarbage("count") < gc_threshold_kb then return end
  collectgarbage()
  gc_threshold_kb = 2 * collectgarbage("count") + 4096
end

-- Sends `message`: a verb, a subject and name-value pairs. The reply consists of optional JSON, a
-- fault code ("" on success), a text and, for a query result, its binary encoding.
local function send_request(message)
  local is_gc_running = collectgarbage("isrunning")
  if is_gc_running then collect_above_threshold() end
  host.send(message)
  collectgarbage("stop")
  local is_decoded, value = host.receive_value()
  local code, text, encoded = host.receive()
  if is_gc_running then collectgarbage("restart") end
  if code ~= "" then raise_error(code, text) end
  return text, encoded, is_decoded, value
end

local encoded_by_result = setmetatable({}, { __mode = "k" })

local function request_result(message)
  local _, encoded, is_decoded, result = send_request(message)
  if not is_decoded then error(result, 0) end
  if encoded ~= "" then encoded_by_result[result] = encoded end
  return result
end

local function get_encoded(result)
  return encoded_by_result[result] or raise_error("BadRequest", "give a whole result, as returned by a query")
end

-- Returns the numerator and denominator of a simple fraction, such as 2/3, whose quotient equals
-- `value` exactly, or nothing if there is none. Uses continued fractions.
local function float_to_fraction(value)
  local numerator, denominator, last_numerator, last_denominator = 1.0, 0.0, 0.0, 1.0
  local remainder = value
  repeat
    local integer_part = remainder // 1
    numerator, last_numerator = integer_part * numerator + last_numerator, numerator
    denominator, last_denominator = integer_part * denominator + last_denominator, denominator
    -- Above this limit, every float has such a fraction. The comparison also fails for NaN.
    if not (math.abs(numerator) * denominator < 2 ^ 48 and denominator < 2 ^ 48) then return end
    remainder = 1 / (remainder - integer_part)
  until numerator / denominator == value
  return numerator, denominator
end

-- Thresholds are exact, so 2/3 must not become 0.66666666666667, which excludes a count of 2 in 3.
local function format_threshold(value)
  local numerator, denominator = float_to_fraction(value)
  if numerator and 1e9 % denominator ~= 0 then return format("%d/%d", numerator, denominator) end
  -- Rounding removes floating-point error, and limits small ratios to 18 decimal places.
  return format(math.abs(value) < 0.001 and "%.10g" or "%.14g", value)
end

local function format_option_value(value, name)
  if math.type(value) == "float" then return format_threshold(value) end
  local type_name = type(value)
  if type_name ~= "string" and type_name ~= "number" and type_name ~= "boolean" then
    raise_error("BadRequest", format("%s must be a string, number or boolean, not a %s", name, type_name))
  end
  return tostring(value)
end

-- Formats `value` for storage or display. A float gets enough digits to round-trip.
local function format_round_trip(value, name)
  if math.type(value) ~= "float" then return format_option_value(value, name) end
  for digits = 15, 16 do
    local text = format("%." .. digits .. "g", value)
    if tonumber(text) == value then return text end
  end
  return format("%.17g", value)
end

local function format_csv_record(list, name)
  local cells = {}
  for i, value in ipairs(list) do cells[i] = '"' .. format_option_value(value, name):gsub('"', '""') .. '"' end
  return concat(cells, ",")
end

local function append_field(message, name, value)
  message[#message + 1] = name
  message[#message + 1] = type(value) == "table" and format_csv_record(value, name) or format_option_value(value, name)
end

-- Appends `options` to `message`. Underscores in names become hyphens, and a list value repeats the
-- option once per element.
local function append_options(message, options)
  local names = {}
  for name in pairs(check_type(options or {}, "table", "the options")) do
    names[#names + 1] = check_type(name, "string", "an option's name")
  end
  sort(names)
  for _, name in ipairs(names) do
    local values, option = options[name], name:gsub("_", "-")
    if type(values) ~= "table" then values = { values } end
    local n_values = 0
    for _ in pairs(values) do n_values = n_values + 1 end
    for i = 1, n_values do
      if values[i] == nil then raise_error("BadRequest", name .. ": give a list without keys or gaps") end
      append_field(message, option, values[i])
    end
  end
  return message
end

local fedmine = { knowledge = {} }
_G.fedmine = fedmine

function fedmine.ask(query_kind, options)
  return request_result(append_options({ "ask", check_type(query_kind, "string", "the query kind") }, options))
end

function fedmine.save(result, path, options)
  local message = { "save", check_type(path, "string", "the path"), "answer", get_encoded(result) }
  return (send_request(append_options(message, options)))
end

-- Compares two results or, if `before` is a table of options, runs a compare query.
function fedmine.compare(before, after, measure)
  if after == nil and not encoded_by_result[before] then return fedmine.ask("compare", before) end
  local message = { "compare", "", "before", get_encoded(before), "after", get_encoded(after) }
  return request_result(append_options(message, { measure = measure })).changes
end

function fedmine.alert(message)
  send_request({ "alert", "", "message", format_round_trip(message, "the alert") })
end

local function build_knowledge_request(verb, options)
  return append_options({ "consult", verb }, type(options) == "string" and { path = options } or options)
end

local function request_rows(message)
  return select(2, next(request_result(message)))
end

for _, verb in ipairs({ "list", "query", "compare", "follow", "delete", "import" }) do
  fedmine.knowledge[verb] = function(options) return request_rows(build_knowledge_request(verb, options)) end
end

function fedmine.knowledge.show(options)
  local result = request_result(build_knowledge_request("show", options))
  return encoded_by_result[result] and result or select(2, next(result))
end

function fedmine.knowledge.recommend(options)
  return request_result(build_knowledge_request("recommend", options))
end

function fedmine.knowledge.export(options)
  return (send_request(build_knowledge_request("export", options)))
end

function fedmine.knowledge.store(options)
  local other_options = {}
  for name, value in pairs(check_type(options, "table", "the options")) do other_options[name] = value end
  other_options.columns, other_options.rows = nil, nil
  local message = build_knowledge_request("store", other_options)
  local columns = check_type(options.columns, "table", "columns")
  for _, column in ipairs(columns) do append_field(message, "column", column) end
  for _, row in ipairs(check_type(options.rows, "table", "rows")) do
    if #check_type(row, "table", "a row") > #columns then
      raise_error("BadRequest", "a row has more cells than there are columns")
    end
    for i, column in ipairs(columns) do
      local cell = row[column]
      if cell == nil then cell = row[i] end
      append_field(message, "cell", cell == nil and "" or format_round_trip(cell, "a cell"))
    end
  end
  local saved = request_rows(message)[1]
  return saved.path .. "@" .. saved.version
end

function fedmine.report(result)
  return (send_request({ "report", "", "answer", get_encoded(result) }))
end

local MAX_JSON_DEPTH = 100

local function escape_json_character(character)
  if character == "\0" then raise_error("BadRequest", "a delivered string must not contain a NUL byte") end
  return format("\\u%04x", character:byte())
end

-- Returns `value` as JSON. A table is an array if its keys are 1 to n, and otherwise an object.
local function format_json(value, depth)
  if type(value) == "string" then return '"' .. value:gsub('[%c"\\]', escape_json_character) .. '"' end
  if value ~= value then return "null" end
  if value == math.huge or value == -math.huge then return value > 0 and '"Infinity"' or '"-Infinity"' end
  if type(value) ~= "table" then return format_round_trip(value, "a delivered value") end
  if depth > MAX_JSON_DEPTH then
    raise_error("BadRequest", format("a delivered table is cyclic or has more than %d levels", MAX_JSON_DEPTH))
  end
  local keys, elements = {}, {}
  for key in pairs(value) do keys[#keys + 1] = key end
  for i, element in ipairs(value) do elements[i] = format_json(element, depth + 1) end
  if #elements == #keys then return "[" .. concat(elements, ",") .. "]" end
  for _, key in ipairs(keys) do check_type(key, "string", "a key of a delivered table that is not a list") end
  sort(keys)
  for i, key in ipairs(keys) do elements[i] = format_json(key) .. ":" .. format_json(value[key], depth + 1) end
  return "{" .. concat(elements, ",") .. "}"
end

function fedmine.deliver(destination, value, format_name)
  local message = { "deliver", check_type(destination, "string", "the destination") }
  local encoded = encoded_by_result[check_type(value, "table", "the value to deliver")]
  append_field(message, encoded and "answer" or "json", encoded or format_json(value, 1))
  return (send_request(append_options(message, { format = format_name })))
end

function fedmine.deliveries()
  return request_rows({ "deliveries", "" })
end

function print(...)
  local arguments = pack(...)
  for i = 1, arguments.n do arguments[i] = tostring(arguments[i]) end
  host.send({ "print", concat(arguments, "\t", 1, arguments.n) .. "\n" })
end

function load(chunk, name, _, ...)
  return builtin_load(chunk, name, "t", ...)
end

dofile, loadfile, string.dump = nil, nil, nil
os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }

-- Compiles `source` as text, ignoring a leading byte order mark or #! line.
local function compile_source(name, source)
  source = source:gsub("^\u{FEFF}", "", 1):gsub("^#", "--", 1)
  return builtin_load(source, "@" .. name .. ".lua", "t")
end

local modules, loading = {}, {}

function require(name)
  if modules[check_type(name, "string", "a module's name")] ~= nil then return modules[name] end
  if loading[name] then raise_error("BadRequest", format("%s requires itself, directly or indirectly", name)) end
  local module = assert(compile_source(name, (send_request({ "require", name }))))
  loading[name] = true
  local _ <close> = setmetatable({}, { __close = function() loading[name] = nil end })
  local value = module(name)
  modules[name] = value == nil or value
  return modules[name]
end

local function format_error(error_value)
  if type(error_value) == "string" then return error_value end
  local printable = type(error_value) ~= "table" or (getmetatable(error_value) or {}).__tostring
  return host.place() .. (printable and tostring(error_value) or "the script raised a table as its error")
end

local is_decoded, metadata = host.receive_value()
local name, source, mode = host.receive()
local script, error_value = compile_source(name, source)
local ok = script ~= nil
if ok and mode == "run" then
  if not is_decoded then error(metadata, 0) end
  for _, query_kind in ipairs(metadata.questions) do
    fedmine[query_kind] = fedmine[query_kind] or function(options) return fedmine.ask(query_kind, options) end
  end
  fedmine.run, fedmine.params, fedmine.trigger = metadata.run, metadata.params, metadata.trigger
  ok, error_value = xpcall(script, format_error)
end
collectgarbage("stop") -- collecting the script's garbage would only delay exit
if error_value == "not enough memory" and not ok then error(error_value, 0) end
host.send(ok and { "end", "" } or { "fail", error_value == last_failure and last_code or "BadData", error_value })
host.receive()
