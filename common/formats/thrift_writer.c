#include "common/formats/thrift_writer.h"

/* A list header holds a smaller length in its upper four bits. */
enum { LONG_LIST_LENGTH = 15 };

static void put_nibbles(Buffer *out, size_t high_nibble, unsigned low_nibble)
{
    buffer_append(out, &(uint8_t){(uint8_t)(high_nibble << 4 | low_nibble)}, 1);
}

static void put_field_header(ThriftStruct *parent, unsigned field_id, ThriftType type)
{
    put_nibbles(parent->out, field_id - parent->last_field_id, type);
    parent->last_field_id = field_id;
}

/* Integers are zigzag-encoded, which doubles a non-negative value. */
void thrift_append_integer(Buffer *out, uint64_t value)
{
    buffer_put_varint(out, 2 * value);
}

void thrift_append_string(Buffer *out, const char *text)
{
    buffer_put_varint(out, strlen(text));
    buffer_append(out, text, strlen(text));
}

void thrift_put_int32(ThriftStruct *parent, unsigned field_id, uint32_t value)
{
    put_field_header(parent, field_id, THRIFT_INT32);
    thrift_append_integer(parent->out, value);
}

void thrift_put_int64(ThriftStruct *parent, unsigned field_id, uint64_t value)
{
    put_field_header(parent, field_id, THRIFT_INT64);
    thrift_append_integer(parent->out, value);
}

void thrift_put_string(ThriftStruct *parent, unsigned field_id, const char *text)
{
    put_field_header(parent, field_id, THRIFT_STRING);
    thrift_append_string(parent->out, text);
}

ThriftStruct thrift_begin_struct(ThriftStruct *parent, unsigned field_id)
{
    put_field_header(parent, field_id, THRIFT_STRUCT);
    return (ThriftStruct){parent->out, 0};
}

void thrift_end_struct(ThriftStruct *finished_struct)
{
    put_nibbles(finished_struct->out, 0, 0);
}

void thrift_begin_list(ThriftStruct *parent, unsigned field_id, ThriftType element_type,
                       size_t length)
{
    put_field_header(parent, field_id, THRIFT_LIST);
    put_nibbles(parent->out, MIN(length, LONG_LIST_LENGTH), element_type);
    if (length >= LONG_LIST_LENGTH)
        buffer_put_varint(parent->out, length);
}
