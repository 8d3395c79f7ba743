/*
 * common/plugins/plugin_child.h: the child process that loads a plug-in and runs its site or merge
 * component.
 *
 * The process's arguments are PLUGIN_CHILD_ARGUMENT, a PluginRole, the library path, the CPU limit
 * in seconds and the memory limit in bytes. A component first receives the job: the parameters as
 * strings, the minimum count, the basket count, the site count, the items and their counts. A site
 * component then receives the site's basket offsets and item entries as raw arrays.
 */
#pragma once

#define PLUGIN_CHILD_ARGUMENT "--plugin-child"

typedef enum { PLUGIN_ROLE_DESCRIBE, PLUGIN_ROLE_SITE, PLUGIN_ROLE_MERGE } PluginRole;

/* The type tag at the start of each message from the child. */
typedef enum {
    PLUGIN_MESSAGE_FAILED, /* Followed by an ErrorCode and a message. The child has exited. */
    /* For PLUGIN_ROLE_DESCRIBE, followed by the name, version, summary and one string per
       parameter. */
    PLUGIN_MESSAGE_READY,
    PLUGIN_MESSAGE_REPLY, /* Followed by a site component's reply to the most recent request. */
    /* Followed by a merge component's request. The component then receives one reply per site. */
    PLUGIN_MESSAGE_REQUEST,
    /* Followed by patterns, each an itemset, its count and its score as eight bytes. */
    PLUGIN_MESSAGE_PATTERNS,
    PLUGIN_MESSAGE_DONE, /* Followed by the description of the score. */
} PluginMessage;

/*
 * If `argv` starts the plug-in child role, runs that role and exits; otherwise returns. Must be the
 * first call in main().
 */
void plugin_child_run_if_requested(int argc, char **argv);
