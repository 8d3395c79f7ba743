/*
 * xml/container.h: the elements of a knowledge container, and their serialization according to
 * xml/container.xsd.
 */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/formats/data_table.h"
#include "common/query/query_result.h"
#include "common/query/save_target.h"

enum { CONTAINER_FORMAT = 1 };

/* The content of one version. Exactly one field is set. */
typedef struct {
    QueryResult *result; /* The version's query result, which must be ranked. */
    DataTable *table;
} ContainerContent;

void content_clear(ContainerContent *content);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ContainerContent, content_clear)

/* Returns the name of the query kind, or "table". */
const char *content_get_kind(const ContainerContent *content);

/* Returns the name of the mining algorithm, or nullptr for a table. */
const char *content_get_algorithm(const ContainerContent *content);

typedef enum {
    PROVENANCE_USER,
    PROVENANCE_SAVE_TIME,
    PROVENANCE_IMPORTED_BY,
    PROVENANCE_DATASET,
    PROVENANCE_ALGORITHM,
    PROVENANCE_PERIOD_START,
    PROVENANCE_PERIOD_END,
    N_PROVENANCE_FIELDS
} ProvenanceField;

/* The origin of a version. Times are in the format of save_target_parse_time(). */
typedef struct {
    int64_t number;
    /*
     * The provenance values, indexed by ProvenanceField. Every value except PROVENANCE_USER and
     * PROVENANCE_SAVE_TIME may be nullptr.
     */
    char *fields[N_PROVENANCE_FIELDS];
} Provenance;

/* The names of the provenance fields, used for XML attributes and table columns. */
extern const char *const provenance_names[N_PROVENANCE_FIELDS];

/*
 * Initializes the provenance of version 1, saved by `user` at the current time. Call
 * provenance_clear() even on failure.
 */
bool provenance_init(Provenance *provenance, const ContainerContent *content, const char *user,
                     const char *dataset, const SaveTarget *save_target, GError **error);
void provenance_clear(Provenance *provenance);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Provenance, provenance_clear)

#define CONTAINER_END "</container>\n"
#define CONTAINER_VERSION_END "</version>\n"

/*
 * Writes a container's start tag to `sink`. If `is_root` is set, writes the XML declaration first,
 * and `name` may be "".
 */
bool container_write_start(const char *name, bool is_root, ByteSink sink, GError **error);
bool container_write_version_start(const Provenance *provenance, ByteSink sink, GError **error);
bool container_write_content(const ContainerContent *content, ByteSink sink, GError **error);

/*
 * Writes a complete container document with the ranked `result` as its only version. The container
 * is named after the path of `save_target`, or after the query kind if there is no path.
 */
bool container_write_result(const QueryResult *result, const char *user, const char *dataset,
                            const SaveTarget *save_target, ByteSink sink, GError **error);
