/*
 * common/sources/event_parser.h: converts the time and the sequence key of a row or an element, in
 * the same way for every input format.
 */
#pragma once

#include "common/sources/read_context.h"

/* An EventParser is not thread-safe; each part of a source has its own. */
typedef struct {
    int64_t unit_us; /* The value of --time-unit, or zero if the option is not set. */
    /* Whether a time may be a plain number, such as the position of an event in its sequence. */
    bool allows_numbers;
    bool has_number, has_date;  /* These flags record the kinds of time that have been parsed. */
    bool has_non_serial_number; /* True if a number cannot be a spreadsheet's serial date. */
    /* The last inputs and their results are cached, because adjacent rows usually repeat them. */
    GString *last_time_text, *last_key;
    int64_t last_time_us;
    uint64_t last_sequence_id;
} EventParser;

/* Returns a parser for the options in `spec`. Release it with event_parser_clear(). */
EventParser event_parser_create(const SourceSpec *spec, bool allows_numbers);
void event_parser_clear(EventParser *parser);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EventParser, event_parser_clear)

/* Returns `time_us` rounded down to the start of its --time-unit. A week starts on Monday. */
int64_t event_parser_round_time(const EventParser *parser, int64_t time_us);

/*
 * Parses the non-empty `text` like timestamp_parse(), and rounds the result. A plain number counts
 * units of --time-unit, or else seconds. Fails with ERROR_BAD_DATA.
 */
bool event_parser_parse_time(EventParser *parser, Cell text, DateStyle *date_style,
                             int64_t *time_us, GError **error);

/* Sets `*sequence_id` to the id of the non-empty `key`. Fails with ERROR_BAD_DATA. */
bool event_parser_parse_key(EventParser *parser, Cell key, uint64_t *sequence_id, GError **error);

/* Adds the observations of `source` to those of `parser`. */
void event_parser_merge(EventParser *parser, const EventParser *source);

/*
 * Checks that the parsed times are comparable, and determines the order of day and month. If dates
 * were parsed in the wrong order, fails and sets `read_context->should_retry`.
 */
bool event_parser_finish(const EventParser *parser, DateStyle *date_style,
                         ReadContext *read_context, GError **error);

/* Adds a warning to `snapshot` if numbers without --time-unit were read as seconds. */
void event_parser_add_note(const EventParser *parser, Snapshot *snapshot);
