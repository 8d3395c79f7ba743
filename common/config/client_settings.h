/*
 * common/config/client_settings.h: the settings of client.conf: the proxy's URL and the user's
 * credentials.
 */
#pragma once

#include "common/config/settings.h"

typedef struct {
    char *url, *user, *password;
    char *authority;
    uint64_t timeout_s;
} ClientSettings;

/* The settings of the file's only section, [proxy]. */
extern const Setting client_settings[];
extern const SectionKind client_sections[];
