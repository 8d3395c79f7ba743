/*
 * common/base/short_varint.h: the varints of buffer.h, without a branch between one and two bytes.
 *
 * Use these functions for values such as item ids, whose encoded length the processor cannot
 * predict. For values of a predictable length, the functions of buffer.h are faster.
 */
#pragma once

#include "common/base/buffer.h"

/* Equivalent to varint_encode(), but requires capacity for at least two bytes at `out`. */
static inline uint8_t *short_varint_encode(uint8_t *out, uint32_t value)
{
    if (G_UNLIKELY(value >= 1 << 14))
        return varint_encode(out, value);
    uint32_t has_second_byte = value >= 0x80;
    out[0] = (uint8_t)(value | has_second_byte << 7);
    out[1] = (uint8_t)(value >> 7);
    return out + 1 + has_second_byte;
}

/* Equivalent to byte_reader_read_varint(). */
static inline uint64_t short_varint_read(ByteReader *reader)
{
    const uint8_t *bytes = reader->cursor;
    if (G_UNLIKELY(byte_reader_get_remaining(reader) < 2 || (bytes[0] & bytes[1]) >= 0x80))
        return byte_reader_read_varint(reader);
    uint32_t has_second_byte = bytes[0] >> 7;
    reader->cursor += 1 + has_second_byte;
    return (bytes[0] & 0x7fU) | ((uint32_t)bytes[1] << 7 & -has_second_byte);
}
