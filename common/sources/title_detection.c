#include "common/sources/title_detection.h"

#include <math.h>

#include "common/base/error.h"
#include "common/sources/reading_choices.h"

enum {
    MIN_BASKETS_AFTER_TITLE = 3,
    MIN_BASKETS_AFTER_BLANK_LINE = 10,
    MIN_SENTENCE_WORDS = 3,
    MAX_TITLE_LINES = 5,
    HEAD_BYTES = 4096
};

static const char digits[] = "0123456789";

static bool is_number(const char *item)
{
    return item[strspn(item, digits)] == '\0';
}

static uint32_t count_non_numeric_items(const Dictionary *items)
{
    uint32_t n_non_numeric_items = 0;
    for (uint32_t id = 0; id < dictionary_get_size(items); id++)
        n_non_numeric_items += !is_number(dictionary_get_text(items, id));
    return n_non_numeric_items;
}

/*
 * Returns the number of lines before the only run of blank lines near the start of `file`, or zero
 * if there is not exactly one run. A line of only delimiters, as spreadsheets write, is blank.
 */
static size_t count_lines_before_blank_line(const TextFile *file, uint64_t begin)
{
    g_autoptr(GString) head =
        file != nullptr ? text_file_peek(file, begin, HEAD_BYTES, nullptr) : nullptr;
    if (head == nullptr)
        return 0;
    g_string_replace(head, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit_set(g_strstrip(head->str), "\r\n", -1);
    size_t n_blank_lines = 0;
    size_t first_blank_line = 0;
    for (size_t i = 0; lines[i] != nullptr; i++) {
        if (lines[i][strspn(lines[i], " \t,;|")] != '\0')
            continue;
        first_blank_line = n_blank_lines == 0 ? i : first_blank_line;
        if (i != first_blank_line + n_blank_lines++)
            return 0;
    }
    return first_blank_line;
}

/* Returns the number of leading baskets that precede a blank line and share no item with others. */
static size_t count_isolated_baskets(const Snapshot *snapshot, const TextFile *file, uint64_t begin,
                                     const SourceSpec *spec)
{
    const SnapshotPart *part = &snapshot->parts[0];
    size_t count = count_lines_before_blank_line(file, begin);
    if (count > (source_spec_uses_legacy_rules(spec) ? 1 : MAX_TITLE_LINES) ||
        count > part->segment->n_baskets ||
        snapshot->n_baskets < count + MIN_BASKETS_AFTER_BLANK_LINE)
        return 0;
    for (uint32_t i = 0; i < part->segment->starts[count]; i++) {
        if (snapshot->item_counts[part->items[part->segment->entries[i]]] > 1)
            return 0;
    }
    return count;
}

static bool may_start_with_title(const Snapshot *snapshot, const SourceSpec *spec)
{
    return g_strcmp0(source_option_get_string(spec, SETTING_HEADER), "no") != 0 &&
           snapshot->n_parts > 0 && snapshot->parts[0].segment->n_baskets > 0;
}

size_t title_detection_count_lines(Snapshot *snapshot, const TextFile *file, uint64_t begin,
                                   const SourceSpec *spec)
{
    if (!may_start_with_title(snapshot, spec))
        return 0;
    const SnapshotPart *part = &snapshot->parts[0];
    uint32_t first_basket_length = part->segment->starts[1];
    /* Number of items of the first basket that occur in no other basket. */
    uint32_t n_unique_items = 0;
    uint32_t n_unique_non_numeric = 0;
    bool has_text_token = false;
    bool has_multiple_tokens = first_basket_length > 1;
    for (uint32_t i = 0; i < first_basket_length; i++) {
        uint32_t id = part->items[part->segment->entries[i]];
        const char *item = dictionary_get_text(snapshot->items, id);
        if (snapshot->item_counts[id] > 1)
            continue;
        n_unique_items++;
        n_unique_non_numeric += !is_number(item);
        has_text_token |= strpbrk(item, digits) == nullptr || strchr(item, ' ') != nullptr;
        has_multiple_tokens |= strchr(item, ' ') != nullptr;
    }
    bool is_before_numeric_rows = has_text_token && snapshot->n_baskets > MIN_BASKETS_AFTER_TITLE &&
                                  count_non_numeric_items(snapshot->items) == n_unique_non_numeric;
    size_t n_isolated_lines = has_text_token && has_multiple_tokens
                                  ? count_isolated_baskets(snapshot, file, begin, spec)
                                  : 0;
    if ((is_before_numeric_rows || n_isolated_lines > 0) &&
        2 * n_unique_items >= first_basket_length &&
        source_option_get_string(spec, SETTING_CODE_MAP) == nullptr)
        return MAX(n_isolated_lines, 1);
    bool has_repeated_items = snapshot->n_entries > dictionary_get_size(snapshot->items);
    if (is_before_numeric_rows || (n_unique_non_numeric > 0 && has_repeated_items &&
                                   2 * n_unique_items > first_basket_length))
        g_ptr_array_add(
            snapshot->notes,
            g_strdup("the first line was read as a basket, although it differs from the other "
                     "lines; if it is a title or a header, start it with \"# \""));
    return 0;
}

/* Features of a set of distinct items. */
typedef struct {
    uint32_t singleton_count;  /* The number of items that occur in only one basket. */
    uint32_t upper_case_count; /* The number of items that contain an upper-case letter. */
    size_t word_count, max_item_word_count;
} ItemStyle;

static void add_item_style(ItemStyle *style, const Snapshot *snapshot, uint32_t id)
{
    const char *item = dictionary_get_text(snapshot->items, id);
    size_t word_count = 1;
    for (const char *space = item; (space = strchr(space, ' ')) != nullptr; space++)
        word_count++;
    style->singleton_count += snapshot->item_counts[id] == 1;
    style->upper_case_count += strpbrk(item, G_CSET_A_2_Z) != nullptr;
    style->word_count += word_count;
    style->max_item_word_count = MAX(style->max_item_word_count, word_count);
}

/* Returns whether `item` is a capitalized word whose lower-case form is no item of `snapshot`. */
static bool is_capitalized(const Snapshot *snapshot, const char *item)
{
    g_autofree char *lower_case_item = g_ascii_strdown(item, -1);
    return g_ascii_isupper(item[0]) && g_ascii_islower(item[1]) &&
           dictionary_find(snapshot->items, lower_case_item, strlen(item)) == DICTIONARY_NONE;
}

/*
 * Returns whether `unique_items`, the items that only the first basket contains, differ from all
 * other items in vocabulary, capitalization, length or rarity.
 */
static bool has_title_style(const Snapshot *snapshot, const GArray *unique_items,
                            bool is_space_separated)
{
    constexpr double MAX_COINCIDENCE_PROBABILITY = 0.02;
    static const char title_pattern[] =
        "\\b(sales|report|export(ed)?|generated|transactions|baskets|orders|purchases|dataset|"
        "confidential)\\b|:$|\\b(19|20)\\d\\d-\\d\\d-\\d\\d\\b";
    ItemStyle title_style = {};
    bool has_title_word = false;
    bool has_capitalized_word = false;
    g_autoptr(GHashTable) title_ids = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GRegex) title_regex = g_regex_new(title_pattern, G_REGEX_CASELESS, 0, nullptr);
    for (guint i = 0; i < unique_items->len; i++) {
        uint32_t id = g_array_index(unique_items, uint32_t, i);
        const char *item = dictionary_get_text(snapshot->items, id);
        g_hash_table_add(title_ids, GUINT_TO_POINTER(id));
        add_item_style(&title_style, snapshot, id);
        has_title_word |= g_regex_match(title_regex, item, 0, nullptr);
        has_capitalized_word |= is_capitalized(snapshot, item);
    }
    ItemStyle other_style = {};
    for (uint32_t id = 0; id < dictionary_get_size(snapshot->items); id++) {
        if (snapshot->item_counts[id] > 1 ||
            !g_hash_table_contains(title_ids, GUINT_TO_POINTER(id)))
            add_item_style(&other_style, snapshot, id);
    }
    if (has_title_word ||
        (has_capitalized_word && other_style.upper_case_count == 0 &&
         (title_style.word_count > 1 || snapshot->n_baskets > MIN_BASKETS_AFTER_BLANK_LINE)))
        return true;
    if (!is_space_separated)
        return snapshot->n_baskets > MIN_BASKETS_AFTER_BLANK_LINE &&
               title_style.max_item_word_count >=
                   MAX(MIN_SENTENCE_WORDS, other_style.max_item_word_count + 1);
    /* This is the Good-Turing estimate of the probability that a word occurs nowhere else. */
    double singleton_probability =
        (other_style.singleton_count + 1.0) / (double)(snapshot->n_entries - unique_items->len + 1);
    return has_capitalized_word && unique_items->len >= MIN_SENTENCE_WORDS &&
           pow(singleton_probability, unique_items->len) <= MAX_COINCIDENCE_PROBABILITY;
}

