/* agent/uploads/upload.h: one uploaded file at a site. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/soap/upload_request.h"

typedef struct {
    /* The upload request, with defaults filled in for its id and file name. */
    UploadRequest *request;
    char *stored_name; /* The generated name of the file in the upload store. */
    char *sha256;
    uint64_t size, n_baskets;
    int64_t time_us;
    GStrv notes;
    /* True if release 0.1.0 stored the upload; see source_spec_set_legacy_rules(). */
    bool uses_legacy_rules;
    /* The parsed baskets, or nullptr until the file has been read. */
    Snapshot *snapshot;
    char *version;
    /*
     * Fingerprint of the code map that the file was read with, or nullptr if the map may have been
     * changing.
     */
    char *map_fingerprint;
} Upload;

void upload_free(Upload *upload);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upload, upload_free)

/* Returns whether `a` and `b` have the same content and the same parsing options. */
bool upload_equal(const Upload *a, const Upload *b);
