/*
 * Fuzz targets for the syntax of options, settings and cells. If a value type has a formatter,
 * parsing the formatted value must reproduce the original value.
 */
#include <lauxlib.h>
#include <math.h>

#include "common/base/byte_size.h"
#include "common/base/item.h"
#include "common/crypto/token.h"
#include "common/net/address.h"
#include "common/plugins/plugin_parameters.h"
#include "common/query/query_line.h"
#include "common/soap/upload_request.h"
#include "common/text/number.h"
#include "common/text/timestamp.h"
#include "proxy/scripts/json_value.h"
#include "proxy/scripts/schedule.h"
#include "tests/fuzz/target.h"

static Cell input_to_cell(const FuzzInput *input)
{
    return (Cell){(const char *)input->bytes, input->size};
}

static bool fuzz_item_parser(const FuzzInput *input, GError **error)
{
    bool should_fold_case = input->size % 2 == 0;
    g_autofree char *item =
        item_normalize((const char *)input->bytes, input->size, should_fold_case, error);
    g_autofree char *reparsed_value =
        item != nullptr ? item_normalize(item, strlen(item), should_fold_case, nullptr) : nullptr;
    require(g_strcmp0(item, reparsed_value) == 0);
    return item != nullptr;
}

static bool fuzz_number_parser(const FuzzInput *input, GError **error)
{
    uint64_t bytes = 0;
    require(!byte_size_parse(input->text, &bytes) || bytes > 0);
    for (DecimalMark mark = DECIMAL_PREFER_POINT; mark <= DECIMAL_COMMA; mark++) {
        double number = 0;
        require(!number_parse(input_to_cell(input), mark, &number, nullptr) || isfinite(number));
    }
    Fraction fraction = {0};
    Fraction reparsed_value = {0};
    if (!fraction_parse(input->text, &fraction, error))
        return false;
    g_autofree char *text = fraction_format(fraction);
    require(fraction_parse(text, &reparsed_value, nullptr));
    require(reparsed_value.numerator == fraction.numerator &&
            reparsed_value.denominator == fraction.denominator);
    return true;
}

static bool fuzz_timestamp_parser(const FuzzInput *input, GError **error)
{
    int64_t time_us = 0;
    for (DateOrder order = DATE_ORDER_DMY; order <= DATE_ORDER_YMD; order++)
        timestamp_parse(input_to_cell(input), &(DateStyle){.order = order}, &time_us, nullptr);
    DateStyle style = {0};
    bool needs_reparse = false;
    return timestamp_parse(input_to_cell(input), &style, &time_us, error) &&
           date_style_resolve(&style, &needs_reparse, error);
}

static bool fuzz_query_parser(const FuzzInput *input, GError **error)
{
    g_autoptr(Query) query = query_line_parse(input->text, error);
    if (query == nullptr || !query_check(query, error))
        return false;
    g_autofree char *line = query_to_line(query);
    g_autoptr(Query) reparsed_value = query_line_parse(line, nullptr);
    require(reparsed_value != nullptr);
    g_autoptr(Query) copy = query_copy(reparsed_value);
    g_autofree char *round_tripped_line = query_to_line(copy);
    require(g_str_equal(line, round_tripped_line));
    query_get_min_count(query, UINT32_MAX);
    return true;
}

static bool fuzz_schedule_parser(const FuzzInput *input, GError **error)
{
    enum { BEFORE_DST_TRANSITION_S = 1711845000 };
    int64_t next_run_time_s = 0;
    bool ok = schedule_get_next_time(input->text, BEFORE_DST_TRANSITION_S, &next_run_time_s, error);
    require(!ok || next_run_time_s > BEFORE_DST_TRANSITION_S);
    return ok;
}

static void write_token_seed(Budget *budget)
{
    g_autofree char *pin = token_compute_pin("authority", "proxy");
    g_autofree char *text = token_format(&(Token){"https://127.0.0.1:8702/", pin, pin});
    Buffer seed = {.budget = budget};
    buffer_append(&seed, text, strlen(text));
    target_add_seed(&seed);
}

static bool fuzz_token_parser(const FuzzInput *input, GError **error)
{
    g_auto(Token) token = {0};
    return token_parse(input->text, &token, error);
}

/* Addresses are only parsed, never resolved. */
static bool fuzz_url_parser(const FuzzInput *input, GError **error)
{
    g_auto(Address) address = {0};
    address_parse(input->text, &address, nullptr);
    g_autoptr(UploadRequest) request = upload_request_parse(input->text, error);
    if (request == nullptr || !upload_request_check(request, error))
        return false;
    g_autofree char *target = upload_request_to_target(request);
    g_autoptr(UploadRequest) reparsed_value = upload_request_parse(target, nullptr);
    require(reparsed_value != nullptr && g_str_equal(reparsed_value->dataset, request->dataset));
    require(reparsed_value->settings->len == request->settings->len);
    return true;
}

static bool fuzz_parameter_parser(const FuzzInput *input, GError **error)
{
    static const FedmineParameter declared_parameters[] = {
        {"most", FEDMINE_WHOLE, "3", 1, 9, nullptr},
        {"share", FEDMINE_REAL, nullptr, 0, 1, nullptr},
        {"word", FEDMINE_TEXT, "", 0, 0, nullptr},
        {0}};
    g_auto(GStrv) settings = g_strsplit(input->text, "\n", -1);
    g_autofree FedmineValue *values =
        plugin_parameters_read(declared_parameters, (const char *const *)settings, error);
    return values != nullptr;
}

static const char *read_text_once(void *text)
{
    return g_steal_pointer((const char **)text);
}

static bool fuzz_json_parser(const FuzzInput *input, GError **error)
{
    lua_State *lua = luaL_newstate();
    bool ok = json_value_read(lua, read_text_once, &(const char *){input->text}) ||
              error_set(error, ERROR_BAD_DATA, "%s", lua_tostring(lua, -1));
    lua_close(lua);
    return ok;
}

const FuzzTarget text_targets[] = {
    {"item", 20000, fuzz_item_parser, nullptr},
    {"number", 20000, fuzz_number_parser, nullptr},
    {"timestamp", 20000, fuzz_timestamp_parser, nullptr},
    {"query", 10000, fuzz_query_parser, nullptr},
    {"schedule", 5000, fuzz_schedule_parser, nullptr},
    {"token", 10000, fuzz_token_parser, write_token_seed},
    {"url", 10000, fuzz_url_parser, nullptr},
    {"parameters", 10000, fuzz_parameter_parser, nullptr},
    {"json", 10000, fuzz_json_parser, nullptr},
    {0},
};
