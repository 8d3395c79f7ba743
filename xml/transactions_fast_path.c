#include "xml/transactions_fast_path.h"

#include "common/base/out_of_memory.h"
#include "common/text/rows.h"

enum { MAX_ITEMS = TEXT_FILE_CHUNK_BYTES / (sizeof "<i></i>" - 1) + 1, MAX_TAG_BYTES = 32 };

/*
 * A tag's bytes and a byte mask, for comparison in 64-bit words. The mask is zero past the end of
 * the tag.
 */
typedef struct {
    uint64_t words[MAX_TAG_BYTES / sizeof(uint64_t)], masks[MAX_TAG_BYTES / sizeof(uint64_t)];
    size_t length;
} TagPattern;

typedef struct {
    TagPattern transaction_start_tag, id_attribute, transaction_end_tag, items_start_tag,
        items_end_tag, item_start_tag, item_end_tag;
    Cell items[MAX_ITEMS];
    size_t n_items;
    /*
     * The current chunk of the file, followed by NUL padding so that tag comparisons can read past
     * the end of the text.
     */
    char chunk[TEXT_FILE_CHUNK_BYTES + 2 * MAX_TAG_BYTES];
} TransactionScanner;

static bool init_tag_pattern(TagPattern *tag, const char *prefix, const char *name,
                             const char *suffix)
{
    g_autofree char *text = g_strconcat(prefix, name, suffix, nullptr);
    *tag = (TagPattern){.length = strlen(text)};
    if (tag->length > MAX_TAG_BYTES)
        return false;
    memcpy(tag->words, text, tag->length);
    memset(tag->masks, 0xff, tag->length);
    return true;
}

static inline bool accept_tag(const char **cursor, const TagPattern *tag)
{
    uint64_t difference = 0;
    for (size_t i = 0; i * sizeof(uint64_t) < tag->length; i++) {
        uint64_t word = 0;
        memcpy(&word, *cursor + i * sizeof word, sizeof word);
        difference |= (word & tag->masks[i]) ^ tag->words[i];
    }
    *cursor += difference == 0 ? tag->length : 0;
    return difference == 0;
}

static inline const char *skip_whitespace(const char *cursor)
{
    while (*cursor == ' ' || *cursor == '\n' || *cursor == '\t' || *cursor == '\r')
        cursor++;
    return cursor;
}

/*
 * Returns whether `byte` can appear in item text without XML processing. '>' is excluded because it
 * could complete "]]>", which XML forbids. The sink validates UTF-8.
 */
static inline bool is_literal_byte(char byte)
{
    return (unsigned char)byte >= ' ' && byte != '<' && byte != '>' && byte != '&';
}

/* Returns the end of the transaction at `cursor`, or nullptr if the fast path cannot parse it. */
static const char *scan_transaction(TransactionScanner *scanner, const char *cursor)
{
    scanner->n_items = 0;
    cursor = skip_whitespace(cursor);
    if (!accept_tag(&cursor, &scanner->transaction_start_tag))
        return nullptr;
    if (accept_tag(&cursor, &scanner->id_attribute)) {
        while (g_ascii_isprint(*cursor) && is_literal_byte(*cursor) && *cursor != '"')
            cursor++;
        if (*cursor++ != '"')
            return nullptr;
    }
    if (*cursor++ != '>')
        return nullptr;
    cursor = skip_whitespace(cursor);
    bool has_items_element = accept_tag(&cursor, &scanner->items_start_tag);
    for (cursor = skip_whitespace(cursor); accept_tag(&cursor, &scanner->item_start_tag);
         cursor = skip_whitespace(cursor)) {
        const char *text = cursor;
        while (is_literal_byte(*cursor))
            cursor++;
        scanner->items[scanner->n_items++] = (Cell){text, (size_t)(cursor - text)};
        if (!accept_tag(&cursor, &scanner->item_end_tag))
            return nullptr;
    }
    if (has_items_element && !accept_tag(&cursor, &scanner->items_end_tag))
        return nullptr;
    cursor = skip_whitespace(cursor);
    return accept_tag(&cursor, &scanner->transaction_end_tag) ? cursor : nullptr;
}

static bool init_tag_patterns(TransactionScanner *scanner, const TransactionNames *names)
{
    return names->item_attribute == nullptr && g_ascii_strcasecmp(names->item, "items") != 0 &&
           g_ascii_strcasecmp(names->transaction, "items") != 0 &&
           g_ascii_strcasecmp(names->item, names->transaction) != 0 &&
           init_tag_pattern(&scanner->transaction_start_tag, "<", names->transaction, "") &&
           init_tag_pattern(&scanner->id_attribute, " ", "id", "=\"") &&
           init_tag_pattern(&scanner->transaction_end_tag, "</", names->transaction, ">") &&
           init_tag_pattern(&scanner->items_start_tag, "<", "items", ">") &&
           init_tag_pattern(&scanner->items_end_tag, "</", "items", ">") &&
           init_tag_pattern(&scanner->item_start_tag, "<", names->item, ">") &&
           init_tag_pattern(&scanner->item_end_tag, "</", names->item, ">");
}

bool transactions_fast_path_read(const TextFile *file, const TransactionNames *names,
                                 uint64_t *offset, uint64_t end, const TransactionSink *sink,
                                 bool *saw_item, Budget *budget, GError **error)
{
    g_autofree TransactionScanner *scanner = g_try_new(TransactionScanner, 1);
    if (scanner == nullptr)
        return out_of_memory_report(error, "reading the file");
    for (bool has_progress = init_tag_patterns(scanner, names); has_progress;) {
        size_t size = MIN(TEXT_FILE_CHUNK_BYTES, end - *offset);
        if (!budget_check(budget, error) ||
            !text_file_read(file, *offset, scanner->chunk, size, error))
            return false;
        memset(scanner->chunk + size, 0, sizeof scanner->chunk - TEXT_FILE_CHUNK_BYTES);
        const char *consumed_end = scanner->chunk;
        for (const char *transaction_end = nullptr;
             (transaction_end = scan_transaction(scanner, consumed_end)) != nullptr;
             consumed_end = transaction_end) {
            for (size_t i = 0; i < scanner->n_items; i++) {
                if (!sink->on_item(sink->context, scanner->items[i].text, scanner->items[i].length,
                                   error))
                    return false;
            }
            *saw_item |= scanner->n_items > 0;
            if (!sink->on_transaction_end(sink->context, error))
                return false;
        }
        has_progress = consumed_end > scanner->chunk;
        *offset += (uint64_t)(consumed_end - scanner->chunk);
    }
    return true;
}
