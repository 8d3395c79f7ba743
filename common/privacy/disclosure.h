/*
 * common/privacy/disclosure.h: the [disclosure] section of an agent's configuration, which selects
 * exact counts or differential privacy for all datasets of the site.
 */
#pragma once

#include "common/config/settings.h"
#include "common/privacy/zcdp.h"

/* The reason why a site cannot have both a floor and differential privacy, for error messages. */
#define DISCLOSURE_FLOOR_CONFLICT                                                                  \
    "under a floor, one basket determines whether other baskets are counted, which the noise "     \
    "does "                                                                                        \
    "not cover"

/* Settings of the [disclosure] section. */
extern const Setting disclosure_settings[];

/* The settings of [disclosure] as text. A member is nullptr if its setting is absent. */
typedef struct {
    const char *mode, *epsilon, *delta, *lifetime_epsilon;
} DisclosureOptions;

/* A site's privacy parameters. The numbers are zero unless `is_differentially_private` is true. */
typedef struct {
    bool is_differentially_private;
    double delta;
    Rho release_rho;  /* The maximum cost of one release. */
    Rho lifetime_rho; /* The maximum total cost of all releases, over all datasets. */
} DisclosureTerms;

/* Validates `options` and converts them to `terms`. Fails with ERROR_BAD_REQUEST. */
[[nodiscard]] bool disclosure_parse(const DisclosureOptions *options, DisclosureTerms *terms,
                                    GError **error);

/* Reads the [disclosure] section of `file` into `terms`. Fails with ERROR_BAD_CONFIG. */
[[nodiscard]] bool disclosure_read(ConfigFile *file, DisclosureTerms *terms, GError **error);

/* Returns the `mode` setting of `file`, or nullptr if the setting is absent. */
const char *disclosure_get_mode(const ConfigFile *file);

/* Returns whether `file`, which may be nullptr, selects differential privacy. */
bool disclosure_is_differentially_private(const ConfigFile *file);

/*
 * Sets the non-null members of `options` in `file`, without saving `file`, and validates the
 * resulting section.
 */
[[nodiscard]] bool disclosure_write(ConfigFile *file, const DisclosureOptions *options,
                                    GError **error);

/* Rejects the settings in `file` that only a site with exact counts supports. */
[[nodiscard]] bool disclosure_check_other_sections(const ConfigFile *file, GError **error);

/* Returns the absolute path of the ledger's checkpoint file. Free the path with g_free(). */
char *disclosure_get_checkpoint_path(const ConfigFile *file);

/*
 * Parses `text`, the value of the setting or option `name`, as a number from `min_value` to
 * `max_value`. Fails with ERROR_BAD_REQUEST.
 */
[[nodiscard]] bool disclosure_parse_number(const char *name, const char *text, double min_value,
                                           double max_value, double *number, GError **error);

/* Returns the part of the lifetime budget of `terms` that remains after `spent_rho`. */
static inline Rho disclosure_get_remaining_rho(const DisclosureTerms *terms, Rho spent_rho)
{
    return terms->lifetime_rho - MIN(spent_rho, terms->lifetime_rho);
}
