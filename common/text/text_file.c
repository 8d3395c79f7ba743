#include "common/text/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base/error.h"
#include "common/base/out_of_memory.h"
#include "common/text/archive_reader.h"
#include "common/text/member_selection.h"

enum {
    MIN_PART_BYTES = 128 << 10,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* Adding 16 selects the gzip format in zlib. */
    /*
     * The maximum accepted gzip compression ratio. Typical input has a ratio of 5 to 50. Small
     * files are exempt from the limit.
     */
    MAX_EXPANSION_RATIO = 250,
    RATIO_CHECK_MIN_BYTES = 256 << 20,
    MAX_PACKING_LAYERS = 3,
};

static bool set_read_error(const char *name, GError **error)
{
    return error_set(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO, "cannot read %s: %s",
                     name, g_strerror(errno));
}

static bool set_size_error(const char *name, uint64_t max_bytes, GError **error)
{
    g_autofree char *limit = g_format_size_full(max_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return error_set(error, ERROR_BAD_DATA, "%s exceeds the limit of %s (max-source-mib)", name,
                     limit);
}

static uint64_t resolve_size_limit(uint64_t max_bytes)
{
    return max_bytes > 0 ? max_bytes : TEXT_FILE_DEFAULT_MAX_BYTES;
}

bool text_copy_start(TextCopy *copy, const char *name, uint64_t max_bytes, Budget *budget,
                     GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "fedmine-XXXXXX", nullptr);
    *copy = (TextCopy){name, resolve_size_limit(max_bytes), budget, mkostemp(path, O_CLOEXEC), 0};
    if (copy->fd < 0)
        return error_set(error, ERROR_IO, "cannot create a temporary file under TMPDIR: %s",
                         g_strerror(errno));
    unlink(path);
    return true;
}

bool text_copy_write(TextCopy *copy, const char *bytes, size_t size, GError **error)
{
    copy->size += size;
    if (copy->size > copy->max_bytes)
        return set_size_error(copy->name, copy->max_bytes, error);
    while (size > 0) {
        ssize_t n_written = write(copy->fd, bytes, size);
        if (n_written < 0)
            return error_set(error, ERROR_IO,
                             "cannot write a temporary copy of %s under TMPDIR: %s", copy->name,
                             g_strerror(errno));
        bytes += n_written;
        size -= (size_t)n_written;
    }
    return budget_check(copy->budget, error);
}

static bool copy_from_pipe(TextCopy *copy, const TextFile *file, GError **error)
{
    g_autofree char *chunk = g_malloc(TEXT_FILE_CHUNK_BYTES);
    for (ssize_t size = 0; (size = read(file->fd, chunk, TEXT_FILE_CHUNK_BYTES)) != 0;) {
        if (size < 0)
            return set_read_error(copy->name, error);
        if (!text_copy_write(copy, chunk, (size_t)size, error))
            return false;
    }
    return true;
}

static uint64_t compute_expansion_limit(uint64_t stored_bytes)
{
    return MAX(MIN(stored_bytes, UINT64_MAX / MAX_EXPANSION_RATIO) * MAX_EXPANSION_RATIO,
               RATIO_CHECK_MIN_BYTES);
}

static bool check_expanded_size(const char *name, uint64_t size, uint64_t limit, GError **error)
{
    return size <= limit ||
           error_set(error, ERROR_BAD_DATA,
                     "%s decompresses to more than the limit of %d times its size; decompress it "
                     "first, or export it as CSV",
                     name, MAX_EXPANSION_RATIO);
}

bool text_file_check_expansion(const TextFile *file, uint64_t size, GError **error)
{
    return check_expanded_size(file->name, size, file->max_expanded_bytes, error);
}

/*
 * Accepts concatenated gzip streams and zero padding, and rejects other trailing data, which
 * gzread() would ignore.
 */
