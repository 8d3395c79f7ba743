/* proxy/console/option_module.h: exports the table of query options to the console's scripts. */
#pragma once

/*
 * Returns the text of the JavaScript module that query/option-table.d.ts describes. It is valid
 * until the process exits. Thread-safe.
 */
const char *option_module_get_text(void);
