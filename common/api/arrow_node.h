/* common/api/arrow_node.h: creates Arrow schemas and arrays that own their children and buffers. */
#pragma once

#include "common/base/budget.h"
#include "common/sources/arrow_abi.h"

/* Initializes `schema` with `child_count` zeroed children. `format` must be a static string. */
void arrow_node_init_schema(struct ArrowSchema *schema, const char *format, const char *name,
                            size_t child_count);

/* Initializes `array` without nulls, with `buffer_count` null buffers and zeroed children. */
void arrow_node_init_array(struct ArrowArray *array, size_t length, unsigned buffer_count,
                           size_t child_count);

/*
 * Allocates buffer `index` of `array` with `element_count` elements of `element_size` bytes.
 * Returns nullptr on failure, and records the error in `budget`.
 */
void *arrow_node_allocate_buffer(struct ArrowArray *array, unsigned index, size_t element_count,
                                 size_t element_size, Budget *budget);

/* Makes `array` call `release_owner` on `owner`, the owner of its other buffers, on release. */
void arrow_node_set_buffer_owner(struct ArrowArray *array, void *owner,
                                 GDestroyNotify release_owner);

/*
 * Returns whether `offset` fits in a 32-bit Arrow offset. Otherwise records an error in `budget`.
 */
bool arrow_node_check_offset(size_t offset, Budget *budget);

/* Releases `array`, a struct ArrowArray, unless it has been moved or was never initialized. */
void arrow_node_release_array(void *array);
