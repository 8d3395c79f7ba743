/*
 * common/knowledge/import_export.h: exports part of a knowledge base as one XML document, and
 * imports such documents.
 */
#pragma once

#include "common/knowledge/version_store.h"
#include "common/text/text_file.h"

/*
 * Writes the versions in `scope` to `sink`. The container or version that `scope` refers to must
 * exist.
 */
bool import_export_write_xml(Transaction *transaction, VersionScope scope, ByteSink sink,
                             GError **error);

typedef struct {
    /*
     * Destination path of the document's root container, or "" to use the name that the document
     * declares for that container.
     */
    const char *path;
    const char *user; /* Optional. The user recorded as the importer. */
    AddMode mode;
    /* Optional. A table from import_export_create_report() that receives the added versions. */
    DataTable *added_versions;
} ImportOptions;

bool import_export_read_xml(Transaction *transaction, const TextFile *file,
                            const ImportOptions *options, Budget *budget, GError **error);

/* Creates an empty table for reporting added or deleted versions. */
DataTable *import_export_create_report(const char *title, Budget *budget);
void import_export_add_report_row(DataTable *table, const char *path, int64_t version_number);
