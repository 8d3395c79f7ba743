#include "common/sources/export_artifacts.h"

static bool is_null_marker(Cell item)
{
    return cell_equal(item, cell_from_string("NULL")) || cell_equal(item, cell_from_string("\\N"));
}

static bool is_formula(Cell item)
{
    return g_str_has_prefix(item.text, "=\"");
}

static bool is_list_start(Cell item)
{
    if (item.text[0] != '[' && item.text[0] != '{')
        return false;
    bool is_closed = strpbrk(item.text, "]}") != nullptr;
    return item.text[1] == '\'' || item.text[1] == '"' || !is_closed ||
           strchr(item.text, ',') != nullptr;
}

static bool has_line_break(Cell item)
{
    return memchr(item.text, '\n', item.length) != nullptr;
}

static const struct {
    bool (*matches)(Cell item);
    const char *note;
} artifact_kinds[] = {
    {export_artifacts_is_rounded,
     "some items look like 4.00638E+12; if a spreadsheet has rounded long codes, "
     "export them as text"},
    {is_null_marker,
     "NULL or \\N is read as an item; if it denotes a missing value, specify --missing-value"},
    {is_formula,
     "some items look like =\"007\", and are read with those characters; export plain text"},
    {is_list_start, "some items contain list syntax, such as ['a', 'b'] or {a,b}; if the cells are "
                    "lists, specify --item-syntax list"},
    {has_line_break,
     "some items contain line breaks; an unmatched quotation mark may have merged rows"},
};

void export_artifacts_check_items(Snapshot *snapshot)
{
    bool has_artifact[G_N_ELEMENTS(artifact_kinds)] = {0};
    for (uint32_t id = 0; id < dictionary_get_size(snapshot->items); id++) {
        Cell item = {dictionary_get_text(snapshot->items, id),
                     dictionary_get_length(snapshot->items, id)};
        for (size_t i = 0; i < G_N_ELEMENTS(artifact_kinds); i++)
            has_artifact[i] |= artifact_kinds[i].matches(item);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(artifact_kinds); i++) {
        if (has_artifact[i])
            g_ptr_array_add(snapshot->notes, g_strdup(artifact_kinds[i].note));
    }
}
