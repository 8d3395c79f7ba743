/* common/sources/xlsx_format.h: interprets the number formats and string escapes of xlsx files. */
#pragma once

#include "common/base/buffer.h"
#include "common/sources/connectors/column_type.h"
#include "common/text/typed_cell.h"

typedef enum : uint8_t {
    XLSX_STYLE_NUMBER,
    XLSX_STYLE_DATE,
    XLSX_STYLE_TIME,     /* A time of day, or a timestamp whose date is not displayed. */
    XLSX_STYLE_DURATION, /* A format such as [h]:mm. */
} XlsxStyleKind;

/* The properties of a number format that determine the value of a cell. */
typedef struct {
    XlsxStyleKind kind;
    uint8_t min_digits; /* The length of a format such as 00000, which pads codes with zeros. */
} XlsxStyle;

/* Returns the style of the format `code`, or of the built-in `format_id` if `code` is nullptr. */
[[nodiscard]] XlsxStyle xlsx_format_get_style(uint32_t format_id, const char *code);

/*
 * Converts the numeric cell value `literal` according to `style`. A text result borrows `literal`
 * or `buffer`.
 */
[[nodiscard]] TypedCell xlsx_format_convert_number(Cell literal, XlsxStyle style,
                                                   bool uses_1904_epoch, ValueBuffer *buffer);

/* Decodes, in place, the escapes such as _x000D_ in the bytes of `text` from `offset` on. */
void xlsx_format_unescape_text(Buffer *text, size_t offset);
