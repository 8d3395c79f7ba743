/*
 * common/formats/thrift_writer.h: encodes structs in the Thrift compact protocol, in which Parquet
 * stores its metadata.
 */
#pragma once

#include "common/base/buffer.h"

typedef enum {
    THRIFT_INT32 = 5,
    THRIFT_INT64 = 6,
    THRIFT_STRING = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12,
} ThriftType;

/*
 * The encoder of one struct, initialized with `{out}`. Each field id must exceed the previous id by
 * 1 to 15. A nested struct or a list must be complete before the next field is written.
 */
typedef struct {
    Buffer *out;
    unsigned last_field_id;
} ThriftStruct;

void thrift_put_int32(ThriftStruct *parent, unsigned field_id, uint32_t value);
void thrift_put_int64(ThriftStruct *parent, unsigned field_id, uint64_t value);
void thrift_put_string(ThriftStruct *parent, unsigned field_id, const char *text);

/* Starts the struct field `field_id` of `parent`, and returns the encoder of the nested struct. */
ThriftStruct thrift_begin_struct(ThriftStruct *parent, unsigned field_id);
void thrift_end_struct(ThriftStruct *finished_struct);

/* Starts the list field `field_id`. The caller then appends `length` values of `element_type`. */
void thrift_begin_list(ThriftStruct *parent, unsigned field_id, ThriftType element_type,
                       size_t length);

/* These functions append one list element to `out`. */
void thrift_append_integer(Buffer *out, uint64_t value);
void thrift_append_string(Buffer *out, const char *text);
