/*
 * common/sources/file_format.h: the interface of a file reader.
 *
 * To add a format, define a FileFormat in a new source file and list it in file_format_list.h. A
 * format whose content is a table implements a RowSource; see row_source.h.
 */
#pragma once

#include "common/sources/file_format_list.h"
#include "common/sources/read_context.h"

/* The evidence that a file has a certain format, in ascending order of strength. */
typedef enum {
    FORMAT_MATCH_NONE,
    FORMAT_MATCH_FALLBACK,  /* The format can read the file if no other format matches. */
    FORMAT_MATCH_CONTENT,   /* The first lines are typical of the format. */
    FORMAT_MATCH_EXTENSION, /* The file name ends in one of the format's `extensions`. */
    FORMAT_MATCH_SIGNATURE, /* The content identifies the format, regardless of the file name. */
} FormatMatch;

/* The input of format detection. */
typedef struct {
    const TextFile *file;
    const GString *head; /* The first 4 KiB of `file`, after decompression and transcoding. */
    const char *text;    /* The part of `head` that follows any leading white space. */
    const SourceSpec *spec;
} FormatProbe;

/* The kind of data in a format, which determines the options that apply to the format. */
typedef enum {
    CONTENT_TABLE,   /* The reader validates the options itself, as row_source_read() does. */
    CONTENT_BASKETS, /* Options that select rows or columns are rejected. */
    CONTENT_GRAPHS,  /* Options that select rows or columns are rejected. */
} FormatContent;

typedef struct {
    const char *display_name; /* The name in messages, such as "CSV". */
    /* Optional. A null-terminated list of lower-case extensions, such as ".csv". */
    const char *const *extensions;
    const char *signature; /* Optional. The bytes with which every file of the format starts. */
    FormatMatch (*detect)(const FormatProbe *probe); /* Optional. */
    FormatContent content;
    /* True if the sequence and time options apply, although the content is not a table. */
    bool accepts_event_options;
    bool is_binary; /* True if a file may contain NUL bytes. */
    /*
     * Returns the result for source_read(). The reader may add details and a row count to
     * `read_context->report`; the caller fills in the other fields.
     */
    GPtrArray *(*read)(const TextFile *file, ReadContext *read_context, GError **error);
} FileFormat;

#define DECLARE_FILE_FORMAT(name) extern const FileFormat name##_file_format;
FOR_EACH_FILE_FORMAT(DECLARE_FILE_FORMAT)

/* Returns whether `path` ends in the lower-case `extension`, ignoring case and any ".gz". */
bool file_format_has_extension(const char *path, const char *extension);
