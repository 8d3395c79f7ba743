#include "common/text/spmf_records.h"

#include "common/base/dictionary.h"
#include "common/base/item.h"
#include "common/text/line_reader.h"

struct SpmfMetadata {
    SpmfVariant variant;
    /* Whether the first sequence ends in -2. Some exporters end each sequence with its last -1. */
    bool has_sequence_terminator;
    bool has_event_times;
    Dictionary *ids, *names;
    uint32_t *name_indexes; /* The index in `names` for each entry of `ids`. */
    size_t capacity;
};

typedef struct {
    const SpmfMetadata *metadata;
    Budget *budget;
    SpmfItem *items;
    SpmfEvent *events;
    size_t n_items, n_events, items_capacity, events_capacity;
    SpmfEvent open_event;
    Cell total_utility;
    uint32_t *numbers;
    size_t numbers_capacity;
} RecordParser;

/* Returns whether the trimmed `line` is a record, as opposed to a comment or metadata. */
static bool is_record_line(Cell line)
{
    return line.length > 0 && strchr("#%@", line.text[0]) == nullptr;
}

/* Removes the text up to the first `separator`, and the separator, from `*text` and returns it. */
static Cell pop_field(Cell *text, char separator)
{
    const char *end = memchr(text->text, separator, text->length);
    Cell field = {text->text, end != nullptr ? (size_t)(end - text->text) : text->length};
    size_t n_consumed_bytes = field.length + (end != nullptr);
    *text = (Cell){text->text + n_consumed_bytes, text->length - n_consumed_bytes};
    return cell_trim(field);
}

static bool is_decimal_number(Cell text)
{
    size_t n_digits = 0;
    size_t n_points = 0;
    size_t sign_length = text.length > 0 && text.text[0] == '-';
    for (size_t i = sign_length; i < text.length; i++) {
        n_digits += g_ascii_isdigit(text.text[i]) != 0;
        n_points += text.text[i] == '.';
    }
    return n_digits > 0 && n_points <= 1 && sign_length + n_digits + n_points == text.length;
}

static bool has_token(Cell line, const char *expected_token)
{
    while (line.length > 0) {
        if (cell_equal(cell_pop_token(&line), cell_from_string(expected_token)))
            return true;
    }
    return false;
}

static bool matches_regex(const char *regex, const char *line)
{
    return g_regex_match_simple(regex, line, G_REGEX_RAW, 0);
}

bool spmf_records_detect(const char *head)
{
    g_auto(GStrv) lines = g_strsplit_set(head, "\r\n", -1);
    unsigned n_records = 0;
    unsigned n_numeric_sequences = 0;
    for (GStrv line = lines; *line != nullptr; line++) {
        g_strstrip(*line);
        if (n_records == 0 && matches_regex("^@(CONVERTED_FROM_|[A-Z_]+=)", *line))
            return true;
        /* The last line of `head` may be truncated, so it is used only if it is the first record.
         */
        if (!is_record_line(cell_from_string(*line)) || (line[1] == nullptr && n_records > 0))
            continue;
        n_records++;
        /* Compiling the patterns for each line would add milliseconds to reading any text file. */
        if (strpbrk(*line, "-:") == nullptr || strpbrk(*line, ",;") != nullptr)
            continue;
        /* A single-item utility record repeats its total, unlike a time such as 12:30:45. */
        if (matches_regex("\\s-1\\s+-2(\\s+SUtility:\\S+)?$|^\\d+:(-?[\\d.]+):\\2$|"
                          "^\\d+(\\s+\\d+)++\\s*:\\s*-?[\\d.]+\\s*:\\s*-?[\\d.]+\\s+-?\\d",
                          *line))
            return true;
        n_numeric_sequences += matches_regex(
            line[1] == nullptr ? "^((<\\d+>\\s+)?(\\d+(\\[\\d+\\])?\\s+)++-1\\s+){8}"
                               : "^((<\\d+>\\s+)?(\\d+\\s+)++(-1\\s*|(?=-2$)))++(-2)?$",
            *line);
    }
    return n_records > 0 && n_numeric_sequences == n_records;
}

