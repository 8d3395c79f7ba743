#include "common/text/archive_reader.h"

#include <locale.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/dynamic_loader.h"
#include "common/base/error.h"
#include "common/base/out_of_memory.h"
#include "common/text/archive_api.h"

LIBRARY_DEFINE(libarchive, "libarchive.so.13", "libarchive13", ARCHIVE_FUNCTIONS);

constexpr size_t BLOCK_BYTES = 64 << 10;
constexpr unsigned MAX_MEMBERS = 10000;
constexpr size_t MAX_PATH_BYTES = 1024;

static const struct {
    const char *name;
    int filter; /* The ARCHIVE_FILTER_ code of a compression format, or zero for an archive. */
} formats[] = {
    [PACKED_XZ] = {"xz", ARCHIVE_FILTER_XZ},
    [PACKED_ZSTD] = {"zstd", ARCHIVE_FILTER_ZSTD},
    [PACKED_BZIP2] = {"bzip2", ARCHIVE_FILTER_BZIP2},
    [PACKED_ZIP] = {"zip", 0},
    [PACKED_TAR] = {"tar", 0},
};

#define HAS_MAGIC(bytes, magic) (memcmp(bytes, magic, sizeof(magic) - 1) == 0)

PackedFormat archive_reader_detect_format(const char head[static ARCHIVE_HEAD_BYTES])
{
    if (HAS_MAGIC(head, "\x1f\x8b"))
        return PACKED_GZIP;
    if (HAS_MAGIC(head, "\xfd\x37zXZ\0"))
        return PACKED_XZ;
    /* pzstd starts a file with a skippable frame. */
    if (HAS_MAGIC(head, "\x28\xb5\x2f\xfd") || HAS_MAGIC(head, "P*M\x18"))
        return PACKED_ZSTD;
    if (HAS_MAGIC(head, "BZh") &&
        (HAS_MAGIC(head + 4, "1AY&SY") || HAS_MAGIC(head + 4, "\x17rE8P\x90")))
        return PACKED_BZIP2;
    if (HAS_MAGIC(head, "PK\3\4") || HAS_MAGIC(head, "PK\5\6"))
        return PACKED_ZIP;
    return HAS_MAGIC(head + 257, "ustar\0\60\60") || HAS_MAGIC(head + 257, "ustar  \0")
               ? PACKED_TAR
               : PACKED_NONE;
}

typedef struct {
    const PackedFile *file;
    struct archive *handle;
    locale_t utf8_locale, previous_locale;
    unsigned entry_count;
    /* The current member. `path` is nullptr at the end of the archive. */
    char *path;
    uint64_t declared_size;
} ArchiveCursor;

