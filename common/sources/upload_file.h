/* common/sources/upload_file.h: reads a file that was uploaded from outside the site. */
#pragma once

#include "common/sources/source.h"

/*
 * Returns whether the uploading client may set `option`. The allowed options describe the file's
 * format, and contain no path or query.
 */
bool upload_file_accepts_option(const char *option);

/*
 * Builds a spec from the sender's `settings`, which are alternating names and values. Fails with
 * ERROR_BAD_REQUEST.
 */
SourceSpec *upload_file_parse_spec(const GPtrArray *settings, GError **error);

/*
 * Reads and closes `fd`. `name` is used in messages, and its extension indicates the format. The
 * optional `site_spec` contains the site's options for the dataset. Its item options always apply;
 * its layout options apply if they are compatible with the file and `sender_spec` does not set the
 * same option.
 */
Snapshot *upload_file_read(int fd, const char *name, const SourceSpec *sender_spec,
                           const SourceSpec *site_spec, unsigned threads, Budget *budget,
                           GError **error);

typedef struct {
    bool (*consume)(void *context, const Snapshot *chunk, GError **error);
    void *context;
} ChunkSink;

/*
 * Reads and closes `fd`, and passes the baskets to `sink` in file order. A FIMI file is delivered
 * in chunks of bounded size, and the first chunk is delivered only after the entire file has been
 * validated.
 */
bool upload_file_read_chunks(int fd, const char *name, const SourceSpec *spec,
                             const ChunkSink *sink, Budget *budget, GError **error);

/*
 * Returns a fingerprint of the code map of `site_spec`, or nullptr if the map was modified too
 * recently to have a stable fingerprint.
 */
char *upload_file_get_map_fingerprint(const SourceSpec *site_spec);
