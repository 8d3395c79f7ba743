/* The records follow section 4.3 of PKWARE's APPNOTE.TXT. All integers are little-endian. */
#include "common/formats/zip_writer.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    LOCAL_HEADER_SIGNATURE = 0x04034b50,
    DIRECTORY_ENTRY_SIGNATURE = 0x02014b50,
    DIRECTORY_END_SIGNATURE = 0x06054b50,
    FORMAT_VERSION = 20,
    /* All members have the MS-DOS date 1980-01-01, so that the archive is reproducible. */
    MEMBER_DATE = 1 << 5 | 1,
    DEFLATE_MEMORY_LEVEL = 8,
    DEFLATE_OUTPUT_BYTES = 64 << 10,
};

/* The fields that a member's local header and its central directory entry have in common. */
typedef struct [[gnu::packed]] {
    uint16_t required_version, flags, compression_method, time, date;
    uint32_t checksum, compressed_size, uncompressed_size;
    uint16_t path_length, extra_field_length;
} MemberFields;

typedef struct [[gnu::packed]] {
    uint32_t signature;
    MemberFields fields;
} LocalHeader;

typedef struct [[gnu::packed]] {
    uint32_t signature;
    uint16_t creator_version;
    MemberFields fields;
    uint16_t comment_length, disk_number, internal_attributes;
    uint32_t external_attributes, header_offset;
} DirectoryEntry;

typedef struct [[gnu::packed]] {
    uint32_t signature;
    uint16_t disk_number, directory_disk_number, disk_member_count, member_count;
    uint32_t directory_size, directory_offset;
    uint16_t comment_length;
} DirectoryEnd;

struct ZipWriter {
    Budget *budget;
    Buffer archive, central_directory;
    uint16_t member_count;
    z_stream deflate_stream;
    char *member_path;    /* The path of the current member, or nullptr. */
    size_t header_offset; /* The offset in `archive` of the current member's LocalHeader. */
    uint32_t checksum;    /* The CRC-32 of the current member's uncompressed bytes. */
};

ZipWriter *zip_writer_new(Budget *budget)
{
    ZipWriter *writer = g_new0(ZipWriter, 1);
    writer->budget = writer->archive.budget = writer->central_directory.budget = budget;
    if (deflateInit2(&writer->deflate_stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS,
                     DEFLATE_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_IO,
                                        "cannot allocate the zlib state of a ZIP archive"));
    return writer;
}

void zip_writer_free(ZipWriter *writer)
{
    if (writer == nullptr)
        return;
    deflateEnd(&writer->deflate_stream);
    buffer_clear(&writer->archive);
    buffer_clear(&writer->central_directory);
    g_free(writer->member_path);
    g_free(writer);
}

/* Compresses the pending input of `writer` into its archive, with zlib's `flush_mode`. */
static void compress_input(ZipWriter *writer, int flush_mode)
{
    z_stream *stream = &writer->deflate_stream;
    do {
        stream->next_out = buffer_reserve(&writer->archive, DEFLATE_OUTPUT_BYTES);
        if (stream->next_out == nullptr || budget_is_stopped(writer->budget))
            return;
        stream->avail_out = DEFLATE_OUTPUT_BYTES;
        deflate(stream, flush_mode);
        buffer_commit(&writer->archive, stream->next_out);
    } while (stream->avail_out == 0);
    if (MAX(stream->total_in, writer->archive.size) >= UINT32_MAX)
        budget_stop(writer->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                "the member %s exceeds the ZIP size limit of 4 GiB; set --top, or "
                                "use --format parquet or csv",
                                writer->member_path));
}

/* Completes the data and the local header of the current member, and adds its directory entry. */
static void finish_member(ZipWriter *writer)
{
    if (writer->member_path == nullptr)
        return;
    compress_input(writer, Z_FINISH);
    g_autofree char *path = g_steal_pointer(&writer->member_path);
    if (budget_is_stopped(writer->budget))
        return;
    MemberFields fields = {
        .required_version = GUINT16_TO_LE(FORMAT_VERSION),
        .compression_method = GUINT16_TO_LE(Z_DEFLATED),
        .date = GUINT16_TO_LE(MEMBER_DATE),
        .checksum = GUINT32_TO_LE(writer->checksum),
        .compressed_size = GUINT32_TO_LE(writer->deflate_stream.total_out),
        .uncompressed_size = GUINT32_TO_LE(writer->deflate_stream.total_in),
        .path_length = GUINT16_TO_LE(strlen(path)),
    };
    LocalHeader header = {GUINT32_TO_LE(LOCAL_HEADER_SIGNATURE), fields};
    memcpy(writer->archive.data + writer->header_offset, &header, sizeof header);
    DirectoryEntry entry = {GUINT32_TO_LE(DIRECTORY_ENTRY_SIGNATURE), GUINT16_TO_LE(FORMAT_VERSION),
                            fields, .header_offset = GUINT32_TO_LE(writer->header_offset)};
    buffer_append(&writer->central_directory, &entry, sizeof entry);
    buffer_append(&writer->central_directory, path, strlen(path));
    writer->member_count++;
}

void zip_writer_begin_member(ZipWriter *writer, const char *path)
{
    finish_member(writer);
    deflateReset(&writer->deflate_stream);
    writer->member_path = g_strdup(path);
    writer->header_offset = writer->archive.size;
    writer->checksum = 0;
    buffer_append(&writer->archive, &(LocalHeader){}, sizeof(LocalHeader));
    buffer_append(&writer->archive, path, strlen(path));
}

void zip_writer_append(ZipWriter *writer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    writer->checksum = (uint32_t)crc32_z(writer->checksum, bytes, size);
    writer->deflate_stream.next_in = bytes;
    writer->deflate_stream.avail_in = (uInt)size;
    compress_input(writer, Z_NO_FLUSH);
}

bool zip_writer_write(ZipWriter *writer, ByteSink sink, GError **error)
{
    finish_member(writer);
    Buffer *directory = &writer->central_directory;
    DirectoryEnd directory_end = {
        .signature = GUINT32_TO_LE(DIRECTORY_END_SIGNATURE),
        .disk_member_count = GUINT16_TO_LE(writer->member_count),
        .member_count = GUINT16_TO_LE(writer->member_count),
        .directory_size = GUINT32_TO_LE(directory->size),
        .directory_offset = GUINT32_TO_LE(writer->archive.size),
    };
    buffer_append(directory, &directory_end, sizeof directory_end);
    return budget_check(writer->budget, error) &&
           sink.write(sink.context, writer->archive.data, writer->archive.size, error) &&
           sink.write(sink.context, directory->data, directory->size, error);
}
