/*
 * Each part is parsed as the file's prefix up to the first transaction, followed by the part
 * itself. Split points are found by text search, so each is verified: a marker inserted there must
 * be parsed as markup directly inside the root element.
 */
#include "xml/transactions.h"

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/item.h"
#include "xml/push_parser.h"
#include "xml/transactions_fast_path.h"

enum {
    MAX_DEPTH = 100,
    MAX_TEXT_BYTES = 16 * ITEM_MAX_BYTES,
    SPLIT_SEARCH_BYTES = 256 << 10,
    MIN_PROGRESS_BYTES = 4096,
    N_KNOWN_NAMES = 4,
    UNPARTITIONED = 0, /* The `n_parts` value that reads the file without splitting. */

};

typedef enum { ELEMENT_OTHER, ELEMENT_TRANSACTION, ELEMENT_ITEMS, ELEMENT_ITEM } ElementKind;

typedef struct {
    PushParser parser;
    TransactionNames names;
    TransactionSink *sink;
    /* Cached names, indexed by ElementKind. libxml2 interns names, so they are compared by pointer.
     */
    const char *known_names[N_KNOWN_NAMES];
    /* The open elements, indexed by depth. The root has depth 1. */
    ElementKind open_elements[MAX_DEPTH + 1];
    unsigned depth;
    bool in_transaction;
    bool has_attributes; /* True if the most recent element has attributes. */
    /* True if no element has started or ended since the current element started. */
    bool is_leaf;
    bool has_seen_transaction, has_seen_item, has_seen_unknown_element;
    char *split_marker;
    bool has_seen_split_marker;
    size_t text_bytes;
    char text[MAX_TEXT_BYTES];
} TransactionReader;

static bool are_names_equal(const char *a, const char *b)
{
    if (g_ascii_strcasecmp(a, b) == 0 || g_str_is_ascii(a))
        return g_ascii_strcasecmp(a, b) == 0;
    g_autofree char *left_folded = g_utf8_casefold(a, -1);
    g_autofree char *right_folded = g_utf8_casefold(b, -1);
    return strcmp(left_folded, right_folded) == 0;
}

static ElementKind classify_element(TransactionReader *reader, const char *name)
{
    for (ElementKind element = ELEMENT_ITEM; element > ELEMENT_OTHER; element--) {
        if (reader->known_names[element] == name)
            return element;
    }
    ElementKind element = ELEMENT_OTHER;
    if (are_names_equal(name, reader->names.item))
        element = ELEMENT_ITEM;
    else if (are_names_equal(name, reader->names.transaction))
        element = ELEMENT_TRANSACTION;
    else if (are_names_equal(name, "items"))
        element = ELEMENT_ITEMS;
    reader->known_names[element] = name;
    return element;
}

static void emit_item(TransactionReader *reader, const char *text, size_t length)
{
    GError *error = nullptr;
    if (!reader->sink->on_item(reader->sink->context, text, length, &error))
        push_parser_fail(&reader->parser, error);
}

/*
 * Returns an error message if `element` is not allowed at the current position, and nullptr
 * otherwise.
 */
static const char *check_nesting(const TransactionReader *reader, ElementKind element)
{
    if (reader->depth == MAX_DEPTH)
        return "element nesting exceeds the limit of 100";
    if (reader->open_elements[reader->depth] == ELEMENT_ITEM &&
        reader->names.item_attribute == nullptr)
        return "an item contains another element; set --item-element to the element that contains "
               "its name";
    if (element == ELEMENT_TRANSACTION && reader->in_transaction)
        return "nested transaction elements are not allowed";
    if (element == ELEMENT_ITEM && !reader->in_transaction)
        return "an item is outside any transaction; if transactions use another element name, set "
               "--transaction-element";
    return nullptr;
}

static void on_start(void *context, const Tag *tag)
{
    TransactionReader *reader = context;
    ElementKind element = classify_element(reader, tag->name);
    const char *message = check_nesting(reader, element);
    if (message != nullptr) {
        push_parser_reject(&reader->parser, message, "element", tag->name);
        return;
    }
    reader->open_elements[++reader->depth] = element;
    reader->in_transaction |= element == ELEMENT_TRANSACTION;
    reader->has_attributes = tag->n_attributes > 0;
    reader->is_leaf = true;
    reader->text_bytes = 0;
    GError *error = nullptr;
    if (element == ELEMENT_TRANSACTION && reader->has_attributes &&
        reader->sink->on_attributes != nullptr &&
        !reader->sink->on_attributes(reader->sink->context, tag, &error))
        push_parser_fail(&reader->parser, error);
    if (element != ELEMENT_ITEM || reader->names.item_attribute == nullptr)
        return;
    Cell value = tag_get_value(tag, reader->names.item_attribute);
    if (value.text != nullptr)
        emit_item(reader, value.text, value.length);
    else
        push_parser_reject(&reader->parser,
                           "an item is missing the attribute specified by item-attribute", nullptr,
                           nullptr);
}