static void close_cursor(ArchiveCursor *cursor)
{
    if (cursor->handle != nullptr)
        libarchive.archive_read_free(cursor->handle);
    if (cursor->utf8_locale != nullptr) {
        uselocale(cursor->previous_locale);
        freelocale(cursor->utf8_locale);
    }
    g_free(cursor->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ArchiveCursor, close_cursor)

static bool set_library_error(const ArchiveCursor *cursor, GError **error)
{
    const char *message = libarchive.archive_error_string(cursor->handle);
    g_autofree char *valid_message = g_utf8_make_valid(message != nullptr ? message : "", -1);
    const char *format_name = formats[cursor->file->format].name;
    return error_set(error, ERROR_BAD_DATA,
                     "%s: the %s data is truncated, corrupt or encrypted\n  libarchive: %s",
                     cursor->file->name, format_name != nullptr ? format_name : "archive",
                     g_strchomp(valid_message));
}

static bool open_cursor(ArchiveCursor *cursor, GError **error)
{
    const PackedFile *file = cursor->file;
    if (!dynamic_loader_load(&libarchive_library, error)) {
        g_prefix_error(error, "%s is in %s format: ", file->name, formats[file->format].name);
        return false;
    }
    /* libarchive converts member paths to the character set of the thread's locale. */
    cursor->utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    if (cursor->utf8_locale != nullptr)
        cursor->previous_locale = uselocale(cursor->utf8_locale);
    struct archive *handle = cursor->handle = libarchive.archive_read_new();
    if (handle == nullptr) {
        out_of_memory_report(error, "opening an archive");
        return false;
    }
    /* An explicit filter prevents libarchive from unpacking nested layers without our limits. */
    int filter = formats[file->format].filter;
    bool ok = filter != 0
                  ? libarchive.archive_read_append_filter(handle, filter) == ARCHIVE_OK &&
                        libarchive.archive_read_support_format_empty(handle) == ARCHIVE_OK &&
                        libarchive.archive_read_support_format_raw(handle) == ARCHIVE_OK
              : file->format == PACKED_ZIP
                  ? libarchive.archive_read_support_format_zip_seekable(handle) == ARCHIVE_OK
                  : libarchive.archive_read_support_format_tar(handle) == ARCHIVE_OK;
    return (ok && lseek(file->fd, 0, SEEK_SET) == 0 &&
            libarchive.archive_read_open_fd(handle, file->fd, BLOCK_BYTES) == ARCHIVE_OK &&
            libarchive.archive_error_string(handle) == nullptr) ||
           set_library_error(cursor, error);
}

/* Advances `cursor` to the next regular file. */
static bool advance_cursor(ArchiveCursor *cursor, GError **error)
{
    g_clear_pointer(&cursor->path, g_free);
    while (budget_check(cursor->file->budget, error)) {
        struct archive_entry *entry = nullptr;
        int status = libarchive.archive_read_next_header(cursor->handle, &entry);
        /* libarchive reports a stream as empty if its first block cannot be decompressed. */
        if (status == ARCHIVE_EOF)
            return libarchive.archive_error_string(cursor->handle) == nullptr ||
                   set_library_error(cursor, error);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return set_library_error(cursor, error);
        if (++cursor->entry_count > MAX_MEMBERS)
            return error_set(error, ERROR_BAD_DATA,
                             "%s has more than the limit of %u members; extract the data file",
                             cursor->file->name, MAX_MEMBERS);
        if (!S_ISREG(libarchive.archive_entry_filetype(entry)))
            continue;
        const char *path = libarchive.archive_entry_pathname(entry);
        if (path == nullptr || strlen(path) > MAX_PATH_BYTES)
            return error_set(error, ERROR_BAD_DATA,
                             "%s has a member whose path is invalid or longer than %zu bytes; "
                             "extract the data file",
                             cursor->file->name, MAX_PATH_BYTES);
        cursor->path = g_utf8_make_valid(path + (g_str_has_prefix(path, "./") ? 2 : 0), -1);
        for (char *character = cursor->path; *character != '\0'; character++) {
            if (g_ascii_iscntrl(*character))
                *character = '?';
        }
        cursor->declared_size = (uint64_t)libarchive.archive_entry_size(entry);
        return true;
    }
    return false;
}

GPtrArray *archive_reader_list_members(const PackedFile *file, GError **error)
{
    g_auto(ArchiveCursor) cursor = {.file = file};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (!open_cursor(&cursor, error))
        return nullptr;
    while (advance_cursor(&cursor, error)) {
        if (cursor.path == nullptr)
            return g_steal_pointer(&paths);
        g_ptr_array_add(paths, g_steal_pointer(&cursor.path));
    }
    return nullptr;
}

bool archive_reader_unpack(const PackedFile *file, const char *member_path, const UnpackSink *sink,
                           GError **error)
{
    g_auto(ArchiveCursor) cursor = {.file = file};
    if (!open_cursor(&cursor, error))
        return false;
    do {
        if (!advance_cursor(&cursor, error))
            return false;
    } while (member_path != nullptr && cursor.path != nullptr &&
             strcmp(cursor.path, member_path) != 0);
    if (cursor.path == nullptr && member_path != nullptr)
        return error_set(error, ERROR_NOT_FOUND, "%s has no member \"%s\"", file->name,
                         member_path);
    if (!sink->check_size(sink->context, cursor.declared_size, error))
        return false;
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    for (ssize_t size = 0;
         cursor.path != nullptr &&
         (size = libarchive.archive_read_data(cursor.handle, block, BLOCK_BYTES)) != 0;) {
        if (size < 0)
            return set_library_error(&cursor, error);
        if (!sink->write_bytes(sink->context, block, (size_t)size, error))
            return false;
    }
    /* libarchive's bzip2 filter ignores data after the last stream. */
    return member_path != nullptr ||
           (uint64_t)libarchive.archive_filter_bytes(cursor.handle, -1) == file->size ||
           error_set(error, ERROR_BAD_DATA, "%s: the %s data is followed by trailing data",
                     file->name, formats[file->format].name);
}
