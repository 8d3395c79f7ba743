/*
 * common/text/archive_api.h: the subset of libarchive's ABI (soname 13) that fedmine uses.
 *
 * The declarations make libarchive unnecessary at build time. If its headers are installed, they
 * are included so that the compiler verifies the declarations.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#if __has_include(<archive.h>)
#include <archive.h>
#include <archive_entry.h>
#else
enum { ARCHIVE_WARN = -20, ARCHIVE_OK = 0, ARCHIVE_EOF = 1 };
enum { ARCHIVE_FILTER_BZIP2 = 2, ARCHIVE_FILTER_XZ = 6, ARCHIVE_FILTER_ZSTD = 14 };
#endif

struct archive;
struct archive_entry;

/* NOLINTBEGIN(readability-redundant-declaration,readability-inconsistent-declaration-*) */
struct archive *archive_read_new(void);
int archive_read_free(struct archive *handle);
int archive_read_append_filter(struct archive *handle, int filter);
int archive_read_support_format_empty(struct archive *handle);
int archive_read_support_format_raw(struct archive *handle);
int archive_read_support_format_tar(struct archive *handle);
int archive_read_support_format_zip_seekable(struct archive *handle);
int archive_read_open_fd(struct archive *handle, int fd, size_t block_size);
int archive_read_next_header(struct archive *handle, struct archive_entry **entry);
ssize_t archive_read_data(struct archive *handle, void *buffer, size_t size);
int64_t archive_filter_bytes(struct archive *handle, int filter_index);
const char *archive_error_string(struct archive *handle);
const char *archive_entry_pathname(struct archive_entry *entry);
mode_t archive_entry_filetype(struct archive_entry *entry);
int64_t archive_entry_size(struct archive_entry *entry);
/* NOLINTEND(readability-redundant-declaration,readability-inconsistent-declaration-*) */

/* clang-format off */
#define ARCHIVE_FUNCTIONS(X) \
    X(archive_read_new) X(archive_read_free) X(archive_read_append_filter) \
    X(archive_read_support_format_empty) X(archive_read_support_format_raw) \
    X(archive_read_support_format_tar) X(archive_read_support_format_zip_seekable) \
    X(archive_read_open_fd) X(archive_read_next_header) X(archive_read_data) \
    X(archive_filter_bytes) X(archive_error_string) X(archive_entry_pathname) \
    X(archive_entry_filetype) X(archive_entry_size)
/* clang-format on */
