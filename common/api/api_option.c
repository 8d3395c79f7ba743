/* Introspection of the option tables. A FedmineOption is an Option. */
#include "common/api/handles.h"
#include "common/base/byte_size.h"
#include "common/sources/source_spec.h"

const char *fedmine_get_query_kind(size_t index)
{
    for (QueryKind query_kind = 0; query_kind < N_QUERY_KINDS; query_kind++) {
        if (!pattern_types[query_kind]->uses_plugin && index-- == 0)
            return pattern_types[query_kind]->name;
    }
    return nullptr;
}

const FedmineOption *fedmine_get_query_option(const char *kind, size_t index)
{
    QueryKind query_kind = 0;
    if (!query_kind_from_name(kind, &query_kind, nullptr))
        return nullptr;
    const Option *option = nullptr;
    for (size_t i = 0; (option = query_get_option(i)) != nullptr; i++) {
        if ((option->scope & pattern_types[query_kind]->option_groups) != 0 && index-- == 0)
            break;
    }
    return (const FedmineOption *)option;
}

const FedmineOption *fedmine_get_source_option(size_t index)
{
    /* The option "source" is a parameter of fedmine_dataset_add_source(), and so is omitted. */
    return index < N_SETTINGS
               ? (const FedmineOption *)source_spec_get_option(SETTING_SOURCE + 1 + index)
               : nullptr;
}

const char *fedmine_option_get_name(const FedmineOption *option)
{
    return ((const Option *)option)->name;
}

const char *fedmine_option_get_help(const FedmineOption *option)
{
    return ((const Option *)option)->help;
}

const char *fedmine_option_get_argument(const FedmineOption *option)
{
    return ((const Option *)option)->argument;
}

bool fedmine_option_is_repeatable(const FedmineOption *option)
{
    return ((const Option *)option)->is_repeatable;
}

bool fedmine_parse_byte_size(const char *text, uint64_t *byte_count)
{
    return byte_size_parse(text, byte_count);
}
