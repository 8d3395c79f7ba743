#include "client/commands/ingest/append.h"

#include <stdio.h>

#include "client/cli/session.h"
#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/base/system_limits.h"
#include "common/remote/remote_append.h"

const Option append_options[] = {
    {"id", "ID",
     .help = "Idempotency key: running the command again with the same id appends no duplicates"},
    {"retry", "TIME",
     .help = "Retry for this long while the site or the proxy is unreachable (default 10s)"},
    {"events", nullptr,
     .help = "Each row is one event; implied by --key-column and --field-column"},
    {"key-column", "COLUMN",
     .help = "The column with each event's key, such as a user or a sensor"},
    {"field-column", "COLUMN", .help = "A numeric column to store for `fedmine aggregate`",
     .is_repeatable = true},
    {0},
};

bool append_run(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    if (settings[OPTION_DATASET] == nullptr || arguments->n_operands != 1)
        return error_set(error, ERROR_BAD_REQUEST,
                         "expected a dataset, a site and one file: fedmine append --dataset NAME "
                         "--site SITE FILE");
    /* Each chunk of the file allocates the same blocks, and reusing them avoids page faults. */
    memory_pool_configure_malloc(system_limits_get_default_memory());
    g_auto(GStrv) field_columns = options_get_values(arguments, "field-column");
    AppendRequest request = {settings[OPTION_DATASET],
                             settings[OPTION_SITE],
                             options_get_value(arguments, "retry"),
                             {.path = arguments->operands[0],
                              .id = options_get_value(arguments, "id"),
                              .source_spec = arguments->source_spec,
                              .has_event_rows = options_get_value(arguments, "events") != nullptr,
                              .key_column = options_get_value(arguments, "key-column"),
                              .field_columns = field_columns}};
    AppendCounts counts = {0};
    g_auto(Session) session = {0};
    if (!session_open(&session, arguments, error) ||
        !remote_append_send(session.client, &request, &counts, session.budget, error))
        return false;
    g_autofree char *summary = remote_append_format_counts(&counts);
    puts(summary);
    return true;
}
