#include "agent/enrollment/enroll_options.h"

#include <stdio.h>

#include "common/base/error.h"
#include "common/crypto/certificate.h"

enum { MAX_TOKEN_BYTES = 4096 };

static const Option enroll_option_table[] = {
    {"disclosure", "exact|dp", .help = "Required. Exact counts, or differential privacy"},
    {"epsilon", "E", .help = "With dp: the privacy loss of one release"},
    {"lifetime-epsilon", "E", .help = "With dp: the limit for all releases (default: one release)"},
    {"delta", "D", .help = "With dp: the delta of both epsilons (default 1e-6)"},
    {"dataset", "NAME", .help = "Offer this dataset, read from --source FILE"},
    {"accept-uploads", "NAME", "Allow proxy users to upload to this dataset",
     .is_repeatable = true},
    {"accept-appends", "NAME", "Allow proxy users to append to this stream", .is_repeatable = true},
    {"floor", "N", .help = "With exact: the minimum count that clients see (default 5)"},
    {"certificate", "FILE",
     .help = "Use this server certificate instead of one issued by the proxy"},
    {"key", "FILE", .help = "Private key of the certificate; it is never sent"},
    {"authority", "FILE",
     .help = "CA that issued the certificate; the proxy trusts it for this site only"},
};

void enroll_options_add(GArray *options)
{
    g_array_append_vals(options, enroll_option_table, G_N_ELEMENTS(enroll_option_table));
    for (size_t i = 0; source_spec_get_option(i) != nullptr; i++)
        g_array_append_vals(options, source_spec_get_option(i), 1);
}

static bool is_enroll_option(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(enroll_option_table); i++) {
        if (g_str_equal(enroll_option_table[i].name, name))
            return true;
    }
    return false;
}

static bool read_source_options(const Invocation *invocation, SourceSpec *spec, GError **error)
{
    for (guint i = 0; i < invocation->values->len; i++) {
        const OptionValue *entry = &g_array_index(invocation->values, OptionValue, i);
        const char *name = entry->option->name, *value = entry->text;
        if (is_enroll_option(name))
            continue;
        g_autofree char *resolved_value = value != nullptr && source_spec_is_path(name, value)
                                              ? g_canonicalize_filename(value, nullptr)
                                              : g_strdup(value);
        if (!source_spec_set(spec, name, resolved_value, error))
            return false;
    }
    return true;
}

static bool check_names(const char *kind, GStrv names, GError **error)
{
    for (GStrv name = names; *name != nullptr; name++) {
        if (!certificate_check_name(kind, *name, error))
            return false;
    }
    return true;
}

static bool validate_disclosure(const EnrollOptions *options, GError **error)
{
    const DisclosureOptions *disclosure = &options->disclosure;
    if (disclosure->mode == nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "--disclosure is required; the token has not been used. Specify one of:\n"
            "  --disclosure exact [--floor N]\n"
            "      Exact counts leave the site, and clients see none below N (default 5).\n"
            "      The difference of two counts can still reveal a single basket.\n"
            "  --disclosure dp --epsilon E\n"
            "      Differential privacy: only counts with random noise leave the site, within\n"
            "      a lifetime budget. Results are estimates. A lower E protects more; 1 is "
            "common.");
    DisclosureTerms terms;
    if (!disclosure_parse(disclosure, &terms, error))
        return false;
    if (!terms.is_differentially_private)
        return (disclosure->epsilon == nullptr && disclosure->lifetime_epsilon == nullptr &&
                disclosure->delta == nullptr) ||
               error_set(error, ERROR_BAD_REQUEST,
                         "--epsilon, --lifetime-epsilon and --delta require --disclosure dp");
    if (options->floor != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--floor conflicts with --disclosure dp: " DISCLOSURE_FLOOR_CONFLICT
                         "; omit --floor");
    return (*options->upload_datasets == nullptr && *options->append_datasets == nullptr) ||
           error_set(
               error, ERROR_BAD_REQUEST,
               "--accept-uploads and --accept-appends require --disclosure exact, because the "
               "proxy sees the baskets that it forwards");
}

static bool validate_options(const EnrollOptions *options, GError **error)
{
    g_auto(GStrv) settings = source_spec_list_settings(options->spec);
    int n_tls_options = (options->certificate != nullptr) + (options->key != nullptr) +
                        (options->authority != nullptr);
    if (n_tls_options != 0 && n_tls_options != 3)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--certificate, --key and --authority must be used together");
    if (options->floor != nullptr &&
        !g_ascii_string_to_unsigned(options->floor, 10, 1, G_MAXINT32, nullptr, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "--floor must be an integer of at least 1");
    if (options->dataset != nullptr ? source_spec_get_value(options->spec, "source") == nullptr
                                    : *settings != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--dataset NAME and --source FILE must be used together");
    return check_names("dataset", options->upload_datasets, error) &&
           check_names("stream", options->append_datasets, error) &&
           (options->dataset == nullptr ||
            certificate_check_name("dataset", options->dataset, error));
}

static char *make_absolute_path(const char *path)
{
    return path != nullptr ? g_canonicalize_filename(path, nullptr) : nullptr;
}

static char *read_token_from_stdin(void)
{
    char text[MAX_TOKEN_BYTES];
    return g_strndup(text, fread(text, 1, sizeof text, stdin));
}

bool enroll_options_parse(const Invocation *invocation, EnrollOptions *options, GError **error)
{
    *options = (EnrollOptions){
        .directory = invocation->operands[0],
        .dataset = invocation_get_value(invocation, "dataset"),
        .spec = source_spec_new(),
        .upload_datasets = invocation_get_values(invocation, "accept-uploads"),
        .append_datasets = invocation_get_values(invocation, "accept-appends"),
        .disclosure = {invocation_get_value(invocation, "disclosure"),
                       invocation_get_value(invocation, "epsilon"),
                       invocation_get_value(invocation, "delta"),
                       invocation_get_value(invocation, "lifetime-epsilon")},
        .floor = invocation_get_value(invocation, "floor"),
        .certificate = make_absolute_path(invocation_get_value(invocation, "certificate")),
        .key = make_absolute_path(invocation_get_value(invocation, "key")),
        .authority = invocation_get_value(invocation, "authority"),
    };
    if (!read_source_options(invocation, options->spec, error) ||
        !validate_options(options, error) || !validate_disclosure(options, error))
        return false;
    const char *token = invocation->operands[1];
    options->token = g_str_equal(token, "-") ? read_token_from_stdin() : g_strdup(token);
    return true;
}

void enroll_options_clear(EnrollOptions *options)
{
    g_free(options->token);
    source_spec_free(options->spec);
    g_strfreev(options->upload_datasets);
    g_strfreev(options->append_datasets);
    g_free(options->certificate);
    g_free(options->key);
}
