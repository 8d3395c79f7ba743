#include "proxy/delivery/destination.h"

#include "common/base/error.h"
#include "common/sources/connectors/http.h"

#define BASE64_SECRET_PREFIX "whsec_"

enum { MAX_TIMEOUT_S = 3600, MIN_KEY_BYTES = 24 };

const Setting destination_settings[] = {
    {"url", SETTING_TEXT, offsetof(Destination, url), nullptr},
    {"secret-file", SETTING_PATH, offsetof(Destination, secret_file), nullptr},
    {"database", SETTING_TEXT, offsetof(Destination, database), nullptr},
    {"schema", SETTING_TEXT, offsetof(Destination, schema), nullptr},
    {"table", SETTING_TEXT, offsetof(Destination, table), nullptr},
    {"database-user", SETTING_TEXT, offsetof(Destination, database_user), nullptr},
    {"password-file", SETTING_PATH, offsetof(Destination, password_file), nullptr},
    {"authority", SETTING_PATH, offsetof(Destination, ca_file), nullptr},
    {"sender", SETTING_LIST, offsetof(Destination, senders), nullptr},
    {"watch", SETTING_LIST, offsetof(Destination, watches), nullptr},
    {"watch-event", SETTING_LIST, offsetof(Destination, event_kinds), nullptr},
    {"timeout-seconds", SETTING_NUMBER, offsetof(Destination, timeout_s), "30"},
    {"retry-delay", SETTING_NUMBER, offsetof(Destination, retry_delay_s), "10"},
    {"max-attempts", SETTING_NUMBER, offsetof(Destination, max_attempts), "32"},
    {"max-queued", SETTING_BYTES, offsetof(Destination, max_queued_bytes), "64M"},
    {0},
};

static bool contains_string(GStrv list, const char *text)
{
    return list != nullptr && g_strv_contains((const char *const *)list, text);
}

/* Returns the first line of the file at `path`, which the setting `setting_name` specifies. */
static char *read_secret(const char *setting_name, const char *path, GError **error)
{
    char *secret = nullptr;
    g_autoptr(GError) cause = nullptr;
    if (g_file_get_contents(path, &secret, nullptr, &cause))
        secret[strcspn(secret, "\r\n")] = '\0';
    else
        error_set(error, ERROR_BAD_CONFIG, "cannot read %s: %s", setting_name, cause->message);
    return secret;
}

GHmac *destination_create_hmac(const Destination *destination, GError **error)
{
    g_autofree char *secret = read_secret("secret-file", destination->secret_file, error);
    if (secret == nullptr)
        return nullptr;
    size_t key_size = strlen(secret);
    g_autofree guchar *key = g_str_has_prefix(secret, BASE64_SECRET_PREFIX)
                                 ? g_base64_decode(secret + strlen(BASE64_SECRET_PREFIX), &key_size)
                                 : (guchar *)g_strdup(secret);
    if (key_size >= MIN_KEY_BYTES)
        return g_hmac_new(G_CHECKSUM_SHA256, key, key_size);
    error_set(error, ERROR_BAD_CONFIG,
              "the key in secret-file has %zu bytes; at least %d are required", key_size,
              MIN_KEY_BYTES);
    return nullptr;
}

static bool check_webhook_settings(const Destination *destination, GError **error)
{
    if (destination->table != nullptr || destination->schema != nullptr ||
        destination->database_user != nullptr || destination->password_file != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "table, schema, database-user and password-file do not apply to a "
                         "webhook; remove them");
    if (!http_is_confidential_url(destination->url))
        return error_set(error, ERROR_BAD_CONFIG,
                         "url must start with https://, or with http:// for a loopback address");
    if (destination->secret_file == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "secret-file is required for a webhook");
    g_autoptr(GHmac) hmac = destination_create_hmac(destination, error);
    return hmac != nullptr;
}

static bool resolve_table_settings(Destination *destination, const ConfigSection *section,
                                   GError **error)
{
    if (destination->table == nullptr || destination->secret_file != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "database requires table, and cannot be combined with secret-file");
    if (g_regex_match_simple("^postgres(ql)?://", destination->database, 0, 0)) {
        g_autofree char *password =
            destination->password_file != nullptr
                ? read_secret("password-file", destination->password_file, error)
                : g_strdup("");
        return password != nullptr;
    }
    if (g_str_has_prefix(destination->database, "odbc:") ||
        strstr(destination->database, "://") != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "database must be a postgresql:// URI or the path of an SQLite file");
    g_autofree char *relative_path = destination->database;
    destination->database = config_section_resolve_path(section, relative_path);
    return true;
}

static bool check_watch_settings(const Destination *destination, GError **error)
{
    for (GStrv watch = destination->watches; watch != nullptr && *watch != nullptr; watch++) {
        if (!g_regex_match_simple("^.+/.+$", *watch, 0, 0))
            return error_set(error, ERROR_BAD_CONFIG,
                             "watch: \"%s\" is not of the form USER/WATCH or USER/*", *watch);
    }
    for (GStrv name = destination->event_kinds; name != nullptr && *name != nullptr; name++) {
        EventKind kind = 0;
        while (kind < N_EVENT_KINDS && !g_str_equal(*name, event_kind_get_name(kind)))
            kind++;
        if (kind == N_EVENT_KINDS)
            return error_set(error, ERROR_BAD_CONFIG,
                             "watch-event: \"%s\" is not one of change, drift, alert, cleared, "
                             "problem, resumed",
                             *name);
    }
    return true;
}

static bool resolve_settings(Destination *destination, const ConfigSection *section, GError **error)
{
    if ((destination->url == nullptr) == (destination->database == nullptr))
        return error_set(error, ERROR_BAD_CONFIG, "exactly one of url and database must be set");
    if (destination->timeout_s > MAX_TIMEOUT_S)
        return error_set(error, ERROR_BAD_CONFIG, "timeout-seconds must be at most %d",
                         MAX_TIMEOUT_S);
    return check_watch_settings(destination, error) &&
           (destination->url != nullptr ? check_webhook_settings(destination, error)
                                        : resolve_table_settings(destination, section, error));
}

Destination *destination_read(const ConfigSection *section, GError **error)
{
    g_autoptr(Destination) destination = g_new0(Destination, 1);
    destination->name = g_strdup(section->name);
    if (!settings_read(destination_settings, section, destination, error))
        return nullptr;
    if (resolve_settings(destination, section, error))
        return g_steal_pointer(&destination);
    g_prefix_error(error, "[destination %s]: ", section->name);
    config_add_line_context(section->path, section->line, error);
    return nullptr;
}

void destination_free(Destination *destination)
{
    if (destination == nullptr)
        return;
    settings_clear(destination_settings, destination);
    g_free(destination->name);
    g_free(destination);
}

bool destination_has_sender(const Destination *destination, const char *user)
{
    return contains_string(destination->senders, user) ||
           contains_string(destination->senders, "*");
}

bool destination_has_watch(const Destination *destination, const char *user, const char *watch_name)
{
    g_autofree char *qualified_name = g_strconcat(user, "/", watch_name, nullptr);
    g_autofree char *wildcard = g_strconcat(user, "/*", nullptr);
    return contains_string(destination->watches, qualified_name) ||
           contains_string(destination->watches, wildcard);
}

bool destination_matches_event(const Destination *destination, const Event *event)
{
    bool is_selected_kind =
        destination->event_kinds != nullptr
            ? contains_string(destination->event_kinds, event_kind_get_name(event->kind))
            : event->kind != EVENT_CHANGE;
    return is_selected_kind && destination_has_watch(destination, event->user, event->source);
}
