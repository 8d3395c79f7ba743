#include "common/soap/utf16_reader.h"

constexpr int32_t HIGH_SURROGATE = 0xD800;
constexpr int32_t LOW_SURROGATE = 0xDC00;
constexpr int32_t SURROGATE_MASK = 0xFC00;
constexpr size_t MAX_UTF8_BYTES = 4;

struct Utf16Reader {
    struct soap source; /* A separate gSOAP context that decodes the HTTP transfer coding. */
    bool is_big_endian;
    bool has_ended;
};

/* A document starts with a byte order mark or an ASCII character; see XML 1.0, appendix F. */
bool utf16_reader_detect(struct soap *soap)
{
    soap_wchar first_byte = soap_get0(soap);
    return first_byte == 0xFE || first_byte == 0xFF || first_byte == 0 ||
           (first_byte > 0 && soap->bufidx + 1 < soap->buflen &&
            soap->buf[soap->bufidx + 1] == '\0');
}

Utf16Reader *utf16_reader_new(struct soap *soap)
{
    Utf16Reader *reader = g_try_new0(Utf16Reader, 1);
    if (reader == nullptr)
        return nullptr;
    soap_wchar first_byte = soap_get0(soap);
    reader->is_big_endian = first_byte == 0xFE || first_byte == 0;
    soap_init(&reader->source);
    soap_copy_stream(&reader->source, soap);
    reader->source.socket = SOAP_INVALID_SOCKET;
    reader->source.frecv = soap->frecv;
    reader->source.user = soap->user;
    soap->mode &= ~(soap_mode)SOAP_IO;
    soap->bufidx = soap->buflen = 0;
    return reader;
}

void utf16_reader_free(Utf16Reader *reader)
{
    if (reader == nullptr)
        return;
    soap_done(&reader->source);
    g_free(reader);
}

static int32_t read_code_unit(Utf16Reader *reader)
{
    soap_wchar first_byte = soap_getchar(&reader->source);
    soap_wchar second_byte = first_byte != EOF ? soap_getchar(&reader->source) : EOF;
    if (second_byte == EOF)
        return EOF;
    return reader->is_big_endian ? first_byte << CHAR_BIT | second_byte
                                 : second_byte << CHAR_BIT | first_byte;
}

static int32_t read_code_point(Utf16Reader *reader)
{
    int32_t code_unit = read_code_unit(reader);
    if ((code_unit & SURROGATE_MASK) != HIGH_SURROGATE)
        return (code_unit & SURROGATE_MASK) != LOW_SURROGATE ? code_unit : EOF;
    int32_t low_surrogate = read_code_unit(reader);
    return (low_surrogate & SURROGATE_MASK) == LOW_SURROGATE
               ? 0x10000 + ((code_unit - HIGH_SURROGATE) << 10) + (low_surrogate - LOW_SURROGATE)
               : EOF;
}

size_t utf16_reader_read(Utf16Reader *reader, char *bytes, size_t capacity)
{
    const struct soap *source = &reader->source;
    size_t size = 0;
    /*
     * Block for input only before the first code point; afterwards, stop when the input buffer is
     * empty.
     */
    while (!reader->has_ended && capacity - size >= MAX_UTF8_BYTES &&
           (size == 0 || source->bufidx < source->buflen)) {
        int32_t code_point = read_code_point(reader);
        reader->has_ended = code_point == EOF;
        if (!reader->has_ended)
            size += (size_t)g_unichar_to_utf8((gunichar)code_point, bytes + size);
    }
    return size;
}

void utf16_reader_finish(Utf16Reader *reader)
{
    soap_end_recv(&reader->source);
}
