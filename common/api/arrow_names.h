/*
 * common/api/arrow_names.h: converts ids of items, labels, sites or categories to Arrow arrays of
 * their names.
 */
#pragma once

#include "common/api/arrow_node.h"
#include "common/include/fedmine.h"
#include "common/query/pattern.h"

/* The names of all ids in one Arrow representation. Reference-counted and immutable. */
typedef struct ArrowNames ArrowNames;

/*
 * Copies the `name_count` `texts`. If `prefers_integers` is set and every text is a 64-bit integer
 * in canonical form, the names are integers instead of `text_type`. Returns nullptr on failure, and
 * records the error in `budget`.
 */
[[nodiscard]] ArrowNames *arrow_names_new(const char *const *texts, uint32_t name_count,
                                          FedmineTextType text_type, bool prefers_integers,
                                          Budget *budget);
void arrow_names_unref(void *names);

/* Initializes `schema` as the field `field_name`, with the type of `names`. */
void arrow_names_init_schema(const ArrowNames *names, const char *field_name,
                             struct ArrowSchema *schema);

/* A sequence of `id_count` ids: every `stride`-th value from `first_index` of each of `lists`. */
typedef struct {
    const Itemset *lists;
    size_t list_count, id_count;
    unsigned first_index, stride;
} IdSequence;

/* Initializes `array` with the names of `ids`. On failure, records the error in `budget`. */
void arrow_names_init_array(ArrowNames *names, const IdSequence *ids, struct ArrowArray *array,
                            Budget *budget);

/* Initializes `array` with `ids` as 32-bit integers. On failure, records the error in `budget`. */
void arrow_names_init_id_array(const IdSequence *ids, struct ArrowArray *array, Budget *budget);

/* Parses `text` into `*integer`. Fails unless formatting `*integer` reproduces `text`. */
bool arrow_names_parse_integer(const char *text, int64_t *integer);
