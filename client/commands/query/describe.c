#include "client/commands/query/describe.h"

#include "client/cli/interrupt.h"
#include "client/cli/soap_options.h"
#include "client/commands/query/query_command.h"
#include "common/api/format.h"
#include "common/api/local_query.h"
#include "common/base/error.h"
#include "common/formats/description_writer.h"
#include "common/remote/proxy_client.h"
#include "common/soap/rpc_client.h"
#include "common/soap/soap_description.h"

static DatasetStatistics *describe_files(const Arguments *arguments, const Output *output,
                                         Budget *budget, GError **error)
{
    g_autoptr(GArray) operands = query_command_parse_operands(arguments, output, error);
    return operands != nullptr ? local_query_describe(operands, arguments->query, budget, error)
                               : nullptr;
}

static DatasetStatistics *describe_dataset(const Arguments *arguments, Budget *budget,
                                           GError **error)
{
    g_autoptr(ProxyClient) client = proxy_client_new(arguments->settings[OPTION_CONFIG], error);
    g_autoptr(ClientCall) call =
        client != nullptr ? proxy_client_begin_call(client, budget, error) : nullptr;
    if (call == nullptr)
        return nullptr;
    const Query *query = arguments->query;
    g_autofree char *top = query->top > 0 ? g_strdup_printf("%u", query->top) : nullptr;
    struct _fm__DescribeDataset request = {
        soap_types_copy_string(client_call_get_channel(call)->soap,
                               arguments->settings[OPTION_DATASET]),
        top, soap_options_from_query(client_call_get_channel(call)->soap, query)};
    const struct _fm__DescribeDatasetResponse *response =
        CLIENT_CALL_INVOKE(call, fm__DescribeDataset, &request, error);
    return response != nullptr ? soap_description_decode(response->description, error) : nullptr;
}

bool describe_run(const Arguments *arguments, GError **error)
{
    const char *path = arguments->settings[OPTION_OUTPUT];
    const Format *format = arguments->format;
    if (!query_check(arguments->query, error) || !query_command_check_target(arguments, error))
        return false;
    g_autoptr(Budget) budget = query_command_create_budget(arguments, error);
    if (budget == nullptr)
        return false;
    interrupt_install_handlers(budget);
    g_autoptr(Output) output = output_open(path, budget, error);
    if (output == nullptr)
        return false;
    g_autoptr(DatasetStatistics) description =
        arguments->n_operands > 0 ? describe_files(arguments, output, budget, error)
                                  : describe_dataset(arguments, budget, error);
    return description != nullptr &&
           (format->id == FORMAT_JSON
                ? description_write_json(description, output_get_sink(output), error)
                : description_write_table(description, budget, output_get_sink(output), error)) &&
           output_commit(output, error);
}