static void on_end(void *context, [[maybe_unused]] const char *name)
{
    TransactionReader *reader = context;
    ElementKind element = reader->open_elements[reader->depth--];
    GError *error = nullptr;
    if (element == ELEMENT_ITEM) {
        reader->has_seen_item = true;
        if (reader->text_bytes > 0)
            emit_item(reader, reader->text, reader->text_bytes);
        else if (reader->has_attributes && reader->names.item_attribute == nullptr)
            push_parser_reject(&reader->parser,
                               "an item has attributes but no text; set --item-attribute", nullptr,
                               nullptr);
    } else if (element == ELEMENT_TRANSACTION) {
        reader->in_transaction = false;
        reader->has_seen_transaction = true;
        if (!reader->sink->on_transaction_end(reader->sink->context, &error))
            push_parser_fail(&reader->parser, error);
    } else if (element == ELEMENT_OTHER && reader->is_leaf && reader->depth > 0) {
        reader->sink->n_other_elements++;
        reader->has_seen_unknown_element |= reader->in_transaction;
    }
    reader->is_leaf = false;
}

static void on_text(void *context, Cell text)
{
    TransactionReader *reader = context;
    ElementKind element = reader->open_elements[reader->depth];
    if (element == ELEMENT_ITEM) {
        if (reader->names.item_attribute != nullptr)
            return;
        if (reader->text_bytes + text.length > MAX_TEXT_BYTES) {
            push_parser_reject(&reader->parser, "an item exceeds the limit of 4096 bytes", nullptr,
                               nullptr);
            return;
        }
        memcpy(reader->text + reader->text_bytes, text.text, text.length);
        reader->text_bytes += text.length;
    } else if (element != ELEMENT_OTHER || reader->depth == 1) {
        size_t position = 0;
        while (position < text.length && (uint8_t)text.text[position] <= ' ')
            position++;
        if (position < text.length)
            push_parser_reject(&reader->parser,
                               "unexpected text outside any item; enclose each item in an element",
                               nullptr, nullptr);
    }
}

static void on_instruction(void *context, const char *target)
{
    TransactionReader *reader = context;
    reader->has_seen_split_marker |= strcmp(target, reader->split_marker) == 0;
}

/*
 * Returns the first offset at or after `start_offset` whose text resembles a transaction's start
 * tag, or the end of the file.
 */
static uint64_t find_split_point(const TextFile *file, const char *name, uint64_t start_offset)
{
    g_autoptr(GString) text = text_file_peek(file, start_offset, SPLIT_SEARCH_BYTES, nullptr);
    for (const char *tag = text != nullptr ? strchr(text->str, '<') : nullptr; tag != nullptr;
         tag = strchr(tag + 1, '<')) {
        const char *local_name = tag + 1;
        size_t length = strcspn(local_name, " \t\r\n/<>:");
        if (local_name[length] == ':') {
            local_name += length + 1;
            length = strcspn(local_name, " \t\r\n/<>:");
        }
        if (length == strlen(name) && g_ascii_strncasecmp(local_name, name, length) == 0)
            return start_offset + (uint64_t)(tag - text->str);
    }
    return file->end;
}

static bool check_split_point(TransactionReader *reader)
{
    g_autofree char *processing_instruction = g_strdup_printf("<?%s?>", reader->split_marker);
    reader->has_seen_split_marker = false;
    if (push_parser_feed_bytes(&reader->parser, processing_instruction,
                               strlen(processing_instruction)) &&
        (!reader->has_seen_split_marker || reader->depth != 1 || reader->in_transaction))
        push_parser_reject(&reader->parser, "the file cannot be split at this offset", nullptr,
                           nullptr);
    return reader->parser.error == nullptr;
}

/*
 * Fails if `reader` found only unrecognized elements, which means that the configured element names
 * are incorrect or that this part of the file contains no transaction or item.
 */
static bool check_element_names(const TransactionReader *reader, GError **error)
{
    const char *name = reader->parser.file->name;
    if (!reader->has_seen_transaction && reader->sink->n_other_elements > 0)
        return error_set(error, ERROR_BAD_DATA,
                         "%s has no <%s> element; set --transaction-element and --item-element",
                         name, reader->names.transaction);
    if (!reader->has_seen_item && reader->has_seen_unknown_element)
        return error_set(error, ERROR_BAD_DATA, "%s has no <%s> element; set --item-element", name,
                         reader->names.item);
    return true;
}

