#include "common/daemon/worker_settings.h"

#include <string.h>

#include "common/base/error.h"

#define FIELD(type, member) SETTING_##type, offsetof(WorkerSettings, member)

enum {
    NATS_PORT = 4222,
    MIN_BUCKET_BYTES = 64,
    MAX_BUCKET_BYTES = 256 << 20,
    SECONDS_PER_DAY = 86400
};

const Setting worker_settings[] = {
    {"url", FIELD(TEXT, url), SETTING_REQUIRED},
    {"pool", FIELD(TEXT, pool), SETTING_REQUIRED},
    {"user", FIELD(TEXT, user), nullptr},
    {"password", FIELD(TEXT, password), nullptr},
    {"token", FIELD(TEXT, token), nullptr},
    {"credentials", FIELD(PATH, credentials), nullptr},
    {"authority", FIELD(PATH, authority), nullptr},
    {"certificate", FIELD(PATH, certificate), nullptr},
    {"key", FIELD(PATH, key), nullptr},
    {"dataset", FIELD(LIST, datasets), nullptr},
    {"bucket-size", FIELD(BYTES, bucket_bytes), "32M"},
    {"task-size", FIELD(BYTES, task_bytes), "4M"},
    {"queues", FIELD(NUMBER, queue_count), "256"},
    {"task-timeout", FIELD(NUMBER, task_timeout_s), "3"},
    {"worker-timeout", FIELD(NUMBER, worker_timeout_s), "10"},
    {"threads", FIELD(NUMBER, thread_count), nullptr},
    {"max-memory", FIELD(BYTES, max_memory_bytes), nullptr},
    {0},
};

/*
 * Parses `settings->url` into `settings->address`. Returns an error message, or nullptr on success.
 * Messages never quote the URL, which may contain a secret.
 */
static const char *check_url(WorkerSettings *settings)
{
    Address *address = &settings->address;
    g_autofree char *scheme = nullptr;
    if (strchr(settings->url, '@') != nullptr)
        return "the NATS URL must not contain credentials, since URLs are shown and logged; set "
               "user and password, or token, in the [workers] section of a file";
    if (!g_uri_split_network(settings->url, G_URI_FLAGS_NONE, &scheme, &address->host,
                             &address->port, nullptr) ||
        (strcmp(scheme, "nats") != 0 && strcmp(scheme, "tls") != 0))
        return "the NATS URL must have the form tls://host:4222 or nats://127.0.0.1:4222";
    address->uses_tls = strcmp(scheme, "tls") == 0 || settings->authority != nullptr ||
                        settings->certificate != nullptr;
    address->port = address->port >= 0 ? address->port : NATS_PORT;
    return nullptr;
}

static const char *validate_settings(WorkerSettings *settings)
{
    if (!g_regex_match_simple("^[A-Za-z0-9-]{1,64}\\z", settings->pool, 0, 0))
        return "pool must consist of 1 to 64 letters, digits and hyphens";
    if ((settings->user == nullptr) != (settings->password == nullptr))
        return "set both user and password, or neither";
    if ((settings->certificate == nullptr) != (settings->key == nullptr))
        return "set both certificate and key, or neither";
    if (settings->bucket_bytes < MIN_BUCKET_BYTES || settings->bucket_bytes > MAX_BUCKET_BYTES)
        return "bucket-size must be between 64 bytes and 256M";
    if (settings->queue_count > WORKERS_MAX_QUEUES)
        return "queues must be at most 4096";
    if (settings->worker_timeout_s <= settings->task_timeout_s ||
        settings->worker_timeout_s > SECONDS_PER_DAY)
        return "worker-timeout must be greater than task-timeout, and at most one day";
    return check_url(settings);
}

bool worker_settings_read(WorkerSettings *settings, ConfigFile *file, GError **error)
{
    if (!settings_read_unnamed_section(worker_settings, file, "workers", settings, error))
        return false;
    const char *error_message = validate_settings(settings);
    if (error_message != nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "[workers]: %s", error_message);
    return ((settings->password == nullptr && settings->token == nullptr) ||
            config_check_file_permissions(file->path, error)) &&
           (settings->credentials == nullptr ||
            config_check_file_permissions(settings->credentials, error)) &&
           (settings->key == nullptr || config_check_file_permissions(settings->key, error));
}

void worker_settings_clear(WorkerSettings *settings)
{
    address_clear(&settings->address);
    settings_clear(worker_settings, settings);
}