/* Adds the item name that `definition`, the text after "@ITEM=", declares. */
static bool add_item_name(SpmfMetadata *metadata, Cell definition, Budget *budget, GError **error)
{
    Cell id = pop_field(&definition, '=');
    g_autofree char *name = item_normalize(definition.text, definition.length, false, error);
    if (name == nullptr)
        return false;
    if (id.length == 0 || *name == '\0')
        return error_set(error, ERROR_BAD_DATA, "an item name must have the form @ITEM=ID=NAME");
    uint32_t n_ids = dictionary_get_size(metadata->ids);
    uint32_t id_index = dictionary_add(metadata->ids, id.text, id.length);
    uint32_t name_index = dictionary_add(metadata->names, name, strlen(name));
    if (id_index == DICTIONARY_NONE || name_index == DICTIONARY_NONE ||
        !budget_grow(budget, &metadata->name_indexes, &metadata->capacity, (size_t)n_ids + 1,
                     sizeof *metadata->name_indexes))
        return budget_check(budget, error);
    if (id_index < n_ids && metadata->name_indexes[id_index] != name_index) {
        error_set(error, ERROR_BAD_DATA,
                  "an earlier @ITEM line assigns a different name to this item id; if several "
                  "files were concatenated, specify each as a separate source");
        return error_append_cell(error, "id", id);
    }
    metadata->name_indexes[id_index] = name_index;
    return true;
}

/* Rejects the SPMF formats whose lines are neither transactions nor sequences. */
static bool check_first_record(const char *line, GError **error)
{
    if (matches_regex("^t\\s*#", line))
        return error_set(error, ERROR_BAD_DATA,
                         "the line starts a graph; specify --source-format gspan");
    return !matches_regex("\\s#(SUP|UTIL):", line) ||
           error_set(error, ERROR_BAD_DATA,
                     "the line is a mined pattern, not a record; specify the file that was mined");
}

static void detect_variant(SpmfMetadata *metadata, Cell first_record)
{
    metadata->has_sequence_terminator = has_token(first_record, "-2");
    if (metadata->has_sequence_terminator || has_token(first_record, "-1"))
        metadata->variant = SPMF_SEQUENCES;
    metadata->has_event_times = metadata->variant == SPMF_SEQUENCES && first_record.text[0] == '<';
    /* A utility may be -1 or -2, but only a sequence has such a token before the first colon. */
    Cell item_list = pop_field(&first_record, ':');
    if (first_record.length > 0 && !has_token(item_list, "-1") && !has_token(item_list, "-2"))
        metadata->variant = SPMF_UTILITY_TRANSACTIONS;
}

SpmfMetadata *spmf_metadata_read(const TextFile *file, Budget *budget, GError **error)
{
    static constexpr char item_prefix[] = "@ITEM=";
    g_autoptr(SpmfMetadata) metadata = g_new(SpmfMetadata, 1);
    *metadata = (SpmfMetadata){.ids = dictionary_new(budget), .names = dictionary_new(budget)};
    g_auto(LineReader) reader = line_reader_from_range(file, file->begin, file->end, budget);
    bool has_variant = false;
    Cell line;
    while (line_reader_read_line(&reader, &line, error)) {
        if (line.text == nullptr)
            return g_steal_pointer(&metadata);
        line = cell_trim(line);
        if (!has_variant && is_record_line(line)) {
            if (!check_first_record(line.text, error))
                break;
            detect_variant(metadata, line);
            has_variant = true;
        }
        if (line.length >= strlen(item_prefix) && g_str_has_prefix(line.text, item_prefix) &&
            !add_item_name(
                metadata,
                (Cell){line.text + strlen(item_prefix), line.length - strlen(item_prefix)}, budget,
                error))
            break;
    }
    line_reader_add_error_location(&reader, error);
    return nullptr;
}

