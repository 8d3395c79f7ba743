/*
 * common/config/settings.h: fills a struct from a configuration section, as described by a table of
 * settings.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/config/config_file.h"

typedef enum {
    SETTING_TEXT,   /* The field is a char *. */
    SETTING_PATH,   /* The field is a char * that contains an absolute path. */
    SETTING_LIST,   /* The field is a GStrv with one element per entry. */
    SETTING_NUMBER, /* The field is a uint64_t of at least 1. */
    SETTING_BYTES,  /* The field is a uint64_t; the value may have a K, M or G suffix. */
    /*
     * Flag for any type: SIGHUP applies a changed value. Without the flag, a change requires a
     * restart.
     */
    SETTING_RELOADABLE = 1 << 8,
} SettingType;

#define SETTING_REQUIRED ""

/* One setting. A table of settings is terminated by an entry whose name is nullptr. */
typedef struct {
    const char *name;
    SettingType type;
    size_t offset;
    /* The default value, SETTING_REQUIRED, or nullptr to leave the field zero. */
    const char *default_value;
} Setting;

/* A kind of section. A list of kinds is terminated by an entry whose `kind` is nullptr. */
typedef struct {
    const char *kind;
    bool is_named;
    /* The section's settings table, or nullptr if the owning module parses the entries itself. */
    const Setting *settings;
} SectionKind;

/* Fails if `file` has a section that is not in `kinds`. */
bool settings_check_sections(const ConfigFile *file, const SectionKind *kinds, GError **error);

/*
 * Reads `section` into the zeroed struct `target`, as described by `table`. Unknown keys are
 * errors. Call settings_clear() on `target` even after a failure.
 */
bool settings_read(const Setting *table, const ConfigSection *section, void *target,
                   GError **error);

/*
 * Calls settings_read() on the unnamed section of `kind`, or on an empty section if `file` has no
 * such section.
 */
bool settings_read_unnamed_section(const Setting *table, ConfigFile *file, const char *kind,
                                   void *target, GError **error);
void settings_clear(const Setting *table, void *target);

/*
 * Returns a comma-separated list with "[section] name" for each changed setting that requires a
 * restart. Free the result with g_free().
 */
char *settings_list_restart_changes(const ConfigFile *old_file, const ConfigFile *new_file,
                                    const SectionKind *kinds);
