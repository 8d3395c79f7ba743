/* common/base/double_codec.h: the encoding of a double in a message, as a varint of its bits. */
#pragma once

#include "common/base/buffer.h"

static inline void buffer_put_double(Buffer *buffer, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    buffer_put_varint(buffer, bits);
}

static inline double byte_reader_read_double(ByteReader *reader)
{
    double value = 0;
    memcpy(&value, &(uint64_t){byte_reader_read_varint(reader)}, sizeof value);
    return value;
}
