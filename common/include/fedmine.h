/*
 * fedmine.h: the public interface of libfedmine, which mines files, databases and arrays in the
 * calling process. It is valid C99 and C++. docs/reference/library.md has the stability policy.
 *
 * A function that can fail returns false or NULL and, unless `error` is NULL, stores an error that
 * the caller frees. Strings are UTF-8. Arguments are borrowed only during the call, and returned
 * pointers are valid until their owner is freed. Each _free function accepts NULL. Functions that
 * take a const pointer to an object may be called concurrently.
 */
#ifndef FEDMINE_H
#define FEDMINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct FedmineError FedmineError;
typedef struct FedmineDataset FedmineDataset;
typedef struct FedmineQuery FedmineQuery;
typedef struct FedmineTask FedmineTask;
typedef struct FedmineResult FedmineResult;
typedef struct FedmineOption FedmineOption;

/* The structs of the Arrow C data and stream interfaces. Include any definition of them. */
struct ArrowArray;
struct ArrowArrayStream;
struct ArrowSchema;

/* Returns the version of the loaded library, such as "0.1.0". */
const char *fedmine_get_version(void);

/* Errors */

/* Returns the stable code that a SOAP fault would carry, such as "BadRequest" or "MemoryLimit". */
const char *fedmine_error_get_code(const FedmineError *error);
const char *fedmine_error_get_message(const FedmineError *error);

/* Return the name of the rejected option, and of the site that failed; NULL if not applicable. */
const char *fedmine_error_get_option(const FedmineError *error);
const char *fedmine_error_get_site(const FedmineError *error);
void fedmine_error_free(FedmineError *error);

/* Datasets: one or more sites, which are mined as if their data were pooled */

FedmineDataset *fedmine_dataset_new(void);

/*
 * Adds a site that is read from `source`, a path or database address, each time a task runs.
 * `options` is NULL or a NULL-terminated list of alternating names and values of the command line's
 * source options, such as {"basket-column", "order", NULL}. A flag's value is "true" or "false".
 */
bool fedmine_dataset_add_source(FedmineDataset *dataset, const char *site, const char *source,
                                const char *const *options, FedmineError **error);

/*
 * Adds a site with a copy of `basket_count` baskets in compressed sparse row form. Basket b
 * consists of item_names[item_indexes[i]] for basket_offsets[b] <= i < basket_offsets[b + 1], so
 * `basket_offsets` has `basket_count` + 1 elements.
 */
bool fedmine_dataset_add_baskets(FedmineDataset *dataset, const char *site,
                                 const char *const *item_names, size_t item_name_count,
                                 const uint32_t *item_indexes, const size_t *basket_offsets,
                                 size_t basket_count, FedmineError **error);

/*
 * Adds a site that reads the record batches of `stream` as a table, with the `options` of
 * fedmine_dataset_add_source(). Consumes and releases `stream`, also on failure. The dataset
 * retains the batches without copying them.
 */
bool fedmine_dataset_add_arrow_stream(FedmineDataset *dataset, const char *site,
                                      struct ArrowArrayStream *stream, const char *const *options,
                                      FedmineError **error);

/*
 * Adds a site that reads the struct array `batch` as a table. `schema` and `batch` are borrowed
 * until `dataset` is freed, and are never released. Set `has_integer_names` if the column names
 * represent integers, as those of a matrix do.
 */
bool fedmine_dataset_add_arrow_batch(FedmineDataset *dataset, const char *site,
                                     const struct ArrowSchema *schema,
                                     const struct ArrowArray *batch, bool has_integer_names,
                                     const char *const *options, FedmineError **error);

/* Sets the CSV file with the item hierarchy that the query option "level" refers to. */
void fedmine_dataset_set_hierarchy(FedmineDataset *dataset, const char *path);
void fedmine_dataset_free(FedmineDataset *dataset);

/* Options: the static descriptors from which a language binding derives its parameters */

/* Returns query kind `index` that fedmine_query_new() accepts, or NULL past the last. */
const char *fedmine_get_query_kind(size_t index);

/* Return option `index` of the query kind `kind`, or of a source; NULL past the last. */
const FedmineOption *fedmine_get_query_option(const char *kind, size_t index);
const FedmineOption *fedmine_get_source_option(size_t index);

const char *fedmine_option_get_name(const FedmineOption *option);
const char *fedmine_option_get_help(const FedmineOption *option);

/* Returns the value's name in the help text, such as "N" or "yes|no", or NULL for a flag. */
const char *fedmine_option_get_argument(const FedmineOption *option);
bool fedmine_option_is_repeatable(const FedmineOption *option);

/* Parses a value of --max-memory, such as "512M", into `byte_count`. Fails for an invalid one. */
bool fedmine_parse_byte_size(const char *text, uint64_t *byte_count);

/* Queries */

/* `kind` is the name of a query command, such as "itemsets", "rules" or "graphs". */
FedmineQuery *fedmine_query_new(const char *kind, FedmineError **error);

