/*
 * common/sources/field_tree.h: the schema of nested records, and its mapping to table columns.
 *
 * A field of a nested object becomes a column with a dotted name, such as "customer.id". A list of
 * objects is a repeated field, and each of its elements becomes a row; see record_flattener.h.
 */
#pragma once

#include "common/text/rows.h"

constexpr unsigned FIELD_MAX_DEPTH = 100;

typedef struct RecordField {
    char *name; /* The dotted path from the root. */
    Cell key;   /* The last component of `name`. */
    struct RecordField *parent;
    GPtrArray *children;         /* The child fields in order of creation, or nullptr. */
    GHashTable *children_by_key; /* Maps a key to the first child with that key, or is nullptr. */
    size_t index;                /* The index of this field in its parent's `children`. */
    bool has_values;             /* True if the field contains scalars or lists of scalars. */
    bool is_repeated;            /* True if the field contains a list of objects. */
    size_t column;               /* Set by field_tree_assign_columns(); may be NO_COLUMN. */
} RecordField;

typedef struct {
    RecordField *root;
    GPtrArray *fields; /* All fields. A parent precedes its children. */
    /* The following fields are set by field_tree_assign_columns(). */
    Row names;
    /* The column with the number of each record, or NO_COLUMN. */
    size_t record_number_column;
} FieldTree;

[[nodiscard]] FieldTree *field_tree_new(void);
void field_tree_free(FieldTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FieldTree, field_tree_free)

/* Adds the child `key` to `parent`. Fails if the number of fields or the name exceeds its limit. */
[[nodiscard]] RecordField *field_tree_add_field(FieldTree *tree, RecordField *parent,
                                                const char *key, GError **error);

/*
 * Assigns a column to each field that has values or has no children. If a record can span several
 * rows and no column has the conventional name of a basket id, adds the column "basket_number".
 */
void field_tree_assign_columns(FieldTree *tree);

/* Returns whether `field` or one of its descendants has a column that is set in `used_columns`. */
[[nodiscard]] bool field_tree_is_field_used(const RecordField *field, const bool *used_columns);

/* Fails if `used_columns` belong to two repeated fields of which neither contains the other. */
[[nodiscard]] bool field_tree_check_used_columns(const FieldTree *tree, const bool *used_columns,
                                                 GError **error);
