/*
 * common/config/config_file.h: an INI file as sections of entries, which can be edited and saved.
 *
 * A header is "[kind]" or "[kind any name]". A value in double quotes may contain C escapes.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *key, *value;
    unsigned line;
} ConfigEntry;

typedef struct {
    const char *path; /* The path of the containing file. */
    char *kind;
    char *name; /* The section name, or nullptr if the section header has no name. */
    unsigned line;
    GPtrArray *entries; /* Array of ConfigEntry. */
    GString *text;      /* The section's original text, so that saving preserves comments. */
} ConfigSection;

typedef struct {
    char *path; /* The absolute path of the file. */
    GString *preamble;
    GPtrArray *sections; /* Array of ConfigSection. */
} ConfigFile;

/* Returns an empty configuration that config_file_save() writes to `path`. */
[[nodiscard]] ConfigFile *config_file_new(const char *path);

/* Parses the file at `path`. Fails with ERROR_BAD_CONFIG, with the file and line in the message. */
ConfigFile *config_file_read(const char *path, GError **error);
void config_file_free(ConfigFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConfigFile, config_file_free)

/* Replaces the file atomically, with mode 0600. */
bool config_file_save(const ConfigFile *file, GError **error);

/* Atomically replaces the file at `path` with `text`, with mode 0600. */
bool config_save_private_file(const char *path, const char *text, GError **error);

/* Fails with ERROR_BAD_CONFIG if users other than the owner can access the file at `path`. */
bool config_check_file_permissions(const char *path, GError **error);

ConfigSection *config_file_find(const ConfigFile *file, const char *kind, const char *name);

/* Removes the section with `kind` and `name`, and returns whether the section existed. */
bool config_file_remove(ConfigFile *file, const char *kind, const char *name);

/* Appends an empty section, and removes any section with the same header. */
ConfigSection *config_file_add(ConfigFile *file, const char *kind, const char *name);
void config_section_add(ConfigSection *section, const char *key, const char *value);

/*
 * Sets `key` to the single `value` in the unnamed section of `kind`, creating the section if
 * necessary.
 */
void config_file_set(ConfigFile *file, const char *kind, const char *key, const char *value);

/* Returns the first value of `key`, or nullptr. */
const char *config_section_get(const ConfigSection *section, const char *key);

/*
 * Returns `value` as an absolute path; a relative path is resolved against the configuration file's
 * directory. Free the result with g_free().
 */
char *config_section_resolve_path(const ConfigSection *section, const char *value);

/*
 * Converts `*error` to ERROR_BAD_CONFIG, and prefixes the message with `path` and `line`. Returns
 * false.
 */
bool config_add_line_context(const char *path, unsigned line, GError **error);
