#include "client/deployment/placement.h"

#include <sys/stat.h>

#include "client/cli/diagnostics.h"
#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/crypto/certificate.h"
#include "common/query/hierarchy_file.h"
#include "common/sources/source.h"

static void placement_free(void *pointer)
{
    Placement *placement = pointer;
    g_free(placement->site);
    g_strfreev(placement->options);
    dictionary_free(placement->items);
    g_free(placement);
}

/* Rejects pipes and standard input, because a daemon rereads its files from a separate process. */
static bool check_path_rereadable(const char *path, GError **error)
{
    struct stat file_stat;
    bool is_single_pass_input = strcmp(path, "-") == 0 || g_str_has_prefix(path, "/dev/fd/") ||
                                strcmp(path, "/dev/stdin") == 0 ||
                                (stat(path, &file_stat) == 0 && S_ISFIFO(file_stat.st_mode));
    return !is_single_pass_input || error_set(error, ERROR_BAD_REQUEST,
                                              "%s is a pipe or standard input, which can be read "
                                              "only once; save it to a file first",
                                              path);
}

static GStrv resolve_option_paths(const SourceSpec *spec, GError **error)
{
    g_auto(GStrv) options = source_spec_list_settings(spec);
    for (GStrv pair = options; *pair != nullptr; pair += 2) {
        if (!source_spec_is_path(pair[0], pair[1]))
            continue;
        if (!check_path_rereadable(pair[1], error))
            return nullptr;
        g_autofree char *relative_path = pair[1];
        pair[1] = g_canonicalize_filename(relative_path, nullptr);
    }
    return g_steal_pointer(&options);
}

static bool add_placement(GPtrArray *placements, const DeploymentSource *source,
                          const SourcePart *part, GError **error)
{
    const char *site = part->site != nullptr ? part->site : source->site;
    g_autoptr(SourceSpec) spec = source_spec_copy(source->spec);
    if (!certificate_check_name("site", site, error) ||
        (part->site != nullptr && !source_spec_set(spec, "site-value", site, error)))
        return false;
    for (guint i = 0; i < placements->len; i++) {
        if (strcmp(((const Placement *)placements->pdata[i])->site, site) == 0)
            return error_set(error, ERROR_BAD_REQUEST, "two sources have the same site name \"%s\"",
                             site);
    }
    Placement *placement = g_new(Placement, 1);
    *placement = (Placement){g_strdup(site), resolve_option_paths(spec, error), nullptr};
    g_ptr_array_add(placements, placement);
    return placement->options != nullptr;
}

void placement_add_items(Dictionary *destination, const Dictionary *items)
{
    for (uint32_t item = 0; item < dictionary_get_size(items); item++)
        dictionary_add(destination, dictionary_get_text(items, item),
                       dictionary_get_length(items, item));
}

static bool collect_items(Placement *placement, const Snapshot *snapshot, Budget *budget,
                          GError **error)
{
    if (snapshot->n_parts > 0 && snapshot->parts[0].segment->graphs != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--private: site %s contains graphs, whose counts are not masked",
                         placement->site);
    placement->items = dictionary_new(budget);
    placement_add_items(placement->items, snapshot->items);
    return budget_check(budget, error);
}

static bool add_source_placements(GPtrArray *placements, const DeploymentSource *source,
                                  const DeploymentDataset *dataset, Budget *budget, GError **error)
{
    bool is_private = dataset->is_private;
    g_auto(GStrv) options = resolve_option_paths(source->spec, error);
    /*
     * A dataset for workers may exceed this process's memory, so the source is not read here; the
     * site's agent reads the source after startup.
     */
    if (options != nullptr && dataset->nats_url != nullptr &&
        source_spec_get_value(source->spec, "site-column") == nullptr)
        return add_placement(placements, source, &(SourcePart){0}, error);
    g_autoptr(SourceSpec) spec = source_spec_copy(source->spec);
    if (dataset->disclosure.mode != nullptr)
        source_spec_disable_inference(spec);
    g_autoptr(GPtrArray) parts =
        options != nullptr ? source_read(spec, parallel_get_thread_count(0), budget, error)
                           : nullptr;
    for (guint i = 0; parts != nullptr && i < parts->len; i++) {
        const ReadReport *report = ((SourcePart *)parts->pdata[i])->snapshot->read_report;
        if (report != nullptr)
            diagnostics_print_read_report(nullptr, report);
        if (!add_placement(placements, source, parts->pdata[i], error) ||
            (is_private &&
             !collect_items(placements->pdata[placements->len - 1],
                            ((SourcePart *)parts->pdata[i])->snapshot, budget, error)))
            return false;
    }
    return parts != nullptr;
}

GPtrArray *placements_plan(const DeploymentDataset *dataset, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) placements = g_ptr_array_new_with_free_func(placement_free);
    if (!certificate_check_name("dataset", dataset->name, error))
        return nullptr;
    if (dataset->hierarchy_path != nullptr) {
        g_autoptr(Hierarchy) hierarchy =
            check_path_rereadable(dataset->hierarchy_path, error)
                ? hierarchy_read(dataset->hierarchy_path, budget, error)
                : nullptr;
        if (hierarchy == nullptr)
            return nullptr;
    }
    for (size_t i = 0; i < dataset->n_sources; i++) {
        if (!add_source_placements(placements, &dataset->sources[i], dataset, budget, error))
            return nullptr;
    }
    if (placements->len > 0)
        return g_steal_pointer(&placements);
    error_set(error, ERROR_BAD_DATA, "the site column contains no site name");
    return nullptr;
}
