/*
 * common/sources/connectors/file_fingerprint.h: detects from a file's metadata whether it has
 * changed.
 */
#pragma once

/*
 * Returns a string that changes when the file is written or replaced, or nullptr if `path` is not a
 * regular file. Free the result with g_free(). Sets `*is_stable` if the last change is more than
 * one timestamp tick old. File timestamps have coarse resolution, so two equal fingerprints imply
 * equal content only if the earlier fingerprint was stable.
 */
char *file_fingerprint_compute(const char *path, bool *is_stable);

/* Like file_fingerprint_compute(), but returns nullptr unless the fingerprint is stable. */
char *file_fingerprint_compute_stable(const char *path);
