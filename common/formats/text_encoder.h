/* common/formats/text_encoder.h: the RowEncoder of the text formats that a RowTemplate describes.
 */
#pragma once

#include "common/formats/row_template.h"

/* The text around the rows. */
typedef struct {
    const char *header;
    const char *footer; /* Borrowed until the encoder is freed. */
    /* Optional. Appends to `out` the text that follows `footer`, given the finished `result`. */
    void (*append_trailer)(GString *out, const QueryResult *result);
} TextFrame;

/*
 * Implements RowEncoderFactory, and takes ownership of `row_template`. If the rows come from an
 * itemset tree, the first column must be the items, and only the last column may be their labels.
 */
[[nodiscard]] RowEncoder *text_encoder_new(RowTemplate *row_template, TextFrame frame,
                                           bool is_streamed, ByteSink sink);

/* Writes `header`, one row per pattern of the ranked result, and `footer`; frees `row_template`. */
bool text_encoder_write(RowTemplate *row_template, const char *header, const char *footer,
                        ByteSink sink, GError **error);
