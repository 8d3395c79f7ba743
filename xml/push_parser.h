/* xml/push_parser.h: streams an untrusted file through libxml2's SAX2 parser. */
#pragma once

#include <libxml/parser.h>

#include "common/text/text_file.h"
#include "xml/tag.h"

/*
 * SAX callbacks. Each callback receives the reader struct that contains the PushParser, and no
 * callback is called after a failure. Element names are local names, interned by libxml2.
 */
typedef struct {
    void (*on_start)(void *reader, const Tag *tag);
    void (*on_end)(void *reader, const char *name);
    /* Receives a fragment of character data or CDATA. */
    void (*on_text)(void *reader, Cell text);
    /* Optional. Receives processing instructions. */
    void (*on_instruction)(void *reader, const char *target);
} PushHandlers;

/* The parser state, which must be the first member of a reader's struct. */
typedef struct {
    xmlParserCtxt *context;
    PushHandlers handlers;
    const TextFile *file;
    Budget *budget;
    GError *error; /* The first error, prefixed with the file name and line number. */
} PushParser;

/*
 * Initializes `parser`. Entity declarations are rejected, and external entities are never loaded.
 */
void push_parser_init(PushParser *parser, PushHandlers handlers, const TextFile *file,
                      Budget *budget);
void push_parser_clear(PushParser *parser);

/*
 * These functions pass a byte range of the file, a memory buffer or the end of input to the parser.
 * Each returns false once `parser->error` is set.
 */
bool push_parser_feed(PushParser *parser, uint64_t begin, uint64_t end);
bool push_parser_feed_bytes(PushParser *parser, const char *bytes, size_t size);
bool push_parser_finish(PushParser *parser);

/* Parses the entire file. On failure, moves the parser's error to `error`. */
bool push_parser_read(PushParser *parser, GError **error);

/* Aborts parsing from a callback. Takes ownership of `error`. */
void push_parser_fail(PushParser *parser, GError *error);
void push_parser_fail_at(PushParser *parser, uint64_t line, GError *error);

/*
 * Aborts parsing with an ERROR_BAD_DATA whose message is `cause`. If `quoted_text` is not nullptr,
 * appends `caption` and `quoted_text` on a separate line.
 */
void push_parser_reject(PushParser *parser, const char *cause, const char *caption,
                        const char *quoted_text);
