#include "client/commands/watches/follow.h"

#include "client/cli/diagnostics.h"
#include "client/cli/options.h"
#include "client/commands/watches/pattern_cells.h"
#include "common/base/error.h"
#include "common/formats/escape.h"
#include "common/formats/value_format.h"

enum { POLL_TIMEOUT_S = 10, RETRY_INTERVAL_US = 200000, MAX_PRINTED_CHANGES = 20 };

static void append_items(GString *out, char *const *items, int n_items, EscapeFunction escape)
{
    for (int i = 0; i < n_items; i++) {
        g_string_append(out, i > 0 ? ", " : "");
        escape(out, items[i] != nullptr ? items[i] : "");
    }
}

static void append_json_member(GString *out, const char *name, const char *text)
{
    g_string_append_printf(out, ", \"%s\": ", name);
    if (text != nullptr)
        escape_json(out, text);
    else
        g_string_append(out, "null");
}

static void append_number(GString *out, const char *prefix, const LONG64 *number,
                          const char *placeholder)
{
    g_string_append(out, prefix);
    if (number != nullptr)
        g_string_append_printf(out, "%" G_GINT64_FORMAT, (int64_t)*number);
    else
        g_string_append(out, placeholder);
}

static const struct fm__Pattern *get_pattern(const struct fm__Movement *change)
{
    static const struct fm__Pattern empty_pattern;
    return change->pattern != nullptr ? change->pattern : &empty_pattern;
}

static void append_json_change(GString *out, const struct fm__Movement *change)
{
    const struct fm__Pattern *pattern = get_pattern(change);
    g_string_append(out, pattern->__sizeconsequent > 0 ? "{\"antecedent\": [" : "{\"items\": [");
    append_items(out, pattern->item, pattern->__sizeitem, escape_json);
    g_string_append(out, pattern->__sizeconsequent > 0 ? "], \"consequent\": [" : "");
    append_items(out, pattern->consequent, pattern->__sizeconsequent, escape_json);
    g_string_append_c(out, ']');
    append_json_member(out, "status", change->status);
    append_number(out, ", \"count\": ", change->count, "null");
    append_number(out, ", \"baskets\": ", &change->baskets, "null");
    append_number(out, ", \"earlier_count\": ", change->earlierCount, "null");
    append_number(out, ", \"earlier_baskets\": ", &change->earlierBaskets, "null");
    g_string_append_c(out, '}');
}

static void append_json_event(GString *out, const struct fm__WatchEvent *event, const char *time)
{
    append_number(out, "{\"cursor\": ", &event->cursor, "null");
    append_json_member(out, "time", time);
    append_json_member(out, "kind", event->kind);
    append_json_member(out, "source", event->source);
    append_json_member(out, "dataset", event->dataset);
    append_json_member(out, "site", event->site);
    append_json_member(out, "message", event->message);
    g_string_append(out, ", \"patterns\": [");
    for (int i = 0; i < event->__sizemovement; i++)
        append_json_change(g_string_append(out, i > 0 ? ", " : ""), &event->movement[i]);
    g_string_append(out, "]}\n");
}

static void append_field(GString *out, const char *prefix, const char *text)
{
    if (text != nullptr)
        escape_terminal(g_string_append(out, prefix), text);
}

static void append_text_event(GString *out, const struct fm__WatchEvent *event, const char *time)
{
    append_number(out, "", &event->cursor, "");
    append_field(out, " ", time);
    append_field(out, " ", event->source);
    append_field(out, " ", event->kind);
    append_field(out, " at ", event->site);
    append_field(out, ": ", event->message);
    for (int i = 0; i < MIN(event->__sizemovement, MAX_PRINTED_CHANGES); i++) {
        const struct fm__Movement *change = &event->movement[i];
        const struct fm__Pattern *pattern = get_pattern(change);
        append_field(out, "\n    ", change->status);
        append_items(g_string_append(out, "  "), pattern->item, pattern->__sizeitem,
                     escape_terminal_item);
        g_string_append(out, pattern->__sizeconsequent > 0 ? " => " : "");
        append_items(out, pattern->consequent, pattern->__sizeconsequent, escape_terminal_item);
        append_number(out, "  ", change->count, "-");
        append_number(out, " of ", &change->baskets, "");
        append_number(out, ", was ", change->earlierCount, "-");
        append_number(out, " of ", &change->earlierBaskets, "");
    }
    if (event->__sizemovement > MAX_PRINTED_CHANGES)
        g_string_append_printf(out, "\n    and %d more, which --format json lists",
                               event->__sizemovement - MAX_PRINTED_CHANGES);
    g_string_append_c(out, '\n');
}

