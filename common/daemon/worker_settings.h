/* common/daemon/worker_settings.h: the [workers] section, which an agent and its workers share. */
#pragma once

#include "common/config/settings.h"
#include "common/net/address.h"

typedef struct {
    char *url, *pool;
    char *user, *password, *token, *credentials;
    char *authority, *certificate, *key;
    /* Settings used only by the agent. */
    GStrv datasets; /* Names of the datasets to distribute, or nullptr for all. */
    uint64_t bucket_bytes, task_bytes, queue_count;
    uint64_t task_timeout_s, worker_timeout_s;
    /* Settings used only by workers. */
    uint64_t thread_count, max_memory_bytes;
    Address address; /* The parsed form of `url`. */
} WorkerSettings;

enum { WORKERS_MAX_QUEUES = 4096 };

extern const Setting worker_settings[];

/*
 * Reads the [workers] section. `settings` must be zero-initialized, and must be cleared even on
 * failure.
 */
bool worker_settings_read(WorkerSettings *settings, ConfigFile *file, GError **error);
void worker_settings_clear(WorkerSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkerSettings, worker_settings_clear)
