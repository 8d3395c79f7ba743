/* proxy/watches/event_json.h: formats an event as JSON, for triggered scripts and deliveries. */
#pragma once

#include "proxy/watches/events.h"

/* Appends to `out` a comma and the string member `name`. A null `text` becomes an empty string. */
void event_json_append_text(GString *out, const char *name, const char *text);

/* Appends to `out` the object members that describe `event`, each preceded by a comma. */
void event_json_append_members(GString *out, const Event *event);
