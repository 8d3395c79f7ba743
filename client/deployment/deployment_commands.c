#include "client/deployment/deployment_commands.h"

#include <stdio.h>

#include "client/deployment/deployment.h"
#include "common/base/error.h"
#include "common/sources/site_operand.h"

const Option deployment_start_options[] = {
    {"call-home", nullptr,
     .help = "The agents open reverse connections to the proxy, and listen on no port"},
    {"floor", "N", .help = "Set every site's floor: no client sees a smaller count or change"},
    {"epsilon", "E", .help = "With --private: differential privacy, at this epsilon per release"},
    {"lifetime-epsilon", "E", .help = "Each site's limit for all releases (default: one release)"},
    {"catalogue", "FILE",
     .help = "With --private: count these items, not all items of the sources"},
    {"nats", "URL", .help = "Distribute each site's data over workers, through this NATS broker"},
    {"workers", "N", .help = "Start N workers for each site (default 2)"},
    {"nats-config", "FILE",
     .help = "Read credentials, TLS settings and sizes from this file's [workers] section"},
    {0},
};

static const char *get_plural_suffix(unsigned count)
{
    return count == 1 ? "" : "s";
}

static bool parse_worker_options(const Arguments *arguments, DeploymentDataset *dataset,
                                 GError **error)
{
    enum { MAX_WORKERS = 256 };
    const char *count_text = options_get_value(arguments, "workers");
    dataset->nats_url = options_get_value(arguments, "nats");
    dataset->nats_config = options_get_value(arguments, "nats-config");
    if (dataset->nats_url == nullptr && (count_text != nullptr || dataset->nats_config != nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--workers requires a NATS broker; specify --nats URL");
    uint64_t n_workers = 2;
    if (count_text != nullptr &&
        !g_ascii_string_to_unsigned(count_text, 10, 0, MAX_WORKERS, &n_workers, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "--workers must be an integer from 0 to %d",
                         MAX_WORKERS);
    dataset->n_workers = (unsigned)n_workers;
    return true;
}

static bool parse_privacy_options(const Arguments *arguments, uint64_t floor,
                                  DeploymentDataset *dataset, GError **error)
{
    const char *epsilon = options_get_value(arguments, "epsilon");
    dataset->catalog_path = options_get_value(arguments, "catalogue");
    dataset->disclosure =
        (DisclosureOptions){epsilon != nullptr ? "dp" : nullptr, epsilon,
                            .lifetime_epsilon = options_get_value(arguments, "lifetime-epsilon")};
    if (!dataset->is_private && (epsilon != nullptr || dataset->catalog_path != nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "--epsilon and --catalogue require --private");
    if (epsilon == nullptr && dataset->disclosure.lifetime_epsilon != nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "--lifetime-epsilon requires --epsilon");
    if (epsilon != nullptr && floor > 1)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--floor conflicts with --epsilon: " DISCLOSURE_FLOOR_CONFLICT
                         "; specify only one of these options");
    return disclosure_parse(&dataset->disclosure, &(DisclosureTerms){}, error);
}

static bool has_deployment_option(const Arguments *arguments)
{
    const Option *option = deployment_start_options;
    while (option->name != nullptr && options_get_value(arguments, option->name) == nullptr)
        option++;
    return option->name != nullptr;
}

static bool start_deployment_with_dataset(const Arguments *arguments, DeploymentSummary *summary,
                                          GError **error)
{
    const char *name = arguments->settings[OPTION_DATASET];
    if (name == nullptr || arguments->n_operands < 2)
        return error_set(error, ERROR_BAD_REQUEST,
                         "expected a directory, a dataset name and its sources: fedmine up DIR "
                         "--dataset NAME [SITE=]SOURCE...");
    g_autoptr(GArray) operands = site_operands_parse(
        arguments->operands + 1, arguments->n_operands - 1, arguments->source_spec, error);
    if (operands == nullptr)
        return false;
    if (g_array_index(operands, SiteOperand, 0).shared_category_path != nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "each agent requires its own category file; specify --categories SITE=FILE for each");
    g_autofree DeploymentSource *sources = g_new(DeploymentSource, operands->len);
    for (guint i = 0; i < operands->len; i++) {
        const SiteOperand *operand = &g_array_index(operands, SiteOperand, i);
        sources[i] = (DeploymentSource){operand->site, operand->spec};
    }
    DeploymentDataset dataset = {name, sources, operands->len,
                                 arguments->settings[OPTION_HIERARCHY],
                                 .is_private = arguments->settings[OPTION_PRIVATE] != nullptr};
    dataset.uses_reverse_connection = options_get_value(arguments, "call-home") != nullptr;
    dataset.floor = options_get_value(arguments, "floor");
    uint64_t floor = 1;
    if (dataset.floor != nullptr &&
        !g_ascii_string_to_unsigned(dataset.floor, 10, 1, INT32_MAX, &floor, nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--floor must be an integer of at least 1, not \"%s\"", dataset.floor);
    if (floor > 1 && options_get_value(arguments, "nats") != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--floor requires each site's baskets at its agent, and --nats "
                         "distributes them over workers; specify only one of these options");
    return parse_privacy_options(arguments, floor, &dataset, error) &&
           parse_worker_options(arguments, &dataset, error) &&
           deployment_start(arguments->operands[0], &dataset, summary, error);
}

bool deployment_commands_start(const Arguments *arguments, GError **error)
{
    bool is_restart_only = arguments->n_operands == 1 && arguments->source_option == nullptr &&
                           !has_deployment_option(arguments) &&
                           arguments->settings[OPTION_PRIVATE] == nullptr &&
                           arguments->settings[OPTION_DATASET] == nullptr;
    g_auto(DeploymentSummary) summary = {0};
    if (is_restart_only ? !deployment_start(arguments->operands[0], nullptr, &summary, error)
                        : !start_deployment_with_dataset(arguments, &summary, error))
        return false;
    g_autofree char *quoted_config_path = g_shell_quote(summary.client_config_path);
    printf("The proxy at %s serves %u site%s; started %u daemon%s.\n"
           "To use it: export FEDMINE_CONFIG=%s\n",
           summary.url, summary.n_sites, get_plural_suffix(summary.n_sites), summary.n_started,
           get_plural_suffix(summary.n_started), quoted_config_path);
    return true;
}

bool deployment_commands_stop(const Arguments *arguments, GError **error)
{
    if (arguments->n_operands != 1)
        return error_set(error, ERROR_BAD_REQUEST, "expected one directory: fedmine down DIR");
    unsigned n_stopped = 0;
    if (!deployment_stop(arguments->operands[0], &n_stopped, error))
        return false;
    printf("Stopped %u daemon%s.\n", n_stopped, get_plural_suffix(n_stopped));
    return true;
}
