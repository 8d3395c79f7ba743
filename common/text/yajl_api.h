/*
 * common/text/yajl_api.h: the subset of YAJL's ABI (soname 2) that fedmine uses. The declarations
 * make YAJL unnecessary at build time.
 */
#pragma once

#include <stddef.h>

typedef struct YajlParser YajlParser;

/* Each callback returns zero to cancel parsing. */
typedef struct {
    int (*on_null)(void *context);
    int (*on_boolean)(void *context, int value);
    int (*on_integer)(void *context, long long value);
    int (*on_double)(void *context, double value);
    int (*on_number)(void *context, const char *text, size_t length);
    int (*on_string)(void *context, const char *text, size_t length);
    int (*on_object_start)(void *context);
    int (*on_key)(void *context, const char *text, size_t length);
    int (*on_object_end)(void *context);
    int (*on_array_start)(void *context);
    int (*on_array_end)(void *context);
} YajlCallbacks;

enum { YAJL_STATUS_OK };
enum { YAJL_DONT_VALIDATE_STRINGS = 0x02, YAJL_ALLOW_MULTIPLE_VALUES = 0x08 };

YajlParser *yajl_alloc(const YajlCallbacks *callbacks, void *allocator, void *context);
void yajl_free(YajlParser *parser);
int yajl_config(YajlParser *parser, int option, ...);
int yajl_parse(YajlParser *parser, const char *text, size_t length);
int yajl_complete_parse(YajlParser *parser);
size_t yajl_get_bytes_consumed(YajlParser *parser);
char *yajl_get_error(YajlParser *parser, int is_verbose, const char *text, size_t length);
void yajl_free_error(YajlParser *parser, char *message);

/* clang-format off */
#define YAJL_FUNCTIONS(X) \
    X(yajl_alloc) X(yajl_free) X(yajl_config) X(yajl_parse) X(yajl_complete_parse) \
    X(yajl_get_bytes_consumed) X(yajl_get_error) X(yajl_free_error)
/* clang-format on */