bool title_detection_check_first_basket(const Snapshot *snapshot, const ReadContext *read_context,
                                        bool is_space_separated, GError **error)
{
    const SourceSpec *spec = read_context->spec;
    if (!may_start_with_title(snapshot, spec) || snapshot->n_baskets < 2 ||
        source_spec_uses_legacy_rules(spec))
        return true;
    const SnapshotPart *part = &snapshot->parts[0];
    uint32_t first_basket_length = part->segment->starts[1];
    g_autoptr(GArray) unique_items = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) unique_text = g_string_new(nullptr);
    for (uint32_t i = 0; i < first_basket_length; i++) {
        uint32_t id = part->items[part->segment->entries[i]];
        if (snapshot->item_counts[id] > 1)
            continue;
        g_array_append_val(unique_items, id);
        g_string_append_printf(unique_text, "%s ", dictionary_get_text(snapshot->items, id));
    }
    if (2 * unique_items->len <= first_basket_length ||
        !has_title_style(snapshot, unique_items, is_space_separated))
        return true;
    error_set(
        error, ERROR_BAD_DATA,
        "%s: the first line could be a title or a basket; start a title with \"# \" or delete "
        "it, or specify --header no to read the line as a basket",
        read_context->name);
    error_append_cell(error, "items that occur in no other line",
                      cell_trim(cell_from_string(unique_text->str)));
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    if (is_space_separated) {
        g_ptr_array_add(options, (char *)"source-format");
        g_ptr_array_add(options, (char *)"fimi");
    }
    g_ptr_array_add(options, (char *)"header");
    g_ptr_array_add(options, (char *)"no");
    reading_choices_append(error, "the first line is a basket", options);
    return false;
}
