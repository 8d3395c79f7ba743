/* agent/enrollment/enroll_options.h: the command line of `fedmine-agent enrol`. */
#pragma once

#include "common/cli/command.h"
#include "common/privacy/disclosure.h"
#include "common/sources/source_spec.h"

typedef struct {
    const char *directory;
    char *token;
    const char *dataset; /* Name of the dataset to offer, or nullptr. */
    SourceSpec *spec;    /* Source of `dataset`, with absolute paths. */
    GStrv upload_datasets, append_datasets;
    DisclosureOptions disclosure;
    const char *floor; /* Value of --floor, or nullptr for the default. */
    /* Absolute paths. Either `certificate`, `key` and `authority` are all set, or none is. */
    char *certificate, *key;
    const char *authority;
} EnrollOptions;

/* Appends the command's option definitions to `options`. Used as Command.add_options. */
void enroll_options_add(GArray *options);

/*
 * Parses `invocation`. `options` must be zero-initialized, borrows strings from `invocation`, and
 * must be cleared even on failure.
 */
bool enroll_options_parse(const Invocation *invocation, EnrollOptions *options, GError **error);
void enroll_options_clear(EnrollOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EnrollOptions, enroll_options_clear)
