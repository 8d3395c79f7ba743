/*
 * proxy/handlers/recovery.h: reconciles a restored state with the changes made after its backup.
 *
 * Recovery repeats the purges that ran after the backup was taken. If the previous state was lost,
 * only the sites have a record of those purges and of later memberships, so recovery requests each
 * site's inventory.
 */
#pragma once

#include "proxy/soap/proxy.h"

typedef struct Recovery Recovery;

/*
 * Runs all pending purges, which may take up to site-timeout, and starts a thread that retries the
 * unreachable sites. Must be called once sites can connect, and before any client is served.
 * Returns nullptr with `error` set if a purge fails.
 */
[[nodiscard]] Recovery *recovery_start(const Proxy *proxy, GError **error);

/*
 * Requests the inventory of each site that is still unverified, and blocks until these requests
 * complete.
 */
void recovery_retry(Recovery *recovery, Budget *budget);

/* Joins the retry thread and frees `recovery`, which may be nullptr. */
void recovery_stop(Recovery *recovery);
