/* common/text/archive_reader.h: unpacks zip, tar, xz, zstd and bzip2 data with libarchive. */
#pragma once

#include "common/base/budget.h"

/* The number of leading bytes that archive_reader_detect_format() examines. */
constexpr size_t ARCHIVE_HEAD_BYTES = 512;

typedef enum {
    PACKED_NONE,
    PACKED_GZIP, /* This format is only detected here; it is decompressed with zlib. */
    PACKED_XZ,
    PACKED_ZSTD,
    PACKED_BZIP2,
    PACKED_ZIP,
    PACKED_TAR,
} PackedFormat;

/* Identifies the format of a file from `head`, which is zero-padded if the file is shorter. */
[[nodiscard]] PackedFormat archive_reader_detect_format(const char head[static ARCHIVE_HEAD_BYTES]);

typedef struct {
    const char *name; /* The file name used in messages. */
    int fd;           /* A regular file, whose offset is modified by each read. */
    uint64_t size;
    PackedFormat format;
    Budget *budget;
} PackedFile;

/* The destination of unpacked data. */
typedef struct {
    /* Receives the size that the archive declares for a member, before any data. */
    bool (*check_size)(void *context, uint64_t size, GError **error);
    bool (*write_bytes)(void *context, const char *bytes, size_t size, GError **error);
    void *context;
} UnpackSink;

/*
 * Returns the paths of the regular files in the zip or tar archive `file`, as valid UTF-8. Free the
 * array with g_ptr_array_unref().
 */
[[nodiscard]] GPtrArray *archive_reader_list_members(const PackedFile *file, GError **error);

/*
 * Passes the member `member_path` of the archive `file` to `sink`, or fails with ERROR_NOT_FOUND.
 * For xz, zstd and bzip2 data, `member_path` must be nullptr.
 */
[[nodiscard]] bool archive_reader_unpack(const PackedFile *file, const char *member_path,
                                         const UnpackSink *sink, GError **error);
