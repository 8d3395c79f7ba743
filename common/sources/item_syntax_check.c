#include "common/sources/item_syntax_check.h"

#include "common/sources/cell_evidence.h"
#include "common/text/list_syntax.h"

/* Iterates over the distinct items of each SourcePart in `parts`. */
typedef struct {
    const GPtrArray *parts;
    guint part_index;
    uint32_t next_item_id;
    const Dictionary *dictionary; /* The dictionary that contains the latest item. */
} ItemIterator;

static bool read_next_item(ItemIterator *iterator, Cell *item)
{
    for (; iterator->part_index < iterator->parts->len; iterator->part_index++) {
        const SourcePart *part = iterator->parts->pdata[iterator->part_index];
        const Dictionary *dictionary = iterator->dictionary = part->snapshot->items;
        if (iterator->next_item_id < dictionary_get_size(dictionary)) {
            uint32_t id = iterator->next_item_id++;
            *item =
                (Cell){dictionary_get_text(dictionary, id), dictionary_get_length(dictionary, id)};
            return true;
        }
        iterator->next_item_id = 0;
    }
    return false;
}

static bool contains_item(const Dictionary *dictionary, Cell item)
{
    return dictionary_find(dictionary, item.text, item.length) != DICTIONARY_NONE;
}

/* Returns whether the NUL-terminated `item` opens a list and does not close it. */
static bool is_unclosed_list(const char *item)
{
    const char *opener = item + strspn(item, G_CSET_a_2_z G_CSET_A_2_Z);
    const char *closer = *opener == '[' ? "]" : *opener == '{' ? "}" : *opener == '(' ? ")" : "";
    /* A half-open interval, such as [18,65), ends in a different bracket. */
    if (*closer == '\0' || strchr(opener, *closer) != nullptr ||
        (strchr(opener, ',') != nullptr && strpbrk(opener + 1, ")[]") != nullptr))
        return false;
    g_autofree char *closed_text = g_strconcat(item, closer, nullptr);
    ListKind kind = list_parser_start(cell_from_string(closed_text)).kind;
    return kind == LIST_EXPLICIT || (kind == LIST_BRACKETED && *opener != '(');
}

static SyntaxClassification classify_list(Cell item, const Dictionary *dictionary,
                                          const TablePlan *plan)
{
    const char *equals_sign = plan->layout == LAYOUT_ATTRIBUTES ? strchr(item.text, '=') : nullptr;
    Cell value = equals_sign != nullptr ? cell_from_string(equals_sign + 1) : item;
    ListParser parser = list_parser_start(value);
    if (parser.kind == LIST_NONE)
        return SYNTAX_CONFIRMED;
    bool has_comma = strchr(value.text, ',') != nullptr;
    if (parser.kind == LIST_EXPLICIT || (value.text[0] == 'c' && has_comma))
        return plan->n_items == 1 && !plan->items[0].has_lists ? SYNTAX_REQUIRES_LISTS
                                                               : SYNTAX_AMBIGUOUS_LIST;
    if (cell_is_attribute_interval(value, plan->layout))
        return SYNTAX_CONFIRMED;
    /* One value in brackets, such as [none], is text unless it also occurs without them. */
    return has_comma || contains_item(dictionary, parser.unread_text) ? SYNTAX_AMBIGUOUS_LIST
                                                                      : SYNTAX_CONFIRMED;
}

static SyntaxFinding find_lists(const GPtrArray *parts, const TablePlan *plan, bool is_delimited)
{
    bool has_text_column = plan->n_items == 0;
    for (size_t i = 0; i < plan->n_items; i++)
        has_text_column |= !plan->items[i].has_lists;
    SyntaxFinding finding = {};
    ItemIterator iterator = {.parts = parts};
    for (Cell item; read_next_item(&iterator, &item);) {
        if (strpbrk(item.text, "[{(") == nullptr)
            continue;
        if (is_delimited && plan->allows_extra_item_columns && is_unclosed_list(item.text))
            return (SyntaxFinding){SYNTAX_SPLIT_LIST, item};
        SyntaxClassification classification =
            has_text_column ? classify_list(item, iterator.dictionary, plan) : SYNTAX_CONFIRMED;
        if (classification != SYNTAX_CONFIRMED && finding.classification != SYNTAX_REQUIRES_LISTS)
            finding = (SyntaxFinding){classification, item};
    }
    return finding;
}

static SyntaxFinding find_quantities(const GPtrArray *parts, const TablePlan *plan, Budget *budget)
{
    g_autoptr(Dictionary) quantified_names = nullptr;
    Cell quantified_item = {};
    bool has_attribute_item = false; /* True if an item resembles sex=m or age>=18. */
    ItemIterator iterator = {.parts = parts};
    for (Cell item; read_next_item(&iterator, &item);) {
        if (memchr(item.text, '=', item.length) == nullptr)
            continue;
        Cell name = item;
        if (!cell_remove_quantity(&name, &(double){}) || name.length == 0 ||
            strchr("<>!=", name.text[name.length - 1]) != nullptr) {
            has_attribute_item = true;
            continue;
        }
        if (quantified_names == nullptr)
            quantified_names = dictionary_new(budget);
        dictionary_add(quantified_names, name.text, name.length);
        quantified_item = item;
    }
    if (quantified_names == nullptr)
        return (SyntaxFinding){};
    bool infers_quantities = plan->layout == LAYOUT_BASKETS && plan->allows_extra_item_columns;
    iterator = (ItemIterator){.parts = parts};
    for (Cell item; read_next_item(&iterator, &item);) {
        if (contains_item(quantified_names, item))
            return (SyntaxFinding){infers_quantities ? SYNTAX_REQUIRES_QUANTITIES
                                                     : SYNTAX_AMBIGUOUS_QUANTITY,
                                   quantified_item};
    }
    return (SyntaxFinding){infers_quantities && !has_attribute_item ? SYNTAX_AMBIGUOUS_QUANTITY
                                                                    : SYNTAX_CONFIRMED,
                           quantified_item};
}

SyntaxFinding item_syntax_check_parts(const GPtrArray *parts, const TablePlan *plan,
                                      const SourceSpec *spec, bool is_delimited, Budget *budget)
{
    const char *syntax = source_option_get_string(spec, SETTING_ITEM_SYNTAX);
    if (plan->layout == LAYOUT_ONEHOT || (syntax != nullptr && !g_str_equal(syntax, "list")))
        return (SyntaxFinding){};
    SyntaxFinding finding = find_lists(parts, plan, is_delimited);
    return finding.classification != SYNTAX_CONFIRMED || syntax != nullptr ||
                   plan->has_quantities || plan->layout == LAYOUT_ATTRIBUTES
               ? finding
               : find_quantities(parts, plan, budget);
}
