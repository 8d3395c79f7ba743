/*
 * common/sources/memory_table.h: a table of Arrow record batches in memory, such as a data frame,
 * which is read with the same inference and options as a file.
 */
#pragma once

#include "common/sources/arrow_source.h"

typedef struct MemoryTable MemoryTable;

/* Moves all batches of `stream` into a new table. Releases `stream`, also on failure. */
[[nodiscard]] MemoryTable *memory_table_from_stream(struct ArrowArrayStream *stream,
                                                    GError **error);

/*
 * Creates a table that borrows `schema` and `batch`. If `has_integer_names` is set, the items of a
 * one-hot layout have the type ITEM_VALUE_NUMBER.
 */
[[nodiscard]] MemoryTable *memory_table_from_batch(const struct ArrowSchema *schema,
                                                   const struct ArrowArray *batch,
                                                   bool has_integer_names);
void memory_table_free(MemoryTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryTable, memory_table_free)

/* Returns the ArrowSource that scans `table`, which must outlive it. */
ArrowSource memory_table_get_source(MemoryTable *table);

/* Reads `table` as source_read() reads a file. `name` identifies it in messages. Thread-safe. */
[[nodiscard]] GPtrArray *memory_table_read(MemoryTable *table, const SourceSpec *spec,
                                           const char *name, unsigned thread_count, Budget *budget,
                                           GError **error);

/* The type of the values from which items are formatted. The maximum of two types covers both. */
typedef enum { ITEM_VALUE_UNKNOWN, ITEM_VALUE_NUMBER, ITEM_VALUE_TEXT } ItemValueType;

/* Returns the item type of the last read, or ITEM_VALUE_UNKNOWN if it scanned no basket rows. */
ItemValueType memory_table_get_item_type(const MemoryTable *table);
