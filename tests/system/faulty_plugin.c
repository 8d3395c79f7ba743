/*
 * A plug-in that injects the selected fault in the selected component, and otherwise reports item
 * 0.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/include/fedmine_plugin.h"

static const FedmineParameter parameters[] = {
    {"fault", FEDMINE_TEXT, .fallback = nullptr}, {"half", FEDMINE_TEXT, .fallback = "site"}, {0}};

static int was_loaded_unsandboxed;

__attribute__((constructor)) static void check_sandbox_on_load(void)
{
    was_loaded_unsandboxed = open("/dev/null", O_WRONLY | O_CLOEXEC) >= 0 ||
                             socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0;
}

static void inject_fault(const FedmineJob *job, const char *component)
{
    if (was_loaded_unsandboxed)
        job->fail("the library initializer ran outside the sandbox");
    const char *fault =
        strcmp(job->parameters[1].text, component) == 0 ? job->parameters[0].text : "";
    for (volatile bool is_looping = strcmp(fault, "loop") == 0; is_looping;)
        continue;
    while (strcmp(fault, "hunger") == 0)
        job->allocate(16, 1 << 20);
    if (strcmp(fault, "crash") == 0)
        __builtin_trap();
    if (strcmp(fault, "file") == 0)
        close(open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (strcmp(fault, "exit") == 0)
        _exit(0);
    if (strcmp(fault, "fail") == 0)
        job->fail("injected failure");
}

static void run_site(const FedmineJob *job, const FedmineSite *site, FedmineBytes request)
{
    inject_fault(job, "site");
    site->reply(request.data, request.size);
}

static void run_merge(const FedmineJob *job, const FedmineMerge *merge)
{
    merge->ask("", 0);
    inject_fault(job, "merge");
    const uint32_t item = strcmp(job->parameters[0].text, "nonsense") == 0 ? job->n_items : 0;
    merge->report(&item, 1, job->item_counts[0], -1.5);
}

const FedminePlugin fedmine_plugin = {FEDMINE_INTERFACE, "faulty",   "1",      "Misbehaves",
                                      "meaningless",     parameters, run_site, run_merge};
