/* common/formats/row_template_private.h: the state of a RowTemplate, shared with text_encoder.c. */
#pragma once

#include "common/formats/list_formatter.h"
#include "common/formats/row_encoder.h"
#include "common/formats/value_format.h"

/* Text is copied in complete chunks, so every source and destination has this much padding. */
enum { COPY_CHUNK_BYTES = 16, NUMBER_CACHE_BITS = 12 };

typedef struct {
    size_t start, size; /* A byte range in RowTemplate.texts. */
} Span;

typedef struct {
    Span prefix;
    Column column;
    size_t width;
    bool use_labels;
} TemplateCell;

struct RowTemplate {
    const QueryResult *result;
    const struct RowStyle *style;
    GArray *cells;
    GString *pending_text;
    GStrv escaped_names; /* The escaped site names, followed by the escaped category names. */
    GStrv escaped_ranking_names; /* The values of COLUMN_RANKING, indexed by Ranking. */
    Buffer texts;     /* Storage for all spans, followed by COPY_CHUNK_BYTES of padding. */
    Span *item_spans; /* The text of each item, including the trailing separator. */
    /*
     * The label of each item, including the trailing separator; nullptr unless a column shows
     * labels.
     */
    Span *label_spans;
    ListFormatter *list_formatter;
    Span row_start; /* The row separator, followed by the prefix of the first cell. */
    Span row_end;
    size_t max_item_bytes; /* The maximum size of an item together with its label. */
    size_t separator_bytes;
    size_t fixed_bytes; /* The maximum size of a row, excluding its items. */
};

/* One entry of a direct-mapped cache of formatted doubles. An unused entry has `size` zero. */
typedef struct {
    double value;
    char text[TEXT_NUMBER_BYTES - 1];
    uint8_t size;
} NumberText;

/*
 * Copies `span` from `texts` to `out`. Most spans are short, and a fixed-size copy is one
 * instruction, whereas a variable-size memcpy() is a function call.
 */
static inline char *span_copy(char *out, const uint8_t *texts, Span span)
{
    memcpy(out, texts + span.start, COPY_CHUNK_BYTES);
    for (size_t offset = COPY_CHUNK_BYTES; G_UNLIKELY(offset < span.size);
         offset += COPY_CHUNK_BYTES)
        memcpy(out + offset, texts + span.start + offset, COPY_CHUNK_BYTES);
    return out + span.size;
}

/* Writes the entries of `item_spans` for `itemset`, without the last of their separators. */
static inline char *row_template_put_items(char *out, const struct RowTemplate *row_template,
                                           const Span *item_spans, Itemset itemset)
{
    const uint8_t *texts = row_template->texts.data;
    for (uint32_t i = 0; i < itemset.size; i++)
        out = span_copy(out, texts, item_spans[itemset.items[i]]);
    return itemset.size > 0 ? out - row_template->separator_bytes : out;
}

/* Returns an upper bound on the size of the items and labels of `itemset`. */
static inline size_t row_template_get_items_size(const struct RowTemplate *row_template,
                                                 Itemset itemset)
{
    constexpr size_t MAX_ESTIMATED_ITEM_BYTES = 1024;
    if (G_LIKELY(row_template->max_item_bytes <= MAX_ESTIMATED_ITEM_BYTES))
        return itemset.size * row_template->max_item_bytes;
    size_t n_bytes = 0;
    for (uint32_t i = 0; i < itemset.size; i++)
        n_bytes += row_template->item_spans[itemset.items[i]].size;
    for (uint32_t i = 0; row_template->label_spans != nullptr && i < itemset.size; i++)
        n_bytes += row_template->label_spans[itemset.items[i]].size;
    return n_bytes;
}

/*
 * Ends the row, and escapes the items. `is_streamed` has the meaning that RowEncoderFactory
 * defines. On failure, records the error in the result's budget, which cancels the job.
 */
void row_template_complete(struct RowTemplate *row_template, bool is_streamed);

/*
 * Writes the value of `cell`, which must not be a structured list, for `record`. `number_cache` has
 * 2^NUMBER_CACHE_BITS entries.
 */
char *row_template_put_cell(char *out, const struct RowTemplate *row_template,
                            const TemplateCell *cell, const PatternRecord *record,
                            NumberText *number_cache);

/* Appends to `buffer` each row of `batch`, preceded by the row separator. */
void row_template_put_rows(const struct RowTemplate *row_template, const PatternBatch *batch,
                           NumberText *number_cache, Buffer *buffer);
