/*
 * common/text/text_file.h: random access to the text of an input file.
 *
 * Input that is piped, compressed, archived or in another encoding is first copied as uncompressed
 * UTF-8 to an unlinked temporary file under TMPDIR. Every reader can therefore look ahead, split
 * the work among threads and compute line numbers afterwards, without holding the text in memory.
 */
#pragma once

#include <sys/types.h>

#include "common/base/budget.h"

#define TEXT_FILE_DEFAULT_MAX_BYTES (UINT64_C(32) << 30)

/* The recommended read size, which fits in the CPU cache. */
enum { TEXT_FILE_CHUNK_BYTES = 64 << 10 };

typedef struct {
    /* The name of the encoding, or nullptr for UTF-8. A byte-order mark overrides this field. */
    const char *encoding;
    uint64_t max_bytes; /* Size limit of the uncompressed text; zero for the default. */
    const char *member; /* The member to read from an archive, or nullptr for its only data file. */
} TextOptions;

typedef struct TextFile {
    char *name; /* The file name used in messages. */
    int fd;
    uint64_t begin, end; /* The byte range of the text, excluding any byte-order mark. */
    /*
     * True if the text was converted to UTF-8, in which case any encoding declaration in the text
     * no longer applies.
     */
    bool is_transcoded;
    /* The limit on the size of data that is unpacked or decoded from this file. */
    uint64_t max_expanded_bytes;
    /* The archive that contains this file and the path in that archive, or nullptr. */
    struct TextFile *archive;
    char *member_path;
} TextFile;

/* Opens `path`, which may be "-" for standard input. */
[[nodiscard]] TextFile *text_file_open(const char *path, const char *name, TextOptions options,
                                       Budget *budget, GError **error);

/* Opens the file, pipe or socket `fd`. Takes ownership of `fd`, and closes it even on failure. */
TextFile *text_file_from_fd(int fd, const char *name, TextOptions options, Budget *budget,
                            GError **error);

/*
 * Returns the member paths of `archive`, which is a workbook or the `archive` field of another
 * file. Free the array with g_ptr_array_unref(). Not thread-safe.
 */
[[nodiscard]] GPtrArray *text_file_list_members(const TextFile *archive, Budget *budget,
                                                GError **error);

/* Opens the member `path` of `archive`, or fails with ERROR_NOT_FOUND. Not thread-safe. */
[[nodiscard]] TextFile *text_file_open_member(const TextFile *archive, const char *path,
                                              TextOptions options, Budget *budget, GError **error);

/* Fails with ERROR_BAD_DATA if `size` exceeds `file->max_expanded_bytes`. */
[[nodiscard]] bool text_file_check_expansion(const TextFile *file, uint64_t size, GError **error);

void text_file_free(TextFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextFile, text_file_free)

/* Reads exactly `size` bytes. Thread-safe. */
bool text_file_read(const TextFile *file, uint64_t offset, void *bytes, size_t size,
                    GError **error);

/* Returns up to `max_size` bytes starting at `offset`, followed by a NUL. */
GString *text_file_peek(const TextFile *file, uint64_t offset, size_t max_size, GError **error);

/*
 * Prefixes the message of `error` with the file name and the line number of `offset`. Lines end in
 * LF, CRLF or CR.
 */
void text_file_add_error_location(const TextFile *file, uint64_t offset, GError **error);

/*
 * Returns the number of parts, at most `n_threads`, into which to split the text from `begin` on.
 */
unsigned text_file_count_parts(const TextFile *file, uint64_t begin, unsigned n_threads);

/*
 * Returns the offset of part `index` of `n_parts`, which is the start of a line, or the end of the
 * text if `index` equals `n_parts`.
 */
uint64_t text_file_find_part_start(const TextFile *file, uint64_t begin, size_t index,
                                   size_t n_parts);

/*
 * An unlinked temporary file under TMPDIR that is being written. The caller must close `fd` or pass
 * it to text_file_from_fd().
 */
typedef struct {
    const char *name; /* The name of the copied input, for messages. */
    uint64_t max_bytes;
    Budget *budget;
    int fd;
    uint64_t size;
} TextCopy;

bool text_copy_start(TextCopy *copy, const char *name, uint64_t max_bytes, Budget *budget,
                     GError **error);
bool text_copy_write(TextCopy *copy, const char *bytes, size_t size, GError **error);