static bool print_events(Session *session, const struct _fm__PollEventsResponse *response,
                         GError **error)
{
    g_autoptr(GString) out = g_string_new(nullptr);
    for (int i = 0; i < response->__sizeevent; i++) {
        const struct fm__WatchEvent *event = &response->event[i];
        g_autofree char *time = value_format_time(event->time * G_USEC_PER_SEC);
        (session->format->id == FORMAT_JSON ? append_json_event : append_text_event)(out, event,
                                                                                     time);
    }
    return byte_sink_write_string(output_get_sink(session->output), out->str, error);
}

static const struct _fm__PollEventsResponse *
poll_events(Session *session, const char *source, LONG64 *start_cursor, int wait_s, GError **error)
{
    if (!session_begin_call(session, error))
        return nullptr;
    struct _fm__PollEvents request = {.after = start_cursor,
                                      .source = soap_types_copy_string(session->soap, source),
                                      .waitSeconds = &wait_s};
    return SESSION_CALL(session, PollEvents, &request, error);
}

/*
 * Warns if `source` is not the name of a watch, because a misspelled name is indistinguishable from
 * a watch without events. An unknown name is not an error, because `source` may be the name of a
 * script.
 */
static bool warn_if_unknown_watch(Session *session, const char *source, GError **error)
{
    const struct _fm__ListWatchesResponse *response =
        session_begin_call(session, error)
            ? SESSION_CALL(session, ListWatches, &(struct _fm__ListWatches){}, error)
            : nullptr;
    bool is_known_watch = response == nullptr;
    for (int i = 0; !is_known_watch && i < response->__sizewatch; i++)
        is_known_watch = g_strcmp0(response->watch[i].name, source) == 0;
    if (!is_known_watch)
        diagnostics_print("watch \"%s\" does not currently exist", source);
    return response != nullptr;
}

/*
 * Prints the events after `cursor` for `wait_s` seconds. If `wait_s` is negative, runs indefinitely
 * and reconnects after a proxy restart.
 */
static bool follow_events(Session *session, const char *source, LONG64 cursor, int64_t wait_s,
                          GError **error)
{
    int64_t deadline_us = g_get_monotonic_time() + wait_s * G_USEC_PER_SEC;
    for (bool is_disconnected = false;;) {
        int64_t remaining_s =
            (deadline_us - g_get_monotonic_time() + G_USEC_PER_SEC - 1) / G_USEC_PER_SEC;
        int poll_timeout_s =
            wait_s < 0 ? POLL_TIMEOUT_S : (int)CLAMP(remaining_s, 0, POLL_TIMEOUT_S);
        g_autoptr(GError) failure = nullptr;
        const struct _fm__PollEventsResponse *response =
            poll_events(session, source, &cursor, poll_timeout_s, &failure);
        if (response != nullptr && !print_events(session, response, error))
            return false;
        if (response != nullptr && poll_timeout_s == 0 && response->__sizeevent == 0)
            return output_commit(session->output, error);
        if (response == nullptr &&
            (wait_s >= 0 || budget_is_stopped(session->budget) ||
             !(failure->code == ERROR_UNREACHABLE || failure->code == ERROR_BUSY ||
               failure->code == ERROR_CANCELLED))) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (response == nullptr && !is_disconnected)
            diagnostics_print("waiting for the proxy: %s", failure->message);
        is_disconnected = response == nullptr;
        if (is_disconnected)
            g_usleep(RETRY_INTERVAL_US);
        else
            cursor = response->cursor;
    }
}

bool follow_events_run(const Arguments *arguments, GError **error)
{
    const char *cursor = options_get_value(arguments, "after");
    const char *source = arguments->n_operands > 0 ? arguments->operands[0] : nullptr;
    int64_t wait_s = -1;
    int64_t start_cursor = 0;
    if (arguments->n_operands > 1)
        return error_set(error, ERROR_BAD_REQUEST, "usage: fedmine watch follow [NAME]");
    if (cursor != nullptr &&
        !g_ascii_string_to_signed(cursor, 10, 0, INT64_MAX, &start_cursor, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "--after: '%s' is not an event's cursor",
                         cursor);
    if (arguments->settings[OPTION_OUTPUT] != nullptr &&
        options_get_value(arguments, "wait") == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--output requires --wait, because the file is written on exit; otherwise "
                         "redirect standard output with >>");
    g_auto(Session) session = {0};
    if (!session_parse_integer("wait", options_get_value(arguments, "wait"), 0, &wait_s, error) ||
        !session_open(&session, arguments, error))
        return false;
    if (cursor == nullptr) {
        const struct _fm__PollEventsResponse *response =
            poll_events(&session, source, nullptr, 0, error);
        if (response == nullptr || !print_events(&session, response, error))
            return false;
        start_cursor = response->cursor;
    }
    return (source == nullptr || warn_if_unknown_watch(&session, source, error)) &&
           follow_events(&session, source, start_cursor, wait_s, error);
}