void spmf_metadata_free(SpmfMetadata *metadata)
{
    if (metadata == nullptr)
        return;
    dictionary_free(metadata->ids);
    dictionary_free(metadata->names);
    budget_free(metadata->name_indexes);
    g_free(metadata);
}

SpmfVariant spmf_metadata_get_variant(const SpmfMetadata *metadata)
{
    return metadata->variant;
}

uint32_t spmf_metadata_get_name_count(const SpmfMetadata *metadata)
{
    return dictionary_get_size(metadata->ids);
}

bool spmf_metadata_has_event_times(const SpmfMetadata *metadata)
{
    return metadata->has_event_times;
}

static bool report_token_error(const char *cause, Cell token, GError **error)
{
    error_set(error, ERROR_BAD_DATA, "%s", cause);
    return error_append_cell(error, "value", token);
}

static bool check_utility(Cell utility, GError **error)
{
    return is_decimal_number(utility) ||
           report_token_error("a utility must be a decimal number", utility, error);
}

static bool add_item(RecordParser *parser, Cell id, Cell utility, GError **error)
{
    const SpmfMetadata *metadata = parser->metadata;
    if (id.length == 0 || id.text[0] == '-' || memchr(id.text, ':', id.length) != nullptr)
        return report_token_error(
            "an SPMF item must not be empty or negative or contain a colon, and every line "
            "must have the same format as the first record",
            id, error);
    if (parser->n_items == parser->items_capacity &&
        !budget_grow(parser->budget, &parser->items, &parser->items_capacity, parser->n_items + 1,
                     sizeof *parser->items))
        return budget_check(parser->budget, error);
    uint32_t id_index = metadata->name_indexes != nullptr
                            ? dictionary_find(metadata->ids, id.text, id.length)
                            : DICTIONARY_NONE;
    Cell name = id_index == DICTIONARY_NONE
                    ? id
                    : cell_from_string(
                          dictionary_get_text(metadata->names, metadata->name_indexes[id_index]));
    parser->items[parser->n_items++] = (SpmfItem){name, utility};
    return true;
}

static bool set_event_timestamp(RecordParser *parser, Cell timestamp, GError **error)
{
    parser->open_event.has_timestamp = true;
    return cell_parse_unsigned(timestamp, &parser->open_event.timestamp) ||
           report_token_error("a timestamp must be a non-negative integer of up to 18 digits",
                              timestamp, error);
}

/* Closes the open event. An event without items is dropped. */
static bool end_event(RecordParser *parser, GError **error)
{
    SpmfEvent event = parser->open_event;
    event.n_items = parser->n_items - event.first_item;
    parser->open_event = (SpmfEvent){.first_item = parser->n_items};
    if (parser->n_events == parser->events_capacity &&
        !budget_grow(parser->budget, &parser->events, &parser->events_capacity,
                     parser->n_events + 1, sizeof event))
        return budget_check(parser->budget, error);
    parser->events[parser->n_events] = event;
    parser->n_events += event.n_items > 0;
    return true;
}

static bool parse_transaction(RecordParser *parser, Cell line, GError **error)
{
    Cell item_list = pop_field(&line, '|');
    while (item_list.length > 0) {
        if (!add_item(parser, cell_pop_token(&item_list), (Cell){}, error))
            return false;
    }
    return (line.length == 0 || set_event_timestamp(parser, line, error)) &&
           end_event(parser, error);
}

