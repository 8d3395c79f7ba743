#include "common/protocol/count_vector.h"

enum { WORDS_PER_BLOCK = COUNTS_PER_BLOCK / 8, MAX_PLANE_BITS = 4, EXTRA_BITS_MULTIPLIER = 8 };

/* One byte of each count of a block. */
typedef union {
    uint8_t bytes[COUNTS_PER_BLOCK];
    uint64_t words[WORDS_PER_BLOCK];
} BlockBytes;

/* Returns a word in which the low `plane_bits` bits of each byte are set. */
static inline uint64_t get_plane_mask(unsigned plane_bits)
{
    return UINT64_C(0x0101010101010101) * ((1U << plane_bits) - 1);
}

void count_vector_clear(CountVector *vector)
{
    budget_free(vector->counts);
    *vector = (CountVector){.budget = vector->budget, .encoding = vector->encoding};
}

bool count_vector_reset(CountVector *vector, size_t length)
{
    vector->length = 0;
    uint32_t *counts = count_vector_extend(vector, length);
    if (counts != nullptr)
        memset(counts, 0, (length + COUNTS_PER_BLOCK) * sizeof *counts);
    return counts != nullptr;
}

/*
 * Appends the bit plane that holds `plane_bits` bits of each of the 64 bytes in `words`, starting
 * at bit `shift`. No bit crosses a byte boundary, so the result is independent of the byte order.
 */
[[gnu::always_inline]] static inline uint8_t *pack_plane(const uint64_t *words, unsigned plane_bits,
                                                         unsigned shift, uint8_t *out)
{
    uint64_t plane[MAX_PLANE_BITS] = {};
#pragma GCC unroll 8
    for (unsigned i = 0; i < WORDS_PER_BLOCK; i++)
        plane[i % plane_bits] |= (words[i] >> shift & get_plane_mask(plane_bits))
                                 << i / plane_bits * plane_bits;
    return mempcpy(out, plane, plane_bits * sizeof *plane);
}

/* Reverses pack_plane(): adds the plane at `in` to `words`, and returns the end of the plane. */
[[gnu::always_inline]] static inline const uint8_t *
unpack_plane(uint64_t *words, unsigned plane_bits, unsigned shift, const uint8_t *in)
{
    uint64_t plane[MAX_PLANE_BITS];
    memcpy(plane, in, plane_bits * sizeof *plane);
#pragma GCC unroll 8
    for (unsigned i = 0; i < WORDS_PER_BLOCK; i++)
        words[i] |=
            (plane[i % plane_bits] >> i / plane_bits * plane_bits & get_plane_mask(plane_bits))
            << shift;
    return in + plane_bits * sizeof *plane;
}

/* Appends the low `extra_bits` bits of each of the 64 bytes in `words`. */
static uint8_t *pack_extra_bits(const uint64_t *words, unsigned extra_bits, uint8_t *out)
{
    if (extra_bits & 1)
        out = pack_plane(words, 1, 0, out);
    if (extra_bits & 2)
        out = pack_plane(words, 2, extra_bits & 1, out);
    return extra_bits & 4 ? pack_plane(words, 4, extra_bits & 3, out) : out;
}

static void unpack_extra_bits(uint64_t *words, unsigned extra_bits, const uint8_t *in)
{
    if (extra_bits & 1)
        in = unpack_plane(words, 1, 0, in);
    if (extra_bits & 2)
        in = unpack_plane(words, 2, extra_bits & 1, in);
    if (extra_bits & 4)
        unpack_plane(words, 4, extra_bits & 3, in);
}

static uint8_t *pack_block(const uint32_t *restrict counts, CountEncoding encoding,
                           uint8_t *restrict out)
{
    uint32_t combined_bits = 0;
    for (size_t i = 0; i < COUNTS_PER_BLOCK; i++)
        combined_bits |= counts[i];
    unsigned bit_width = combined_bits > 0 ? g_bit_storage(combined_bits) : 0;
    if (encoding == COUNT_ENCODING_WHOLE_BYTES)
        bit_width = (bit_width + 7) / 8 * 8;
    unsigned width = bit_width > 16 ? 4 : bit_width / 8;
    unsigned extra_bits = bit_width < 16 ? bit_width % 8 : 0;
    *out++ = (uint8_t)(width + extra_bits * EXTRA_BITS_MULTIPLIER);
    for (size_t i = 0; i < COUNTS_PER_BLOCK && width == 1; i++)
        out[i] = (uint8_t)counts[i];
    for (size_t i = 0; i < COUNTS_PER_BLOCK && width == 2; i++)
        memcpy(out + 2 * i, &(uint16_t){GUINT16_TO_LE((uint16_t)counts[i])}, 2);
    for (size_t i = 0; i < COUNTS_PER_BLOCK && width == 4; i++)
        memcpy(out + 4 * i, &(uint32_t){GUINT32_TO_LE(counts[i])}, 4);
    out += (size_t)width * COUNTS_PER_BLOCK;
    if (extra_bits == 0)
        return out;
    BlockBytes high_bytes;
    for (size_t i = 0; i < COUNTS_PER_BLOCK; i++)
        high_bytes.bytes[i] = (uint8_t)(counts[i] >> 8 * width);
    return pack_extra_bits(high_bytes.words, extra_bits, out);
}

