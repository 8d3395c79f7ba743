/*
 * agent/uploads/site_dataset.h: one dataset at a site, consisting of an optional source and its
 * uploads.
 */
#pragma once

#include "agent/uploads/upload_store.h"
#include "common/sources/source.h"

/* A dataset's source and uploads. Thread-safe. */
typedef struct SiteDataset SiteDataset;

/* State shared by all SiteDataset objects of a site. The context must outlive those objects. */
typedef struct {
    UploadStore *upload_store;
    const char *version_key;
    unsigned thread_count;
    size_t memory_limit_bytes; /* Memory limit of a single read. */
} SiteDatasetContext;

typedef enum { UPLOAD_ADDED, UPLOAD_REPLACED, UPLOAD_UNCHANGED } UploadOutcome;

/* Callback that receives an `upload`, which is valid only during the call. */
typedef void (*UploadVisitor)(void *context, const Upload *upload);

[[nodiscard]] SiteDataset *site_dataset_new(const char *dataset,
                                            const SiteDatasetContext *dataset_context);
void site_dataset_free(SiteDataset *site_dataset);

/*
 * Replaces the source with a new reference to `source`, which may be nullptr. Does nothing if the
 * current source is equal.
 */
void site_dataset_set_source(SiteDataset *site_dataset, Source *source);

/* Returns a new reference to the dataset's source, or nullptr. */
Source *site_dataset_get_source(SiteDataset *site_dataset);

/* Returns whether the dataset has neither a source nor an upload. */
bool site_dataset_is_empty(SiteDataset *site_dataset);

/*
 * Takes ownership of an `upload` that is recorded in the upload store. Its file is read on first
 * use.
 */
void site_dataset_restore_upload(SiteDataset *site_dataset, Upload *upload);

/*
 * Pins the union of the source and the uploads, like source_pin(). Fails with ERROR_NOT_FOUND if
 * there is neither.
 */
bool site_dataset_pin(SiteDataset *site_dataset, Budget *budget, SourcePin *pin, GError **error);

/*
 * Parses `upload`, which the upload store has received, and adds it to the dataset. Deletes the
 * uploaded file on failure or if the upload is a duplicate. Takes ownership of `upload`, and calls
 * `visit` with the upload that is retained.
 */
bool site_dataset_add_upload(SiteDataset *site_dataset, Upload *upload, Budget *budget,
                             UploadOutcome *outcome, UploadVisitor visit, void *context,
                             GError **error);

/* Removes the upload whose id or stored file name is `id`. An unknown `id` is not an error. */
bool site_dataset_remove_upload(SiteDataset *site_dataset, const char *id, bool *was_removed,
                                GError **error);

/*
 * Calls `visit`, which may be nullptr, for each upload, oldest first. Returns the number of
 * uploads.
 */
unsigned site_dataset_visit_uploads(SiteDataset *site_dataset, UploadVisitor visit, void *context);
