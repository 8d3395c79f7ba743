/* common/text/arff_records.h: parses the header and the rows of Weka's ARFF format. */
#pragma once

#include "common/base/dictionary.h"
#include "common/text/text_file.h"
#include "common/text/typed_cell.h"

constexpr size_t ARFF_MAX_ATTRIBUTES = 1000000;

typedef enum { ARFF_NUMERIC, ARFF_NOMINAL, ARFF_STRING, ARFF_DATE } ArffType;

typedef struct {
    ArffType type;
    Dictionary *values; /* The declared values of a nominal attribute; otherwise nullptr. */
    /* The Java SimpleDateFormat pattern of a date attribute, or nullptr for ISO 8601. */
    char *date_pattern;
} ArffAttribute;

/* The header of one file. Immutable, and therefore thread-safe. */
typedef struct {
    Dictionary *names; /* The attribute names, in order. */
    ArffAttribute *attributes;
    size_t n_attributes, capacity;
    uint64_t data_offset; /* The file offset of the first row. */
    uint64_t n_lines;     /* The number of lines before `data_offset`. */
    bool is_sparse;       /* Whether the first row is in the sparse form. */
} ArffHeader;

/* Reads the header of `file`. Data errors include the file name and line. */
[[nodiscard]] ArffHeader *arff_header_read(const TextFile *file, Budget *budget, GError **error);
void arff_header_free(ArffHeader *header);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArffHeader, arff_header_free)

/* Returns whether `line` is blank or a comment. */
bool arff_line_is_empty(Cell line);

/*
 * Parses the dense or sparse row `line` into `cells`, which has one element per attribute. The text
 * of a cell points into `header` or `scratch`, and is valid until `scratch` is reused.
 */
[[nodiscard]] bool arff_row_parse(const ArffHeader *header, Cell line, Buffer *scratch,
                                  TypedCell *cells, GError **error);
