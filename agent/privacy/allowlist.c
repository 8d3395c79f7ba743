#include "agent/privacy/allowlist.h"

#include <string.h>

#include "common/base/error.h"
#include "common/protocol/steps.h"

static const char default_reason[] =
    "its sites disclose only masked itemset counts over all baskets";

/*
 * Rejection reasons for error messages, by option or operation name. This table does not affect
 * what is allowed.
 */
static const struct {
    const char *names[7], *reason;
} rejection_reasons[] = {
    {{"sites", "allow-missing"},
     "all its sites must participate, since the difference of two subsets reveals one site"},
    {{"per-site", "contrast"}, "the result would disclose per-site counts"},
    {{"from", "before", "last", "within", "tumbling", "periods-back"},
     "the difference of two ranges reveals single baskets"},
    {{"compare"}, "the counts of one group of sites or one period would be disclosed"},
    {{"graphs"}, "the counts of graph patterns are not masked"},
    {{"uploads", "appends"}, "the site's baskets would be disclosed to the proxy"},
    {{"descriptions"}, "they disclose per-site items and counts"},
};

static bool reject_with_reason(const char *prefix, const char *name, GError **error)
{
    const char *reason = default_reason;
    for (size_t i = 0; i < G_N_ELEMENTS(rejection_reasons); i++) {
        if (g_strv_contains(rejection_reasons[i].names, name))
            reason = rejection_reasons[i].reason;
    }
    return error_set(error, ERROR_FORBIDDEN, "a private dataset does not allow %s%s: %s", prefix,
                     name, reason);
}

bool allowlist_check_query(const Query *query, GError **error)
{
    if (!query->type->allows_private_data)
        return reject_with_reason("", query->type->name, error);
    g_auto(GStrv) pairs = query_get_settings(query);
    for (GStrv pair = pairs; *pair != nullptr; pair += 2) {
        if ((query_get_option_flags(*pair) & QUERY_OPTION_PRIVACY_SAFE) == 0)
            return reject_with_reason("--", *pair, error);
    }
    return true;
}

bool allowlist_check_step(uint64_t code, bool is_masked, GError **error)
{
    return (is_masked && step_get_type(code)->is_maskable) ||
           reject_with_reason("", code == STEP_DESCRIBE ? "descriptions" : "this step", error);
}

bool allowlist_reject_operation(const char *operation_name, GError **error)
{
    return reject_with_reason("", operation_name, error);
}