static bool copy_from_zlib(TextCopy *copy, const TextFile *file, z_stream *stream, GError **error)
{
    g_autofree Bytef *in = g_malloc(TEXT_FILE_CHUNK_BYTES);
    g_autofree Bytef *out = g_malloc(TEXT_FILE_CHUNK_BYTES);
    int status = Z_OK;
    bool is_first_stream = true;
    for (uint64_t offset = 0; offset < file->end || stream->avail_in > 0;) {
        if (stream->avail_in == 0) {
            stream->next_in = in;
            stream->avail_in = (uInt)MIN(TEXT_FILE_CHUNK_BYTES, file->end - offset);
            if (!text_file_read(file, offset, in, stream->avail_in, error) ||
                !budget_check(copy->budget, error))
                return false;
            offset += stream->avail_in;
        }
        if (status == Z_STREAM_END && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (status == Z_STREAM_END) {
            inflateReset(stream);
            is_first_stream = false;
        }
        stream->next_out = out;
        stream->avail_out = TEXT_FILE_CHUNK_BYTES;
        status = inflate(stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            break;
        if (!text_copy_write(copy, (char *)out, (size_t)(stream->next_out - out), error) ||
            !check_expanded_size(file->name, copy->size,
                                 MIN(compute_expansion_limit(offset), file->max_expanded_bytes),
                                 error))
            return false;
    }
    return status == Z_STREAM_END ||
           error_set(error, ERROR_BAD_DATA, "%s: the gzip data is %s", copy->name,
                     !is_first_stream && stream->total_out == 0 ? "followed by trailing data"
                     : status == Z_OK                           ? "truncated"
                                                                : "corrupt");
}

static bool copy_decompressed_data(TextCopy *copy, const TextFile *file, GError **error)
{
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return error_set(error, ERROR_MEMORY_LIMIT, "out of memory while decompressing %s",
                         copy->name);
    bool ok = copy_from_zlib(copy, file, &stream, error);
    inflateEnd(&stream);
    return ok;
}

static bool copy_from_iconv(TextCopy *copy, const TextFile *file, GIConv converter,
                            const char *encoding, GError **error)
{
    g_autofree char *in = g_malloc(TEXT_FILE_CHUNK_BYTES);
    g_autofree char *out = g_malloc(TEXT_FILE_CHUNK_BYTES);
    for (uint64_t offset = file->begin; offset < file->end;) {
        gsize remaining_input_bytes = MIN(TEXT_FILE_CHUNK_BYTES, file->end - offset);
        gsize remaining_output_bytes = TEXT_FILE_CHUNK_BYTES;
        char *in_cursor = in;
        char *out_cursor = out;
        if (!text_file_read(file, offset, in, remaining_input_bytes, error))
            return false;
        /*
         * If g_iconv() stops at invalid input, the next iteration consumes no bytes and reports the
         * error.
         */
        g_iconv(converter, &in_cursor, &remaining_input_bytes, &out_cursor,
                &remaining_output_bytes);
        if (in_cursor == in) {
            TextFile partial_copy = {.name = file->name, .fd = copy->fd, .end = copy->size};
            error_set(error, ERROR_BAD_DATA, "the text is not valid %s", encoding);
            text_file_add_error_location(&partial_copy, partial_copy.end, error);
            return false;
        }
        if (!text_copy_write(copy, out, (size_t)(out_cursor - out), error))
            return false;
        offset += (uint64_t)(in_cursor - in);
    }
    return true;
}

static bool copy_transcoded_text(TextCopy *copy, const TextFile *file, const char *encoding,
                                 GError **error)
{
    GIConv converter = g_iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set(error, ERROR_BAD_REQUEST,
                         "encoding: \"%s\" is unknown; `iconv -l` lists the names", encoding);
    bool ok = copy_from_iconv(copy, file, converter, encoding, error);
    g_iconv_close(converter);
    return ok;
}

typedef bool (*CopyFunction)(TextCopy *copy, const TextFile *file, GError **error);

/*
 * Replaces `file` with a temporary copy that is transcoded from `encoding` or, if `encoding` is
 * nullptr, produced by `copy_function`.
 */
static bool replace_with_copy(TextFile *file, CopyFunction copy_function, const char *encoding,
                              uint64_t max_bytes, Budget *budget, GError **error)
{
    TextCopy copy;
    if (!text_copy_start(&copy, file->name, max_bytes, budget, error))
        return false;
    bool ok = encoding != nullptr ? copy_transcoded_text(&copy, file, encoding, error)
                                  : copy_function(&copy, file, error);
    if (file->fd >= 0)
        close(file->fd);
    file->fd = copy.fd;
    file->begin = 0;
    file->end = copy.size;
    file->is_transcoded = encoding != nullptr;
    return ok;
}

static bool has_prefix(const TextFile *file, const char *prefix)
{
    char leading_bytes[8];
    size_t size = strlen(prefix);
    return file->end - file->begin >= size &&
           text_file_read(file, file->begin, leading_bytes, size, nullptr) &&
           memcmp(leading_bytes, prefix, size) == 0;
}

static PackedFile describe_packed_file(const TextFile *file, Budget *budget)
{
    char head[ARCHIVE_HEAD_BYTES] = {};
    /* A read error is ignored here, because the next reader of the file reports it. */
    text_file_read(file, 0, head, MIN(sizeof head, file->end), nullptr);
    return (PackedFile){file->name, file->fd, file->end, archive_reader_detect_format(head),
                        budget};
}

typedef struct {
    TextCopy *copy;
    const TextFile *packed_file;
} UnpackTarget;

static bool check_unpacked_size(void *context, uint64_t size, GError **error)
{
    const UnpackTarget *target = context;
    return text_file_check_expansion(target->packed_file, size, error) &&
           (size <= target->copy->max_bytes ||
            set_size_error(target->copy->name, target->copy->max_bytes, error));
}

static bool write_unpacked_bytes(void *context, const char *bytes, size_t size, GError **error)
{
    const UnpackTarget *target = context;
    return check_unpacked_size(context, target->copy->size + size, error) &&
           text_copy_write(target->copy, bytes, size, error);
}

/* Copies the member `path` of `file`, or the whole decompressed `file` if `path` is nullptr. */
static bool copy_member(TextCopy *copy, const TextFile *file, const char *path, GError **error)
{
    PackedFile packed_file = describe_packed_file(file, copy->budget);
    UnpackSink sink = {check_unpacked_size, write_unpacked_bytes, &(UnpackTarget){copy, file}};
    return archive_reader_unpack(&packed_file, path, &sink, error);
}

static bool copy_from_libarchive(TextCopy *copy, const TextFile *file, GError **error)
{
    return copy_member(copy, file, nullptr, error);
}

static TextFile *extract_member(const TextFile *archive, const char *path, TextOptions options,
                                Budget *budget, GError **error)
{
    g_autoptr(TextFile) file = g_new(TextFile, 1);
    *file = (TextFile){.name = g_strconcat(archive->name, "/", path, nullptr),
                       .max_expanded_bytes = archive->max_expanded_bytes,
                       .member_path = g_strdup(path)};
    TextCopy copy;
    bool ok = text_copy_start(&copy, file->name, options.max_bytes, budget, error) &&
              copy_member(&copy, archive, path, error);
    file->fd = copy.fd;
    file->end = copy.size;
    return ok ? g_steal_pointer(&file) : nullptr;
}

GPtrArray *text_file_list_members(const TextFile *archive, Budget *budget, GError **error)
{
    PackedFile packed_file = describe_packed_file(archive, budget);
    return archive_reader_list_members(&packed_file, error);
}

/* Replaces `*file` with its content until it is neither compressed nor an archive of data files. */
static bool unpack_layers(TextFile **file, TextOptions options, Budget *budget, GError **error)
{
    for (int layer_count = 0;; layer_count++) {
        PackedFormat format = describe_packed_file(*file, budget).format;
        if (format == PACKED_NONE)
            return true;
        if (layer_count == MAX_PACKING_LAYERS)
            return error_set(error, ERROR_BAD_DATA,
                             "%s has more than the limit of %d nested layers of compression; "
                             "extract the data file",
                             (*file)->name, MAX_PACKING_LAYERS);
        if (format != PACKED_ZIP && format != PACKED_TAR) {
            CopyFunction decompress =
                format == PACKED_GZIP ? copy_decompressed_data : copy_from_libarchive;
            if (!replace_with_copy(*file, decompress, nullptr, options.max_bytes, budget, error))
                return false;
            continue;
        }
        g_autoptr(GPtrArray) paths = text_file_list_members(*file, budget, error);
        if (paths == nullptr || member_selection_is_office_document(paths))
            return paths != nullptr;
        const char *path = member_selection_find_path(paths, &options.member, (*file)->name, error);
        TextFile *member =
            path != nullptr ? extract_member(*file, path, options, budget, error) : nullptr;
        if (member == nullptr)
            return false;
        member->archive = *file;
        *file = member;
    }
}

/* Skips the byte-order mark of `file`, or replaces the file with a copy in UTF-8. */
static bool decode_text(TextFile *file, TextOptions options, Budget *budget, GError **error)
{
    const char *encoding = options.encoding;
    if (has_prefix(file, "\xef\xbb\xbf")) {
        file->begin += strlen("\xef\xbb\xbf");
        encoding = nullptr;
    } else if (has_prefix(file, "\xff\xfe") || has_prefix(file, "\xfe\xff")) {
        encoding = "UTF-16";
    } else if (has_prefix(file, "PK\3\4") || has_prefix(file, "PAR1\x15")) {
        encoding = nullptr; /* Workbooks and Parquet files are binary. */
    }
    return encoding == nullptr ||
           replace_with_copy(file, nullptr, encoding, options.max_bytes, budget, error);
}

TextFile *text_file_open_member(const TextFile *archive, const char *path, TextOptions options,
                                Budget *budget, GError **error)
{
    g_autoptr(TextFile) file = extract_member(archive, path, options, budget, error);
    return file != nullptr && decode_text(file, options, budget, error) ? g_steal_pointer(&file)
                                                                        : nullptr;
}

/*
 * Takes ownership of `fd`. If `is_partially_read` is set, uses only the data after the descriptor's
 * current offset, as for a pipe.
 */
static TextFile *open_descriptor(int fd, bool is_partially_read, const char *name,
                                 TextOptions options, Budget *budget, GError **error)
{
    g_autoptr(TextFile) file = g_new0(TextFile, 1);
    *file = (TextFile){.name = g_strdup(name), .fd = fd};
    uint64_t max_bytes = resolve_size_limit(options.max_bytes);
    struct stat file_stat;
    if (fd < 0 || fstat(fd, &file_stat) != 0) {
        set_read_error(name, error);
        return nullptr;
    }
    file->end = (uint64_t)file_stat.st_size;
    if (file->end > max_bytes) {
        set_size_error(name, max_bytes, error);
        return nullptr;
    }
    if ((is_partially_read || !S_ISREG(file_stat.st_mode)) &&
        !replace_with_copy(file, copy_from_pipe, nullptr, max_bytes, budget, error))
        return nullptr;
    file->max_expanded_bytes = compute_expansion_limit(file->end);
    return unpack_layers(&file, options, budget, error) && decode_text(file, options, budget, error)
               ? g_steal_pointer(&file)
               : nullptr;
}

TextFile *text_file_from_fd(int fd, const char *name, TextOptions options, Budget *budget,
                            GError **error)
{
    return open_descriptor(fd, false, name, options, budget, error);
}

TextFile *text_file_open(const char *path, const char *name, TextOptions options, Budget *budget,
                         GError **error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        set_read_error(name, error);
        return nullptr;
    }
    return open_descriptor(fd, lseek(fd, 0, SEEK_CUR) > 0, name, options, budget, error);
}

void text_file_free(TextFile *file)
{
    if (file == nullptr)
        return;
    if (file->fd >= 0)
        close(file->fd);
    text_file_free(file->archive);
    g_free(file->member_path);
    g_free(file->name);
    g_free(file);
}

bool text_file_read(const TextFile *file, uint64_t offset, void *bytes, size_t size, GError **error)
{
    for (size_t n_read = 0; n_read < size;) {
        ssize_t chunk_size =
            pread(file->fd, (char *)bytes + n_read, size - n_read, (off_t)(offset + n_read));
        if (chunk_size < 0)
            return set_read_error(file->name, error);
        if (chunk_size == 0)
            return error_set(error, ERROR_IO,
                             "%s was truncated while it was being read; retry the operation",
                             file->name);
        n_read += (size_t)chunk_size;
    }
    return true;
}

GString *text_file_peek(const TextFile *file, uint64_t offset, size_t max_size, GError **error)
{
    size_t size = MIN(max_size, file->end - offset);
    char *bytes = g_try_malloc0(size + 1);
    if (bytes == nullptr) {
        out_of_memory_report(error, "reading the file");
        return nullptr;
    }
    g_autoptr(GString) text = g_string_new(nullptr);
    g_free(text->str);
    *text = (GString){bytes, size, size + 1};
    if (!text_file_read(file, offset, text->str, text->len, error))
        return nullptr;
    return g_steal_pointer(&text);
}

void text_file_add_error_location(const TextFile *file, uint64_t offset, GError **error)
{
    if (error == nullptr)
        return;
    uint64_t line = 1;
    char previous_byte = '\0';
    for (uint64_t position = file->begin; position < offset; position += TEXT_FILE_CHUNK_BYTES) {
        g_autoptr(GString) text =
            text_file_peek(file, position, MIN(TEXT_FILE_CHUNK_BYTES, offset - position), nullptr);
        for (size_t i = 0; text != nullptr && i < text->len; previous_byte = text->str[i++])
            line += text->str[i] == '\r' || (text->str[i] == '\n' && previous_byte != '\r');
    }
    g_prefix_error(error, "%s, line %" G_GUINT64_FORMAT ": ", file->name, line);
}

/*
 * Returns the offset after the first line terminator at or after `offset`, or the end of the text.
 */
static uint64_t find_next_line(const TextFile *file, uint64_t offset)
{
    char chunk[4096];
    char previous_byte = '\0';
    while (offset < file->end) {
        size_t size = MIN(sizeof chunk, file->end - offset);
        /*
         * A read error is ignored here, because the reader of this part will encounter and report
         * the same error.
         */
        if (!text_file_read(file, offset, chunk, size, nullptr))
            break;
        for (size_t i = 0; i < size; previous_byte = chunk[i++]) {
            if (previous_byte == '\n' || (previous_byte == '\r' && chunk[i] != '\n'))
                return offset + i;
        }
        offset += size;
    }
    return file->end;
}

unsigned text_file_count_parts(const TextFile *file, uint64_t begin, unsigned n_threads)
{
    return (unsigned)MAX(MIN((file->end - begin) / MIN_PART_BYTES, n_threads), 1);
}

uint64_t text_file_find_part_start(const TextFile *file, uint64_t begin, size_t index,
                                   size_t n_parts)
{
    if (index == 0 || index == n_parts)
        return index == 0 ? begin : file->end;
    return find_next_line(file, begin + (file->end - begin) / n_parts * index);
}
