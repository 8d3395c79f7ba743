#include "common/sources/connection_options.h"

#include "common/sources/source_spec.h"

enum { DEFAULT_TIMEOUT_S = 600, DEFAULT_MAX_QUERIES = 2 };

SourceConnectionConfig connection_config_from_spec(const SourceSpec *spec, const char *name)
{
    const char *address = source_option_get_string(spec, SETTING_SOURCE);
    return (SourceConnectionConfig){
        .address = address != nullptr ? address : "",
        .name = name,
        .user = source_option_get_string(spec, SETTING_SOURCE_USER),
        .password_file = source_option_get_string(spec, SETTING_PASSWORD_FILE),
        .password_env = source_option_get_string(spec, SETTING_PASSWORD_ENV),
        .ca_file = source_option_get_string(spec, SETTING_CA_FILE),
        .timeout_s =
            (unsigned)source_option_get_number(spec, SETTING_TIMEOUT_SECONDS, DEFAULT_TIMEOUT_S),
        .max_queries =
            (unsigned)source_option_get_number(spec, SETTING_MAX_QUERIES, DEFAULT_MAX_QUERIES),
    };
}
