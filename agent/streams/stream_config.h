/*
 * agent/streams/stream_config.h: the [collector] and [stream NAME] sections of an agent's
 * configuration file.
 */
#pragma once

#include "common/append/event_rows.h"
#include "common/config/settings.h"

/* The settings of one stream. A limit of zero means unlimited. Durations are in seconds. */
typedef struct {
    uint64_t retention_baskets, retention_bytes, retention_s;
    uint64_t max_lateness_s;
    uint64_t max_rate;
    char *retain_sample_setting, *overload_policy;
    GStrv step_lines;
    GStrv group_inputs;
    uint64_t group_gap_s, group_idle_s;
    char *tailed_log_path;
    EventFormat format; /* Format of the log file at `tailed_log_path`. */
    /* The following fields are derived from the settings above. */
    GPtrArray *steps; /* Array of StreamStep. */
    bool drops_on_overload, folds_case, forbids_sample;
} StreamRules;

typedef struct {
    /* Names of the streams that accept appends, or "*" for all. nullptr means none. */
    GStrv accepted_streams;
    /* Settings of the ingest endpoint. Each may be nullptr. */
    char *listen_url, *certificate, *key;
    uint64_t max_stored_bytes, max_pending_bytes, cache_bytes;
    uint64_t max_streams, max_retained_ids;
    /* Maps stream name to StreamRules. The entry "*" applies to all other streams. */
    GHashTable *rules;
} StreamConfig;

/* The settings of a [sender NAME] section. */
typedef struct {
    char *password;
    GStrv allowed_streams;
} SenderAccount;

extern const Setting collector_settings[], stream_settings[], sender_settings[];

/*
 * Reads the stream settings from `file`. `config` must be zero-initialized, and must be cleared
 * even on failure.
 */
bool stream_config_read(StreamConfig *config, ConfigFile *file, GError **error);
void stream_config_clear(StreamConfig *config);

const StreamRules *stream_config_get_rules(const StreamConfig *config, const char *name);

/* Returns whether the `accepted_streams` setting includes the stream `name`. */
bool stream_config_is_accepted(const StreamConfig *config, const char *name);

/* Fails with ERROR_FORBIDDEN unless senders may append to the stream `name`. */
bool stream_config_check_append(const StreamConfig *config, const char *name, GError **error);
