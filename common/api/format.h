/* common/api/format.h: the output formats of query results and tables. */
#pragma once

#include "common/formats/data_table.h"
#include "common/formats/row_encoder.h"
#include "common/query/query_result.h"
#include "common/query/tree_sink.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_XML,
    FORMAT_CONTAINER,
    FORMAT_PMML,
    FORMAT_FIMI,
    FORMAT_GSPAN,
    FORMAT_GRAPHML,
    FORMAT_DOT,
    FORMAT_PARQUET,
    FORMAT_XLSX,
    FORMAT_SPMF,
    FORMAT_HTML,
} FormatId;

/*
 * Bit masks of formats, in which bit n represents FormatId n. The format of the lowest set bit is
 * the default.
 */
enum {
    FORMATS_TABLE_JSON = 1 << FORMAT_TABLE | 1 << FORMAT_JSON,
    FORMATS_TABULAR = FORMATS_TABLE_JSON | 1 << FORMAT_CSV,
    FORMATS_DOCUMENT = 1 << FORMAT_XML | 1 << FORMAT_CONTAINER,
    FORMATS_BINARY = 1 << FORMAT_PARQUET | 1 << FORMAT_XLSX,
    /* The formats that can represent every pattern type. */
    FORMATS_GENERIC = FORMATS_TABULAR | FORMATS_DOCUMENT | FORMATS_BINARY | 1 << FORMAT_HTML,
    FORMATS_BASKETS = FORMATS_GENERIC | 1 << FORMAT_PMML | 1 << FORMAT_FIMI,
    FORMATS_GRAPHS = FORMATS_GENERIC | 1 << FORMAT_GSPAN | 1 << FORMAT_GRAPHML | 1 << FORMAT_DOT,
    FORMATS_SEQUENCES = FORMATS_GENERIC | 1 << FORMAT_SPMF,
    FORMATS_ANY_RESULT = FORMATS_BASKETS | FORMATS_GRAPHS | FORMATS_SEQUENCES,
    /* Plain text only. A command with this set has no --format option. */
    FORMATS_TEXT = 1 << FORMAT_TABLE,
    /* A modifier flag that makes the command write FORMAT_JSON as one object per line. */
    FORMATS_JSON_LINES = 1 << 30,
};

typedef struct {
    FormatId id;
    /* The value of --format, and also the file extension that implies the format. */
    const char *name;
    bool includes_versions;
    /*
     * Writes `result`, which must be ranked. This callback is nullptr if `write_unranked` or
     * `new_encoder` is set, and for the container format, whose writer also requires the
     * requester's identity.
     */
    bool (*write)(const QueryResult *result, ByteSink sink, GError **error);
    /*
     * Writes `result` directly to `fd`. Used instead of `write` for a format with unspecified row
     * order.
     */
    bool (*write_unranked)(QueryResult *result, int fd, GError **error);
    /* Used instead of `write` for a format that can be streamed or written from an itemset tree. */
    RowEncoderFactory new_encoder;
    /* Optional, with `write_unranked`. Creates a sink that writes patterns to `fd` during mining.
     */
    TreeSink *(*new_stream)(int fd, Budget *budget);
} Format;

const Format *format_get(FormatId id);

/* Returns the format called `name`, compared case-insensitively, or nullptr. */
const Format *format_find(const char *name);

/*
 * Creates a sink that writes the patterns of `query` to `fd` during mining, or returns nullptr if
 * `format` has no such sink.
 */
[[nodiscard]] TreeSink *format_new_stream(const Format *format, const Query *query, int fd,
                                          Budget *budget);

/*
 * Returns the comma-separated names of the formats in `format_mask`. Free the result with g_free().
 */
[[nodiscard]] char *format_list_names(unsigned format_mask);

/*
 * Fails if `format` is binary and `fd` is a terminal. Call this function before a query, so that no
 * mining time is wasted.
 */
bool format_check_output(const Format *format, int fd, GError **error);

/*
 * Ranks `result`, unless `format` writes it faster without that step. If `is_unsorted` is set,
 * patterns that the format can write in any order are left unranked.
 */
bool format_prepare_result(const Format *format, QueryResult *result, bool is_unsorted,
                           GError **error);

/*
 * Writes `result`, which must be ranked or have passed format_prepare_result(), to `file` in any
 * format except FORMAT_CONTAINER. Fails with ERROR_BAD_REQUEST if `format` cannot represent the
 * result's pattern type.
 */
bool format_write(const Format *format, QueryResult *result, FileSink *file, GError **error);

/* Writes `table` to `sink`. Fails with ERROR_BAD_REQUEST unless `format` is table, csv or json. */
bool format_write_table(const Format *format, const DataTable *table, ByteSink sink,
                        GError **error);
