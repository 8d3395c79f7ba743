#include "client/commands/knowledge/save_options.h"

#include "client/cli/diagnostics.h"
#include "client/commands/knowledge/knowledge_client.h"
#include "common/base/error.h"
#include "common/remote/proxy_client.h"

static bool check_options(const SaveOptions *save_options, const Arguments *arguments,
                          const Format *format, GError **error)
{
    const SaveTarget *save_target = &save_options->save_target;
    if (save_options->uses_saved_rules &&
        (arguments->n_operands > 0 || arguments->source_option != nullptr ||
         arguments->settings[OPTION_DATASET] != nullptr || save_target->path != nullptr))
        return error_set(
            error, ERROR_BAD_REQUEST,
            "a query on saved rules cannot be combined with sources, --dataset or --save");
    if (arguments->settings[OPTION_CONTAINER] != nullptr && !save_options->uses_saved_rules &&
        save_target->path == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "--container requires --save PATH");
    return (save_target->period_start == nullptr && save_target->period_end == nullptr) ||
           save_target->path != nullptr || format->id == FORMAT_CONTAINER ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--period-start and --period-end only label the result, and require --save or "
                     "--format container");
}

bool save_options_prepare(SaveOptions *save_options, const Arguments *arguments,
                          const Format *format, GError **error)
{
    Query *query = arguments->query;
    bool has_container_file = arguments->settings[OPTION_CONTAINER] != nullptr;
    bool has_save_path = query->save_target.path != nullptr;
    *save_options = (SaveOptions){
        .save_target = save_target_copy(&query->save_target),
        .is_saved_by_client = has_save_path && (has_container_file || arguments->n_operands > 0),
        .uses_saved_rules =
            arguments->settings[OPTION_SAVED_RESULT] != nullptr ||
            (has_container_file && !has_save_path && query->type->is_recommendation)};
    if (save_options->is_saved_by_client || !has_save_path)
        save_target_clear(&query->save_target);
    if (!check_options(save_options, arguments, format, error))
        return false;
    if (!save_options->is_saved_by_client && format->id != FORMAT_CONTAINER)
        return true;
    bool is_proxy_query =
        arguments->n_operands == 0 && !(save_options->uses_saved_rules && has_container_file);
    bool needs_proxy = is_proxy_query || (has_save_path && !has_container_file);
    g_autoptr(ProxyClient) client =
        needs_proxy ? proxy_client_new(arguments->settings[OPTION_CONFIG], error) : nullptr;
    if (needs_proxy && client == nullptr) {
        if (!is_proxy_query)
            g_prefix_error(error, "--save requires --container FILE or a proxy: ");
        return false;
    }
    save_options->user =
        g_strdup(client != nullptr ? proxy_client_get_user(client) : g_get_user_name());
    return true;
}

void save_options_clear(SaveOptions *save_options)
{
    save_target_clear(&save_options->save_target);
    g_clear_pointer(&save_options->user, g_free);
}

QueryResult *save_options_recommend(const Arguments *arguments, Budget *budget, GError **error)
{
    g_autoptr(Request) request = request_new(VERB_RECOMMEND);
    request_add_setting(request, "path", arguments->settings[OPTION_SAVED_RESULT]);
    request->query = arguments->query;
    g_auto(Reply) reply = {0};
    if (knowledge_client_run(arguments, request, budget, &reply, error) &&
        reply.content.result == nullptr)
        error_set(error, ERROR_PROTOCOL,
                  "malformed reply from the proxy: it contains no query result");
    return g_steal_pointer(&reply.content.result);
}

bool save_options_save(const SaveOptions *save_options, const Arguments *arguments,
                       QueryResult *result, GError **error)
{
    if (!save_options->is_saved_by_client)
        return true;
    g_autofree char *name = query_result_rank(result, error)
                                ? knowledge_client_save(arguments, result, save_options->user,
                                                        &save_options->save_target, error)
                                : nullptr;
    if (name != nullptr)
        diagnostics_print("saved as %s", name);
    return name != nullptr;
}