void count_vector_pack(CountVector *vector, Buffer *out)
{
    buffer_put_varint(out, vector->length);
    if (vector->length > 0)
        memset(vector->counts + vector->length, 0, COUNTS_PER_BLOCK * sizeof(uint32_t));
    for (size_t start = 0; start < vector->length; start += COUNTS_PER_BLOCK) {
        uint8_t *block = buffer_reserve(out, 1 + COUNTS_PER_BLOCK * sizeof(uint32_t));
        if (block == nullptr)
            return;
        buffer_commit(out, pack_block(vector->counts + start, vector->encoding, block));
    }
}

/* Adds one block to `counts`. Returns false if a count in the block exceeds `max_count`. */
static bool add_block(uint32_t *restrict counts, const uint8_t *restrict in, unsigned width,
                      uint32_t max_count)
{
    uint8_t max_byte = 0;
    uint32_t exceeds_max_count = 0;
    for (size_t i = 0; i < COUNTS_PER_BLOCK && width == 1; i++) {
        counts[i] += in[i];
        max_byte = MAX(max_byte, in[i]);
    }
    for (size_t i = 0; i < COUNTS_PER_BLOCK && width == 2; i++) {
        uint16_t count = 0;
        memcpy(&count, in + 2 * i, 2);
        counts[i] += GUINT16_FROM_LE(count);
        exceeds_max_count |= GUINT16_FROM_LE(count) > max_count;
    }
    for (size_t i = 0; i < COUNTS_PER_BLOCK && width == 4; i++) {
        uint32_t count = 0;
        memcpy(&count, in + 4 * i, 4);
        counts[i] += GUINT32_FROM_LE(count);
        exceeds_max_count |= GUINT32_FROM_LE(count) > max_count;
    }
    return exceeds_max_count == 0 && max_byte <= max_count;
}

/* Like add_block(), for a block whose counts have `extra_bits` bits above `width` bytes. */
static bool add_block_with_extra_bits(uint32_t *restrict counts, const uint8_t *restrict in,
                                      unsigned width, unsigned extra_bits, uint32_t max_count)
{
    BlockBytes high_bytes = {};
    unpack_extra_bits(high_bytes.words, extra_bits, in + (size_t)width * COUNTS_PER_BLOCK);
    if (width != 1)
        return width == 0 && add_block(counts, high_bytes.bytes, 1, max_count);
    int16_t max_block_count = 0;
    for (size_t i = 0; i < COUNTS_PER_BLOCK; i++) {
        int16_t count = (int16_t)(high_bytes.bytes[i] << 8 | in[i]);
        counts[i] += (uint16_t)count;
        max_block_count = MAX(max_block_count, count);
    }
    return (uint32_t)max_block_count <= max_count;
}

void count_vector_add(CountVector *vector, ByteReader *in, uint32_t max_count)
{
    if (byte_reader_read_varint(in) != vector->length)
        byte_reader_set_failed(in);
    for (size_t start = 0; start < vector->length && !in->has_failed; start += COUNTS_PER_BLOCK) {
        unsigned header = byte_reader_read_bounded(in, 8 * EXTRA_BITS_MULTIPLIER - 1);
        if (header == 0)
            continue;
        unsigned width = header % EXTRA_BITS_MULTIPLIER;
        unsigned extra_bits = header / EXTRA_BITS_MULTIPLIER;
        const uint8_t *bytes =
            byte_reader_read_bytes(in, (size_t)(8 * width + extra_bits) * WORDS_PER_BLOCK);
        uint32_t *counts = vector->counts + start;
        if (bytes == nullptr || width == 3 || width > 4 ||
            !(extra_bits > 0
                  ? add_block_with_extra_bits(counts, bytes, width, extra_bits, max_count)
                  : add_block(counts, bytes, width, max_count)))
            byte_reader_set_failed(in);
    }
    if (byte_reader_get_remaining(in) > 0)
        byte_reader_set_failed(in);
}
