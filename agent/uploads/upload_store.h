/*
 * agent/uploads/upload_store.h: persistent storage of uploads, as unmodified files and an index
 * database.
 *
 * A file has the suffix "-pending" while it is being added or removed. At startup, only pending
 * files that the index does not list are deleted. Any other unlisted file means that the index is
 * lost or out of date, and upload_store_open() fails.
 */
#pragma once

#include "agent/uploads/upload.h"
#include "common/net/input_stream.h"

#define UPLOAD_STORE_PENDING_SUFFIX "-pending"

typedef struct UploadStore UploadStore;

typedef struct {
    uint64_t max_file_bytes, max_total_bytes;
} UploadStoreLimits;

bool upload_store_exists(const char *state_directory);

/*
 * Opens the store, which is thread-safe, and appends each indexed Upload to `uploads`, oldest
 * first.
 */
[[nodiscard]] UploadStore *upload_store_open(const char *state_directory, UploadStoreLimits limits,
                                             GPtrArray *uploads, GError **error);
void upload_store_free(UploadStore *upload_store);

/* Appends each Upload in the index to `uploads`, without accessing the uploaded files. */
[[nodiscard]] bool upload_store_read_index(const char *state_directory, GPtrArray *uploads,
                                           GError **error);

/*
 * Writes `input` to disk, and sets the stored name, size and hash of `upload`. The index is not
 * updated yet.
 */
bool upload_store_receive(UploadStore *upload_store, InputStream *input, Upload *upload,
                          GError **error);

/* Opens the file of `upload` for reading. Returns a descriptor, or -1 with errno set. */
int upload_store_open_file(const UploadStore *upload_store, const Upload *upload);

/*
 * Hashes the stored file of `upload`, and fails with ERROR_IO unless the hash equals
 * `upload->sha256`.
 */
[[nodiscard]] bool upload_store_verify(const UploadStore *upload_store, const Upload *upload,
                                       const Budget *budget, GError **error);

/*
 * Replaces the file of `indexed_upload`, which may be corrupt, with the file of `received_upload`,
 * an upload of the same content.
 */
[[nodiscard]] bool upload_store_repair(UploadStore *upload_store, const Upload *indexed_upload,
                                       const Upload *received_upload, GError **error);

/*
 * Atomically and durably replaces `old_upload` with `new_upload` in the index. Either may be
 * nullptr.
 */
bool upload_store_replace_entry(UploadStore *upload_store, const Upload *old_upload,
                                const Upload *new_upload, GError **error);

/* Deletes the file, if any, of an `upload` that is not in the index. */
void upload_store_discard(UploadStore *upload_store, Upload *upload);