static bool parse_utility_transaction(RecordParser *parser, Cell line, GError **error)
{
    Cell item_list = pop_field(&line, ':');
    parser->total_utility = pop_field(&line, ':');
    Cell utility_list = pop_field(&line, ':');
    while (item_list.length > 0 && utility_list.length > 0) {
        Cell utility = cell_pop_token(&utility_list);
        if (!add_item(parser, cell_pop_token(&item_list), utility, error) ||
            !check_utility(utility, error))
            return false;
    }
    if (item_list.length > 0 || utility_list.length > 0)
        return error_set(error, ERROR_BAD_DATA,
                         "the line must have the form ITEMS:TOTAL:UTILITIES, with one utility for "
                         "each item");
    return check_utility(parser->total_utility, error) &&
           (line.length == 0 || set_event_timestamp(parser, line, error)) &&
           end_event(parser, error);
}

/* Parses a `token` of a sequence that is a timestamp, an item, or an item with its utility. */
static bool parse_event_token(RecordParser *parser, Cell token, GError **error)
{
    char last_character = token.text[token.length - 1];
    if (token.text[0] == '<' && last_character == '>')
        return set_event_timestamp(parser, (Cell){token.text + 1, token.length - 2}, error);
    if (last_character != ']')
        return add_item(parser, token, (Cell){}, error);
    Cell utility = {token.text, token.length - 1};
    Cell id = pop_field(&utility, '[');
    return check_utility(utility, error) && add_item(parser, id, utility, error);
}

/* Parses `trailer`, the text after the -2 of a sequence. */
static bool parse_sequence_trailer(RecordParser *parser, Cell trailer, GError **error)
{
    Cell total_utility = trailer;
    if (trailer.length == 0)
        return true;
    if (!cell_matches_keyword(pop_field(&total_utility, ':'),
                              (const char *[]){"SUtility", nullptr}))
        return report_token_error("only SUtility:TOTAL may follow the -2 that ends a sequence",
                                  trailer, error);
    parser->total_utility = cell_trim(total_utility);
    return check_utility(parser->total_utility, error);
}

static bool parse_sequence(RecordParser *parser, Cell line, GError **error)
{
    bool is_event_open = false;
    while (line.length > 0) {
        Cell token = cell_pop_token(&line);
        if (cell_equal(token, cell_from_string("-2")))
            return end_event(parser, error) && parse_sequence_trailer(parser, line, error);
        is_event_open = !cell_equal(token, cell_from_string("-1"));
        if (!(is_event_open ? parse_event_token(parser, token, error) : end_event(parser, error)))
            return false;
    }
    return !(is_event_open || parser->metadata->has_sequence_terminator) ||
           error_set(error, ERROR_BAD_DATA,
                     "the sequence does not end with \"-1 -2\"; the line may be truncated");
}

/*
 * Converts `line`, whose tokens must be separated by single spaces, to the `numbers` of
 * SpmfNumbers. Returns their count, or zero if the line requires parse_sequence().
 */
static size_t parse_numbers(Cell line, uint32_t *numbers)
{
    static constexpr char terminator[] = " -1 -2";
    constexpr size_t terminator_length = sizeof terminator - 1;
    if (line.length <= terminator_length ||
        memcmp(line.text + line.length - terminator_length, terminator, terminator_length) != 0)
        return 0;
    const char *end = line.text + line.length - strlen("-2");
    size_t length = 0;
    for (const char *cursor = line.text; cursor < end;) {
        const char *start = cursor;
        uint32_t number = 0;
        for (; (unsigned)(*cursor - '0') <= 9 && number < SPMF_NUMBER_LIMIT; cursor++)
            number = number * 10 + (uint32_t)(*cursor - '0');
        if (cursor == start || *cursor != ' ' || number >= SPMF_NUMBER_LIMIT ||
            (*start == '0' && cursor - start > 1))
            return 0;
        numbers[length++] = number;
        /* The terminator leaves at least two bytes of `line` after each space. */
        if (*++cursor == '-' && cursor[1] == '1' && cursor[2] == ' ') {
            numbers[length++] = SPMF_EVENT_END;
            cursor += strlen("-1 ");
        }
    }
    return length;
}

/*
 * Appends to `numbers` the space-separated numbers at `*cursor`, which must be below `limit` and
 * have no leading zeros. Advances `*cursor` past them, and returns their count or zero on failure.
 */
