/* printer FORMAT FILE: prints a serialized result like the client does, without a proxy. */
#include <stdio.h>

#include "client/cli/output.h"
#include "common/api/format.h"
#include "common/base/error.h"
#include "common/query/result_codec.h"

static bool print_result(const char *format_name, const char *path, GError **error)
{
    const Format *format = format_find(format_name);
    if (format == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "unknown format %s", format_name);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(Output) output = file != nullptr ? output_open(nullptr, budget, error) : nullptr;
    if (output == nullptr)
        return false;
    g_autoptr(QueryResult) result = result_unpack(g_mapped_file_get_contents(file),
                                                  g_mapped_file_get_length(file), budget, error);
    return result != nullptr && format_prepare_result(format, result, false, error) &&
           format_write(format, result, output_get_file(output), error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    if (argc == 3 && print_result(argv[1], argv[2], &error))
        return EXIT_SUCCESS;
    g_printerr("%s\n", error != nullptr ? error->message : "usage: printer FORMAT FILE");
    return EXIT_FAILURE;
}
