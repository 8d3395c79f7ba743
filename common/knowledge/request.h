/*
 * common/knowledge/request.h: the single definition of knowledge base requests.
 *
 * The command line and the SOAP interface both populate a request using the names in one option
 * table.
 */
#pragma once

#include "common/base/option.h"
#include "common/formats/data_table.h"
#include "common/knowledge/access_filter.h"
#include "common/query/query.h"

typedef enum {
    VERB_LIST,
    VERB_SHOW,
    VERB_QUERY,
    VERB_COMPARE,
    VERB_PATTERN_HISTORY,
    VERB_STORE,
    VERB_DELETE,
    VERB_EXPORT,
    VERB_IMPORT,
    VERB_ADD, /* Imports one new result, without duplicate detection. */
    /*
     * Exports one version as an XML container document. The version is selected as for VERB_SHOW.
     */
    VERB_SHOW_CONTAINER,
    VERB_RECOMMEND,
    N_VERBS
} KnowledgeOperation;

/*
 * Returns the request option at `index`, or nullptr if `index` is out of range. Bit v of
 * Option.scope is set if the option applies to KnowledgeOperation v. Option.help is nullptr for an
 * option that the command line passes as a positional argument.
 */
const Option *request_get_option(size_t index);

const char *request_get_verb_name(KnowledgeOperation verb);
bool request_verb_from_name(const char *name, KnowledgeOperation *verb, GError **error);
bool request_verb_is_write(KnowledgeOperation verb);

/* The unparsed contents of a user-supplied file. */
typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
    bool is_utf8; /* If true, the bytes are UTF-8 regardless of the declared encoding. */
} RequestInput;

typedef struct {
    KnowledgeOperation verb;
    GPtrArray *settings; /* The request's settings, as alternating name and value strings. */
    /* The following fields are borrowed, and must remain valid for the lifetime of the request. */
    const char *user;
    AccessFilter *access_filter; /* The user's access filter, or nullptr for unrestricted access. */
    /* Optional. Lets VERB_COMPARE count at the sites the patterns that a version does not list. */
    const struct DatasetQueryRunner *query_runner;
    const Query *query; /* The query for VERB_RECOMMEND. */
    /* Optional. The patterns that VERB_SHOW must return; see Reply.page. */
    const struct PageRange *page_range;
    RequestInput input;     /* A container document, or a CSV table for VERB_STORE. */
    const DataTable *table; /* Optional. The table for VERB_STORE, used instead of `input`. */
} Request;

[[nodiscard]] Request *request_new(KnowledgeOperation verb);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/*
 * Appends the setting `name` with `value` to `request`, unless `value` is nullptr. The value of a
 * flag is "true" or "false".
 */
void request_add_setting(Request *request, const char *name, const char *value);

/*
 * Fails with ERROR_BAD_REQUEST if a setting does not apply to the operation, or if a non-repeatable
 * setting is repeated.
 */
bool request_check(const Request *request, GError **error);

const char *request_get_value(const Request *request, const char *name);
bool request_get_flag(const Request *request, const char *name);

/* Returns all values of the setting `name`. Free the list with g_strfreev(). */
GStrv request_get_values(const Request *request, const char *name);

/*
 * Returns the values of the setting `name` as normalized, sorted, distinct items, or nullptr on
 * failure.
 */
GStrv request_get_items(const Request *request, const char *name, GError **error);