static inline size_t parse_number_list(const char **cursor, const char *end, uint32_t limit,
                                       uint32_t *numbers)
{
    size_t length = 0;
    for (const char *text = *cursor;; text++) {
        const char *start = text;
        uint64_t number = 0;
        for (; text < end && (unsigned)(*text - '0') <= 9 && number < limit; text++)
            number = number * 10 + (uint64_t)(*text - '0');
        if (text == start || number >= limit || (*start == '0' && text - start > 1))
            return 0;
        numbers[length++] = (uint32_t)number;
        if (text == end || *text != ' ') {
            *cursor = text;
            return length;
        }
    }
}

/*
 * Parses a utility transaction of nonnegative integers into `numbers`: the items, the total and the
 * utilities. Returns the number of items, or zero if `line` requires the general parser.
 */
static size_t parse_utility_numbers(Cell line, uint32_t *numbers)
{
    const char *cursor = line.text;
    const char *end = line.text + line.length;
    size_t length = parse_number_list(&cursor, end, SPMF_NUMBER_LIMIT, numbers);
    return length > 0 && cursor < end && *cursor++ == ':' &&
                   parse_number_list(&cursor, end, UINT32_MAX, numbers + length) == 1 &&
                   cursor < end && *cursor++ == ':' &&
                   parse_number_list(&cursor, end, UINT32_MAX, numbers + length + 1) == length &&
                   cursor == end
               ? length
               : 0;
}

static bool scan_record(RecordParser *parser, const SpmfScan *scan, Cell line, uint64_t line_offset,
                        GError **error)
{
    static bool (*const parse_functions[])(RecordParser *, Cell, GError **) = {
        [SPMF_TRANSACTIONS] = parse_transaction,
        [SPMF_UTILITY_TRANSACTIONS] = parse_utility_transaction,
        [SPMF_SEQUENCES] = parse_sequence,
    };
    if (scan->handle_numbers != nullptr && scan->metadata->name_indexes == nullptr) {
        if (line.length / 2 >= parser->numbers_capacity &&
            !budget_grow(parser->budget, &parser->numbers, &parser->numbers_capacity,
                         line.length / 2 + 1, sizeof *parser->numbers))
            return budget_check(parser->budget, error);
        SpmfNumbers record = {.numbers = parser->numbers, .line_offset = line_offset};
        if (scan->metadata->variant == SPMF_SEQUENCES) {
            record.length = parse_numbers(line, parser->numbers);
        } else {
            record.length = parse_utility_numbers(line, parser->numbers);
            record.utilities = parser->numbers + record.length + 1;
        }
        if (record.length > 0)
            return scan->handle_numbers(scan->context, &record, error);
    }
    parser->n_items = parser->n_events = 0;
    parser->open_event = (SpmfEvent){};
    parser->total_utility = (Cell){};
    return parse_functions[scan->metadata->variant](parser, line, error) &&
           scan->handler(scan->context,
                         &(SpmfRecord){parser->items, parser->n_items, parser->events,
                                       parser->n_events, parser->total_utility, line_offset},
                         error);
}

bool spmf_records_scan(const SpmfScan *scan, GError **error)
{
    g_auto(LineReader) reader =
        line_reader_from_range(scan->file, scan->begin, scan->end, scan->budget);
    RecordParser parser = {.metadata = scan->metadata, .budget = scan->budget};
    Cell line;
    bool ok = line_reader_read_line(&reader, &line, error);
    while (ok && line.text != nullptr) {
        line = cell_trim(line);
        ok = (!is_record_line(line) ||
              scan_record(&parser, scan, line, reader.line_offset, error)) &&
             line_reader_read_line(&reader, &line, error);
    }
    budget_free(parser.items);
    budget_free(parser.events);
    budget_free(parser.numbers);
    return ok || line_reader_add_error_location(&reader, error);
}
