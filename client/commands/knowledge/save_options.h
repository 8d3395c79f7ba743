/*
 * client/commands/knowledge/save_options.h: handles --save, --saved and --format container for a
 * query command.
 */
#pragma once

#include "client/cli/command.h"
#include "common/api/format.h"

typedef struct {
    SaveTarget save_target;
    /* The requesting user's name, or nullptr if the output does not record a user name. */
    char *user;
    /*
     * True if the client saves the result; false if the proxy that computes the result also saves
     * the result.
     */
    bool is_saved_by_client;
    bool uses_saved_rules; /* True if the query runs against saved rules. */
} SaveOptions;

/*
 * Validates the options, and removes the save target from the query unless the proxy saves the
 * result.
 */
bool save_options_prepare(SaveOptions *save_options, const Arguments *arguments,
                          const Format *format, GError **error);
void save_options_clear(SaveOptions *save_options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SaveOptions, save_options_clear)

QueryResult *save_options_recommend(const Arguments *arguments, Budget *budget, GError **error);

/* If `is_saved_by_client` is set, ranks and saves `result`, and prints the saved version. */
bool save_options_save(const SaveOptions *save_options, const Arguments *arguments,
                       QueryResult *result, GError **error);
