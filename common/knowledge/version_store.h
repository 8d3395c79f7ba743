/*
 * common/knowledge/version_store.h: stores containers and their versions.
 *
 * The content of a version is stored as compressed XML conforming to xml/container.xsd, so it
 * remains readable as long as that published format is supported. The other tables are only search
 * indexes. If the context of a transaction is an AccessFilter, it applies to all reads.
 */
#pragma once

#include "common/knowledge/access_filter.h"
#include "common/storage/store.h"
#include "xml/container.h"

extern const StoreSchema version_store_schema;

/* A path normalized by save_target_parse_path(), and a version number (zero if unspecified). */
typedef struct {
    char *path;
    int64_t number;
} VersionRef;

/* Parses "PATH" or "PATH@N". A nullptr `text` denotes the root. */
bool version_ref_parse(const char *text, VersionRef *version_ref, GError **error);
void version_ref_clear(VersionRef *version_ref);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VersionRef, version_ref_clear)

typedef struct {
    int64_t id; /* The version's row id, which is never reused within this store. */
    char *path;
    Provenance provenance;
    char *kind;   /* The query kind's name, or "table", as content_get_kind() returns it. */
    int64_t size; /* The number of patterns or rows. */
    /*
     * The number of baskets mined. `baskets`, `min_count` and `is_complete` are unused if the
     * version is a table.
     */
    int64_t baskets;
    int64_t min_count;
    bool is_complete;
} Version;

void version_clear(Version *version);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Version, version_clear)

/*
 * Returns whether `version` is a result whose patterns consist of sets of items: rules if
 * `has_consequent` is set, and otherwise itemsets.
 */
bool version_has_item_lists(const Version *version, bool has_consequent);

/* Returns "PATH@N". Free it with g_free(). */
char *version_format_name(const Version *version);

/* Creates the container at `path` and its ancestors, unless they exist. */
void version_store_ensure_container(Transaction *transaction, const char *path);

typedef enum {
    ADD_AS_NEXT_VERSION, /* Assigns the next version number of the container. */
    /*
     * Preserves the imported version's number unless that number is below the container's next
     * number, and skips a version that already exists in the container.
     */
    ADD_AND_DEDUPLICATE,
} AddMode;

/*
 * Adds a version. Sets provenance->number to the assigned number, or to zero if the version was
 * skipped.
 */
bool version_store_add(Transaction *transaction, const char *path, Provenance *provenance,
                       const ContainerContent *content, AddMode mode, GError **error);

/*
 * Fails with ERROR_NOT_FOUND if the container of `version_ref` does not exist, or if `version_ref`
 * has a version number that the container lacks.
 */
bool version_store_check_exists(Transaction *transaction, const VersionRef *version_ref,
                                GError **error);

/*
 * Reads the version that `version_ref` names into `version`, or the container's latest version if
 * `version_ref` has no number. The root path resolves to the only container that has versions.
 */
bool version_store_find(Transaction *transaction, const VersionRef *version_ref, Version *version,
                        GError **error);
bool version_store_find_previous(Transaction *transaction, const Version *next_version,
                                 Version *version, GError **error);

/*
 * version_store_record_job() records that job `job_id` saved `version`; a job saves at most one
 * version. version_store_find_by_job() reads that version, and returns false if the job saved none.
 */
void version_store_record_job(Transaction *transaction, const Version *version, const char *job_id);
bool version_store_find_by_job(Transaction *transaction, const char *job_id, Version *version);

typedef enum {
    WALK_NON_RECURSIVE, /* The versions directly in the container, ordered by number. */
    WALK_BY_PATH,       /* The versions in the container and its descendants, ordered by path. */
    /*
     * The versions in the container and its descendants, ordered by period start or else by save
     * time.
     */
    WALK_BY_TIME,
} WalkMode;

typedef struct {
    const VersionRef *version_ref; /* If a version number is set, the scope is only that version. */
    WalkMode walk_mode;
    bool is_latest_only; /* Selects only the latest version of each container. */
} VersionScope;

/* Starts a traversal for version_store_next(). At most one traversal of each mode may be active. */
sqlite3_stmt *version_store_walk(Transaction *transaction, VersionScope scope);

/*
 * Reads the next version into `version`, which must initially be zeroed. Returns false at the end
 * or if the transaction has failed.
 */
bool version_store_next(Transaction *transaction, sqlite3_stmt *cursor, Version *version);

/*
 * Returns a statement for store_next_row() that yields `path` and the paths of its descendants,
 * each before its children.
 */
sqlite3_stmt *version_store_query_paths(Transaction *transaction, const char *path);

bool version_store_can_access_path(const Transaction *transaction, const char *path,
                                   GError **error);

bool version_store_has_item(Transaction *transaction, const Version *version, const char *item);

/*
 * Returns true if the version was mined with option `name` set to `value`, or to any value if
 * `value` is nullptr.
 */
bool version_store_has_option(Transaction *transaction, const Version *version, const char *name,
                              const char *value);

/*
 * Returns "name=value" for each option, separated by DATA_TABLE_ITEM_SEPARATOR, or nullptr. Free it
 * with g_free().
 */
char *version_store_format_options(Transaction *transaction, const Version *version);

/*
 * Retrieves the content of `version`: version_store_write() emits the XML, and version_store_read()
 * parses it.
 */
bool version_store_write(Transaction *transaction, const Version *version, ByteSink sink,
                         GError **error);
bool version_store_read(Transaction *transaction, const Version *version, ContainerContent *content,
                        Budget *budget, GError **error);

/*
 * Deletes the version that `version_ref` names. If `version_ref` has no version number, deletes the
 * container and all its descendants.
 */
void version_store_delete(Transaction *transaction, const VersionRef *version_ref);
