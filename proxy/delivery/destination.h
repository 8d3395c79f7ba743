/* proxy/delivery/destination.h: a webhook or database table from a [destination] section. */
#pragma once

#include "common/config/settings.h"
#include "proxy/watches/events.h"

typedef struct {
    char *name;
    /* The settings of a webhook. `url` is nullptr if the destination is a table. */
    char *url, *secret_file;
    /* The settings of a table. `database` is a PostgreSQL URI or the path of an SQLite file. */
    char *database, *schema, *table, *database_user, *password_file;
    char *ca_file;
    GStrv senders;     /* The users whose processes may deliver to this destination. */
    GStrv watches;     /* The watches whose events are delivered, each as USER/WATCH. */
    GStrv event_kinds; /* The names of the delivered event kinds, or nullptr for the default. */
    uint64_t timeout_s, retry_delay_s, max_attempts, max_queued_bytes;
} Destination;

/* The settings of a [destination] section. */
extern const Setting destination_settings[];

/* Reads and validates `section`. Fails with ERROR_BAD_CONFIG. */
[[nodiscard]] Destination *destination_read(const ConfigSection *section, GError **error);
void destination_free(Destination *destination);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Destination, destination_free)

/* Returns whether the processes of `user` may deliver to `destination`. */
bool destination_has_sender(const Destination *destination, const char *user);

/* Returns whether `destination` subscribes to the watch `watch_name` of `user`. */
bool destination_has_watch(const Destination *destination, const char *user,
                           const char *watch_name);

/* Returns whether `destination` subscribes to the watch and the kind of `event`. */
bool destination_matches_event(const Destination *destination, const Event *event);

/*
 * Returns an HMAC-SHA256 context for the current key in the secret-file of `destination`. Fails
 * with ERROR_BAD_CONFIG if the file cannot be read or the key is too short.
 */
[[nodiscard]] GHmac *destination_create_hmac(const Destination *destination, GError **error);
