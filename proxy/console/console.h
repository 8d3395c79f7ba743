/* proxy/console/console.h: the web console's files, which are embedded in the executable. */
#pragma once

#include "common/soap/service.h"

/* Implements Service.page. The console is served at the root, and its assets under console/. */
bool console_get_page(void *context, const char *path, Page *page);
