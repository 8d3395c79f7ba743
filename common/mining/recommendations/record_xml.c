#include "common/mining/recommendations/record_xml.h"

#include "common/base/error.h"
#include "common/formats/soap_markup.h"
#include "common/mining/recommendations/record_list.h"

enum { PART_ANTECEDENT = PART_FIRST_CUSTOM, PART_CONSEQUENT };

/* An empty <item> represents the absent antecedent of a best seller, so any text is valid. */
static bool accept_item([[maybe_unused]] const char *item, [[maybe_unused]] GError **error)
{
    return true;
}

static bool read_field(const Column *column, const Tag *tag, double *value, GError **error)
{
    if (column->kind != COLUMN_RANKING)
        return tag_parse_double(tag, column->name, value, error);
    g_autofree char *name = tag_dup_required_value(tag, column->name, error);
    Ranking ranking = 0;
    while (ranking < N_RANKINGS && g_strcmp0(name, value_ranking.choices[ranking]) != 0)
        ranking++;
    *value = ranking;
    return name != nullptr;
}

static bool start_element(PatternReader *reader, int element, const Tag *tag, GError **error)
{
    ResultRecord *record = reader->codec_state;
    reader->n_items = 0;
    if (element != PART_PATTERN)
        return true;
    *record = (ResultRecord){.items = {DICTIONARY_NONE, DICTIONARY_NONE}};
    g_autoptr(GArray) columns = record_list_get_columns(reader->result);
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        if (!column_is_list(column) &&
            !read_field(column, tag, &record->fields[column->index], error))
            return false;
    }
    return true;
}

static bool end_element(PatternReader *reader, int element, [[maybe_unused]] const char *text,
                        GError **error)
{
    ResultRecord *record = reader->codec_state;
    QueryResult *result = reader->result;
    if (element != PART_PATTERN) {
        if (reader->n_items != 1)
            return error_set(error, ERROR_BAD_DATA,
                             "<antecedent> and <consequent> must each contain exactly one <item>");
        if (dictionary_get_length(result->items, reader->items[0]) > 0)
            record->items[element == PART_CONSEQUENT] = reader->items[0];
        return true;
    }
    g_autoptr(GArray) columns = record_list_get_columns(result);
    if (!record_list_is_valid_record(record, columns))
        return error_set(error, ERROR_BAD_DATA,
                         "<%s> has an out-of-range attribute, or lacks its <consequent>",
                         result->query->type->payload_type->noun);
    return record_list_add_record(result, record) || budget_check(result->budget, error);
}

static void renumber_items(QueryResult *result, const uint32_t *new_item_ids)
{
    const RecordList *list = record_list_from_result(result);
    for (size_t index = 0; index < list->length; index++) {
        uint32_t *items = list->records[index].items;
        for (size_t i = 0; i < G_N_ELEMENTS(list->records->items); i++)
            items[i] = items[i] != DICTIONARY_NONE ? new_item_ids[items[i]] : DICTIONARY_NONE;
    }
}

/* Appends to `out` the tag `prefix` with the snake-case `name` converted to camel case. */
static void put_tag(Buffer *out, const char *prefix, const char *name)
{
    soap_markup_put_markup(out, prefix);
    for (; *name != '\0'; name++) {
        char character = *name == '_' ? g_ascii_toupper(*++name) : *name;
        buffer_append(out, &character, 1);
    }
    soap_markup_put_markup(out, ">");
}

static void put_column(Buffer *out, const QueryResult *result, const Column *column,
                       const PatternRecord *record)
{
    bool is_list = column_is_list(column);
    if (is_list && column_get_list(column, result, record).size == 0)
        return;
    double value = is_list ? 0 : column_get_value(column, record);
    put_tag(out, "<fm:", column->name);
    if (is_list)
        soap_markup_put_items(out, "", "", result, column_get_list(column, result, record));
    else if (column->kind == COLUMN_RANKING)
        soap_markup_put_markup(out, column_get_name_by_index(column, result, (size_t)value));
    else if (column->kind < COLUMN_MEASURE)
        soap_markup_put_integer(out, "", "", (uint64_t)value);
    else
        soap_markup_put_double(out, "", "", value);
    put_tag(out, "</fm:", column->name);
}

static void put_records(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    const char *element = result->query->type->payload_type->noun;
    g_autoptr(GArray) columns = record_list_get_columns(result);
    for (size_t index = offset; index < offset + count && !out->has_failed; index++) {
        PatternRecord record;
        record_list_load_record(result, index, &record);
        put_tag(out, "<fm:", element);
        for (guint i = 0; i < columns->len; i++)
            put_column(out, result, &g_array_index(columns, Column, i), &record);
        put_tag(out, "</fm:", element);
    }
}

const PatternXmlCodec record_xml_codec = {
    .grammar = (const GrammarRule[]){{PART_ANTECEDENT, "item", PART_ITEM, true},
                                     {PART_CONSEQUENT, "item", PART_ITEM, true},
                                     {PART_PATTERN, "antecedent", PART_ANTECEDENT, false},
                                     {PART_PATTERN, "consequent", PART_CONSEQUENT, false},
                                     {}},
    .state_size = sizeof(ResultRecord),
    .check_item = accept_item,
    .start_element = start_element,
    .end_element = end_element,
    .renumber_items = renumber_items,
    .put_soap_elements = put_records,
};