/*
 * Returns the offset at which the document starts. Blank lines before the XML declaration are a
 * common error and are tolerated.
 */
static uint64_t skip_blank_lines(PushParser *parser)
{
    const TextFile *file = parser->file;
    g_autoptr(GString) prefix = text_file_peek(file, file->begin, ITEM_MAX_BYTES, nullptr);
    size_t length =
        prefix != nullptr && parser->context != nullptr ? strspn(prefix->str, " \t\r\n") : 0;
    for (size_t i = 0; i < length; i++)
        parser->context->input->line += prefix->str[i] == '\n';
    return file->begin + length;
}

/*
 * Parses the range between two split points, using the fast path instead of libxml2 where possible.
 */
static bool feed_range(TransactionReader *reader, uint64_t begin, uint64_t end)
{
    PushParser *parser = &reader->parser;
    const TextFile *file = parser->file;
    bool is_utf8 = parser->context->input->buf->encoder == nullptr;
    while (begin < end) {
        uint64_t start_offset = begin;
        if (is_utf8 &&
            !transactions_fast_path_read(file, &reader->names, &begin, end, reader->sink,
                                         &reader->has_seen_item, parser->budget, &parser->error))
            return false;
        reader->has_seen_transaction |= begin > start_offset;
        /*
         * If the fast path consumed few bytes, pass a larger range to libxml2 before trying the
         * fast path again.
         */
        uint64_t step_bytes = begin - start_offset < MIN_PROGRESS_BYTES ? 16 * SPLIT_SEARCH_BYTES
                                                                        : MIN_PROGRESS_BYTES;
        uint64_t next_offset =
            begin + step_bytes < end
                ? find_split_point(file, reader->names.transaction, begin + step_bytes)
                : end;
        next_offset = MIN(next_offset, end);
        if (!push_parser_feed(parser, begin, next_offset) ||
            (next_offset < file->end && !check_split_point(reader)))
            return false;
        begin = next_offset;
    }
    return true;
}

static bool feed_part(TransactionReader *reader, uint64_t start, size_t index, size_t n_parts)
{
    PushParser *parser = &reader->parser;
    const TextFile *file = parser->file;
    const char *name = reader->names.transaction;
    uint64_t first_transaction_offset = find_split_point(file, name, start);
    if (!push_parser_feed(parser, start, first_transaction_offset) || !check_split_point(reader))
        return false;
    uint64_t part_bytes = (file->end - first_transaction_offset) / n_parts;
    uint64_t begin = find_split_point(file, name, first_transaction_offset + part_bytes * index);
    uint64_t end =
        index + 1 < n_parts
            ? find_split_point(file, name, first_transaction_offset + part_bytes * (index + 1))
            : file->end;
    if (reader->has_seen_transaction || (end == file->end) != (index + 1 == n_parts)) {
        push_parser_reject(parser, "the file cannot be split at this offset", nullptr, nullptr);
        return false;
    }
    if (index > 0)
        reader->sink->n_other_elements = 0;
    return feed_range(reader, begin, end) && (end < file->end || push_parser_finish(parser));
}

bool transactions_read_part(const TextFile *file, const TransactionNames *names, size_t index,
                            size_t n_parts, TransactionSink *sink, Budget *budget, GError **error)
{
    g_autofree TransactionReader *reader = g_new0(TransactionReader, 1);
    g_autofree char *split_marker = g_strdup_printf("cut-%08x%08x", g_random_int(), g_random_int());
    reader->names =
        (TransactionNames){names->transaction != nullptr ? names->transaction : "transaction",
                           names->item != nullptr ? names->item : "item", names->item_attribute};
    reader->sink = sink;
    reader->split_marker = split_marker;
    push_parser_init(&reader->parser, (PushHandlers){on_start, on_end, on_text, on_instruction},
                     file, budget);
    uint64_t start = skip_blank_lines(&reader->parser);
    bool ok = n_parts == UNPARTITIONED ? push_parser_feed(&reader->parser, start, file->end) &&
                                             push_parser_finish(&reader->parser)
                                       : feed_part(reader, start, index, n_parts);
    ok = ok && check_element_names(reader, &reader->parser.error);
    if (!ok)
        g_propagate_error(error, g_steal_pointer(&reader->parser.error));
    push_parser_clear(&reader->parser);
    return ok;
}

bool transactions_read(const TextFile *file, const TransactionNames *names, TransactionSink *sink,
                       Budget *budget, GError **error)
{
    return transactions_read_part(file, names, 0, UNPARTITIONED, sink, budget, error);
}
