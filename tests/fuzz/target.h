/*
 * tests/fuzz/target.h: a libFuzzer target for one parser or decoder.
 *
 * A target fails on a sanitizer report, a return value that is inconsistent with `error`, a leak of
 * budget memory, a GLib warning, or a failed require().
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/formats/data_table.h"
#include "common/query/query_result.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
    const char *text; /* A NUL-terminated copy of `bytes`. */
    Budget *budget;
} FuzzInput;

/* A fuzz target. An array of targets ends with an entry whose `name` is nullptr. */
typedef struct {
    const char *name;
    /* The number of runs in `make fuzz`, chosen so that each target takes about a second. */
    unsigned run_count;
    bool (*run)(const FuzzInput *input, GError **error);
    /*
     * Optional. Seeds the corpus of a binary format with the output of its serializer. Text formats
     * are seeded from seeds/NAME.txt.
     */
    void (*write_seeds)(Budget *budget);
} FuzzTarget;

extern const FuzzTarget file_targets[], text_targets[], packed_targets[], round_targets[],
    peer_targets[], worker_targets[];

#define require(condition)                                                                         \
    G_STMT_START                                                                                   \
    {                                                                                              \
        if (!(condition))                                                                          \
            g_error("%s: assertion failed: %s", G_STRLOC, #condition);                             \
    }                                                                                              \
    G_STMT_END

/* Adds `seed` to the corpus and clears the buffer. */
void target_add_seed(Buffer *seed);

/*
 * Returns the first line of `input`, which the caller frees with g_free(). `remaining_input`
 * receives the bytes after the first line.
 */
char *input_split_first_line(const FuzzInput *input, FuzzInput *remaining_input);

/* Writes `input` to the temporary file `name` and returns its path. */
const char *input_write_file(const FuzzInput *input, const char *name);

/*
 * These functions pass a decoded `result` or `table` through every user-selectable output writer.
 * They return false if the argument is nullptr.
 */
bool target_check_result_outputs(QueryResult *result, GError **error);
bool target_check_table_outputs(const DataTable *table, Budget *budget, GError **error);
