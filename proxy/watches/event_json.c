#include "proxy/watches/event_json.h"

#include <inttypes.h>

#include "common/formats/escape.h"
#include "common/formats/value_format.h"

void event_json_append_text(GString *out, const char *name, const char *text)
{
    g_string_append_printf(out, ", \"%s\": ", name);
    escape_json(out, text != nullptr ? text : "");
}

static void append_json_items(GString *out, const char *name, const char *items)
{
    g_auto(GStrv) item_names = g_strsplit(items, PATTERN_ITEM_SEPARATOR, -1);
    g_string_append_printf(out, ", \"%s\": [", name);
    for (GStrv item = item_names; *item != nullptr; item++)
        escape_json(g_string_append(out, item > item_names ? ", " : ""), *item);
    g_string_append_c(out, ']');
}

static void append_json_counts(GString *out, const char *prefix, int64_t count,
                               int64_t basket_count)
{
    if (count != COUNT_UNKNOWN)
        g_string_append_printf(out, ", \"%scount\": %" PRId64, prefix, count);
    g_string_append_printf(out, ", \"%sbaskets\": %" PRId64, prefix, basket_count);
}

static void add_pattern_change(GString *out, const PatternChange *change)
{
    g_auto(GStrv) sides = g_strsplit(change->pattern, PATTERN_SIDE_SEPARATOR, 2);
    escape_json(g_string_append(out, "{\"status\": "), change->status);
    if (g_strv_length(sides) == 2) {
        append_json_items(out, "antecedent", sides[0]);
        append_json_items(out, "consequent", sides[1]);
    } else {
        append_json_items(out, "items", change->pattern);
    }
    append_json_counts(out, "", change->count, change->baskets);
    append_json_counts(out, "earlier_", change->previous_count, change->previous_basket_count);
    g_string_append_c(out, '}');
}

void event_json_append_members(GString *out, const Event *event)
{
    g_autofree char *time = value_format_time(event->time_us);
    event_json_append_text(out, "watch", event->source);
    event_json_append_text(out, "event", event_kind_get_name(event->kind));
    event_json_append_text(out, "dataset", event->dataset);
    event_json_append_text(out, "message", event->message);
    event_json_append_text(out, "time", time);
    g_string_append(out, ", \"patterns\": [");
    for (size_t i = 0; i < event->n_changes; i++)
        add_pattern_change(g_string_append(out, i > 0 ? ", " : ""), &event->changes[i]);
    g_string_append_c(out, ']');
}