/*
 * Sets a query option of the command line, such as "min-support" to "2%", or appends to a
 * repeatable one. A flag's value is "true" or "false".
 */
bool fedmine_query_set_option(FedmineQuery *query, const char *name, const char *value,
                              FedmineError **error);
void fedmine_query_free(FedmineQuery *query);

/* Tasks: the limits, progress and cancellation of one execution */

/* A limit of zero selects the command line's default for --max-memory or --max-results. */
FedmineTask *fedmine_task_new(size_t max_memory_bytes, uint64_t max_result_count);

/* Executes `query` and blocks until it ends. Call it once per task. */
FedmineResult *fedmine_task_run(FedmineTask *task, const FedmineDataset *dataset,
                                const FedmineQuery *query, FedmineError **error);

/*
 * Executes `query` like fedmine_task_run(), but keeps itemsets in a compact form, which is faster
 * to export or write. The functions that read a column or a cell must not be called on the result.
 */
FedmineResult *fedmine_task_run_compact(FedmineTask *task, const FedmineDataset *dataset,
                                        const FedmineQuery *query, FedmineError **error);

/* Returns the memory limit of `task` in bytes, with the default applied. */
size_t fedmine_task_get_memory_limit(const FedmineTask *task);

/* Returns the number of patterns found so far. Any thread may call it while the task runs. */
uint64_t fedmine_task_get_progress(const FedmineTask *task);

/* Makes the task, and writing its result, fail with "Cancelled". Any thread may call it. */
void fedmine_task_cancel(FedmineTask *task);
void fedmine_task_free(FedmineTask *task);

/* Results: one row per pattern, in the documented order, with the columns of --format csv */

typedef enum {
    FEDMINE_COLUMN_NUMBER, /* read with fedmine_result_read_numbers() */
    FEDMINE_COLUMN_TEXT,   /* read with fedmine_result_get_text() */
    FEDMINE_COLUMN_ITEMS,  /* ids of items or vertex labels; read with fedmine_result_get_list() */
    FEDMINE_COLUMN_EDGES,  /* triples of source vertex, target vertex and label id; read likewise */
    FEDMINE_COLUMN_EVENTS  /* twice an item id, plus 1 if it starts an event; read likewise */
} FedmineColumnType;

uint64_t fedmine_result_get_basket_count(const FedmineResult *result);
size_t fedmine_result_get_row_count(const FedmineResult *result);
size_t fedmine_result_get_column_count(const FedmineResult *result);

/* In the functions below, `column` and `row` must be in range, and the column's type must match. */
const char *fedmine_result_get_column_name(const FedmineResult *result, size_t column);
FedmineColumnType fedmine_result_get_column_type(const FedmineResult *result, size_t column);

/* Stores one value per row in `values`. An undefined measure is NaN. */
void fedmine_result_read_numbers(const FedmineResult *result, size_t column, double *values);
const char *fedmine_result_get_text(const FedmineResult *result, size_t column, size_t row);

/* Returns the cell's array, and stores its number of items or edges in `length`. */
const uint32_t *fedmine_result_get_list(const FedmineResult *result, size_t column, size_t row,
                                        size_t *length);

/* Returns the text of the item or label `id`, or NULL if there is no such id. */
const char *fedmine_result_get_item(const FedmineResult *result, uint32_t id);

/* Returns note `index`, such as a warning about skipped rows, or NULL past the last. */
const char *fedmine_result_get_note(const FedmineResult *result, size_t index);

/* Returns the line that describes how file `index` was read, or NULL past the last file. */
const char *fedmine_result_get_read_report(const FedmineResult *result, size_t index);

/* Returns a JSON object with the query line and the members of --format json but the patterns. */
const char *fedmine_result_get_metadata(const FedmineResult *result);

/* Makes fedmine_result_export_arrow() export items as integers. Fails if an item is not one. */
bool fedmine_result_require_integer_items(FedmineResult *result, FedmineError **error);

/* The Arrow type in which item, label, site and category names are exported. */
typedef enum {
    FEDMINE_TEXT_STRING,
    FEDMINE_TEXT_STRING_VIEW,
    FEDMINE_TEXT_DICTIONARY /* 32-bit indexes into strings, which all batches share */
} FedmineTextType;

/*
 * Initializes `stream` with at least one record batch, in the columns of --format parquet. Items
 * are 64-bit integers if every site is an Arrow table with integer items. The batches count against
 * the task's memory limit, and may outlive `result`. The caller releases `stream`.
 */
bool fedmine_result_export_arrow(const FedmineResult *result, FedmineTextType text_type,
                                 struct ArrowArrayStream *stream, FedmineError **error);

/* Fails unless `format` is a value of --format whose libraries are installed. */
bool fedmine_check_output_format(const char *format, FedmineError **error);

/* Writes the result to the file descriptor `fd` in `format`. "container" requires a local result.
 */
bool fedmine_result_write(FedmineResult *result, const char *format, int fd, FedmineError **error);
void fedmine_result_free(FedmineResult *result);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
