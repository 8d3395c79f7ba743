/*
 * xml/result_reader.h: builds a QueryResult from the elements of an untrusted document in the
 * format of xml/answer.xsd.
 *
 * The caller must have checked that each element has a valid parent. Every function fails with
 * ERROR_BAD_DATA or with the budget's error.
 */
#pragma once

#include "xml/pattern_codec.h"

typedef struct ResultReader ResultReader;

/* Creates a reader from the <answer> start tag. */
[[nodiscard]] ResultReader *result_reader_new(const Tag *tag, Budget *budget, GError **error);
void result_reader_free(ResultReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ResultReader, result_reader_free)

/*
 * Returns the rule for the child element `name` of `parent` if that child is a pattern or a part of
 * one, and otherwise nullptr.
 */
const GrammarRule *result_reader_find_rule(const ResultReader *reader, int parent,
                                           const char *name);

bool result_reader_start(ResultReader *reader, int part, const Tag *tag, GError **error);

/*
 * Handles an end tag. `text` is the element's character data, if elements of kind `part` have any.
 */
bool result_reader_end(ResultReader *reader, int part, const char *text, GError **error);

/* Returns the result, with its patterns in document order. */
QueryResult *result_reader_finish(ResultReader *reader, GError **error);
