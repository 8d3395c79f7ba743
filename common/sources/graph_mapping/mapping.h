/*
 * common/sources/graph_mapping/mapping.h: the mapping from tables to business transaction graphs,
 * after Petermann et al., "BIIIG: Enabling business intelligence with integrated instance graphs"
 * (2014).
 *
 * Each element records its line number, because many errors are detected only when the tables are
 * read.
 */
#pragma once

#include "common/config/config_file.h"
#include "common/sources/graph_mapping/formula.h"

typedef enum { CLASS_MASTER_DATA, CLASS_TRANSACTIONAL, CLASS_RELATION, CLASS_IGNORED } ClassKind;

typedef struct MappingClass MappingClass;

typedef struct {
    char *name;
    unsigned line; /* The line number of the first reference to the column in the mapping file. */
} ClassColumn;

/* The columns whose values together identify a row of the key's own class or of a linked class. */
typedef struct {
    GArray *columns; /* size_t indexes into the columns of the class. */
    unsigned line;
    size_t index;   /* Index of this key among the keys of all classes. */
    bool is_target; /* True if a link refers to this key. */
} ClassKey;

typedef struct {
    const MappingClass *origin, *target;
    const ClassKey *key, *target_key;
    char *label;
    unsigned line;
} ClassLink;

/*
 * One part of a label template: the literal `text`, followed by the value of `column` unless
 * `column` is NO_COLUMN.
 */
typedef struct {
    char *text;
    size_t column;
} LabelPart;

struct MappingClass {
    const ConfigSection *section;
    const char *name;
    size_t index, database_index;
    ClassKind kind;
    /* The rows come from `sql` if it is set, and from `table` otherwise. */
    const char *schema, *table, *sql;
    unsigned source_line;
    bool is_hidden;
    /* Optional. The class whose records this class duplicates. */
    const MappingClass *original_class;
    GArray *columns; /* The ClassColumn elements that must be read. */
    GPtrArray *keys; /* The keys of the class, as ClassKey pointers. */
    const ClassKey *business_key;
    /* One GArray of LabelPart for the label, followed by one for each ancestor group. */
    GPtrArray *label_levels;
    size_t first_link, n_links;
};

typedef enum {
    GRAPH_MEASURE_COUNT,
    GRAPH_MEASURE_EXISTS,
    GRAPH_MEASURE_SUM,
    GRAPH_MEASURE_MIN,
    GRAPH_MEASURE_MAX,
    GRAPH_MEASURE_DERIVED
} GraphMeasureKind;

/*
 * Either an aggregate over the rows of a class in a graph, or a named measure derived from earlier
 * measures.
 */
typedef struct {
    GraphMeasureKind kind;
    const MappingClass *class;
    const char *name;
    /* The aggregated value and the row filter. Either formula may be nullptr. */
    Formula *value, *condition;
    unsigned line;
} GraphMeasure;

typedef struct {
    const char *name;
    Formula *condition;
} CategoryRule;

typedef struct {
    char *name; /* The name used in error messages. */
    ConfigFile *file;
    GPtrArray *databases; /* The [database] sections, as ConfigSection pointers. */
    GPtrArray *classes;   /* The mapped classes, as MappingClass pointers. */
    /* The links between classes, as ClassLink pointers grouped by origin class. */
    GPtrArray *links;
    GPtrArray *measures; /* The graph measures, as GraphMeasure pointers. */
    /* CategoryRule pointers. The first matching rule determines the category of a graph. */
    GPtrArray *categories;
    /* Optional. The condition that a graph must satisfy to be retained. */
    Formula *graph_filter;
    size_t n_keys;
} Mapping;

/* Creates an empty mapping that takes ownership of `file`. */
[[nodiscard]] Mapping *mapping_new(ConfigFile *file, const char *name);
void mapping_free(Mapping *mapping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mapping, mapping_free)

MappingClass *mapping_add_class(Mapping *mapping, const ConfigSection *section);

/*
 * Returns the class named `name` in `mapping`. Fails with ERROR_BAD_CONFIG if there is no such
 * class.
 */
MappingClass *mapping_find_class(const Mapping *mapping, const char *name, GError **error);

/* Returns the index of column `name` among the columns to read, adding it if it is new. */
size_t mapping_intern_column(MappingClass *class, const char *name, unsigned line);

/*
 * Returns the key of `class` that consists of `columns`, and adds the key if it does not exist.
 * Takes ownership of `columns`.
 */
ClassKey *mapping_intern_key(Mapping *mapping, MappingClass *class, GArray *columns, unsigned line);

/* Formats the columns of `key` in mapping syntax. Free the string with g_free(). */
char *mapping_format_key(const MappingClass *class, const ClassKey *key);

/* Prefixes `error` with the file name and `line`. Returns false. */
bool mapping_add_error_context(const Mapping *mapping, unsigned line, GError **error);
