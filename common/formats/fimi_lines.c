#include "common/formats/fimi_lines.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/formats/escape.h"
#include "common/formats/value_format.h"

enum { DECIMAL_DIGITS = 4 };

void fimi_lines_init(FimiLines *lines, int fd, Budget *budget)
{
    static const char *const reserved_tokens[] = {"=>", nullptr};
    *lines = (FimiLines){fd,      budget,         PTHREAD_MUTEX_INITIALIZER, {.budget = budget},
                         nullptr, reserved_tokens};
}

void fimi_lines_clear(FimiLines *lines)
{
    buffer_clear(&lines->text);
    budget_free(lines->spans);
}

/*
 * Returns whether `item` must be written as a JSON string, because it could be mistaken for two
 * items, a line break or a reserved token.
 */
static bool needs_quotes(const FimiLines *lines, const char *item)
{
    for (const char *cursor = item; *cursor != '\0'; cursor++) {
        if ((unsigned char)*cursor <= ' ')
            return true;
    }
    return *item == '"' || *item == '\0' || g_strv_contains(lines->reserved_tokens, item);
}

bool fimi_lines_set_items(FimiLines *lines, const Dictionary *items)
{
    g_autoptr(GString) quoted_item = g_string_new(nullptr);
    lines->spans = budget_alloc(lines->budget, dictionary_get_size(items), sizeof *lines->spans);
    for (uint32_t item = 0; lines->spans != nullptr && item < dictionary_get_size(items); item++) {
        const char *text = dictionary_get_text(items, item);
        if (needs_quotes(lines, text)) {
            escape_json(g_string_truncate(quoted_item, 0), text);
            text = quoted_item->str;
        }
        lines->spans[item] = (FimiSpan){(uint32_t)lines->text.size, (uint32_t)strlen(text) + 1};
        buffer_append(&lines->text, text, strlen(text));
        buffer_append(&lines->text, " ", 1);
    }
    buffer_reserve(&lines->text, lines->text.size < UINT32_MAX ? FIMI_PADDING : SIZE_MAX);
    return !budget_is_stopped(lines->budget);
}

void fimi_lines_flush(FimiLines *lines, Buffer *out, bool is_forced)
{
    if (out->size < (is_forced ? 1 : FIMI_FLUSH_BYTES))
        return;
    pthread_mutex_lock(&lines->lock);
    for (size_t offset = 0; offset < out->size && !budget_is_stopped(lines->budget);) {
        ssize_t n_written = write(lines->fd, out->data + offset, out->size - offset);
        if (n_written >= 0)
            offset += (size_t)n_written;
        else if (errno != EINTR)
            budget_stop(lines->budget,
                        g_error_new(FEDMINE_ERROR, ERROR_IO, "cannot write the result: %s",
                                    g_strerror(errno)));
    }
    pthread_mutex_unlock(&lines->lock);
    out->size = 0;
}

uint8_t *fimi_put_count(uint8_t *out, uint32_t count)
{
    *out = '(';
    return mempcpy(value_format_integer((char *)out + 1, count), ")\n", 2);
}

void fimi_lines_add_itemset(FimiLines *lines, Buffer *out, const uint32_t *items, uint32_t size,
                            uint32_t count)
{
    uint8_t *cursor =
        buffer_reserve(out, fimi_lines_get_items_size(lines, items, size) + FIMI_PADDING);
    if (cursor != nullptr)
        buffer_commit(out, fimi_put_count(fimi_lines_put_items(lines, cursor, items, size), count));
    fimi_lines_flush(lines, out, false);
}

void fimi_lines_add_rule(FimiLines *lines, Buffer *out, const Rule *rule)
{
    size_t item_bytes =
        fimi_lines_get_items_size(lines, rule->antecedent.items, rule->antecedent.size) +
        fimi_lines_get_items_size(lines, rule->consequent.items, rule->consequent.size);
    uint8_t *cursor =
        buffer_reserve(out, item_bytes + 3 * (size_t)TEXT_NUMBER_BYTES + FIMI_PADDING);
    if (cursor == nullptr)
        return;
    cursor = fimi_lines_put_items(lines, cursor, rule->antecedent.items, rule->antecedent.size);
    cursor = fimi_lines_put_items(lines, mempcpy(cursor, "=> ", 3), rule->consequent.items,
                                  rule->consequent.size);
    char *end = value_format_integer(mempcpy(cursor, "(", 1), rule->counts.joint_count);
    for (Measure measure = MEASURE_CONFIDENCE; measure <= MEASURE_LIFT; measure++)
        end = value_format_rounded(mempcpy(end, ", ", 2), measure_compute(measure, &rule->counts),
                                   DECIMAL_DIGITS);
    buffer_commit(out, mempcpy(end, ")\n", 2));
    fimi_lines_flush(lines, out, false);
}
